"""The prover's kernels: follow a box along every word until it lands inside a box again.

A set of states is a zonotope cut by a box. Each value has a ``form`` (centre, an independent error, lower and
upper bounds, and the magnitude of its terms) and a row of ``generators``, its coefficients on noise terms
that all values share. The formulas are the checker's, but these are fast and prove nothing.
"""

import math
from typing import NamedTuple

import numpy as np

from automata._arrays import FloatArray, IntArray
from automata._jit import kernel
from extract._arithmetic import HUGE, SQUASH_ERROR
from extract._certificate import BLOCKS, FREE
from extract._circuit import MIX, PRODUCT, RELU, SIGMOID, SUM, Circuit

CENTRE, ERROR, LOW, HIGH, SIZE = range(5)

# The prover leaves this much room, relative to a bound, so that the checker's rounding cannot matter.
_ROOM = 1e-8


class Boxes(NamedTuple):
    """Candidate boxes, sorted by DFA state; those of state ``q`` are ``first[q]`` to ``first[q + 1]``.

    Row ``n`` of ``bounds`` and ``tags``, after the last box, is the start.
    """

    bounds: FloatArray  # [box, unit, lower or upper]
    tags: IntArray
    first: IntArray
    status: IntArray
    growths: IntArray
    grower: IntArray
    blame: FloatArray


UNUSED, WAITING, CLOSED, FAILED = range(4)


class Rules(NamedTuple):
    """``weights`` say how much each unit matters, and no unit leaves ``floor`` and ``ceiling``."""

    inputs: FloatArray
    table: IntArray
    demand: IntArray
    free: IntArray
    weights: FloatArray
    floor: FloatArray
    ceiling: FloatArray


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
                error = scale * (most - least) / 2 + SQUASH_ERROR
                low = max(1 - scale + scale * low - SQUASH_ERROR, 1 - 2 * scale)
                high = min(1 - scale + scale * high + SQUASH_ERROR, 1.0)
                size = max(-low, high)
            centre = ka * forms[a, CENTRE] + kb * forms[b, CENTRE] + kc * forms[c, CENTRE] + shift
            error += abs(ka) * forms[a, ERROR] + abs(kb) * forms[b, ERROR] + abs(kc) * forms[c, ERROR]
            for j in range(m):
                out[j] = ka * generators[a, j] + kb * generators[b, j] + kc * generators[c, j]
        row, rounding, spread = first + i, errors[i] * size, 0.0
        for j in range(m):
            generators[row, j] = out[j]
            spread += abs(out[j])
        low = max(max(low, centre - error - spread) - rounding, -limits[i])
        high = min(min(high, centre + error + spread) + rounding, limits[i])
        forms[row, CENTRE], forms[row, ERROR] = centre, error + rounding
        forms[row, LOW], forms[row, HIGH] = low, high
        forms[row, SIZE] = max(-low, high) if errors[i] else size


@kernel(error_model="numpy")
def unroll(
    circuit: Circuit,
    rules: Rules,
    boxes: Boxes,
    box: int,
    deepest: int,
    slack: float,
    reach: float,
    edges: IntArray,
    leaves: FloatArray,
    used: int,
) -> tuple[int, int]:
    """Follow one box depth first, and write its tree into ``edges``, with new rows from ``used`` on.

    Where the set sticks out of the nearest box by less than ``slack``, or at depth ``deepest`` by less than
    ``reach``, that box grows. Return the rows in use, or -1 on failure, and the work done.
    """
    bounds, tags, first, status, growths, grower, blame = boxes
    inputs, table, demand, free, weights, floor, ceiling = rules
    width, outputs = bounds.shape[1], circuit.outputs
    n_rows = width + inputs.shape[1] + 1 + len(circuit.code)
    forms, generators = np.empty((n_rows, 5)), np.empty((n_rows, BLOCKS * width))
    held_forms = np.empty((deepest, width, 5))
    held_generators = np.empty((deepest, width, BLOCKS * width))
    path = np.empty((deepest, 3), np.int64)  # The DFA's state, the row of the tree, the next symbol.
    for row in range(width, n_rows - len(circuit.code)):
        for j in range(5):
            forms[row, j] = 0.0 if j == ERROR else 1.0
        for j in range(BLOCKS * width):
            generators[row, j] = 0.0
    for unit in range(width):
        low, high = bounds[box, unit, 0], bounds[box, unit, 1]
        held_forms[0, unit, CENTRE], held_forms[0, unit, ERROR] = (low + high) / 2, (high - low) / 2
        held_forms[0, unit, LOW], held_forms[0, unit, HIGH] = low, high
    path[0, 0], path[0, 1], path[0, 2] = tags[box], box, 0
    depth = work = n_leaves = 0
    targets = np.empty(len(leaves), np.int64)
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

        # The errors become noise terms. When those are too many, the oldest but the box's own join them.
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
            forms[unit, CENTRE], forms[unit, ERROR] = held_forms[depth, unit, CENTRE], 0.0
            forms[unit, LOW], forms[unit, HIGH], forms[unit, SIZE] = low, high, max(-low, high)
        for j in range(inputs.shape[1]):
            x = inputs[symbol, j]
            forms[width + j, CENTRE], forms[width + j, LOW], forms[width + j, HIGH] = x, x, x
            forms[width + j, SIZE] = abs(x)
        enclose(circuit, forms, generators, m)
        work += 1

        worst = forms[n_rows - 1, LOW] if demand[tag] > 0 else -forms[n_rows - 1, HIGH]
        if (demand[tag] and not worst > 2 * SQUASH_ERROR) or n_leaves == len(leaves) or used == len(edges):
            return -1, work
        for unit in range(width):
            low, high = forms[outputs[unit], LOW], forms[outputs[unit], HIGH]
            room = _ROOM * (1 + abs(low) + abs(high))
            if not room < math.sqrt(HUGE) * _ROOM:
                return -1, work
            leaves[n_leaves, unit, 0] = max(low - room, floor[unit])
            leaves[n_leaves, unit, 1] = min(high + room, ceiling[unit])
        nearest, least = -1, np.inf
        for other in range(first[tag], first[tag + 1]):
            excess = 0.0
            for unit in range(width):
                low, high = leaves[n_leaves, unit, 0], leaves[n_leaves, unit, 1]
                under, over = bounds[other, unit, 0], bounds[other, unit, 1]
                if low < under:
                    excess += weights[unit] * (under - low) / (1 + max(abs(low), abs(under)) ** 2)
                if high > over:
                    excess += weights[unit] * (high - over) / (1 + max(abs(high), abs(over)) ** 2)
                if excess >= least:
                    break
            if excess < least:
                nearest, least = other, excess
                if excess == 0:
                    break
        if least <= slack or (depth + 1 == deepest and least <= reach):
            edges[path[depth, 1], symbol] = nearest
            if least > 0 or status[nearest] == UNUSED:
                targets[n_leaves] = nearest
                n_leaves += 1
                blame[box] += least
        elif depth + 1 == deepest:
            return -1, work
        else:
            edges[path[depth, 1], symbol] = used
            depth += 1
            path[depth, 0], path[depth, 1], path[depth, 2] = tag, used, 0
            used += 1
            for unit in range(width):
                for j in range(5):
                    held_forms[depth, unit, j] = forms[outputs[unit], j]
                for j in range(m):
                    held_generators[depth, unit, j] = generators[outputs[unit], j]

    status[box] = CLOSED
    for leaf in range(n_leaves):
        other, grown = targets[leaf], False
        # Overshooting, by more each time, makes a slow drift converge.
        overshoot = 0.25 * (1 + growths[other]) ** 2 / 4
        for unit in range(width):
            under = bounds[other, unit, 0] - leaves[leaf, unit, 0]
            over = leaves[leaf, unit, 1] - bounds[other, unit, 1]
            if under > 0:
                bounds[other, unit, 0] = max(leaves[leaf, unit, 0] - overshoot * under, floor[unit])
            if over > 0:
                bounds[other, unit, 1] = min(leaves[leaf, unit, 1] + overshoot * over, ceiling[unit])
            grown = grown or under > 0 or over > 0
        if grown:
            grower[other] = box
        if status[other] == UNUSED or (grown and status[other] == CLOSED):
            growths[other] += status[other] == CLOSED
            status[other] = WAITING
    return used, work
