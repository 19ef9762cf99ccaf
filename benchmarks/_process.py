"""Running a contender in a process of its own, so that memory and compile time are its alone."""

import multiprocessing
import os
import resource
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, TypeVar
from unittest import mock

_Value = TypeVar("_Value")


def in_fresh_process(function: Callable[..., _Value], *arguments: Any, cold: bool = False) -> _Value:
    """Call a module-level function in a new interpreter. With ``cold``, no kernel is compiled yet."""
    with (
        tempfile.TemporaryDirectory() as empty,
        mock.patch.dict(os.environ, {"NUMBA_CACHE_DIR": empty} if cold else {}),
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool,
    ):
        return pool.submit(function, *arguments).result()


def peak_megabytes() -> float:
    """The most memory that this process has held so far."""
    status = Path("/proc/self/status")
    if status.exists():  # Linux's getrusage would report the parent's peak if that was higher.
        return int(status.read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
    return (
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    )
