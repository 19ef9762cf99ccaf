"""Ctrl-C, in the places where a KeyboardInterrupt would be late, lost or untidy."""

import os
import pty
import subprocess
import sys

import pytest

from tests.conftest import ROOT

PROGRAM = """
import ctypes, hashlib, os, signal, sys, threading, types
import nerode
from automata._shared.files import write_atomically
from nerode.__main__ import main

def ctrl_c(*_):
    signal.raise_signal(signal.SIGINT)

def command():
    {}
    return 0

signal.signal(signal.SIGINT, signal.{})
nerode._cli = types.SimpleNamespace(main=command)
sys.exit(main())
"""


def run(statement, folder, handler="default_int_handler", stderr=subprocess.PIPE):
    command = [sys.executable, "-c", PROGRAM.format(statement, handler)]
    environment = {**os.environ, "PYTHONPATH": str(ROOT), "TERM": "xterm"}
    return subprocess.run(command, cwd=folder, env=environment, stderr=stderr, timeout=30, check=False)


@pytest.mark.parametrize(
    "statement",
    [
        pytest.param("ctypes.CFUNCTYPE(None)(ctrl_c)()", id="in a callback of the compiler"),
        pytest.param(
            "threading.Timer(0.05, ctrl_c).start(); hashlib.pbkdf2_hmac('sha512', b'', b'', 2**30)",
            id="in minutes of compiled code",
        ),
        pytest.param("os.fsync = ctrl_c; write_atomically('out', 'new')", id="in a write"),
    ],
)
def test_ctrl_c_ends_the_program_cleanly(statement, tmp_path):
    (tmp_path / "out").write_text("old")
    ended = run(statement, tmp_path)
    assert (ended.returncode, ended.stderr) == (130, b"")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"out": "old"}


def test_the_cursor_that_a_spinner_hid_comes_back(tmp_path):
    screen, terminal = pty.openpty()
    run("ctrl_c()", tmp_path, stderr=terminal)
    os.close(terminal)
    assert os.read(screen, 100).endswith(b"\x1b[?25h")
    os.close(screen)


def test_a_background_job_goes_on(tmp_path):
    assert run("ctrl_c()", tmp_path, handler="SIG_IGN").returncode == 0
