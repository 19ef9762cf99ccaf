"""Whether a pass over a long word makes the calls that short words lead one to expect.

For each place in the code, add up how often it calls torch, the sizes and whole numbers involved, and which
earlier calls made its tensors. In a recurrence each such total is a polynomial in the length. A truncation,
a reset or a branch breaks that, even if it leaves the margin of the word at hand as it was.
"""

from __future__ import annotations

import math
import sys
import weakref
from collections import defaultdict
from collections.abc import Callable, Sequence
from fractions import Fraction
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor
from torch.overrides import TorchFunctionMode

from neural._running.devices import axes_of_index
from neural._running.forward import Forward
from neural._tracing.user_code import Site

SHORT_LENGTHS = range(11, 16)
"""Five lengths fix a polynomial of degree 4."""

_CONTAINERS = (tuple, list, dict)
_NESTED = (*_CONTAINERS, slice)
_CASTS = frozenset({"long", "int", "to", "type", "type_as"})


def leaves(value: Any) -> list[Any]:
    """The tensors, numbers and other things inside some arguments or results."""
    if isinstance(value, slice):
        return leaves((value.start, value.stop, value.step))
    if not isinstance(value, _CONTAINERS):
        return [value]
    found = []
    for part in value.values() if isinstance(value, dict) else value:
        found += leaves(part) if isinstance(part, _NESTED) else [part]
    return found


class _Origin(NamedTuple):
    """Which call made a tensor. Whole numbers are not exact if they come from floats, as an argmax does."""

    tensor: Callable[[], Tensor | None]
    number: int
    is_exact: bool


_UNSEEN = _Origin(lambda: None, 0, True)


class CallProfile(TorchFunctionMode):
    """The totals of one pass over a word that repeats one symbol."""

    def __init__(self, forward: Forward, length: int, batch: int = 1, again: bool = False) -> None:
        super().__init__()
        self.totals: dict[tuple[Site, str], int | Fraction] = defaultdict(int)
        self._ids = forward.encode(np.zeros((batch, length), np.int32))
        self._forward, self._again, self._n_tensors = forward, again, 0
        kept = () if forward.module is None else (*forward.module.parameters(), *forward.module.buffers())
        self._origins = {id(tensor): _Origin(weakref.ref(tensor), id(tensor), True) for tensor in kept}

    def run(self) -> CallProfile:
        with self:
            self._forward.outputs_of(self._ids, [self._ids] if self._again else [])
        self._origins.clear()  # torch cannot swap a weight to which there is a weak reference.
        return self

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        name = getattr(func, "__name__", "")
        given = args[:1] if name == "__deepcopy__" else args  # The rest holds all that was copied before.
        return self.record(Site.of(sys._getframe(1), name), (given, kwargs), result)

    def _origin(self, tensor: Tensor) -> _Origin:
        """Some tensors are made unseen, as from NumPy's arrays, and may get the id of one that is gone."""
        origin = self._origins.get(id(tensor), _UNSEEN)
        return origin if origin.tensor() is tensor else _UNSEEN

    def is_exact(self, tensor: Tensor) -> bool:
        return not (tensor.is_floating_point() or tensor.is_complex()) and self._origin(tensor).is_exact

    def record(self, site: Site, arguments: Any, result: Any) -> Any:
        totals, exact = self.totals, True
        totals[site, "calls"] += 1
        for place, argument in enumerate(leaves(arguments), 1):
            if isinstance(argument, Tensor):
                totals[site, "origins"] += place * self._origin(argument).number
                exact &= self.is_exact(argument) or (site.action in _CASTS and _is_whole(argument))
            elif isinstance(argument, int):
                totals[site, "numbers"] += place * int(argument)
            elif isinstance(argument, float) and math.isfinite(argument):
                totals[site, "numbers"] += place * Fraction(argument)
        if site.action == "__setitem__":
            for entry, size in axes_of_index(*arguments[0][:2]):
                totals[site, "sizes"] += len(range(size)[entry]) if isinstance(entry, slice) else 0
        for tensor in leaves(result):
            if isinstance(tensor, Tensor):
                self._n_tensors += 1
                self._origins[id(tensor)] = _Origin(weakref.ref(tensor), self._n_tensors, exact)
                totals[site, "sizes"] += tensor.numel()
                if self.is_exact(tensor) and "empty" not in site.action:
                    totals[site, "values"] += int(tensor.sum())
        return result


def _is_whole(tensor: Tensor) -> bool:
    """Lengths are often the sums of a mask of floats."""
    return tensor.is_floating_point() and bool((tensor % 1 == 0).all())


def first_surprise(short: Sequence[CallProfile], long: CallProfile, length: int) -> Site | None:
    """The first place, preferably the user's, whose totals do not continue those of ``SHORT_LENGTHS``."""
    for key in sorted({**long.totals, **short[-1].totals}, key=lambda key: key[0].code is None):
        differences = [profile.totals.get(key, 0) for profile in short]
        expected: int | Fraction = 0
        for order in range(len(short)):  # Newton's forward differences.
            expected += math.comb(length - SHORT_LENGTHS[0], order) * differences[0]
            differences = [later - earlier for earlier, later in pairwise(differences)]
        if long.totals.get(key, 0) != expected:
            return key[0]
    return None
