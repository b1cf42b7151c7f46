"""Scanning fired cells, in order, for the pairs of hits that could start their tracks.

A backend passes its `hooks`, which are (table_for, visit, output):

    table_for(constants, slice_, voters, state, seed)        returns the seed table of two voters, and its head
    visit(constants, grid, pairing, hits, work, output)      is called for each pair that belongs to the slice
"""

from typing import Any, NamedTuple

import numpy as np

from hitsieve.compiled.instructions import bit_count, lowest_bit, signed
from hitsieve.compiled.jit import jitted
from hitsieve.data.angles import wrapped
from hitsieve.hough import effort
from hitsieve.hough.effort import BUDGET
from hitsieve.hough.finding.cluster_sizes import within_limits
from hitsieve.hough.finding.seeding import Pairing, belongs, offsets_of
from hitsieve.hough.finding.workspace import PAIRS, Workspace
from hitsieve.hough.hits.grid import Grid, Window, collect
from hitsieve.hough.model.array import MAX_MISSES, Fired, HoughArray, interval
from hitsieve.hough.model.constants import PassConstants
from hitsieve.hough.model.dead_regions import touches_dead
from hitsieve.hough.model.layers import T, U, V


class Run(NamedTuple):
    """Fired cells that are neighbours in phi. They mostly hold the same hits, so they are scanned as one."""

    slice_: int
    row: int
    first: int  # phi bin
    length: int
    present: int  # a bit for each voter that has a hit in any of them


@jitted
def _run_from(cells: HoughArray, fired: Fired, index: int, slice_: int) -> Run:
    row, first, length, present = signed(fired.row[index]), signed(fired.phi_bin[index]), 0, 0
    while cells.first_row[slice_ + 1] <= row:
        slice_ += 1
    stop = min(len(fired.row), index + 2 * cells.high[slice_, 0, U] + 2)
    while index < stop and fired.row[index] == row and fired.phi_bin[index] == first + length:
        present, index, length = present | fired.voters[index], index + 1, length + 1
    return Run(slice_, row, first, length, present)


@jitted
def _window(cells: HoughArray, periodic: bool, run: Run, voter: int) -> Window:
    (u, u_half), (v, v_half) = interval(cells, run.slice_, voter, U), interval(cells, run.slice_, voter, V)
    (t, t_half), half_bin = interval(cells, run.slice_, voter, T), np.pi / cells.phi_bins
    u += (2 * (cells.shift[run.row, voter] + run.first) + run.length - 1) * half_bin
    return Window((wrapped(u) if periodic else u, v, t), (u_half + (run.length - 1) * half_bin, v_half, t_half))


@jitted(inline=False)
def _blind_voters(constants: PassConstants, periodic: bool, run: Run) -> int:
    blind, cells = 0, constants.cells
    for voter in range(cells.voter_count[run.slice_]):
        layer, window = signed(cells.layer[run.slice_, voter]), _window(cells, periodic, run, voter)
        blind |= (
            run.present >> voter & touches_dead(constants.dead, periodic, layer, window.centre, window.half)
        ) << voter
    return blind


@jitted
def _gather(constants: PassConstants, grid: Grid, run: Run, voter: int, work: Workspace) -> int:
    """List a voter's unclaimed hits of the right size, and return their number."""
    found, layer, length = work.found[voter], signed(constants.cells.layer[run.slice_, voter]), 0
    for index in range(collect(grid, layer, _window(constants.cells, grid.periodic, run, voter), found, work.usage)):
        hit = found[length] = found[index]
        length += within_limits(grid, constants.size_limits, run.slice_, voter, hit) & (not work.claimed[hit])
    work.lengths[voter] = length
    return length


@jitted
def _pair_up(constants: PassConstants, grid: Grid, pairing: Pairing, work: Workspace, visit: Any, output: Any) -> None:
    (earlier, later), head, usage = pairing.voters, pairing.head, work.usage
    firsts, seconds = work.found[earlier, : work.lengths[earlier]], work.found[later, : work.lengths[later]]
    work.counts[PAIRS] += len(firsts) * len(seconds)
    usage[BUDGET] -= effort.PAIR * len(firsts) * len(seconds)
    for first in firsts[: len(firsts) * (usage[BUDGET] >= 0)]:
        offsets = offsets_of(grid, head, 0, first)
        for second in seconds:
            if belongs(grid, constants.cells, head, offsets, offsets_of(grid, head, 1, second)):
                if usage[BUDGET] < 0:
                    return
                visit(constants, grid, pairing, (first, second), work, output)


@jitted
def _scan_run(constants: PassConstants, grid: Grid, run: Run, work: Workspace, hooks: tuple) -> None:
    """Pair every two voters that can be a track's first two, given the misses that the cell allows and dead regions."""
    (table_for, visit, output), voters = hooks, constants.cells.voter_count[run.slice_]
    misses, empty, gathered = voters - constants.cells.threshold[run.slice_], ~run.present & ((1 << voters) - 1), 0
    blind = _blind_voters(constants, grid.periodic, run) if len(constants.dead.tiles) else 0
    for later in range(1, min(min(misses + bit_count(blind), MAX_MISSES) + 2, voters)):
        for earlier in range(later):
            both = 1 << earlier | 1 << later
            absent = empty | ((1 << later) - 1) & ~both
            if bit_count(absent & ~blind) > misses:
                continue
            while both & ~gathered and not both & empty:
                voter = lowest_bit(both & ~gathered)
                gathered |= 1 << voter
                empty |= (not _gather(constants, grid, run, voter, work)) << voter
            if not both & empty:
                table, head = table_for(constants, run.slice_, (earlier, later), work.state, work.seed)
                pairing = Pairing(run.slice_, (earlier, later), absent, blind, table, head)
                _pair_up(constants, grid, pairing, work, visit, output)


@jitted(inline=False)
def scan_cells(constants: PassConstants, grid: Grid, fired: Fired, slice_: int, work: Workspace, hooks: tuple) -> None:
    """Scan cells that start at or after `slice_`, until they or the budget run out."""
    work.usage[BUDGET] -= effort.FIRED_CELL * len(fired.row)
    index = 0
    while index < len(fired.row) and work.usage[BUDGET] >= 0:
        run = _run_from(constants.cells, fired, index, slice_)
        _scan_run(constants, grid, run, work, hooks)
        index, slice_ = index + run.length, run.slice_
