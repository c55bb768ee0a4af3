"""A numba type that holds sixteen float32 values, one per label, in vector registers.

Plain loops over sixteen values do not stay in registers, so these primitives emit LLVM's
``<16 x float>`` directly; LLVM lowers it to whatever the processor has. Arithmetic on lanes is
elementwise, and a scalar operand stands for sixteen copies of itself.
"""

import math
import operator
from collections.abc import Callable
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

# numba supplies the first argument of an intrinsic, which its type hints do not say.
intrinsic: Callable[..., Any] = extending.intrinsic

WIDTH = 16
_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_INTEGERS = ir.VectorType(ir.IntType(32), WIDTH)


def padded(size: int) -> int:
    """Round up to whole vectors."""
    return -(-size // WIDTH) * WIDTH


def aligned_zeros(*shape: int) -> np.ndarray:
    """Return float32 zeros that start on a cache line, so that no load spans two."""
    size = math.prod(shape)
    spare = np.zeros(size + WIDTH, np.float32)
    start = -spare.ctypes.data % 64 // 4
    return spare[start : start + size].reshape(shape)


def aligned_parts(*shapes: tuple[int, ...]) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return one vector of `aligned_zeros`, and consecutive views of it in these shapes."""
    bounds = [0, *accumulate(map(math.prod, shapes))]
    whole = aligned_zeros(bounds[-1])
    spans = zip(pairwise(bounds), shapes, strict=True)
    return whole, [whole[start:stop].reshape(shape) for (start, stop), shape in spans]


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_LANES = _LanesType()


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes_type: Any) -> None:
        super().__init__(manager, lanes_type, _FLOATS)


def _as_vectors(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    def widen(value: Any, kind: Any) -> Any:
        if kind == _LANES:
            return value
        scalar = context.cast(builder, value, kind, types.float32)
        first = builder.insert_element(_FLOATS(None), scalar, ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, _INTEGERS(None))

    return [widen(value, kind) for value, kind in zip(arguments, signature.args, strict=True)]


def _operator(symbol: Any, instruction: str) -> None:
    @type_callable(symbol)
    def declare(context: Any) -> Any:
        return lambda left, right: _LANES if _LANES in (left, right) else None

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        operands = _as_vectors(context, builder, signature, arguments)
        return getattr(builder, instruction)(*operands, flags=["contract"])

    for kinds in [(_LANES, _LANES), (_LANES, types.Number), (types.Number, _LANES)]:
        lower_builtin(symbol, *kinds)(lower)


for _symbol, _instruction in [
    (operator.add, "fadd"),
    (operator.iadd, "fadd"),
    (operator.sub, "fsub"),
    (operator.mul, "fmul"),
    (operator.truediv, "fdiv"),
]:
    _operator(_symbol, _instruction)


def _on_vectors(emit: Callable[..., Any]) -> Callable[..., Any]:
    return lambda context, builder, signature, arguments: emit(
        builder, *_as_vectors(context, builder, signature, arguments)
    )


def _call(builder: Any, name: str, result: Any, *operands: Any) -> Any:
    kind = ir.FunctionType(result, [operand.type for operand in operands])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), operands)


def _address(
    context: Any, builder: Any, signature: Any, arguments: Any, kind: Any = _FLOATS
) -> Any:
    """Point at vector number `index` of a C-contiguous array, by default of 4-byte values."""
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    index = context.cast(builder, arguments[1], signature.args[1], types.intp)
    return builder.gep(builder.bitcast(data, kind.as_pointer()), [index])


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """Read ``array.reshape(-1, 16)[index]``."""
    return _LANES(array, index), lambda *call: call[1].load(_address(*call), align=4, typ=_FLOATS)


@intrinsic
def store(typing: Any, array: Any, index: Any, value: Any) -> Any:
    """Write ``array.reshape(-1, 16)[index]``."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    return types.void(array, index, value), lower


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Start fetching what ``load(array, index)`` would read; any index is harmless."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        line = builder.bitcast(_address(context, builder, signature, arguments), cgutils.voidptr_t)
        for_reading, keep_close, is_data = map(ir.IntType(32), (0, 3, 1))
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), line, for_reading, keep_close, is_data)

    return types.void(array, index), lower


@intrinsic
def splat(typing: Any, value: Any) -> Any:
    return _LANES(value), _on_vectors(lambda builder, vector: vector)


def _choose(builder: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), then, otherwise)


@intrinsic
def if_greater(typing: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """``np.where(left > right, then, otherwise)``."""
    return _LANES(left, right, then, otherwise), _on_vectors(_choose)


@intrinsic
def maximum(typing: Any, left: Any, right: Any) -> Any:
    return _LANES(left, right), _on_vectors(lambda builder, a, b: _choose(builder, a, b, a, b))


@intrinsic
def minimum(typing: Any, left: Any, right: Any) -> Any:
    return _LANES(left, right), _on_vectors(lambda builder, a, b: _choose(builder, b, a, a, b))


@intrinsic
def absolute(typing: Any, value: Any) -> Any:
    return _LANES(value), _on_vectors(lambda b, x: _call(b, "llvm.fabs.v16f32", _FLOATS, x))


@intrinsic
def any_greater(typing: Any, left: Any, right: Any) -> Any:
    """``np.any(left > right)``."""

    def emit(builder: Any, a: Any, b: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered(">", a, b), ir.IntType(WIDTH))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(left, right), _on_vectors(emit)


def _fold(combine: Callable[..., Any]) -> Callable[..., Any]:
    def emit(builder: Any, vector: Any) -> Any:
        for distance in (8, 4, 2, 1):
            partners = _INTEGERS([lane ^ distance for lane in range(WIDTH)])
            vector = combine(builder, vector, builder.shuffle_vector(vector, vector, partners))
        return builder.extract_element(vector, ir.IntType(32)(0))

    return _on_vectors(emit)


@intrinsic
def total(typing: Any, value: Any) -> Any:
    """The sum of the lanes."""
    return types.float32(value), _fold(lambda builder, a, b: builder.fadd(a, b))


@intrinsic
def largest(typing: Any, value: Any) -> Any:
    """The maximum of the lanes."""
    return types.float32(value), _fold(lambda builder, a, b: _choose(builder, a, b, a, b))


@intrinsic
def exp(typing: Any, value: Any) -> Any:
    """e to a power that is at most 0, within 3e-6; never below e^-40, as subnormals are slow."""

    def emit(builder: Any, power: Any) -> Any:
        def constant(number: float) -> Any:
            return _FLOATS([float(np.float32(number))] * WIDTH)

        def multiply_add(a: Any, b: Any, c: Any) -> Any:
            return _call(builder, "llvm.fmuladd.v16f32", _FLOATS, a, b, c)

        # e^x = 2^whole * e^rest with |rest| <= ln(2) / 2. Adding 1.5 * 2^23 rounds to a whole
        # number and leaves it in the low bits, from where it is shifted into the exponent.
        power = _choose(builder, power, constant(-40), power, constant(-40))
        rounder = constant(1.5 * 2**23)
        rounded = multiply_add(power, constant(math.log2(math.e)), rounder)
        rest = multiply_add(builder.fsub(rounded, rounder), constant(-math.log(2)), power)
        series = constant(1 / math.factorial(6))
        for degree in range(5, -1, -1):
            series = multiply_add(series, rest, constant(1 / math.factorial(degree)))
        exponent = builder.shl(builder.bitcast(rounded, _INTEGERS), _INTEGERS([23] * WIDTH))
        return builder.bitcast(builder.add(builder.bitcast(series, _INTEGERS), exponent), _FLOATS)

    return _LANES(value), _on_vectors(emit)


@intrinsic
def if_bit(typing: Any, bits: Any, then: Any, otherwise: Any) -> Any:
    """`then` in the lanes whose bit is set in the integer `bits`, and `otherwise` in the rest."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word = context.cast(builder, arguments[0], signature.args[0], types.uint16)
        mask = builder.bitcast(word, ir.VectorType(ir.IntType(1), WIDTH))
        return builder.select(mask, *_as_vectors(context, builder, signature, arguments)[1:])

    return _LANES(bits, then, otherwise), lower


@intrinsic
def transpose(typing: Any, array: Any, index: Any, out: Any) -> Any:
    """``out[:16] = array.reshape(-1, 16)[index : index + 16].T``."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        source = _address(context, builder, signature, arguments)
        data = context.make_array(signature.args[2])(context, builder, arguments[2]).data
        target = builder.bitcast(data, _FLOATS.as_pointer())
        offsets = [[ir.IntType(32)(at)] for at in range(WIDTH)]
        rows = [builder.load(builder.gep(source, at), align=4, typ=_FLOATS) for at in offsets]
        # Four perfect shuffles of the 256 values swap the row and column bits of their positions.
        half = WIDTH // 2
        zips = [
            _INTEGERS([first + lane // 2 + WIDTH * (lane % 2) for lane in range(WIDTH)])
            for first in (0, half)
        ]
        for _ in range(4):
            pairs = zip(rows[:half], rows[half:], strict=True)
            rows = [builder.shuffle_vector(a, b, lanes) for a, b in pairs for lanes in zips]
        for at, row in zip(offsets, rows, strict=True):
            builder.store(row, builder.gep(target, at), align=4)

    return types.void(array, index, out), lower


@intrinsic
def load_bytes(typing: Any, array: Any, index: Any) -> Any:
    """Read ``array.reshape(-1, 16)[index]`` from an array of unsigned bytes."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.VectorType(ir.IntType(8), WIDTH)
        address = _address(context, builder, signature, arguments, kind)
        return builder.uitofp(builder.load(address, align=1, typ=kind), _FLOATS)

    return _LANES(array, index), lower
