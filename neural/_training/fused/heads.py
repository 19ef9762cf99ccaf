"""The heads and their losses. Each loss is a weighted sum over rows, and the rows lie along the lanes."""

from neural._simd.products import FORWARDS, add_product, clear, dot
from neural._simd.vectors import (
    LANES,
    Matrix,
    Vector,
    absolute,
    add_to,
    at_least,
    below,
    exp,
    inlined,
    load,
    log,
    part,
    sigmoid,
    store,
    total,
    zeros,
)
from neural._training.constants import BINARY, CLASSES, VALUE
from neural._training.fused.layout import Examples, Tape, Tensors


@inlined
def read_out(tape: Tape, net: Tensors, rows: int, outputs: int) -> None:
    """Fill the first rows of ``tape.scores`` from the hidden states."""
    for output in range(outputs):
        for row in range(rows):
            tape.scores[output, row] = dot(net.heads, output, tape.states, row) + net.head_biases[0, output]


@part
def start_backward(tape: Tape, net: Tensors, gradient: Tensors, examples: Examples, rows: int) -> float:
    """Return the loss of a group, add its heads' gradients, and set ``tape.d_states`` to its direct part."""
    scores, outputs, p = tape.scores, len(net.heads), tape.pitch
    clear(tape.d_states, rows)
    sums = zeros()
    for head in range(len(examples.losses)):
        kind = examples.losses[head]
        first, last = examples.first_outputs[head], examples.first_outputs[head + 1]
        if first == last:
            sums += _spread(tape, net.centres, gradient.centres, head, rows)
        for row in range(0, rows if first < last else 0, LANES):
            target, weight = load(tape.targets, head, row), load(tape.weights, head, row)
            score = load(scores, first, row)
            if kind == BINARY:
                sums += weight * (
                    at_least(score, 0.0) - target * score + log(1.0 + exp(0.0 - absolute(score)))
                )
                store(scores, first, row, weight * (sigmoid(score) - target))
            elif kind == VALUE:
                sums += weight * (score - target) * (score - target)
                store(scores, first, row, 2.0 * weight * (score - target))
            elif kind == CLASSES:
                sums += _cross_entropy(scores, first, last, row, target, weight)
            for output in range(first, last):
                gradient.head_biases[0, output] += total(load(scores, output, row))
    add_product(gradient.heads[:, :p], scores[:, :rows], tape.states[:, :p], rows, FORWARDS)
    add_product(tape.d_states[:rows, :p], scores[:, :rows].T, net.heads[:, :p], outputs, FORWARDS)
    return total(sums)  # type: ignore[no-any-return]


@inlined
def _cross_entropy(scores: Matrix, first: int, last: int, row: int, target: Vector, weight: Vector) -> Vector:
    largest = load(scores, first, row)
    for output in range(first + 1, last):
        largest = at_least(largest, load(scores, output, row))
    mass = chosen = zeros()
    for output in range(first, last):
        score = load(scores, output, row) - largest
        chosen += score * below(absolute(target - (output - first)), 0.5)
        share = exp(score)
        mass += share
        store(scores, output, row, share)
    for output in range(first, last):
        wanted = below(absolute(target - (output - first)), 0.5)
        store(scores, output, row, weight * (load(scores, output, row) / mass - wanted))
    return weight * (log(mass) - chosen)


@inlined
def _spread(tape: Tape, centres: Matrix, d_centres: Matrix, head: int, rows: int) -> Vector:
    """The squared distance of each state from the centre of its cluster."""
    sums = zeros()
    for row in range(rows):
        cluster, weight = int(tape.targets[head, row]), tape.weights[head, row]
        for j in range(0, centres.shape[1], LANES):
            offset = load(tape.states, row, j) - load(centres, cluster, j)
            sums += weight * offset * offset
            add_to(tape.d_states, row, j, offset * weight * 2.0)
            add_to(d_centres, cluster, j, offset * weight * -2.0)
    return sums
