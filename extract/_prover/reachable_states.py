"""A tour of the hidden states that a network reaches, run from its circuit.

The tour keeps an archive with one state for each cell of a grid. Again and again it returns to an archived
state and repeats a short word from there, which is the scheme of Go-Explore (Ecoffet et al., 2019). The
archive gives the prover its first boxes, and a state with the wrong margin gives a candidate word. The
arithmetic here is only close to the network's, so nothing that it finds counts until it is confirmed.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from automata._shared.arrays import FloatArray, IntArray, RecordArray, records
from automata._shared.jit import kernel, subroutine
from automata.words import Words
from extract._checker.claim import Claim
from extract._prover.circuit import Circuit
from extract._prover.evaluate import LANES, evaluate
from extract._prover.goal import Goal, safety_of_lane

_QUOTA = 512  # A DFA state's grid coarsens whenever it has given the archive this many more states.
_FINEST_CELL = 0.02
_DRAWS_A_WALK = 5
_HASH_BASE, _HASH_MIXER = 1000003, 6364136223846793005

# A step's estimated microseconds: in itself, for each instruction, and for each term of a sum.
_STEP_COST, _INSTRUCTION_COST, _TERM_COST = 0.1, 0.002, 1.5e-4

# Where a walk may start, each entry as likely as the next.
_SUSPECT, _RECENT, _EARLY, _RARE_TAG, _LOW_MARGIN = range(5)
_ORIGINS = (_SUSPECT, _SUSPECT, _RECENT, _EARLY, _RARE_TAG, _LOW_MARGIN)

# A walk leaves the archived state ``origin`` to repeat a ``pattern`` for ``planned`` symbols. After ``steps``
# of them, the DFA is in state ``tag`` and the whole word has ``length`` symbols.
_WALK = dict.fromkeys(["origin", "pattern", "planned", "steps", "tag", "length"], int)


class _Terrain(NamedTuple):
    """What never changes: the circuit in float32, the claim, and the patterns."""

    code: IntArray
    sources: IntArray
    factors: FloatArray
    outputs: IntArray
    inputs: FloatArray
    goal: Goal
    symbols: IntArray
    offsets: IntArray


class _Archive(NamedTuple):
    points: FloatArray
    walks: RecordArray  # How each point was reached.
    margins: FloatArray  # How far each point is from a wrong answer.
    counts: IntArray  # The points of each DFA state.
    cells: IntArray  # A hash table of the grid cells that hold a point.
    scales: FloatArray  # Cells in a unit of length, for each unit and for the margin.
    tally: RecordArray  # One record: ``points`` archived, random ``draws`` used, ``rounds`` of steps taken.


class _Lanes(NamedTuple):
    """The walks under way, which step together."""

    walks: RecordArray
    rows: FloatArray  # The rows of the circuit, with a column for each lane.
    cells: IntArray  # The hash of each lane's grid cell.
    fineness: FloatArray  # How fine its grid is, from 1 down.


class Tour:
    """A tour from ``start``, which each call of ``run`` continues."""

    def __init__(
        self,
        circuit: Circuit,
        start: FloatArray,
        claim: Claim,
        patterns: Words,
        rng: np.random.Generator,
    ) -> None:
        self._rng = rng
        self.step_cost = (
            _STEP_COST + _INSTRUCTION_COST * len(circuit.code) + _TERM_COST * len(circuit.sources)
        )
        self._terrain = _Terrain(
            code=circuit.code,
            sources=circuit.sources,
            factors=circuit.factors.astype(np.float32),
            outputs=circuit.outputs,
            inputs=circuit.inputs.mean(axis=2).astype(np.float32),
            goal=Goal.of(claim),
            symbols=np.array(patterns.symbols),
            offsets=np.array(patterns.offsets),
        )
        width = len(start)
        capacity = min(8 * _QUOTA * len(claim.table), 2**23 // width, 2**18) + 1
        self._archive = _Archive(
            points=np.empty((capacity, width), np.float32),
            walks=records(capacity, **_WALK),
            margins=np.full(capacity, np.inf),
            counts=np.zeros(len(claim.table), np.int64),
            cells=np.zeros(1 << (4 * capacity).bit_length(), np.int64),
            scales=rng.uniform(0.7, 1.4, width + 1) / _FINEST_CELL,
            tally=records(1, points=int, draws=int, rounds=int),
        )
        self._tally = self._archive.tally[0]
        self._archive.points[0], self._tally["points"] = start, 1
        self._lanes = _Lanes(
            walks=records(LANES, **_WALK),
            rows=np.ones((len(circuit.limits), LANES), np.float32),
            cells=np.empty(LANES, np.int64),
            fineness=np.empty(LANES),
        )

    @property
    def points(self) -> FloatArray:
        """The archived states. The first is the start."""
        return self._archive.points[: self._tally["points"]]

    @property
    def tags(self) -> IntArray:
        """The DFA's state at each archived state."""
        return np.asarray(self._archive.walks["tag"][: self._tally["points"]])

    @property
    def steps(self) -> int:
        return int(self._tally["rounds"]) * LANES

    def run(self, steps: int, longest: int, suspects: IntArray) -> IntArray | None:
        """Walk on for about ``steps`` symbols, and return the columns of a word that seems to be wrong.

        No word has more than ``longest`` symbols. A third of the walks start at ``suspects``.
        """
        rounds = max(1, steps // LANES)
        draws, self._tally["draws"] = self._rng.random(rounds * LANES // 2 + 6 * LANES), 0
        suspects = suspects.astype(np.int64)
        lane = _walk(self._terrain, self._archive, self._lanes, draws, suspects, rounds, longest)
        if lane < 0:
            return None
        walk = self._lanes.walks[lane]
        walk["planned"] = 0
        symbols, offsets, stretches = self._terrain.symbols, self._terrain.offsets, []
        while walk["length"]:
            pattern = symbols[offsets[walk["pattern"]] : offsets[walk["pattern"] + 1]]
            stretches.append(np.resize(pattern, walk["steps"]))
            walk = self._archive.walks[walk["origin"]]
        return np.concatenate(stretches[::-1])


@kernel(error_model="numpy")
def _walk(
    terrain: _Terrain,
    archive: _Archive,
    lanes: _Lanes,
    draws: FloatArray,
    suspects: IntArray,
    rounds: int,
    longest: int,
) -> int:
    """Step every lane ``rounds`` times. Return a lane whose margin is wrong, or -1."""
    for _ in range(rounds):
        for lane in range(LANES):
            if lanes.walks[lane].steps >= lanes.walks[lane].planned:
                _restart(lanes, lane, archive, len(terrain.offsets) - 1, draws, suspects)
            _read_symbol(lanes, lane, terrain, archive.counts)
        evaluate(terrain.code, terrain.sources, terrain.factors, lanes.rows)
        archive.tally[0].rounds += 1
        _move_and_hash(lanes, terrain.outputs, archive.scales)
        for lane in range(LANES):
            walk = lanes.walks[lane]
            safety = safety_of_lane(terrain.goal, walk.tag, lanes.rows, lane)
            if walk.length > longest or terrain.goal.free[walk.tag]:
                walk.planned = 0
            elif safety < 0:
                return lane
            else:
                _archive_if_new(lanes, lane, archive, safety)
    return -1


@subroutine
def _restart(
    lanes: _Lanes, lane: int, archive: _Archive, n_patterns: int, draws: FloatArray, suspects: IntArray
) -> None:
    """Start a new walk in a lane."""
    walk, tally = lanes.walks[lane], archive.tally[0]
    at = tally.draws % (len(draws) - _DRAWS_A_WALK)
    tally.draws += _DRAWS_A_WALK
    kind = _ORIGINS[int(draws[at + 2] * len(_ORIGINS))]
    walk.origin = _choose_origin(archive, suspects, kind, draws[at], draws[at + 1])
    walk.pattern = int(draws[at + 3] * n_patterns)
    # With this heavy tail, every scale of length up to half the rounds so far gets the same share of steps.
    walk.planned = int(4 / (draws[at + 4] + 8 / max(tally.rounds, 512)))
    walk.steps, walk.tag, walk.length = 0, archive.walks[walk.origin].tag, archive.walks[walk.origin].length
    for unit in range(archive.points.shape[1]):
        lanes.rows[unit, lane] = archive.points[walk.origin, unit]


@subroutine
def _choose_origin(archive: _Archive, suspects: IntArray, kind: int, draw: float, rival_draw: float) -> int:
    """An archived state of this kind. With no suspects, a low margin stands in."""
    size: int = archive.tally[0].points
    if kind == _SUSPECT and len(suspects):
        return int(suspects[int(draw * len(suspects))])
    if kind == _RECENT:
        return size - 1 - int(draw**4 * size)
    if kind == _EARLY:
        return int(draw**4 * size)
    point, rival = int(draw * size), int(rival_draw * size)
    if kind == _RARE_TAG:
        is_rarer = archive.counts[archive.walks[rival].tag] < archive.counts[archive.walks[point].tag]
        return rival if is_rarer else point
    return rival if archive.margins[rival] < archive.margins[point] else point


@subroutine
def _read_symbol(lanes: _Lanes, lane: int, terrain: _Terrain, counts: IntArray) -> None:
    """Give the pattern's next symbol to the circuit and to the DFA, and choose the new tag's grid."""
    walk = lanes.walks[lane]
    first, last = terrain.offsets[walk.pattern], terrain.offsets[walk.pattern + 1]
    symbol = terrain.symbols[first + np.uint32(walk.steps) % np.uint32(last - first)]
    for j in range(terrain.inputs.shape[1]):
        lanes.rows[len(terrain.outputs) + j, lane] = terrain.inputs[symbol, j]
    walk.tag = terrain.goal.table[walk.tag, symbol]
    walk.steps += 1
    walk.length += 1
    level = counts[walk.tag] // _QUOTA
    lanes.cells[lane] = 1 + walk.tag + len(terrain.goal.table) * level
    lanes.fineness[lane] = 1 / (1 + level * (1 + level * level / 8))


@subroutine
def _move_and_hash(lanes: _Lanes, outputs: IntArray, scales: FloatArray) -> None:
    """Take the circuit's next state as the current one, and hash its grid cell with the margin's."""
    rows, width = lanes.rows, len(outputs)
    for unit in range(width + 1):
        source = outputs[unit] if unit < width else len(rows) - 1
        for lane in range(LANES):
            # Cells widen far from 0, or a counter would fill the archive alone.
            size = 1 + abs(rows[source, lane])
            squeezed = rows[source, lane] * (1.5 / size + 0.01 / math.sqrt(size))
            cell = math.floor(squeezed * scales[unit] * lanes.fineness[lane] + 0.5)
            lanes.cells[lane] = lanes.cells[lane] * _HASH_BASE + cell
        if unit < width:
            for lane in range(LANES):
                rows[unit, lane] = rows[source, lane]


@subroutine
def _archive_if_new(lanes: _Lanes, lane: int, archive: _Archive, margin: float) -> None:
    """Keep a lane's state if it is the first in its grid cell, and there is room."""
    cell, mask, new = lanes.cells[lane], len(archive.cells) - 1, archive.tally[0].points
    slot = ((cell * _HASH_MIXER) >> 32) & mask
    while archive.cells[slot] != 0 and archive.cells[slot] != cell:
        slot = (slot + 1) & mask
    if archive.cells[slot] == 0 and new < len(archive.points):
        archive.cells[slot], archive.walks[new], archive.margins[new] = cell, lanes.walks[lane], margin
        for unit in range(archive.points.shape[1]):
            archive.points[new, unit] = lanes.rows[unit, lane]
        archive.counts[lanes.walks[lane].tag] += 1
        archive.tally[0].points += 1
