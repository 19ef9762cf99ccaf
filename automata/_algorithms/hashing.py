"""What the kernels that number states through a hash table share.

Such a kernel works in arrays that it is given and returns when they are full. Python then checks the
size limit, notices Ctrl-C, and calls it again with larger arrays and an empty hash table.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from automata._shared.arrays import IntArray

MIX = -7046029254386353131  # 2^64 divided by the golden ratio, as a signed integer.


def empty_slots(room: int) -> IntArray:
    """An open-addressing table that ``room`` entries fill less than half of. Its size is a power of two."""
    return np.zeros(1 << (2 * room).bit_length(), np.int32)


def grown(rows: NDArray[Any], room: int) -> NDArray[Any]:
    """A copy of an array with space for ``room`` rows."""
    out = np.empty((room, *rows.shape[1:]), rows.dtype)
    out[: len(rows)] = rows
    return out
