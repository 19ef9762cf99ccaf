"""The one way that kernels are compiled: serial, without the GIL, and cached where that is possible.

Kernels check no indices, so their callers validate first.
"""

import hashlib
import re
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast, overload

import numba
from numba.core import event
from numba.extending import register_jitable

from automata._shared import clock, compile_notice

_Function = TypeVar("_Function", bound=Callable[..., Any])
_OUR_IMPORT = re.compile(
    r"^from ((?:automata|bounds|extract|neural)[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE
)


class _CompileListener(event.Listener):  # type: ignore[misc]
    def on_start(self, compilation: Any) -> None:
        clock.pause()
        compile_notice.compiling()

    def on_end(self, compilation: Any) -> None:
        clock.resume()


event.register("numba:compile", _CompileListener())


@cache
def _source(module: str) -> tuple[bytes, list[str]]:
    """A digest of one of our modules, and the modules that its top-level imports may name."""
    try:
        text = Path(str(sys.modules[module].__file__)).read_bytes()
    except (KeyError, AttributeError, OSError):
        return b"", []
    imports = [(home, re.findall(r"\w+", names)) for home, names in _OUR_IMPORT.findall(text.decode())]
    named = [name for home, names in imports for name in (home, *(f"{home}.{part}" for part in names))]
    # The file behind ``automata`` itself defines nothing, and may be automata-lib's.
    return hashlib.sha256(text).digest(), [name for name in named if name != "automata"]


@cache
def _imported_sources(module: str) -> str:
    """A digest of everything of ours that a module imports, directly or not."""
    seen, waiting = {module}, [module]
    while waiting:
        fresh = set(_source(waiting.pop())[1]) - seen
        seen |= fresh
        waiting += fresh
    return hashlib.sha256(b"".join(_source(name)[0] for name in sorted(seen))).hexdigest()


@overload
def kernel(function: _Function, /) -> _Function: ...
@overload
def kernel(**options: Any) -> Callable[[_Function], _Function]: ...
def kernel(function: Any = None, /, **options: Any) -> Any:
    """Compile a function of arrays and numbers. Options go to ``numba.njit``."""

    def decorate(target: _Function) -> _Function:
        try:
            compiled = numba.njit(cache=True, nogil=True, **options)(target)
        except RuntimeError:  # Neither the package nor the home folder is writable.
            return cast(_Function, numba.njit(nogil=True, **options)(target))
        # Numba drops a cached kernel only when its own file changes. But it also holds code and constants
        # from the files that it imports, and after an upgrade a stale copy would silently be wrong.
        # The version is compared before the index is unpickled, which fails if a named tuple has gone.
        index: Any = getattr(getattr(compiled, "_cache", None), "_cache_file", None)
        if hasattr(index, "_version"):
            index._version = index._version, _imported_sources(target.__module__)
        return cast(_Function, compiled)

    return decorate if function is None else decorate(function)


def subroutine(function: _Function) -> _Function:
    """A step of a kernel, which is compiled into it. It keeps no reference counts, so it cannot allocate."""
    return cast(_Function, register_jitable(error_model="numpy", forceinline=True, _nrt=False)(function))
