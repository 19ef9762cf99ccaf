"""A chain reduced to arrays, and the sums over its words that everything else is built from."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from automata._algorithms.search import reached, renumbered
from automata._shared.arrays import FloatArray, IntArray
from automata._shared.jit import kernel
from automata.errors import LimitError
from automata.markov._solver import Solver

MAX_STEP_WORK = 2 * 10**10
MAX_TABLE_ENTRIES = 2**27
_BLOCK_ENTRIES = 2**20


class Walk(NamedTuple):
    """A walk from ``start``. With a ``length`` it ends after that many steps, and ``stop`` is lost mass."""

    table: IntArray
    emit: FloatArray
    stop: FloatArray
    start: int
    length: int | None

    def flow(self) -> tuple[FloatArray, FloatArray]:
        """For each state, how often its row is drawn from, and the probability of ending there."""
        draws = np.zeros(len(self.table))
        if self.length is None:
            kept = reached(self.table, self.emit > 0, self.start)
            draws[kept] = Solver(renumbered(self.table, kept), self.emit[kept], self.stop[kept]).visits()
            return draws, draws * self.stop
        ends = np.zeros(len(self.table))
        for block in self.marginals(self.length):
            draws += ends + block[:-1].sum(axis=0)
            ends = block[-1]
        return draws, ends

    def ends(self) -> FloatArray:
        """The probability of ending in each state."""
        return self.flow()[1]

    def marginals(self, steps: int) -> Iterator[FloatArray]:
        """Blocks of the rows ``t = 0 .. steps``: the probability of being in each state after t symbols."""
        if steps * (self.table.size + 4) > MAX_STEP_WORK:
            raise LimitError(
                f"following {self.table.size:,} edges for {steps:,} steps is past the limit of "
                f"{MAX_STEP_WORK:,} operations; use shorter words"
            )
        table, emit = np.array(self.table, np.int32, order="C"), np.array(self.emit, order="C")
        mass = np.eye(1, len(table), self.start)[0]
        rows = max(_BLOCK_ENTRIES // (table.size + 1), 1)
        for first in range(0, steps + 1, rows):
            block = np.zeros((min(rows, steps + 1 - first) + 1, len(table)))
            block[0] = mass
            _advance(table, emit, block)
            mass = block[-1]
            yield block[:-1]

    def ends_by_length(self, weights: FloatArray, max_length: int) -> FloatArray:
        """For each length up to ``max_length``, the mass that ends then, weighted by its last state."""
        check_entries(max_length + 1)
        out = np.zeros((max_length + 1, *weights.shape[1:]))
        if self.length is None:
            ending = (weights.T * self.stop).T
            np.concatenate([block @ ending for block in self.marginals(max_length)], out=out)
        elif self.length <= max_length:
            out[self.length] = self.ends() @ weights
        return out


def check_entries(count: int) -> None:
    if count > MAX_TABLE_ENTRIES:
        raise LimitError(
            f"this needs a table of {count:,} numbers, and the limit is {MAX_TABLE_ENTRIES:,}; "
            "use shorter words or fewer states"
        )


@kernel
def _advance(table: IntArray, emit: FloatArray, block: FloatArray) -> None:
    for step in range(len(block) - 1):
        for state in range(len(table)):
            mass = block[step, state]
            if mass > 1e-305:  # Denormal numbers are slow, and a decaying one never reaches zero.
                for column in range(table.shape[1]):
                    block[step + 1, table[state, column]] += mass * emit[state, column]
