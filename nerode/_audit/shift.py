"""The audit's growing shift: exact figures for the extracted DFA beside sampled ones for the network."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from automata._algorithms import reachable_product
from automata._shared.arrays import BoolArray
from automata._shared.clock import Deadline
from automata._shared.results import Result
from automata.dfa import DFA
from automata.errors import InputError, LimitError
from automata.languages import Dyck
from automata.markov import Distribution, Mixture, default_chain
from automata.markov._internal import ShiftKind
from automata.words import Words
from bounds import FitCheck, ShiftReport, WorstCase, check_fit, shift_report, worst_case_risk
from extract._diagnostics import Comparison, Domain, PairwiseShares
from extract._extraction import Share

MAX_TRANSITIONS = 20_000
MAX_UNROLLED_TRANSITIONS = 2_000_000  # Of a fitted chain, and of the product that its worst case is on.

# Coarse to fine, so that a lack of time thins the curve and does not cut off its end.
_ORDER = (0, 8, 4, 2, 6, 1, 3, 5, 7)
_FEWEST_SECONDS, _FEWEST_SECONDS_A_FIGURE = 0.25, 0.02
_TOLERANCE = 1e-3
_MEAN_LENGTH = 20
_WORDS_A_STAGE = 2000
_SYMBOLS_A_STAGE = 100_000
_FEWEST_WORDS = 50


class _StateCost(NamedTuple):
    """Estimated seconds for the first two stages: a state of the chain, and a pair of states of the DFAs."""

    chain: float
    product: float


_SECONDS_A_STATE, _SECONDS_AN_UNROLLED_STATE = _StateCost(1e-4, 4e-5), _StateCost(2.5e-5, 3e-6)
_SYMBOLS_AS_DEAR_AS_A_STATE = 16
_SECONDS_A_STEP, _SECONDS_A_SYMBOL = 2e-3, 1e-7  # Of fitting a chain: to the longest word, and to all.


@dataclass(frozen=True)
class Stage(Result):
    """One size of shift.

    Attributes:
        report: The exact figures. Its risks are the extracted machine's. They need a regular
            specification, whose product with that machine is small enough.
        worst_case: Of the extracted machine, over all shifts of this size. It needs the same.
        scores: On sampled words, or None if none was short enough for the network.
        unread: The share of the sampled words that were too long to run. The intervals of ``scores`` allow
            for any answer on them.
    """

    epsilon: float
    report: ShiftReport
    worst_case: WorstCase | None
    scores: PairwiseShares | None
    unread: float


@dataclass(frozen=True)
class ShiftStudy(Result):
    """A chain, fitted to the data or the default one, under a growing shift of one ``kind``.

    ``fit`` tells whether a fitted chain describes the data. Its risk is the extracted DFA's.
    """

    chain: Literal["fitted", "default"]
    kind: ShiftKind
    stop_reason: Literal["finished", "time_limit"]
    stages: tuple[Stage, ...]
    fit: FitCheck | None = None


class _Setting(NamedTuple):
    """A chain, and two DFAs that differ where the extracted machine errs, if its error can be computed."""

    chain: Distribution
    classifier: DFA | None
    truth: DFA | None
    fit: FitCheck | None = None


def _setting(comparison: Comparison, data: Words | None, seed: int, seconds: float) -> _Setting:
    """The chain is on the specification, or else on the extracted machine. It draws words of the domain."""
    domain, lengths = comparison.domain, None
    if data is not None:
        if not len(data := domain.select(data)):
            raise InputError("none of your words is in the domain")
        lengths, seconds = data.lengths, seconds - _SECONDS_A_SYMBOL * len(data.symbols)
    elif domain.max_length is not None:
        shortest = len(domain.without_end().shortest_word() or ())
        lengths = domain.lengths(min(domain.max_length, shortest + 2 * _MEAN_LENGTH))
    steps = None if lengths is None else int(lengths.max()) + 1
    base, inside = _base(comparison, domain if steps is None else replace(domain, min_length=0))
    if steps is not None and steps * base.transitions.size > MAX_UNROLLED_TRANSITIONS:
        raise LimitError(
            f"a chain for words of up to {steps - 1:,} symbols would have more than "
            f"{MAX_UNROLLED_TRANSITIONS:,} transitions; nerode shift takes larger ones"
        )
    state_cost = 1 + len(base.alphabet) / _SYMBOLS_AS_DEAR_AS_A_STATE
    if steps is None:
        seconds -= base.n_states * state_cost * _SECONDS_A_STATE.chain
        most_pairs = seconds / (state_cost * _SECONDS_A_STATE.product)
    else:
        seconds -= steps * (_SECONDS_A_STEP + base.n_states * state_cost * _SECONDS_AN_UNROLLED_STATE.chain)
        most_pairs = seconds / (steps * state_cost * _SECONDS_AN_UNROLLED_STATE.product)
    if seconds < 0:
        raise LimitError("its chain would take longer than the time that was left; raise the time limit")

    most_pairs = min(most_pairs, MAX_UNROLLED_TRANSITIONS / ((steps or 1) * len(base.alphabet)))
    classifier = _classifier(comparison, base, int(most_pairs))
    truth = None if classifier is None else base
    if data is not None:
        fit = check_fit(base, data, classifier, match_lengths=True, seed=seed)
        return _Setting(fit.chain, classifier, truth, fit)
    sides = [
        DFA(base.transitions, inside & side, base.alphabet) for side in (base.accepting, ~base.accepting)
    ]
    mean_length = min(_MEAN_LENGTH, comparison.max_length / 6)
    chain = Mixture(default_chain(side, mean_length) for side in sides if not side.is_empty())
    return _Setting(chain if lengths is None else chain.with_lengths(lengths.tolist()), classifier, truth)


def _base(comparison: Comparison, domain: Domain) -> tuple[DFA, BoolArray]:
    """The chain's DFA, and its states that are in the domain. Unless the task is to accept, all accept."""
    reference = comparison.reference
    machine = comparison.extracted if isinstance(reference, Dyck) else reference
    if (size := machine.transitions.size) > MAX_TRANSITIONS:
        raise LimitError(
            f"the chain would have {size:,} transitions, and the audit stops at "
            f"{MAX_TRANSITIONS:,}; nerode shift takes larger ones"
        )
    allowed = domain.without_end()
    pairs = reachable_product(machine, allowed, MAX_TRANSITIONS // len(machine.alphabet) + 1)
    members = machine.accepting[pairs.left] if isinstance(machine, DFA) else np.ones(len(pairs.left), bool)
    return DFA(pairs.transitions, members, machine.alphabet), allowed.accepting[pairs.right]


def _classifier(comparison: Comparison, base: DFA, most_pairs: int) -> DFA | None:
    """What differs from ``base`` where the extracted machine errs. None if their product is too large."""
    if not comparison.is_specified or isinstance(comparison.reference, Dyck):
        return None
    try:
        classifier = comparison.extracted if isinstance(comparison.extracted, DFA) else comparison.agreement
        reachable_product(base, classifier, max(most_pairs, base.n_states))
    except LimitError:
        return None
    return classifier


def study_shift(
    comparison: Comparison, data: Words | None, kind: ShiftKind, epsilon: float, seed: int, deadline: Deadline
) -> ShiftStudy:
    """Exact figures cannot be interrupted, so their cost is estimated first."""
    p, classifier, truth, fit = _setting(comparison, data, seed, max(deadline.remaining, _FEWEST_SECONDS))
    in_domain = not comparison.domain.is_everything
    # A DFA without self-loops has none to favour, and one symbol has no rival.
    kinds: tuple[ShiftKind, ...] = (kind, "random", "longer")
    kind = next((one for one in kinds if p.shifted(epsilon, one, seed) != p.shifted(0, one, seed)), kind)

    stages: list[Stage] = []
    for step in _ORDER:
        if len(stages) > 1 and deadline.expired:
            break
        seconds = max(deadline.remaining / (len(_ORDER) - len(stages)) / 2, _FEWEST_SECONDS_A_FIGURE)
        size = round(epsilon * step / max(_ORDER), 12)
        q = p.shifted(size, kind, seed)
        scores, unread = _sample(comparison, q, seed + step, Deadline(seconds))
        report = shift_report(p, q, classifier, truth, tol=_TOLERANCE, time_limit=seconds, samples=0)
        worst = None
        if classifier is not None and truth is not None:
            worst = worst_case_risk(classifier, truth, p, size, keep_support=in_domain, time_limit=seconds)
        stages.append(Stage(size, report, worst, scores, unread))
    return ShiftStudy(
        chain="default" if data is None else "fitted",
        kind=kind,
        stop_reason="finished" if len(stages) == len(_ORDER) else "time_limit",
        stages=tuple(sorted(stages, key=lambda stage: stage.epsilon)),
        fit=fit,
    )


def _sample(
    comparison: Comparison, q: Distribution, seed: int, deadline: Deadline
) -> tuple[PairwiseShares | None, float]:
    n = min(_WORDS_A_STAGE, max(_FEWEST_WORDS, int(_SYMBOLS_A_STAGE / (q.mean_length + 1))))
    words = q.sample(n, seed)
    readable = words.lengths <= comparison.max_length
    if not readable.any():
        return None, 1.0
    scores = comparison.scores(comparison.label(words[readable], deadline))
    if readable.all():
        return scores, 0.0
    unread = Share.of(~readable)

    def widened(share: Share) -> Share:
        rest = 1 - unread.upper
        return replace(share, lower=share.lower * rest, upper=share.upper * rest + unread.upper)

    accuracy, dfa_accuracy = (share and widened(share) for share in (scores.accuracy, scores.dfa_accuracy))
    return PairwiseShares(widened(scores.fidelity), accuracy, dfa_accuracy), unread.value
