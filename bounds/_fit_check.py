"""Whether a fitted chain describes its words. What is exact for the chain holds for them only if it does.

The held-out likelihood alone cannot tell: a maximum-likelihood fit expects about the likelihood that it
gets, however wrong it is. So it is compared with rivals, each of which corrects the chain's next outcome by
some context that the chain cannot see. A rival's mean gain on fresh words is at most the Kullback-Leibler
divergence of the words' source from the chain, so a clear gain shows a misfit. No gain proves nothing.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from automata._shared.arrays import FloatArray, IntArray
from automata._shared.checks import whole_number
from automata._shared.extras import require
from automata._shared.results import Result, counted
from automata.dfa import DFA
from automata.markov import EdgeMarkovChain, fit_chain
from automata.markov._internal import checked_dfa
from automata.words import Words, WordsLike
from bounds._estimators import bounded_estimate
from bounds._risk import exact_risk
from bounds._rows import rows_of

_FEWEST_WORDS = 20
# A problem must be beyond chance, at about one in a thousand, and large enough to matter.
_CHANCE, _STANDARD_ERRORS, _KOLMOGOROV = 0.001, 3.5, 1.95
_LEAST_GAP, _LEAST_IMPOSSIBLE, _LEAST_GAIN = 0.02, 0.1, 0.02
_RIVAL_ENTRIES = 2**20  # Positions times outcomes, in the words that train a rival and in those that test it.
_RIVAL_PRIOR = 5.0  # A context's counts are taken to start from so many that went as expected.
_MEMORIES = (1, 3, 8)
_NOISE_SYMBOLS = 10**6


@dataclass(frozen=True)
class HeldOut(Result):
    """A chain that was fitted to half of the words, on the other half.

    Attributes:
        words: How many were held out.
        length_gap: The largest difference between their share and the chain's of words up to some length.
        impossible: The share of them to which the chain gives no probability.
        log_likelihood: The mean over the others, in nats a word. NaN if there are none.
        rival: What the best rival model looks at besides.
        rival_gain, rival_error: Its mean gain in log-likelihood, in nats a word, and the standard error.
        noise: The L1 distance between fits to the two halves, by sampling. A distance between two fits
            that is no larger may be chance alone.
    """

    words: int
    length_gap: float
    impossible: float
    log_likelihood: float
    rival: str
    rival_gain: float
    rival_error: float
    noise: float

    def __str__(self) -> str:
        likelihood = "" if self.impossible == 1 else f", log-likelihood {self.log_likelihood:.4g} a word"
        if self.rival_gain > 0:
            likelihood += f" (best rival {self.rival_gain:+.2g} ± {self.rival_error:.1g})"
        elif likelihood:
            likelihood += " (no rival does better)"
        return (
            f"on {counted(self.words, 'held-out word')}: lengths off by {self.length_gap:.1%}, "
            f"{self.impossible:.1%} impossible{likelihood}"
        )


@dataclass(frozen=True)
class MeasuredRisk(Result):
    """A classifier's error on the words, with Clopper and Pearson's 95% interval, and under their chain."""

    measured: float
    lower: float
    upper: float
    computed: float

    def __str__(self) -> str:
        return (
            f"{self.measured:.4g} measured on the words (95% interval {self.lower:.4g} to {self.upper:.4g}), "
            f"{self.computed:.4g} computed for the chain"
        )


@dataclass(frozen=True)
class FitCheck(Result):
    """The ``chain`` fitted to all the ``words``, and each of its ``problems`` as a phrase.

    ``held_out`` is None if the words are too few to split, and ``risk`` without a classifier.
    """

    words: int
    problems: tuple[str, ...]
    held_out: HeldOut | None
    risk: MeasuredRisk | None
    chain: EdgeMarkovChain = field(metadata={"json": False}, repr=False)

    @property
    def passed(self) -> bool:
        """Whether no check found a problem. That is evidence and no proof."""
        return not self.problems

    def __str__(self) -> str:
        verdict = "no misfit found" if self.passed else "not to be trusted: " + "; ".join(self.problems)
        lines = [f"chain fitted to {counted(self.words, 'word')}, {verdict}"]
        if self.held_out:
            lines.append(str(self.held_out))
        if self.risk:
            lines.append(f"error: {self.risk}")
        return "\n".join(lines)


def check_fit(
    dfa: DFA,
    words: WordsLike,
    classifier: DFA | None = None,
    *,
    smoothing: float = 0.0,
    match_lengths: bool = False,
    seed: int = 0,
) -> FitCheck:
    """Fit a chain as ``fit_chain`` does, and test whether it describes the words. It takes three fits.

    A fit to a random half is tested on the other half, by their lengths and their likelihood. With a
    ``classifier``, its error against ``dfa`` on the words is also compared with its risk under the chain.
    The tests take the words for independent draws.

    >>> from automata.languages import parity
    >>> words = Words.random([20, 21, 22] * 300, "01")
    >>> check_fit(parity(), words).passed, check_fit(parity(), words, match_lengths=True).passed
    (False, True)
    """
    batch, seed = Words.of(words, checked_dfa("dfa", dfa).alphabet), whole_number("seed", seed)

    def fit(some: Words) -> EdgeMarkovChain:
        return fit_chain(dfa, some, smoothing=smoothing, match_lengths=match_lengths)

    chain, n = fit(batch), len(batch)
    held_out = risk = None
    if n < _FEWEST_WORDS:
        problems = [f"a fit to fewer than {_FEWEST_WORDS} words cannot be checked"]
    else:
        order = np.random.default_rng(seed).permutation(n)
        used, fresh = batch[order[: n // 2]], batch[order[n // 2 :]]
        held_out = _held_out(dfa, fit(used), fit(fresh), used, fresh, seed)
        problems = list(_problems(held_out))
    if classifier is not None:
        computed = exact_risk(classifier, dfa, chain)
        wrong = int((classifier.query(batch) != dfa.query(batch)).sum())
        risk = MeasuredRisk(wrong / n, *_interval(wrong, n, 0.05), computed)
        lower, upper = _interval(wrong, n, _CHANCE)
        if not lower <= computed <= upper:
            problems.append(
                f"the classifier's error is {risk.measured:.3g} on the words, "
                f"but {computed:.3g} under the chain"
            )
    return FitCheck(n, tuple(problems), held_out, risk, chain)


def _interval(hits: int, n: int, outside: float) -> tuple[float, float]:
    quantile = require("scipy.special").betaincinv
    lower = float(quantile(hits, n - hits + 1, outside / 2)) if hits else 0.0
    return lower, float(quantile(hits + 1, n - hits, 1 - outside / 2)) if hits < n else 1.0


def _problems(found: HeldOut) -> Iterator[str]:
    # Both halves are samples, so this is Kolmogorov and Smirnov's test for two.
    if found.length_gap > max(_KOLMOGOROV * math.sqrt(2 / found.words), _LEAST_GAP):
        yield f"its lengths are off by {found.length_gap:.0%} of the words"
    if found.impossible > _LEAST_IMPOSSIBLE:
        yield (
            f"the words are too few for their lengths and the DFA, as a fit to one half rules out "
            f"{found.impossible:.0%} of the other"
        )
    if found.rival_gain - _STANDARD_ERRORS * found.rival_error > _LEAST_GAIN:
        yield (
            f"held-out words are likelier, by {found.rival_gain:.3g} nats each, "
            f"to a model that also sees {found.rival}"
        )


def _held_out(
    dfa: DFA, chain: EdgeMarkovChain, twin: EdgeMarkovChain, used: Words, fresh: Words, seed: int
) -> HeldOut:
    shares = np.bincount(fresh.lengths) / len(fresh)
    gap = np.abs(np.cumsum(shares - chain.length_distribution(len(shares) - 1))).max()
    logs = chain.log_probability(fresh)
    possible = logs > -np.inf
    room = max(int(_RIVAL_ENTRIES / (chain.mean_length + 1) / (len(dfa.alphabet) + 1)), _FEWEST_WORDS)
    rival, gain, error = _best_rival(dfa, chain, used[:room], fresh[np.flatnonzero(possible)[:room]])
    draws = int(np.clip(_NOISE_SYMBOLS / (chain.mean_length + 1), _FEWEST_WORDS, 10_000))
    return HeldOut(
        words=len(fresh),
        length_gap=float(gap),
        impossible=float(np.mean(~possible)),
        log_likelihood=float(logs[possible].mean()) if possible.any() else math.nan,
        rival=rival,
        rival_gain=gain,
        rival_error=error,
        noise=bounded_estimate(chain, twin, draws, seed).value,
    )


def _best_rival(dfa: DFA, chain: EdgeMarkovChain, used: Words, fresh: Words) -> tuple[str, float, float]:
    """The context whose gain on the fresh words is surest, with the gain and its standard error.

    A rival scales each outcome's probability by its count in that context in the used words, over the
    count that the chain expected.
    """
    if len(fresh) < 2:
        return "nothing", 0.0, 0.0
    words, width = Words.stack([used, fresh]), len(dfa.alphabet) + 1
    outcomes = np.insert(words.symbols, words.offsets[1:], width - 1)
    rows = rows_of(chain)[chain.dfa.trace(words)]
    firsts = words.offsets[:-1] + np.arange(len(words))
    cut, found = firsts[len(used)], []
    for name, keys in _contexts(dfa, words, outcomes, firsts):
        contexts = np.unique(keys, return_inverse=True)[1]
        cells, size = contexts[:, None] * width + np.arange(width), (contexts.max() + 1) * width
        observed = np.bincount(contexts[:cut] * width + outcomes[:cut], minlength=size)
        expected = np.bincount(cells[:cut].ravel(), rows[:cut].ravel(), minlength=size)
        scales: FloatArray = ((observed + _RIVAL_PRIOR) / (expected + _RIVAL_PRIOR))[cells[cut:]]
        ratios = scales[np.arange(len(scales)), outcomes[cut:]] / (scales * rows[cut:]).sum(axis=1)
        gains = np.add.reduceat(np.log(ratios), firsts[len(used) :] - cut)
        found.append((name, float(gains.mean()), float(gains.std(ddof=1)) / math.sqrt(len(gains))))
    return max(found, key=lambda rival: rival[1] - _STANDARD_ERRORS * rival[2])


def _contexts(dfa: DFA, words: Words, outcomes: IntArray, firsts: IntArray) -> Iterator[tuple[str, IntArray]]:
    """A hash of each kind of context, before each of the words' outcomes. Sums wrap around."""
    steps = np.arange(len(outcomes)) - np.repeat(firsts, words.lengths + 1)
    states = dfa.trace(words).astype(np.int64)
    salts = np.random.default_rng(0).integers(2**63, size=max(steps.max(), *_MEMORIES) + 1)
    yield "the position", steps
    yield "the position with the state", steps * dfa.n_states + states
    recent = np.zeros(len(outcomes), np.int64)
    for back in range(1, max(_MEMORIES) + 1):
        recent = recent + salts[back] * (np.roll(outcomes, back) + 1) * (steps >= back)
        if back in _MEMORIES:
            name = "the last symbol" if back == 1 else f"the last {back} symbols"
            yield name, recent
            yield f"{name} with the state", recent + states
    terms = salts[steps] * (outcomes + 1)
    before = np.cumsum(terms) - terms
    yield "the whole prefix", before - np.repeat(before[firsts], words.lengths + 1)
