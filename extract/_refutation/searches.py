"""Three searches for a wrong word that need no weights. Each returns a confirmed word, or None."""

from __future__ import annotations

import numpy as np

from automata._shared.arrays import FloatArray, IntArray
from automata.errors import OracleError
from automata.words import Words
from extract._budget import Budget
from extract._refutation.pumped_words import Columns, LassoSampler
from extract._refutation.tester import STEP_COST, ClaimTester

_WORDS_AT_ONCE = 2**14
_SYMBOLS_AT_ONCE = 2**22
_WORK_AT_ONCE = 2e5


class Enumeration:
    """All words by length. Each call goes on where the last one stopped."""

    def __init__(self, tester: ClaimTester) -> None:
        self._tester, self._length, self._next = tester, 0, 0
        self._clean = True
        self.exhaustive_length = -1

    def search(self, budget: Budget) -> IntArray | None:
        tester, k = self._tester, len(self._tester.alphabet)
        while self._length == 0 or (k and self._length <= tester.max_length and not budget.spent):
            length, total = self._length, k**self._length
            each = tester.cost(0, 1000 * (length + 1), 2000) / 1000
            fitting = int(np.clip(budget.left, 0, _WORK_AT_ONCE) / each)
            n = min(total - self._next, _WORDS_AT_ONCE, 64 + fitting)
            places = np.array([min(k**place, 2**62) for place in range(length)][::-1], np.int64)
            digits = np.arange(self._next, self._next + n)[:, None] // places % max(k, 1)
            words = Words._adopt(digits.ravel(), np.arange(n + 1) * length, tester.alphabet)
            wrong = tester.wrong(words, budget, 2 * n)
            if (word := tester.first_confirmed(words, wrong, budget)) is not None:
                return word
            self._clean &= not wrong.any()
            self._next += len(wrong)
            if self._next == total:
                self._length, self._next = length + 1, 0
                self.exhaustive_length += self._clean
        return None


def pump(
    tester: ClaimTester, lassos: LassoSampler, rng: np.random.Generator, budget: Budget
) -> IntArray | None:
    """Try words ``u vⁿ w``, where ``w`` is short or is pumped itself. Each scale of ``n`` gets equal work."""
    share = budget.left / 4
    longest = tester.confirmable(budget.whole)
    depths = [depth for depth in (24, 192, 1536, 12288, 98304) if depth == 24 or depth < 4 * longest]
    for depth in depths:
        part = budget.part(share if depth < 1536 else budget.left * 0.8)
        pairs: list[tuple[Columns, Columns]] = []
        while True:
            reach = min(depth, tester.max_length, longest)
            stops = np.unique(
                np.geomspace(max(reach // 8, 1), max(reach, 1), 7 if depth > 24 else 9).astype(int)
            )
            tails = _tails(tester, lassos, rng, reach)
            steps = reach + len(stops) * sum(len(tail) if len(tail) > 2 else 1 for tail in tails)
            symbols = int(stops.sum()) * len(tails) + steps
            each = tester.cost(0, symbols, steps) - tester.cost(0, 0, 0)
            fixed = tester.cost(reach + max(map(len, tails)), 0, 0)
            fitting = (min(part.left, max(_WORK_AT_ONCE, 3 * fixed)) - fixed) / each
            n = int(min(fitting, max(_SYMBOLS_AT_ONCE / symbols, 1)))
            if n < 1 or not tester.affords(fixed + n * each, part):
                break
            pairs = pairs or lassos.pumps(int(min(part.left / each, 4096)) + 1)
            chosen, pairs = pairs[:n], pairs[n:]
            words = _pumped(tester, chosen, stops, tails, rng)
            wrong = tester.wrong(words, part, len(chosen) * steps)
            if (word := tester.first_confirmed(words, wrong, budget)) is not None:
                return word
    return None


def _tails(tester: ClaimTester, lassos: LassoSampler, rng: np.random.Generator, reach: int) -> list[IntArray]:
    """Endings: the shortest words, a few random ones, and a second pumped part."""
    k = len(tester.alphabet)
    short = lassos.short(min(1 + k + k * k, 48) if k > 2 else 15)
    if reach > 192 or tester.source is None:
        short = [(), *(short[row] for row in rng.permutation(len(short))[:7])]
    tails: list[IntArray] = [
        np.array(tail, np.int32) for tail in dict.fromkeys([*short, lassos.random(2, 3), lassos.random(4, 3)])
    ]
    for _ in range(2):
        loop = np.resize(lassos.random(0.4, 1), int(rng.integers(1 + min(reach, 256))))
        tails.append(np.concatenate([lassos.random(0.7), loop, lassos.random(1)]).astype(np.int32))
    return tails


def _pumped(
    tester: ClaimTester,
    pairs: list[tuple[Columns, Columns]],
    stops: IntArray,
    tails: list[IntArray],
    rng: np.random.Generator,
) -> Words:
    """Every pair's pump, cut near each of the stops, with each of the tails."""
    ends = tester.batch(tails)
    pieces, starts, lengths, taken = [ends.symbols], [], [], len(ends.symbols)
    for prefix, loop in pairs:
        pieces.append(np.concatenate([prefix, np.resize(loop, stops[-1] + 3)]).astype(np.int32))
        # The jitter varies the count's remainders, and the place in the loop.
        lengths.append(len(prefix) + stops + rng.integers(4, size=len(stops)) * (stops > 8))
        starts.append(np.full(len(stops), taken))
        taken += len(pieces[-1])
    head_starts, head_lengths = np.concatenate(starts), np.concatenate(lengths)
    heads, endings = np.indices((len(head_starts), len(ends))).reshape(2, -1)
    total = head_lengths[heads] + ends.lengths[endings]
    order = np.argsort(total, kind="stable")
    order = order[total[order] <= tester.max_length]
    heads, endings = heads[order], endings[order]
    return tester.spliced(
        np.concatenate(pieces),
        np.column_stack([head_starts[heads], ends.offsets[endings]]),
        np.column_stack([head_lengths[heads], ends.lengths[endings]]),
    )


def beam(
    tester: ClaimTester, lassos: LassoSampler, rng: np.random.Generator, budget: Budget
) -> IntArray | None:
    """Follow many words at once. Each repeats a pattern for a while; low margins and new states multiply."""
    source, claim = tester.source, tester.claim
    if source is None:
        return None
    n = int(np.clip(np.sqrt(budget.left / tester.row_cost) / 2, 16, 1024))
    patterns = lassos.patterns(256)
    starts, periods = patterns.offsets[:-1], patterns.lengths
    state, tags = source.start(n), np.zeros(n, np.int32)
    chosen, length = rng.integers(len(patterns), size=n), 0
    history: list[tuple[IntArray, IntArray]] = []
    novelty, longest = _Novelty(rng), tester.confirmable(budget.whole)
    try:
        while not budget.spent and length < longest:
            steps = min(int(1.02 / (rng.random() + 0.02)), longest - length)
            symbols = patterns.symbols[
                starts[chosen] + (length + np.arange(steps)[:, None]) % periods[chosen]
            ]
            for done, fed in enumerate(symbols, 1):
                state, tags, length = source.step(state, fed), claim.table[tags, fed], length + 1
                margins = np.asarray(source.margin(state))
                if np.isnan(margins).any():
                    raise OracleError("the network's output is NaN")
                budget.charge(2 * STEP_COST + n * tester.row_cost)
                tester.count(n, length)
                if (wrong := claim.broken(tags, margins > 0)).any():
                    row = int(np.argmax(np.where(wrong, np.abs(margins), -1)))
                    parts = [symbols[:done, row]]
                    for earlier, parents in reversed(history):
                        row = parents[row]
                        parts.append(earlier[:, row])
                    word = np.concatenate(parts[::-1])
                    return word if tester.confirms(word, budget) else None
                if budget.spent:
                    return None
            safety = np.where(claim.demand[tags], claim.demand[tags] * margins, np.inf)
            fitness = (
                novelty.of(source.features(state), tags) * _boost(safety, tags) * ~claim.free[tags] + 1e-9
            )
            budget.charge(4 * STEP_COST + n)
            parents = rng.choice(n, n, p=fitness / fitness.sum())
            history.append((symbols, parents))
            state, tags = source.select(state, parents), tags[parents]
            chosen = np.where(rng.random(n) < 0.6, chosen[parents], rng.integers(len(patterns), size=n))
    except OracleError as error:
        tester.retreat(error, length)
    return None


def _boost(safety: FloatArray, tags: IntArray) -> FloatArray:
    """Favour the lowest margins within each DFA state, and give every DFA state that is present a share."""
    order = np.lexsort((safety, tags))
    sizes = np.bincount(tags)[tags[order]]
    ranks = np.arange(len(tags)) - np.searchsorted(tags[order], tags[order])
    boost = np.empty(len(tags))
    boost[order] = 1 / (sizes * 0.1 + ranks + 1)
    return boost


class _Novelty:
    """Counts visits to the cells of a coarse grid over a few random directions of the hidden state."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng, self._visits = rng, np.zeros(2**16)
        self._directions: FloatArray | None = None

    def of(self, features: FloatArray, tags: IntArray) -> FloatArray:
        squashed = np.arcsinh(np.nan_to_num(np.asarray(features, np.float64)))
        if self._directions is None:
            directions = self._rng.normal(size=(squashed.shape[1], 6))
            self._directions = 4 * directions / ((squashed @ directions).std() + 1e-6)
        cells = np.clip(squashed @ self._directions, -1e6, 1e6).astype(np.int64)
        slots = (cells @ 1009 ** np.arange(1, 7) + tags) % 65521
        np.add.at(self._visits, slots, 1)
        return np.asarray(self._visits[slots] ** -0.5)
