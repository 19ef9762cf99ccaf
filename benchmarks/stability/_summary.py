"""From the rows of the CSV to statistics over seeds, for the tables and the figures alike."""

import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from benchmarks._reporting import interval
from benchmarks.stability._design import ANNEALED, DIVERGED, DYCK, METHODS

Row = Mapping[str, Any]

MANY_STATES = 100
SUBJECTS = ("network", *METHODS)
NAMES = {
    "network": "network",
    "kmeans": "k-means",
    "som": "SOM",
    "lstar": "L*",
    "auto": "auto",
    "tomita": "Tomita languages",
    "partial": "Tomita languages, partly trained",
    "dyck": "Dyck languages, with random negatives and the annealed recipe",
    "near": "Dyck languages, with near misses and the default recipe",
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
        if subject == "network":
            return mean_deviation(self.where(cell=cells), "network_accuracy_bin0")
        return mean_deviation(self.where(subject, cell=cells), "accuracy_bin0")

    def where(self, method: str = METHODS[0], **axes: Sequence[object]) -> list[Row]:
        """One row a network, of those whose columns have one of the values given."""
        rows = (row for row in self.rows if row["method"] == method)
        return [row for row in rows if all(row[axis] in values for axis, values in axes.items())]


def families(rows: Sequence[Row]) -> list[Family]:
    parts = defaultdict(list)
    for row in rows:
        if row["recipe"] == "sgd":
            parts["sgd"].append(row)
        elif row["training"] == "partial":
            parts["partial"].append(row)
        elif row["recipe"] == ANNEALED:
            parts["dyck"].append(row)
        else:
            parts["near" if row["language"] in DYCK else "tomita"].append(row)
    return [Family(name, part) for name, part in parts.items()]


def percent(shares: Sequence[float]) -> tuple[float, float]:
    """The mean and the sample standard deviation, in percent. Too few values give NaN."""
    deviation = statistics.stdev(shares) if len(shares) > 1 else math.nan
    return 100 * statistics.fmean(shares or [math.nan]), 100 * deviation


def over_seeds(shares: Iterable[tuple[int, float]]) -> tuple[float, float]:
    """From pairs of a seed and a share, the mean in percent and the half width of its 95% interval.

    The grid is fixed and only the seed is random. So the shares are averaged within each seed, and the
    interval is Student's over those averages.
    """
    by_seed = defaultdict(list)
    for seed, share in shares:
        by_seed[seed].append(100 * share)
    return interval(np.array([statistics.fmean(values) for values in by_seed.values()]))


def mean_deviation(rows: Iterable[Row], column: str) -> float:
    """The deviation over seeds in percent, as a mean over the points of the grid."""
    points = defaultdict(list)
    for row in rows:
        points[row["language"], row["cell"], row["multiple"]].append(100 * row[column])
    deviations = [np.std(values, ddof=1) for values in points.values() if len(values) > 1]
    return statistics.fmean(deviations or [math.nan])


def jackknife(statistic: Callable[[Sequence[Row]], float], rows: Sequence[Row]) -> tuple[float, float]:
    """A statistic that is no mean over seeds, and the half width of its 95% interval.

    Each seed is left out in turn. The interval is Student's over Tukey's pseudo-values.
    """
    seeds, whole = sorted({row["seed"] for row in rows}), statistic(rows)
    without = np.array([statistic([row for row in rows if row["seed"] != seed]) for seed in seeds])
    return whole, interval(len(seeds) * whole - (len(seeds) - 1) * without)[1]


def spread(sizes: Sequence[int]) -> tuple[float, float, float]:
    """The minimum, the mode and the maximum. Of equally common sizes the smallest is the mode."""
    if not sizes:
        return math.nan, math.nan, math.nan
    return min(sizes), min(statistics.multimode(sizes)), max(sizes)
