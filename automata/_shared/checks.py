"""Validation of the plain arguments that many functions share."""

import math
from numbers import Integral, Real

from automata.errors import InputError


def whole_number(name: str, value: object, minimum: int = 0) -> int:
    """Return ``value`` as an int, or say why it cannot be the argument ``name``."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise InputError(f"{name} must be a whole number of at least {minimum}, not {value!r}")
    return int(value)


def real_number(name: str, value: object, low: float = 0.0, high: float = math.inf) -> float:
    """Return ``value`` as a float in ``[low, high]``, or say why it cannot be the argument ``name``."""
    if isinstance(value, Integral) and int(value).bit_length() > 1023:
        raise InputError(f"{name} is too large a number")
    if isinstance(value, bool) or not isinstance(value, Real) or not low <= float(value) <= high:
        span = f"of at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
        raise InputError(f"{name} must be a number {span}, not {value!r}")
    return float(value)
