"""One GPU for each worker process.

Processes that know nothing of each other (local workers, Dask workers, shards) settle this through lock
files on their own machine. The system frees a lock when its process dies, so a replacement gets that GPU.
"""

import functools
import getpass
import itertools
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from automata._shared.extras import require
from nerode._models import keep_full_precision


def own_device() -> str:
    """The GPU that this process keeps for life, or the CPU if it sees none."""
    return _seat()[0]


@functools.cache
def _seat() -> tuple[str, Any]:
    cuda = require("torch").cuda
    if not cuda.is_available():
        return "cpu", None
    keep_full_precision()
    # Two processes may each call a different card number 0.
    names = [str(cuda.get_device_properties(index).uuid) for index in range(cuda.device_count())]
    index, lock = claim(names, Path(tempfile.gettempdir()))
    return f"cuda:{index}", lock


def claim(names: Sequence[str], folder: Path) -> tuple[int, Any]:
    """The first of the least used GPUs, and the lock that marks it as in use for as long as it is kept."""
    filelock = require("filelock")  # It comes with torch.
    for turn in itertools.count():
        for index, name in enumerate(names):
            lock = filelock.FileLock(folder / f"nerode-{getpass.getuser()}-{name}-{turn}.lock", timeout=0)
            try:
                lock.acquire()
            except filelock.Timeout:
                continue
            return index, lock
    raise AssertionError
