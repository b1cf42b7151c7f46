"""Running one pass on the CPU."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from hitsieve.hough.cells import Fired
from hitsieve.hough.chunks import FIRED, STOPPED, TALLY_WORDS, VOTING, WORKING, Desk, sieve_chunks
from hitsieve.hough.grid import Grid
from hitsieve.hough.image import Layout
from hitsieve.hough.memory import BUDGET, CANDIDATES, PAIRS, SEEDS
from hitsieve.hough.pinning import Pinned
from hitsieve.hough.resolve import resolve
from hitsieve.hough.seed_tables import Seeding
from hitsieve.hough.sieve import Candidates
from hitsieve.hough.stage import Stage
from hitsieve.hough.team import SIZE, Team
from hitsieve.hough.votes import Ballot, ReferenceVote, fast_vote, fired_cells
from hitsieve.support.errors import InputError
from hitsieve.support.shelf import Shelf
from hitsieve.support.stopwatch import Stopwatch

_BASE_EFFORT, _EFFORT_PER_HIT = 20_000_000, 50  # pile-up 200 needs about 0.1 a hit
_FIRST_ROOM = 1024  # candidates of one chunk
_COUNTED = {"fired_cells": FIRED, "pairs": PAIRS, "seeds": SEEDS, "candidates": CANDIDATES}


class Sieved(NamedTuple):
    candidates: Candidates
    listed: np.ndarray  # the rows of `candidates` that are filled
    accepted: np.ndarray  # and those that are tracks, best first
    counts: dict[str, int]


def effort_allowed(hits: int) -> int:
    """Return how many pairs of hits one chunk may try."""
    return _BASE_EFFORT + _EFFORT_PER_HIT * hits


def too_dense(hits: int) -> InputError:
    return InputError(
        f"{hits:,} hits are too dense for this model's cells, and would take too long: remove repeated hits, "
        "or train with --hits set to the size of your events"
    )


class _Workshop:
    """The working memory for one event at a time."""

    def __init__(self, stage: Stage, layout: Layout) -> None:
        edges = pairwise(stage.cells.chunks.tolist())
        self._seedings = Pinned([Seeding.sized_for(stage.fit, stage.cells, *slices) for slices in edges])
        self._stage, self._layout, self._members, self._hits = stage, layout, 0, 0

    def scratch(self, members: int, hits: int) -> tuple[Pinned[Desk], Pinned[Seeding]]:
        if members > self._members or hits > self._hits:
            self._members, self._hits = max(members, self._members), max(hits + hits // 4, self._hits)
            self._desks = Pinned([Desk.sized_for(self._stage, self._layout, self._hits) for _ in range(self._members)])
        return self._desks, self._seedings


class CpuPass:
    def __init__(self, stage: Stage, literal: bool) -> None:
        voter = ReferenceVote(stage.cells) if literal else fast_vote(stage.cells)
        self.stage, self._pinned, self.voter, self._room = stage, Pinned([stage]), voter, _FIRST_ROOM
        self._workshops = Shelf(lambda: _Workshop(stage, voter.layout))

    def fired_cells(self, grid: Grid) -> Fired:
        return fired_cells(self.voter, grid)

    def _candidates(self, grid: Grid, ballot: Ballot, team: Team) -> tuple[Candidates, np.ndarray]:
        hits, chunks, room = len(grid.points), len(self.stage.cells.chunks) - 1, self._room
        while True:
            results = Candidates.empty(chunks * room, self.stage.fit), np.zeros((chunks + 1, TALLY_WORDS), np.int64)
            with self._workshops.lent() as workshop:
                desks, seedings = workshop.scratch(int(team[SIZE]), hits)
                sieve_chunks(team, self._pinned, grid, ballot, desks, seedings, effort_allowed(hits), *results)
            if not results[1][-1, STOPPED]:
                self._room = room
                return results
            if results[1][:, BUDGET].min() < 0 or room > 4 * hits + 10_000:
                raise too_dense(hits)
            room *= 4

    def __call__(self, grid: Grid, team: Team, watch: Stopwatch) -> Sieved:
        ballot = self.voter.prepare(grid, team)
        watch.lap("vote")
        candidates, tallies = self._candidates(grid, ballot, team)
        totals = tallies[-1].tolist()
        voting = totals[VOTING] / max(totals[WORKING], 1)
        watch.lap_shared({"vote": voting, "fit": 1 - voting})
        listed, accepted = resolve(candidates, tallies[:-1], self.stage.cuts.min_odds, len(grid.points))
        return Sieved(candidates, listed, accepted, {name: totals[what] for name, what in _COUNTED.items()})
