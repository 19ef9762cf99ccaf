"""The audit's growing shift: exact figures for the extracted DFA beside sampled ones for the network."""

from dataclasses import dataclass, replace
from typing import Literal

from automata._shared.clock import Deadline
from automata._shared.results import Result
from automata.dfa import DFA
from automata.errors import LimitError
from automata.markov import Distribution, default_mixture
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


def study_shift(
    comparison: Comparison, data: Words | None, kind: ShiftKind, epsilon: float, seed: int, deadline: Deadline
) -> ShiftStudy:
    """The chain is on the specification, or on the extracted DFA if there is no regular one."""
    dfa, truth = comparison.dfa, comparison.language if isinstance(comparison.language, DFA) else None
    base = dfa if truth is None else truth
    if base.transitions.size > MAX_TRANSITIONS:
        raise LimitError(
            f"the chain would have {base.transitions.size:,} transitions, and the audit stops at "
            f"{MAX_TRANSITIONS:,}; nerode shift takes larger ones"
        )
    p: Distribution
    fit, searchable = None, truth is not None
    if data is None:
        p = default_mixture(base, min(_MEAN_LENGTH, comparison.max_length / 6))
    else:
        longest = int(data.lengths.max())
        if (longest + 1) * base.transitions.size > MAX_UNROLLED_TRANSITIONS:
            raise LimitError(
                f"a chain for words of up to {longest:,} symbols would have more than "
                f"{MAX_UNROLLED_TRANSITIONS:,} transitions; nerode shift takes larger ones"
            )
        fit = check_fit(base, data, None if truth is None else dfa, match_lengths=True, seed=seed)
        p = fit.chain
        searchable = (
            searchable and (longest + 1) * side_by_side([base, dfa])[0].size <= MAX_UNROLLED_TRANSITIONS
        )
    # A DFA without self-loops has none to favour, and one symbol has no rival.
    kinds: tuple[ShiftKind, ...] = (kind, "random", "longer")
    kind = next((one for one in kinds if p.shifted(epsilon, one, seed) != p.shifted(0, one, seed)), kind)

    stages: list[Stage] = []
    pair = (None, None) if truth is None else (dfa, truth)
    for step in _ORDER:
        if len(stages) > 1 and deadline.expired:
            break
        seconds = max(deadline.remaining / (len(_ORDER) - len(stages)) / 2, _FEWEST_SECONDS)
        size = round(epsilon * step / max(_ORDER), 12)
        q = p.shifted(size, kind, seed)
        scores, unread = _sample(comparison, q, seed + step, Deadline(seconds))
        report = shift_report(p, q, *pair, tol=_TOLERANCE, time_limit=seconds, samples=0)
        worst = worst_case_risk(dfa, base, p, size, time_limit=seconds) if searchable else None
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
