"""What two hits of a cell, and then a third, say of their track.

The prediction is linear, with coefficients that depend only on the slice and on which voters are used, so they are
worked out once, when first needed, and kept in a table. The third voter is the one after the pair.
"""

from typing import NamedTuple

import numpy as np

from hitsieve.compiled.instructions import atomic_add, atomic_read
from hitsieve.compiled.jit import jitted
from hitsieve.compiled.memory import aligned
from hitsieve.compiled.simd import LANES
from hitsieve.hough.fitting.kalman import KalmanState, accept, linearise, prepare_gains
from hitsieve.hough.model.array import MAX_MISSES, MAX_VOTERS, HoughArray, interval
from hitsieve.hough.model.constants import PassConstants
from hitsieve.hough.model.layers import V, half_window
from hitsieve.hough.model.track_model import FIRST_COORDINATE, TrackModel, component_of

# A table's rows. SIGMA is given the pair, and the next row given the third hit too. GAINS are on the pair's residuals,
# then on the third hit's pulls. The columns are the parameters, then [coordinate, voter].
MEAN, SLOPE, SIGMA, _, GAINS = range(5)
LEVERS = 2  # a head has the pair's MEAN and SLOPE, then how far each residual moves the parameters out of the slice
_TABLE_BYTES = 384 << 20  # for a pass; they are filled from the start, so only those in use take memory
_TAG_BITS = 32  # that count the threads which asked for a table at once; above them is its entry + 1, once it is filled
_DEEP = 0.5  # of a layer's depth over its radius
_BELONGING = 2.0  # standard deviations by which a track may miss its slice


def _room(track_model: TrackModel, entries: int) -> tuple[np.ndarray, np.ndarray]:
    rows, columns = GAINS + 3 * track_model.dimensions, FIRST_COORDINATE + MAX_VOTERS * track_model.dimensions
    heads = aligned((entries, LEVERS + 2 * track_model.dimensions, LANES), np.float32)
    return aligned((entries, rows, columns), np.float32), heads


class Tables(NamedTuple):
    tables: np.ndarray  # [entry, row, column]
    heads: np.ndarray  # [entry, row, LANES]: the little that it takes to refuse most pairs
    tags: np.ndarray  # [key], and last the number of entries that were asked for

    @classmethod
    def sized_for(cls, constants: PassConstants, most_bytes: int = _TABLE_BYTES) -> "Tables":
        """Return room for a pass's tables, which its threads share. Those beyond `most_bytes` are not kept."""
        track_model, cells = constants.track_model, constants.cells
        misses = MAX_MISSES if len(constants.dead.tiles) else int((cells.voter_count - cells.threshold).max())
        fitting = most_bytes // sum(array.nbytes for array in _room(track_model, 1))
        keys = _kind_of((0, misses + 2)) * len(cells.sector)
        return cls(*_room(track_model, min(keys, fitting)), aligned(keys + 1, np.int64))


class SeedState(NamedTuple):
    """One thread's working memory."""

    kept: Tables
    own: Tables  # one for each kind of pair, tagged with its slice + 1
    predicted: np.ndarray  # [(from the pair, from three hits), column]
    residuals: np.ndarray
    gains: np.ndarray  # [residual, column], while a table is worked out
    prior: np.ndarray
    point: np.ndarray

    @classmethod
    def sized_for(cls, track_model: TrackModel, kept: Tables) -> "SeedState":
        columns, kinds = kept.tables.shape[2], _kind_of((0, MAX_MISSES + 2))
        return cls(
            kept,
            own=Tables(*_room(track_model, kinds), aligned(kinds, np.int64)),
            predicted=aligned((2, columns)),
            residuals=aligned(6),
            gains=aligned((6, columns)),
            prior=aligned(len(track_model.splits)),
            point=aligned(len(track_model.splits)),
        )


@jitted
def table_column(voter: int, axis: int) -> int:
    return FIRST_COORDINATE + axis * MAX_VOTERS + voter


@jitted
def slice_tolerance(constants: PassConstants, slice_: int, parameter: int, sigma: float) -> float:
    """Return how far from its middle a parameter that is known to `sigma` still belongs to a slice."""
    half_width = constants.cells.half_width[constants.cells.sector[slice_], parameter]
    return constants.cuts.slice_margin * half_width + _BELONGING * sigma


@jitted
def _slot_of(constants: PassConstants, slice_: int, voter: int) -> int:
    return constants.track_model.layer_slot[constants.cells.sector[slice_], constants.cells.layer[slice_, voter]]


@jitted
def _places(constants: PassConstants, slice_: int, target: int) -> tuple[int, int]:
    """Return the filter's component and the table's column: of the parameters, then of each voter's coordinates."""
    if target < len(constants.track_model.splits):
        return target, target
    voter, axis = divmod(target - len(constants.track_model.splits), constants.track_model.dimensions)
    return component_of(constants.track_model, _slot_of(constants, slice_, voter)) + axis, table_column(voter, axis)


@jitted(inline=False)
def fill_table(
    constants: PassConstants, slice_: int, pair: tuple, state: KalmanState, seed: SeedState, into: Tables, entry: int
) -> None:
    track_model, cells, table = constants.track_model, constants.cells, into.tables[entry]
    sector, voters, count = cells.sector[slice_], cells.voter_count[slice_], len(track_model.splits)
    dimensions = track_model.dimensions
    for parameter in range(count):
        seed.point[parameter] = cells.centre[slice_, parameter]
        seed.prior[parameter] = cells.half_width[sector, parameter]
    linearise(track_model, constants.layers.cylindrical, sector, seed.point, seed.prior, state)
    for axis in range(dimensions):
        state.pulls[axis] = 0.0
        for voter in range(voters):
            layer, share = cells.layer[slice_, voter], constants.cuts.slack
            if axis == V and constants.cuts.retry:  # the slope in depth changes across the slice too
                share = max(
                    share, half_window(constants.layers, layer, 0.0, _DEEP * constants.layers.projection[layer])
                )
            slack = share * interval(cells, slice_, voter, axis)[1]
            state.slack[component_of(track_model, _slot_of(constants, slice_, voter)) + axis] = slack**2
    used = count
    for which, voter in enumerate((pair[0], pair[1], pair[1] + 1)):
        if voter < voters:
            prepare_gains(track_model, sector, _slot_of(constants, slice_, voter), used, state)
            used = accept(track_model, sector, used, state)
        for target in range(count + voters * dimensions if which else 0):
            component, place = _places(constants, slice_, target)
            table[SIGMA + which - 1, place] = np.sqrt(max(state.variance[component] + state.slack[component], 1e-18))
    for target in range(count + voters * dimensions):
        component, place = _places(constants, slice_, target)
        table[MEAN, place], table[SLOPE, place] = state.mean[component], state.slope[component]
        for gain in range(2 * dimensions):
            seed.gains[gain, place] = state.rows[count + gain, component]
        for gain in range(2 * dimensions, used - count):
            table[GAINS + gain, place] = state.rows[count + gain, component]
    _unwhiten(cells, dimensions, pair, seed, table)
    _fill_head(constants, slice_, pair, table, into.heads[entry])


@jitted
def _unwhiten(cells: HoughArray, dimensions: int, pair: tuple, seed: SeedState, table: np.ndarray) -> None:
    """Turn gains on the pair's pulls into gains on its residuals. The pair's own columns then give those pulls."""
    gains, factor, size = seed.gains, seed.residuals, 2 * dimensions
    for gain in range(size - 1, -1, -1):
        for later in range(size):
            column = table_column(pair[later // dimensions], later % dimensions)
            factor[later], gains[gain, column] = gains[gain, column], later == gain
        for column in range(gains.shape[1]):
            for later in range(gain + 1, size):
                gains[gain, column] -= factor[later] * gains[later, column]
            gains[gain, column] /= factor[gain]
            table[GAINS + gain, column] = gains[gain, column]
    if cells.phi_bins > 1:  # the first u only turns the track
        for column in range(gains.shape[1]):
            voter = column - FIRST_COORDINATE
            table[GAINS, column] = column == 0 or (0 <= voter < MAX_VOTERS and voter != pair[0] and voter != pair[1])


@jitted
def _fill_head(constants: PassConstants, slice_: int, pair: tuple, table: np.ndarray, head: np.ndarray) -> None:
    for axis in range(constants.track_model.dimensions):
        for which in range(2):
            column, own = table_column(pair[which], axis), 2 * axis + which
            head[MEAN, own], head[SLOPE, own] = table[MEAN, column], table[SLOPE, column]
            for parameter in range(constants.cells.phi_bins > 1, len(constants.track_model.splits)):
                gain = table[GAINS + which * constants.track_model.dimensions + axis, parameter]
                tolerance = slice_tolerance(constants, slice_, parameter, table[SIGMA, parameter])
                head[LEVERS + own, parameter] = gain / tolerance


@jitted
def _kind_of(pair: tuple) -> int:
    return pair[1] * (pair[1] - 1) // 2 + pair[0]


@jitted
def key_of(cells: HoughArray, slice_: int, pair: tuple) -> int:
    return _kind_of(pair) * len(cells.sector) + slice_


@jitted
def entry_in(tag: int) -> int:
    return (tag >> _TAG_BITS) - 1


@jitted
def table_for(
    constants: PassConstants, slice_: int, pair: tuple, state: KalmanState, seed: SeedState
) -> tuple[np.ndarray, np.ndarray]:
    """Return the table and the head of this slice and pair of voters.

    The first thread to ask fills them. One that asks meanwhile works out its own, and so never waits.
    """
    source, key = seed.kept, key_of(constants.cells, slice_, pair)
    tag, room = atomic_read(source.tags, key), len(source.tables)
    first = tag == 0 and atomic_add(source.tags, key, 1) == 0
    entry = atomic_add(source.tags, len(source.tags) - 1, 1) if first else entry_in(tag)
    if first and entry < room:
        fill_table(constants, slice_, pair, state, seed, source, entry)
        atomic_add(source.tags, key, entry + 1 << _TAG_BITS)
    elif not 0 <= entry < room:
        source, entry = seed.own, _kind_of(pair)
        if source.tags[entry] != slice_ + 1:
            fill_table(constants, slice_, pair, state, seed, source, entry)
            source.tags[entry] = slice_ + 1
    return source.tables[entry], source.heads[entry]
