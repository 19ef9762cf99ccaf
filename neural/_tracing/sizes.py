"""What a forward pass does with the sizes that it asks torch for.

Sizes come back as marked integers, which note every operation on them. Two passes of different sizes then
show which of those operations involve a number that grows, and whether a comparison will ever flip.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor

from neural._running.devices import axes_of_index
from neural._running.forward import Forward
from neural._tracing.call_profile import CallProfile, leaves
from neural._tracing.user_code import Site, is_users

_QUERIES = frozenset({"size", "numel", "nelement", "item", "tolist", "__get__"})
_LINEAR = ("add", "radd", "sub", "rsub", "mul", "rmul")
_COMPARISONS = ("lt", "le", "gt", "ge", "eq", "ne")
_OTHERS = (
    *("floordiv", "rfloordiv", "truediv", "rtruediv", "mod", "rmod", "divmod", "pow", "rpow"),
    *("and", "rand", "or", "xor", "lshift", "rlshift", "rshift", "rrshift"),
)
_LOOKUPS = frozenset(
    {"__getitem__", "__setitem__", "embedding", "index_select", "select", "narrow", "gather"}
)
_PUTTING_BACK = ("clone", "equal", "__get__")  # What we do to each buffer, used or not.
_FILLS = ("masked_fill", "where", "full", "new_full", "clamp", "clip", "pow", "__rpow__")
_NARROW_INTEGERS = {torch.int8: 2**7, torch.uint8: 2**8, torch.int16: 2**15}


class Size(int):
    """An integer that came from a size. ``watch`` hears of what is done with it."""

    watch: SizeWatch

    def __new__(cls, value: int, watch: SizeWatch) -> Size:
        size = super().__new__(cls, value)
        size.watch = watch
        return size

    def __reduce__(self) -> tuple[type[int], tuple[int]]:
        return int, (int(self),)

    def __neg__(self) -> Size:
        return Size(-int(self), self.watch)


def _noted(name: str) -> Callable[[Size, Any], Any]:
    def method(size: Size, other: Any) -> Any:
        if not isinstance(other, int | float):
            return NotImplemented
        frame, other = sys._getframe(1), int(other) if isinstance(other, Size) else other
        if is_users(frame):
            size.watch.note(Site.of(frame, name), _Use(int(size), other))
        result = getattr(int, f"__{name}__")(size, other)
        return Size(result, size.watch) if type(result) is int else result

    return method


for _name in (*_LINEAR, *_COMPARISONS, *_OTHERS):
    setattr(Size, f"__{_name}__", _noted(_name))


class _Use(NamedTuple):
    subject: Any
    other: Any


class SizeWatch(CallProfile):
    """Attributes:
    numbers: The whole numbers that were handed to torch, and could be limits on a length.
    fillers: Those that only filled or clipped floats.
    """

    def __init__(self, forward: Forward, length: int, batch: int, again: bool = False) -> None:
        super().__init__(forward, length, batch, again)
        self.numbers: set[int] = set()
        self.fillers: set[int] = set()
        self._uses: dict[Site, tuple[_Use, _Use]] = {}
        """The first and the last use at each place."""

    def note(self, site: Site, use: _Use) -> None:
        self._uses[site] = self._uses.get(site, (use,))[0], use

    def record(self, site: Site, arguments: Any, result: Any) -> Any:
        super().record(site, arguments, result)
        given = leaves(arguments)
        tensors = [tensor for tensor in given if isinstance(tensor, Tensor)]
        if site.code is not None or site.action not in _PUTTING_BACK:
            self._collect_numbers(site, given, result)
        if site.action in _LOOKUPS:
            table = arguments[0][1] if site.action == "embedding" and tensors[1:] else tensors[0]
            chosen = [int(value) for value in given if isinstance(value, int)]
            chosen += [int(t.max()) for t in tensors if t is not table and self.is_exact(t) and t.numel()]
            self.note(site, _Use(tuple(table.shape), chosen))
        if site.action in ("__getitem__", "__setitem__"):
            for place, (bound, size) in enumerate(_slice_bounds(*arguments[0][:2])):
                self.note(site._replace(action=f"slice {place}"), _Use(size, abs(int(bound))))
        if site.action in ("split", "split_with_sizes") and isinstance(arguments[0][1], int):
            self.note(site._replace(action="split"), _Use(max(part.numel() for part in result), len(result)))
        if site.action in _QUERIES and is_users(sys._getframe(2)):
            return self._marked(result)
        return result

    def _collect_numbers(self, site: Site, given: list[Any], result: Any) -> None:
        tensors = [tensor for tensor in given if isinstance(tensor, Tensor)]
        on_integers = bool(tensors) and all(map(self.is_exact, tensors))
        numbers = {abs(int(value)) for value in given if type(value) is int}
        if on_integers:
            numbers |= {abs(int(value)) for value in given if isinstance(value, float) and value % 1 == 0}
        numbers |= {abs(int(tensor)) for tensor in tensors if tensor.numel() == 1 and self.is_exact(tensor)}
        if isinstance(result, Tensor) and result.is_floating_point() and site.action.startswith(_FILLS):
            self.fillers |= numbers
        if isinstance(result, Tensor) and result.dtype in _NARROW_INTEGERS:
            numbers.add(_NARROW_INTEGERS[result.dtype])
        if site.action == "unbind":  # A loop over two tensors ends with the shorter one.
            numbers.add(len(result))
        self.numbers |= numbers

    def _marked(self, result: Any) -> Any:
        if isinstance(result, torch.Size | list):
            return type(result)([self._marked(part) for part in result])
        return Size(result, self) if type(result) is int else result

    def signs(self, larger: SizeWatch) -> Iterator[tuple[Site, str]]:
        """The places that may act otherwise as the size grows that is larger in the other pass."""
        for site, uses in self._uses.items():
            for use, later in zip(uses, larger._uses.get(site, uses), strict=True):
                if use != later and (sign := _sign(site.action, use, later)):
                    yield site, sign


def _sign(action: str, use: _Use, later: _Use) -> str | None:
    if action in _LOOKUPS:
        return "indexes a tensor of fixed size by" if use.subject == later.subject else None
    if action == "split":
        is_one_chunk = later.other == use.other == 1 and later.subject > use.subject
        return "cuts into chunks of a fixed size, whatever" if is_one_chunk else None
    if action.startswith("slice"):
        is_beyond = later.other > later.subject > use.subject and later.other == use.other
        return f"keeps at most {use.other:,}, whatever" if is_beyond else None
    if action in _COMPARISONS:
        gap, later_gap = use.subject - use.other, later.subject - later.other
        is_settled = gap == later_gap or (gap * later_gap > 0 and abs(later_gap) > abs(gap))
        return None if is_settled else "has a comparison that will change with"
    if action in ("mul", "rmul") and use.subject != later.subject and use.other != later.other:
        return "squares"
    return None if action in _LINEAR else "computes with"


def _slice_bounds(tensor: Tensor, index: Any) -> Iterator[tuple[int, int]]:
    """Each bound of a slice in an index, with the size of its axis."""
    for entry, size in axes_of_index(tensor, index):
        if isinstance(entry, slice):
            yield from ((bound, size) for bound in (entry.start, entry.stop) if bound is not None)
