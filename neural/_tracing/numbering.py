"""A hash table that gives each distinct row of four integers the next free number."""

import numpy as np

from automata._shared.arrays import IntArray, with_room
from automata._shared.jit import kernel


class Numbering:
    """Row ``i`` of ``rows`` is the one that got the number ``i``."""

    def __init__(self) -> None:
        self._rows = np.zeros((1024, 4), np.int32)
        self._slots = np.full(2048, -1, np.int32)
        self._count = 0

    def __len__(self) -> int:
        return self._count

    @property
    def rows(self) -> IntArray:
        return self._rows[: self._count]

    def number(self, *columns: IntArray | int) -> IntArray:
        """The numbers of the rows that these columns make, in their common shape. Missing columns are 0."""
        shape = np.broadcast(0, *columns).shape
        rows = np.zeros((*shape, 4), np.int32)
        for place, column in enumerate(columns):
            rows[..., place] = column
        most = self._count + rows.size // 4
        self._rows = with_room(self._rows, most)
        if 2 * most > len(self._slots):
            self._slots = np.full(1 << (4 * most).bit_length(), -1, np.int32)
            _insert(self._slots, self._rows, 0, self.rows.copy())
        numbers, self._count = _insert(self._slots, self._rows, self._count, rows.reshape(-1, 4))
        return numbers.reshape(shape)


@kernel
def _insert(slots: IntArray, known: IntArray, count: int, rows: IntArray) -> tuple[IntArray, int]:
    numbers, mask = np.empty(len(rows), np.int32), len(slots) - 1
    for i in range(len(rows)):
        mixed = 0
        for j in range(4):
            mixed = (mixed + rows[i, j]) * 6364136223846793005
            mixed ^= mixed >> 29
        slot = mixed & mask
        while slots[slot] >= 0:
            same = True
            for j in range(4):
                same &= known[slots[slot], j] == rows[i, j]
            if same:
                break
            slot = (slot + 1) & mask
        if slots[slot] < 0:
            slots[slot] = count
            for j in range(4):
                known[count, j] = rows[i, j]
            count += 1
        numbers[i] = slots[slot]
    return numbers, count
