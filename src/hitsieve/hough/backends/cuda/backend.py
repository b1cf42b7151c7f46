"""Running passes on the GPU, for threads that each bring one event.

A thread that finds a stream idle takes along all the events that are waiting for its pass. Batches so grow with the
load, and no event waits for one to fill. While one stream computes, the other copies from or to its pinned memory.
"""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from hitsieve.compiled.threads import ThreadPool
from hitsieve.hough.backends.base import PassResult
from hitsieve.hough.backends.cuda import rows, runtime  # noqa: F401  (importing `rows` registers them)
from hitsieve.hough.backends.cuda.counting import CANDIDATES, EFFORT, FIRED, FOLLOWED, LIMITED, PAIRS, SEEDS, TRACKS
from hitsieve.hough.backends.cuda.finding import deliver
from hitsieve.hough.backends.cuda.job import Arenas, Batch, Plan, laid_out
from hitsieve.hough.backends.cuda.records import Array, RecordKind, kind_of
from hitsieve.hough.effort import TooDenseError, effort_allowed
from hitsieve.hough.finding.workspace import Candidates
from hitsieve.hough.hits.grid import Grid
from hitsieve.hough.model import Model
from hitsieve.hough.model.array import Fired
from hitsieve.hough.model.constants import PassConstants
from hitsieve.support.stopwatch import Stopwatch

STREAMS = 2
MAX_BATCH = 32  # events
_BATCH_BYTES = 3 << 30  # of device memory, unless one event needs more
_LEAST_ROOM = (1024, 256, 32, 64)  # fired cells, seeds, hits in a window, tracks
_SPARE, _FORGETTING = 1.5, 0.98  # room follows the largest recent need, with this margin and this factor an event
_BASE_SEEDS, _SEEDS_PER_HIT = 2_000_000, 16  # beyond which an event is too dense
_EFFORT_OF_CELL = 60  # the least that one which fires will cost


@cache
def _kernel(step: Any, kind: RecordKind) -> Any:
    return runtime.kernel(step, kind)


def kernels_for(batch: Batch) -> dict[Any, Any]:
    job = batch.jobs[0]
    voteless = job._replace(fields=job.fields | {"vote": 0})  # so that both kinds of array share the fit's kernels
    groups = (batch.vote_steps, kind_of(job)), (batch.fit_steps, kind_of(voteless))
    return {step: _kernel(step, kind) for steps, kind in groups for step, _ in steps}


@dataclass(eq=False)
class _Request:
    grid: Grid
    room: np.ndarray
    result: PassResult | BaseException | None = None
    vote_share: float = 0.0  # of its batch's time


class _Stream:
    def __init__(self) -> None:
        self.queue = runtime.new_stream()
        self.buffers = [runtime.Buffer(mirrored=name in ("upload", "download")) for name in Arenas._fields]

    def run(self, plan: Plan, requests: Sequence[_Request], finding: bool) -> tuple[Batch, Arenas, float]:
        """Copy the events in, run every step and copy the tracks out. Also return the vote's share of the time."""
        grids, rooms = [request.grid for request in requests], [request.room for request in requests]
        batch, used = laid_out(self.buffers, lambda *arenas: plan.batch(Arenas(*arenas), grids, rooms))
        arenas, (upload, _, _, download) = Arenas(*used), self.buffers
        with _building:
            plan.kernels = plan.kernels or kernels_for(batch)
        upload.upload(arenas.upload.used, self.queue)
        marks = [runtime.mark(self.queue)]
        for steps in (batch.vote_steps, batch.fit_steps if finding else [(deliver, 1)]):
            for step, threads in steps:
                runtime.launch(plan.kernels[step], upload.device, len(grids), threads, self.queue)
            marks.append(runtime.mark(self.queue))
        download.download(arenas.download.used, self.queue)
        runtime.wait_for(self.queue)
        voting, fitting = map(runtime.seconds_between, marks, marks[1:])
        return batch, arenas, voting / max(voting + fitting, 1e-9)

    def read(self, array: Array, count: int) -> np.ndarray:
        """Return the start of an array that the last batch left in its work arena."""
        work = self.buffers[Arenas._fields.index("work")]
        first = (array.address - work.address) // 8
        words = work.device[first : first + count * array.dtype.itemsize // 8 + 1].copy_to_host()
        return words.view(array.dtype)[:count]


_changed = threading.Condition()  # guards the idle streams, and each pass's waiting requests and their results
_uploading, _building = threading.Lock(), threading.Lock()
_passes: WeakKeyDictionary[Model, list["CudaPass"]] = WeakKeyDictionary()


@cache
def _idle() -> list[_Stream]:
    return [_Stream() for _ in range(STREAMS)]


@contextmanager
def _returning(stream: _Stream) -> Iterator[_Stream]:
    try:
        yield stream
    finally:
        with _changed:
            _idle().append(stream)
            _changed.notify_all()


def _borrowed() -> Any:
    with _changed:
        _changed.wait_for(_idle)
        return _returning(_idle().pop())


class CudaPass:
    """A PassRunner whose only candidates are the accepted ones."""

    def __init__(self, constants: PassConstants) -> None:
        with _borrowed() as stream:
            self.plan = Plan(constants, stream.queue)
        self._waiting: list[_Request] = []
        self._room, self._most = np.array(_LEAST_ROOM, float), 1

    def _request(self, grid: Grid, allowed: int) -> _Request:
        return _Request(grid, np.array([*self._room, allowed], np.int64))

    def _outcome(self, request: _Request, needs: np.ndarray, words: np.ndarray) -> Any:
        """Return an event's result, or None after giving it the room for another try."""
        hits = len(request.grid.layer)
        most_fired, most_seeds = request.room[EFFORT] // _EFFORT_OF_CELL, _BASE_SEEDS + _SEEDS_PER_HIT * hits
        if needs[EFFORT] > request.room[EFFORT] or needs[FIRED] > most_fired or needs[SEEDS] > most_seeds:
            return TooDenseError()
        if (needs[:LIMITED] > request.room).any():
            request.room[:EFFORT] = np.maximum(request.room[:EFFORT], _SPARE * needs[:EFFORT])
            return None
        self._room = np.max([_LEAST_ROOM, _FORGETTING * self._room, _SPARE * needs[:EFFORT]], 0)
        accepted = words[: needs[TRACKS]].view(self.plan.row_type)[:, 0]
        names = {
            "fired_cells": FIRED,
            "pairs": PAIRS,
            "seeds": FOLLOWED,
            "candidates": CANDIDATES,
            "grown_seeds": SEEDS,
            "effort": EFFORT,
        }
        counts = {name: int(needs[what]) for name, what in names.items()}
        tracks = Candidates(*(accepted[name].copy() for name in Candidates._fields))
        return PassResult(tracks, np.arange(len(accepted)), np.arange(len(accepted)), counts)

    def _run(self, stream: _Stream, requests: Sequence[_Request], finding: bool = True) -> Batch:
        batch, arenas, share = stream.run(self.plan, requests, finding)
        each = sum(arena.used for arena in arenas) / len(requests)
        self._most = min(max(int(_BATCH_BYTES / each), 1), MAX_BATCH)
        for request, job in zip(requests, batch.jobs, strict=True):
            needs, words = (arenas.download.on_host(job.fields[name]) for name in ("needed", "accepted"))
            request.vote_share, request.result = share, self._outcome(request, needs, words)
        return batch

    def _take_along(self, stream: _Stream, requests: list[_Request]) -> None:
        """Run a batch. Those of its events that have no result, for whatever reason, wait for another."""
        with _returning(stream):
            try:
                self._run(stream, requests)
            finally:
                with _changed:
                    self._waiting[:0] = [request for request in requests if request.result is None]

    def __call__(self, grid: Grid, threads: ThreadPool, watch: Stopwatch, allowed: int) -> PassResult:
        request = self._request(grid, allowed)
        with _changed:
            self._waiting.append(request)
        try:
            while True:
                with _changed:
                    _changed.wait_for(lambda: request.result is not None or (request in self._waiting and _idle()))
                    if request.result is not None:
                        watch.lap_shared({"vote": request.vote_share, "fit": 1 - request.vote_share})
                        return _result_of(request)
                    stream, requests = _idle().pop(), self._waiting[: self._most]
                    del self._waiting[: len(requests)]
                self._take_along(stream, requests)
        finally:
            with _changed:
                if request in self._waiting:
                    self._waiting.remove(request)

    def fired_cells(self, grid: Grid) -> Fired:
        """Return the cells that an event fires, to check them."""
        request = self._request(grid, effort_allowed(0))
        with _borrowed() as stream:
            while request.result is None:
                fired = self._run(stream, [request], finding=False).jobs[0].fields["fired"].fields
            count = _result_of(request).counts["fired_cells"]
            return Fired(*(stream.read(fired[name], count) for name in Fired._fields))


def _result_of(request: _Request) -> PassResult:
    if isinstance(request.result, BaseException):
        raise request.result
    assert request.result is not None
    return request.result


def passes_for(model: Model) -> list[CudaPass]:
    """Return a model's passes, which stay on the device for as long as the model lives."""
    with _uploading:
        if model not in _passes:
            _passes[model] = [CudaPass(constants) for constants in model.constants]
        return _passes[model]
