"""Looking up the robustness study's measurements, and writing them as figures."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from automata._shared.arrays import FloatArray
from benchmarks._reporting import interval, plus_minus
from benchmarks.robustness._jobs import SHIFTED, UNSHIFTED, Row

NAMES = {
    "end": "end to end",
    "ssas": "SSAS",
    "count": "count",
    "lstm": "LSTM",
    "gru": "GRU",
    "elman": "Elman",
}
_KEY = ("metric", "delta", "epoch", "training", "language", "cell", "train_size", "train_delta", "negatives")


class Results:
    """The rows of one CSV. A look-up gives one value a seed, and no values for what was not run."""

    def __init__(self, rows: Iterable[Row]) -> None:
        rows = sorted(rows, key=lambda row: row["seed"])
        self._values: dict[tuple[Any, ...], list[float]] = defaultdict(list)
        for row in rows:
            self._values[tuple(row[column] for column in _KEY)].append(row["value"])
        usual = next((row for row in rows if row["kind"] in ("all", "curves")), {})
        self.train_size, self.epochs = usual.get("train_size"), range(1, usual.get("epochs", 0) + 1)
        self.train_sizes = sorted({row["train_size"] for row in rows} - {None})

    def get(
        self, metric: str, training: str | None, delta: float | None = None, **changes: Any
    ) -> FloatArray:
        """A measurement of the LSTMs that learned parity as in section 5.3, but for ``changes``."""
        usual = (metric, delta, None, training, "parity", "lstm", self.train_size, UNSHIFTED, "printed")
        key = dict(zip(_KEY, usual, strict=True)) | changes
        return np.array(self._values.get(tuple(key.values()), ()), np.float64)

    def percent(self, training: str, delta: float = SHIFTED, **changes: Any) -> FloatArray:
        """The test accuracy."""
        return 100 * self.get("accuracy", training, delta, **changes)

    def by_epoch(self, training: str, **changes: Any) -> list[FloatArray]:
        """The test accuracy under the largest shift after each epoch, in percent."""
        return [100 * self.get("epoch_accuracy", training, SHIFTED, epoch=e, **changes) for e in self.epochs]

    def first_fit(self, training: str, **changes: Any) -> tuple[FloatArray, FloatArray]:
        """Each seed's first epoch with no mistake on the dev words, and ``by_epoch`` there. NaN if none."""
        dev = [self.get("epoch_dev_accuracy", training, UNSHIFTED, epoch=e, **changes) for e in self.epochs]
        if not np.size(dev):
            return np.empty(0), np.empty(0)
        fits = np.array(dev) == 1
        first, ever = fits.argmax(axis=0), np.where(fits.any(axis=0), 1, np.nan)
        accuracy = np.array(self.by_epoch(training, **changes))[first, np.arange(len(first))]
        return ever * (first + 1), ever * accuracy

    def distance(self, metric: str, delta: float) -> FloatArray:
        """A measurement of the positive chains alone."""
        return self.get(metric, None, delta, cell=None, train_size=None, negatives=None)

    def floor(self, metric: str, delta: float, factor: float = 1.0) -> FloatArray:
        """The accuracy in percent that a distance leaves to a model with no error before the shift.

        The negatives are half of the test words and do not move, which halves the positives' distance.
        """
        accuracy: FloatArray = 100 * np.maximum(1 - factor * self.distance(metric, delta) / 2, 0)
        return accuracy


def paired(first: FloatArray, second: FloatArray) -> FloatArray:
    """The difference seed by seed, for the seeds that both have. Every experiment's seeds count from 0."""
    shared = min(len(first), len(second))
    return first[:shared] - second[:shared]


def mean_of(values: FloatArray, form: str = ".1f") -> str:
    return plus_minus(interval(values)[0], np.nan, form)


def spread_of(values: FloatArray, form: str = ".1f") -> str:
    """The mean with its 95% interval."""
    return plus_minus(*interval(values), form)


def gain_of(first: FloatArray, second: FloatArray, form: str = ".1f") -> str:
    """The paired difference with its sign and its 95% interval."""
    return spread_of(paired(first, second), "+" + form)
