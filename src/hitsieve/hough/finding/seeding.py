"""The first, cheap tests of a fired cell.

Most cells fire by chance. Two hits of a cell, in its most selective voters, fix a track far better than the cell does.
The pair is a seed if that track lies in the cell's slice, and the other voters have hits where it points.
"""

from typing import NamedTuple

import numpy as np

from hitsieve.compiled.instructions import bit_count, lowest_bit, signed
from hitsieve.compiled.jit import jitted
from hitsieve.compiled.rows import combine, sums_within_one
from hitsieve.data.angles import wrapped
from hitsieve.hough import effort
from hitsieve.hough.effort import BUDGET
from hitsieve.hough.finding import seed_tables
from hitsieve.hough.finding.cluster_sizes import within_limits
from hitsieve.hough.finding.seed_tables import GAINS, LEVERS, MEAN, SIGMA, SLOPE, SeedState, table_column
from hitsieve.hough.finding.workspace import SEARCH, THIRD, Workspace
from hitsieve.hough.fitting.kalman import Prediction, chi2_of, residual
from hitsieve.hough.hits.grid import Grid, Window, collect, coordinates_in, window_around
from hitsieve.hough.model.array import MAX_VOTERS, HoughArray
from hitsieve.hough.model.constants import PassConstants
from hitsieve.hough.model.dead_regions import touches_dead
from hitsieve.hough.model.layers import DEPTH, T, U, V

_PAIR_CHI2 = 12.0  # of a pair against its slice, whose half-widths are the prior
_A_POINT = 0.0, 0.0, 0.0  # as half-widths


class Pairing(NamedTuple):
    """Two voters of a slice, whose hits are tried against each other."""

    slice_: int
    voters: tuple
    absent: int  # a bit for each voter that is known to have no hit
    blind: int  # and for each whose limits touch a dead region
    table: np.ndarray
    head: np.ndarray


@jitted
def offsets_of(grid: Grid, head: np.ndarray, which: int, hit: int) -> tuple[float, float, float]:
    """Return how far one hit of a pair lies from the slice's middle track, in u, v and t."""
    point, mean, slope = grid.points[hit], head[MEAN, which:], head[SLOPE, which:]
    depth = np.float64(point[DEPTH])
    return (
        point[U] - (mean[2 * U] + depth * slope[2 * U]),
        point[V] - (mean[2 * V] + depth * slope[2 * V]),
        point[T] - (mean[2 * T] + depth * slope[2 * T]),
    )


@jitted
def _pair_residuals(grid: Grid, cells: HoughArray, first: tuple, second: tuple) -> tuple:
    """Return the offsets of two hits, coordinate by coordinate. With symmetry the second u counts from the first."""
    own, other = first[U], second[U]
    if cells.phi_bins > 1:
        other = wrapped(other - own)
    elif grid.periodic:
        own, other = wrapped(own), wrapped(other)
    return own, other, first[V], second[V], first[T], second[T]


@jitted
def belongs(grid: Grid, cells: HoughArray, head: np.ndarray, first: tuple, second: tuple) -> bool:
    """Return whether two hits' offsets give parameters in the slice. If not, another slice will try the pair."""
    return sums_within_one(head[LEVERS:], _pair_residuals(grid, cells, first, second))


@jitted
def _predict(constants: PassConstants, grid: Grid, pairing: Pairing, hits: tuple, seed: SeedState) -> float:
    """Predict the parameters and every voter from two hits. Return the pair's chi2 against the slice."""
    predicted, residuals, table = seed.predicted[0], seed.residuals, pairing.table
    dimensions = constants.layers.dimensions
    first, second = offsets_of(grid, pairing.head, 0, hits[0]), offsets_of(grid, pairing.head, 1, hits[1])
    apart = _pair_residuals(grid, constants.cells, first, second)
    for axis in range(dimensions):
        residuals[axis], residuals[dimensions + axis] = apart[2 * axis], apart[2 * axis + 1]
    combine(predicted, table[MEAN], table[GAINS:], residuals[: 2 * dimensions], len(predicted), 1.0)
    chi2 = 0.0
    for axis in range(dimensions):
        for voter in pairing.voters:
            chi2 += (predicted[table_column(voter, axis)] - table[MEAN, table_column(voter, axis)]) ** 2
    return chi2


@jitted
def _in_gate(constants: PassConstants, grid: Grid, slice_: int, voter: int, hit: int, chi2: float) -> bool:
    return chi2 < constants.cuts.seed_gate**2 and within_limits(grid, constants.size_limits, slice_, voter, hit)


@jitted
def _agrees(constants: PassConstants, grid: Grid, pairing: Pairing, hit: int, seed: SeedState) -> bool:
    """Predict from the last pair and a third hit. Return whether they make a track in the slice."""
    table, voter, dimensions = pairing.table, pairing.voters[1] + 1, constants.layers.dimensions
    before, predicted, pulls = seed.predicted[0], seed.predicted[1], seed.residuals
    expected = Prediction(before, table[SLOPE], table[GAINS + 2 * dimensions :], table_column(voter, U), MAX_VOTERS)
    if not _in_gate(constants, grid, pairing.slice_, voter, hit, chi2_of(grid, hit, dimensions, expected, pulls)):
        return False
    combine(predicted, before, expected.gains, pulls[:dimensions], len(predicted), 1.0)
    inside = True
    for parameter in range(constants.cells.phi_bins > 1, len(constants.track_model.splits)):
        tolerance = seed_tables.slice_tolerance(constants, pairing.slice_, parameter, table[SIGMA + 1, parameter])
        inside &= abs(predicted[parameter] - table[MEAN, parameter]) < tolerance
    return inside


@jitted
def _gate(constants: PassConstants, pairing: Pairing, voter: int, given: int, seed: SeedState) -> tuple[int, Window]:
    """Return a voter's layer, and the window about its prediction, `given` the pair (0) or the third hit too (1)."""
    layers, layer = constants.layers, signed(constants.cells.layer[pairing.slice_, voter])
    place = table_column(voter, U), MAX_VOTERS, layers.dimensions
    mean, slope = coordinates_in(seed.predicted[given], *place), coordinates_in(pairing.table[SLOPE], *place)
    sigma = coordinates_in(pairing.table[SIGMA + given], *place)
    return layer, window_around(layers, layer, mean, slope, sigma, constants.cuts.seed_gate)


@jitted
def _around(
    constants: PassConstants, grid: Grid, pairing: Pairing, voter: int, given: int, into: int, work: Workspace
) -> int:
    """List a voter's hits in that window."""
    layer, window = _gate(constants, pairing, voter, given, work.seed)
    return collect(grid, layer, window, work.found[into], work.usage)


@jitted(inline=False)
def _excused(constants: PassConstants, periodic: bool, pairing: Pairing, given: int, seed: SeedState) -> int:
    """Return a bit for each voter that has given no hit yet, and where the prediction lies in a dead region."""
    (earlier, later), excused = pairing.voters, 0
    blind = pairing.blind & ~(1 << earlier | 1 << later | given << later + 1)
    while blind:
        voter, blind = lowest_bit(blind), blind & blind - 1
        layer, window = _gate(constants, pairing, voter, given, seed)
        excused |= touches_dead(constants.dead, periodic, layer, window.centre, _A_POINT) << voter
    return excused


@jitted
def _confirmed(constants: PassConstants, grid: Grid, pairing: Pairing, given: int, work: Workspace) -> bool:
    """Return whether enough of the voters after the third have a hit within the gate."""
    mean, sigma, slope = work.seed.predicted[given], pairing.table[SIGMA + given], pairing.table[SLOPE]
    cells, slice_, first = constants.cells, pairing.slice_, pairing.voters[1] + 2
    excused = _excused(constants, grid.periodic, pairing, given, work.seed) if pairing.blind else 0
    voters = ((1 << cells.voter_count[slice_]) - 1 & ~pairing.absent & ~excused) >> first << first
    needed = cells.threshold[slice_] - 2 - given - bit_count(excused)
    while 0 < needed <= bit_count(voters):
        voter, voters = lowest_bit(voters), voters & voters - 1
        for index in range(_around(constants, grid, pairing, voter, given, SEARCH, work)):
            hit, chi2 = work.found[SEARCH, index], 0.0
            for axis in range(constants.layers.dimensions):
                column = table_column(voter, axis)
                chi2 += (residual(grid, hit, axis, mean[column], slope[column]) / sigma[column]) ** 2
            if _in_gate(constants, grid, slice_, voter, hit, chi2):
                needed -= 1
                break
    return needed <= 0


@jitted
def is_seed(constants: PassConstants, grid: Grid, pairing: Pairing, hits: tuple, work: Workspace) -> bool:
    """Return whether two hits point to hits in enough of the other voters.

    The third voter's hits with which they do are left in the list THIRD.
    """
    work.usage[BUDGET] -= effort.SEED_TEST
    if not _predict(constants, grid, pairing, hits, work.seed) < _PAIR_CHI2:
        return False
    thirds, third, kept = work.found[THIRD], pairing.voters[1] + 1, 0
    present = third < constants.cells.voter_count[pairing.slice_] and not pairing.absent >> third & 1
    for index in range(_around(constants, grid, pairing, third, 0, THIRD, work) if present else 0):
        hit = thirds[kept] = thirds[index]
        if work.usage[BUDGET] >= 0 and _agrees(constants, grid, pairing, hit, work.seed):
            kept += _confirmed(constants, grid, pairing, 1, work)
    work.lengths[THIRD] = kept
    return kept > 0 or _confirmed(constants, grid, pairing, 0, work)
