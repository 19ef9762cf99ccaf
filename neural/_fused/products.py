"""Matrix products on small padded matrices, where a call to BLAS would cost more than the arithmetic."""

from automata._arrays import IntArray
from neural._fused.layout import Matrix
from neural._fused.vectors import (
    LANES,
    WIDE,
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


@part
def clear(out: Matrix, rows: int) -> None:
    for row in range(rows):
        for column in range(0, out.shape[1], LANES):
            store(out, row, column, zeros())


@part
def add_product(out: Matrix, left: Matrix, right: Matrix, live: int, pitch: int) -> None:
    """``out += left @ right``, using only the first ``live`` of every ``pitch`` columns of ``left``."""
    column = 0
    while column + WIDE <= out.shape[1]:
        _add_panel(out, left, right, live, pitch, column, wide_zeros())
        column += WIDE
    while column < out.shape[1]:
        _add_panel(out, left, right, live, pitch, column, zeros())
        column += LANES


@inlined
def _add_panel(
    out: Matrix, left: Matrix, right: Matrix, live: int, pitch: int, column: int, zero: Vector
) -> None:
    """One vector's width of the product. Four rows share each load from ``right``, and stay in registers."""
    row = 0
    while row + 4 <= out.shape[0]:
        a = b = c = d = zero
        block = 0
        while block < left.shape[1]:
            for k in range(block, block + live):
                factor = load_like(right, k, column, zero)
                a += element(left, row, k) * factor
                b += element(left, row + 1, k) * factor
                c += element(left, row + 2, k) * factor
                d += element(left, row + 3, k) * factor
            block += pitch
        add_to(out, row, column, a)
        add_to(out, row + 1, column, b)
        add_to(out, row + 2, column, c)
        add_to(out, row + 3, column, d)
        row += 4
    while row < out.shape[0]:
        a, block = zero, 0
        while block < left.shape[1]:
            for k in range(block, block + live):
                a += element(left, row, k) * load_like(right, k, column, zero)
            block += pitch
        add_to(out, row, column, a)
        row += 1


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

    A matrix starts at every ``pitch`` rows of ``matrices``.
    """
    for row in range(first, last):
        top = symbols[row] * pitch
        for column in range(0, matrices.shape[1], LANES):
            sums = zeros()
            for k in range(live):
                sums += element(left, row, k) * load(matrices, top + k, column)
            add_to(out, row, column, sums)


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
