"""From a wrong word to a short one, and to the family of wrong words that it belongs to."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import groupby

import numpy as np

from automata._shared.arrays import IntArray
from automata._shared.results import Result
from automata.alphabet import Alphabet, Word
from automata.words import Words
from extract._budget import Budget
from extract._refutation.tester import ClaimTester, columns_of

_LONGEST_LOOP = 12
_SYMBOLS_AT_ONCE = 2**21
_MOST_PUMPED = 1000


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

    def word(self, n: int) -> Word:
        """The member with ``n`` loops."""
        return self.prefix + self.loop * n + self.suffix

    def __str__(self) -> str:
        loop = _power(self.loop, "n")
        shape = " ".join(filter(None, [_runs(self.prefix), loop, _runs(self.suffix)]))
        open_ended = self.last + self.step > self.checked[1]
        if self.step == 1:
            span = f"n >= {self.first}" if open_ended else f"n = {self.first} to {self.last}"
        else:
            span = f"n = {self.first}, {self.first + self.step}, ..." + f", {self.last}" * (not open_ended)
        return f"{shape}, {span} (checked for n = {self.checked[0]} to {self.checked[1]})"


def spell(word: Word) -> str:
    """A word for people: in full when it is short, and otherwise with its repetitions as powers."""
    alphabet = Alphabet(dict.fromkeys(word))
    if len(word) <= 40:
        return alphabet.show(word)
    columns = np.array(alphabet.encode(word))
    for start, period, repeats in repetitions(columns)[:1]:
        before, after = _runs(word[:start]), _runs(word[start + period * repeats :])
        return " ".join(filter(None, [before, _power(word[start : start + period], repeats), after]))
    return _runs(word)


def _power(loop: Word, exponent: object) -> str:
    return f"{loop[0]}^{exponent}" if len(loop) == 1 else f"({' '.join(map(str, loop))})^{exponent}"


def _runs(word: Word) -> str:
    parts: list[str] = []
    for symbol, run in groupby(word):
        n = len(list(run))
        parts += [f"{symbol}^{n}"] if n > 3 else [str(symbol)] * n
    return " ".join(parts if len(parts) <= 120 else [*parts[:80], "...", *parts[-30:]])


def shrink(tester: ClaimTester, word: IntArray, rng: np.random.Generator, budget: Budget) -> IntArray:
    """A confirmed wrong word that is no longer, by rounds of cuts. Among equals, fewer runs are better."""
    found, idle = [word], 0
    while idle < 2 and len(word):
        n = int(np.clip(min(_SYMBOLS_AT_ONCE, 5e4 / tester.row_cost) / len(word), 24, 1024))
        if not tester.affords(tester.cost(len(word), n * len(word)) + 2 * tester.cost(len(word), 0), budget):
            break
        variants = _variants(tester, word, n, rng)
        rows = np.flatnonzero(tester.wrong(variants, budget))
        rows = rows[variants.lengths[rows] == variants.lengths[rows].min(initial=len(word))]
        best = min([word, *(columns_of(variants, row) for row in rows)], key=_complexity)
        idle = idle + 1 if best is word else 0
        if best is not word:
            found.append(word := best)
    # The shortest word lies close to the boundary, where its answer may hang on rounding.
    while len(found) > 1 and not tester.confirms(found[-1], budget):
        del found[-1 if tester.affords(tester.cost(3 * len(found[-1]), 0), budget) else 1 :]
    return np.array(found[-1])


def _complexity(word: IntArray) -> tuple[int, int]:
    return len(word), int(np.count_nonzero(np.diff(word)))


def _variants(tester: ClaimTester, word: IntArray, n: int, rng: np.random.Generator) -> Words:
    """About ``n`` words, each with one stretch cut out, or replaced by a run that is no longer."""
    size, k = len(word), len(tester.alphabet)
    if size * (size + 1) <= n:
        starts, ends = np.triu_indices(size + 1, 1)
    else:
        cuts = np.array((size + 1) ** rng.random(n * 2 // 3), np.int64)
        starts = np.clip(rng.integers(-cuts // 4, size - cuts + cuts // 4 + 1), 0, size - cuts)
        ends = starts + cuts
        # Most cuts end where the DFA is in the same state again, so that the demand stays what it was.
        trace = tester.claim.dfa.trace(tester.batch([word]))
        for row in range(len(starts) // 4, len(starts)):
            again = np.flatnonzero(trace[ends[row] : ends[row] + 64] == trace[starts[row]])
            ends[row] += again[0] if len(again) else 0
    extra = max(n - len(starts), 0) if size * (size + 1) > n else len(starts)
    again = rng.integers(len(starts), size=extra)
    starts, ends = np.append(starts, starts[again]), np.append(ends, ends[again])
    runs = np.zeros(len(starts), np.int64)
    runs[len(starts) - extra :] = rng.integers(1, np.minimum(ends - starts, 64)[again] + 1)
    pool = np.concatenate([word, np.repeat(np.arange(k), 64)])
    return tester.spliced(
        pool,
        np.column_stack([0 * starts, size + 64 * rng.integers(k, size=len(starts)), ends]),
        np.column_stack([starts, runs, size - ends]),
    )


def repetitions(word: IntArray) -> list[tuple[int, int, int]]:
    """The longest stretch of each period as ``(start, period, repeats)``, the most repetitive first."""
    found = []
    for period in range(1, min(_LONGEST_LOOP, len(word) // 2) + 1):
        edges = np.flatnonzero(np.diff(word[period:] == word[:-period], prepend=False, append=False))
        starts, spans = edges[::2], edges[1::2] - edges[::2]
        for row in np.argsort(-spans, kind="stable")[:2]:
            start, repeats = int(starts[row]), 1 + int(spans[row]) // period
            loop = word[start : start + period]
            if repeats > 1 and not any(np.array_equal(loop, np.roll(loop, by)) for by in range(1, period)):
                found.append((start, period, repeats))
    return sorted(found, key=lambda run: -run[1] * (run[2] - 1))


def family(tester: ClaimTester, word: IntArray, budget: Budget) -> Family | None:
    """The largest family found by pumping a repetition in a wrong word, if it has at least three members."""
    best, most = None, 2
    for start, period, repeats in repetitions(word)[:3]:
        prefix, loop, suffix = np.split(
            np.delete(word, np.s_[start + period : start + period * repeats]), [start, start + period]
        )
        room = (tester.max_length - len(prefix) - len(suffix)) // period
        for more in (_MOST_PUMPED // period, 256 // period, 64, 12):
            high = min(max(more, repeats + more // 2), room, repeats + _SYMBOLS_AT_ONCE // (len(word) + 1000))
            low = 0 if repeats <= 100 else repeats - 8
            longest = len(prefix) + high * period + len(suffix)
            steps = longest + (high - low) * len(suffix)
            if tester.affords(2 * tester.cost(longest, (high - low + 1) * longest, steps), budget):
                break
        else:
            break
        counts = np.arange(low, high + 1)
        head = np.concatenate([prefix, np.tile(loop, high)])
        starts, lengths = (
            [0 * counts, 0 * counts + len(head)],
            [start + period * counts, 0 * counts + len(suffix)],
        )
        members = tester.spliced(np.append(head, suffix), np.column_stack(starts), np.column_stack(lengths))
        wrong = tester.wrong(members, budget, steps)
        for step in range(1, 7) if len(wrong) > repeats - low and wrong[repeats - low] else ():
            up, down = (
                int(np.argmin(np.append(wrong[repeats - low :: way], False))) for way in (step, -step)
            )
            if up + down - 1 > most:
                u, v, w = (tester.alphabet.decode(part.tolist()) for part in (prefix, loop, suffix))
                ends = repeats - (down - 1) * step, repeats + (up - 1) * step
                best, most = Family(u, v, w, *ends, step, (low, low + len(wrong) - 1)), up + down - 1
        if best is not None and best.last + best.step > best.checked[1]:
            break
    return best
