"""The picture of a growing shift. It uses no pyplot, so it leaves the user's figures and backend alone."""

import math
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from automata._shared.figure import NotebookFigure
from bounds._bound import Quantity
from bounds._report import ShiftCurve, ShiftReport

# The paper's bounds are dashed and warm, and the tighter ones solid and cool.
_STYLES = {
    "Hellinger": ("#009e73", "-"),
    "chain rule": ("#0072b2", "-"),
    "total variation": ("#009e73", "-"),
    "union": ("#56b4e9", "-"),
    "Lemma 4.1": ("#e69f00", "--"),
    "Lemma 4.2": ("#d55e00", "--"),
    "Theorem 4.3": ("#d55e00", "--"),
    "Theorem 4.6": ("#cc79a7", "--"),
    "Theorem 4.7": ("#8c564b", "--"),
}
_EXACT = "exact for the chains"
_HEADROOM = 1.2
_LINE_WIDTH = 0.01  # An interval this narrow hides behind its line.


def plot_curve(curve: ShiftCurve) -> Figure:
    reports = curve.reports
    epsilons = [report.epsilon for report in reports if report.epsilon is not None]
    by_epsilon = len(epsilons) == len(reports) and epsilons[-1] > 0
    x = epsilons if by_epsilon else list(curve.fractions)
    risks = [report.risk_q for report in reports if report.risk_q is not None]
    figure = NotebookFigure(figsize=(11 if risks else 6, 4.8), layout="constrained")
    panels = figure.subplots(1, 2 if risks else 1, squeeze=False)[0]

    distances = [report.distance for report in reports]
    lower, upper = [d.lower for d in distances], [d.upper for d in distances]
    panels[0].fill_between(x, lower, upper, color="black", alpha=0.25, linewidth=0)
    label = _EXACT if all(d.width < _LINE_WIDTH for d in distances) else "middle of the shaded interval"
    panels[0].plot(
        x, [d.midpoint for d in distances], "o-", color="black", markersize=4, label=label, zorder=3
    )
    _draw_bounds(panels[0], x, reports, "distance", "L1 distance from P", 2.0)
    if risks:
        panels[1].plot(x, risks, "o-", color="black", markersize=4, label=_EXACT, zorder=3)
        _draw_bounds(panels[1], x, reports, "risk", "Risk after the shift", 1.0)
    for axes in panels:
        axes.set_xlabel(
            "ε, the largest L1 change of a row" if by_epsilon else "Fraction of the way from P to Q"
        )
    return figure


def _draw_bounds(
    axes: Axes, x: list[float], reports: Sequence[ShiftReport], quantity: Quantity, title: str, most: float
) -> None:
    for name, (colour, style) in _STYLES.items():
        series = [b for report in reports for b in report.bounds if (b.name, b.quantity) == (name, quantity)]
        if any(bound.applicable for bound in series[1:]):
            # A huge value is cut to one that still leaves the picture at once.
            values = [math.nan if bound.value is None else min(bound.value, 1e6) for bound in series]
            label = f"{name} (vacuous)" if all(bound.vacuous for bound in series[1:]) else name
            axes.plot(x, values, style, color=colour, label=label)
    axes.axhspan(most, most * _HEADROOM, color="0.92", zorder=0)
    axes.text(x[-1] * 0.99, most * (1 + _HEADROOM) / 2, "vacuous", color="0.4", ha="right", va="center")
    axes.set(title=title, xlim=(-0.01 * x[-1], 1.01 * x[-1]), ylim=(-0.01 * most, most * _HEADROOM))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.16), ncols=3, frameon=False, fontsize="small")
