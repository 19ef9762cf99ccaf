"""What every result has in common: it converts to JSON, and counts things in prose."""

import dataclasses
import json
import math
import os
from collections.abc import Mapping
from typing import Any

import numpy as np


class Result:
    """Base of the frozen result dataclasses.

    A field whose name starts with an underscore, or whose metadata has ``"json": False``, is left out.
    """

    def to_dict(self) -> dict[str, Any]:
        """The result as plain lists, dicts, strings and numbers."""
        return {
            field.name: plain(getattr(self, field.name))
            for field in dataclasses.fields(self)  # type: ignore[arg-type]
            if field.metadata.get("json", True) and not field.name.startswith("_")
        }

    def to_json(self, indent: int | None = None) -> str:
        """The result as strict JSON, in which infinity is ``"inf"`` and NaN is ``null``."""
        return json.dumps(self.to_dict(), indent=indent, allow_nan=False)


def plain(value: Any) -> Any:
    """Convert results, DFAs, arrays and containers of them to what strict JSON can hold."""
    if hasattr(value, "to_dict"):
        return value.to_dict()
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if value is None or isinstance(value, str | int | float):
        return value
    return [plain(item) for item in value]


def counted(n: int, noun: str) -> str:
    """A number with its noun: "1 state", "1,024 states", "2 boxes"."""
    if n == 1:
        return f"1 {noun}"
    return f"{n:,} {noun}es" if noun.endswith("x") else f"{n:,} {noun}s"
