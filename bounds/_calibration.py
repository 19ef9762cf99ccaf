"""How well predicted probabilities match outcomes: the Brier score, ECE and reliability curves."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from automata._shared.arrays import FloatArray, IntArray, frozen
from automata._shared.checks import whole_number
from automata._shared.results import Result
from automata.errors import InputError, LimitError

_MAX_BINS = 10**7


@dataclass(frozen=True, eq=False)
class ReliabilityCurve(Result):
    """For each bin: how many predictions fell in it, their mean, and how often they came true.

    Bin ``m`` is ``(edges[m], edges[m + 1]]``, and the first also holds 0. An empty bin has NaN means.
    """

    edges: FloatArray
    counts: IntArray
    confidence: FloatArray
    frequency: FloatArray

    def __str__(self) -> str:
        return "\n".join(
            f"({self.edges[m]:.3g}, {self.edges[m + 1]:.3g}]: {self.counts[m]:,} predicted "
            f"{self.confidence[m]:.3f}, observed {self.frequency[m]:.3f}"
            for m in np.flatnonzero(self.counts)
        )


def brier_score(probabilities: ArrayLike, labels: ArrayLike) -> float:
    """The mean squared difference between the predicted probability of label 1 and the label.

    >>> brier_score([1.0, 0.5], [1, 0])
    0.125
    """
    predicted, actual = _checked(probabilities, labels)
    return float(np.mean((predicted - actual) ** 2))


def reliability_curve(
    probabilities: ArrayLike, labels: ArrayLike, bins: int = 10, *, top_label: bool = False
) -> ReliabilityCurve:
    """Predicted against observed frequency of label 1, in ``bins`` equal bins of the prediction.

    With ``top_label``, it is the confidence in the likelier label against how often that label is right.
    """
    predicted, actual = _checked(probabilities, labels)
    if (bins := whole_number("bins", bins, 1)) > _MAX_BINS:
        raise LimitError(f"bins must be at most {_MAX_BINS:,}, not {bins:,}")
    if top_label:
        actual = ((predicted > 0.5) == actual).astype(np.float64)
        predicted = np.maximum(predicted, 1 - predicted)
    edges = np.arange(bins + 1) / bins
    index = np.searchsorted(edges[1:-1], predicted)
    counts = np.bincount(index, minlength=bins)
    means = [np.bincount(index, x, bins) / np.where(counts, counts, np.nan) for x in (predicted, actual)]
    return ReliabilityCurve(frozen(edges), frozen(counts), frozen(means[0]), frozen(means[1]))


def expected_calibration_error(
    probabilities: ArrayLike, labels: ArrayLike, bins: int = 10, *, top_label: bool = False
) -> float:
    """The gap between the two sides of ``reliability_curve``, averaged over all predictions.

    >>> expected_calibration_error([0.75, 0.75], [1, 0])
    0.25
    """
    curve = reliability_curve(probabilities, labels, bins, top_label=top_label)
    return float(np.nansum(curve.counts * np.abs(curve.frequency - curve.confidence)) / curve.counts.sum())


def checked_labels(labels: ArrayLike, n: int) -> FloatArray:
    """``n`` labels as 0.0 and 1.0."""
    values = _column("labels", labels)
    if len(values) != n:
        raise InputError(f"there are {len(values)} labels for {n} examples")
    if (wrong := np.flatnonzero((values != 0) & (values != 1))).size:
        raise InputError(f"label {wrong[0]} is {values[wrong[0]]:g}; labels must be 0 or 1")
    return values


def _checked(probabilities: ArrayLike, labels: ArrayLike) -> tuple[FloatArray, FloatArray]:
    predicted = _column("probabilities", probabilities)
    if not len(predicted):
        raise InputError("there are no predictions to score")
    if (wrong := np.flatnonzero(~((predicted >= 0) & (predicted <= 1)))).size:
        raise InputError(
            f"probability {wrong[0]} is {predicted[wrong[0]]:g}, which is not from 0 to 1; "
            "pass logits through a sigmoid first"
        )
    return predicted, checked_labels(labels, len(predicted))


def _column(name: str, values: ArrayLike) -> FloatArray:
    try:
        array = np.asarray(values, np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be a list of numbers") from None
    if array.ndim == 0 or array.shape[1:] not in ((), (1,)):
        raise InputError(f"{name} must hold one number for each example, not the shape {array.shape}")
    return array.reshape(len(array))
