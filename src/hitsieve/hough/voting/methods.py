"""The three ways to vote, which fire the same cells."""

from typing import NamedTuple

import numpy as np

from hitsieve.compiled.jit import kernel
from hitsieve.compiled.structs import by_address
from hitsieve.compiled.threads import SERIAL, ThreadPool
from hitsieve.hough.effort import effort_allowed
from hitsieve.hough.hits.grid import Grid
from hitsieve.hough.model.array import Fired, HoughArray, quantise
from hitsieve.hough.model.dead_regions import NONE_DEAD, DeadRegions, stand_ins
from hitsieve.hough.voting import image, indexed, reference
from hitsieve.hough.voting.image import ImageLayout, draw, layout_of
from hitsieve.hough.voting.indexed import index_of, indexed_vote
from hitsieve.hough.voting.symmetric import Lines, vote

_NO_IMAGE, _NOT_YET = np.zeros(0, np.uint8), Fired.empty(0)


class VoteInput(NamedTuple):
    """An event made ready for the vote: its image or, if that is empty, all of its fired cells."""

    layout: ImageLayout
    image: np.ndarray
    fired: Fired
    effort: int  # the image costs any event much the same, and the reference is not limited


class Vote:
    """Built once for an array. It is the reference if `literal`, and else the fast vote that suits the array."""

    def __init__(self, cells: HoughArray, literal: bool = False, dead: DeadRegions = NONE_DEAD) -> None:
        self.cells, self._symmetric = cells, cells.phi_bins > 1 and not literal
        self.layout = layout_of(cells) if self._symmetric else ImageLayout.empty()
        self.index = None if self._symmetric or literal else index_of(cells)
        self._stand_ins = stand_ins(dead, cells)
        if len(self._stand_ins.layer):
            grid = Grid.for_voting(*self._stand_ins, len(cells.bins))
            self.layout = image.with_stand_ins(cells, self.layout, grid) if self._symmetric else self.layout
            self.index = self.index and indexed.with_stand_ins(cells, self.index, grid)

    def prepare(self, grid: Grid, threads: ThreadPool, allowed: int) -> VoteInput:
        if self._symmetric:
            return VoteInput(self.layout, draw(self.cells, self.layout, grid, threads), _NOT_YET, 0)
        if self.index is not None:
            return VoteInput(self.layout, _NO_IMAGE, *indexed_vote(self.cells, self.index, grid, allowed))
        layers = np.concatenate([self._stand_ins.layer, grid.layer])
        codes = quantise(self.cells, np.concatenate([self._stand_ins.points, grid.points]), layers)
        fired = reference.vote(self.cells, codes, layers, 0, len(self.cells.sector))
        return VoteInput(self.layout, _NO_IMAGE, fired, 0)


@kernel
def _vote_from(cells: HoughArray, vote_input: VoteInput, first: int, lines: Lines) -> tuple[int, int]:
    slices = first, len(cells.sector)
    return vote(by_address(cells), by_address(vote_input.layout), vote_input.image, slices, by_address(lines))


def fired_cells(method: Vote, grid: Grid) -> Fired:
    """Return all the cells that a vote fires."""
    vote_input = method.prepare(grid, SERIAL, effort_allowed(0))
    if not len(vote_input.image):
        return vote_input.fired
    lines, parts, first = Lines.sized_for(method.cells, method.layout), [], 0
    while first < len(method.cells.sector):
        count, first = _vote_from(method.cells, vote_input, first, lines)
        parts.append([column[:count].copy() for column in lines.fired])
    return Fired(*map(np.concatenate, zip(*parts, strict=True)))
