"""A small machine that agrees with one whose outputs and transitions are partly free.

Two states *clash* if some word leads them to different outputs. Each state of the result covers a set of
states of which no two clash: a closed cover. The smallest is NP-hard to find, so the search has a budget. It
sends each transition to the first state that can take it, as RPNI does, and then tries small sizes in full.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from automata._shared.arrays import BoolArray, IntArray
from automata._shared.jit import kernel

FREE = -1
_GREEDY_STEPS, _THOROUGH_STEPS = 100_000, 20_000


def cover(table: IntArray, outputs: IntArray, max_states: int) -> tuple[IntArray, IntArray] | None:
    """The transitions and outputs, or None if none so small were found. Both start at state 0."""
    search = _Search(table, _clashes(table, outputs), _GREEDY_STEPS)
    found = search.within(max_states)
    search.steps_left = _THOROUGH_STEPS
    sizes = range(1, max_states if found is None else len(found.members))
    found = next(filter(None, map(search.within, sizes)), found)
    if found is None:
        return None
    covered = [[old for old in range(len(table)) if members >> old & 1] for members in found.members]
    needed = np.array([outputs[olds].max(initial=0) for olds in covered])
    return np.reshape(found.targets, (len(covered), -1)), needed


class _Partial(NamedTuple):
    targets: list[int]
    """Of the first transitions, row by row."""
    members: list[int]
    """The old states that each new one covers, as the bits of an integer."""


class _Search:
    def __init__(self, table: IntArray, clashes: BoolArray, steps: int) -> None:
        self._table: list[list[int]] = table.tolist()
        self._clashes = [int.from_bytes(row, "little") for row in np.packbits(clashes, 1, "little")]
        self._k, self.steps_left = table.shape[1], steps

    def within(self, max_states: int) -> _Partial | None:
        """The first complete cover of at most this size, depth first."""
        branches: list[Iterator[_Partial]] = [iter([_Partial([], [1])] if max_states else [])]
        while branches and self.steps_left > 0:
            partial = next(branches[-1], None)
            if partial is None:
                branches.pop()
            elif len(partial.targets) == self._k * len(partial.members):
                return partial
            else:
                branches.append(self._extensions(partial, max_states))
        return None

    def _extensions(self, partial: _Partial, max_states: int) -> Iterator[_Partial]:
        """Each way to add the next transition without bringing two states that clash into one set."""
        state, symbol = divmod(len(partial.targets), self._k)
        arriving, rest = [], partial.members[state]
        while rest:
            old = rest.bit_length() - 1
            rest ^= 1 << old
            arriving.append(self._table[old][symbol])
        self.steps_left -= len(arriving) + len(partial.targets) // 64
        for target in range(min(len(partial.members) + 1, max_states)):
            members = partial.members.copy() if target < len(partial.members) else [*partial.members, 0]
            extended = _Partial([*partial.targets, target], members)
            if self._close(extended, [(target, old) for old in arriving]):
                yield extended

    def _close(self, partial: _Partial, pending: list[tuple[int, int]]) -> bool:
        """Put old states into new ones, and their successors likewise. False at a clash."""
        targets, members = partial
        while pending:
            self.steps_left -= 1
            new, old = pending.pop()
            if old == FREE or members[new] >> old & 1:
                continue
            if members[new] & self._clashes[old]:
                return False
            members[new] |= 1 << old
            pending += zip(targets[new * self._k : (new + 1) * self._k], self._table[old], strict=False)
        return True


@kernel
def _clashes(table: IntArray, outputs: IntArray) -> BoolArray:
    n, k = table.shape
    clash = np.zeros((n, n), np.bool_)
    changed = True
    while changed:
        changed = False
        for one in range(n - 1, -1, -1):  # Successors mostly come later, so few rounds are needed.
            for other in range(one):
                found = outputs[one] != outputs[other] and outputs[one] != FREE and outputs[other] != FREE
                for symbol in range(k):
                    left, right = table[one, symbol], table[other, symbol]
                    found = found or (left != FREE and right != FREE and clash[left, right])
                if found and not clash[one, other]:
                    clash[one, other] = clash[other, one] = changed = True
    return clash
