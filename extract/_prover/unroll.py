"""Follow a box along every word, depth first, until its image lands inside a box again."""

from typing import NamedTuple

import numpy as np

from automata._shared.arrays import FloatArray, IntArray, RecordArray, records
from automata._shared.jit import kernel, subroutine
from extract._checker.certificate import BLOCKS, FREE
from extract._prover.boxes import FIRST_ROW, LOWER, UPPER, Boxes, Tree, Units, is_carried, nearest_box
from extract._prover.circuit import Circuit
from extract._prover.enclose import CENTRE, ERROR, HIGH, LOW, enclose
from extract._prover.goal import Goal, holds_on_set

DEEPEST = 6

_GOOD_FIT = 0.1  # An image that sticks out by this share of a box's tolerance is followed no further.
_ROOM = 1e-6  # Left around each bound, relative to its size, so that the checker will agree.
_DIVERGED = 1e12  # An image that needs this much room is given up.


class Problem(NamedTuple):
    """The network's step, the claim, and the depth of a tree."""

    circuit: Circuit
    units: Units
    goal: Goal
    deepest: int


class Path(NamedTuple):
    """The word that is being followed, with the image of the root at each depth.

    A node has its ``tag``, its ``row`` in the tree, the ``symbol`` that it is trying, its ``nearest`` box,
    the ``miss`` by which it sticks out of that, and the number of ``leaves_before`` it.
    """

    nodes: RecordArray
    forms: FloatArray
    generators: FloatArray
    bounds: FloatArray


class Scratch(NamedTuple):
    """Working memory. After a failure, ``influence`` tells how much each unit's width did."""

    forms: FloatArray  # The rows of the circuit.
    generators: FloatArray
    path: Path
    tree: Tree
    influence: FloatArray

    @classmethod
    def of(cls, problem: Problem, tree_rows: int) -> "Scratch":
        width, k, rows = (
            len(problem.circuit.outputs),
            len(problem.circuit.inputs),
            len(problem.circuit.limits),
        )
        depths, leaves = DEEPEST + 1, tree_rows * k + 1
        forms = np.ones((rows, 4))
        forms[:, ERROR] = 0
        path = Path(
            nodes=records(depths, tag=int, row=int, symbol=int, nearest=int, miss=float, leaves_before=int),
            forms=np.empty((depths, width, 4)),
            generators=np.empty((depths, width, BLOCKS * width)),
            bounds=np.empty((depths, width, 2)),
        )
        tree = Tree(
            edges=np.empty((tree_rows, k), np.int64),
            leaves=records(leaves, row=int, symbol=int),
            images=np.empty((leaves, width, 2)),
        )
        return cls(forms, np.zeros((rows, BLOCKS * width)), path, tree, np.empty(width))


@kernel(error_model="numpy")
def unroll(
    problem: Problem, boxes: Boxes, scratch: Scratch, root: FloatArray, tag: int, worst_miss: float
) -> tuple[int, int, int]:
    """Fill ``scratch.tree``. No leaf may stick out by more than ``worst_miss`` times its box's tolerance.

    Return the tree's rows, or 0 on failure; the number of leaves that stick out; and the images taken.
    """
    path, tree, nodes = scratch.path, scratch.tree, scratch.path.nodes
    _plant(path, root, tag)
    depth, n_rows, n_leaves, n_images = 0, 1, 0, 0
    while depth >= 0:
        parent = nodes[depth]
        parent.symbol += 1
        if parent.symbol == len(problem.circuit.inputs):
            depth -= 1
            continue
        tag = problem.goal.table[parent.tag, parent.symbol]
        if problem.goal.free[tag]:
            tree.edges[parent.row, parent.symbol] = FREE
            continue

        n_terms = _load(path, depth, problem.circuit.inputs[parent.symbol], scratch.forms, scratch.generators)
        enclose(problem.circuit, scratch.forms, scratch.generators, n_terms, 0)
        n_images += 1
        depth += 1
        _store(path, depth, problem.circuit.outputs, scratch.forms, scratch.generators, n_terms)
        is_right = holds_on_set(problem.goal, tag, scratch.forms, scratch.generators, n_terms, 0)
        if not (is_right and _bound(path, depth, problem.units)):
            break

        node = nodes[depth]
        node.tag, node.row, node.symbol, node.leaves_before = tag, n_rows, -1, n_leaves
        node.nearest, node.miss = nearest_box(path.bounds[depth], tag, boxes, problem.units)
        if node.miss > _GOOD_FIT and depth < problem.deepest and n_rows < len(tree.edges):
            tree.edges[parent.row, parent.symbol] = FIRST_ROW - n_rows
            n_rows += 1
            continue

        # The word ends here, unless the image fitted better at a prefix. Then the tree is cut back to that.
        end = _best_fit(nodes, depth)
        if not nodes[end].miss <= worst_miss:
            break
        depth, n_rows, n_leaves = end - 1, nodes[end].row, _end_word(path, end, tree)

    if depth >= 0:
        _blame(path, depth, problem.units, scratch.influence)
        return 0, 0, n_images
    return n_rows, n_leaves, n_images


@subroutine
def _plant(path: Path, root: FloatArray, tag: int) -> None:
    """Start the path at a box. Its radii are errors, which the first step turns into noise terms."""
    node = path.nodes[0]
    node.tag, node.row, node.symbol = tag, 0, -1
    for unit in range(len(root)):
        low, high = root[unit, LOWER], root[unit, UPPER]
        path.forms[0, unit, CENTRE], path.forms[0, unit, ERROR] = (low + high) / 2, (high - low) / 2
        path.forms[0, unit, LOW], path.forms[0, unit, HIGH] = low, high


@subroutine
def _load(path: Path, depth: int, vector: FloatArray, forms: FloatArray, generators: FloatArray) -> int:
    """Put the image at this depth and an input vector into the circuit's rows. Count the noise terms.

    The errors become a block of new terms. When all blocks are taken, the oldest but the root's joins them.
    """
    width = path.forms.shape[1]
    block = width * (1 + (depth - 1) % (BLOCKS - 1)) if depth else 0
    for unit in range(width):
        for term in range(min(depth, BLOCKS) * width):
            generators[unit, term] = path.generators[depth, unit, term]
        error = path.forms[depth, unit, ERROR]
        for term in range(block, block + width):
            if depth >= BLOCKS:
                error += abs(generators[unit, term])
            generators[unit, term] = 0.0
        generators[unit, block + unit] = error
        low, high = path.forms[depth, unit, LOW], path.forms[depth, unit, HIGH]
        forms[unit, CENTRE] = path.forms[depth, unit, CENTRE]
        forms[unit, LOW], forms[unit, HIGH] = low, high
    for j in range(len(vector)):
        low, high = vector[j, LOWER], vector[j, UPPER]
        forms[width + j, CENTRE], forms[width + j, ERROR] = (low + high) / 2, (high - low) / 2
        forms[width + j, LOW], forms[width + j, HIGH] = low, high
    return int(min(depth + 1, BLOCKS) * width)


@subroutine
def _store(
    path: Path, depth: int, outputs: IntArray, forms: FloatArray, generators: FloatArray, n_terms: int
) -> None:
    """Keep the circuit's next state as the image at this depth."""
    for unit in range(len(outputs)):
        for column in range(forms.shape[1]):
            path.forms[depth, unit, column] = forms[outputs[unit], column]
        for term in range(n_terms):
            path.generators[depth, unit, term] = generators[outputs[unit], term]


@subroutine
def _bound(path: Path, depth: int, units: Units) -> bool:
    """Put a box around the image at this depth, unless it has diverged."""
    for unit in range(len(units.floor)):
        low, high = path.forms[depth, unit, LOW], path.forms[depth, unit, HIGH]
        room = _ROOM * (1 + abs(low) + abs(high))
        if not room < _DIVERGED:
            return False
        root = path.forms[0, unit, LOW], path.forms[0, unit, HIGH]
        path.bounds[depth, unit, LOWER] = max(low if is_carried(low, root) else low - room, units.floor[unit])
        path.bounds[depth, unit, UPPER] = min(
            high if is_carried(high, root) else high + room, units.ceiling[unit]
        )
    return True


@subroutine
def _best_fit(nodes: RecordArray, depth: int) -> int:
    """The depth, from 1 to this one, at which the image stuck out least."""
    best = depth
    for earlier in range(depth - 1, 0, -1):
        if nodes[earlier].miss < nodes[best].miss:
            best = earlier
    return best


@subroutine
def _end_word(path: Path, depth: int, tree: Tree) -> int:
    """Send the edge into this depth to the nearest box. Return how many leaves now stick out."""
    parent, node = path.nodes[depth - 1], path.nodes[depth]
    tree.edges[parent.row, parent.symbol] = node.nearest
    index: int = node.leaves_before
    if node.miss == 0:
        return index
    tree.leaves[index].row, tree.leaves[index].symbol = parent.row, parent.symbol
    for unit in range(path.bounds.shape[1]):
        for side in range(2):
            tree.images[index, unit, side] = path.bounds[depth, unit, side]
    return index + 1


@subroutine
def _blame(path: Path, depth: int, units: Units, influence: FloatArray) -> None:
    """Add up how much of the images along the path came from each unit of the root."""
    for source in range(len(influence)):
        influence[source] = 0.0
        for step in range(1, depth + 1):
            for unit in range(len(influence)):
                weight = units.strength[unit] if units.visible[unit] else 0.0
                influence[source] += weight * abs(path.generators[step, unit, source])
