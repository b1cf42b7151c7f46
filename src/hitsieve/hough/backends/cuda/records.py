"""Arguments in device memory.

A model is about a hundred arrays, too many to pass at each launch. So a kernel gets the address of a *record*: 64-bit
words that it reads as attributes, like the CPU's `by_address`. The words of a field are

    bool, int, float   its value
    record             its address
    array              its address and shape
    strided array      its address, shape and strides, then the bytes from one worker's copy to the next's
"""

import struct
from math import prod
from typing import Any, NamedTuple

import numpy as np

WORD = 8  # bytes
_ALIGNMENT = 128  # bytes that a warp reads at once


class Array(NamedTuple):
    address: int
    dtype: np.dtype
    shape: tuple[int, ...]
    strides: tuple[int, ...] = ()  # none if it is dense
    worker_step: int = 0


class Record(NamedTuple):
    address: int
    fields: dict[str, Any]


class ArrayKind(NamedTuple):
    dtype: str
    ndim: int
    strided: bool

    @property
    def words(self) -> int:
        return 2 + 2 * self.ndim if self.strided else 1 + self.ndim


class RecordKind(NamedTuple):
    """All that compiled code knows of a record. It is the same for every model and event."""

    names: tuple[str, ...]
    kinds: tuple[Any, ...]
    starts: tuple[int, ...]  # in words

    def field(self, name: str) -> tuple[Any, int]:
        index = self.names.index(name)
        return self.kinds[index], self.starts[index]


def kind_of(value: Any) -> Any:
    if isinstance(value, Array):
        return ArrayKind(value.dtype.name, len(value.shape), bool(value.strides))
    if isinstance(value, Record):
        starts = np.cumsum([0, *(len(_words(field)) for field in value.fields.values())])
        return RecordKind(tuple(value.fields), tuple(map(kind_of, value.fields.values())), tuple(starts.tolist()))
    return np.asarray(value).dtype.name


def _words(value: Any) -> tuple[int, ...]:
    if isinstance(value, Array):
        address, _, shape, strides, worker_step = value
        return (address, *shape, *strides, worker_step) if strides else (address, *shape)
    if isinstance(value, Record):
        return (value.address,)
    return struct.unpack("q", struct.pack("d", value)) if isinstance(value, float) else (int(value),)


def strides_of(shape: tuple[int, ...], last: int) -> tuple[int, ...]:
    return tuple(last * prod(shape[axis + 1 :]) for axis in range(len(shape)))


class Arena:
    """Hands out a buffer's addresses in turn. Past its end it only counts, so that the owner can enlarge it."""

    def __init__(self, address: int, size: int, host: np.ndarray | None) -> None:
        """`host` is the buffer's bytes on the host, if it is copied to or from there."""
        self.address, self.size, self.host, self.used = address, size, host, 0

    def take(self, dtype: Any, *shape: int) -> Array:
        array = Array(self.address + self.used, np.dtype(dtype), shape)
        self.used += -(-array.dtype.itemsize * int(prod(shape)) // _ALIGNMENT) * _ALIGNMENT
        return array

    def take_each(self, workers: int, dtype: Any, *shape: int) -> Array:
        """Return an array of which each worker has a copy. They are interleaved, so that a warp reads neighbours."""
        address, dtype, *_ = self.take(dtype, *shape, workers)
        return Array(address, dtype, shape, strides_of(shape, workers * dtype.itemsize), dtype.itemsize)

    def on_host(self, array: Array) -> np.ndarray:
        return np.ndarray(array.shape, array.dtype, self.host, array.address - self.address)

    def put(self, value: Any) -> Any:
        """Copy an array, or a named tuple of them, to the host's side. What is already placed stays where it is."""
        if isinstance(value, np.ndarray):
            array = self.take(value.dtype, *value.shape)
            if self.used <= self.size:
                self.on_host(array)[...] = value
            return array
        if isinstance(value, tuple) and not isinstance(value, Array | Record):
            return self.record(**value._asdict())  # type: ignore[attr-defined]
        return value

    def record(self, **fields: Any) -> Record:
        fields = {name: self.put(value) for name, value in fields.items()}
        words = np.array([word for value in fields.values() for word in _words(value)], np.int64)
        return Record(self.put(words).address, fields)
