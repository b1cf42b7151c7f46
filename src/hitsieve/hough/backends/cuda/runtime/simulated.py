"""The CUDA simulator, where a kernel is plain Python and an address is the host's."""

import ctypes
import threading
from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from time import perf_counter_ns
from typing import Any

import numpy as np

from hitsieve.hough.backends.cuda.records import WORD, ArrayKind, RecordKind
from hitsieve.hough.backends.cuda.runtime import teams
from hitsieve.hough.backends.cuda.runtime.base import Launch, Memory

_DIRT = 0x7B  # fresh memory holds anything, and no step may count on zeros


class _Promoting(np.ndarray):
    """An array whose elements widen in arithmetic, as they do in compiled code and do not in NumPy."""

    def __getitem__(self, index: Any) -> Any:
        value = super().__getitem__(index)
        if isinstance(value, np.ndarray):
            return value
        return np.float64(value) if isinstance(value, np.floating) else value.item()


def _bytes_at(address: int, size: int) -> Any:
    return (ctypes.c_char * size).from_address(address)


class _Record:
    def __init__(self, kind: RecordKind, address: int, own: int) -> None:
        self._kind, self._address, self._own = kind, int(address), int(own)

    def __getattr__(self, name: str) -> Any:
        kind, start = self._kind.field(name)
        address = self._address + start * WORD
        value: Any
        if isinstance(kind, RecordKind):
            value = _Record(kind, address, self._own)
        elif isinstance(kind, ArrayKind):
            first, *shape = np.frombuffer(_bytes_at(address, (1 + kind.ndim) * WORD), np.int64).tolist()
            size = np.dtype(kind.dtype).itemsize * prod(shape)
            value = _Promoting(shape, kind.dtype, _bytes_at(first + self._own * kind.own, size))
        else:
            word = np.frombuffer(_bytes_at(address, WORD), np.int64)
            value = word.view(np.float64)[0] if kind == "float64" else word.astype(kind).item()
        setattr(self, name, value)
        return value


def note_time(address: int) -> None:
    ctypes.c_int64.from_address(address).value = perf_counter_ns()


class Simulator:
    name, memory, block, most_blocks, on_chip_bytes = "the CUDA simulator", 16 << 30, 2, 2, 0

    def __init__(self) -> None:
        self._running = threading.Lock()  # one kernel at a time

    def allocate(self, size: int, on_host: bool = False) -> Memory:
        memory = np.full(size, _DIRT, np.uint8)
        return Memory(memory.ctypes.data, size, memory if on_host else None, memory)

    def write(self, target: Memory, source: np.ndarray) -> None:
        target.owner[: len(source)] = source

    def new_queue(self) -> None:
        return None

    def run(self, launch: Launch) -> None:
        kernel = teams.cuda.jit(teams.entry(launch.kernel.step, partial(_Record, launch.kernel.kind), note_time))
        kernel[launch.blocks, (1, 1 if launch.kernel.team else self.block)](*launch[2:])

    def graph(self, launches: Sequence[Launch], queue: None) -> Callable[[], None]:
        def run() -> None:
            with self._running:
                for launch in launches:
                    self.run(launch)

        return run
