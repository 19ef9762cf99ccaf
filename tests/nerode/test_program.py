"""What holds for every command."""

import os
import pty
import signal
import subprocess
import sys

import pytest

from nerode._console import accept_any_text
from tests.conftest import ROOT

COMMANDS = ["audit", "demo", "dfa", "extract", "shift", "sweep", "train", "verify"]
ENDLESS = """
import sys
from automata.oracles import FunctionOracle

def balanced(word):
    if not hasattr(balanced, "asked"):
        balanced.asked = True
        print("working", file=sys.stderr, flush=True)
    return word.count("a") == word.count("b")

oracle = FunctionOracle(balanced, "ab")
"""


def start(*arguments, folder, **options):
    environment = {**os.environ, "PYTHONPATH": str(ROOT), **options.pop("env", {})}
    return subprocess.Popen(
        [sys.executable, "-m", "nerode", *arguments], cwd=folder, env=environment, **options
    )


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(cli, command):
    run = cli(command, "--help")
    assert run.status == 0
    assert f"nerode {command}" in " ".join(run.out.partition("Example")[2].split())


def test_an_unknown_command_gets_one_line(cli):
    run = cli("extrakt")
    assert (run.status, len(run.err.splitlines())) == (2, 1)


def test_ctrl_c_leaves_no_traceback_and_no_file(tmp_path):
    (tmp_path / "endless.py").write_text(ENDLESS)
    arguments = ("extract", "endless.py:oracle", "--tolerance", "0", "--time-limit", "600", "-o", "out.dot")
    with start(*arguments, folder=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr.readline() == "working\n"
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=120)[1].strip() == ""
    assert process.returncode == 130
    assert {path.name for path in tmp_path.iterdir()} <= {"endless.py", "__pycache__"}


def test_a_first_run_says_that_it_is_compiling(tmp_path):
    screen, terminal = pty.openpty()
    cold = {"NUMBA_CACHE_DIR": str(tmp_path)}
    with start("dfa", "minimize", "parity", folder=tmp_path, env=cold, stderr=terminal) as process:
        os.close(terminal)
        shown = b""
        while b"Compiling" not in shown:
            shown += os.read(screen, 4096)  # This fails once the program has ended without saying so.
        process.kill()
    os.close(screen)


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
def test_a_pipe_gets_utf_8_whatever_the_code_page(tmp_path, encoding):
    options = {"env": {"PYTHONIOENCODING": encoding}, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with start("dfa", "run", "(é)*", "ε", "é", folder=tmp_path, **options) as process:
        assert process.stdout.read().split()[2:] == ["ε", "accepted", "é", "accepted"]
    assert process.returncode == 0


def test_a_terminal_gets_escapes_for_what_it_cannot_show(monkeypatch):
    screen, terminal = pty.openpty()
    with open(terminal, "w", encoding="cp1252") as stream, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", stream)
        patch.setattr(sys, "stderr", stream)
        accept_any_text()
        print("é ε \udcff")
        assert os.read(screen, 99).strip() == b"\xe9 \\u03b5 \\udcff"
    os.close(screen)


def test_an_eof_error_is_not_taken_for_ctrl_c(cli, monkeypatch):
    def fail(*arguments):
        raise EOFError("Ran out of input")

    monkeypatch.setattr("nerode._commands.dfa._read", fail)
    run = cli("dfa", "info", "parity")
    assert (run.status, run.err.splitlines()[-1]) == (70, "EOFError: Ran out of input")
