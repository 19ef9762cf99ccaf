"""The paper's claims beside our measurements. Figures are computed, and verdicts are written here."""

import statistics
from collections.abc import Callable, Iterator, Sequence

from benchmarks._reporting import Claims, claims_table, markdown_table, plus_minus
from benchmarks.stability._design import CELLS, FEATURED, GATED
from benchmarks.stability._summary import (
    MANY_STATES,
    Family,
    Row,
    families,
    jackknife,
    mean_deviation,
    over_seeds,
)

_NETWORK, _NETWORK_LONG = "network_accuracy_bin0", "network_accuracy_bin1"
_ACCURACY, _FIDELITY = "accuracy_bin0", "fidelity_bin0"
_CAPS = ("state_limit", "query_limit")
_LEARNED = 0.99


def claims(rows: Sequence[Row]) -> dict[str, str]:
    """The table of the claims page, and those of the study's own."""
    parts = {family.name: family for family in families(rows)}
    main = [*_trained(parts["tomita"], parts["sgd"]), *_partial(parts["partial"]), *_dyck(parts["dyck"])]
    return {
        "claims": claims_table(main),
        "further": claims_table(_further(parts["tomita"], parts["sgd"], parts["partial"], parts["dyck"])),
        "dyck": _dyck_side_by_side(parts["dyck"], parts["near"]),
        "auto": _auto([parts[name] for name in ("tomita", "partial", "dyck")]),
    }


def _trained(tomita: Family, sgd: Family) -> Claims:
    yield (
        "An O2RNN can simulate any DFA",
        "`verify` proves `o2rnn_from_dfa` for each Tomita language",
        "**Yes**",
    )
    adam = tomita.where(language=["tomita6"], multiple=[FEATURED], cell=GATED)
    yield (
        "O2RNN learns Tomita 6 best",
        f"O2RNN {_mean(sgd.where(cell=['o2rnn']), _NETWORK)}; "
        f"gated {_mean(sgd.where(cell=GATED), _NETWORK)} with SGD, {_mean(adam, _NETWORK)} with Adam",
        "**Only with the paper's SGD**",
    )
    yield "Trained: L* and clustering are equally accurate", _lead(tomita, "kmeans", _ACCURACY), "**Yes**"


def _partial(partial: Family) -> Claims:
    yield "Partly trained: L*'s size is unstable", _large(partial.where("lstar")), "**Yes**"
    yield (
        "Partly trained: clustering is more accurate",
        f"{_lead(partial, 'kmeans', _ACCURACY)}; in fidelity {_lead(partial, 'kmeans', _FIDELITY)}",
        "**Yes**, but less faithful",
    )
    featured = [row for row in partial.rows if row["multiple"] == FEATURED]
    yield (
        "Partly trained: clustering is more stable",
        f"Deviation {_deviation_lead(partial.rows)}; at the paper's size {_deviation_lead(featured)}",
        "**Not shown**: the sign depends on the size",
    )
    hard = partial.where("lstar", language=["tomita3-adjacent", "tomita7"], cell=GATED)
    yield (
        "Partly trained: L* fails for gated cells on Tomita 3 and 7",
        f"{_capped(hard)}; accuracy {_mean(hard, _ACCURACY)}",
        "**In part**: it often does not finish",
    )
    deviations = {cell: partial.deviation("kmeans", [cell]) for cell in CELLS}
    yield (
        "Partly trained: O2RNN's DFAs are most stable",
        f"Deviation {deviations.pop('o2rnn'):.1f}; others at least {min(deviations.values()):.1f}",
        "**Yes**",
    )


def _dyck(dyck: Family) -> Claims:
    larger = [multiple for multiple in dyck.multiples if multiple >= FEATURED]
    from_featured = _by_cell(lambda cell: _mean(dyck.where(cell=[cell], multiple=larger), _NETWORK), GATED)
    smallest = _mean(dyck.where(cell=["gru"], multiple=[1]), _NETWORK)
    yield (
        "Dyck: gated cells come near 100",
        f"{from_featured}; the smallest GRUs, left out there, {smallest}",
        "**Yes**, against random negatives",
    )
    yield (
        "Dyck: long words raise only the gated cells' deviation",
        _by_cell(lambda cell: _deviation_rise(dyck.where(cell=[cell], multiple=[FEATURED]))),
        "**Yes**; with near misses, not the GRU's",
    )
    o2rnn, others = dyck.where(cell=["o2rnn"]), [cell for cell in CELLS if cell != "o2rnn"]
    yield (
        "Dyck: O2RNN gives the best DFAs",
        f"Its lead over {_by_cell(lambda cell: _paired(o2rnn, dyck.where(cell=[cell]), _ACCURACY), others)}",
        "**In part**: not shown against GRU",
    )
    yield "Dyck: clustering is more accurate", _lead(dyck, "kmeans", _ACCURACY), "**Yes**"
    yield (
        "Dyck: clustering is more stable",
        f"Deviation {_deviation_lead(dyck.rows)}",
        f"**No**, but L* is steadily poor, at {_mean(dyck.where('lstar'), _ACCURACY)}",
    )


def _further(tomita: Family, sgd: Family, partial: Family, dyck: Family) -> Claims:
    def tomita6(family: Family, cell: str) -> list[Row]:
        return family.where(language=["tomita6"], multiple=[FEATURED], cell=[cell])

    def deviations(family: Family) -> str:
        return _by_cell(lambda cell: f"{mean_deviation(tomita6(family, cell), _NETWORK):.1f}")

    yield (
        "On Tomita 6 at size 2n, the deviations are LSTM 16, GRU 24, O2RNN 0, MIRNN 26",
        f"With SGD: {deviations(sgd)}. With Adam: {deviations(tomita)}.",
        "**For O2RNN and MIRNN.** With SGD the gated cells are steady because they do not learn.",
    )
    every_size = _by_cell(lambda cell: _mean(tomita.where(language=["tomita6"], cell=[cell]), _NETWORK))
    larger = tomita.where(language=["tomita6"], multiple=[3, 4, 5])
    yield (
        "O2RNN is the most accurate on Tomita 6, at every size",
        f"With Adam: {every_size}. From 3n on, all cells together have {_mean(larger, _NETWORK)}.",
        "**Only at small sizes**",
    )
    yield (
        "Trained: L* can give over 200 states for Tomita 5, and clustering under 10",
        f"L* gives at most {_most_states(tomita.where('lstar', language=['tomita5']))} there, and at most "
        f"{_most_states(tomita.where('lstar'))} on any language. "
        f"With SGD on Tomita 6: {_large(sgd.where('lstar'))}.",
        "**No**, not where training succeeds",
    )
    yield (
        "Partly trained: L* gives over 100 states for Tomita 5 and 6",
        "; ".join(_large(partial.where("lstar", language=[name])) for name in ("tomita5", "tomita6")),
        "**Yes**, for a few",
    )
    clustered = partial.where("kmeans") + partial.where("som")
    yield (
        "Partly trained: clustering stays near the true number of states",
        f"Median {_median_states(clustered)}, and at most {_most_states(clustered)}",
        "**Yes**, but by construction it cannot pass 5n + 1",
    )
    yield (
        "Partly trained: on Tomita 6, O2RNN's DFAs are the most accurate",
        f"At 2n: {_by_cell(lambda cell: _mean(tomita6(partial, cell), _ACCURACY))}",
        "**Yes**",
    )
    yield (
        "Dyck: GRU is the best cell",
        _by_cell(lambda cell: _mean(dyck.where(cell=[cell]), _NETWORK)),
        "**No**: LSTM is",
    )
    yield (
        "Dyck: size helps",
        ", ".join(f"{_mean(dyck.where(multiple=[m]), _NETWORK)} at {m}n" for m in dyck.multiples),
        "**Yes**, mostly from n to 2n",
    )
    yield (
        "Dyck: O2RNN's DFAs have a deviation of 0.5 to 3",
        f"{dyck.deviation('kmeans', ['o2rnn']):.1f} with k-means, and "
        f"{dyck.deviation('lstar', ['o2rnn']):.1f} with L*",
        "**No**",
    )
    lstar, kmeans = dyck.where("lstar"), dyck.where("kmeans")
    yield (
        "Dyck: L* is often below chance",
        f"{_below_chance(lstar)}; with k-means, {_below_chance(kmeans)}",
        "**No**",
    )
    yield (
        "Dyck: L* gives on the order of 100 states, and clustering under 50",
        f"Median {_median_states(lstar)}, against {_median_states(kmeans)}. {_capped(lstar)}.",
        "**Yes**, with both bounded by construction",
    )


def _dyck_side_by_side(dyck: Family, near: Family) -> str:
    """Both Dyck parts, at the sizes that they share."""

    def column(whole: Family) -> Iterator[tuple[str, str]]:
        part = Family(whole.name, [row for row in whole.rows if row["multiple"] in dyck.multiples])
        for cell in CELLS:
            rows = part.where(cell=[cell])
            learned = sum(row[_NETWORK] >= _LEARNED for row in rows)
            yield (
                f"{cell.upper()}: accuracy on bin 0, and networks at {_LEARNED:.0%} or more",
                f"{_mean(rows, _NETWORK)}; {learned} of {len(rows)}",
            )
        for cell in CELLS:
            rows = part.where(cell=[cell], multiple=[FEATURED])
            yield f"{cell.upper()}: deviation on bin 1 − that on bin 0, at {FEATURED}n", _deviation_rise(rows)
        for cell in CELLS:
            yield f"{cell.upper()}: accuracy of k-means", _mean(part.where(cell=[cell]), _ACCURACY)
        yield "Accuracy of k-means − that of L*", _lead(part, "kmeans", _ACCURACY)
        yield "Deviation of k-means − that of L*", _deviation_lead(part.rows)

    lines = ([*ours, other] for ours, (_, other) in zip(column(dyck), column(near), strict=True))
    return markdown_table(["Measure", "`dyck`", "`near`"], lines) + "\n"


def _auto(parts: Sequence[Family]) -> str:
    header = ["Part", "Fidelity", "Fidelity − L*'s", "Deviation", f"Over {MANY_STATES} states", "One state"]
    lines = []
    for part in parts:
        rows = part.where("auto")
        lines.append(
            [
                f"`{part.name}`",
                _mean(rows, _FIDELITY),
                _lead(part, "auto", _FIDELITY),
                f"{part.deviation('auto', CELLS):.1f}",
                _count(rows, lambda row: row["states"] > MANY_STATES),
                _count(rows, lambda row: row["states"] == 1),
            ]
        )
    return markdown_table(header, lines) + "\n"


def _by_cell(figure: Callable[[str], str], cells: Sequence[str] = CELLS) -> str:
    return ", ".join(f"{cell.upper()} {figure(cell)}" for cell in cells)


def _mean(rows: Sequence[Row], column: str) -> str:
    return plus_minus(*over_seeds((row["seed"], row[column]) for row in rows))


def _paired(first: Sequence[Row], second: Sequence[Row], column: str) -> str:
    """The mean difference between two lists of rows in the same order of the grid."""
    pairs = zip(first, second, strict=True)
    return plus_minus(*over_seeds((one["seed"], one[column] - other[column]) for one, other in pairs), "+.1f")


def _lead(family: Family, method: str, column: str) -> str:
    """A method's figure less that of L*, network by network."""
    return _paired(family.where(method), family.where("lstar"), column)


def _deviation_lead(rows: Sequence[Row]) -> str:
    """The mean deviation of k-means less that of L*."""

    def lead(some: Sequence[Row]) -> float:
        kmeans, lstar = ([row for row in some if row["method"] == method] for method in ("kmeans", "lstar"))
        return mean_deviation(kmeans, _ACCURACY) - mean_deviation(lstar, _ACCURACY)

    return plus_minus(*jackknife(lead, rows), "+.1f")


def _deviation_rise(rows: Sequence[Row]) -> str:
    """The networks' mean deviation on the long words less that on the short ones."""

    def rise(some: Sequence[Row]) -> float:
        return mean_deviation(some, _NETWORK_LONG) - mean_deviation(some, _NETWORK)

    return plus_minus(*jackknife(rise, rows), "+.1f")


def _count(rows: Sequence[Row], condition: Callable[[Row], bool]) -> str:
    return f"{sum(map(condition, rows)):,} of {len(rows):,}"


def _large(rows: Sequence[Row]) -> str:
    return f"{_count(rows, lambda row: row['states'] > MANY_STATES)} pass {MANY_STATES} states"


def _capped(rows: Sequence[Row]) -> str:
    return f"{_count(rows, lambda row: row['extraction_stop'] in _CAPS)} runs hit our cap"


def _below_chance(rows: Sequence[Row]) -> str:
    return _count(rows, lambda row: row[_ACCURACY] < 0.5)


def _most_states(rows: Sequence[Row]) -> int:
    return int(max(row["states"] for row in rows))


def _median_states(rows: Sequence[Row]) -> str:
    return f"{statistics.median(row['states'] for row in rows):g}"
