"""Arguments in device memory.

A model is about a hundred arrays, too many to pass at each launch. So a kernel gets the address of a *record*: 64-bit
words that it reads as attributes, like the CPU's `by_address`. On the host a record is a dict. The words of a field are

    bool, int, float   its value. An int is below 2**31
    array              its address and shape
    record             those of its own fields
"""

import struct
from math import prod
from typing import Any, NamedTuple

import numpy as np

from hitsieve.support.errors import InputError

WORD = 8  # bytes
_LINE = 128  # bytes that a warp reads at once
_MOST_ITEMS = 1 << 31  # of an array, since kernels count them in 32 bits

Record = dict[str, Any]


class Array(NamedTuple):
    address: int
    dtype: np.dtype
    shape: tuple[int, ...]
    own: bool = False  # whether each worker has one. The address then counts from the start of that worker's memory

    def cut(self, rows: int) -> "Array":
        return Array(self.address, self.dtype, (rows, *self.shape[1:]), self.own)

    def row(self, index: int) -> "Array":
        size = self.dtype.itemsize * prod(self.shape[1:])
        return Array(self.address + index * size, self.dtype, self.shape[1:], self.own)


class ArrayKind(NamedTuple):
    dtype: str
    ndim: int
    own: bool


class RecordKind(NamedTuple):
    """All that compiled code knows of a record. It is the same for every model and event."""

    names: tuple[str, ...]
    kinds: tuple[Any, ...]
    starts: tuple[int, ...]  # in words

    def field(self, name: str) -> tuple[Any, int]:
        index = self.names.index(name)
        return self.kinds[index], self.starts[index]

    def at(self, path: str) -> tuple[Any, int]:
        """Return the kind and the start of a field of a field, as in "grid.layer", or the record's own for ""."""
        kind, start = self, 0
        for name in filter(None, path.split(".")):
            kind, further = kind.field(name)
            start += further
        return kind, start


def kind_of(value: Any) -> Any:
    if isinstance(value, Array):
        return ArrayKind(value.dtype.name, len(value.shape), value.own)
    if isinstance(value, dict):
        starts = np.cumsum([0, *(len(words_of(field)) for field in value.values())])
        return RecordKind(tuple(value), tuple(map(kind_of, value.values())), tuple(starts.tolist()))
    return np.asarray(value).dtype.name


def words_of(value: Any) -> list[int]:
    if isinstance(value, Array):
        return [value.address, *value.shape]
    if isinstance(value, dict):
        return [word for field in value.values() for word in words_of(field)]
    return [*struct.unpack("q", struct.pack("d", value))] if isinstance(value, float) else [int(value)]


class Arena:
    """Hands out a buffer's addresses in turn. Past its end it only counts, so that the owner can enlarge it."""

    def __init__(self, address: int = 0, size: int = 0, host: np.ndarray | None = None, own: bool = False) -> None:
        """`host` is the buffer's bytes on the host, if it has any. An `own` arena lays out one worker's memory."""
        self.address, self.size, self.host, self.used, self._own = address, size, host, 0, own

    def take(self, dtype: Any, *shape: int) -> Array:
        array = Array(self.address + self.used, np.dtype(dtype), tuple(map(int, shape)), self._own)
        if prod(array.shape) >= _MOST_ITEMS:
            raise InputError("the model or the event is too large for the cuda backend: use --backend cpu")
        step = WORD if self._own else _LINE
        self.used += -(-array.dtype.itemsize * prod(array.shape) // step) * step
        return array

    def on_host(self, array: Array) -> np.ndarray:
        return np.ndarray(array.shape, array.dtype, self.host, array.address - self.address)

    def put(self, value: Any) -> Any:
        """Copy an array, or a record or named tuple of them, to the host's side. What is placed stays where it is."""
        if isinstance(value, np.ndarray):
            array = self.take(value.dtype, *value.shape)
            if self.used <= self.size:
                self.on_host(array)[...] = value
            return array
        if isinstance(value, tuple) and not isinstance(value, Array):
            value = value._asdict()  # type: ignore[attr-defined]
        return {name: self.put(field) for name, field in value.items()} if isinstance(value, dict) else value
