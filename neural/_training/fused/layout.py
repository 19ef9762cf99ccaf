"""Where each number lives.

Each block of ``hidden`` units is padded with zeros to ``pitch``, a whole number of vectors. All the
parameters lie in one flat array, so that the optimizer is one loop; the padding's gradient is always 0.

The kernel takes the words of a batch a few at a time, longest first, and pads such a *group* to a
rectangle. Row ``t * width + w`` of the tape belongs to word ``w`` after ``t`` symbols. Past a word's end
every loss has weight 0, so those rows add nothing to any gradient.
"""

from typing import NamedTuple

from automata._shared.arrays import IntArray
from neural._simd.vectors import Matrix

ELMAN, LSTM, GRU, O2RNN, MIRNN = range(5)
GROUP = 8


class Tensors(NamedTuple):
    """The parameters, or their gradients. A tensor that a model lacks has no rows."""

    flat: Matrix  # [1, everything below]
    embedding: Matrix  # [symbols, inputs]
    weight_in: Matrix  # [inputs, columns of the table]
    biases: Matrix  # Each row is added to every row of the table.
    weight_hidden: Matrix  # [hidden, blocks * pitch]
    gains: Matrix  # [any, pitch]: the vectors that a cell's own arithmetic reads.
    heads: Matrix  # [outputs of all heads, pitch]
    head_biases: Matrix  # [1, outputs of all heads]
    centres: Matrix  # [clusters, width of a state]


class Tape(NamedTuple):
    """What the passes compute. A name that starts with ``d_`` is the gradient of the loss."""

    cell: int
    hidden: int
    pitch: int
    n_inputs: int
    start: Matrix  # [1, width of a state]: h, and then an LSTM's c.
    table: Matrix  # What each symbol contributes: a vector u, or for an O2RNN a whole matrix.
    d_table: Matrix
    recurrent: Matrix  # weight_hidden, or for an O2RNN the table's matrices one above another.
    d_recurrent: Matrix
    transposed: Matrix  # Each matrix of ``recurrent``, transposed.
    symbols: IntArray  # The symbol that each row reads next.
    states: Matrix
    d_states: Matrix
    gates: Matrix  # First v = recurrent · h, then what the cell saves, and at last the gradient of v.
    scores: Matrix  # [outputs, rows]: first the heads' outputs, then their gradients.
    targets: Matrix  # [heads, rows]
    weights: Matrix  # [heads, rows]


class Examples(NamedTuple):
    """Words as in ``Words``, with each head's target and weight at each prefix as in ``DFA.trace``."""

    symbols: IntArray
    offsets: IntArray
    targets: Matrix
    weights: Matrix
    losses: IntArray  # Each head's kind of loss.
    first_outputs: IntArray  # Each head's first row in ``Tensors.heads``, and the end of the last.


class Optimizer(NamedTuple):
    """Adam, or SGD if ``squares`` has no rows."""

    momentum: float
    square_decay: float
    clip: float
    means: Matrix
    squares: Matrix
