"""What two hits of a cell, and then a third, say of their track.

The prediction is linear, with coefficients that depend only on the slice and on which voters are used, so they are
worked out once, when first needed, and kept in a table. The third voter is the one after the pair.
"""

from typing import NamedTuple

import numpy as np

from hitsieve.hough.atomics import atomic_add, atomic_read
from hitsieve.hough.calling import called, inlined
from hitsieve.hough.cells import MAX_MISSES, MAX_VOTERS, Cells, interval
from hitsieve.hough.fetching import aligned
from hitsieve.hough.filter import Filter, accept, lane_of, linearise, prepare_gains
from hitsieve.hough.fit import FIRST_LANE, Fit
from hitsieve.hough.lanes import LANES
from hitsieve.hough.stage import Stage

# A table's rows. SIGMA is given the pair, and the next row given the third hit too. GAINS are on the pair's residuals,
# then on the third hit's pulls. The lanes are the parameters, then [coordinate, voter].
MEAN, SLOPE, SIGMA, _, GAINS = range(5)
LEVERS = 2  # a head has the pair's MEAN and SLOPE, then how far each residual moves the parameters out of the slice
_TABLE_BYTES = 384 << 20  # for a pass; only those that are used take memory
_FILLED = 1 << 40  # a tag, above any count of the threads that have asked for the table
_BELONGING = 2.0  # standard deviations by which a track may miss its slice


def _room(fit: Fit, entries: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    rows, lanes = GAINS + 3 * fit.dimensions, FIRST_LANE + MAX_VOTERS * fit.dimensions
    heads = aligned((entries, LEVERS + 2 * fit.dimensions, LANES), np.float32)
    return aligned((entries, rows, lanes), np.float32), heads, aligned(entries, np.int64)


class Tables(NamedTuple):
    tables: np.ndarray  # [entry, row, lane]
    heads: np.ndarray  # [entry, row, LANES]: the little that it takes to refuse most pairs
    tags: np.ndarray  # [entry]

    @classmethod
    def sized_for(cls, fit: Fit, cells: Cells, most_bytes: int = _TABLE_BYTES) -> "Tables":
        """Return room for a pass's tables, which its threads share. Those beyond `most_bytes` are not kept."""
        misses = int((cells.voter_count - cells.threshold).max())
        fitting = most_bytes // sum(array.nbytes for array in _room(fit, 1))
        return cls(*_room(fit, min((misses + 2) * (misses + 1) // 2 * len(cells.sector), fitting)))


class Seeding(NamedTuple):
    """One thread's working memory."""

    kept: Tables
    own: Tables  # one for each kind of pair, tagged with its slice + 1
    predicted: np.ndarray  # [(from the pair, from three hits), lane]
    residuals: np.ndarray
    gains: np.ndarray  # [residual, lane], while a table is worked out
    prior: np.ndarray
    point: np.ndarray

    @classmethod
    def sized_for(cls, fit: Fit, kept: Tables) -> "Seeding":
        lanes = kept.tables.shape[2]
        return cls(
            kept,
            own=Tables(*_room(fit, (MAX_MISSES + 2) * (MAX_MISSES + 1) // 2)),
            predicted=aligned((2, lanes)),
            residuals=aligned(6),
            gains=aligned((6, lanes)),
            prior=aligned(len(fit.splits)),
            point=aligned(len(fit.splits)),
        )


@inlined
def table_lane(voter: int, axis: int) -> int:
    return FIRST_LANE + axis * MAX_VOTERS + voter


@inlined
def slice_reach(stage: Stage, slice_: int, parameter: int, sigma: float) -> float:
    """Return how far from its middle a parameter that is known to `sigma` still belongs to a slice."""
    return stage.cuts.overlap * stage.cells.half_width[stage.cells.sector[slice_], parameter] + _BELONGING * sigma


@inlined
def _slot_of(stage: Stage, slice_: int, voter: int) -> int:
    return stage.fit.layer_slot[stage.cells.sector[slice_], stage.cells.layer[slice_, voter]]


@inlined
def _lanes(stage: Stage, slice_: int, target: int) -> tuple[int, int]:
    """Return the filter's lane and the table's, for the parameters and then each voter's coordinates in turn."""
    if target < len(stage.fit.splits):
        return target, target
    voter, axis = divmod(target - len(stage.fit.splits), stage.fit.dimensions)
    return lane_of(stage.fit, _slot_of(stage, slice_, voter)) + axis, table_lane(voter, axis)


@called
def fill_table(stage: Stage, slice_: int, pair: tuple, state: Filter, work: Seeding, into: Tables, entry: int) -> None:
    fit, cells, table = stage.fit, stage.cells, into.tables[entry]
    sector, voters, count, dimensions = cells.sector[slice_], cells.voter_count[slice_], len(fit.splits), fit.dimensions
    for parameter in range(count):
        work.point[parameter] = cells.centre[slice_, parameter]
        work.prior[parameter] = cells.half_width[sector, parameter]
    linearise(fit, stage.layers.cylindrical, sector, work.point, work.prior, state)
    for axis in range(dimensions):
        state.pulls[axis] = 0.0
        for voter in range(voters):
            slack = stage.cuts.slack * interval(cells, slice_, voter, axis)[1]
            state.slack[lane_of(fit, _slot_of(stage, slice_, voter)) + axis] = slack**2
    used = count
    for member, voter in enumerate((pair[0], pair[1], pair[1] + 1)):
        if voter < voters:
            prepare_gains(fit, sector, _slot_of(stage, slice_, voter), used, state)
            used = accept(fit, sector, used, state)
        for target in range(count + voters * dimensions if member else 0):
            lane, place = _lanes(stage, slice_, target)
            table[SIGMA + member - 1, place] = np.sqrt(max(state.variance[lane] + state.slack[lane], 1e-18))
    for target in range(count + voters * dimensions):
        lane, place = _lanes(stage, slice_, target)
        table[MEAN, place], table[SLOPE, place] = state.mean[lane], state.slope[lane]
        for gain in range(2 * dimensions):
            work.gains[gain, place] = state.rows[count + gain, lane]
        for gain in range(2 * dimensions, used - count):
            table[GAINS + gain, place] = state.rows[count + gain, lane]
    _unwhiten(cells, dimensions, pair, work, table)
    _fill_head(stage, slice_, pair, table, into.heads[entry])


@inlined
def _unwhiten(cells: Cells, dimensions: int, pair: tuple, work: Seeding, table: np.ndarray) -> None:
    """Turn gains on the pair's pulls into gains on its residuals. The pair's own lanes then give those pulls."""
    gains, factor, size = work.gains, work.residuals, 2 * dimensions
    for gain in range(size - 1, -1, -1):
        for later in range(size):
            lane = table_lane(pair[later // dimensions], later % dimensions)
            factor[later], gains[gain, lane] = gains[gain, lane], later == gain
        for lane in range(gains.shape[1]):
            for later in range(gain + 1, size):
                gains[gain, lane] -= factor[later] * gains[later, lane]
            gains[gain, lane] /= factor[gain]
            table[GAINS + gain, lane] = gains[gain, lane]
    if cells.turns > 1:  # the first u only turns the track
        for lane in range(gains.shape[1]):
            voter = lane - FIRST_LANE
            table[GAINS, lane] = lane == 0 or (0 <= voter < MAX_VOTERS and voter != pair[0] and voter != pair[1])


@inlined
def _fill_head(stage: Stage, slice_: int, pair: tuple, table: np.ndarray, head: np.ndarray) -> None:
    for axis in range(stage.fit.dimensions):
        for member in range(2):
            lane, own = table_lane(pair[member], axis), 2 * axis + member
            head[MEAN, own], head[SLOPE, own] = table[MEAN, lane], table[SLOPE, lane]
            for parameter in range(stage.cells.turns > 1, len(stage.fit.splits)):
                gain = table[GAINS + member * stage.fit.dimensions + axis, parameter]
                head[LEVERS + own, parameter] = gain / slice_reach(stage, slice_, parameter, table[SIGMA, parameter])


@inlined
def _kind_of(pair: tuple) -> int:
    return pair[1] * (pair[1] - 1) // 2 + pair[0]


@inlined
def entry_of(cells: Cells, slice_: int, pair: tuple) -> int:
    return _kind_of(pair) * len(cells.sector) + slice_


@inlined
def table_for(stage: Stage, slice_: int, pair: tuple, state: Filter, work: Seeding) -> tuple[np.ndarray, np.ndarray]:
    """Return the table and the head of this slice and pair of voters.

    The first thread to ask fills them. One that asks meanwhile works out its own, and so never waits.
    """
    source, entry = work.kept, entry_of(stage.cells, slice_, pair)
    if entry >= len(source.tags) or atomic_read(source.tags, entry) < _FILLED:
        if entry < len(source.tags) and atomic_add(source.tags, entry, 1) == 0:
            fill_table(stage, slice_, pair, state, work, source, entry)
            atomic_add(source.tags, entry, _FILLED)
        else:
            source, entry = work.own, _kind_of(pair)
            if source.tags[entry] != slice_ + 1:
                fill_table(stage, slice_, pair, state, work, source, entry)
                source.tags[entry] = slice_ + 1
    return source.tables[entry], source.heads[entry]
