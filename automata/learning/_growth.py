"""Arrays that grow with a hypothesis, in amortized constant time for each entry."""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

_Scalar = TypeVar("_Scalar", bound=np.generic)


def with_room(array: NDArray[_Scalar], length: int, axis: int = 0) -> NDArray[_Scalar]:
    """The array if it has this length along the axis, or else a copy that is at least twice as long."""
    if array.shape[axis] >= length:
        return array
    shape = list(array.shape)
    shape[axis] = max(length, 2 * shape[axis])
    larger = np.zeros(shape, array.dtype)
    larger[tuple(map(slice, array.shape))] = array
    return larger
