"""Optional libraries load on first use, and a missing one says what to install."""

import importlib
import sys
from collections.abc import Callable, Mapping
from typing import Any

from automata._shared import clock
from automata.errors import MissingExtraError

_EXTRA_OF = {
    "torch": "neural",
    "safetensors": "neural",
    "sklearn": "neural",
    "minisom": "neural",
    "onnx": "onnx",
    "matplotlib": "plot",
    "pygraphviz": "plot",
    "dask": "dask",
    "distributed": "dask",
    "hypothesis": "dev",
    "aalpy": "dev",
}


def missing_extra(error: ModuleNotFoundError) -> MissingExtraError | None:
    """The one-line advice for a failed import, if an extra would have provided the module."""
    library = (error.name or "").partition(".")[0]
    if library not in _EXTRA_OF:
        return None
    extra = _EXTRA_OF[library]
    return MissingExtraError(
        f"this needs {library}, which is not installed; "
        f'install the {extra} extra: pip install ".[{extra}]" in a clone of Nerode'
    )


def require(module: str) -> Any:
    """Import an optional library, or one of our modules that imports one."""
    try:
        with clock.paused():
            return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise missing_extra(error) or error from None


def lazy_exports(package: str, homes: Mapping[str, str]) -> Callable[[str], Any]:
    """A package's ``__getattr__``, which imports each public name from its module on first use."""

    def attribute(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        value = getattr(require(f"{package}.{homes[name]}"), name)
        setattr(sys.modules[package], name, value)
        return value

    return attribute
