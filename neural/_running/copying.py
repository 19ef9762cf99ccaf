"""Copying and pickling a network, so that its functions go on calling its own module."""

import copy
import dataclasses
from collections.abc import Iterator
from contextlib import suppress
from types import CellType, FunctionType, MethodType
from typing import Any

import cloudpickle


def pickled(attributes: dict[str, Any]) -> bytes:
    """Users' lambdas and the classes of their scripts are stored by value, which plain pickle cannot do."""
    return bytes(cloudpickle.dumps(attributes))


def copied(attributes: dict[str, Any], module: Any, memo: dict[int, Any]) -> dict[str, Any]:
    """A deep copy of a network's attributes. ``deepcopy`` alone would leave a lambda calling the original."""
    if hasattr(module, "modules"):
        from neural._running.module_copy import copy_of  # It needs torch, which a NumPy model does not.

        copy_of(module, memo)
        for function in _functions(list(attributes.values())):
            memo[id(function)] = _rebound(function, memo)
    return copy.deepcopy(attributes, memo)


def _functions(values: list[Any]) -> Iterator[FunctionType]:
    """The plain functions among some values, and inside our own objects among them."""
    for value in values:
        value = value.__self__ if isinstance(value, MethodType) else value
        if isinstance(value, FunctionType):
            yield value
        elif type(value).__module__.startswith("neural.") and not hasattr(value, "modules"):
            state = vars(value) if dataclasses.is_dataclass(value) else value.__getstate__()
            yield from _functions(list(state.values()) if isinstance(state, dict) else [])


def _rebound(function: FunctionType, memo: dict[int, Any]) -> FunctionType:
    """The function with the copies in place of the objects that it names."""

    def swapped(value: Any) -> Any:
        return memo.get(id(value), value)

    cells = list(function.__closure__ or ())
    for place, cell in enumerate(cells):
        with suppress(ValueError):  # The cell is empty.
            if id(cell.cell_contents) in memo:
                cells[place] = CellType(swapped(cell.cell_contents))
    scope = function.__globals__
    if any(id(scope.get(name)) in memo for name in function.__code__.co_names):
        scope = {name: swapped(value) for name, value in scope.items()}
    defaults = tuple(map(swapped, function.__defaults__ or ()))
    twin = FunctionType(function.__code__, scope, function.__name__, defaults, tuple(cells))
    twin.__kwdefaults__ = {name: swapped(value) for name, value in (function.__kwdefaults__ or {}).items()}
    return twin
