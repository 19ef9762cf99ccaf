"""A tour of the hidden states that a network reaches, run from its weights.

The tour keeps an archive with one state for each cell of a grid. Again and again it returns to an archived
state and repeats a short word from there, which is the scheme of Go-Explore (Ecoffet et al., 2019). The
archive gives the prover its first boxes, and a state with the wrong margin gives a candidate word. The
arithmetic here is only close to the network's, so nothing that it finds counts until it is confirmed.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from automata._shared.arrays import BoolArray, FloatArray, IntArray
from automata._shared.jit import kernel
from automata.words import Words
from extract._checker.claim import Claim
from extract._prover.circuit import MIX, PRODUCT, RELU, SIGMOID, SUM, Circuit

LANES = 32

# The columns of a record: the DFA's state, and how the archived state was reached.
_TAG, _PARENT, _PATTERN, _STEPS, _LENGTH, _GOAL = range(6)
_FINEST = 0.02


class _Archive(NamedTuple):
    points: FloatArray
    records: IntArray
    margins: FloatArray
    counts: IntArray
    seen: IntArray
    lanes: IntArray
    rows: FloatArray
    tally: IntArray  # States archived, random numbers used, steps taken.


class Explorer:
    """A tour from ``start``. Each DFA state's grid coarsens whenever it has given ``quota`` more states."""

    def __init__(
        self,
        circuit: Circuit,
        inputs: FloatArray,
        start: FloatArray,
        claim: Claim,
        patterns: Words,
        quota: int,
        rng: np.random.Generator,
    ) -> None:
        self._circuit, self._claim, self._quota, self._rng = circuit, claim, quota, rng
        self._factors = circuit.factors[:, 0].astype(np.float32)
        self._inputs = inputs.astype(np.float32)
        self._symbols, self._offsets = np.array(patterns.symbols), np.array(patterns.offsets)
        width = len(start)
        capacity = min(8 * quota * claim.dfa.n_states, 2**23 // width, 2**18) + 1
        self._archive = _Archive(
            np.empty((capacity, width), np.float32),
            np.zeros((capacity, 6), np.int64),
            np.full(capacity, np.inf),
            np.zeros(claim.dfa.n_states, np.int64),
            np.zeros(1 << (4 * capacity).bit_length(), np.int64),
            np.zeros((LANES, 6), np.int64),
            np.ones((width + inputs.shape[1] + 1 + len(circuit.code), LANES), np.float32),
            np.array([1, 0, 0]),
        )
        self._archive.points[0] = start
        self._scales = rng.uniform(0.7, 1.4, width + 1) / _FINEST

    @property
    def points(self) -> FloatArray:
        """The archived states. The first is the start."""
        return self._archive.points[: self._archive.tally[0]]

    @property
    def tags(self) -> IntArray:
        """The DFA's state at each archived state."""
        return self._archive.records[: self._archive.tally[0], _TAG]

    @property
    def steps(self) -> int:
        return int(self._archive.tally[2]) * LANES

    def run(self, steps: int, longest: int, suspects: IntArray) -> IntArray | None:
        """Walk on for about ``steps`` symbols, and return the columns of a word that seems to be wrong.

        No word has more than ``longest`` symbols. A third of the walks start at ``suspects``.
        """
        circuit, claim = self._circuit, self._claim
        self._archive.tally[1] = 0
        rounds = max(1, steps // LANES)
        lane = _walk(
            circuit.code,
            circuit.sources,
            self._factors,
            circuit.outputs,
            self._inputs,
            claim.table,
            claim.demand,
            claim.free,
            self._symbols,
            self._offsets,
            self._archive,
            self._scales,
            self._quota,
            self._rng.random(rounds * LANES // 2 + 6 * LANES),
            suspects.astype(np.int64),
            rounds,
            longest,
        )
        if lane < 0:
            return None
        record = self._archive.lanes[lane].copy()
        self._archive.lanes[lane, _GOAL] = 0
        pieces = []
        while record[_LENGTH]:
            pattern = self._symbols[self._offsets[record[_PATTERN]] : self._offsets[record[_PATTERN] + 1]]
            pieces.append(np.resize(pattern, record[_STEPS]))
            record = self._archive.records[record[_PARENT]]
        return np.concatenate(pieces[::-1])


@kernel(fastmath=True, error_model="numpy")
def evaluate(code: IntArray, sources: IntArray, factors: FloatArray, rows: FloatArray) -> None:
    """Run the circuit on every lane."""
    first, single = len(rows) - len(code), np.float32
    out = np.empty(LANES, np.float32)
    for i in range(len(code)):
        operation, a, b, c = code[i, 0], code[i, 1], code[i, 2], code[i, 3]
        if operation == SUM:
            for lane in range(rows.shape[1]):
                out[lane] = 0
            for term in range(a, b):
                factor, source = factors[term], np.uint32(sources[term])
                for lane in range(rows.shape[1]):
                    out[lane] += factor * rows[source, lane]
        elif operation == PRODUCT:
            for lane in range(rows.shape[1]):
                out[lane] = rows[a, lane] * rows[b, lane]
        elif operation == MIX:
            for lane in range(rows.shape[1]):
                out[lane] = rows[b, lane] + rows[a, lane] * (rows[c, lane] - rows[b, lane])
        elif operation == RELU:
            for lane in range(rows.shape[1]):
                out[lane] = min(max(rows[a, lane], single(0)), single(1e30))
        else:
            scale = 0.5 if operation == SIGMOID else 1.0
            for lane in range(rows.shape[1]):
                # Lambert's continued fraction for tanh(x / 2), then the double-angle formula.
                x = min(max(0.5 * scale * rows[a, lane], -5.0), 5.0)
                s = x * x
                p = x * (135135 + s * (17325 + s * (378 + s)))
                q = 135135 + s * (62370 + s * (3150 + 28 * s))
                out[lane] = 1 - scale + scale * 2 * p * q / (p * p + q * q)
        for lane in range(rows.shape[1]):
            rows[first + i, lane] = out[lane]


@kernel(error_model="numpy")
def _walk(
    code: IntArray,
    sources: IntArray,
    factors: FloatArray,
    outputs: IntArray,
    inputs: FloatArray,
    table: IntArray,
    demand: IntArray,
    free: BoolArray,
    symbols: IntArray,
    offsets: IntArray,
    archive: _Archive,
    scales: FloatArray,
    quota: int,
    dice: FloatArray,
    suspects: IntArray,
    rounds: int,
    longest: int,
) -> int:
    """Step every lane ``rounds`` times. Return a lane whose margin is wrong, or -1."""
    points, records, margins, counts, seen, lanes, rows, tally = archive
    width, mask = len(outputs), len(seen) - 1
    keys, fineness = np.empty(LANES, np.int64), np.empty(LANES, np.float64)
    for _ in range(rounds):
        for lane in range(LANES):
            if lanes[lane, _STEPS] >= lanes[lane, _GOAL]:
                at = tally[1] % (len(dice) - 5)
                tally[1] += 5
                origin, rival = int(dice[at] * tally[0]), int(dice[at + 1] * tally[0])
                taste = int(dice[at + 2] * 6)
                if taste < 2 and len(suspects):
                    origin = suspects[int(dice[at] * len(suspects))]
                elif taste == 2:
                    origin = tally[0] - 1 - int(dice[at] ** 4 * tally[0])
                elif taste == 3:
                    origin = int(dice[at] ** 4 * tally[0])
                elif taste == 4:
                    origin = rival if counts[records[rival, _TAG]] < counts[records[origin, _TAG]] else origin
                elif margins[rival] < margins[origin]:
                    origin = rival
                lanes[lane, _TAG], lanes[lane, _LENGTH] = records[origin, _TAG], records[origin, _LENGTH]
                lanes[lane, _PARENT], lanes[lane, _STEPS] = origin, 0
                lanes[lane, _PATTERN] = int(dice[at + 3] * (len(offsets) - 1))
                # With this heavy tail, every scale of length gets the same share of the steps.
                lanes[lane, _GOAL] = int(4 / (dice[at + 4] + 8 / max(tally[2], 512)))
                for j in range(width):
                    rows[j, lane] = points[origin, j]
            first, last = offsets[lanes[lane, _PATTERN]], offsets[lanes[lane, _PATTERN] + 1]
            symbol = symbols[first + np.uint32(lanes[lane, _STEPS]) % np.uint32(last - first)]
            for j in range(inputs.shape[1]):
                rows[width + j, lane] = inputs[symbol, j]
            tag = table[lanes[lane, _TAG], symbol]
            lanes[lane, _TAG] = tag
            lanes[lane, _STEPS] += 1
            lanes[lane, _LENGTH] += 1
            level = counts[tag] // quota
            keys[lane], fineness[lane] = (
                1 + tag + len(table) * level,
                1 / (1 + level * (1 + level * level / 8)),
            )
        evaluate(code, sources, factors, rows)
        tally[2] += 1
        for j in range(width + 1):
            source = outputs[j] if j < width else len(rows) - 1
            for lane in range(LANES):
                # Cells widen far from 0, or a counter would fill the archive alone.
                size = 1 + abs(rows[source, lane])
                x = rows[source, lane] * (1.5 / size + 0.01 / math.sqrt(size))
                keys[lane] = keys[lane] * 1000003 + math.floor(x * scales[j] * fineness[lane] + 0.5)
            if j < width:
                for lane in range(LANES):
                    rows[j, lane] = rows[source, lane]
        for lane in range(LANES):
            tag, margin = lanes[lane, _TAG], rows[len(rows) - 1, lane]
            if lanes[lane, _LENGTH] > longest or free[tag]:
                lanes[lane, _GOAL] = 0
                continue
            if demand[tag] == (-1 if margin > 0 else 1):
                return lane
            slot = ((keys[lane] * 6364136223846793005) >> 32) & mask
            while seen[slot] != 0 and seen[slot] != keys[lane]:
                slot = (slot + 1) & mask
            if seen[slot] == 0 and tally[0] < len(points):
                new, seen[slot] = tally[0], keys[lane]
                for j in range(width):
                    points[new, j] = rows[j, lane]
                for j in range(6):
                    records[new, j] = lanes[lane, j]
                margins[new] = demand[tag] * margin if demand[tag] else np.inf
                counts[tag] += 1
                tally[0] += 1
    return -1
