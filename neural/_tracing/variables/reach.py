"""The values that a line of the user's code can see."""

from __future__ import annotations

from collections import UserDict, deque
from contextlib import suppress
from types import FrameType, MappingProxyType, MemberDescriptorType
from typing import Any

import numpy as np
import torch
from torch import nn

from neural._tracing.call_profile import leaves

FEW_ITEMS = 100
_MOST_HOPS = 8  # From a variable, through attributes, keys and items.


def within_reach(frame: FrameType) -> list[tuple[str, Any]]:
    """The frame's variables, and the globals, attributes and keys that its code names.

    One name may stand for several things, as in ``limit`` and ``self.limit``. No user's code is run.
    """
    names = frame.f_code.co_names
    found = [(name, frame.f_globals[name]) for name in names if name in frame.f_globals]
    found += frame.f_locals.items()
    names += tuple(text for text in frame.f_code.co_consts if isinstance(text, str))
    named, visited = list(found), set[int]()
    for _ in range(_MOST_HOPS):
        reached = (each for _, value in found for each in (value, *items_of(value)))
        owners = {id(value): value for value in reached if id(value) not in visited}
        visited |= owners.keys()
        found = [item for owner in owners.values() for item in _fields(owner, names).items()]
        named += found
    return named


def _fields(owner: Any, names: tuple[str, ...]) -> dict[str, Any]:
    """Those of the names that an object has as attributes or keys."""
    if isinstance(owner, torch.Tensor | int | float | str):
        return {}
    tables: list[Any] = [*map(vars, type(owner).__mro__[-2::-1]), getattr(owner, "__dict__", {})]
    if isinstance(owner, dict | MappingProxyType):
        tables.append(owner)
    if isinstance(owner, UserDict):
        tables.append(vars(owner).get("data", {}))
    if isinstance(owner, nn.Module):
        buffers = vars(owner).get("_buffers", {})
        named = {name: buffers[name] for name in names if name in buffers and buffers[name] is not None}
        # As floats, since a count of training steps is no length to try.
        tables.append(
            {name: (1.0 * buffer).tolist() for name, buffer in named.items() if buffer.numel() == 1}
        )
        tables.append(vars(owner).get("_modules", {}))
    if isinstance(owner, tuple):
        tables.append(dict(zip(getattr(owner, "_fields", ()), owner, strict=False)))
    return {name: _out_of_slot(owner, table[name]) for table in tables for name in names if name in table}


def _out_of_slot(owner: Any, entry: Any) -> Any:
    if isinstance(entry, MemberDescriptorType):
        with suppress(AttributeError, TypeError):  # The slot is empty, or the owner is the class itself.
            return entry.__get__(owner)
    return entry


def items_of(value: Any, depth: int = 3) -> list[Any]:
    """What a small container holds, and the small containers in it."""
    if isinstance(value, np.ndarray) and value.size < FEW_ITEMS:
        return leaves(value.tolist())
    if depth and isinstance(value, list | tuple | deque | dict | set | frozenset) and len(value) < FEW_ITEMS:
        parts = list(value.values() if isinstance(value, dict) else value)
        return parts + [item for part in parts for item in items_of(part, depth - 1)]
    return []
