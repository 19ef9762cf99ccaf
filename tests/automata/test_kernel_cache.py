import importlib
import sys
from pathlib import Path

import pytest

import automata
from automata._shared import kernel_cache

CALLER = """
from automata._constant import ANSWER, Pair
from automata._shared.jit import kernel

@kernel
def answer(pair):
    return ANSWER + pair.first
"""
CONSTANT = """
from collections import namedtuple
ANSWER = {value}
Pair = {name} = namedtuple("{name}", "first second")
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Import a kernel afresh, as a new process would. Gives its answer, and whether that was cached."""
    monkeypatch.setattr(automata, "__path__", [str(tmp_path), *automata.__path__])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr("numba.config.CACHE_DIR", "")
    (tmp_path / "_caller.py").write_text(CALLER)

    def forget():
        for name in ("_caller", "_constant"):
            sys.modules.pop(f"automata.{name}", None)
            vars(automata).pop(name, None)
        kernel_cache._source.cache_clear()
        kernel_cache._imported_sources.cache_clear()

    def run(value, name="Old", first=0):
        (tmp_path / "_constant.py").write_text(CONSTANT.format(value=value, name=name))
        forget()
        importlib.invalidate_caches()
        caller = importlib.import_module("automata._caller")
        return caller.answer(caller.Pair(first, first)), bool(caller.answer.stats.cache_hits)

    yield run
    forget()


def test_a_cached_kernel_notices_a_change_in_what_it_imports(run):
    assert [run(1), run(1), run(2)] == [(1, False), (1, True), (2, False)]
    assert run(2, name="Renamed") == (2, False)  # The old index names a class that is gone.


DAMAGE = [
    lambda content: b"",
    lambda content: content[: len(content) // 2],
    lambda content: content[: len(content) // 3] + bytes(64) + content[len(content) // 3 + 64 :],
    lambda content: content.replace(b"answer", bytes(6)),
]


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_damaged_file_is_replaced(run, tmp_path, suffix):
    run(1)
    (path,) = tmp_path.rglob(f"*.{suffix}")
    for damage in DAMAGE:
        path.write_bytes(damage(path.read_bytes()))
        assert [run(1), run(1)] == [(1, False), (1, True)]


def test_a_full_disk_fails_no_run_and_leaves_no_old_code(run, monkeypatch):
    def open_unless_code(path, mode):
        if mode == "wb" and ".nbc" in Path(path).name:
            raise OSError(28, "No space left on device")
        return open(path, mode)

    run(1)
    with monkeypatch.context() as full:
        full.setattr("numba.core.caching.open", open_unless_code, raising=False)
        assert run(2) == (2, False)
    assert [run(2), run(2)] == [(2, False), (2, True)]


def test_code_for_other_types_is_never_run(run, tmp_path):
    """Two processes that compile different types at once can both take the first file's name."""
    run(1)
    (path,) = tmp_path.rglob("*.nbc")
    for_integers = path.read_bytes()
    run(1, first=0.5)
    for path in tmp_path.rglob("*.nbc"):
        path.write_bytes(for_integers)
    assert run(1, first=0.5) == (1.5, False)
