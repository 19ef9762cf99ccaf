"""What a forward pass does with plain Python numbers, such as a loop's own counter.

Those cannot be marked. So this notes the values that each line of the user's code can see, and reads from
the bytecode which of them take part in a decision.
"""

from __future__ import annotations

import dis
import pickle
import random
import sys
import traceback
from collections import UserDict, defaultdict, deque
from collections.abc import Iterable, Iterator, Sized
from contextlib import contextmanager, suppress
from functools import cache
from itertools import chain, pairwise, takewhile
from types import (
    BuiltinMethodType,
    CodeType,
    FrameType,
    FunctionType,
    MappingProxyType,
    MemberDescriptorType,
    MethodType,
)
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import torch
from torch import nn
from torch.jit import ScriptFunction

from neural._tracing.call_profile import leaves
from neural._tracing.sizes import Size
from neural._tracing.user_code import Site, is_users

SETTLED_POSITION = 8
"""A comparison of a position with a number up to this is settled within the traced lengths."""

_ROUNDING = ("%", "//", "&", ">>", "%=", "//=")
_CURVED = (*_ROUNDING, "*", "/", "**", "<<")
_STEPPING = frozenset({"min", "max", "int", "round", "floor", "ceil", "trunc"})
_NUMERIC_CALLS = frozenset({"math", "np", "numpy", "divmod", "round", "float", "pow", "str", "islice"})
_SIZE_QUERIES = frozenset({"size", "shape", "numel", "item"})
_GENERATORS = (random.Random, np.random.Generator, np.random.RandomState, np.random.BitGenerator)
_FEW_ITEMS = 100
_MOST_HOPS = 8  # From a variable, through attributes, keys and items.


_Seen: TypeAlias = dict[str, list[Any]]
"""At the last visit of a line, the numbers or lengths behind each name. ``name[]`` has those inside it."""


class _Decision(NamedTuple):
    """An expression that compares or rounds, with what it mentions outside any subscript."""

    line: int
    names: frozenset[str]
    constants: tuple[Any, ...]
    is_curved: bool
    """It does more than add, subtract and compare."""


class _Length(int):
    """The length of a container, which a decision can only see through ``len``."""


class VariableWatch:
    """Attributes:
    numbers: The whole numbers within reach of the code that ran. Floats count only if they are small.
    functions: The functions within its reach.
    """

    def __init__(self, largest_float: int) -> None:
        self.numbers: set[int] = set()
        self.functions: set[object] = set()
        self._largest_float = largest_float
        self._seen: dict[tuple[CodeType, int], _Seen] = {}
        self._generators: dict[object, bytes] = {}

    @property
    def drew_random_numbers(self) -> bool:
        """Whether a generator within reach has moved on since it was first seen."""
        return any(pickle.dumps(generator) != state for generator, state in self._generators.items())

    @property
    def lines(self) -> Iterable[tuple[CodeType, int]]:
        return self._seen.keys()

    @contextmanager
    def watching(self) -> Iterator[None]:
        earlier = sys.gettrace()
        sys.settrace(self._on_event)
        try:
            yield
        finally:
            sys.settrace(earlier)

    def _on_event(self, frame: FrameType, event: str, argument: Any) -> Any:
        if event == "call" and (not is_users(frame) or _is_inside_torch(frame)):
            return None
        if event == "call":
            self._collect(frame.f_code.co_consts)
        if event == "return":  # A limit may be a property.
            self._collect([argument])
        if event == "line":
            with torch._C.DisableTorchFunction():
                named, seen = _within_reach(frame), defaultdict(list)
                self._collect(value for _, value in named)
                for name, value in named:
                    items = _items(value)
                    seen[name].append(_measure(value))
                    seen[f"{name}[]"] += [
                        item for item in items if type(item) is int or isinstance(item, float)
                    ]
                    self._note_generators([value, *items])
                    if isinstance(value, FunctionType | ScriptFunction):
                        self.functions.add(value)
            self._seen[frame.f_code, frame.f_lineno] = seen
        return self._on_event

    def _note_generators(self, values: Iterable[Any]) -> None:
        for value in values:
            owner = value.__self__ if isinstance(value, MethodType | BuiltinMethodType) else value
            if isinstance(owner, _GENERATORS) and owner not in self._generators:
                self._generators[owner] = pickle.dumps(owner)

    def _collect(self, values: Iterable[Any]) -> None:
        for value in values:
            if isinstance(value, deque | range):
                value = value.maxlen if isinstance(value, deque) else value.stop
            if isinstance(value, np.ndarray) and value.size < _FEW_ITEMS:
                value = value.tolist()
            if isinstance(value, set | frozenset | dict):
                value = list(value)
            for number in (
                leaves(value) if not isinstance(value, list) or len(value) < _FEW_ITEMS else [len(value)]
            ):
                is_small_float = isinstance(number, float) and abs(number) <= self._largest_float
                if (isinstance(number, int | np.integer) and not isinstance(number, Size)) or is_small_float:
                    self.numbers.add(abs(int(number)))

    def signs(self, larger: VariableWatch, length: int, settled: int) -> Iterator[tuple[Site, str]]:
        """The decisions on a number that differs in the other pass, whose words have this length."""
        for (code, line), seen in self._seen.items():
            later = larger._seen.get((code, line), seen)
            for decision in _decisions(code):
                if decision.line == line and _may_change(decision, seen, later, length, settled):
                    yield Site(code, line, 0, ""), "makes a decision that may change with"


def _is_inside_torch(frame: FrameType) -> bool:
    """Whether this code stands in for one of torch's functions, as a profiler's mode does."""
    callers = (caller.f_code.co_name for caller, _ in traceback.walk_stack(frame))
    return "__torch_function__" in takewhile(lambda name: name != "outputs_of", callers)


def _may_change(decision: _Decision, seen: _Seen, later: _Seen, length: int, settled: int) -> bool:
    leaves_marks = bool(decision.names & _SIZE_QUERIES and decision.names & _NUMERIC_CALLS)
    # ``len(x.shape)`` is no length, and ``sizes`` sees whatever is compared with a size.
    sees_lengths = leaves_marks or ("len" in decision.names and not decision.names & {"size", "shape"})
    fixed, growing = [value for value in leaves(decision.constants) if isinstance(value, int | float)], []
    pairs = (zip(seen.get(name, ()), later.get(name, ()), strict=False) for name in decision.names)
    for before, after in chain.from_iterable(pairs):
        if isinstance(before, tuple) and isinstance(after, tuple):  # The shapes of a tensor.
            before, after = (_Length(sum(shape if leaves_marks else shape[:1])) for shape in (before, after))
        if not (isinstance(before, int | float) and isinstance(after, int | float)):
            continue
        if isinstance(before, _Length) and not (sees_lengths and before != after):
            continue
        if float(before) == float(after):
            fixed.append(float(before))
        elif not isinstance(before, Size) or decision.names & _NUMERIC_CALLS:
            growing.append(
                isinstance(after, int)
                and -SETTLED_POSITION <= float(before) < float(after) <= length + SETTLED_POSITION
            )
    is_settled = all(growing) and not decision.is_curved and all(abs(value) <= settled for value in fixed)
    # With nothing settled, a comparison is harmless only if it is seen to be with 0.
    return bool(growing) and not (is_settled and (settled or fixed))


def _within_reach(frame: FrameType) -> list[tuple[str, Any]]:
    """The frame's variables, and the globals, attributes and keys that its code names.

    One name may stand for several things, as in ``limit`` and ``self.limit``. No user's code is run.
    """
    names = frame.f_code.co_names
    found = [(name, frame.f_globals[name]) for name in names if name in frame.f_globals]
    found += frame.f_locals.items()
    names += tuple(text for text in frame.f_code.co_consts if isinstance(text, str))
    named, visited = list(found), set[int]()
    for _ in range(_MOST_HOPS):
        reached = (each for _, value in found for each in (value, *_items(value)))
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
        tables.append({name: buffer.tolist() for name, buffer in named.items() if buffer.numel() == 1})
        tables.append(vars(owner).get("_modules", {}))
    if isinstance(owner, tuple):
        tables.append(dict(zip(getattr(owner, "_fields", ()), owner, strict=False)))
    return {name: _out_of_slot(owner, table[name]) for table in tables for name in names if name in table}


def _out_of_slot(owner: Any, entry: Any) -> Any:
    if isinstance(entry, MemberDescriptorType):
        with suppress(AttributeError, TypeError):  # The slot is empty, or the owner is the class itself.
            return entry.__get__(owner)
    return entry


def _items(value: Any, depth: int = 3) -> list[Any]:
    """What a small container holds, and the small containers in it."""
    if isinstance(value, np.ndarray) and value.size < _FEW_ITEMS:
        return leaves(value.tolist())
    if depth and isinstance(value, list | tuple | deque | dict | set | frozenset) and len(value) < _FEW_ITEMS:
        parts = list(value.values() if isinstance(value, dict) else value)
        return parts + [item for part in parts for item in _items(part, depth - 1)]
    return []


def _measure(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return tuple(value.shape)
    if isinstance(value, np.integer | np.floating):
        return value.item()
    if isinstance(value, list | tuple | deque | dict | set | str) and isinstance(value, Sized):
        return _Length(len(value))
    return value if isinstance(value, int | float) else None


@cache
def _decisions(code: CodeType) -> list[_Decision]:
    instructions = [
        each for each in dis.get_instructions(code) if each.positions and None not in each.positions
    ]
    subscripts = [
        each for each in instructions if each.opname.endswith(("SUBSCR", "SLICE")) or each.argrepr == "[]"
    ]
    tested_for_zero = [
        each
        for each, following in pairwise(instructions)
        if (each.opname.startswith("LOAD") or each in subscripts)
        and following.opname.endswith(("IF_FALSE", "IF_TRUE", "TO_BOOL"))
    ]
    found = []
    for instruction in instructions:
        compares = instruction.opname in ("COMPARE_OP", "CONTAINS_OP") or instruction in tested_for_zero
        if not (compares or instruction.opname.startswith(("BINARY_OP", "CALL"))):
            continue
        inside = [each for each in instructions if _holds(instruction, each)]
        loads = [each for each in inside if each.opname.startswith("LOAD") and each.opname != "LOAD_CONST"]
        callee = [each.argval for each in loads] if instruction.opname.startswith("CALL") else []
        callee = callee[1:2] if callee[:1] in (["math"], ["np"]) else callee[:1]
        if not (compares or instruction.argrepr in _ROUNDING or _STEPPING.intersection(callee)):
            continue
        nested = [each for each in subscripts if _holds(instruction, each)]
        names = {name for each in loads for name in leaves(each.argval) if isinstance(name, str)}
        keys = {
            each.argval for each in inside if each.opname == "LOAD_CONST" and isinstance(each.argval, str)
        }
        contents = {f"{name}[]" for name in names}
        if not names & _NUMERIC_CALLS:
            inside = [each for each in inside if not any(_holds(subscript, each) for subscript in nested)]
            names = {
                name
                for each in loads
                if each in inside
                for name in leaves(each.argval)
                if isinstance(name, str)
            }
        constants = tuple(each.argval for each in inside if each.opname in ("LOAD_CONST", "LOAD_SMALL_INT"))
        is_curved = bool(names & _NUMERIC_CALLS) or any(each.argrepr in _CURVED for each in inside)
        is_curved |= instruction.opname == "CONTAINS_OP"
        found.append(
            _Decision(_span(instruction)[0][0], frozenset(names | keys | contents), constants, is_curved)
        )
    return found


def _span(instruction: dis.Instruction) -> tuple[tuple[int, int], tuple[int, int]]:
    """The line and column at which an instruction's expression starts, and those at which it ends."""
    first_line, last_line, first_column, last_column = instruction.positions  # type: ignore[misc]
    return (first_line, first_column), (last_line, last_column)  # type: ignore[return-value]


def _holds(outer: dis.Instruction, inner: dis.Instruction) -> bool:
    return _span(outer)[0] <= _span(inner)[0] and _span(inner)[1] <= _span(outer)[1]
