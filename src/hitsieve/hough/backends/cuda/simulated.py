"""Records in the CUDA simulator, where a kernel is plain Python and an address is the host's."""

import ctypes
from typing import Any

import numpy as np

from hitsieve.hough.backends.cuda.records import WORD, ArrayKind, RecordKind, strides_of


class _Promoting(np.ndarray):
    """An array whose elements widen in arithmetic, as they do in compiled code and do not in NumPy."""

    def __getitem__(self, index: Any) -> Any:
        value = super().__getitem__(index)
        if isinstance(value, np.ndarray):
            return value
        return np.float64(value) if isinstance(value, np.floating) else value.item()


def _bytes_at(address: int, size: int) -> Any:
    return (ctypes.c_char * size).from_address(address)


def _array(kind: ArrayKind, words: list[int], worker: int) -> np.ndarray:
    dtype, address, shape = np.dtype(kind.dtype), words[0], tuple(words[1 : 1 + kind.ndim])
    strides = strides_of(shape, dtype.itemsize)
    if kind.strided:
        address, strides = address + worker * words[-1], tuple(words[1 + kind.ndim : -1])
    size = dtype.itemsize + sum(max(length - 1, 0) * stride for length, stride in zip(shape, strides, strict=True))
    return _Promoting(shape, dtype, _bytes_at(address, size), strides=strides)


class SimulatedRecord:
    def __init__(self, kind: RecordKind, address: int, worker: int = 0) -> None:
        self._kind, self._address, self._worker = kind, int(address), int(worker)

    def __getattr__(self, name: str) -> Any:
        kind, start = self._kind.field(name)
        count = kind.words if isinstance(kind, ArrayKind) else 1
        words = np.frombuffer(_bytes_at(self._address + start * WORD, count * WORD), np.int64)
        value: Any
        if isinstance(kind, ArrayKind):
            value = _array(kind, words.tolist(), self._worker)
        elif isinstance(kind, RecordKind):
            value = SimulatedRecord(kind, words[0], self._worker)
        else:
            value = words.view(np.float64)[0] if kind == "float64" else words.astype(kind).item()
        setattr(self, name, value)
        return value


def of_worker(record: SimulatedRecord, worker: int) -> SimulatedRecord:
    return SimulatedRecord(record._kind, record._address, worker)
