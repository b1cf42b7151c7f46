"""Counting and indexing in 32 bits.

Numba's integers have 64, for which a GPU needs two to four instructions. Left so, loops and indices took most of the
kernels' time. No array has 2**31 items, and no index counts from the end.
"""

# mypy: disable-error-code="attr-defined, name-defined"

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import zip_longest
from types import FunctionType
from typing import Any

from llvmlite import ir
from numba.cuda import cgutils, extending, types
from numba.cuda.core.compiler_lock import global_compiler_lock
from numba.cuda.core.imputils import RefType, iternext_impl
from numba.cuda.cpython import slicing

SHORT, WORD = ir.IntType(32), ir.IntType(64)
_LARGEST = 0x7FFFFFFF


def short_range(*bounds: int) -> range:
    """Takes the place of `range` on the device."""
    return range(*bounds)


def shared_range(start: int, stop: int, step: int) -> range:
    """The same, where each lane of a team has turns of its own. They meet at its end."""
    return range(start, stop, step)


def with_short_ranges(function: Any) -> Any:
    """Return a copy of a function, in which `range` is `short_range`."""
    names = tuple("short_range" if name == "range" else name for name in function.__code__.co_names)
    code, known = function.__code__.replace(co_names=names), function.__globals__ | {"short_range": short_range}
    return FunctionType(code, known, None, function.__defaults__, function.__closure__)


class _Turns(types.SimpleIteratorType):
    def __init__(self, meeting: bool) -> None:
        self.meeting = meeting
        super().__init__(f"turns({meeting})", types.int64)


class _Range(types.SimpleIterableType):
    def __init__(self, meeting: bool) -> None:
        super().__init__(f"short_range({meeting})", _Turns(meeting))


@extending.register_model(_Range)
class _RangeModel(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Range) -> None:
        super().__init__(manager, kind, ir.ArrayType(SHORT, 3))  # start, stop and step


@extending.register_model(_Turns)
class _TurnsModel(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Turns) -> None:
        super().__init__(manager, kind, ir.ArrayType(SHORT, 3).as_pointer())


extending.type_callable(short_range)(lambda _: lambda first, second=None, third=None: _Range(False))
extending.type_callable(shared_range)(lambda _: lambda start, stop, step: _Range(True))


@extending.lower_builtin(short_range, types.VarArg(types.Any))
@extending.lower_builtin(shared_range, types.VarArg(types.Any))
def _bounds(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    given = [context.cast(builder, *each, types.int32) for each in zip(values, signature.args, strict=True)]
    return cgutils.pack_array(builder, [*[SHORT(0)] * (len(given) == 1), *given, SHORT(1)][:3])


@extending.lower_builtin("getiter", _Range)
def _first_turn(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return cgutils.alloca_once_value(builder, values[0])


@extending.lower_builtin("iternext", _Turns)
@iternext_impl(RefType.UNTRACKED)
def _next_turn(context: Any, builder: Any, signature: Any, values: Any, result: Any) -> None:
    places = [cgutils.gep_inbounds(builder, values[0], 0, field) for field in range(3)]
    turn, stop, step = map(builder.load, places)
    falling = builder.icmp_signed("<", step, SHORT(0))
    valid = builder.select(falling, builder.icmp_signed(">", turn, stop), builder.icmp_signed("<", turn, stop))
    result.set_valid(valid)
    result.yield_(builder.sext(turn, WORD))
    builder.store(builder.add(turn, step, flags=["nsw"]), places[0])
    if signature.args[0].meeting:
        with builder.if_then(builder.not_(valid)):
            _meet(builder)


def _meet(builder: Any) -> None:
    width, meeting = ir.FunctionType(SHORT, []), ir.FunctionType(ir.VoidType(), [SHORT])
    lanes = builder.call(cgutils.get_or_insert_function(builder.module, width, "llvm.nvvm.read.ptx.sreg.ntid.x"), [])
    with builder.if_then(builder.icmp_signed(">", lanes, SHORT(1))):
        builder.call(cgutils.get_or_insert_function(builder.module, meeting, "llvm.nvvm.bar.warp.sync"), [SHORT(-1)])


@contextmanager
def short_indices() -> Iterator[None]:
    """Change how numba-cuda lowers an index and a slice, for which it has no option."""
    usual = cgutils.get_item_pointer2, slicing.fix_index, slicing.fix_slice

    def pointer(
        context: Any, builder: Any, data: Any, shape: Any, strides: Any, layout: str, inds: Any, **_: Any
    ) -> Any:
        if layout != "C" or not inds:
            return usual[0](context, builder, data, shape, strides, layout, inds)
        item = builder.trunc(inds[0], SHORT)
        for length, index in zip_longest(shape[1:], inds[1:], fillvalue=WORD(0)):
            item = builder.add(builder.mul(item, builder.trunc(length, SHORT)), builder.trunc(index, SHORT))
        return builder.gep(data, [item], inbounds=True)

    def clamp(builder: Any, bounds: Any, size: Any) -> None:
        for name in ("start", "stop"):
            bound, most = (
                builder.trunc(builder.and_(each, WORD(_LARGEST)), SHORT) for each in (getattr(bounds, name), size)
            )
            setattr(
                bounds, name, builder.zext(builder.select(builder.icmp_signed("<", bound, most), bound, most), WORD)
            )

    with global_compiler_lock:
        cgutils.get_item_pointer2, slicing.fix_index, slicing.fix_slice = pointer, lambda _, index, size: index, clamp
        try:
            yield
        finally:
            cgutils.get_item_pointer2, slicing.fix_index, slicing.fix_slice = usual
