"""One step of the network on many single states at once, in arithmetic that is only close to its own."""

import numpy as np

from automata._shared.arrays import FloatArray, IntArray
from automata._shared.jit import kernel
from extract._prover.circuit import ADD, EQUAL, LESS, MAXIMUM, MIX, PRODUCT, SIGMOID, SUM, WHERE

LANES = 32

_LARGEST = 1e15  # Values are cut off here, so that no product overflows.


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
        elif operation == ADD:
            for lane in range(rows.shape[1]):
                out[lane] = rows[a, lane] + rows[b, lane]
        elif operation == MAXIMUM:
            for lane in range(rows.shape[1]):
                out[lane] = max(rows[a, lane], rows[b, lane])
        elif operation in (LESS, EQUAL):
            for lane in range(rows.shape[1]):
                out[lane] = (
                    rows[a, lane] < rows[b, lane] if operation == LESS else rows[a, lane] == rows[b, lane]
                )
        elif operation == WHERE:
            for lane in range(rows.shape[1]):
                out[lane] = rows[b, lane] if rows[a, lane] != 0 else rows[c, lane]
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
            rows[first + i, lane] = min(max(out[lane], single(-_LARGEST)), single(_LARGEST))
