"""From a wrong word to a short one, by cutting out stretches."""

import numpy as np

from automata._shared.arrays import IntArray
from automata.words import Slices, Words, splice
from extract._budget import Budget
from extract._refutation.tester import ClaimTester, columns_of

_ROUND_SYMBOLS, _ROUND_WORK = 2**21, 5e4  # A round's variants keep within both,
_FEWEST, _MOST = 24, 1024  # unless that makes them too few or too many.
_PATIENCE = 2  # Rounds in a row that may bring nothing.
_LONGEST_RUN = 64
_LOOK_AHEAD = 64


def shrink(tester: ClaimTester, word: IntArray, rng: np.random.Generator, budget: Budget) -> IntArray:
    """A confirmed wrong word that is no longer, by rounds of cuts. Among equals, fewer runs are better."""
    found, idle = [word], 0
    while idle < _PATIENCE and (size := len(word)):
        n = int(np.clip(min(_ROUND_SYMBOLS, _ROUND_WORK / tester.row_cost) / size, _FEWEST, _MOST))
        if not tester.affords(tester.cost(size, n * size) + 2 * tester.cost(size, 0), budget):
            break
        variants = _variants(tester, word, n, rng)
        rows = np.flatnonzero(tester.wrong(variants, budget))
        shortest = rows[variants.lengths[rows] == variants.lengths[rows].min(initial=size)]
        best = min([word, *(columns_of(variants, row) for row in shortest)], key=_complexity)
        if best is word:
            idle += 1
        else:
            word, idle = best, 0
            found.append(word)
    # The shortest word lies close to the boundary, where its answer may hang on rounding.
    while len(found) > 1 and not tester.confirms(found[-1], budget):
        can_try_again = tester.affords(tester.cost(3 * len(found[-1]), 0), budget)
        found = found[:-1] if can_try_again else found[:1]
    return np.array(found[-1])


def _complexity(word: IntArray) -> tuple[int, int]:
    return len(word), int(np.count_nonzero(np.diff(word)))


def _variants(tester: ClaimTester, word: IntArray, n: int, rng: np.random.Generator) -> Words:
    """About ``n`` words, each with one stretch cut out, or replaced by a run that is no longer."""
    whole, size, k = tester.batch([word]), len(word), len(tester.alphabet)
    if size * (size + 1) > n:
        starts, ends = _random_stretches(tester.claim.machine.trace(whole), n * 2 // 3, rng)
        replaced = rng.integers(len(starts), size=n - len(starts))
    else:
        starts, ends = np.triu_indices(size + 1, 1)
        replaced = rng.integers(len(starts), size=len(starts))
    run_lengths = rng.integers(1, np.minimum(ends - starts, _LONGEST_RUN)[replaced] + 1)
    run_lengths = np.append(np.zeros_like(starts), run_lengths)
    starts, ends = np.append(starts, starts[replaced]), np.append(ends, ends[replaced])
    runs = Words(np.repeat(np.arange(k), _LONGEST_RUN), np.arange(k + 1) * _LONGEST_RUN, tester.alphabet)
    middles = Slices.of(runs, rng.integers(k, size=len(starts)), stop=run_lengths)
    rows = np.zeros_like(starts)
    return splice(tester.alphabet, Slices.of(whole, rows, stop=starts), middles, Slices.of(whole, rows, ends))


def _random_stretches(trace: IntArray, n: int, rng: np.random.Generator) -> tuple[IntArray, IntArray]:
    """The starts and ends of stretches at every scale, in a word on which the DFA has this trace."""
    size = len(trace) - 1
    lengths = np.array((size + 1) ** rng.random(n), np.int64)
    starts = np.clip(rng.integers(-lengths // 4, size - lengths + lengths // 4 + 1), 0, size - lengths)
    ends = starts + lengths
    # Most end where the DFA is in the same state again, so that the demand stays what it was.
    for row in range(n // 4, n):
        returns = np.flatnonzero(trace[ends[row] : ends[row] + _LOOK_AHEAD] == trace[starts[row]])
        ends[row] += returns[0] if len(returns) else 0
    return starts, ends
