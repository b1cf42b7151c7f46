"""The first, cheap test of a fired cell.

Most cells fire by chance. Two hits of a cell, in its most selective voters, fix a track far better than the cell does;
the pair is a seed if the other voters have hits where it points. That prediction is linear, with coefficients that
depend only on the slice and on which two voters are used, so they are worked out once and kept in a table.
"""

from math import prod
from typing import NamedTuple

import numpy as np

from hitsieve.hough.calling import called, inlined, signed
from hitsieve.hough.cells import MAX_VOTERS, Cells
from hitsieve.hough.cuts import Cuts
from hitsieve.hough.filter import Filter, accept, lane_of, linearise, prepare_gains, residual
from hitsieve.hough.fit import FIRST_LANE, Fit
from hitsieve.hough.grid import Grid, collect
from hitsieve.hough.lanes import LANES, add_rows, copy_row, sums_within_one
from hitsieve.hough.layers import DEPTH, Layers, T, U, V, wrapped
from hitsieve.hough.sizes import within_limits
from hitsieve.hough.stage import Stage

_MEAN, _SLOPE, _SIGMA, _GAINS = range(4)  # a table's rows; its lanes are the parameters, then [coordinate, voter]
_LEVERS = 2  # a head has the pair's _MEAN and _SLOPE, then how far each residual moves the parameters out of the slice
_TABLE_BYTES = 8 << 20  # for each chunk
ANY_TIME = 1e30
_BELONGING = 2.0  # standard deviations by which a pair may miss its slice


class Seeding(NamedTuple):
    """Working memory, with the tables that have been worked out so far."""

    slices: int  # a power of two: the entries for each kind of pair
    tables: np.ndarray  # [entry, row, lane]
    heads: np.ndarray  # [entry, row, LANES]: the little that it takes to refuse most pairs
    tags: np.ndarray  # [entry]: the slice whose table it holds
    predicted: np.ndarray  # [lane]
    residuals: np.ndarray  # of the pair's coordinates
    gains: np.ndarray  # [residual, lane], while a table is worked out
    prior: np.ndarray
    point: np.ndarray

    @classmethod
    def sized_for(cls, fit: Fit, cells: Cells, first: int, stop: int, most_bytes: int = _TABLE_BYTES) -> "Seeding":
        """Return room for the tables of these slices. If they need more than `most_bytes`, some take turns."""
        shape = (_GAINS + 2 * fit.dimensions, FIRST_LANE + MAX_VOTERS * fit.dimensions)
        misses = int((cells.voter_count - cells.threshold)[first:stop].max())
        kinds = (misses + 2) * (misses + 1) // 2
        slices = 1 << int(min(2 * (stop - first) - 1, most_bytes // (4 * kinds * prod(shape)))).bit_length() - 1
        tables, tags = np.zeros((kinds * slices, *shape), np.float32), np.full(kinds * slices, -1, np.int32)
        heads = np.zeros((len(tables), _LEVERS + 2 * fit.dimensions, LANES), np.float32)
        prior, point = np.zeros((2, len(fit.splits)))
        return cls(slices, tables, heads, tags, np.zeros(shape[1]), np.zeros(6), np.zeros((6, shape[1])), prior, point)


@inlined
def _table_lane(voter: int, axis: int) -> int:
    return FIRST_LANE + axis * MAX_VOTERS + voter


@inlined
def _interval(cells: Cells, slice_: int, voter: int, axis: int) -> tuple[float, float]:
    """Return the middle and half-width of a voter's limits."""
    layer, low = cells.layer[slice_, voter], cells.low[slice_, voter, axis]
    span, size = cells.high[slice_, voter, axis] - low, 1 / cells.scale[layer, axis]
    half = (span + 1 + (span < 0) * cells.bins[layer, axis]) * size / 2
    return cells.origin[layer, axis] + low * size + half, half


@inlined
def hits_in_cells(grid: Grid, cells: Cells, slice_: int, voter: int, shifts: tuple, found: np.ndarray) -> int:
    """Collect a voter's hits in a run of cells, whose u limits lie `shifts[0]` to `shifts[1]` beyond the slice's."""
    (u, u_reach), (v, v_reach) = _interval(cells, slice_, voter, U), _interval(cells, slice_, voter, V)
    t, t_reach = _interval(cells, slice_, voter, T)
    half_bin = np.pi / cells.turns
    u, u_reach = u + (shifts[0] + shifts[1]) * half_bin, u_reach + (shifts[1] - shifts[0]) * half_bin
    centre = wrapped(u) if grid.periodic else u, v, t
    return collect(grid, signed(cells.layer[slice_, voter]), centre, (u_reach, v_reach, t_reach), found)


@called
def fill_table(
    fit: Fit,
    cells: Cells,
    cuts: Cuts,
    periodic: bool,
    slice_: int,
    pair: tuple,
    state: Filter,
    work: Seeding,
    entry: int,
) -> None:
    table = work.tables[entry]
    sector, count, dimensions = cells.sector[slice_], len(fit.splits), fit.dimensions
    for parameter in range(count):
        work.point[parameter] = cells.centre[slice_, parameter]
        work.prior[parameter] = cells.half_width[sector, parameter]
    linearise(fit, periodic, sector, work.point, work.prior, state)
    for voter in range(cells.voter_count[slice_]):
        lane = lane_of(fit, fit.layer_slot[sector, cells.layer[slice_, voter]])
        for axis in range(dimensions):
            state.slack[lane + axis] = (cuts.slack * _interval(cells, slice_, voter, axis)[1]) ** 2
    used = count
    for axis in range(dimensions):
        state.pulls[axis] = 0.0
    for voter in pair:
        prepare_gains(fit, sector, fit.layer_slot[sector, cells.layer[slice_, voter]], used, state)
        used = accept(fit, sector, used, state)
    for target in range(count + cells.voter_count[slice_] * dimensions):
        lane, place = target, target
        if target >= count:
            voter, axis = divmod(target - count, dimensions)
            lane = lane_of(fit, fit.layer_slot[sector, cells.layer[slice_, voter]]) + axis
            place = _table_lane(voter, axis)
        table[_MEAN, place], table[_SLOPE, place] = state.mean[lane], state.slope[lane]
        table[_SIGMA, place] = np.sqrt(max(state.variance[lane] + state.slack[lane], 1e-18))
        for gain in range(2 * dimensions):
            work.gains[gain, place] = state.rows[count + gain, lane]
    _unwhiten(cells, dimensions, pair, work, table)
    head = work.heads[entry]
    for axis in range(dimensions):
        for member in range(2):
            lane, own = _table_lane(pair[member], axis), 2 * axis + member
            head[_MEAN, own], head[_SLOPE, own] = table[_MEAN, lane], table[_SLOPE, lane]
            for parameter in range(cells.turns > 1, count):
                reach = cuts.overlap * cells.half_width[sector, parameter] + _BELONGING * table[_SIGMA, parameter]
                head[_LEVERS + own, parameter] = table[_GAINS + member * dimensions + axis, parameter] / reach


@inlined
def _unwhiten(cells: Cells, dimensions: int, pair: tuple, work: Seeding, table: np.ndarray) -> None:
    """Turn gains on the pair's pulls into gains on its residuals. The pair's own lanes then give those pulls."""
    gains, factor, size = work.gains, work.residuals, 2 * dimensions
    for gain in range(size - 1, -1, -1):
        for later in range(size):
            lane = _table_lane(pair[later // dimensions], later % dimensions)
            factor[later], gains[gain, lane] = gains[gain, lane], later == gain
        for lane in range(gains.shape[1]):
            for later in range(gain + 1, size):
                gains[gain, lane] -= factor[later] * gains[later, lane]
            gains[gain, lane] /= factor[gain]
            table[_GAINS + gain, lane] = gains[gain, lane]
    if cells.turns > 1:  # the first u only turns the track
        for lane in range(gains.shape[1]):
            voter = lane - FIRST_LANE
            table[_GAINS, lane] = lane == 0 or (0 <= voter < MAX_VOTERS and voter != pair[0] and voter != pair[1])


@inlined
def entry_for(
    fit: Fit, cells: Cells, cuts: Cuts, periodic: bool, slice_: int, pair: tuple, state: Filter, work: Seeding
) -> int:
    """Return which of the tables serves this slice and pair of voters."""
    entry = (pair[1] * (pair[1] - 1) // 2 + pair[0]) * work.slices + (slice_ & work.slices - 1)
    if work.tags[entry] != slice_:
        fill_table(fit, cells, cuts, periodic, slice_, pair, state, work, entry)
        work.tags[entry] = slice_
    return entry


@inlined
def offsets_of(grid: Grid, head: np.ndarray, member: int, hit: int) -> tuple[float, float, float]:
    """Return how far one hit of a pair lies from the slice's middle track, in u, v and t."""
    point, mean, slope = grid.points[hit], head[_MEAN, member:], head[_SLOPE, member:]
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
    return sums_within_one(head[_LEVERS:], _pair_residuals(grid, cells, first, second))


@inlined
def predict(grid: Grid, fit: Fit, cells: Cells, entry: int, pair: tuple, hits: tuple, work: Seeding) -> float:
    """Predict the parameters and every voter from two hits. Return the pair's chi2 against the slice."""
    predicted, residuals, dimensions = work.predicted, work.residuals, fit.dimensions
    table, head = work.tables[entry], work.heads[entry]
    apart = _pair_residuals(grid, cells, offsets_of(grid, head, 0, hits[0]), offsets_of(grid, head, 1, hits[1]))
    for axis in range(dimensions):
        residuals[axis], residuals[dimensions + axis] = apart[2 * axis], apart[2 * axis + 1]
    copy_row(predicted, table[_MEAN], len(predicted))
    add_rows(predicted, table[_GAINS:], residuals, 2 * dimensions, len(predicted))
    chi2 = 0.0
    for axis in range(dimensions):
        for voter in pair:
            chi2 += (predicted[_table_lane(voter, axis)] - table[_MEAN, _table_lane(voter, axis)]) ** 2
    return chi2


@inlined
def window(layers: Layers, layer: int, axis: int, sigmas: float, slope: float) -> float:
    """Return how far from a prediction for the layer's middle a hit can lie, at any depth."""
    return sigmas + abs(slope) * max(layers.high[layer, DEPTH], -layers.low[layer, DEPTH])


@inlined
def confirming(
    stage: Stage, grid: Grid, slice_: int, voter: int, table: np.ndarray, work: Seeding, found: np.ndarray
) -> int:
    """Put the voter's hits within the gate of the last prediction in `found`. Return their number."""
    layers, layer, gate = stage.layers, signed(stage.cells.layer[slice_, voter]), stage.cuts.seed_gate
    predicted, sigma, slope = work.predicted, table[_SIGMA], table[_SLOPE]
    lane = _table_lane(voter, U)
    u = wrapped(predicted[lane]) if grid.periodic else predicted[lane]
    u_reach = window(layers, layer, U, gate * sigma[lane], slope[lane])
    v, v_reach, t, t_reach = 0.0, 1.0, 0.0, ANY_TIME
    if layers.dimensions > 1:
        lane = _table_lane(voter, V)
        v, v_reach = predicted[lane], window(layers, layer, V, gate * sigma[lane], slope[lane])
    if layers.dimensions > 2:
        lane = _table_lane(voter, T)
        t, t_reach = predicted[lane], window(layers, layer, T, gate * sigma[lane], slope[lane])
    count = 0
    for index in range(collect(grid, layer, (u, v, t), (u_reach, v_reach, t_reach), found)):
        hit, chi2 = found[index], 0.0
        for axis in range(layers.dimensions):
            lane = _table_lane(voter, axis)
            chi2 += (residual(grid, hit, axis, predicted[lane], slope[lane]) / sigma[lane]) ** 2
        found[count] = hit
        count += (chi2 < gate * gate) & within_limits(grid, stage.size_limits, slice_, voter, hit)
    return count
