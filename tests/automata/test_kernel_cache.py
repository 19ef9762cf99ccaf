import os
import shutil
import subprocess
import sys

from tests.conftest import ROOT

CALLER = """
from automata._constant import ANSWER
from automata._shared.jit import kernel

@kernel
def answer():
    return ANSWER
"""
REPORT = "from automata._caller import answer; print(answer(), sum(answer.stats.cache_hits.values()))"


def test_a_cached_kernel_notices_a_change_in_what_it_imports(tmp_path):
    package = tmp_path / "automata"
    shutil.copytree(ROOT / "automata", package, ignore=shutil.ignore_patterns("__pycache__"))
    (package / "_caller.py").write_text(CALLER)

    def run(value):
        (package / "_constant.py").write_text(f"ANSWER = {value}")
        environment = {name: text for name, text in os.environ.items() if name != "NUMBA_CACHE_DIR"}
        command = [sys.executable, "-B", "-c", REPORT]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    assert [run(1), run(1), run(2)] == [["1", "0"], ["1", "1"], ["2", "0"]]
