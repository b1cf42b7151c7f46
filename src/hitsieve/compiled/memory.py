"""Asking for memory before it is needed.

An event and its model are several times the size of a core's own cache. A read that has to wait for main memory costs
as much as fifty cache lines that were asked for together.
"""

from math import prod
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from hitsieve.compiled.instructions import intrinsic, signed
from hitsieve.compiled.jit import jitted

LINE = 64  # bytes
_memcpy: Any = types.ExternalFunction("memcpy", types.uintp(types.uintp, types.uintp, types.uintp))


def aligned(shape: int | tuple[int, ...], kind: Any = np.float64) -> np.ndarray:
    """Return zeros on cache lines of their own: no vector straddles two, and no other thread writes beside them."""
    size = (prod(shape) if isinstance(shape, tuple) else shape) * np.dtype(kind).itemsize
    spare = np.zeros(size + 2 * LINE, np.uint8)
    return spare[-spare.ctypes.data % LINE :][:size].view(kind).reshape(shape)


@intrinsic
def _prefetch(_: Any, address: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        flag = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, flag, flag, flag])
        prefetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(prefetch, [builder.inttoptr(values[0], cgutils.voidptr_t), flag(0), flag(2), flag(1)])
        return context.get_dummy_value()

    return types.void(types.int64), build


@jitted
def _address(array: np.ndarray, row: int) -> int:
    return signed(array.ctypes.data) + signed(row) * array.strides[0]


@jitted
def copy_bytes(source: np.ndarray, target: np.ndarray) -> None:
    """Copy a contiguous array to the start of another. Unlike a loop, this does not read the target first."""
    _memcpy(target.ctypes.data, source.ctypes.data, source.size * source.itemsize)


@jitted
def fetch_item(array: np.ndarray, row: int) -> None:
    _prefetch(_address(array, row))


@jitted
def fetch(array: np.ndarray, first: int, stop: int) -> None:
    """Ask for `array[first:stop]`. Rows that it does not have do no harm."""
    for address in range(_address(array, first) & -LINE, _address(array, stop), LINE):
        _prefetch(address)
