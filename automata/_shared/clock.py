"""Time limits.

The clock stands still while a kernel compiles or a heavy library is first imported. Otherwise the first
run on a machine would spend its limit there and return a worse answer than the second.
"""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from automata._shared.checks import real_number


class _Pauses(threading.local):
    depth = 0
    since = 0.0
    total = 0.0


_pauses = _Pauses()


def pause() -> None:
    """Stop this thread's clock until the matching ``resume``. Pauses nest."""
    if _pauses.depth == 0:
        _pauses.since = time.monotonic()
    _pauses.depth += 1


def resume() -> None:
    _pauses.depth -= 1
    if _pauses.depth == 0:
        _pauses.total += time.monotonic() - _pauses.since


@contextmanager
def paused() -> Iterator[None]:
    pause()
    try:
        yield
    finally:
        resume()


def now() -> float:
    """Seconds of work on this thread, from an arbitrary origin."""
    return time.monotonic() - _pauses.total


class Deadline:
    """The end of a time limit that starts now. ``None`` never ends."""

    def __init__(self, seconds: float | None = None) -> None:
        self._start = now()
        self._seconds = math.inf if seconds is None else real_number("time_limit", seconds)

    @property
    def elapsed(self) -> float:
        return now() - self._start

    @property
    def remaining(self) -> float:
        return max(0.0, self._seconds - self.elapsed)

    @property
    def expired(self) -> bool:
        return self.remaining == 0.0

    def share(self, fraction: float) -> Deadline:
        """A deadline after the given positive fraction of the time that is left."""
        return Deadline(self.remaining * fraction)
