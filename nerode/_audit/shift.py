"""The audit's growing shift: exact figures for the extracted DFA beside sampled ones for the network."""

from dataclasses import dataclass, replace
from typing import Literal

from automata._shared.clock import Deadline
from automata._shared.results import Result
from automata.dfa import DFA
from automata.errors import LimitError
from automata.markov import Distribution, default_mixture, fit_chain
from automata.markov._internal import ShiftKind
from automata.words import Words
from bounds import ShiftReport, WorstCase, shift_report, worst_case_risk
from extract._diagnostics import Comparison, PairwiseShares
from extract._extraction import Share

MAX_TRANSITIONS = 20_000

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
        worst_case: Of the extracted DFA, over all shifts of this size. It needs the same.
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
    """A chain, fitted to the data or the default one, under a growing shift of one ``kind``."""

    chain: Literal["fitted", "default"]
    kind: ShiftKind
    stop_reason: Literal["finished", "time_limit"]
    stages: tuple[Stage, ...]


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
    mean_length = min(_MEAN_LENGTH, comparison.max_length / 6)
    p: Distribution = default_mixture(base, mean_length) if data is None else fit_chain(base, data)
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
        worst = None if truth is None else worst_case_risk(dfa, truth, p, size, time_limit=seconds)
        stages.append(Stage(size, report, worst, scores, unread))
    return ShiftStudy(
        chain="default" if data is None else "fitted",
        kind=kind,
        stop_reason="finished" if len(stages) == len(_ORDER) else "time_limit",
        stages=tuple(sorted(stages, key=lambda stage: stage.epsilon)),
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
