"""Reading and changing 64-bit words that threads share."""

from typing import Any

from numba import types

from hitsieve.hough.calling import intrinsic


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
