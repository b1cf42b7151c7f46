"""Running one pass on the CPU."""

from functools import partial
from typing import NamedTuple

import numpy as np

from hitsieve.hough.cells import Fired
from hitsieve.hough.chunks import FIRED, TALLY_WORDS, VOTING, WORKING, Desk, sieve_chunks
from hitsieve.hough.effort import TooDenseError
from hitsieve.hough.grid import Grid
from hitsieve.hough.image import Layout
from hitsieve.hough.memory import CANDIDATES, PAIRS, SEEDS, SPENT
from hitsieve.hough.pinning import Pinned
from hitsieve.hough.resolve import resolve
from hitsieve.hough.seed_tables import Tables
from hitsieve.hough.sieve import Candidates
from hitsieve.hough.stage import Stage
from hitsieve.hough.team import SIZE, Team
from hitsieve.hough.votes import Ballot, ReferenceVote, fast_vote, fired_cells
from hitsieve.support.shelf import Shelf
from hitsieve.support.stopwatch import Stopwatch

_FIRST_ROOM, _LEAST_ROOM = 1024, 32  # candidates of one chunk
_COUNTED = {"fired_cells": FIRED, "pairs": PAIRS, "seeds": SEEDS, "candidates": CANDIDATES}


class Sieved(NamedTuple):
    candidates: Candidates
    listed: np.ndarray  # the rows of `candidates` that are filled
    accepted: np.ndarray  # and those that are tracks, best first
    counts: dict[str, int]


class _Workshop:
    """The working memory for one event at a time."""

    def __init__(self, stage: Stage, layout: Layout, tables: Tables) -> None:
        self._make, self._members, self._hits = partial(Desk.sized_for, stage, layout, tables), 0, 0

    def desks(self, members: int, hits: int) -> Pinned[Desk]:
        if members > self._members or hits > self._hits:
            self._members, self._hits = max(members, self._members), max(hits + hits // 4, self._hits)
            self._desks = Pinned([self._make(self._hits) for _ in range(self._members)])
        return self._desks


class CpuPass:
    def __init__(self, stage: Stage, literal: bool) -> None:
        voter = ReferenceVote(stage.cells) if literal else fast_vote(stage.cells)
        self.stage, self._pinned, self.voter, self._room = stage, Pinned([stage]), voter, _FIRST_ROOM
        self._workshops = Shelf(partial(_Workshop, stage, voter.layout, Tables.sized_for(stage.fit, stage.cells)))

    def fired_cells(self, grid: Grid) -> Fired:
        return fired_cells(self.voter, grid)

    def _candidates(self, grid: Grid, ballot: Ballot, team: Team, allowed: int) -> tuple[Candidates, np.ndarray]:
        hits, chunks = len(grid.points), len(self.stage.cells.chunks) - 1
        room = min(self._room, hits + _LEAST_ROOM)
        while True:
            candidates = Candidates.empty(chunks * room, self.stage.fit)
            tallies = np.zeros((chunks + 1, TALLY_WORDS), np.int64)
            with self._workshops.lent() as workshop:
                desks = workshop.desks(int(team[SIZE]), hits)
                sieve_chunks(team, self._pinned, grid, ballot, desks, allowed, candidates, tallies)
            if tallies[-1, SPENT] > allowed:
                raise TooDenseError
            if (needed := int(tallies[:-1, CANDIDATES].max())) < room:
                return candidates, tallies
            room = self._room = max(2 * needed, self._room)

    def __call__(self, grid: Grid, team: Team, watch: Stopwatch, allowed: int) -> Sieved:
        if (voted := self.voter.effort(grid)) > allowed:
            raise TooDenseError
        ballot = self.voter.prepare(grid, team)
        watch.lap("vote")
        candidates, tallies = self._candidates(grid, ballot, team, allowed - voted)
        totals = tallies[-1].tolist()
        voting = totals[VOTING] / max(totals[WORKING], 1)
        watch.lap_shared({"vote": voting, "fit": 1 - voting})
        listed, accepted = resolve(candidates, tallies[:-1], self.stage.cuts.min_odds, len(grid.points))
        counts = {name: totals[what] for name, what in _COUNTED.items()}
        return Sieved(candidates, listed, accepted, counts | {"effort": totals[SPENT] + voted})
