"""The page's charts, from the findings."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from extract import ChainExtraction
from extract._diagnostics import LengthBin, Projection, Pumping
from extract._extraction import Candidate, Share
from nerode._audit.findings import Findings
from nerode._audit.page.charts import Axis, Chart, Series, doubling, linear, shares
from nerode._audit.shift import Stage
from nerode._audit.wording import machine_noun, margin_rule
from nerode._phrases import METHODS

_COLOURS = 10
_PATH_POINTS = 600
_RING = 5  # Wide enough to stay in sight around a dot at the same place.
_DRAWN_BOUNDS = {"total variation": "c2", "chain rule": "c3", "Lemma 4.1": "c1 dashed"}
_EPSILON = "size of the shift, ε"


def methods(candidates: Sequence[Candidate], noun: str) -> Chart:
    """Rings of different sizes, so that methods which found the same DFA all stay in sight."""
    series = []
    for number, (method, name) in enumerate(METHODS.items()):
        # In rising order, so the best of each size is the one that stays.
        best = dict(sorted((c.n_states, c.fidelity) for c in candidates if c.method == method))
        if best:
            series.append(Series(name, f"c{number} hollow", list(best.items()), radius=2.5 + 2 * number))
    x = doubling(f"states of the minimal {noun}", max(candidate.n_states for candidate in candidates))
    y = shares("", [0.95, 1, *(fidelity for one in series for _, fidelity in one.points)])
    return Chart("Fidelity on the validation words", x, y, series)


def divergences(found: ChainExtraction) -> Chart:
    points = [(point.n_states, point.divergence) for point in found.curve if math.isfinite(point.divergence)]
    chosen = [point for point in points if point[0] == found.chain.dfa.n_states]
    series = [Series("best of its size", "c0", points), Series("chosen", "c1 hollow", chosen, False, _RING)]
    x = doubling("states of the chain", max(point.n_states for point in found.curve))
    return Chart(
        "KL divergence from the network, in nats a symbol",
        x,
        linear("", [0, 1e-3, *_heights(series)]),
        series,
    )


def _sampled(label: str, style: str, measured: Iterable[tuple[float, Share | None]]) -> Series:
    known = [(x, share) for x, share in measured if share is not None]
    bars = [(x, share.lower, share.upper) for x, share in known]
    points = [(x, share.value) for x, share in known]
    return Series(label, style, points, radius=_RING if "hollow" in style else 3, intervals=bars)


def _heights(series: Iterable[Series]) -> list[float]:
    return [height for one in series for _, *rest in (*one.points, *one.intervals) for height in rest]


def lengths(bins: Sequence[LengthBin], noun: str) -> list[Chart]:
    """Fidelity, and with a specification accuracy, on one scale but never in one chart."""
    x = Axis("length, up to", -0.3, len(bins) - 0.7, [(n, f"{b.max_length:,}") for n, b in enumerate(bins)])
    scores = [one.scores for one in bins]
    fidelity = [_sampled(f"extracted {noun}, sampled", "c2", enumerate(one.fidelity for one in scores))]
    accuracy = [
        _sampled(
            f"extracted {noun}, sampled", "c0 hollow dashed", enumerate(one.dfa_accuracy for one in scores)
        ),
        _sampled("network, sampled", "network", enumerate(one.accuracy for one in scores)),
    ]
    y = shares("", [0.95, 1, *_heights(fidelity + accuracy)])
    charts = [Chart("Fidelity: agreement with the network", x, y, fidelity)]
    if scores[0].accuracy is not None:
        charts.append(Chart("Accuracy: agreement with the specification", x, y, accuracy))
    return charts


def hidden_states(projection: Projection, path_name: str) -> Chart:
    """The commonest DFA states get a colour, and their number at one of their own points."""
    points, states = projection.points, projection.states
    sizes = np.bincount(states)
    coloured = sorted(np.argsort(-sizes, kind="stable")[: min(_COLOURS, np.count_nonzero(sizes))].tolist())
    groups = [("other states", "grey", points[~np.isin(states, coloured)])]
    groups += [(f"state {state}", f"c{n}", points[states == state]) for n, state in enumerate(coloured)]
    series = [
        Series(label, f"{style} cloud", own.tolist(), line=False) for label, style, own in groups if len(own)
    ]
    labels = []
    for state, (_, _, own) in zip(coloured, groups[1:], strict=True):
        central = own[np.linalg.norm(own - np.median(own, axis=0), axis=1).argmin()]
        labels.append((float(central[0]), float(central[1]), str(state)))
    if len(path := projection.path):
        if len(path) > _PATH_POINTS:
            path = path[np.linspace(0, len(path) - 1, _PATH_POINTS).astype(int)]
        series.append(Series(f"path of the {path_name}", "trail", path.tolist(), radius=1.5))
    everything = np.concatenate([points, projection._recorded])
    low, high = everything.min(axis=0), everything.max(axis=0)
    room = 0.05 * (high - low).max() or 1
    first, second = (f"{share:.0%} of the variance" for share in projection.variance)
    x = Axis(f"first principal component ({first})", low[0] - room, high[0] + room)
    y = Axis("", low[1] - room, high[1] + room)
    return Chart(f"Second principal component ({second})", x, y, series, labels)


def margins(audit: Findings, pumping: Pumping) -> Chart:
    finite = [abs(margin) for margin in pumping.margins if math.isfinite(margin)]
    most = max(finite, default=1) or 1
    heights = np.clip(pumping.margins, -most, most).tolist()
    rows = list(zip(pumping.counts, heights, pumping.members, strict=True))
    series = [
        Series(f"the {audit.against} {verb}" if audit.task == "accept" else "margin", style, own, radius=2.5)
        for verb, style, wanted in (("accepts", "c0", True), ("rejects", "c1", False))
        if (own := [(n, margin) for n, margin, member in rows if member == wanted])
    ]
    if wrong := [(n, margin) for n, margin, member in rows if (margin > 0) != member]:
        series.append(Series("the network differs", "network", wrong, line=False, radius=3.5))
    x, y = linear("repetitions, n", [*pumping.counts, 5]), linear("", [0, *heights])
    return Chart(f"The network's margin: {margin_rule(audit)}", x, y, series, threshold=0)


def shift(audit: Findings, stages: Sequence[Stage]) -> list[Chart]:
    """The errors on their own scale, and then the bounds, which would flatten them."""
    x, noun = linear(_EPSILON, [stage.epsilon for stage in stages]), machine_noun(audit)

    def misses(label: str, style: str, name: str) -> Series:
        found = [(stage.epsilon, getattr(stage.scores, name, None)) for stage in stages]
        return _sampled(label, style, [(epsilon, share and share.complement()) for epsilon, share in found])

    exact = [(stage.epsilon, stage.report.risk_q) for stage in stages if stage.report.risk_q is not None]
    risk = Series(f"extracted {noun}, exact for the chain", "c0 hollow", exact, radius=_RING)
    title = "Error: disagreement with the specification"
    if audit.specification is None:
        title, series = f"Disagreement of network and extracted {noun}", [misses("sampled", "c2", "fidelity")]
    else:
        by_dfa = risk if exact else misses(f"extracted {noun}, sampled", "c0 hollow dashed", "dfa_accuracy")
        series = [by_dfa, misses("network, sampled", "network", "accuracy")]
    errors = Chart(title, x, shares("", [0, 0.01, *_heights(series)]), series)
    if not exact:
        found = [(stage.epsilon, stage.report.distance) for stage in stages]
        bars = [(epsilon, distance.lower, distance.upper) for epsilon, distance in found]
        narrow = [(epsilon, distance.midpoint) for epsilon, distance in found if distance.converged]
        middles = Series("exact for the chains, or somewhere on its bar", "c3", narrow, intervals=bars)
        return [errors, Chart("L1 distance from the unshifted chain", x, linear("", [0, 2]), [middles])]

    bounds = []
    for name, style in _DRAWN_BOUNDS.items():
        values = [
            (stage.epsilon, bound.value)
            for stage in stages
            for bound in stage.report.bounds
            if (bound.name, bound.quantity) == (name, "risk") and bound.value is not None
        ]
        if values:
            bounds.append(Series(f"{name} bound", style, values, radius=0))
    cases = [(stage.epsilon, stage.worst_case) for stage in stages if stage.worst_case is not None]
    worst = Series(
        "worst case",
        "ink",
        [(epsilon, case.risk) for epsilon, case in cases],
        intervals=[(e, case.risk, case.upper) for e, case in cases if case.stop_reason != "optimal"],
    )
    if cases:
        bounds.append(worst)
    return [errors, Chart(f"Bounds on the extracted {noun}'s error", x, shares("", [0, 1]), [*bounds, risk])]
