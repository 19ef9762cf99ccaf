"""The search among pumped words: a lasso ``u vⁿ``, cut at several lengths, and then a tail ``w``."""

from collections.abc import Iterator

import numpy as np

from automata._shared.arrays import IntArray
from automata.words import Slices, Words, splice
from extract._budget import Budget
from extract._refutation.lassos import Lasso, LassoSampler
from extract._refutation.tester import BATCH_WORK, ClaimTester

_SHORT, _MEDIUM = 24, 192
# The scales of the search: the length of vⁿ, and the number of places at which it is cut.
_SCALES = {_SHORT: 9, _MEDIUM: 7, 1536: 7, 12288: 7, 98304: 7}
_BATCH_SYMBOLS = 2**22
_MOST_LASSOS = 4096  # Drawn at once.
_JITTER = 3  # A cut moves on by up to this much, which varies n's remainders and the place in the loop.


def pump(
    tester: ClaimTester, lassos: LassoSampler, rng: np.random.Generator, budget: Budget
) -> IntArray | None:
    """The two shallow scales get a quarter of the work each, and each deeper one most of what is left."""
    quarter, longest = budget.left / 4, tester.confirmable(budget.whole)
    for depth, n_cuts in _SCALES.items():
        if depth > _SHORT and depth >= 4 * longest:
            break
        part = budget.part(quarter if depth <= _MEDIUM else 0.8 * budget.left)
        for words, prefixes in _batches(tester, lassos, rng, min(depth, longest), n_cuts, part):
            wrong = tester.wrong(words, part, prefixes)
            if (word := tester.first_confirmed(words, wrong, budget)) is not None:
                return word
    return None


def _batches(
    tester: ClaimTester, lassos: LassoSampler, rng: np.random.Generator, depth: int, n_cuts: int, part: Budget
) -> Iterator[tuple[Words, int]]:
    """Batches, each with about its number of distinct prefixes, while this part of the budget lasts."""
    waiting: list[Lasso] = []
    while True:
        depth = min(depth, tester.max_length)
        cuts = np.unique(np.geomspace(max(depth // 8, 1), max(depth, 1), n_cuts).astype(int))
        tails = _tails(tester, lassos, rng, depth)

        # A lasso's words share its steps, and the shortest tails share theirs.
        steps = depth + len(cuts) * sum(len(tail) if len(tail) > 2 else 1 for tail in tails)
        symbols = int(cuts.sum()) * len(tails) + steps
        lasso_cost = tester.cost(0, symbols, steps) - tester.cost(0, 0, 0)
        overhead = tester.cost(depth + max(map(len, tails)), 0, 0)
        work = min(part.left, max(BATCH_WORK, 3 * overhead))
        n = int(min((work - overhead) / lasso_cost, max(_BATCH_SYMBOLS / symbols, 1)))
        if n < 1 or not tester.affords(overhead + n * lasso_cost, part):
            return

        waiting = waiting or lassos.pumps(int(min(part.left / lasso_cost, _MOST_LASSOS)) + 1)
        chosen, waiting = waiting[:n], waiting[n:]
        yield _pumped(tester, chosen, cuts, tester.batch(tails), rng), len(chosen) * steps


def _tails(tester: ClaimTester, lassos: LassoSampler, rng: np.random.Generator, depth: int) -> list[IntArray]:
    """Endings: the shortest words, two random ones, and two that are pumped themselves."""
    k = len(tester.alphabet)
    short = lassos.short(min(1 + k + k * k, 48) if k > 2 else 15)
    if depth > _MEDIUM or tester.source is None:  # Each tail is dear, so only a few are kept.
        short = [(), *(short[row] for row in rng.permutation(len(short))[:7])]
    plain = dict.fromkeys([*short, lassos.random(2, least=3), lassos.random(4, least=3)])
    tails: list[IntArray] = [np.array(tail, np.int32) for tail in plain]
    for _ in range(2):
        pumped = np.resize(lassos.random(0.4, least=1), int(rng.integers(1 + min(depth, 256))))
        tails.append(np.concatenate([lassos.random(0.7), pumped, lassos.random(1)]).astype(np.int32))
    return tails


def _pumped(
    tester: ClaimTester, lassos: list[Lasso], cuts: IntArray, tails: Words, rng: np.random.Generator
) -> Words:
    """Every lasso, cut near each of the cuts, with each of the tails. The shortest words come first."""
    unrolled = [np.append(prefix, np.resize(loop, cuts[-1] + _JITTER)) for prefix, loop in lassos]
    jitter = rng.integers(_JITTER + 1, size=(len(lassos), len(cuts))) * (cuts > 8)
    stops = np.array([[len(lasso.prefix)] for lasso in lassos]) + cuts + jitter
    lengths = stops[:, :, None] + tails.lengths
    order = np.argsort(lengths, axis=None, kind="stable")[: np.count_nonzero(lengths <= tester.max_length)]
    lasso, cut, tail = np.unravel_index(order, lengths.shape)
    heads = Slices.of(tester.batch(unrolled), lasso, stop=stops[lasso, cut])
    return splice(tester.alphabet, heads, Slices.of(tails, tail))
