"""Keeping NumPy's and SciPy's linear algebra to one thread while regions are computed or checked.

Each brings its own pool of threads, which spin between calls. Thousands of small calls that alternate between
the two pools take several times as long as they do on one thread.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

import scipy.linalg  # noqa: F401  # Only libraries that are loaded are found.
from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)


class _SharedLimit:
    """The setting is the whole process's, so the first thread to come makes it, and the last undoes it."""

    def __init__(self) -> None:
        self._lock, self._holders, self._limit = threading.Lock(), 0, ExitStack()

    @contextmanager
    def held(self) -> Iterator[None]:
        with self._lock:
            if not self._holders:
                self._limit.enter_context(_controller().select(user_api="blas").limit(limits=1))
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    self._limit.close()


one_blas_thread = _SharedLimit().held
