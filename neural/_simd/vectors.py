"""A float32 SIMD vector as a Numba type.

LLVM does not vectorize loops of eight or ten turns well, and it never vectorizes calls to ``exp``. With
explicit vectors the kernels are fast on any processor, since LLVM splits a vector into whatever registers
there are, and they compile quickly. Arithmetic works lane by lane, and a number stands for all lanes.

Memory is always a two-dimensional float32 array with adjacent columns. No index is checked.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_jitable, register_model, type_callable
from numpy.typing import NDArray

LANES = 16
# Four rows of a product are this wide in registers. Only AVX-512 has room for more than a vector each.
WIDE = 4 * LANES if "+avx512f" in (numba.config.CPU_FEATURES or get_host_cpu_features()) else LANES

Matrix: TypeAlias = NDArray[np.float32]
Vector: TypeAlias = Any
_Function = TypeVar("_Function", bound=Callable[..., Any])
_FLOAT, _INT = ir.FloatType(), ir.IntType(32)

# A part of a kernel allocates nothing, so it needs no reference counts, and Python never calls it.
PLAIN = {"_nrt": False, "error_model": "numpy"}


def padded(size: int) -> int:
    return -(-size // LANES) * LANES


def aligned_zeros(rows: int, columns: int) -> Matrix:
    """Zeros that start on a cache line, so that no vector straddles two."""
    spare = np.zeros(rows * columns + LANES, np.float32)
    skip = -np.int64(spare.ctypes.data) // 4 % LANES
    return spare[skip : skip + rows * columns].reshape(rows, columns)


register_jitable(aligned_zeros)  # Kernels call it too.


def part(function: _Function) -> _Function:
    """Compile a function that only kernels call."""
    return cast(_Function, numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **PLAIN)(function))


def inlined(function: _Function) -> _Function:
    """Compile a short function into each of its callers."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True}
    return cast(_Function, numba.njit(**options, **PLAIN)(function))


class _VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        self.llvm = ir.VectorType(_FLOAT, lanes)
        super().__init__(f"float32x{lanes}")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _VectorType) -> None:
        super().__init__(manager, kind, kind.llvm)


_NARROW = _VectorType(LANES)
_INTEGERS = ir.VectorType(_INT, LANES)


def _instruction(typer: Callable[..., Any]) -> Callable[..., Any]:
    return cast(Callable[..., Any], intrinsic(typer))


def _constant(values: list[float]) -> Callable[..., Any]:
    kind = _VectorType(len(values))
    return _instruction(lambda _: (kind(), lambda *_: ir.Constant(kind.llvm, values)))


zeros = _constant([0.0] * LANES)
wide_zeros = _constant([0.0] * WIDE)
lane_numbers = _constant([float(lane) for lane in range(LANES)])


def _address(context: Any, builder: Any, signature: Any, arguments: Any, pointee: Any) -> Any:
    """A pointer to ``array[row, column]``, which are the first three arguments."""
    # Code with explicit vectors gains nothing from LLVM's vectorizer, which would double the compile time.
    builder.function.attributes.add("optsize")
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    row, column = (context.cast(builder, arguments[i], signature.args[i], types.intp) for i in (1, 2))
    row_stride, column_stride = cgutils.unpack_tuple(builder, array.strides)
    if pointee != _FLOAT or signature.args[0].layout == "C":
        column_stride = column_stride.type(4)
    offset = builder.add(builder.mul(row, row_stride), builder.mul(column, column_stride))
    start = builder.bitcast(array.data, cgutils.voidptr_t)
    return builder.bitcast(builder.gep(start, [offset]), pointee.as_pointer())


def _read(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    pointee = context.get_value_type(signature.return_type)
    return builder.load(_address(context, builder, signature, arguments, pointee), align=4)


@_instruction
def element(_: Any, array: Any, row: Any, column: Any) -> Any:
    """``array[row, column]``, without the test for a negative index. The array may be transposed."""
    return types.float32(array, row, column), _read


@_instruction
def load(_: Any, array: Any, row: Any, column: Any) -> Any:
    """``array[row, column : column + LANES]``."""
    return _NARROW(array, row, column), _read


@_instruction
def load_like(_: Any, array: Any, row: Any, column: Any, model: Any) -> Any:
    """As ``load``, with as many lanes as ``model``."""
    return model(array, row, column, model), _read


@_instruction
def store(_: Any, array: Any, row: Any, column: Any, value: Any) -> Any:
    """Write a vector from ``array[row, column]`` on."""

    def write(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[3], _address(context, builder, signature, arguments, value.llvm), align=4)

    return types.void(array, row, column, value), write


@_instruction
def add_to(_: Any, array: Any, row: Any, column: Any, value: Any) -> Any:
    """Add a vector to the entries from ``array[row, column]`` on."""

    def write(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = _address(context, builder, signature, arguments, value.llvm)
        builder.store(_fused("fadd")(builder, builder.load(pointer, align=4), arguments[3]), pointer, align=4)

    return types.void(array, row, column, value), write


def _fused(name: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, name)(a, b, flags=["contract"])


def _shuffle(builder: Any, vector: Any, lanes: Any) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_INT, len(lanes)), list(lanes)))


def _lanewise(emit: Callable[..., Any]) -> Callable[..., Any]:
    """The code generator of an operation on vectors, some of which may be given as numbers."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        result, vectors = signature.return_type, []
        for value, kind in zip(arguments, signature.args, strict=True):
            if not isinstance(kind, _VectorType):
                number = context.cast(builder, value, kind, types.float32)
                first = builder.insert_element(result.llvm(ir.Undefined), number, _INT(0))
                value = _shuffle(builder, first, [0] * result.lanes)
            vectors.append(value)
        return emit(builder, *vectors)

    return generate


def _widest(a: Any, b: Any) -> Any:
    return next((kind for kind in (a, b) if isinstance(kind, _VectorType)), None)


def _define_operators() -> None:
    for name, instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
        for function in getattr(operator, name), getattr(operator, f"i{name}"):
            type_callable(function)(lambda _: _widest)
            for kinds in (_VectorType, _VectorType), (_VectorType, types.Number), (types.Number, _VectorType):
                lower_builtin(function, *kinds)(_lanewise(_fused(instruction)))


_define_operators()


def _unary(emit: Callable[..., Any]) -> Callable[..., Any]:
    return _instruction(lambda _, x: (_NARROW(x), _lanewise(emit)))


def _binary(emit: Callable[..., Any]) -> Callable[..., Any]:
    return _instruction(lambda _, x, y: (_NARROW(x, y), _lanewise(emit)))


def _llvm(name: str) -> Callable[..., Any]:
    def emit(builder: Any, x: Any) -> Any:
        signature = ir.FunctionType(x.type, [x.type])
        function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v{LANES}f32")
        return builder.call(function, [x])

    return emit


def _floats(value: float) -> Any:
    return _NARROW.llvm([value] * LANES)


def _integers(value: int) -> Any:
    return _INTEGERS([value] * LANES)


def _power_of_two(builder: Any, n: Any) -> Any:
    biased = builder.add(builder.fptosi(n, _INTEGERS), _integers(127))
    return builder.bitcast(builder.shl(biased, _integers(23)), n.type)


def _exponent(builder: Any, x: Any) -> Any:
    biased = builder.lshr(builder.bitcast(x, _INTEGERS), _integers(23))
    return builder.sitofp(builder.sub(biased, _integers(127)), x.type)


def _maximum(builder: Any, x: Any, y: Any) -> Any:
    takes_second = builder.or_(builder.fcmp_ordered("<", x, y), builder.fcmp_unordered("uno", y, y))
    return builder.select(takes_second, y, x)


def _flush(builder: Any, x: Any, limit: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", _llvm("fabs")(builder, x), limit), _floats(0), x)


absolute = _unary(_llvm("fabs"))
square_root = _unary(_llvm("sqrt"))
nearest = _unary(_llvm("rint"))
power_of_two = _unary(_power_of_two)
exponent = _unary(_exponent)
# These two keep a NaN in their first argument, so divergence stays visible.
at_least = _binary(lambda builder, x, y: builder.select(builder.fcmp_ordered("<", x, y), y, x))
at_most = _binary(lambda builder, x, y: builder.select(builder.fcmp_ordered(">", x, y), y, x))
# This one keeps a NaN in either, as torch's does.
maximum = _binary(_maximum)
# 1 where x < y, and 0 elsewhere.
below = _binary(lambda builder, x, y: builder.select(builder.fcmp_ordered("<", x, y), _floats(1), _floats(0)))
# 0 where |x| < limit. A vanishing gradient would otherwise end in denormals, each 100 times slower.
flush = _binary(_flush)


@_instruction
def total(_: Any, vector: Any) -> Any:
    """The sum of the lanes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        x = arguments[0]
        while (lanes := x.type.count) > 1:
            halves = range(lanes // 2), range(lanes // 2, lanes)
            x = builder.fadd(*(_shuffle(builder, x, half) for half in halves))
        return builder.extract_element(x, _INT(0))

    return types.float32(vector), generate


@_instruction
def copy_transposed(_: Any, out: Any, source: Any, rows: Any) -> Any:
    """``out[:LANES, :LANES] = source[:LANES, :LANES].T``, as if ``source`` were 0 after ``rows`` rows."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def row_of(which: int, row: Any) -> Any:
            indexing = types.void(signature.args[which], types.intp, types.intp)
            return _address(context, builder, indexing, (arguments[which], row, row.type(0)), _NARROW.llvm)

        index, half, vectors = arguments[2].type, LANES // 2, []
        for row in map(index, range(LANES)):
            present = builder.icmp_signed("<", row, arguments[2])
            vector = builder.load(row_of(1, builder.select(present, row, index(0))), align=4)
            vectors.append(builder.select(present, vector, _floats(0)))
        # Riffling the upper rows with the lower ones rotates the bits of (row, lane) by one place.
        riffles = [_INTEGERS([at + i // 2 + i % 2 * LANES for i in range(LANES)]) for at in (0, half)]
        for _ in range(half.bit_length()):
            pairs = zip(vectors[:half], vectors[half:], strict=True)
            vectors = [builder.shuffle_vector(a, b, riffle) for a, b in pairs for riffle in riffles]
        for number, vector in enumerate(vectors):
            builder.store(vector, row_of(0, index(number)), align=4)

    return types.void(out, source, types.intp), generate


_LN2 = math.log(2)


@inlined
def exp_parts(x: Vector, limit: float) -> tuple[Vector, Vector, Vector]:
    """``exp(x) = power * (even + odd) / (even - odd)``, for ``x`` cut off at ±``limit``, in float32.

    ``exp(x) = 2ⁿ exp(r)`` with ``|r| ≤ ln(2) / 2``, where the (3, 3) Padé approximant errs by 6e-9.
    """
    x = at_most(at_least(x, -limit), limit)
    n = nearest(x * (1 / _LN2))
    r = x - n * _LN2
    return power_of_two(n), 120.0 + 12.0 * (r * r), r * (60.0 + r * r)


@inlined
def _exp_ratio(x: Vector) -> tuple[Vector, Vector]:
    power, even, odd = exp_parts(x, 20.0)
    return power * (even + odd), even - odd


@inlined
def exp(x: Vector) -> Vector:
    above, beneath = _exp_ratio(x)
    return above / beneath


@inlined
def sigmoid(x: Vector) -> Vector:
    above, beneath = _exp_ratio(x)
    return above / (above + beneath)


@inlined
def tanh(x: Vector) -> Vector:
    above, beneath = _exp_ratio(x + x)
    return (above - beneath) / (above + beneath)


@inlined
def log(x: Vector) -> Vector:
    """For ``x ≥ 1``. With ``x = 2ⁿ m`` and ``m`` near 1, ``ln m = 2 artanh((m - 1) / (m + 1))``."""
    n = exponent(x * math.sqrt(2.0))
    scale = power_of_two(n)
    s = (x - scale) / (x + scale)
    return n * _LN2 + s * (2.0 + s * s * (2 / 3 + s * s * (2 / 5 + s * s * (2 / 7))))
