"""One step of the network on a set of states, which is a zonotope cut by a box.

Each value has a ``form`` (centre, an independent error, lower and upper bounds, and the magnitude of its
terms) and a row of ``generators``, its coefficients on noise terms that all values share. The formulas are
the checker's, but these are fast and prove nothing.
"""

import math

import numpy as np

from automata._shared.arrays import FloatArray
from automata._shared.jit import kernel
from extract._checker.rounding import SQUASH_ERROR
from extract._prover.circuit import MIX, PRODUCT, RELU, SIGMOID, SUM, Circuit

CENTRE, ERROR, LOW, HIGH, SIZE = range(5)
SQUASH_BOUND = 1.01 * SQUASH_ERROR  # Errors are overrated by 1%, so that the checker will agree.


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
                error = scale * (most - least) / 2 + SQUASH_BOUND
                low = max(1 - scale + scale * low - SQUASH_BOUND, 1 - 2 * scale)
                high = min(1 - scale + scale * high + SQUASH_BOUND, 1.0)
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
