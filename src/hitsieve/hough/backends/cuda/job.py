"""Running a sequence of steps with one call to the driver.

A *program* lays out its arrays for some *room*, and lists its steps. A *job* is that layout in one stream's memory,
with the steps as a CUDA graph. It serves event after event: the host only changes a few words of its record.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple, Protocol
from weakref import WeakKeyDictionary

import numpy as np

from hitsieve.compiled.jit import jitted
from hitsieve.hough.backends.cuda import rows, runtime  # noqa: F401  (importing `rows` registers them)
from hitsieve.hough.backends.cuda.records import WORD, Arena, Array, Record, RecordKind, kind_of, words_of
from hitsieve.hough.backends.cuda.runtime.base import Device, Kernel, Launch

STREAMS = 8  # the driver has as many queues to the hardware
_SPARE, _WASTEFUL = 1.5, 6  # a new job has this many times the room that is wanted, and is replaced at that many
_OWN_BYTES = 1 << 28  # for all workers of a step
_WORDS_PER_THREAD = 16  # in copying and clearing


class Step(NamedTuple):
    function: Callable  # of (job, worker, workers)
    workers: int  # that it can use
    team: bool = False
    own_bytes: int = 0  # of each worker
    on_chip: bool = False  # whether a team's own arrays should be, if they fit
    registers: int = 64
    part: str = ""  # of the record, if it takes only that
    varying: bool = False  # whether it sees the record's last field, whose kind may depend on the model
    stage: str = "fit"  # for `--stats`


class Arenas(NamedTuple):
    upload: Arena  # copied from the host at the start of each run
    pinned: Arena  # the host's memory, for what kernels read or write only once
    zeroed: Arena
    work: Arena


class Layout(NamedTuple):
    record: Record
    steps: list[Step]
    report: Array  # of words, which are copied to the host at the end


class Program(Protocol):
    def lay_out(self, arenas: Arenas, room: np.ndarray) -> Layout: ...


@jitted
def transfer(job: Any, worker: int, workers: int) -> None:
    source, target, zeroed = job.source, job.target, job.zeroed
    for word in range(worker, len(source), workers):
        target[word] = source[word]
    for word in range(worker, len(zeroed), workers):
        zeroed[word] = 0


def _words(address: int, size: int) -> Array:
    return Array(address, np.dtype(np.int64), (size // WORD,))


def _blocks(device: Device, step: Step) -> int:
    workers = min(int(step.workers), _OWN_BYTES // max(step.own_bytes, 1))
    return min(max(workers if step.team else -(-workers // device.block), 1), device.most_blocks)


def _is_on_chip(device: Device, step: Step) -> bool:
    return step.on_chip and step.own_bytes <= device.on_chip_bytes


def _space_for(device: Device, step: Step) -> int:
    workers = _blocks(device, step) * (1 if step.team else device.block)
    return 0 if _is_on_chip(device, step) else workers * step.own_bytes


class Job:
    """`run` returns once `report` and the pinned arrays have their values."""

    def __init__(self, stream: "Stream", program: Program, room: np.ndarray) -> None:
        device, self.room = stream.device, room
        self._upload, self._mirror = device.allocate(1 << 15), device.allocate(1 << 15, on_host=True)
        while True:
            upload = Arena(self._upload.address, self._upload.size, self._mirror.host)
            self.arenas = arenas = Arenas(upload, *(memory.arena() for memory in stream.memories))
            launches = self._lay_out(device, program)
            if all(arena.used <= arena.size for arena in arenas):
                break
            if upload.used > upload.size:
                self._upload, self._mirror = device.allocate(upload.used), device.allocate(upload.used, on_host=True)
            stream.enlarge([arena.used for arena in arenas[1:]])
        self._words, self.clock = upload.on_host(self._record), upload.on_host(self._clock)
        self.report = arenas.pinned.on_host(self._report)
        self.run = device.graph(launches, stream.queue)
        self.views: Any = None  # what the program keeps of the arrays on the host

    def _lay_out(self, device: Device, program: Program) -> list[Launch]:
        """Put the steps between two transfers: one fetches the upload and clears, and one sends the report.

        The records of those two, and the clock, stay on the host.
        """
        upload, pinned, zeroed, work = self.arenas
        record, steps, report = program.lay_out(self.arenas, self.room)
        self.record, self._kind, self._starts = record, kind_of(record), dict[str, int]()
        self._record, self._report = upload.put(np.array(words_of(record))), pinned.take(np.int64, *report.shape)
        space = work.take(np.uint8, max(_space_for(device, step) for step in steps)).address
        mirror = self._mirror.address - upload.address  # added to an address in the upload, it gives the host's
        start = _words(self._mirror.address, upload.used), _words(upload.address, upload.used)
        ends = [(*start, _words(zeroed.address, zeroed.used)), (report, self._report, report.cut(0))]
        first, last = (dict(zip(("source", "target", "zeroed"), arrays, strict=True)) for arrays in ends)
        copying = Step(transfer, max(zeroed.used, upload.used * _WORDS_PER_THREAD) // WORD // _WORDS_PER_THREAD)
        self.steps = [copying._replace(stage=steps[0].stage), *steps, Step(transfer, 1)]
        places = [(kind_of(first), upload.put(np.array(words_of(first))).address + mirror)]
        common = kind_of(dict(list(record.items())[:-1]))
        for step in steps:
            kind, word = (self._kind if step.varying else common).at(step.part)
            places.append((kind, self._record.address + WORD * word))
        places.append((kind_of(last), upload.put(np.array(words_of(last))).address + mirror))
        self._clock = upload.take(np.int64, len(self.steps))
        return [
            _launch(device, step, *place, space, self._clock.address + mirror + WORD * number)
            for number, (step, place) in enumerate(zip(self.steps, places, strict=True))
        ]

    def set(self, path: str, value: Any) -> None:
        """Change a field of the record, such as "grid.layer", for a value of the same kind."""
        if path not in self._starts:
            self._starts[path] = self._kind.at(path)[1]
        start, words = self._starts[path], words_of(value)
        self._words[start : start + len(words)] = words

    def times(self) -> list[tuple[Step, int]]:
        """Return the ns from the start of each step of the last run to the start of the next."""
        clock = self.clock.tolist()
        return [(step, later - earlier) for step, earlier, later in zip(self.steps, clock, clock[1:], strict=False)]


def _launch(device: Device, step: Step, kind: RecordKind, job: int, space: int, clock: int) -> Launch:
    kernel = Kernel(step.function, kind, step.team, _is_on_chip(device, step), step.registers)
    return Launch(kernel, _blocks(device, step), job, space, step.own_bytes, clock)


class Stream:
    """A queue of the device's, and the memory that its jobs use in turn."""

    def __init__(self, device: Device) -> None:
        self.device, self.queue = device, device.new_queue()
        self.memories = [device.allocate(WORD, on_host=name == "pinned") for name in Arenas._fields[1:]]
        self.jobs: WeakKeyDictionary[Program, Job] = WeakKeyDictionary()

    def enlarge(self, sizes: Sequence[int]) -> None:
        for index, size in enumerate(sizes):
            if size > self.memories[index].size:
                self.jobs.clear()
                on_host = self.memories[index].host is not None
                self.memories[index] = self.device.allocate(WORD, on_host)  # frees the old one first
                self.memories[index] = self.device.allocate(size + size // 4, on_host)

    def job_for(self, program: Program, wanted: np.ndarray) -> Job:
        job = self.jobs.get(program)
        if job is None or not all(
            need <= room <= _WASTEFUL * need for need, room in zip(wanted.tolist(), job.room.tolist(), strict=True)
        ):
            job = self.jobs[program] = Job(self, program, (_SPARE * wanted).astype(np.int64))
        return job


class _Streams:
    """Lends the stream that was used last, so that a lone thread needs the memory of only one."""

    def __init__(self, device: Device, count: int) -> None:
        self._device, self._idle, self._free = device, list[Stream](), threading.Semaphore(count)

    @contextmanager
    def lent(self) -> Iterator[Stream]:
        with self._free:
            try:
                stream = self._idle.pop()
            except IndexError:
                stream = Stream(self._device)
            try:
                yield stream
            finally:
                self._idle.append(stream)


@cache
def _pools(device: Device) -> tuple[_Streams, _Streams]:
    return _Streams(device, STREAMS), _Streams(device, 1)


def lent_stream(size: int = 0) -> Any:
    """Borrow a stream for a job of about so many bytes. Those that could fill the device take turns on one."""
    device = runtime.device()
    return _pools(device)[size > device.memory // (4 * STREAMS)].lent()
