"""Each cell's own arithmetic, for one vector of units of one word at one step.

In ``forward``, ``gates[row]`` holds ``v = recurrent · h``. The cell writes the new state to ``states[to]``
and leaves in ``gates[row]`` what it will need later. In ``backward``, ``d_states[to]`` is complete. The
cell replaces ``gates[row]`` by the gradient of ``v``, adds the gradients of the table and of its gains,
and adds to ``d_states[row]`` what reaches the old state other than through ``v``.

``j`` is the first of the units, and ``p`` the distance between blocks.
"""

from neural._simd.vectors import (
    LANES,
    Matrix,
    Vector,
    add_to,
    below,
    flush,
    inlined,
    lane_numbers,
    load,
    sigmoid,
    store,
    tanh,
)
from neural._training.fused.layout import ELMAN, GRU, LSTM, O2RNN, Tape

TINY = 1e-18


@inlined
def forward(tape: Tape, gains: Matrix, first: int, width: int) -> None:
    """One step of the ``width`` words whose rows start at ``first``."""
    table, gates, states, p = tape.table, tape.gates, tape.states, tape.pitch
    for row in range(first, first + width):
        symbol, to = tape.symbols[row], row + width
        for j in range(0, p, LANES):
            v = load(gates, row, j)
            if tape.cell == O2RNN:
                # σ(0) is not 0, so the padding has to be switched off.
                h = sigmoid(v + load(gains, 0, j)) * below(lane_numbers(), tape.hidden - j)
            elif tape.cell == ELMAN:
                h = tanh(load(table, symbol, j) + v)
            elif tape.cell == LSTM:
                h = _lstm(table, symbol, gates, states, row, to, j, p)
            elif tape.cell == GRU:
                h = _gru(table, symbol, gains, gates, load(states, row, j), row, j, p)
            else:
                u = load(table, symbol, j)
                slope = load(gains, 0, j) * u + load(gains, 2, j)
                h = tanh(slope * v + load(gains, 1, j) * u + load(gains, 3, j))
            store(states, to, j, h)


@inlined
def backward(tape: Tape, gains: Matrix, d_gains: Matrix, first: int, width: int) -> None:
    """Undo ``forward`` with the same arguments."""
    d_table, gates, states, d_states, p = tape.d_table, tape.gates, tape.states, tape.d_states, tape.pitch
    for row in range(first, first + width):
        symbol, to = tape.symbols[row], row + width
        for j in range(0, p, LANES):
            h, d_h = load(states, to, j), flush(load(d_states, to, j), TINY)
            if tape.cell == O2RNN:
                d_sum = d_h * h * (1.0 - h)
                store(gates, row, j, d_sum)
                add_to(d_gains, 0, j, d_sum)
            elif tape.cell == ELMAN:
                _sum_back(d_table, symbol, gates, row, j, d_h * (1.0 - h * h))
            elif tape.cell == LSTM:
                _lstm_back(d_table, symbol, gates, states, d_states, d_h, row, to, j, p)
            elif tape.cell == GRU:
                _gru_back(d_table, symbol, d_gains, gates, states, d_states, d_h, row, j, p)
            else:
                u, d_sum = load(tape.table, symbol, j), d_h * (1.0 - h * h)
                _mirnn_back(d_table, symbol, gains, d_gains, gates, u, d_sum, row, j)


@inlined
def _sum_back(d_table: Matrix, symbol: int, gates: Matrix, row: int, j: int, d_sum: Vector) -> None:
    """Hand the gradient of ``u + v`` to both terms."""
    store(gates, row, j, d_sum)
    add_to(d_table, symbol, j, d_sum)


@inlined
def _lstm(
    table: Matrix, symbol: int, gates: Matrix, states: Matrix, row: int, to: int, j: int, p: int
) -> Vector:
    i = sigmoid(load(table, symbol, j) + load(gates, row, j))
    f = sigmoid(load(table, symbol, p + j) + load(gates, row, p + j))
    g = tanh(load(table, symbol, 2 * p + j) + load(gates, row, 2 * p + j))
    o = sigmoid(load(table, symbol, 3 * p + j) + load(gates, row, 3 * p + j))
    c = flush(f * load(states, row, p + j) + i * g, TINY)
    store(gates, row, j, i)
    store(gates, row, p + j, f)
    store(gates, row, 2 * p + j, g)
    store(gates, row, 3 * p + j, o)
    store(states, to, p + j, c)
    return o * tanh(c)


@inlined
def _lstm_back(
    d_table: Matrix,
    symbol: int,
    gates: Matrix,
    states: Matrix,
    d_states: Matrix,
    d_h: Vector,
    row: int,
    to: int,
    j: int,
    p: int,
) -> None:
    i, f = load(gates, row, j), load(gates, row, p + j)
    g, o = load(gates, row, 2 * p + j), load(gates, row, 3 * p + j)
    squashed = tanh(load(states, to, p + j))
    d_c = flush(load(d_states, to, p + j) + d_h * o * (1.0 - squashed * squashed), TINY)
    add_to(d_states, row, p + j, d_c * f)
    _sum_back(d_table, symbol, gates, row, j, d_c * g * i * (1.0 - i))
    _sum_back(d_table, symbol, gates, row, p + j, d_c * load(states, row, p + j) * f * (1.0 - f))
    _sum_back(d_table, symbol, gates, row, 2 * p + j, d_c * i * (1.0 - g * g))
    _sum_back(d_table, symbol, gates, row, 3 * p + j, d_h * squashed * o * (1.0 - o))


@inlined
def _gru(
    table: Matrix, symbol: int, bias: Matrix, gates: Matrix, h: Vector, row: int, j: int, p: int
) -> Vector:
    r = sigmoid(load(table, symbol, j) + load(gates, row, j) + load(bias, 0, j))
    z = sigmoid(load(table, symbol, p + j) + load(gates, row, p + j) + load(bias, 1, j))
    v_n = load(gates, row, 2 * p + j) + load(bias, 2, j)
    n = tanh(load(table, symbol, 2 * p + j) + r * v_n)
    store(gates, row, j, r)
    store(gates, row, p + j, z)
    store(gates, row, 2 * p + j, v_n)
    store(gates, row, 3 * p + j, n)
    return n + z * (h - n)


@inlined
def _gru_back(
    d_table: Matrix,
    symbol: int,
    d_bias: Matrix,
    gates: Matrix,
    states: Matrix,
    d_states: Matrix,
    d_h: Vector,
    row: int,
    j: int,
    p: int,
) -> None:
    r, z = load(gates, row, j), load(gates, row, p + j)
    v_n, n = load(gates, row, 2 * p + j), load(gates, row, 3 * p + j)
    add_to(d_states, row, j, d_h * z)
    d_n = flush(d_h * (1.0 - z) * (1.0 - n * n), TINY)
    d_z = d_h * (load(states, row, j) - n) * z * (1.0 - z)
    d_r = d_n * v_n * r * (1.0 - r)
    _sum_back(d_table, symbol, gates, row, j, d_r)
    _sum_back(d_table, symbol, gates, row, p + j, d_z)
    add_to(d_table, symbol, 2 * p + j, d_n)
    store(gates, row, 2 * p + j, d_n * r)
    add_to(d_bias, 0, j, d_r)
    add_to(d_bias, 1, j, d_z)
    add_to(d_bias, 2, j, d_n * r)


@inlined
def _mirnn_back(
    d_table: Matrix,
    symbol: int,
    gains: Matrix,
    d_gains: Matrix,
    gates: Matrix,
    u: Vector,
    d_sum: Vector,
    row: int,
    j: int,
) -> None:
    v, alpha = load(gates, row, j), load(gains, 0, j)
    store(gates, row, j, d_sum * (alpha * u + load(gains, 2, j)))
    add_to(d_table, symbol, j, d_sum * (alpha * v + load(gains, 1, j)))
    add_to(d_gains, 0, j, d_sum * u * v)
    add_to(d_gains, 1, j, d_sum * u)
    add_to(d_gains, 2, j, d_sum * v)
    add_to(d_gains, 3, j, d_sum)
