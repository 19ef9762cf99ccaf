"""Matrix products on small padded matrices, where a call to BLAS would cost more than the arithmetic."""

import numpy as np

from automata._shared.arrays import IntArray
from neural._simd.vectors import (
    LANES,
    WIDE,
    Matrix,
    Vector,
    add_to,
    element,
    inlined,
    load,
    load_like,
    part,
    store,
    total,
    wide_zeros,
    zeros,
)

# Not Python's False, for which Numba would compile ``add_product`` a second time.
FORWARDS = np.False_


@part
def clear(out: Matrix, rows: int) -> None:
    for row in range(rows):
        for column in range(0, out.shape[1], LANES):
            store(out, row, column, zeros())


@part
def add_product(out: Matrix, left: Matrix, right: Matrix, live: int, backwards: bool | np.bool_) -> None:
    """``out += left @ right``, where ``left`` is one block of ``live`` columns, or several padded ones.

    ``backwards`` reads ``right`` from its other end. If steps alternate, a matrix a little too large for
    the cache begins each with the part that is still there.
    """
    panels, pitch = out.shape[1] // WIDE, (live + LANES - 1) // LANES * LANES
    first, stride = (max(left.shape[1] - pitch, 0), -pitch) if backwards else (0, pitch)
    for panel in range(panels):
        column = WIDE * (panels - 1 - panel if backwards else panel)
        _add_panel(out, left, right, column, wide_zeros(), first, stride, live)
    for column in range(WIDE * panels, out.shape[1], LANES):
        _add_panel(out, left, right, column, zeros(), first, stride, live)


@inlined
def _add_panel(
    out: Matrix, left: Matrix, right: Matrix, column: int, zero: Vector, first: int, stride: int, live: int
) -> None:
    """One vector's width of the product. Four rows share each load from ``right``, and stay in registers."""
    fours = out.shape[0] // 4 * 4
    for row in range(0, fours, 4):
        a = b = c = d = zero
        block = first
        while 0 <= block < left.shape[1]:
            for k in range(block, block + live):
                factor = load_like(right, k, column, zero)
                a += element(left, row, k) * factor
                b += element(left, row + 1, k) * factor
                c += element(left, row + 2, k) * factor
                d += element(left, row + 3, k) * factor
            block += stride
        add_to(out, row, column, a)
        add_to(out, row + 1, column, b)
        add_to(out, row + 2, column, c)
        add_to(out, row + 3, column, d)
    for row in range(fours, out.shape[0]):
        a, block = zero, first
        while 0 <= block < left.shape[1]:
            for k in range(block, block + live):
                a += element(left, row, k) * load_like(right, k, column, zero)
            block += stride
        add_to(out, row, column, a)


@part
def add_product_by_symbol(
    out: Matrix,
    left: Matrix,
    matrices: Matrix,
    symbols: IntArray,
    first: int,
    last: int,
    live: int,
    pitch: int,
) -> None:
    """``out[r] += left[r, :live] @ matrix`` for some rows, where ``symbols[r]`` picks the matrix.

    A matrix starts at every ``pitch`` rows of ``matrices``. Four rows go together, so that none waits for
    its own last sum. Where fewer are left, the last is computed more than once.
    """
    for r0 in range(first, last, 4):
        r1, r2, r3 = min(r0 + 1, last - 1), min(r0 + 2, last - 1), min(r0 + 3, last - 1)
        m0, m1, m2, m3 = symbols[r0] * pitch, symbols[r1] * pitch, symbols[r2] * pitch, symbols[r3] * pitch
        for column in range(0, matrices.shape[1], LANES):
            a, b = load(out, r0, column), load(out, r1, column)
            c, d = load(out, r2, column), load(out, r3, column)
            for k in range(live):
                a += element(left, r0, k) * load(matrices, m0 + k, column)
                b += element(left, r1, k) * load(matrices, m1 + k, column)
                c += element(left, r2, k) * load(matrices, m2 + k, column)
                d += element(left, r3, k) * load(matrices, m3 + k, column)
            store(out, r0, column, a)
            store(out, r1, column, b)
            store(out, r2, column, c)
            store(out, r3, column, d)


@part
def add_outer_by_symbol(
    matrices: Matrix, left: Matrix, right: Matrix, symbols: IntArray, rows: int, live: int
) -> None:
    """Add the outer product of ``left[r, :live]`` and ``right[r]`` to the matrix of ``symbols[r]``."""
    for row in range(rows):
        top = symbols[row] * live
        for column in range(0, matrices.shape[1], LANES):
            factor = load(right, row, column)
            for k in range(live):
                add_to(matrices, top + k, column, element(left, row, k) * factor)


@inlined
def dot(left: Matrix, i: int, right: Matrix, j: int) -> float:
    """``left[i] @ right[j]``, over the columns of ``left``."""
    sums = zeros()
    for column in range(0, left.shape[1], LANES):
        sums += load(left, i, column) * load(right, j, column)
    return total(sums)  # type: ignore[no-any-return]
