import os
import shutil
import subprocess
import sys

from tests.conftest import ROOT

CALLER = """
from automata._constant import ANSWER, Pair
from automata._shared.jit import kernel

@kernel
def answer(pair):
    return ANSWER
"""
CONSTANT = """
from collections import namedtuple
ANSWER = {value}
Pair = {name} = namedtuple("{name}", "first second")
"""
REPORT = "from automata._caller import *; print(answer(Pair(0, 0)), sum(answer.stats.cache_hits.values()))"


def test_a_cached_kernel_notices_a_change_in_what_it_imports(tmp_path):
    package = tmp_path / "automata"
    shutil.copytree(ROOT / "automata", package, ignore=shutil.ignore_patterns("__pycache__"))
    (package / "_caller.py").write_text(CALLER)

    def run(value, name="Old"):
        (package / "_constant.py").write_text(CONSTANT.format(value=value, name=name))
        environment = {name: text for name, text in os.environ.items() if name != "NUMBA_CACHE_DIR"}
        command = [sys.executable, "-B", "-c", REPORT]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    assert [run(1), run(1), run(2)] == [["1", "0"], ["1", "1"], ["2", "0"]]
    assert run(2, name="Renamed") == ["2", "0"]  # The old index names a class that is gone.
