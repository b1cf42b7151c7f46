"""Fitting chosen tracks with their family's track model, for a model that has no final fit.

Such a model's tracks are not paths in space, or it is of format version 1.
"""

from typing import NamedTuple

import numpy as np

from hitsieve.compiled.instructions import signed
from hitsieve.compiled.jit import jitted, kernel
from hitsieve.compiled.structs import by_address
from hitsieve.hough.fitting.kalman import KalmanState, accept, compare, linearise, prepare_gains, residual
from hitsieve.hough.fitting.uncertainties import place_factor, scatter_factor
from hitsieve.hough.hits.grid import Grid
from hitsieve.hough.model.track_model import TrackModel, component_of, sector_at


class Refitted(NamedTuple):
    """It starts with the tracks as they were found."""

    hits: np.ndarray  # [track, hit] in the grid
    layer_count: np.ndarray
    hit_count: np.ndarray
    parameters: np.ndarray
    chi2: np.ndarray
    covariance: np.ndarray  # [track, parameter, parameter]
    residuals: np.ndarray  # [track, hit, coordinate, (unbiased residual, its error)], or no tracks


@jitted
def _nearest_sector(track_model: TrackModel, parameters: np.ndarray) -> int:
    sector, least = sector_at(track_model, parameters), np.inf
    for other in range(0 if track_model.slot_count[sector] else len(track_model.slot_count)):
        distance = 0.0
        for parameter in range(len(parameters)):
            apart = parameters[parameter] - track_model.centre[other, parameter]
            distance += (apart * track_model.scale[other, parameter]) ** 2
        if track_model.slot_count[other] and distance < least:
            sector, least = other, distance
    return sector


@jitted
def _filter(
    track_model: TrackModel,
    grid: Grid,
    sector: int,
    tracks: Refitted,
    which: tuple,
    prior: np.ndarray,
    state: KalmanState,
) -> int:
    """Fit a track, but for its hit on one layer; `which` is both. Return the number of used rows."""
    (track, skipped), used, taken = which, len(prior), 0
    linearise(track_model, grid.periodic, sector, tracks.parameters[track], prior, state)
    for hit in tracks.hits[track, : tracks.layer_count[track]]:
        slot = signed(track_model.layer_slot[sector, grid.layer[hit]])
        if slot >= 0 and grid.layer[hit] != skipped and not taken >> slot & 1:
            prepare_gains(track_model, sector, slot, used, state)
            compare(track_model, grid, slot, used, hit, state)
            used, taken = accept(track_model, sector, used, state), taken | 1 << slot
    return used


@jitted
def _residuals(
    track_model: TrackModel,
    grid: Grid,
    sector: int,
    tracks: Refitted,
    track: int,
    prior: np.ndarray,
    state: KalmanState,
) -> None:
    for place in range(tracks.hit_count[track]):
        hit, own = tracks.hits[track, place], tracks.residuals[track, place]
        slot = signed(track_model.layer_slot[sector, grid.layer[hit]])
        _filter(track_model, grid, sector, tracks, (track, signed(grid.layer[hit])), prior, state)
        for axis in range(track_model.dimensions * (slot >= 0)):
            component = component_of(track_model, slot) + axis
            own[axis, 0] = residual(grid, hit, axis, state.mean[component], state.slope[component])
            own[axis, 1] = np.sqrt(state.variance[component])


@kernel
def refit(
    whole: TrackModel, trend: np.ndarray, event: Grid, found: Refitted, prior: np.ndarray, memory: KalmanState
) -> None:
    """Fill in the covariance and the residuals. `prior` is each parameter's range."""
    track_model, grid, tracks, state = by_address(whole), by_address(event), by_address(found), by_address(memory)
    count = len(prior)
    for track in range(len(tracks.chi2)):
        parameters, covariance = tracks.parameters[track], tracks.covariance[track]
        sector = _nearest_sector(track_model, parameters)
        if len(tracks.residuals):
            _residuals(track_model, grid, sector, tracks, track, prior, state)
        used = _filter(track_model, grid, sector, tracks, (track, -1), prior, state)
        scatter = scatter_factor(
            track_model, tracks.chi2[track], tracks.layer_count[track] * track_model.dimensions - count
        )
        for one in range(count):
            state.scaled[one] = place_factor(track_model, trend, sector, parameters, one) * scatter
            for other in range(one + 1):
                total = prior[one] ** 2 * (one == other)
                for row in range(count, used):
                    total -= state.rows[row, one] * state.rows[row, other]
                total = max(total, 1e-24) if one == other else total
                covariance[one, other] = covariance[other, one] = total * state.scaled[one] * state.scaled[other]
