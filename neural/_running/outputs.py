"""Turning a model's outputs into margins. Nothing here needs torch."""

from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from automata._shared.arrays import FloatArray
from automata.errors import InputError

Scale: TypeAlias = Literal["logits", "probabilities", "log-probabilities"]

LEAST_PROBABILITY = float(np.finfo(np.float32).tiny)


def to_numpy(array: Any) -> NDArray[Any]:
    """An array's values on the host. NumPy has no bfloat16, so torch's narrow floats are widened."""
    if not hasattr(array, "element_size"):
        return np.asarray(array)
    if array.is_floating_point() and array.element_size() < 4:
        array = array.float()
    return np.asarray(array.numpy(force=True))


def margins_of(outputs: Any, scale: Scale, accept_class: int = 1) -> FloatArray:
    """The margin in each row of a table of one or two outputs."""
    values = np.asarray(to_numpy(outputs), dtype=np.float64)
    if scale == "log-probabilities" and values.shape[1] == 1:
        values = np.hstack([np.log(np.maximum(-np.expm1(values), LEAST_PROBABILITY)), values])
    elif scale == "probabilities":
        pair = values if values.shape[1] == 2 else np.hstack([1 - values, values])
        values = np.log(np.maximum(pair, LEAST_PROBABILITY))
    with np.errstate(invalid="ignore"):
        margins = values[:, 0] if values.shape[1] == 1 else values[:, 1] - values[:, 0]
    return margins if accept_class else -margins


def checked_accept_class(accept_class: int) -> int:
    if accept_class not in (0, 1):
        raise InputError(f"accept_class is the class that means a member, 0 or 1, and not {accept_class!r}")
    return int(accept_class)


def require_logits(values: FloatArray) -> None:
    """Refuse single outputs that may be probabilities, which read as logits would accept every word."""
    if np.all((values >= 0) & (values <= 1)) and np.any((values > 0) & (values < 1)):
        raise InputError("every output lies between 0 and 1; pass probabilities=True, or False for logits")
