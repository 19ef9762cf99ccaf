"""The exact distance and risk beside every bound and estimate, for one shift or for a growing one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from automata._shared.checks import whole_number
from automata._shared.clock import Deadline
from automata._shared.extras import require
from automata._shared.results import Result
from automata.dfa import DFA
from automata.distance import Distance, hellinger_distance, kl_divergence, l1_distance
from automata.errors import InputError, LimitError
from automata.markov import Distribution, EdgeMarkovChain, Mixture
from automata.markov._internal import parts_of
from bounds._bound import Bound, NotApplicable, Quantity, not_applicable
from bounds._estimators import Estimate, bounded_estimate, importance_estimate, stepwise_estimate
from bounds._risk import exact_risk
from bounds._rows import matched_parts, on_one_dfa, row_distance
from bounds._theorems import lemma_4_1, lemma_4_2, theorem_4_3, theorem_4_4, theorem_4_6, theorem_4_7
from bounds._tighter import chain_rule_bound, hellinger_bound, total_variation_bound, union_bound

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_Value = TypeVar("_Value")
_MAX_SAMPLED_SYMBOLS = 2 * 10**7


@dataclass(frozen=True)
class ShiftReport(Result):
    """Everything known about the shift from P to Q.

    A figure that is undefined for these chains is None, as are the risks without a classifier.
    """

    distance: Distance
    epsilon: float | None
    kl_divergence: float | None
    hellinger_distance: float | None
    mean_length_p: float
    mean_length_q: float
    risk_p: float | None
    risk_q: float | None
    bounds: tuple[Bound, ...]
    estimates: tuple[Estimate, ...]

    def __str__(self) -> str:
        figures = {
            "epsilon": self.epsilon,
            "KL(P||Q)": self.kl_divergence,
            "Hellinger distance": self.hellinger_distance,
        }
        facts = [f"{name} {value:.6g}" for name, value in figures.items() if value is not None]
        lengths = f"mean length {self.mean_length_p:.4g} under P and {self.mean_length_q:.4g} under Q"
        found = ("  exact", self.distance._figure) if self.distance.converged else ("  interval", "")
        rows = [("L1 distance (0 to 2)", "", ""), (*found, f"for the two chains: {self.distance}")]
        rows += self._rows("distance")
        if self.risk_q is not None:
            rows += [("", "", ""), ("Risk under Q (0 to 1)", "", "")]
            rows += [("  exact", f"{self.risk_q:.6g}", f"for the chain Q; under P: {self.risk_p:.6g}")]
            rows += self._rows("risk")
        if self.estimates:
            rows += [("", "", ""), (f"From {self.estimates[0].n:,} sampled words", "", "")]
            rows += [(f"  {e.name}", f"{e.value:.6g}", e.note) for e in self.estimates]
        return "\n".join([", ".join([*facts, lengths]), "", _table(rows)])

    def _rows(self, quantity: Quantity) -> list[tuple[str, str, str]]:
        return [
            (f"  {bound.name}", bound._figure, f"VACUOUS: {bound.note}" if bound.vacuous else bound.note)
            for bound in self.bounds
            if bound.quantity == quantity
        ]


@dataclass(frozen=True)
class ShiftCurve(Result):
    """A report for each of several ``fractions`` of the way from P to Q."""

    fractions: tuple[float, ...]
    reports: tuple[ShiftReport, ...]

    def plot(self) -> Figure:
        """The exact distance and risk with their bounds, as a Matplotlib figure. Needs the plot extra."""
        figure: Figure = require("bounds._plot").plot_curve(self)
        return figure

    def __str__(self) -> str:
        rows = [("fraction", "L1 distance", "" if self.reports[0].risk_q is None else "risk")]
        for fraction, report in zip(self.fractions, self.reports, strict=True):
            found = report.distance
            span = found._figure if found.converged else f"{found.lower:.6g} to {found.upper:.6g}"
            rows.append((f"{fraction:.3g}", span, "" if report.risk_q is None else f"{report.risk_q:.6g}"))
        return _table(rows)


def _table(rows: Sequence[tuple[str, str, str]]) -> str:
    first, second = (max(len(row[column]) for row in rows) for column in (0, 1))
    return "\n".join(f"{a:{first}}  {b:{second}}  {c}".rstrip() for a, b, c in rows)


def shift_report(
    p: Distribution,
    q: Distribution,
    classifier: DFA | None = None,
    truth: DFA | None = None,
    *,
    tol: float = 1e-6,
    time_limit: float | None = 30.0,
    samples: int = 10_000,
    seed: int = 0,
) -> ShiftReport:
    """The distance from P to Q, and a classifier's risk under both, beside every bound and estimate.

    ``tol`` and ``time_limit`` are those of ``l1_distance``. The estimates draw ``samples`` words, or
    fewer if the words are very long; 0 leaves them out.
    """
    if (classifier is None) != (truth is None):
        raise InputError("a risk needs both a classifier and the truth; give both or neither")
    samples, seed = whole_number("samples", samples), whole_number("seed", seed)
    risk_p = risk_q = None
    if classifier and truth:
        risk_p, risk_q = exact_risk(classifier, truth, p), exact_risk(classifier, truth, q)
    distance = l1_distance(p, q, tol, time_limit=time_limit)
    chain_rule = _within_limits("chain rule", "distance", partial(chain_rule_bound, p, q))
    bounds = [
        _within_limits("Hellinger", "distance", partial(hellinger_bound, p, q)),
        chain_rule,
        lemma_4_2(p, q),
        _within_limits("Theorem 4.4", "distance", partial(theorem_4_4, p, q, distance)),
    ]
    if classifier and truth and risk_p is not None:
        by_chain_rule = replace(chain_rule, quantity="risk")
        if chain_rule.value is not None:
            halved = total_variation_bound(risk_p, chain_rule.value)
            by_chain_rule = replace(halved, name=chain_rule.name, note="risk under P + chain rule / 2")
        bounds += [
            total_variation_bound(risk_p, distance),
            by_chain_rule,
            union_bound(classifier, truth, q),
            lemma_4_1(risk_p, distance),
            theorem_4_3(risk_p, p, q),
            theorem_4_6(classifier, truth, p, q),
            theorem_4_7(classifier, truth, p, q),
        ]
    return ShiftReport(
        distance=distance,
        epsilon=_if_defined(partial(row_distance, p, q)),
        kl_divergence=_if_defined(partial(kl_divergence, p, q)),
        hellinger_distance=_if_defined(partial(hellinger_distance, p, q)),
        mean_length_p=p.mean_length,
        mean_length_q=q.mean_length,
        risk_p=risk_p,
        risk_q=risk_q,
        bounds=tuple(bounds),
        estimates=_estimates(p, q, samples, seed),
    )


def _within_limits(name: str, quantity: Quantity, compute: Callable[[], Bound]) -> Bound:
    try:
        return compute()
    except LimitError as error:
        return not_applicable(name, quantity, error)


def _if_defined(compute: Callable[[], _Value]) -> _Value | None:
    try:
        return compute()
    except InputError:
        return None


def _estimates(p: Distribution, q: Distribution, samples: int, seed: int) -> tuple[Estimate, ...]:
    n = min(samples, int(_MAX_SAMPLED_SYMBOLS / (max(p.mean_length, q.mean_length) + 1)))
    if n < 2:
        return ()
    found = [
        _if_defined(partial(estimator, p, q, n, seed))
        for estimator in (bounded_estimate, importance_estimate)
    ]
    pair = _if_defined(partial(on_one_dfa, p, q))
    if pair and not pair[0]._ends_by_step:  # An unrolled DFA's states are not those of Theorem 4.7.
        found += [
            _if_defined(partial(stepwise_estimate, *pair, n, seed, pool=pool)) for pool in (False, True)
        ]
    return tuple(filter(None, found))


def shift_curve(
    p: Distribution,
    q: Distribution,
    classifier: DFA | None = None,
    truth: DFA | None = None,
    *,
    steps: int = 10,
    tol: float = 1e-4,
    time_limit: float | None = 30.0,
) -> ShiftCurve:
    """A ``shift_report``, without estimates, at each of ``steps + 1`` even stages from P to Q.

    If the two share their DFAs, as P and ``P.shifted(epsilon)`` do, each row moves along a straight
    line. Otherwise each stage is a mixture of P and Q. The stages share ``time_limit``.
    """
    steps, deadline = whole_number("steps", steps, 1), Deadline(time_limit)
    fractions, reports = [step / steps for step in range(steps + 1)], []
    for step, fraction in enumerate(fractions):
        stage, seconds = _between(p, q, fraction), deadline.remaining / (steps + 1 - step)
        reports.append(shift_report(p, stage, classifier, truth, tol=tol, time_limit=seconds, samples=0))
    return ShiftCurve(tuple(fractions), tuple(reports))


def _between(p: Distribution, q: Distribution, fraction: float) -> Distribution:
    if fraction in (0, 1):
        return q if fraction else p
    try:
        pairs = [on_one_dfa(first, second) for _, first, second in matched_parts(p, q)]
    except NotApplicable:
        parts = [
            (share * w, c) for share, side in ((1 - fraction, p), (fraction, q)) for w, c in parts_of(side)
        ]
        return Mixture([chain for _, chain in parts], [weight for weight, _ in parts])
    chains = []
    for a, b in pairs:
        emit, stop = a.emit + fraction * (b.emit - a.emit), a.stop + fraction * (b.stop - a.stop)
        chains.append(EdgeMarkovChain(a.dfa, emit, stop, length=a.length))
    return Mixture(chains, [weight for weight, _ in parts_of(p)])
