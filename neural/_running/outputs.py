"""Turning a model's outputs into margins. Nothing here needs torch."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from automata._shared.arrays import FloatArray
from automata.errors import InputError


def to_numpy(array: Any) -> NDArray[Any]:
    """An array's values on the host. NumPy has no bfloat16, so torch's narrow floats are widened."""
    if not hasattr(array, "element_size"):
        return np.asarray(array)
    if array.is_floating_point() and array.element_size() < 4:
        array = array.float()
    return np.asarray(array.numpy(force=True))


def margins_of(outputs: Any, probabilities: bool) -> FloatArray:
    """The margin in each row of a table of one or two outputs."""
    values = np.asarray(to_numpy(outputs), dtype=np.float64)
    if probabilities:
        pair = values if values.shape[1] == 2 else np.hstack([1 - values, values])
        values = np.log(np.maximum(pair, np.finfo(np.float32).tiny))
    with np.errstate(invalid="ignore"):
        return values[:, 0] if values.shape[1] == 1 else values[:, 1] - values[:, 0]


def require_logits(values: FloatArray) -> None:
    """Refuse single outputs that may be probabilities, which read as logits would accept every word."""
    if np.all((values >= 0) & (values <= 1)) and np.any((values > 0) & (values < 1)):
        raise InputError("every output lies between 0 and 1; pass probabilities=True, or False for logits")
