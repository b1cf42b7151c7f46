"""Eight 64-bit lanes as one Numba value.

LLVM vectorises a loop over memory by itself, but will not keep a running vector in registers across an inner loop,
which is what the vote and the filter need. These types map to its portable vectors: one AVX-512 register, two of AVX2
or four of NEON. Arrays are contiguous, and an index is flat.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typeconv import Conversion
from numba.extending import models, overload, register_model
from numba.np.arrayobj import populate_array

from hitsieve.compiled.instructions import intrinsic

LANES = 8
BYTES = 8 * LANES
NEAR_AT_ONCE = 8


class _Lanes(types.Type):
    def __init__(self, name: str, element: ir.Type) -> None:
        self.vector = ir.VectorType(element, LANES)
        super().__init__(name=name)

    def __reduce__(self) -> str:
        return self.name

    def can_convert_from(self, typing: Any, other: Any) -> Any:
        return Conversion.safe if self.name == "FLOATS" and isinstance(other, types.Number) else None

    def unify(self, typing: Any, other: Any) -> Any:
        return self if self.can_convert_from(typing, other) else None


_WORD, _OCTETS = ir.IntType(64), ir.VectorType(ir.IntType(8), BYTES)
FLOATS, _WORDS = _Lanes("FLOATS", ir.DoubleType()), _Lanes("_WORDS", _WORD)


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        super().__init__(manager, lanes, lanes.vector)


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any, items: int = 0) -> Any:
    """Return the address of a vector: LANES floats, or BYTES bytes, or else `items` items."""
    view = context.make_array(array_type)(context, builder, array)
    is_float = isinstance(array_type.dtype, types.Float)
    vector = ir.VectorType(context.get_data_type(array_type.dtype), LANES) if is_float else _WORDS.vector
    items = items or (LANES if is_float else 8 * BYTES // array_type.dtype.bitwidth)
    for end in (index, builder.add(index, _WORD(items - 1))) if context.enable_boundscheck else ():
        cgutils.do_boundscheck(context, builder, end, view.nitems)
    return builder.bitcast(builder.gep(view.data, [index]), vector.as_pointer())


def in_every_lane(builder: Any, value: Any) -> Any:
    empty = ir.Constant(ir.VectorType(value.type, LANES), ir.Undefined)
    first = builder.insert_element(empty, value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(ir.IntType(32), LANES), [0] * LANES))


@intrinsic
def flat(_: Any, array: Any) -> Any:
    """Return a view with one dimension. Unlike `ravel`, it needs no reference count."""
    kind = array.copy(ndim=1)

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        whole, view = context.make_array(array)(context, builder, values[0]), context.make_array(kind)(context, builder)
        populate_array(view, whole.data, [whole.nitems], [whole.itemsize], whole.itemsize, None)
        return view._getvalue()

    return kind(array), build


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Return eight floats or 64 bytes from a flat index into a contiguous array. Single precision is widened."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = builder.load(_address(context, builder, array, *values), align=1)
        return builder.fpext(lanes, FLOATS.vector) if array.dtype == types.float32 else lanes

    return (FLOATS if isinstance(array.dtype, types.Float) else _WORDS)(array, types.intp), build


@intrinsic
def store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """Write eight doubles or 64 bytes at a flat index into a contiguous array."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _address(context, builder, array, *values[:2]), align=1)
        return context.get_dummy_value()

    return types.void(array, types.intp, lanes), build


@intrinsic
def spread(_: Any, value: Any) -> Any:
    """Return a float, or an integer's bits, in every lane."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return in_every_lane(builder, values[0])

    return (FLOATS(types.float64) if isinstance(value, types.Float) else _WORDS(types.int64)), build


@intrinsic
def multiply_add(_: Any, first: Any, second: Any, addend: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.fadd(builder.fmul(*values[:2], flags=["contract"]), values[2], flags=["contract"])

    return FLOATS(FLOATS, FLOATS, FLOATS), build


@intrinsic
def within_one(_: Any, floats: Any) -> Any:
    """Return whether all eight lie between -1 and 1."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        inside = builder.fcmp_ordered("<", builder.fmul(values[0], values[0]), FLOATS.vector(1.0))
        return builder.icmp_signed("==", builder.bitcast(inside, ir.IntType(LANES)), ir.IntType(LANES)(-1))

    return types.boolean(FLOATS), build


@intrinsic
def count_below(_: Any, words: Any, limit: Any) -> Any:
    """Return how many of eight integers are less than `limit`."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        below = builder.icmp_signed("<", values[0], in_every_lane(builder, values[1]))
        return builder.ctpop(builder.zext(builder.bitcast(below, ir.IntType(LANES)), _WORD))

    return types.int64(_WORDS, types.int64), build


@intrinsic
def or_word(_: Any, array: Any, index: Any, word: Any) -> Any:
    """OR an integer's eight bytes, the lowest first, into an array of bytes."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = builder.bitcast(_address(context, builder, array, values[0], values[1], 8), _WORD.as_pointer())
        builder.store(builder.or_(builder.load(address, align=1), values[2]), address, align=1)
        return context.get_dummy_value()

    return types.void(array, types.intp, types.int64), build


@intrinsic
def any_bits(_: Any, words: Any) -> Any:
    """Return the OR of 64 bytes."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(_OCTETS.element, [_OCTETS])
        reduce = cgutils.get_or_insert_function(builder.module, kind, f"llvm.vector.reduce.or.v{BYTES}i8")
        return builder.zext(builder.call(reduce, [builder.bitcast(values[0], _OCTETS)]), _WORD)

    return types.int64(_WORDS), build


@intrinsic
def bit_plane(_: Any, words: Any, bit: Any) -> Any:
    """Return one bit of each of 64 bytes, as an integer."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        raised = builder.shl(values[0], in_every_lane(builder, builder.sub(_WORD(7), values[1])))
        return builder.bitcast(builder.icmp_signed("<", builder.bitcast(raised, _OCTETS), _OCTETS(None)), _WORD)

    return types.int64(_WORDS, types.int64), build


@intrinsic
def within_box(_: Any, points: Any, first: Any, centre: Any, half: Any) -> Any:
    """Return a bit for each coordinate of NEAR_AT_ONCE points, [point, 4], that lies within `half` of the centre."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector, index = ir.VectorType(ir.FloatType(), 4 * NEAR_AT_ONCE), ir.IntType(32)

        def repeated(triple: Any) -> Any:
            point = ir.VectorType(vector.element, 4)(None)
            for axis, value in enumerate(cgutils.unpack_tuple(builder, triple)):
                point = builder.insert_element(point, builder.fptrunc(value, vector.element), index(axis))
            return builder.shuffle_vector(point, point, ir.VectorType(index, vector.count)([0, 1, 2, 3] * NEAR_AT_ONCE))

        address = _address(context, builder, points, values[0], builder.mul(values[1], _WORD(4)), 4 * NEAR_AT_ONCE)
        apart = builder.fsub(builder.load(builder.bitcast(address, vector.as_pointer()), align=4), repeated(values[2]))
        size = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(vector, [vector]), f"llvm.fabs.v{vector.count}f32"
        )
        inside = builder.fcmp_ordered("<=", builder.call(size, [apart]), repeated(values[3]))
        return builder.zext(builder.bitcast(inside, ir.IntType(vector.count)), _WORD)

    triple = types.UniTuple(types.float64, 3)
    return types.int64(points, types.intp, triple, triple), build


def _define(function: Any, instruction: str) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return getattr(builder, instruction)(*values)

        return _WORDS(_WORDS, _WORDS), build

    @overload(function, jit_options={"forceinline": True})
    def _select(left, right):  # type: ignore[no-untyped-def]  # Numba compares this signature with the lambda's
        return (lambda left, right: apply(left, right)) if left == right == _WORDS else None


_define(operator.or_, "or_")
_define(operator.and_, "and_")
