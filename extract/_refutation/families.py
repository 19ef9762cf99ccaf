"""Pumping a repetition in a wrong word into a family of wrong words."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from automata._shared.arrays import BoolArray, IntArray
from automata._shared.results import Result
from automata.alphabet import Alphabet, Word, show_pumped
from automata.words import Slices, splice
from extract._budget import Budget
from extract._refutation.tester import ClaimTester

_LONGEST_LOOP = 12
_LONGEST_STEP = 6  # Between the counts of two members.
_BATCH_SYMBOLS = 2**21


class Repetition(NamedTuple):
    start: int
    period: int
    repeats: int


@dataclass(frozen=True)
class Family(Result):
    """The network is wrong on ``prefix loopⁿ suffix`` for ``n = first, first + step, ..., last``.

    Every ``n`` from ``checked[0]`` to ``checked[1]`` was tried, and nothing is claimed beyond them.
    """

    prefix: Word
    loop: Word
    suffix: Word
    first: int
    last: int
    step: int
    checked: tuple[int, int]
    _alphabet: Alphabet | None = field(default=None, compare=False, repr=False)

    def word(self, n: int) -> Word:
        """The member with ``n`` loops."""
        return self.prefix + self.loop * n + self.suffix

    @property
    def _open_ended(self) -> bool:
        return self.last + self.step > self.checked[1]

    def __str__(self) -> str:
        parts = (self.prefix, False), (self.loop, True), (self.suffix, False)
        shape = show_pumped(parts, self._alphabet or Alphabet(dict.fromkeys(self.word(1))))
        if self.step == 1:
            span = f"n >= {self.first}" if self._open_ended else f"n = {self.first} to {self.last}"
        else:
            end = "..." if self._open_ended else f"..., {self.last}"
            span = f"n = {self.first}, {self.first + self.step}, {end}"
        return f"{shape}, {span} (checked for n = {self.checked[0]} to {self.checked[1]})"


def _repetitions(word: IntArray) -> list[Repetition]:
    """The longest stretch of each period, with the most repetitive first."""
    found = []
    for period in range(1, min(_LONGEST_LOOP, len(word) // 2) + 1):
        edges = np.flatnonzero(np.diff(word[period:] == word[:-period], prepend=False, append=False))
        starts, spans = edges[::2], edges[1::2] - edges[::2]
        for row in np.argsort(-spans, kind="stable")[:2]:
            start, repeats = int(starts[row]), 1 + int(spans[row]) // period
            loop = word[start : start + period]
            if repeats > 1 and not any(np.array_equal(loop, np.roll(loop, by)) for by in range(1, period)):
                found.append(Repetition(start, period, repeats))
    return sorted(found, key=lambda run: -run.period * (run.repeats - 1))


def family(tester: ClaimTester, word: IntArray, budget: Budget) -> Family | None:
    """The largest family found by pumping a repetition in a wrong word, if it has at least three members."""
    best, most = None, 2
    for start, period, repeats in _repetitions(word)[:3]:
        prefix, loop, suffix = word[:start], word[start : start + period], word[start + period * repeats :]
        # The counts start at 0 or just below the word's own, and go as far beyond it as the budget affords.
        low = 0 if repeats <= 100 else repeats - 8
        room = (tester.max_length - len(prefix) - len(suffix)) // period
        for more in (1000 // period, 256 // period, 64, 12):
            high = min(max(more, repeats + more // 2), room, repeats + _BATCH_SYMBOLS // (len(word) + 1000))
            longest = len(prefix) + high * period + len(suffix)
            steps = longest + (high - low) * len(suffix)
            if tester.affords(2 * tester.cost(longest, (high - low + 1) * longest, steps), budget):
                break
        else:
            break

        counts = np.arange(low, high + 1)
        parts = tester.batch([np.append(prefix, np.tile(loop, high)), suffix])
        heads = Slices.of(parts, np.zeros_like(counts), stop=start + period * counts)
        members = splice(tester.alphabet, heads, Slices.of(parts, np.ones_like(counts)))
        wrong = tester.wrong(members, budget, steps)
        if len(found := _progression(wrong, repeats - low)) > most:
            u, v, w = (tester.alphabet.decode(part.tolist()) for part in (prefix, loop, suffix))
            first, last, checked = low + found[0], low + found[-1], (low, low + len(wrong) - 1)
            best, most = Family(u, v, w, first, last, found.step, checked, tester.alphabet), len(found)
        if best is not None and best._open_ended:
            break
    return best


def _progression(wrong: BoolArray, row: int) -> range:
    """The longest arithmetic progression of wrong rows that passes through this one."""
    found = [range(0)]
    for step in range(1, _LONGEST_STEP + 1):
        if row < len(wrong) and wrong[row]:
            up, down = (int(np.argmin(np.append(wrong[row::way], False))) for way in (step, -step))
            found.append(range(row - (down - 1) * step, row + up * step, step))
    return max(found, key=len)
