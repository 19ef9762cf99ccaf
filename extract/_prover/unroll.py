"""The prover's kernels: follow a box along every word until it lands inside a box again.

A set of states is a zonotope cut by a box. Each value has a ``form`` (centre, an independent error, lower and
upper bounds, and the magnitude of its terms) and a row of ``generators``, its coefficients on noise terms
that all values share. The formulas are the checker's, but these are fast and prove nothing.
"""

import math
from typing import NamedTuple

import numpy as np

from automata._shared.arrays import BoolArray, FloatArray, IntArray
from automata._shared.jit import kernel
from extract._checker.certificate import BLOCKS, FREE
from extract._checker.rounding import LEAST_MARGIN, SQUASH_ERROR
from extract._prover.circuit import MIX, PRODUCT, RELU, SIGMOID, SUM, Circuit

CENTRE, ERROR, LOW, HIGH, SIZE = range(5)
DEEPEST = 6
_SLACK = 0.1

# The prover leaves room around each bound, and overrates errors, so that the checker will agree.
_ROOM = 1e-6
_OFF = 1.01 * SQUASH_ERROR


class Boxes(NamedTuple):
    """Candidate boxes. DFA state ``q`` has slots ``first[q]`` to ``first[q + 1]``, used up to ``last[q]``."""

    bounds: FloatArray  # [box, unit, lower or upper]
    tags: IntArray
    first: IntArray
    last: IntArray
    stale: BoolArray  # The box has grown since it was last followed.
    moves: IntArray  # How often each bound has moved.
    grower: IntArray  # The box whose image made this one grow the most.
    cluster: IntArray  # The cluster that the box came from, or was made next to.
    tolerance: FloatArray  # How much the box may grow in all.
    grown: FloatArray  # How much it has grown in all, and the most that one image asked of it.


class Rules(NamedTuple):
    """``weights`` say how much each unit matters, and no unit leaves ``floor`` and ``ceiling``."""

    inputs: FloatArray
    table: IntArray
    demand: IntArray
    free: BoolArray
    weights: FloatArray
    visible: BoolArray  # The unit is an ``h``, and not an LSTM's ``c``.
    floor: FloatArray
    ceiling: FloatArray


class Scratch(NamedTuple):
    """The kernels' working memory. After a failure, ``influence`` tells how much each unit's width did."""

    forms: FloatArray
    generators: FloatArray
    held_forms: FloatArray
    held_generators: FloatArray
    path: IntArray  # At each depth: DFA state, row of the tree, next symbol, nearest box, leaves so far.
    misses: FloatArray  # At each depth: how far the set sticks out of that box.
    leaves: FloatArray
    targets: IntArray  # For each leaf: the nearest box, and the row and column of its edge.
    edges: IntArray
    influence: FloatArray

    @classmethod
    def of(cls, circuit: Circuit, n_inputs: int, k: int, tree_rows: int) -> "Scratch":
        width = len(circuit.outputs)
        rows, m, leaves = width + n_inputs + 1 + len(circuit.code), BLOCKS * width, tree_rows * k + 1
        forms = np.ones((rows, 5))
        forms[:, ERROR] = 0
        return cls(
            forms,
            np.zeros((rows, m)),
            np.empty((DEEPEST + 1, width, 5)),
            np.empty((DEEPEST + 1, width, m)),
            np.empty((DEEPEST + 1, 5), np.int64),
            np.empty(DEEPEST + 1),
            np.empty((leaves, width, 2)),
            np.empty((leaves, 3), np.int64),
            np.empty((tree_rows, k), np.int64),
            np.empty(width),
        )


@kernel(fastmath={"reassoc", "contract"}, error_model="numpy")
def enclose(circuit: Circuit, forms: FloatArray, generators: FloatArray, m: int) -> None:
    """Run the circuit on a set of states with ``m`` noise terms."""
    code, errors, limits, sources, factors, _ = circuit
    first = len(forms) - len(code)
    out = np.empty(m)
    for i in range(len(code)):
        operation, a, b, c = code[i, 0], code[i, 1], code[i, 2], code[i, 3]
        if operation == SUM:
            centre = error = middle = radius = size = 0.0
            for j in range(m):
                out[j] = 0.0
            for term in range(a, b):
                factor, source = factors[term, 0], np.uint32(sources[term])
                centre += factor * forms[source, CENTRE]
                error += abs(factor) * forms[source, ERROR]
                middle += factor * (forms[source, LOW] + forms[source, HIGH])
                radius += abs(factor) * (forms[source, HIGH] - forms[source, LOW])
                size += factors[term, 1] * forms[source, SIZE]
                if forms[source, LOW] != forms[source, HIGH]:
                    for j in range(m):
                        out[j] += factor * generators[source, j]
            low, high = (middle - radius) / 2, (middle + radius) / 2
        else:
            # The result is ka * a + kb * b + kc * c + shift, give or take error.
            al, ah, bl, bh = forms[a, LOW], forms[a, HIGH], forms[b, LOW], forms[b, HIGH]
            kb = kc = 0.0
            if operation == PRODUCT:
                ka, kb = (bl + bh) / 2, (al + ah) / 2
                shift, error, size = -ka * kb, (ah - al) * (bh - bl) / 4, forms[a, SIZE] * forms[b, SIZE]
                low, high = min(al * bl, al * bh, ah * bl, ah * bh), max(al * bl, al * bh, ah * bl, ah * bh)
            elif operation == MIX:
                cl, ch, kc = forms[c, LOW], forms[c, HIGH], (al + ah) / 2
                ka, kb = (cl + ch - bl - bh) / 2, 1 - kc
                shift, error = -ka * kc, (ah - al) * (ch - cl + bh - bl) / 4
                low = bl + min(al * (cl - bl), ah * (cl - bl))
                high = bh + max(al * (ch - bh), ah * (ch - bh))
                size = forms[b, SIZE] + forms[c, SIZE]
            elif operation == RELU:
                low, high = max(al, 0.0), max(ah, 0.0)
                ka = high / (high - min(al, 0.0) + 1e-300)
                shift = error = -ka * min(al, 0.0) / 2
                size = high
            else:
                scale = 0.5 if operation == SIGMOID else 1.0
                al, ah = scale * al, scale * ah
                low, high = 1 - 2 / (1 + math.exp(2 * al)), 1 - 2 / (1 + math.exp(2 * ah))
                slope = min(max((high - low) / (ah - al + 1e-9), 1e-12), 1.0)
                # tanh(x) - slope * x is extreme at an end, or where tanh has that slope.
                least, most = (
                    min(low - slope * al, high - slope * ah),
                    max(low - slope * al, high - slope * ah),
                )
                level = math.sqrt(1 - slope)
                turn = math.log((1 + level) * (1 + level) / slope) / 2
                if al < turn < ah:
                    most = max(most, level - slope * turn)
                if al < -turn < ah:
                    least = min(least, slope * turn - level)
                ka, shift = scale * scale * slope, 1 - scale + scale * (least + most) / 2
                error = scale * (most - least) / 2 + _OFF
                low = max(1 - scale + scale * low - _OFF, 1 - 2 * scale)
                high = min(1 - scale + scale * high + _OFF, 1.0)
                size = max(-low, high)
            centre = ka * forms[a, CENTRE] + kb * forms[b, CENTRE] + kc * forms[c, CENTRE] + shift
            error += abs(ka) * forms[a, ERROR] + abs(kb) * forms[b, ERROR] + abs(kc) * forms[c, ERROR]
            for j in range(m):
                out[j] = ka * generators[a, j] + kb * generators[b, j] + kc * generators[c, j]
        row, rounding, spread = first + i, 1.01 * errors[i] * size, 0.0
        for j in range(m):
            generators[row, j] = out[j]
            spread += abs(out[j])
        low = max(max(low, centre - error - spread) - rounding, -limits[i])
        high = min(min(high, centre + error + spread) + rounding, limits[i])
        forms[row, CENTRE], forms[row, ERROR] = centre, error + rounding
        forms[row, LOW], forms[row, HIGH] = low, high
        forms[row, SIZE] = max(-low, high) if errors[i] else size


@kernel(error_model="numpy")
def _excess(
    sets: FloatArray, row: int, bounds: FloatArray, box: int, weights: FloatArray, enough: float
) -> float:
    """How far a set sticks out of a box, or ``enough``. Far from 0, a gap counts by its ratio."""
    excess = 0.0
    for unit in range(len(weights)):
        for side in range(2):
            needed, bound = sets[row, unit, side], bounds[box, unit, side]
            gap = needed - bound if side else bound - needed
            if gap > 0:
                excess += weights[unit] * gap / (1 + max(needed * bound, 0.0))
        if excess >= enough:
            break
    return excess


@kernel(error_model="numpy")
def unroll(
    circuit: Circuit,
    rules: Rules,
    boxes: Boxes,
    scratch: Scratch,
    root: FloatArray,
    state: int,
    deepest: int,
    lenient: bool,
) -> tuple[int, int, int]:
    """Follow a box depth first, until each image hardly sticks out of some box.

    At depth ``deepest`` it may stick out by that box's tolerance, or by any amount if ``lenient``. In
    ``edges``, row 0 is the root and ``-2 - r`` stands for row ``r``. Return the rows of the tree, or 0 on
    failure; the number of ``leaves`` that stick out; and the images taken.
    """
    inputs, table, demand, free, weights, visible, floor, ceiling = rules
    forms, generators, held_forms, held_generators, path, misses, leaves, targets, edges, _ = scratch
    bounds, influence, outputs, width = boxes.bounds, scratch.influence, circuit.outputs, len(root)
    for unit in range(width):
        low, high = root[unit, 0], root[unit, 1]
        held_forms[0, unit, CENTRE], held_forms[0, unit, ERROR] = (low + high) / 2, (high - low) / 2
        held_forms[0, unit, LOW], held_forms[0, unit, HIGH] = low, high
    path[0, 0], path[0, 1], path[0, 2] = state, 0, 0
    held_bounds = np.empty((deepest + 1, width, 2))
    depth = images = n_leaves = 0 * deepest  # A literal 0 would make Numba compile _excess twice.
    n_rows = 1
    while depth >= 0:
        symbol = path[depth, 2]
        if symbol == len(inputs):
            depth -= 1
            continue
        path[depth, 2] += 1
        tag = table[path[depth, 0], symbol]
        if free[tag]:
            edges[path[depth, 1], symbol] = FREE
            continue

        # The errors become noise terms. When those are too many, the oldest but the root's join the errors.
        m, block = min(depth + 1, BLOCKS) * width, (1 + (depth - 1) % (BLOCKS - 1) if depth else 0) * width
        for unit in range(width):
            error = held_forms[depth, unit, ERROR]
            for j in range(min(depth, BLOCKS) * width):
                generators[unit, j] = held_generators[depth, unit, j]
            for j in range(block, block + width):
                error += abs(generators[unit, j]) if depth >= BLOCKS else 0.0
                generators[unit, j] = 0.0
            generators[unit, block + unit] = error
            low, high = held_forms[depth, unit, LOW], held_forms[depth, unit, HIGH]
            forms[unit, CENTRE], forms[unit, SIZE] = held_forms[depth, unit, CENTRE], max(-low, high)
            forms[unit, LOW], forms[unit, HIGH] = low, high
        for j in range(inputs.shape[1]):
            x = inputs[symbol, j]
            forms[width + j, CENTRE] = forms[width + j, LOW] = forms[width + j, HIGH] = x
            forms[width + j, SIZE] = abs(x)
        enclose(circuit, forms, generators, m)
        images += 1

        depth += 1
        worst = forms[len(forms) - 1, LOW] if demand[tag] > 0 else -forms[len(forms) - 1, HIGH]
        safe = demand[tag] == 0 or worst > LEAST_MARGIN + _OFF
        for unit in range(width):
            for j in range(5):
                held_forms[depth, unit, j] = forms[outputs[unit], j]
            for j in range(m):
                held_generators[depth, unit, j] = generators[outputs[unit], j]
            low, high = held_forms[depth, unit, LOW], held_forms[depth, unit, HIGH]
            room = _ROOM * (1 + abs(low) + abs(high))
            safe = safe and room < 1e12
            held_bounds[depth, unit, 0] = max(low - room, floor[unit])
            held_bounds[depth, unit, 1] = min(high + room, ceiling[unit])
        nearest, least = -1, np.inf
        for other in range(boxes.first[tag], boxes.last[tag] if safe else 0):
            excess = _excess(held_bounds, depth, bounds, other, weights, least)
            if excess < least:
                nearest, least = other, excess
                if excess == 0:
                    break
        least /= boxes.tolerance[nearest] if nearest >= 0 else 1.0
        path[depth, 0], path[depth, 1], path[depth, 2] = tag, n_rows, 0
        path[depth, 3], path[depth, 4], misses[depth] = nearest, n_leaves, least
        if safe and least > _SLACK and depth < deepest and n_rows < len(edges):
            edges[path[depth - 1, 1], symbol] = -2 - n_rows
            n_rows += 1
            continue

        # The word ends here, unless the set fitted better at a prefix. Then the tree is cut back to that.
        end = depth
        for earlier in range(depth - 1, 0, -1):
            if misses[earlier] < misses[end]:
                end = earlier
        if not (safe and misses[end] <= (1e9 if lenient else 1.0)):
            for j in range(width):
                influence[j] = 0.0
                for earlier in range(1, depth + 1):
                    for unit in range(width):
                        influence[j] += weights[unit] * visible[unit] * abs(held_generators[earlier, unit, j])
            return 0, 0, images
        depth, n_rows, n_leaves = end - 1, path[end, 1], path[end, 4]
        edges[path[depth, 1], path[depth, 2] - 1] = targets[n_leaves, 0] = path[end, 3]
        targets[n_leaves, 1], targets[n_leaves, 2] = path[depth, 1], path[depth, 2] - 1
        for unit in range(width):
            for side in range(2):
                leaves[n_leaves, unit, side] = held_bounds[end, unit, side]
        n_leaves += misses[end] > 0
    return n_rows, n_leaves, images


@kernel(error_model="numpy")
def absorb(rules: Rules, boxes: Boxes, scratch: Scratch, n_leaves: int, source: int) -> None:
    """Grow the boxes to hold the leaves that stuck out. Past its tolerance, a box gets a new neighbour."""
    bounds, tags, first, last, stale, moves, grower, cluster, tolerance, grown = boxes
    leaves, targets, weights = scratch.leaves, scratch.targets, rules.weights
    for leaf in range(n_leaves):
        box, tag = targets[leaf, 0], tags[targets[leaf, 0]]
        excess = _excess(leaves, leaf, bounds, box, weights, np.inf)
        fresh = grown[box, 0] + excess > tolerance[box] and last[tag] < first[tag + 1]
        if fresh:
            cluster[last[tag]], tolerance[last[tag]] = cluster[box], tolerance[box]
            box = scratch.edges[targets[leaf, 1], targets[leaf, 2]] = last[tag]
            last[tag] += 1
        else:
            grown[box, 0] += excess
        if excess > grown[box, 1]:
            grower[box], grown[box, 1] = source, excess
        for unit in range(len(weights)):
            for side in range(2):
                sign = 2 * side - 1
                needed = sign * leaves[leaf, unit, side]
                gap = 0.0 if fresh else needed - sign * bounds[box, unit, side]
                if fresh or gap > 0:
                    # Overshooting, by more each time, ends a slow drift. Far out, a saturated unit can leap.
                    most = needed if needed > 3 else 0.1 * tolerance[box] / weights[unit]
                    beyond = min((gap + 1e-5) * math.exp(0.7 * min(moves[box, unit, side] - 2, 50)), most)
                    bound = sign * (needed + beyond)
                    bounds[box, unit, side] = min(max(bound, rules.floor[unit]), rules.ceiling[unit])
                    moves[box, unit, side] += 1
                    stale[box] = True
