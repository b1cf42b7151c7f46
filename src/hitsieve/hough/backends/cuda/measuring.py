"""An event's local coordinates, by the CPU's function with a thread for each hit.

The points stay on the device for the passes, for as long as the host has its copy of them.
"""

import weakref
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from hitsieve.compiled.instructions import signed
from hitsieve.compiled.jit import jitted, kernel
from hitsieve.compiled.memory import copy_bytes
from hitsieve.compiled.threads import SERIAL, ThreadPool
from hitsieve.data import Hits
from hitsieve.data.columns import read_only
from hitsieve.hough.backends.cuda import runtime
from hitsieve.hough.backends.cuda.job import Arenas, Layout, Step, lent_stream
from hitsieve.hough.backends.cuda.records import Arena, Array, Record
from hitsieve.hough.backends.cuda.runtime.teams import atomic_add
from hitsieve.hough.hits.local import LocalHits, Raw, layer_of, run_to_local
from hitsieve.hough.model.layers import BEYOND, ELSEWHERE, UNKNOWN, Coordinates, Layers, T

_WORKERS = 1 << 14  # enough to keep the bus busy
_NO_ROOM = np.zeros(0, np.int64)


@jitted
def measure(job: Any, worker: int, workers: int) -> None:
    """The counts are those of the layers, then of the UNKNOWN and ELSEWHERE hits."""
    layers, event, counts = job.layers, job.event, job.counts
    for row in range(worker, len(event.layer), workers):
        layer = signed(layer_of(layers, event.raw.volume_id[row], event.raw.layer_id[row]))
        if layer < 0:
            event.layer[row] = layer
        else:
            used, elsewhere = run_to_local(layers, event.raw, layer, row, row + 1, (event.values, event.layer))
            layer = layer if used else ELSEWHERE if elsewhere else BEYOND
        if layer != BEYOND:
            atomic_add(counts, layer if layer >= 0 else len(counts) - 1 - (layer == UNKNOWN), 1)


@jitted
def copy_points(job: Any, worker: int, workers: int) -> None:
    source, target = job.event.values, job.event.copy
    for value in range(worker, len(source), workers):
        target[value] = source[value]


@kernel
def _stage(raw: Raw, hit_id: np.ndarray, timed: bool, numbers: np.ndarray, ids: np.ndarray) -> None:
    """Copy all columns with one release of the GIL."""
    for index, column in enumerate((raw.x, raw.y, raw.z, raw.t[: len(raw.t) * timed])):
        copy_bytes(column, numbers[index])
    for index, column in enumerate((raw.volume_id, raw.layer_id, hit_id)):
        copy_bytes(column, ids[index])


class EventMemory:
    """Room for one event's columns on the host, and for its points on both sides."""

    def __init__(self, room: int) -> None:
        self.room, self.device = room, runtime.device()
        self._lay_out(needed := Arena())
        self.pinned, self._own = self.device.allocate(needed.used, on_host=True), self.device.allocate(16 * room)
        self._lay_out(pinned := self.pinned.arena())
        self.points = self._own.arena().take(np.float32, room, 4)
        self.numbers, self.ids = map(pinned.on_host, self.placed[:2])

    def _lay_out(self, pinned: Arena) -> None:
        """Place (x, y, z, t), (volume_id, layer_id, hit_id), the copy of the points, and the layers."""
        shapes = (np.float64, 4, self.room), (np.int64, 3, self.room), (np.float32, self.room, 4), (np.int16, self.room)
        self.placed = [pinned.take(*shape) for shape in shapes]

    def record(self, hits: int, timed: bool) -> Record:
        numbers, ids, copy, layer = self.placed
        columns = (*map(numbers.row, (0, 1, 2, 2 + timed)), ids.row(0), ids.row(1))
        values, copy = (Array(each.address, each.dtype, (4 * hits,)) for each in (self.points, copy))
        raw = dict(zip(Raw._fields, columns, strict=True))
        return {"raw": raw, "values": values, "copy": copy, "layer": layer.cut(hits)}


_idle: list[EventMemory] = []
_lent: dict[int, EventMemory] = {}  # by the address of the host's points


def _memory_for(hits: int) -> EventMemory:
    with suppress(IndexError):
        if (memory := _idle.pop()).room >= hits and memory.device is runtime.device():
            return memory
    return EventMemory(hits + hits // 2 + 16)


def _lend(hits: int) -> tuple[EventMemory, np.ndarray, np.ndarray]:
    """Return memory, with the host's points and layers in it. It is lent until no view of those is left."""
    memory = _memory_for(hits)
    (_, _, copy, layer), pinned = memory.placed, memory.pinned
    whole, _lent[copy.address] = np.asarray(memoryview(pinned.host)), memory  # type: ignore[arg-type]
    weakref.finalize(whole, lambda: _idle.append(_lent.pop(copy.address))).atexit = False
    arena = Arena(pinned.address, pinned.size, whole)
    return memory, arena.on_host(copy.cut(hits)), arena.on_host(layer.cut(hits))


class Resident(NamedTuple):
    """Where kernels find an event's hits, for as long as `host_points` lives."""

    points: Array
    hit_id: Array
    host_points: np.ndarray
    host_id: np.ndarray


def resident(points: np.ndarray) -> Resident:
    """Points that were not measured on the device are read from the host's memory, and their ids are their rows."""
    if (memory := _lent.get(points.ctypes.data)) is not None:
        return Resident(memory.points, memory.placed[1].row(2), points, memory.ids[2])
    memory, copy, _ = _lend(len(points))
    copy[:], memory.ids[2] = points, np.arange(memory.room)
    return Resident(memory.placed[2], memory.placed[1].row(2), copy, memory.ids[2])


class Measuring:
    """Takes the place of `to_local`, for one model."""

    def __init__(self, layers: Layers) -> None:
        self._layers = layers

    def lay_out(self, arenas: Arenas, room: np.ndarray) -> Layout:
        counts = arenas.zeroed.take(np.int64, len(self._layers.middle) + 2)
        record = {"layers": arenas.upload.put(self._layers), "counts": counts, "event": EventMemory(1).record(0, False)}
        steps = [Step(step, _WORKERS, varying=True, stage="sort") for step in (measure, copy_points)]
        return Layout(record, steps, counts)

    def __call__(self, layers: Layers, coordinates: Coordinates, hits: Hits, threads: ThreadPool = SERIAL) -> LocalHits:
        (memory, points, layer), hit_id, timed = _lend(len(hits)), read_only(hits.hit_id), layers.dimensions > T
        _stage(Raw.of(coordinates, hits), hit_id, timed, memory.numbers, memory.ids)
        with lent_stream() as stream:
            job = stream.job_for(self, _NO_ROOM)
            job.set("event", memory.record(len(points), timed))
            job.run()
            counts = job.report[None].copy()
        return LocalHits(points, layer, hit_id, coordinates.cluster_sizes(hits), counts[:, :-2], counts[:, -2:])
