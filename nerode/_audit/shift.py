"""The audit's growing shift: exact figures for the extracted DFA beside sampled ones for the network."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from automata._algorithms import reachable_product
from automata._shared.clock import Deadline
from automata._shared.results import Result
from automata.dfa import DFA
from automata.errors import InputError, LimitError
from automata.languages import Dyck
from automata.markov import Distribution, Mixture, default_chain
from automata.markov._internal import ShiftKind, side_by_side
from automata.words import Words
from bounds import FitCheck, ShiftReport, WorstCase, check_fit, shift_report, worst_case_risk
from extract._diagnostics import Comparison, PairwiseShares
from extract._extraction import Share

MAX_TRANSITIONS = 20_000
MAX_UNROLLED_TRANSITIONS = 2_000_000  # Of a fitted chain, and of the product that its worst case is on.

# Coarse to fine, so that a lack of time thins the curve and does not cut off its end.
_ORDER = (0, 8, 4, 2, 6, 1, 3, 5, 7)
_FEWEST_SECONDS = 0.5
_TOLERANCE = 1e-3
_MEAN_LENGTH = 20
_WORDS_A_STAGE = 2000
_SYMBOLS_A_STAGE = 100_000
_FEWEST_WORDS = 50


@dataclass(frozen=True)
class Stage(Result):
    """One size of shift.

    Attributes:
        report: The exact figures. Its risks are the extracted DFA's, and need a regular specification.
        worst_case: Of the extracted DFA, over all shifts of this size. It needs the same, and is None
            if the product that it searches is too large.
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
    """A chain, and two DFAs that differ where the extracted machine errs, if the specification has states."""

    chain: Distribution
    classifier: DFA | None
    truth: DFA | None
    fit: FitCheck | None = None


def _setting(comparison: Comparison, data: Words | None, seed: int) -> _Setting:
    """The chain is on the specification, or else on the extracted machine. It draws words of the domain."""
    reference, domain = comparison.reference, comparison.domain
    machine = comparison.extracted if isinstance(reference, Dyck) else reference
    if (size := machine.transitions.size) > MAX_TRANSITIONS:
        raise LimitError(
            f"the chain would have {size:,} transitions, and the audit stops at "
            f"{MAX_TRANSITIONS:,}; nerode shift takes larger ones"
        )
    has_lengths = data is not None or domain.max_length is not None
    allowed = (replace(domain, min_length=0) if has_lengths else domain).without_end()
    pairs = reachable_product(machine, allowed, MAX_TRANSITIONS // len(machine.alphabet) + 1)
    inside = allowed.accepting[pairs.right]
    members = machine.accepting[pairs.left] if isinstance(machine, DFA) else np.ones(len(inside), np.bool_)
    base = DFA(pairs.transitions, members, machine.alphabet)
    classifier = None
    if comparison.is_specified and not isinstance(reference, Dyck):
        classifier = comparison.extracted if isinstance(comparison.extracted, DFA) else comparison.agreement
    truth = None if classifier is None else base

    if data is not None:
        if not len(data := domain.select(data)):
            raise InputError("none of your words is in the domain")
        _check_unrolled(base, int(data.lengths.max()))
        fit = check_fit(base, data, classifier, match_lengths=True, seed=seed)
        return _Setting(fit.chain, classifier, truth, fit)
    sides = [DFA(base.transitions, inside & side, base.alphabet) for side in (members, ~members)]
    mean_length = min(_MEAN_LENGTH, comparison.max_length / 6)
    chain = Mixture(default_chain(side, mean_length) for side in sides if not side.is_empty())
    if domain.max_length is not None:
        shortest = len(domain.without_end().shortest_word() or ())
        lengths = domain.lengths(min(domain.max_length, shortest + 2 * _MEAN_LENGTH))
        _check_unrolled(base, int(lengths.max()))
        chain = chain.with_lengths(lengths.tolist())
    return _Setting(chain, classifier, truth)


def _check_unrolled(dfa: DFA, longest: int) -> None:
    if (longest + 1) * dfa.transitions.size > MAX_UNROLLED_TRANSITIONS:
        raise LimitError(
            f"a chain for words of up to {longest:,} symbols would have more than "
            f"{MAX_UNROLLED_TRANSITIONS:,} transitions; nerode shift takes larger ones"
        )


def _steps(chain: Distribution, truth: DFA) -> int:
    """How many copies of ``truth`` the chain is unrolled to."""
    chains = chain.chains if isinstance(chain, Mixture) else [chain]
    return max(one.dfa.n_states for one in chains) // truth.n_states


def study_shift(
    comparison: Comparison, data: Words | None, kind: ShiftKind, epsilon: float, seed: int, deadline: Deadline
) -> ShiftStudy:
    p, classifier, truth, fit = _setting(comparison, data, seed)
    search = None
    if (
        classifier
        and truth
        and (_steps(p, truth) * side_by_side([truth, classifier])[0].size <= MAX_UNROLLED_TRANSITIONS)
    ):
        search = partial(
            worst_case_risk, classifier, truth, p, keep_support=not comparison.domain.is_everything
        )
    # A DFA without self-loops has none to favour, and one symbol has no rival.
    kinds: tuple[ShiftKind, ...] = (kind, "random", "longer")
    kind = next((one for one in kinds if p.shifted(epsilon, one, seed) != p.shifted(0, one, seed)), kind)

    stages: list[Stage] = []
    for step in _ORDER:
        if len(stages) > 1 and deadline.expired:
            break
        seconds = max(deadline.remaining / (len(_ORDER) - len(stages)) / 2, _FEWEST_SECONDS)
        size = round(epsilon * step / max(_ORDER), 12)
        q = p.shifted(size, kind, seed)
        scores, unread = _sample(comparison, q, seed + step, Deadline(seconds))
        report = shift_report(p, q, classifier, truth, tol=_TOLERANCE, time_limit=seconds, samples=0)
        worst = None if search is None else search(size, time_limit=seconds)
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
