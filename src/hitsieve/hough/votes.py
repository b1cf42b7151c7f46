"""The three ways to vote, which fire the same cells. Each is built once for an array, and prepares each event."""

from typing import NamedTuple

import numpy as np

from hitsieve.hough import reference
from hitsieve.hough.calling import by_address, entry
from hitsieve.hough.cells import Cells, Fired, quantise
from hitsieve.hough.effort import COMPARISON
from hitsieve.hough.grid import Grid
from hitsieve.hough.image import Layout, draw, layout_of
from hitsieve.hough.team import ALONE, Team
from hitsieve.hough.vote_indexed import comparisons, index_of, indexed_vote
from hitsieve.hough.vote_symmetric import Lines, vote

_NO_IMAGE, _NOT_YET = np.zeros(0, np.uint8), Fired.empty(0)


class Ballot(NamedTuple):
    """An event made ready for the vote: its image or, if that is empty, all of its fired cells."""

    layout: Layout
    image: np.ndarray
    fired: Fired


class ReferenceVote:
    def __init__(self, cells: Cells) -> None:
        self.cells, self.layout = cells, Layout.empty()

    def effort(self, grid: Grid) -> int:
        return 0  # slow on purpose, and not limited

    def prepare(self, grid: Grid, team: Team = ALONE) -> Ballot:
        codes = quantise(self.cells, grid.points, grid.layer)
        return Ballot(self.layout, _NO_IMAGE, reference.vote(self.cells, codes, grid.layer, 0, len(self.cells.sector)))


class IndexedVote:
    def __init__(self, cells: Cells) -> None:
        self.cells, self.layout, self.index = cells, Layout.empty(), index_of(cells)

    def effort(self, grid: Grid) -> int:
        return COMPARISON * comparisons(self.cells, self.index, grid.points, grid.layer)

    def prepare(self, grid: Grid, team: Team = ALONE) -> Ballot:
        return Ballot(self.layout, _NO_IMAGE, indexed_vote(self.cells, self.index, grid))


class SymmetricVote:
    def __init__(self, cells: Cells) -> None:
        self.cells, self.layout = cells, layout_of(cells)

    def effort(self, grid: Grid) -> int:
        return 0  # no event costs much more than another

    def prepare(self, grid: Grid, team: Team = ALONE) -> Ballot:
        return Ballot(self.layout, draw(self.cells, self.layout, grid, team), _NOT_YET)


Vote = ReferenceVote | IndexedVote | SymmetricVote


def fast_vote(cells: Cells) -> Vote:
    return SymmetricVote(cells) if cells.turns > 1 else IndexedVote(cells)


@entry
def _vote_from(cells: Cells, ballot: Ballot, first: int, lines: Lines) -> tuple[int, int]:
    slices = first, len(cells.sector)
    return vote(by_address(cells), by_address(ballot.layout), ballot.image, slices, by_address(lines))


def fired_cells(voter: Vote, grid: Grid) -> Fired:
    """Return all the cells that a vote fires."""
    ballot = voter.prepare(grid)
    if not len(ballot.image):
        return ballot.fired
    lines, parts, first = Lines.sized_for(voter.cells, voter.layout), [], 0
    while first < len(voter.cells.sector):
        count, first = _vote_from(voter.cells, ballot, first, lines)
        parts.append([column[:count].copy() for column in lines.fired])
    return Fired(*map(np.concatenate, zip(*parts, strict=True)))
