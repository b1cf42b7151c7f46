"""Running passes on the GPU, for threads that each bring one event.

A thread borrows a stream, starts the pass's graph and sleeps. Other threads' events fill the device meanwhile. It then
chooses among the candidates itself: that goes best first, one after another, which a CPU does ten times as fast.
"""

import threading
from collections.abc import Callable
from typing import NamedTuple, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from hitsieve.compiled.threads import ThreadPool
from hitsieve.hough import effort
from hitsieve.hough.ambiguity import resolve
from hitsieve.hough.backends.base import PassResult
from hitsieve.hough.backends.cuda import counting, sorting
from hitsieve.hough.backends.cuda.counting import CANDIDATES, CROWDED, EFFORT, FIRED, HITS, PAIRS, SEEDS, SIZED
from hitsieve.hough.backends.cuda.job import Arenas, Job, Layout, Program, lent_stream
from hitsieve.hough.backends.cuda.measuring import resident
from hitsieve.hough.backends.cuda.plan import Plan
from hitsieve.hough.effort import TooDenseError, effort_allowed
from hitsieve.hough.finding.workspace import Candidates
from hitsieve.hough.hits.grid import Grid
from hitsieve.hough.hits.sorting import crowded_error
from hitsieve.hough.model import Model
from hitsieve.hough.model.array import Fired
from hitsieve.hough.model.constants import PassConstants
from hitsieve.support.stopwatch import Stopwatch

Result = TypeVar("Result")
_LEAST_ROOM = 4096, 1024, 1024, 256, 24, 64  # hits, fired cells, pairs, seeds, hits in a window, candidates
_ROUGH_BYTES = np.array([100, 60, 60, 700, 0, 0])  # of device memory for each
_FORGETTING = 0.995  # room follows the largest recent need, with this factor an event
_BASE_SEEDS, _SEEDS_PER_HIT = 2_000_000, 16  # beyond which an event is too dense
_EFFORT_OF_CELL = 60  # the least that one which fires will cost
_COUNTED = {
    "fired_cells": FIRED,
    "pairs": counting.TRIED,
    "seeds": counting.FOLLOWED,
    "candidates": CANDIDATES,
    "grown_seeds": counting.GROWN,
    "effort": EFFORT,
}


class _Views(NamedTuple):
    """A job's arrays on the host."""

    staged: sorting.Staged
    room: np.ndarray


class _Voting:
    """The program of a pass that stops at the fired cells."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan

    def lay_out(self, arenas: Arenas, room: np.ndarray) -> Layout:
        return self._plan.lay_out(arenas, room, voting_only=True)


def _require_tractable(needs: list[int], hits: int, allowed: int) -> None:
    least = max(needs[EFFORT], needs[FIRED] * _EFFORT_OF_CELL, needs[PAIRS] * effort.SEED_TEST)
    if least > allowed or needs[SEEDS] > _BASE_SEEDS + _SEEDS_PER_HIT * hits:
        raise TooDenseError


def _delivered(job: Job) -> tuple[Candidates, dict[str, float]]:
    """Copy the candidates out of the stream's memory, all at once. Also return each stage's share of the time."""
    pinned, arrays, spent = job.arenas.pinned, job.record["delivered"], dict[str, float]()
    first = arrays["numbers"].address
    block = pinned.host[first - pinned.address : pinned.used].copy()  # type: ignore[index]
    columns = (arrays[name] for name in Candidates._fields)
    candidates = Candidates(*(np.ndarray(each.shape, each.dtype, block, each.address - first) for each in columns))
    for step, time in job.times():
        spent[step.stage] = spent.get(step.stage, 0) + time + 1
    total = sum(spent.values())
    return candidates, {stage: time / total for stage, time in spent.items()}


class CudaPass:
    """A PassRunner that sorts for itself. It takes any Grid, and its candidates' hits are places in that one."""

    def __init__(self, constants: PassConstants) -> None:
        self.plan, self._wanted = Plan(constants), np.array(_LEAST_ROOM, float)

    def _run(
        self, program: Program, grid: Grid, allowed: int, read: Callable[[Job], Result]
    ) -> tuple[Result, list[int]]:
        """Run a program until all has fitted. Return what `read` takes from its job, and the counts."""
        hits, layers, wanted = resident(grid.points), self.plan.constants.layers, self._wanted.copy()
        wanted[HITS] = max(wanted[HITS], len(grid.layer))
        while True:
            with lent_stream(int(wanted @ _ROUGH_BYTES)) as stream:
                job = stream.job_for(program, wanted)
                if job.views is None:
                    job.views = _Views(sorting.staged_of(job), job.arenas.upload.on_host(job.record["ledger"]["room"]))
                sorting.stage(job, job.views.staged, layers, grid, hits)
                job.views.room[:] = *job.room, allowed, 0
                job.run()
                needs = job.report.tolist()
                if needs[CROWDED]:
                    raise crowded_error(hits.host_id[needs[CROWDED] - 1])
                _require_tractable(needs, len(grid.layer), allowed)
                needs[HITS] = len(grid.layer)
                if (job.room >= needs[:SIZED]).all():
                    self._wanted = np.maximum(np.maximum(_FORGETTING * self._wanted, _LEAST_ROOM), needs[:SIZED])
                    return read(job), needs
            wanted = np.maximum(wanted, needs[:SIZED])

    def __call__(self, grid: Grid, threads: ThreadPool, watch: Stopwatch, allowed: int) -> PassResult:
        (candidates, shares), needs = self._run(self.plan, grid, allowed, _delivered)
        watch.lap_shared(shares)
        min_odds = self.plan.constants.cuts.min_odds
        listed, accepted = resolve(candidates, np.array([needs[CANDIDATES]]), min_odds, len(grid.layer))
        return PassResult(candidates, listed, accepted, {name: needs[what] for name, what in _COUNTED.items()})

    def fired_cells(self, grid: Grid) -> Fired:
        """Return the cells that an event fires, to check them."""

        def read(job: Job) -> Fired:
            columns = (job.arenas.pinned.on_host(column) for column in job.record["fired"].values())
            return Fired(*(column[: job.report[FIRED]].copy() for column in columns))

        return self._run(_Voting(self.plan), grid, effort_allowed(0), read)[0]


_uploading = threading.Lock()
_passes: WeakKeyDictionary[Model, list[CudaPass]] = WeakKeyDictionary()


def passes_for(model: Model) -> list[CudaPass]:
    """Return a model's passes, which stay on the device for as long as the model lives."""
    with _uploading:
        if model not in _passes:
            _passes[model] = [CudaPass(constants) for constants in model.constants]
        return _passes[model]
