"""What a forward pass does with plain Python numbers, such as a loop's own counter.

Those cannot be marked. So this notes the values that each line of the user's code can see, and reads from
the bytecode which of them take part in a decision.
"""

from __future__ import annotations

import pickle
import random
import sys
import traceback
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sized
from contextlib import contextmanager
from itertools import takewhile
from types import BuiltinMethodType, CodeType, FrameType, FunctionType, MethodType
from typing import Any, TypeAlias

import numpy as np
import torch
from torch.jit import ScriptFunction

from neural._tracing.call_profile import leaves
from neural._tracing.sizes import Size
from neural._tracing.user_code import Site, is_users
from neural._tracing.variables.decisions import NUMERIC_CALLS, Decision, decisions_in
from neural._tracing.variables.reach import FEW_ITEMS, items_of, within_reach

SETTLED_POSITION = 8
"""A comparison of a position with a number up to this is settled within the traced lengths."""

_SIZE_QUERIES = frozenset({"size", "shape", "numel", "item"})
_GENERATORS = (random.Random, np.random.Generator, np.random.RandomState, np.random.BitGenerator)


_Seen: TypeAlias = dict[str, list[Any]]
"""At the last visit of a line, the numbers or lengths behind each name. ``name[]`` has those inside it."""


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
        self._returned: dict[Site, Any] = {}
        """The number or length that the user's own function last gave back to each place."""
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
            if not isinstance(argument, torch.Tensor):
                self._returned[Site.of(frame.f_back, "")] = _measure(argument)
        if event == "line":
            with torch._C.DisableTorchFunction():
                self._seen[frame.f_code, frame.f_lineno] = self._look_at(frame)
        return self._on_event

    def _look_at(self, frame: FrameType) -> _Seen:
        named, seen = within_reach(frame), defaultdict(list)
        self._collect(value for _, value in named)
        for name, value in named:
            items = items_of(value)
            seen[name].append(_measure(value))
            seen[f"{name}[]"] += [item for item in items if type(item) is int or isinstance(item, float)]
            self._note_generators([value, *items])
            if isinstance(value, FunctionType | ScriptFunction):
                self.functions.add(value)
        return seen

    def _note_generators(self, values: Iterable[Any]) -> None:
        for value in values:
            owner = value.__self__ if isinstance(value, MethodType | BuiltinMethodType) else value
            if isinstance(owner, _GENERATORS) and owner not in self._generators:
                self._generators[owner] = pickle.dumps(owner)

    def _collect(self, values: Iterable[Any]) -> None:
        for value in values:
            if isinstance(value, deque | range):
                value = value.maxlen if isinstance(value, deque) else value.stop
            if isinstance(value, np.ndarray) and value.size < FEW_ITEMS:
                value = value.tolist()
            if isinstance(value, set | frozenset | dict):
                value = list(value)
            for number in (
                leaves(value) if not isinstance(value, list) or len(value) < FEW_ITEMS else [len(value)]
            ):
                is_small_float = isinstance(number, float) and abs(number) <= self._largest_float
                if (isinstance(number, int | np.integer) and not isinstance(number, Size)) or is_small_float:
                    self.numbers.add(abs(int(number)))

    def signs(self, larger: VariableWatch, length: int, settled: int) -> Iterator[tuple[Site, str]]:
        """The decisions on a number that differs in the other pass, whose words have this length."""
        for (code, line), seen in self._seen.items():
            later = larger._seen.get((code, line), seen)
            for decision in (each for each in decisions_in(code) if each.line == line):
                pairs = [
                    (value, larger._returned.get(site))
                    for site, value in self._returned.items()
                    if site.code is code and decision.holds(code, site.offset)
                ]
                for name in decision.names:
                    pairs += zip(seen.get(name, ()), later.get(name, ()), strict=False)
                if _may_change(decision, pairs, length, settled):
                    yield Site(code, line, 0, ""), "makes a decision that may change with"


def _is_inside_torch(frame: FrameType) -> bool:
    """Whether this code stands in for one of torch's functions, as a profiler's mode does."""
    callers = (caller.f_code.co_name for caller, _ in traceback.walk_stack(frame))
    return "__torch_function__" in takewhile(lambda name: name != "outputs_of", callers)


def _may_change(decision: Decision, pairs: list[tuple[Any, Any]], length: int, settled: int) -> bool:
    """``pairs`` has each value that the decision sees, in the one pass and in the other."""
    leaves_marks = bool(decision.names & _SIZE_QUERIES and decision.names & NUMERIC_CALLS)
    # ``len(x.shape)`` is no length, and ``sizes`` sees whatever is compared with a size.
    sees_lengths = leaves_marks or ("len" in decision.names and not decision.names & {"size", "shape"})
    fixed, growing = [value for value in leaves(decision.constants) if isinstance(value, int | float)], []
    for before, after in pairs:
        if isinstance(before, tuple) and isinstance(after, tuple):  # The shapes of a tensor.
            before, after = (_Length(sum(shape if leaves_marks else shape[:1])) for shape in (before, after))
        if not (isinstance(before, int | float) and isinstance(after, int | float)):
            continue
        if isinstance(before, _Length) and not (sees_lengths and before != after):
            continue
        if float(before) == float(after):
            fixed.append(float(before))
        elif not isinstance(before, Size) or decision.names & NUMERIC_CALLS:
            growing.append(
                isinstance(after, int)
                and -SETTLED_POSITION <= float(before) < float(after) <= length + SETTLED_POSITION
            )
    is_settled = all(growing) and not decision.is_curved and all(abs(value) <= settled for value in fixed)
    # With nothing settled, a comparison is harmless only if it is seen to be with 0.
    return bool(growing) and not (is_settled and (settled or fixed))


def _measure(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return tuple(value.shape)
    if isinstance(value, np.integer | np.floating):
        return value.item()
    if isinstance(value, list | tuple | deque | dict | set | str) and isinstance(value, Sized):
        return _Length(len(value))
    return value if isinstance(value, int | float) else None
