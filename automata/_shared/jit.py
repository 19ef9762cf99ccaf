"""The one way that kernels are compiled: serial, without the GIL, and cached where that is possible.

Kernels check no indices, so their callers validate first.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast, overload

import numba
from numba.core import event
from numba.extending import register_jitable

from automata._shared import clock, compile_notice
from automata._shared.kernel_cache import KernelCache

_Function = TypeVar("_Function", bound=Callable[..., Any])


class _CompileListener(event.Listener):  # type: ignore[misc]
    def on_start(self, compilation: Any) -> None:
        clock.pause()
        compile_notice.compiling()

    def on_end(self, compilation: Any) -> None:
        clock.resume()


event.register("numba:compile", _CompileListener())


@overload
def kernel(function: _Function, /) -> _Function: ...
@overload
def kernel(**options: Any) -> Callable[[_Function], _Function]: ...
def kernel(function: Any = None, /, **options: Any) -> Any:
    """Compile a function of arrays and numbers. Options go to ``numba.njit``."""

    def decorate(target: _Function) -> _Function:
        compiled = numba.njit(nogil=True, no_cfunc_wrapper=True, **options)(target)
        with suppress(RuntimeError):  # There is nowhere to cache.
            compiled._cache = KernelCache(target)
        return cast(_Function, compiled)

    return decorate if function is None else decorate(function)


def subroutine(function: _Function) -> _Function:
    """A step of a kernel, which is compiled into it. It keeps no reference counts, so it cannot allocate."""
    options = {"error_model": "numpy", "forceinline": True, "no_cfunc_wrapper": True, "_nrt": False}
    return cast(_Function, register_jitable(**options)(function))
