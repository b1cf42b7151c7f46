"""Arithmetic on eight floats at once, so that a function written for one track also compiles for eight.

`as_lanes` views an array whose last axis has LANES as an array of such values. They mix with plain floats, and have the
operators and functions below. They cannot be compared: a branch asks for the `largest`, or becomes `where_above`.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, lower_cast, overload, type_callable
from numba.np.arrayobj import populate_array

from hitsieve.compiled.instructions import intrinsic
from hitsieve.compiled.simd import FLOATS, LANES, in_every_lane

_INLINED: Any = {"forceinline": True, "_nrt": False}


@lower_cast(types.Number, type(FLOATS))
def _from_number(context: Any, builder: Any, source: Any, _: Any, value: Any) -> Any:
    return in_every_lane(builder, context.cast(builder, value, source, types.float64))


@intrinsic
def as_lanes(_: Any, array: Any) -> Any:
    """The array must be contiguous, and `aligned`."""
    kind = types.Array(FLOATS, array.ndim - 1, "C")

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        whole, view = context.make_array(array)(context, builder, values[0]), context.make_array(kind)(context, builder)
        shape, strides = (cgutils.unpack_tuple(builder, part) for part in (whole.shape, whole.strides))
        populate_array(view, builder.bitcast(whole.data, view.data.type), shape[:-1], strides[:-1], 8 * LANES, None)
        return view._getvalue()

    return kind(array), build


def _call(builder: Any, name: str, *values: Any, result: Any = FLOATS.vector) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f64"), values)


def _lowered(function: Callable, build: Callable, count: int) -> None:
    lower_builtin(function, *[type(FLOATS)] * count)(lambda _, builder, __, values: build(builder, *values))


def _unary(function: Callable, build: Callable, result: Any = FLOATS) -> None:
    type_callable(function)(lambda _: lambda one: result if one == FLOATS else None)
    _lowered(function, build, 1)


def _binary(function: Callable, build: Callable) -> None:
    type_callable(function)(lambda _: lambda one, other: FLOATS(FLOATS, FLOATS) if FLOATS in (one, other) else None)
    _lowered(function, build, 2)


def _instruction(name: str) -> Callable:
    return lambda builder, *values: getattr(builder, name)(*values, flags=["contract", "nsz"])


def _function(name: str) -> Callable:
    return lambda builder, *values: _call(builder, name, *values)


def _choice(sign: str) -> Callable:
    return lambda builder, one, other: builder.select(builder.fcmp_ordered(sign, other, one), other, one)


for _name, _operators in {
    "fadd": "add iadd",
    "fsub": "sub isub",
    "fmul": "mul imul",
    "fdiv": "truediv itruediv",
}.items():
    for _operator in _operators.split():
        _binary(getattr(operator, _operator), _instruction(_name))
_FUNCTIONS: dict[Callable, str] = {math.sqrt: "sqrt", math.log: "log", math.exp: "exp", abs: "fabs"}
for _plain, _name in _FUNCTIONS.items():
    _unary(_plain, _function(_name))
_unary(operator.neg, _instruction("fneg"))
_binary(math.copysign, _function("copysign"))
_binary(min, _choice("<"))
_binary(max, _choice(">"))


def largest(value: float) -> float:
    """Return the largest lane, or a plain float itself."""
    return value


def where_above(value: float, limit: float, chosen: float, other: float) -> float:
    return chosen if value > limit else other


@intrinsic
def _select(_: Any, value: Any, limit: Any, chosen: Any, other: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *values[:2]), *values[2:])

    return FLOATS(*[FLOATS] * 4), build


def _selected(value: Any, limit: Any, chosen: Any, other: Any) -> Any:
    return _select(value, limit, chosen, other)


_unary(largest, lambda builder, one: _call(builder, "vector.reduce.fmax", one, result=ir.DoubleType()), types.float64)
overload(largest, _INLINED)(lambda value: None if value == FLOATS else lambda value: value)
overload(where_above, _INLINED, strict=False)(lambda *given: _selected if FLOATS in given else where_above)
