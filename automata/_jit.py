"""The one way that kernels are compiled: serial, without the GIL, and cached where that is possible.

Kernels check no indices, so their callers validate first. A cached kernel is recompiled only when its
own file changes; after editing a kernel that another file's kernel calls, delete ``__pycache__``.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast, overload

import numba
from numba.core import event

from automata import _clock, _notices

_Function = TypeVar("_Function", bound=Callable[..., Any])


class _CompileListener(event.Listener):  # type: ignore[misc]
    def on_start(self, compilation: Any) -> None:
        _clock.pause()
        _notices.compiling()

    def on_end(self, compilation: Any) -> None:
        _clock.resume()


event.register("numba:compile", _CompileListener())


@overload
def kernel(function: _Function, /) -> _Function: ...
@overload
def kernel(**options: Any) -> Callable[[_Function], _Function]: ...
def kernel(function: Any = None, /, **options: Any) -> Any:
    """Compile a function of arrays and numbers. Options go to ``numba.njit``."""

    def decorate(target: _Function) -> _Function:
        try:
            return cast(_Function, numba.njit(cache=True, nogil=True, **options)(target))
        except RuntimeError:  # Neither the package nor the home folder is writable.
            return cast(_Function, numba.njit(nogil=True, **options)(target))

    return decorate if function is None else decorate(function)
