"""Numba's cache of compiled kernels, made safe to trust. Whatever is wrong with it costs one compilation.

Numba drops a kernel only when its own file changes, although the kernel also holds code and constants from
the files that it imports. It raises on a damaged file or a full disk. And it writes its index before the
code, so after a failed write, or a race between two processes, the index can name some other code.
"""

import hashlib
import pickle
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

_OUR_IMPORT = re.compile(
    r"^from ((?:automata|bounds|extract|neural)[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE
)


class KernelCache(FunctionCache):  # type: ignore[misc]
    """Raises ``RuntimeError`` if neither the package nor the home folder is writable."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        sources = self._impl.locator.get_source_stamp(), _imported_sources(function.__module__)
        self._cache_file = _SealedFiles(self._cache_path, self._impl.filename_base, sources)

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba's own would first import all that a compilation may need, and double a short run's time."""
        rtsys.initialize(context)
        return self._load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, compiled)


class _SealedFiles(IndexDataCacheFile):  # type: ignore[misc]
    """Each piece of code is stored with its key, and with a digest of itself and of its sources."""

    def __init__(self, folder: str, name: str, sources: object) -> None:
        super().__init__(folder, name, sources)
        # The version is compared before the index is unpickled, so a stale one is never looked into.
        self._version: object = self._version, sources

    def _seal(self, content: bytes) -> bytes:
        return hashlib.sha256(repr(self._version).encode() + content).digest()

    def save(self, key: Any, code: Any) -> None:
        content = dumps((key, code))
        super().save(key, (self._seal(content), content))

    def load(self, key: Any) -> Any:
        with suppress(Exception):  # A damaged pickle can raise anything.
            seal, content = super().load(key)
            if seal == self._seal(content):
                stored_key, code = pickle.loads(content)
                return code if stored_key == key else None
        return None

    def _load_index(self) -> Any:
        try:
            return {key: name for key, name in super()._load_index().items() if name.isprintable()}
        except Exception:
            return {}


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
