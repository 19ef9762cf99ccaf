"""Monte Carlo estimates of the shift: the paper's two, and a bounded one with a confidence interval."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from automata._shared.arrays import FloatArray
from automata._shared.checks import real_number, whole_number
from automata._shared.results import Result
from automata.errors import LimitError
from automata.markov import Distribution, EdgeMarkovChain, Mixture
from automata.markov._internal import check_entries, parts_of_both
from automata.words import Words
from bounds._rows import covers, on_one_dfa, step_gaps

_BATCH_SYMBOLS = 2**19


@dataclass(frozen=True)
class Estimate(Result):
    """A figure from ``n`` sampled words. It is no bound; ``note`` says what it can be trusted for.

    Where there is an interval, it holds the true value with probability at least ``confidence``.
    """

    name: str
    value: float
    n: int
    note: str
    heuristic: bool = False
    lower: float | None = None
    upper: float | None = None
    confidence: float | None = None

    def __str__(self) -> str:
        return f"{self.name}: {self.value:.6g} from {self.n:,} words ({self.note})"


def importance_estimate(p: Distribution, q: Distribution, n: int = 10_000, seed: int = 0) -> Estimate:
    """Theorem 4.4's estimate of the L1 distance: the mean of ``|1 - Q/P|`` over ``n`` words of P.

    Its terms are unbounded, so under a large shift it is usually far too low and now and then far too high.
    It also misses all of Q's mass on words that P lacks. Prefer ``bounded_estimate``.
    """
    with np.errstate(over="ignore"):
        total = sum(float(np.abs(np.expm1(logs)).sum()) for logs in _log_ratios(p, q, n, seed))
    note = "unbiased but heavy-tailed" if covers(p, q) else "too low on average: Q has words that P lacks"
    return Estimate("Theorem 4.4 estimate", total / n, int(n), note)


def bounded_estimate(
    p: Distribution, q: Distribution, n: int = 10_000, seed: int = 0, *, confidence: float = 0.95
) -> Estimate:
    """The L1 distance as the mean of ``2 max(0, 1 - Q/P)`` over ``n`` words of P: unbiased for any supports.

    The interval is the empirical Bernstein bound of Maurer and Pontil, which holds at every ``n``.
    """
    n, confidence = whole_number("n", n, 2), real_number("confidence", confidence, 0, 1)
    total = squares = 0.0
    for logs in _log_ratios(p, q, n, seed):
        terms = -np.expm1(np.minimum(logs, 0.0))
        total, squares = total + float(terms.sum()), squares + float(terms @ terms)
    mean, variance = total / n, max(squares - total * total / n, 0.0) / (n - 1)
    level = math.log(4 / (1 - confidence)) if confidence < 1 else 1e300
    radius = math.sqrt(2 * variance * level / n) + 7 * level / (3 * (n - 1))
    lower, upper = 2 * max(mean - radius, 0.0), 2 * min(mean + radius, 1.0)
    note = f"{100 * confidence:g}% interval {lower:.4g} to {upper:.4g}"
    return Estimate(
        "bounded estimate", 2 * mean + 0.0, n, note, lower=lower, upper=upper, confidence=confidence
    )


def stepwise_estimate(
    p: EdgeMarkovChain, q: EdgeMarkovChain, n: int = 10_000, seed: int = 0, *, pool: bool = False
) -> Estimate:
    """The sum of L1 distances in Theorem 4.7, from the states of ``n`` words of each chain on one DFA.

    Each step's state frequencies stand in for ``P_t(s)`` and ``Q_t(s)``. With ``pool``, as in the
    paper's experiments, the frequencies over all steps stand in for every step, and P's mean length
    for T. That is a heuristic: it estimates no bound, however large ``n`` is.
    """
    p, q = on_one_dfa(p, q)
    n, seeds = whole_number("n", n, 1), np.random.SeedSequence(whole_number("seed", seed)).generate_state(2)
    samples = [chain.sample(n, int(own)) for chain, own in zip((p, q), seeds, strict=True)]
    states = p.dfa.n_states
    if pool:
        ours, theirs = (np.bincount(p.dfa.trace(words), minlength=states)[None] for words in samples)
        [[by_state], [by_edge]] = next(step_gaps(p, q, iter([(ours / ours.sum(), theirs / theirs.sum())])))
        value = float(samples[0].lengths.mean() * by_edge + by_state)
        return Estimate("Theorem 4.7 estimate, pooled", value, n, "a heuristic, not a bound", heuristic=True)
    steps = 1 + max(int(words.lengths.max()) for words in samples)
    check_entries(steps * (p.emit.size + p.stop.size))
    first, second = (_step_frequencies(p, words, steps) for words in samples)
    ends = [np.bincount(p.dfa.run(words), minlength=states) / n for words in samples]
    edges = next(step_gaps(p, q, iter([(first, second)])))[1]
    value = float(edges[: p.length].sum() + np.abs(ends[0] - ends[1]).sum())
    return Estimate("Theorem 4.7 estimate", value, n, "consistent, and too high on average")


def _step_frequencies(chain: EdgeMarkovChain, words: Words, steps: int) -> FloatArray:
    trace, states = chain.dfa.trace(words), chain.dfa.n_states
    step = np.arange(len(trace)) - np.repeat(words.offsets[:-1] + np.arange(len(words)), words.lengths + 1)
    return np.bincount(step * states + trace, minlength=steps * states).reshape(steps, states) / len(words)


def _log_ratios(p: Distribution, q: Distribution, n: int, seed: int) -> Iterator[FloatArray]:
    """``log(Q/P)`` of ``n`` words of P, in batches that stay in the cache."""
    n, rng = whole_number("n", n, 1), np.random.default_rng(whole_number("seed", seed))
    weights, chains = zip(*parts_of_both(p, q)[1], strict=True)
    if chains[0].alphabet != q.alphabet:  # Q must be able to score the symbols that only P has.
        q = Mixture(chains, weights)
    if n * (mean_length := p.mean_length) > 1e12:
        raise LimitError(f"{n:,} words of mean length {mean_length:.3g} would take hours; draw fewer")
    batch = max(int(_BATCH_SYMBOLS / (mean_length + 1)), 1)
    for first in range(0, n, batch):
        words = p.sample(min(batch, n - first), int(rng.integers(2**63)))
        yield q.log_probability(words) - p.log_probability(words)
