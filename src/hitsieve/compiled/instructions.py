"""Single instructions that Numba does not offer: on integers, on words that threads share, and the cycle counter."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from hitsieve.compiled.jit import jitted

intrinsic: Any = extending.intrinsic  # callers leave out its first argument, which mypy cannot know


def signed(value: Any) -> int:
    """Widen an integer to 64 bits. Numba compiles a function anew for each width, and mixed signs give floats."""
    return int(value)


def lowest_bit(word: Any) -> int:
    """Return the position of the lowest set bit of an integer that is not zero."""
    return (int(word) & -int(word)).bit_length() - 1


def bit_count(word: int) -> int:
    return int(word).bit_count()


@intrinsic
def _cttz(_: Any, word: Any) -> Any:
    return types.int64(types.int64), lambda _, builder, __, values: builder.cttz(values[0], ir.IntType(1)(1))


@intrinsic
def _ctpop(_: Any, word: Any) -> Any:
    return types.int64(types.int64), lambda _, builder, __, values: builder.ctpop(values[0])


jitted(implements=signed)(lambda value: np.int64(value))
jitted(implements=lowest_bit)(lambda word: _cttz(word))
jitted(implements=bit_count)(lambda word: _ctpop(word))


@intrinsic
def ticks(_: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(ir.IntType(64), [])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.readcyclecounter"), [])

    return types.int64(), build


def _word_at(context: Any, builder: Any, words: Any, values: Any) -> Any:
    return builder.gep(context.make_array(words)(context, builder, values[0]).data, [values[1]])


@intrinsic
def atomic_read(_: Any, words: Any, index: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load_atomic(_word_at(context, builder, words, values), "seq_cst", 8)

    return types.int64(words, types.intp), build


def _atomic(operation: str) -> Any:
    @intrinsic
    def change(_: Any, words: Any, index: Any, value: Any) -> Any:
        """Change a word, and return what it was."""

        def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return builder.atomic_rmw(operation, _word_at(context, builder, words, values), values[2], "seq_cst")

        return types.int64(words, types.intp, types.int64), build

    return change


atomic_add, atomic_write = _atomic("add"), _atomic("xchg")
