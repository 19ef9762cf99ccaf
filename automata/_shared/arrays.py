"""Names for the array types, and the ways to take an array in, to grow it and to make it safe to share."""

from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from automata.errors import InputError

BoolArray: TypeAlias = NDArray[np.bool_]
IntArray: TypeAlias = NDArray[np.integer[Any]]
FloatArray: TypeAlias = NDArray[np.floating[Any]]
RecordArray: TypeAlias = NDArray[np.void]

_Array = TypeVar("_Array", bound=NDArray[Any])


def frozen(array: _Array) -> _Array:
    """Make an array that nobody else holds read-only, and return it."""
    array.setflags(write=False)
    return array


def flat_array(name: str, values: ArrayLike) -> NDArray[Any]:
    """An argument that should be a flat list, as an array. The caller checks its shape and type."""
    try:
        return np.asarray(values)
    except ValueError:
        raise InputError(f"{name} must be a flat list, not one that holds other lists") from None


def with_room(array: NDArray[Any], length: int, axis: int = 0) -> NDArray[Any]:
    """The array if it has this length along the axis, or else a copy that is at least twice as long."""
    if array.shape[axis] >= length:
        return array
    shape = list(array.shape)
    shape[axis] = max(length, 2 * shape[axis])
    larger = np.zeros(shape, array.dtype)
    larger[tuple(map(slice, array.shape))] = array
    return larger


def records(n: int, **columns: type) -> RecordArray:
    """``n`` rows of zeros with named columns, which a kernel reads as ``table[row].column``."""
    return np.zeros(n, np.dtype(list(columns.items()), align=True))
