"""Running one pass on the CPU: vote and sieve, chunk by chunk."""

from functools import partial
from itertools import pairwise
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from hitsieve.hough import reference
from hitsieve.hough.cells import Cells, Fired, quantise
from hitsieve.hough.filter import Filter
from hitsieve.hough.follow import Track
from hitsieve.hough.grid import Grid
from hitsieve.hough.memory import BUDGET, LISTS, RECENT, Memory
from hitsieve.hough.resolve import resolve
from hitsieve.hough.seed_tables import Seeding
from hitsieve.hough.sieve import Candidates, sieve
from hitsieve.hough.stage import Stage
from hitsieve.hough.vote_indexed import IndexedVote
from hitsieve.hough.vote_symmetric import SymmetricVote
from hitsieve.support.errors import InputError
from hitsieve.support.stopwatch import Stopwatch
from hitsieve.support.team import ALONE, Shelf, Team

_BASE_EFFORT, _EFFORT_PER_HIT = 20_000_000, 50  # pile-up 200 needs about 0.1 a hit
_FIRED_AT_ONCE, _FIRST_CANDIDATES = 1 << 16, 1024


class Sieved(NamedTuple):
    candidates: Candidates
    accepted: Candidates
    counts: dict[str, int]


class ReferenceVote:
    """The paper's literal vote, in the form of the fast ones."""

    def __init__(self, cells: Cells) -> None:
        self.cells = cells

    def prepare(self, grid: Grid, team: Team = ALONE) -> tuple[np.ndarray, np.ndarray]:
        return quantise(self.cells, grid.points, grid.layer), grid.layer

    def vote(self, hits: tuple[np.ndarray, np.ndarray], first: int, stop: int, fired: Fired) -> tuple[int, int]:
        room = self.cells.first_row[first] + len(fired.row) // self.cells.turns
        stop = min(stop, int(np.searchsorted(self.cells.first_row, room, "right")) - 1)
        result = reference.vote(self.cells, *hits, first, stop)
        for target, column in zip(fired, result, strict=True):
            target[: len(column)] = column
        return len(result.row), stop


def fast_vote(cells: Cells) -> Any:
    return SymmetricVote(cells) if cells.turns > 1 else IndexedVote(cells)


def fired_buffer(cells: Cells) -> Fired:
    """Return room for any one slice's cells, and more."""
    return Fired.empty(_FIRED_AT_ONCE + int(np.diff(cells.first_row).max()) * cells.turns)


def fired_cells(voter: Any, grid: Grid) -> Fired:
    """Return all the cells that a vote fires."""
    prepared, buffer, parts, first = voter.prepare(grid), fired_buffer(voter.cells), [], 0
    while first < len(voter.cells.sector):
        count, first = voter.vote(prepared, first, len(voter.cells.sector), buffer)
        parts.append([column[:count].copy() for column in buffer])
    return Fired(*map(np.concatenate, zip(*parts, strict=True)))


def effort_allowed(hits: int) -> int:
    """Return how many pairs of hits one chunk may try."""
    return _BASE_EFFORT + _EFFORT_PER_HIT * hits


def too_dense(hits: int) -> InputError:
    return InputError(
        f"{hits:,} hits are too dense for this model's cells, and would take too long: remove repeated hits, "
        "or train with --hits set to the size of your events"
    )


class _Desk:
    """What one thread needs for one chunk, but for the chunk's own seed tables."""

    def __init__(self, stage: Stage) -> None:
        self._fit, self.fired = stage.fit, fired_buffer(stage.cells)
        self._state, self._track, self._room = Filter.sized_for(stage.fit), Track.sized_for(stage.fit), 0
        self.candidates = Candidates.empty(_FIRST_CANDIDATES, stage.fit)

    def memory(self, hits: int, seeding: Seeding) -> Memory:
        if self._room <= hits:
            self._room = hits + hits // 4 + 1
            self._found = np.empty((LISTS, self._room), np.uint32)
        claimed, followed = np.zeros(hits, bool), np.zeros(RECENT, np.int64)
        sizes, tally = np.zeros(LISTS, np.int64), np.zeros(BUDGET + 1, np.int64)
        tally[BUDGET] = effort_allowed(hits)
        return Memory(self._state, seeding, self._track, self._found, sizes, claimed, followed, tally)

    def enlarge(self) -> None:
        self.candidates = Candidates.empty(4 * len(self.candidates.score), self._fit)


class CpuPass:
    def __init__(self, stage: Stage, literal: bool) -> None:
        self.stage, self._edges = stage, stage.cells.chunks.tolist()
        self.voter = ReferenceVote(stage.cells) if literal else fast_vote(stage.cells)
        self._desks = Shelf(partial(_Desk, stage))
        self._seedings = {
            first: Shelf(partial(Seeding.sized_for, stage.fit, stage.cells, first, stop))
            for first, stop in pairwise(self._edges)
        }

    def fired_cells(self, grid: Grid) -> Fired:
        return fired_cells(self.voter, grid)

    def _chunk(self, grid: Grid, prepared: Any, first: int, stop: int) -> tuple[Candidates, list[float]]:
        hits = len(grid.points)
        with self._desks.lent() as desk, self._seedings[first].lent() as seeding:
            while True:
                memory, start, cells, voting = desk.memory(hits, seeding), first, 0, 0.0
                finished, began = True, perf_counter()
                while start < stop and finished:
                    voting -= perf_counter()
                    count, resume = self.voter.vote(prepared, start, stop, desk.fired)
                    voting += perf_counter()
                    finished = sieve(self.stage, grid, desk.fired, count, start, memory, desk.candidates)
                    start, cells = resume, cells + count
                pairs, seeds, found, budget = memory.tally.tolist()
                if finished:
                    candidates = Candidates(*(column[:found].copy() for column in desk.candidates))
                    return candidates, [cells, pairs, seeds, voting, perf_counter() - began]
                if budget < 0 or found > 4 * hits + 10_000:
                    raise too_dense(hits)
                desk.enlarge()

    def __call__(self, grid: Grid, team: Team, watch: Stopwatch) -> Sieved:
        prepared = self.voter.prepare(grid, team)
        watch.lap("vote")
        parts, figures = zip(*team.between(self._edges, partial(self._chunk, grid, prepared)), strict=True)
        cells, pairs, seeds, voting, working = map(sum, zip(*figures, strict=True))
        watch.lap_shared({"vote": voting / working, "fit": 1 - voting / working})
        candidates = Candidates(*map(np.concatenate, zip(*parts, strict=True)))
        counts = {"fired_cells": cells, "pairs": pairs, "seeds": seeds, "candidates": len(candidates.score)}
        return Sieved(candidates, resolve(candidates, self.stage.cuts.min_odds, len(grid.points)), counts)
