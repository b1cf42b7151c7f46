"""The first, cheap tests of a fired cell.

Most cells fire by chance. Two hits of a cell, in its most selective voters, fix a track far better than the cell does.
The pair is a seed if that track lies in the cell's slice, and the other voters have hits where it points.
"""

import numpy as np

from hitsieve.hough import effort
from hitsieve.hough.calling import inlined, signed
from hitsieve.hough.cells import Cells
from hitsieve.hough.filter import residual
from hitsieve.hough.grid import ANY_TIME, Grid, collect
from hitsieve.hough.lanes import bit_count, lowest_bit
from hitsieve.hough.layers import DEPTH, T, U, V, window, wrapped
from hitsieve.hough.memory import SEARCH, THIRD, Memory
from hitsieve.hough.rows import combine, sums_within_one
from hitsieve.hough.seed_tables import GAINS, LEVERS, MEAN, SIGMA, SLOPE, Seeding, slice_reach, table_for, table_lane
from hitsieve.hough.sizes import within_limits
from hitsieve.hough.stage import Stage

_PAIR_CHI2 = 12.0  # of a pair against its slice, whose half-widths are the prior


@inlined
def offsets_of(grid: Grid, head: np.ndarray, member: int, hit: int) -> tuple[float, float, float]:
    """Return how far one hit of a pair lies from the slice's middle track, in u, v and t."""
    point, mean, slope = grid.points[hit], head[MEAN, member:], head[SLOPE, member:]
    depth = np.float64(point[DEPTH])
    return (
        point[U] - (mean[2 * U] + depth * slope[2 * U]),
        point[V] - (mean[2 * V] + depth * slope[2 * V]),
        point[T] - (mean[2 * T] + depth * slope[2 * T]),
    )


@inlined
def _pair_residuals(grid: Grid, cells: Cells, first: tuple, second: tuple) -> tuple:
    """Return the offsets of two hits, coordinate by coordinate. With symmetry the second u counts from the first."""
    own, other = first[U], second[U]
    if cells.turns > 1:
        other = wrapped(other - own)
    elif grid.periodic:
        own, other = wrapped(own), wrapped(other)
    return own, other, first[V], second[V], first[T], second[T]


@inlined
def belongs(grid: Grid, cells: Cells, head: np.ndarray, first: tuple, second: tuple) -> bool:
    """Return whether two hits' offsets give parameters in the slice. If not, another slice will try the pair."""
    return sums_within_one(head[LEVERS:], _pair_residuals(grid, cells, first, second))


@inlined
def _predict(
    stage: Stage, grid: Grid, table: np.ndarray, head: np.ndarray, pair: tuple, hits: tuple, work: Seeding
) -> float:
    """Predict the parameters and every voter from two hits. Return the pair's chi2 against the slice."""
    predicted, residuals, dimensions = work.predicted[0], work.residuals, stage.fit.dimensions
    apart = _pair_residuals(grid, stage.cells, offsets_of(grid, head, 0, hits[0]), offsets_of(grid, head, 1, hits[1]))
    for axis in range(dimensions):
        residuals[axis], residuals[dimensions + axis] = apart[2 * axis], apart[2 * axis + 1]
    combine(predicted, table[MEAN], table[GAINS:], residuals[: 2 * dimensions], len(predicted), 1.0)
    chi2 = 0.0
    for axis in range(dimensions):
        for voter in pair:
            chi2 += (predicted[table_lane(voter, axis)] - table[MEAN, table_lane(voter, axis)]) ** 2
    return chi2


@inlined
def _agrees(stage: Stage, grid: Grid, slice_: int, voter: int, table: np.ndarray, hit: int, work: Seeding) -> bool:
    """Predict from the last pair and a third hit. Return whether they make a track in the slice."""
    before, predicted, pulls, dimensions = work.predicted[0], work.predicted[1], work.residuals, stage.fit.dimensions
    gains, chi2 = table[GAINS + 2 * dimensions :], 0.0
    for axis in range(dimensions):
        lane = table_lane(voter, axis)
        difference = residual(grid, hit, axis, before[lane], table[SLOPE, lane])
        for earlier in range(axis):
            difference -= gains[earlier, lane] * pulls[earlier]
        pulls[axis] = difference / gains[axis, lane]
        chi2 += pulls[axis] ** 2
    if not (chi2 < stage.cuts.seed_gate**2 and within_limits(grid, stage.size_limits, slice_, voter, hit)):
        return False
    combine(predicted, before, gains, pulls[:dimensions], len(predicted), 1.0)
    inside = True
    for parameter in range(stage.cells.turns > 1, len(stage.fit.splits)):
        reach = slice_reach(stage, slice_, parameter, table[SIGMA + 1, parameter])
        inside &= abs(predicted[parameter] - table[MEAN, parameter]) < reach
    return inside


@inlined
def _around(
    stage: Stage, grid: Grid, slice_: int, voter: int, guess: tuple, found: np.ndarray, budget: np.ndarray
) -> int:
    """Collect a voter's hits within the gate of a `guess`, which is the rows (mean, sigma, slope)."""
    layers, layer, gate = stage.layers, signed(stage.cells.layer[slice_, voter]), stage.cuts.seed_gate
    (mean, sigma, slope), lane = guess, table_lane(voter, U)
    u = wrapped(mean[lane]) if grid.periodic else mean[lane]
    u_reach = window(layers, layer, U, gate * sigma[lane], slope[lane])
    v, v_reach, t, t_reach = 0.0, 1.0, 0.0, ANY_TIME
    if layers.dimensions > 1:
        lane = table_lane(voter, V)
        v, v_reach = mean[lane], window(layers, layer, V, gate * sigma[lane], slope[lane])
    if layers.dimensions > 2:
        lane = table_lane(voter, T)
        t, t_reach = mean[lane], window(layers, layer, T, gate * sigma[lane], slope[lane])
    return collect(grid, layer, (u, v, t), (u_reach, v_reach, t_reach), found, budget)


@inlined
def _confirmed(stage: Stage, grid: Grid, slice_: int, voters: int, needed: int, guess: tuple, memory: Memory) -> bool:
    """Return whether `needed` of the `voters`, a bit for each, have a hit within the gate of a guess."""
    (mean, sigma, slope), found = guess, memory.found[SEARCH]
    while 0 < needed <= bit_count(voters):
        voter, voters = lowest_bit(voters), voters & voters - 1
        for index in range(_around(stage, grid, slice_, voter, guess, found, memory.track.budget)):
            hit, chi2 = found[index], 0.0
            for axis in range(stage.fit.dimensions):
                lane = table_lane(voter, axis)
                chi2 += (residual(grid, hit, axis, mean[lane], slope[lane]) / sigma[lane]) ** 2
            if chi2 < stage.cuts.seed_gate**2 and within_limits(grid, stage.size_limits, slice_, voter, hit):
                needed -= 1
                break
    return needed <= 0


@inlined
def is_seed(stage: Stage, grid: Grid, slice_: int, pair: tuple, hits: tuple, absent: int, memory: Memory) -> bool:
    """Return whether two hits point to hits in enough of the other voters. `absent` has a bit for each known miss.

    The third voter's hits with which they do are left in the list THIRD.
    """
    work, thirds, budget, third = memory.seeding, memory.found[THIRD], memory.track.budget, pair[1] + 1
    table, head = table_for(stage, slice_, pair, memory.state, work)
    budget[0] -= effort.SEED_TEST
    if not _predict(stage, grid, table, head, pair, hits, work) < _PAIR_CHI2:
        return False
    needed, kept = stage.cells.threshold[slice_] - 2, 0
    present = (1 << stage.cells.voter_count[slice_]) - 1 & ~absent
    later = present >> third + 1 << third + 1
    wide, narrow = (work.predicted[0], table[SIGMA], table[SLOPE]), (work.predicted[1], table[SIGMA + 1], table[SLOPE])
    for index in range(_around(stage, grid, slice_, third, wide, thirds, budget) if present >> third & 1 else 0):
        hit = thirds[kept] = thirds[index]
        if budget[0] >= 0 and _agrees(stage, grid, slice_, third, table, hit, work):
            kept += _confirmed(stage, grid, slice_, later, needed - 1, narrow, memory)
    memory.sizes[THIRD] = kept
    return kept > 0 or _confirmed(stage, grid, slice_, later, needed, wide, memory)
