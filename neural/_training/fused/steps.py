"""The loop that all cells share: over optimizer steps, the groups of a batch, and time."""

import math

from automata._shared.arrays import FloatArray, IntArray
from automata._shared.jit import kernel
from neural._simd.products import (
    FORWARDS,
    add_outer_by_symbol,
    add_product,
    add_product_by_symbol,
    clear,
    dot,
)
from neural._simd.vectors import (
    LANES,
    PLAIN,
    add_to,
    copy_transposed,
    flush,
    load,
    part,
    square_root,
    store,
    total,
    zeros,
)
from neural._training.constants import ADAM_EPSILON, CLIP_EPSILON
from neural._training.fused import cells, heads
from neural._training.fused.layout import GROUP, O2RNN, Examples, Optimizer, Tape, Tensors


@kernel(**PLAIN)
def run(
    tape: Tape,
    net: Tensors,
    gradient: Tensors,
    optimizer: Optimizer,
    examples: Examples,
    order: IntArray,
    cuts: IntArray,
    rates: FloatArray,
    steps_before: int,
    out: FloatArray,
) -> None:
    """Take one optimizer step for each rate, and put each step's loss in ``out``.

    Batch ``i`` is the words ``order[cuts[i]:cuts[i + 1]]``, longest first. With no rates nothing is
    learned, and ``out`` gets the logits of each prefix of those words. One kernel does both jobs because a
    second would compile the forward pass again.
    """
    learning, logits = len(rates) > 0, examples.first_outputs[1]
    for batch in range(len(cuts) - 1):
        _tabulate(tape, net, learning)
        if learning:
            clear(gradient.flat, len(gradient.flat))
            clear(tape.d_table, len(tape.d_table))
            out[batch] = 0.0
        at, end = cuts[batch], cuts[batch + 1]
        while at < end:
            length = examples.offsets[order[at] + 1] - examples.offsets[order[at]]
            width = min(GROUP, end - at, len(tape.states) // (length + 1))
            rows = width * (length + 1)
            _gather(tape, examples, order[at : at + width], rows, 1.0 / (end - cuts[batch]))
            _forward(tape, net, width, length)
            heads.read_out(tape, net, rows, len(net.heads) if learning else logits)
            if learning:
                out[batch] += heads.start_backward(tape, net, gradient, examples, rows)
                _backward(tape, net, gradient, width, length)
            else:
                for w in range(width):
                    word = order[at + w]
                    for t in range(examples.offsets[word + 1] - examples.offsets[word] + 1):
                        prefix = examples.offsets[word] + word + t
                        for logit in range(logits):
                            out[prefix * logits + logit] = tape.scores[logit, t * width + w]
            at += width
        if learning:
            _tabulate_back(tape, net, gradient)
            _update(net, gradient, optimizer, rates[batch], steps_before + batch + 1)


@part
def _tabulate(tape: Tape, net: Tensors, learning: bool) -> None:
    """Apply the input weights to each symbol once, so that a step only looks up a row."""
    table, n = tape.table, tape.n_inputs
    for symbol in range(len(table)):
        for j in range(0, table.shape[1], LANES):
            entry = zeros() if len(net.embedding) else load(net.weight_in, symbol, j)
            for bias in range(len(net.biases)):
                entry += load(net.biases, bias, j)
            store(table, symbol, j, entry)
    if len(net.embedding):
        add_product(
            table[:, : table.shape[1]], net.embedding[:, :n], net.weight_in[:, : table.shape[1]], n, FORWARDS
        )
    h, columns = tape.hidden, tape.recurrent.shape[1]
    for matrix in range(len(tape.recurrent) // h if learning else 0):
        for k in range(0, h, LANES):
            for j in range(0, columns, LANES):
                copy_transposed(
                    tape.transposed[matrix * columns + j :, k:], tape.recurrent[matrix * h + k :, j:], h - k
                )


@part
def _tabulate_back(tape: Tape, net: Tensors, gradient: Tensors) -> None:
    d_table, n, k = tape.d_table, tape.n_inputs, len(tape.d_table)
    for symbol in range(k):
        for j in range(0, d_table.shape[1], LANES):
            for bias in range(len(net.biases)):
                add_to(gradient.biases, bias, j, load(d_table, symbol, j))
            if not len(net.embedding):
                store(gradient.weight_in, symbol, j, load(d_table, symbol, j))
    if len(net.embedding):
        columns = d_table.shape[1]
        add_product(
            gradient.weight_in[:, :columns], net.embedding[:, :n].T, d_table[:, :columns], k, FORWARDS
        )
        for symbol in range(k):
            for i in range(n):
                gradient.embedding[symbol, i] = dot(d_table, symbol, net.weight_in, i)


@part
def _gather(tape: Tape, examples: Examples, words: IntArray, rows: int, scale: float) -> None:
    """Lay a group's symbols, targets and weights along the rows of the tape."""
    width = len(words)
    for row in range(rows):
        tape.symbols[row] = 0
    for head in range(len(examples.losses)):
        for row in range(0, rows, LANES):
            store(tape.weights, head, row, zeros())
            store(tape.targets, head, row, zeros())
    for w in range(width):
        start = examples.offsets[words[w]]
        length = examples.offsets[words[w] + 1] - start
        for t in range(length):
            tape.symbols[t * width + w] = examples.symbols[start + t]
        for head in range(len(examples.losses)):
            for t in range(length + 1):
                tape.targets[head, t * width + w] = examples.targets[head, start + words[w] + t]
                tape.weights[head, t * width + w] = examples.weights[head, start + words[w] + t] * scale


@part
def _forward(tape: Tape, net: Tensors, width: int, length: int) -> None:
    states, gates, h, columns = tape.states, tape.gates, tape.hidden, tape.recurrent.shape[1]
    for w in range(width):
        for j in range(0, states.shape[1], LANES):
            store(states, w, j, load(tape.start, 0, j))
    for t in range(length):
        first, last = t * width, (t + 1) * width
        for row in range(first, last):
            for j in range(0, columns, LANES):
                store(gates, row, j, zeros())
        if tape.cell == O2RNN:
            add_product_by_symbol(gates, states, tape.recurrent, tape.symbols, first, last, h, h)
        else:
            add_product(
                gates[first:last, :columns],
                states[first:last, :h],
                tape.recurrent[:, :columns],
                h,
                t % 2 == 1,
            )
        cells.forward(tape, net.gains, first, width)


@part
def _backward(tape: Tape, net: Tensors, gradient: Tensors, width: int, length: int) -> None:
    d_states, gates = tape.d_states, tape.gates
    h, p, columns = tape.hidden, tape.pitch, tape.recurrent.shape[1]
    for t in range(length - 1, -1, -1):
        first, last = t * width, (t + 1) * width
        cells.backward(tape, net.gains, gradient.gains, first, width)
        if tape.cell == O2RNN:
            add_product_by_symbol(d_states, gates, tape.transposed, tape.symbols, first, last, h, p)
        else:
            add_product(
                d_states[first:last, :p], gates[first:last, :columns], tape.transposed[:, :p], h, t % 2 == 1
            )
    steps = length * width
    if tape.cell == O2RNN:
        add_outer_by_symbol(tape.d_recurrent, tape.states, gates, tape.symbols, steps, h)
    else:
        add_product(
            tape.d_recurrent[:, :columns], tape.states[:steps, :h].T, gates[:, :columns], steps, FORWARDS
        )


@part
def _update(net: Tensors, gradient: Tensors, optimizer: Optimizer, rate: float, step: int) -> None:
    """One step of torch's Adam or SGD, after torch's clipping of the gradient's norm."""
    means, squares = optimizer.means, optimizer.squares
    momentum, decay = optimizer.momentum, optimizer.square_decay
    size, scale = net.flat.shape[1], 1.0
    if optimizer.clip < math.inf:
        sums = zeros()
        for j in range(0, size, LANES):
            g = flush(load(gradient.flat, 0, j), 1e-15)
            sums += g * g
        scale = min(1.0, optimizer.clip / (math.sqrt(total(sums)) + CLIP_EPSILON))
    if len(squares):
        rate /= 1.0 - math.pow(momentum, float(step))
    unbias = 1.0 / (1.0 - math.pow(decay, float(step)))
    for j in range(0, size, LANES):
        move = flush(load(gradient.flat, 0, j) * scale, 1e-15)
        if len(squares):
            mean = flush(momentum * load(means, 0, j) + (1.0 - momentum) * move, 1e-30)
            square = flush(decay * load(squares, 0, j) + (1.0 - decay) * move * move, 1e-30)
            store(means, 0, j, mean)
            store(squares, 0, j, square)
            move = mean / (square_root(square * unbias) + ADAM_EPSILON)
        elif momentum > 0.0:
            move = flush(momentum * load(means, 0, j) + move, 1e-30)
            store(means, 0, j, move)
        store(net.flat, 0, j, load(net.flat, 0, j) - rate * move)
