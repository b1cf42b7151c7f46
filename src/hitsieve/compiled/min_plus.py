"""Many small searches side by side, each in one lane of a vector of single precision."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from hitsieve.compiled.instructions import intrinsic

LANES = 32


@intrinsic
def stack_lanes(typing_context: Any) -> Any:
    """Room for a value a lane. It can overlap no array, so loops that write to it need no checks for that."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return cgutils.alloca_once(builder, context.get_data_type(types.float32), LANES)

    return types.CPointer(types.float32)(), emit


@intrinsic
def lower_cost(typing_context: Any, arriving: Any, leaving: Any, scales: Any) -> Any:
    """Lower `leaving`'s cost to the least, over the rows of `arriving`, of their cost plus their squared distance.

    Both are (x, y, cost), and `scales` multiply x and y. The compiler would not keep a running minimum in registers.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vectors, fused = ir.VectorType(ir.FloatType(), LANES).as_pointer(), ("contract",)
        (*others, so_far), (*own, least), widths = (
            [
                context.make_array(kind)(context, builder, array)
                for kind, array in zip(kinds, cgutils.unpack_tuple(builder, group), strict=True)
            ]
            for kinds, group in zip(signature.args, arguments, strict=True)
        )

        def load(array: Any, *row: Any) -> Any:
            return builder.load(builder.gep(builder.bitcast(array.data, vectors), row or [cgutils.intp_t(0)]), align=4)

        factors, kept = [load(width) for width in widths], cgutils.alloca_once_value(builder, load(least))
        scaled = [builder.fmul(load(value), factor) for value, factor in zip(own, factors, strict=True)]
        with cgutils.for_range(builder, builder.extract_value(so_far.shape, 0)) as loop:
            cost, best = load(so_far, loop.index), builder.load(kept)
            for value, other, factor in zip(scaled, others, factors, strict=True):
                apart = builder.fsub(value, builder.fmul(load(other, loop.index), factor, flags=fused), flags=fused)
                cost = builder.fadd(cost, builder.fmul(apart, apart, flags=fused), flags=fused)
            builder.store(builder.select(builder.fcmp_ordered("<", cost, best), cost, best), kept)
        builder.store(builder.load(kept), builder.bitcast(least.data, vectors), align=4)

    return types.none(arriving, leaving, scales), emit
