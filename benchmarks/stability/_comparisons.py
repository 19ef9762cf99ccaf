"""The tables that compare the methods and the cells, each figure with its 95% interval."""

import math
import statistics
from collections.abc import Callable, Iterable, Iterator

from benchmarks._reporting import markdown_table
from benchmarks.stability._design import METHODS
from benchmarks.stability._summary import MANY_STATES, NAMES, SUBJECTS, Family, Row, over_seeds

_GRID_POINT = ("language", "cell", "multiple", "seed")


def comparisons(family: Family) -> Iterator[str]:
    yield "### Methods against L*, over the whole grid"
    yield "Differences are paired by network and are in points, on bin 0. Brackets hold the 95% interval."
    header = ["method", "accuracy − L*'s", "fidelity − L*'s", "accuracy below 50%"]
    lines = (_against_lstar(family, method) for method in METHODS)
    yield markdown_table([*header, f"over {MANY_STATES} states", "median states"], lines)

    yield "### Cells, over all languages and sizes"
    yield "Accuracy on bin 0 with its interval, and after the semicolon the mean deviation over seeds."
    header = ["cell", *(NAMES[subject] for subject in SUBJECTS), "network, bin 0 − bin 1"]
    yield markdown_table(header, (_of_cell(family, cell) for cell in family.cells))


def _against_lstar(family: Family, method: str) -> list[str]:
    lstar = {_point(row): row for row in family.rows if row["method"] == "lstar"}
    rows = [row for row in family.rows if row["method"] == method]

    def lead(column: str) -> str:
        return "" if method == "lstar" else _mean(rows, lambda row: row[column] - lstar[_point(row)][column])

    return [
        NAMES[method],
        lead("accuracy_bin0"),
        lead("fidelity_bin0"),
        f"{sum(row['accuracy_bin0'] < 0.5 for row in rows):,}",
        f"{sum(row['states'] > MANY_STATES for row in rows):,}",
        f"{statistics.median([row['states'] for row in rows] or [math.nan]):g}",
    ]


def _of_cell(family: Family, cell: str) -> list[str]:
    def rows(method: str) -> list[Row]:
        return [row for row in family.rows if (row["cell"], row["method"]) == (cell, method)]

    def accuracy(subject: str) -> str:
        method, prefix = (METHODS[0], "network_") if subject == "network" else (subject, "")
        deviation = family.deviation(subject, [cell])
        mean = _mean(rows(method), lambda row: row[f"{prefix}accuracy_bin0"])
        return mean + ("" if math.isnan(deviation) else f"; {deviation:.1f}")

    loss = _mean(rows(METHODS[0]), lambda row: row["network_accuracy_bin0"] - row["network_accuracy_bin1"])
    return [cell, *map(accuracy, SUBJECTS), loss]


def _point(row: Row) -> tuple[object, ...]:
    return tuple(row[axis] for axis in _GRID_POINT)


def _mean(rows: Iterable[Row], share: Callable[[Row], float]) -> str:
    mean, radius = over_seeds((row["seed"], share(row)) for row in rows)
    return f"{mean:.1f}" + ("" if math.isnan(radius) else f" [{mean - radius:.1f}, {mean + radius:.1f}]")
