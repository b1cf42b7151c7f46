"""Conditioning a sector's Gaussian on one hit after another, which is a Kalman filter with no geometry.

The polynomials are linearised at a point, and the parameters get a Gaussian prior about it. Lanes then have the joint
covariance

    C + sum(prior row x prior row) - sum(gain row x gain row),

where C is the sector's, a prior row is a derivative times a prior width, and each measured coordinate adds a gain row:
a column of the Cholesky factor. Gains do not depend on the measured values, and hits can come in any order.
"""

from typing import NamedTuple

import numpy as np

from hitsieve.hough.calling import called, inlined
from hitsieve.hough.fetching import aligned
from hitsieve.hough.fit import FIRST_LANE, MAX_PARAMETERS, Fit
from hitsieve.hough.grid import Grid
from hitsieve.hough.lanes import LANES
from hitsieve.hough.layers import DEPTH, U, wrapped
from hitsieve.hough.rows import add_squares, clear_row, combine

_EXTRAPOLATION = 1.5  # half-widths of a sector's training tracks, beyond which its polynomials are not evaluated


class Filter(NamedTuple):
    """Working memory for one track."""

    mean: np.ndarray  # [lane]
    variance: np.ndarray
    slope: np.ndarray
    slack: np.ndarray  # variance added for the error of linearising
    rows: np.ndarray  # [row, lane]: the prior's, then the gains
    weights: np.ndarray
    pulls: np.ndarray  # [coordinate] of the hit last compared
    scaled: np.ndarray  # [parameter]
    terms: np.ndarray  # the monomials there
    lowered: np.ndarray  # [parameter, term]: the term with one power less of it, or 0
    raised: np.ndarray  # [term]: a parameter that it has a power of

    @classmethod
    def sized_for(cls, fit: Fit) -> "Filter":
        lanes, powers = fit.mean.shape[2], fit.powers.astype(np.int64)
        less = powers - np.eye(powers.shape[1], dtype=np.int64)[:, None]
        mean, variance, slope, slack = aligned((4, lanes))
        return cls(
            mean,
            variance,
            slope,
            slack,
            rows=aligned((lanes + MAX_PARAMETERS, lanes)),
            weights=aligned(max(lanes + MAX_PARAMETERS, len(powers))),
            pulls=aligned(3),
            scaled=aligned(MAX_PARAMETERS),
            terms=aligned(len(powers)),
            lowered=(less[:, :, None] == powers).all(-1).argmax(-1).astype(np.uint32),
            raised=powers.argmax(1).astype(np.uint32),
        )


@inlined
def sector_at(fit: Fit, parameters: np.ndarray) -> int:
    sector = 0
    for parameter, splits in enumerate(fit.splits):
        place = 0
        for edge in range(1, splits):
            place += parameters[parameter] >= fit.edges[parameter, edge]
        sector = sector * splits + place
    return sector


@inlined
def lane_of(fit: Fit, slot: int) -> int:
    return FIRST_LANE + slot * fit.dimensions


@inlined
def lanes_in(fit: Fit, sector: int) -> int:
    return (lane_of(fit, fit.slot_count[sector]) + LANES - 1) & -LANES


@inlined
def set_terms(fit: Fit, sector: int, point: np.ndarray, count: int, state: Filter) -> None:
    centre, scale, scaled, terms = fit.centre[sector], fit.scale[sector], state.scaled, state.terms
    for parameter in range(len(centre)):
        offset = (point[parameter] - centre[parameter]) * scale[parameter]
        scaled[parameter] = min(max(offset, -_EXTRAPOLATION), _EXTRAPOLATION)
    lowered, raised, terms[0] = state.lowered, state.raised, 1.0
    for term in range(count - 1):
        terms[term + 1] = terms[lowered[raised[term + 1], term + 1]] * scaled[raised[term + 1]]


@called
def linearise(fit: Fit, periodic: bool, sector: int, point: np.ndarray, prior: np.ndarray, state: Filter) -> None:
    """Start a track at `point`, with the widths `prior` on its parameters."""
    count, terms, width = len(fit.splits), state.terms, lanes_in(fit, sector)
    centre, scale, weights, powers, lowered = (
        fit.centre[sector],
        fit.scale[sector],
        state.weights,
        fit.powers,
        state.lowered,
    )
    set_terms(fit, sector, point, len(terms), state)
    zeros = state.slack
    clear_row(zeros, width)
    combine(state.mean, zeros, fit.mean[sector], terms, width, 1.0)
    combine(state.slope, zeros, fit.slope[sector], terms[: fit.slope.shape[1]], width, 1.0)
    variance, covariance = state.variance, fit.covariance[sector]
    for lane in range(width):
        variance[lane] = covariance[lane, lane]
    for parameter in range(count):
        row, step = state.rows[parameter], scale[parameter] * prior[parameter]
        if parameter or not periodic or fit.splits[0] > 1:
            for term in range(len(terms)):
                weights[term] = terms[lowered[parameter, term]] * powers[term, parameter]
            combine(row, zeros, fit.mean[sector], weights[: len(terms)], width, step)
        else:
            clear_row(row, width)
        row[parameter] = prior[parameter]
        state.mean[parameter] = centre[parameter] + state.scaled[parameter] / scale[parameter]
        if periodic and parameter == 0:
            for slot in range(fit.slot_count[sector]):
                row[lane_of(fit, slot)] += prior[0]
                state.mean[lane_of(fit, slot)] += state.mean[0]
        add_squares(state.variance, row, 1.0, width)


@inlined
def refresh_slope(fit: Fit, sector: int, slot: int, state: Filter) -> None:
    """Evaluate a slot's slopes at the present parameters, which a fine layer can tell from the first guess."""
    terms, slope = state.terms, fit.slope[sector]
    set_terms(fit, sector, state.mean, len(slope), state)
    for lane in range(lane_of(fit, slot), lane_of(fit, slot + 1)):
        total = 0.0
        for term in range(len(slope)):
            total += terms[term] * slope[term, lane]
        state.slope[lane] = total


@called
def prepare_gains(fit: Fit, sector: int, slot: int, used: int, state: Filter) -> None:
    """Write a slot's gain rows after the `used` rows. They count only once `accept` is called."""
    count, width, rows, weights = len(fit.splits), lanes_in(fit, sector), state.rows, state.weights
    for axis in range(fit.dimensions):
        lane, gain = lane_of(fit, slot) + axis, rows[used + axis]
        variance = state.variance[lane] + state.slack[lane]
        for row in range(used, used + axis):
            variance -= rows[row, lane] ** 2
        sigma = np.sqrt(max(variance, 1e-18))
        for row in range(count):
            weights[row] = rows[row, lane]
        for row in range(count, used + axis):
            weights[row] = -rows[row, lane]
        combine(gain, fit.covariance[sector, lane], rows, weights[: used + axis], width, 1 / sigma)
        gain[lane] = sigma


@inlined
def residual(grid: Grid, hit: int, axis: int, mean: float, slope: float) -> float:
    difference = grid.points[hit, axis] - grid.points[hit, DEPTH] * slope - mean
    return wrapped(difference) if axis == U and grid.periodic else difference


@inlined
def compare(fit: Fit, grid: Grid, slot: int, used: int, hit: int, state: Filter) -> float:
    """Return a hit's chi2 in a slot whose gains are prepared, and leave its pulls in the state."""
    chi2 = 0.0
    for axis in range(fit.dimensions):
        lane = lane_of(fit, slot) + axis
        difference = residual(grid, hit, axis, state.mean[lane], state.slope[lane])
        for earlier in range(axis):
            difference -= state.rows[used + earlier, lane] * state.pulls[earlier]
        state.pulls[axis] = difference / state.rows[used + axis, lane]
        chi2 += state.pulls[axis] ** 2
    return chi2


@called
def accept(fit: Fit, sector: int, used: int, state: Filter) -> int:
    """Condition on the hit last compared. Return the new number of used rows."""
    width = lanes_in(fit, sector)
    combine(state.mean, state.mean, state.rows[used:], state.pulls[: fit.dimensions], width, 1.0)
    for axis in range(fit.dimensions):
        add_squares(state.variance, state.rows[used + axis], -1.0, width)
    return used + fit.dimensions
