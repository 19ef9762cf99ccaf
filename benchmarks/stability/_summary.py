"""From the rows of the CSV to statistics over seeds, for the tables and the figures alike."""

import itertools
import math
import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from benchmarks.stability._design import DIVERGED, DYCK, METHODS

Row = Mapping[str, Any]

SUBJECTS = ("network", *METHODS)
NAMES = {
    "network": "network",
    "kmeans": "k-means",
    "som": "SOM",
    "lstar": "L*",
    "auto": "auto",
    "tomita": "Tomita languages",
    "partial": "Tomita languages, partly trained",
    "dyck": "Dyck languages",
    "sgd": "Tomita languages, the paper's SGD recipe",
}


class Family:
    """The rows of one part of the study, and the values that its axes take."""

    def __init__(self, name: str, rows: Sequence[Row]) -> None:
        self.name, self.title = name, NAMES[name]
        self.networks = [row for row in rows if row["method"] == METHODS[0]]
        self.rows = [row for row in rows if row["training_stop"] != DIVERGED]
        self.languages, self.cells, self.multiples = (
            list(dict.fromkeys(row[axis] for row in rows)) for axis in ("language", "cell", "multiple")
        )
        self._groups = defaultdict(list)
        for row in self.rows:
            self._groups[row["method"], row["language"], row["cell"], row["multiple"]].append(row)

    def values(self, column: str, subject: str, language: str, cell: str, multiple: int) -> list[Any]:
        """One value a seed. Each method's row repeats the network's columns, so one of them is read."""
        if subject == "network":
            subject, column = METHODS[0], f"network_{column}"
        return [row[column] for row in self._groups[subject, language, cell, multiple]]

    def deviation(self, subject: str, cells: Sequence[str]) -> float:
        """The deviation over seeds of the accuracy on bin 0, as a mean over these cells' part of the grid."""
        points = itertools.product(self.languages, cells, self.multiples)
        groups = (self.values("accuracy_bin0", subject, *point) for point in points)
        return statistics.fmean([percent(group)[1] for group in groups if len(group) > 1] or [math.nan])


def families(rows: Sequence[Row]) -> list[Family]:
    parts = defaultdict(list)
    for row in rows:
        if row["recipe"] == "sgd":
            parts["sgd"].append(row)
        elif row["training"] == "partial":
            parts["partial"].append(row)
        else:
            parts["dyck" if row["language"] in DYCK else "tomita"].append(row)
    return [Family(name, part) for name, part in parts.items()]


def percent(shares: Sequence[float]) -> tuple[float, float]:
    """The mean and the sample standard deviation, in percent. Too few values give NaN."""
    deviation = statistics.stdev(shares) if len(shares) > 1 else math.nan
    return 100 * statistics.fmean(shares or [math.nan]), 100 * deviation


def spread(sizes: Sequence[int]) -> tuple[float, float, float]:
    """The minimum, the mode and the maximum. Of equally common sizes the smallest is the mode."""
    if not sizes:
        return math.nan, math.nan, math.nan
    return min(sizes), min(statistics.multimode(sizes)), max(sizes)
