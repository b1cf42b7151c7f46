"""Conditioning a sector's Gaussian on one hit after another, which is a Kalman filter with no geometry.

The polynomials are linearised at a point, and the parameters get a Gaussian prior about it. The components then have
the joint covariance

    C + sum(prior row x prior row) - sum(gain row x gain row),

where C is the sector's, a prior row is a derivative times a prior width, and each measured coordinate adds a gain row:
a column of the Cholesky factor. Gains do not depend on the measured values, and hits can come in any order.
"""

from typing import NamedTuple

import numpy as np

from hitsieve.compiled.jit import jitted
from hitsieve.compiled.memory import aligned
from hitsieve.compiled.rows import add_squares, any_order, clear_row, combine
from hitsieve.compiled.simd import LANES
from hitsieve.data.angles import wrapped
from hitsieve.hough.hits.grid import Grid
from hitsieve.hough.model.layers import DEPTH, U
from hitsieve.hough.model.track_model import MAX_PARAMETERS, PADDING, TrackModel, component_of, components_in

assert PADDING % LANES == 0, "rows are worked on in whole vectors"
_EXTRAPOLATION = 1.5  # half-widths of a sector's training tracks, beyond which its polynomials are not evaluated


class KalmanState(NamedTuple):
    """Working memory for one track."""

    mean: np.ndarray  # [component]
    variance: np.ndarray
    slope: np.ndarray
    slack: np.ndarray  # variance added for the error of linearising
    rows: np.ndarray  # [row, component]: the prior's, then the gains
    weights: np.ndarray
    pulls: np.ndarray  # [coordinate] of the hit last compared
    scaled: np.ndarray  # [parameter]
    terms: np.ndarray  # the monomials there
    lowered: np.ndarray  # [parameter, term]: the term with one power less of it, or 0
    raised: np.ndarray  # [term]: a parameter that it has a power of

    @classmethod
    def sized_for(cls, track_model: TrackModel) -> "KalmanState":
        components, powers = track_model.mean.shape[2], track_model.powers.astype(np.int64)
        less = powers - np.eye(powers.shape[1], dtype=np.int64)[:, None]
        mean, variance, slope, slack = aligned((4, components))
        return cls(
            mean,
            variance,
            slope,
            slack,
            rows=aligned((components + MAX_PARAMETERS, components)),
            weights=aligned(max(components + MAX_PARAMETERS, len(powers))),
            pulls=aligned(3),
            scaled=aligned(MAX_PARAMETERS),
            terms=aligned(len(powers)),
            lowered=(less[:, :, None] == powers).all(-1).argmax(-1).astype(np.uint32),
            raised=powers.argmax(1).astype(np.uint32),
        )


@jitted
def set_terms(track_model: TrackModel, sector: int, point: np.ndarray, count: int, state: KalmanState) -> None:
    centre, scale, scaled, terms = track_model.centre[sector], track_model.scale[sector], state.scaled, state.terms
    for parameter in any_order(len(centre)):
        offset = (point[parameter] - centre[parameter]) * scale[parameter]
        scaled[parameter] = min(max(offset, -_EXTRAPOLATION), _EXTRAPOLATION)
    lowered, raised, terms[0] = state.lowered, state.raised, 1.0
    for term in range(count - 1):
        terms[term + 1] = terms[lowered[raised[term + 1], term + 1]] * scaled[raised[term + 1]]


@jitted(inline=False)
def linearise(
    track_model: TrackModel, periodic: bool, sector: int, point: np.ndarray, prior: np.ndarray, state: KalmanState
) -> None:
    """Start a track at `point`, with the widths `prior` on its parameters."""
    count, terms, width = len(track_model.splits), state.terms, components_in(track_model, sector)
    centre, scale, weights = track_model.centre[sector], track_model.scale[sector], state.weights
    powers, lowered = track_model.powers, state.lowered
    set_terms(track_model, sector, point, len(terms), state)
    zeros = state.slack
    clear_row(zeros, width)
    combine(state.mean, zeros, track_model.mean[sector], terms, width, 1.0)
    combine(state.slope, zeros, track_model.slope[sector], terms[: track_model.slope.shape[1]], width, 1.0)
    variance, covariance = state.variance, track_model.covariance[sector]
    for component in any_order(width):
        variance[component] = covariance[component, component]
    for parameter in range(count):
        row, step = state.rows[parameter], scale[parameter] * prior[parameter]
        if parameter or not periodic or track_model.splits[0] > 1:
            for term in any_order(len(terms)):
                weights[term] = terms[lowered[parameter, term]] * powers[term, parameter]
            combine(row, zeros, track_model.mean[sector], weights[: len(terms)], width, step)
        else:
            clear_row(row, width)
        row[parameter] = prior[parameter]
        state.mean[parameter] = centre[parameter] + state.scaled[parameter] / scale[parameter]
        if periodic and parameter == 0:
            for slot in any_order(track_model.slot_count[sector]):
                row[component_of(track_model, slot)] += prior[0]
                state.mean[component_of(track_model, slot)] += state.mean[0]
        add_squares(state.variance, row, 1.0, width)


@jitted
def refresh_slope(track_model: TrackModel, sector: int, slot: int, state: KalmanState) -> None:
    """Evaluate a slot's slopes at the present parameters, which a fine layer can tell from the first guess."""
    terms, slope = state.terms, track_model.slope[sector]
    set_terms(track_model, sector, state.mean, len(slope), state)
    for axis in any_order(track_model.dimensions):
        component, total = component_of(track_model, slot) + axis, 0.0
        for term in range(len(slope)):
            total += terms[term] * slope[term, component]
        state.slope[component] = total


@jitted(inline=False)
def prepare_gains(track_model: TrackModel, sector: int, slot: int, used: int, state: KalmanState) -> None:
    """Write a slot's gain rows after the `used` rows. They count only once `accept` is called."""
    count, width, rows, weights = len(track_model.splits), components_in(track_model, sector), state.rows, state.weights
    for axis in range(track_model.dimensions):
        component, gain = component_of(track_model, slot) + axis, rows[used + axis]
        variance = state.variance[component] + state.slack[component]
        for row in range(used, used + axis):
            variance -= rows[row, component] ** 2
        sigma = np.sqrt(max(variance, 1e-18))
        for row in any_order(count):
            weights[row] = rows[row, component]
        for row in any_order(used + axis - count):
            weights[count + row] = -rows[count + row, component]
        combine(gain, track_model.covariance[sector, component], rows, weights[: used + axis], width, 1 / sigma)
        gain[component] = sigma


@jitted
def residual(grid: Grid, hit: int, axis: int, mean: float, slope: float) -> float:
    difference = grid.points[hit, axis] - grid.points[hit, DEPTH] * slope - mean
    return wrapped(difference) if axis == U and grid.periodic else difference


class Prediction(NamedTuple):
    """Where a layer's hit is expected: its coordinates are `step` apart in each row, from `first` on."""

    mean: np.ndarray
    slope: np.ndarray
    gains: np.ndarray  # [coordinate, ...]
    first: int
    step: int


@jitted
def chi2_of(grid: Grid, hit: int, dimensions: int, expected: Prediction, pulls: np.ndarray) -> float:
    """Return a hit's chi2, and leave its `pulls`: each coordinate's, given the ones before."""
    chi2 = 0.0
    for axis in range(dimensions):
        place = expected.first + axis * expected.step
        difference = residual(grid, hit, axis, expected.mean[place], expected.slope[place])
        for earlier in range(axis):
            difference -= expected.gains[earlier, place] * pulls[earlier]
        pulls[axis] = difference / expected.gains[axis, place]
        chi2 += pulls[axis] ** 2
    return chi2


@jitted
def compare(track_model: TrackModel, grid: Grid, slot: int, used: int, hit: int, state: KalmanState) -> float:
    """Return a hit's chi2 in a slot whose gains are prepared, and leave its pulls in the state."""
    expected = Prediction(state.mean, state.slope, state.rows[used:], component_of(track_model, slot), 1)
    return chi2_of(grid, hit, track_model.dimensions, expected, state.pulls)


@jitted(inline=False)
def accept(track_model: TrackModel, sector: int, used: int, state: KalmanState) -> int:
    """Condition on the hit last compared. Return the new number of used rows."""
    width = components_in(track_model, sector)
    combine(state.mean, state.mean, state.rows[used:], state.pulls[: track_model.dimensions], width, 1.0)
    for axis in range(track_model.dimensions):
        add_squares(state.variance, state.rows[used + axis], -1.0, width)
    return used + track_model.dimensions
