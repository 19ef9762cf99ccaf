"""From a long wrong word to one that is no longer, and repeats a shorter loop: ``0^5989 1`` for noise."""

from collections import Counter
from itertools import product

import numpy as np

from automata._shared.arrays import IntArray
from automata._shared.notation import factored
from automata.words import Slices, splice
from extract._budget import Budget
from extract._refutation.lassos import Columns, Lasso, LassoSampler
from extract._refutation.tester import ClaimTester, columns_of

_READABLE = 64  # A word up to this long is left as it is.
_ENDS = (0, 1, 2, 4, 8)  # How many of the word's first symbols, and of its last, are kept.
_LONGEST_LOOP, _LOOPS_A_PERIOD = 4, 6
_SAMPLED = 4096  # The places at which the word's own loops are counted.
_BATCH_SYMBOLS = 2**23


def respell(tester: ClaimTester, word: IntArray, lassos: LassoSampler, budget: Budget) -> IntArray:
    """The confirmed wrong word ``u vⁿ w`` with the shortest ``v``, if that is shorter than the word's own."""
    if len(word) <= _READABLE:
        return word
    columns = tuple(word.tolist())
    prefixes = [columns[:size] for size in _ENDS]
    # Most of a long word is spent in one state of the claim, which a shorter way may reach.
    home = int(np.bincount(tester.claim.machine.trace(tester.batch([word]))).argmax())
    prefixes += [access for access in lassos.access[home : home + 1] if len(access) < len(word) // 2]
    tails = [word[len(word) - size :] for size in _ENDS]
    for period in range(1, min(_period_of(word), _LONGEST_LOOP + 1)):
        pairs = product(prefixes, _loops_of(columns, period))
        heads = list(dict.fromkeys(Lasso(prefix, loop).simplest() for prefix, loop in pairs))
        if heads and (found := _pumped_fault(tester, heads, tails, len(word), budget)) is not None:
            return found
    return word


def _period_of(word: IntArray) -> int:
    """The length of ``v`` if the word is ``u vⁿ w`` with short ends, and otherwise its whole length."""
    loop, repeats = max(factored(word), key=lambda power: len(power.columns) * int(power.exponent))
    return len(loop) if len(word) - len(loop) * int(repeats) <= 2 * max(_ENDS) else len(word)


def _loops_of(columns: Columns, period: int) -> list[Columns]:
    """The commonest stretches of this length that repeat no shorter one."""
    starts = np.linspace(0, len(columns) - period, min(len(columns), _SAMPLED)).astype(int).tolist()
    counts = Counter(columns[start : start + period] for start in starts)
    loops = [loop for loop, _ in counts.most_common() if len(Lasso((), loop).simplest().loop) == period]
    return loops[:_LOOPS_A_PERIOD]


def _pumped_fault(
    tester: ClaimTester, heads: list[Lasso], tails: list[IntArray], longest: int, budget: Budget
) -> IntArray | None:
    """Each lasso with each tail, at the length of the word and at some shorter ones."""
    lengths = np.array([longest // 2, 3 * longest // 4, longest - 2, longest - 1, longest])
    heads = heads[: max(_BATCH_SYMBOLS // (int(lengths.sum()) * len(tails)), 2)]
    symbols, steps = int(lengths.sum()) * len(heads) * len(tails), longest * len(heads)
    if not tester.affords(tester.cost(longest, symbols, steps) + 2 * tester.cost(longest, 0), budget):
        return None
    unrolled = tester.batch([np.append(prefix, np.resize(loop, longest)) for prefix, loop in heads])
    endings = tester.batch(tails)
    length, tail, head = np.indices((len(lengths), len(tails), len(heads))).reshape(3, -1)
    starts = Slices.of(unrolled, head, stop=lengths[length] - endings.lengths[tail])
    words = splice(tester.alphabet, starts, Slices.of(endings, tail))
    for row in np.flatnonzero(tester.wrong(words, budget, steps))[:1].tolist():
        if tester.confirms(found := columns_of(words, row), budget):
            return found
    return None
