"""The further hits that a track leaves in a layer where modules overlap."""

import numpy as np

from hitsieve.compiled.instructions import signed
from hitsieve.compiled.jit import jitted
from hitsieve.data.angles import TWO_PI, wrapped
from hitsieve.hough.finding.workspace import HITS_PER_LAYER, SEARCH, Track, Workspace
from hitsieve.hough.fitting.kalman import KalmanState, residual
from hitsieve.hough.hits.grid import ANY_TIME, Grid, Window, collect, coordinates_in, density_near
from hitsieve.hough.model.constants import PassConstants
from hitsieve.hough.model.layers import DEPTH, T, U, V, half_window
from hitsieve.hough.model.track_model import TrackModel, component_of

_GATE = 5.0  # standard deviations
_UNRESOLVED = 2.0  # the chi2 within which two hits on one sensor can be copies


@jitted
def on_one_sensor(track_model: TrackModel, grid: Grid, hit: int, other: int) -> bool:
    apart = abs(grid.points[hit, DEPTH] - grid.points[other, DEPTH])
    return grid.layer[hit] == grid.layer[other] and apart < track_model.overlap_gap[grid.layer[hit]]


@jitted
def _without_repeats(track_model: TrackModel, grid: Grid, size: int, total: int, track: Track) -> int:
    kept = size
    for index in range(size, total):
        hit, repeated = track.hits[index], False
        for own in track.hits[:size]:
            repeated |= on_one_sensor(track_model, grid, own, hit)
        track.hits[kept], kept = hit, kept + (not repeated)
    return kept


@jitted
def _window(constants: PassConstants, grid: Grid, sector: int, slot: int, hit: int, state: KalmanState) -> tuple:
    """Return the window around a hit, along its track, and that track's (u, v) and their slopes."""
    layers, track_model, layer = constants.layers, constants.track_model, signed(grid.layer[hit])
    point = grid.points[hit]
    first, sigma = component_of(track_model, slot), track_model.overlap_sigma[sector, slot]
    slope = coordinates_in(state.slope, first, 1, track_model.dimensions)
    u, v, t_half = point[U] - point[DEPTH] * slope[U], point[V] - point[DEPTH] * slope[V], ANY_TIME
    if track_model.dimensions > T:
        t_half = _GATE * np.sqrt(2 * track_model.covariance[sector, first + T, first + T])
    u_half = half_window(layers, layer, _GATE * sigma[U], slope[U])
    half = u_half, half_window(layers, layer, _GATE * sigma[V], slope[V]), t_half
    return Window((wrapped(u) if grid.periodic else u, v, np.float64(point[T])), half), (u, v), slope


@jitted(inline=False)
def add_overlap_hits(constants: PassConstants, grid: Grid, sector: int, size: int, work: Workspace) -> int:
    """Append them, and return the track's number of hits.

    A second hit on the same sensor is a close track's, unless the track has a copy of every hit.
    """
    track_model, track, found, total, doubled = constants.track_model, work.track, work.found[SEARCH], size, 0
    for index in range(size):
        if track.alone[index]:
            continue
        first = track.hits[index]
        slot = signed(track_model.layer_slot[sector, grid.layer[first]])
        window, mean, slope = _window(constants, grid, sector, slot, first, work.state)
        count = collect(grid, signed(grid.layer[first]), window, found, work.usage)
        sigma = track_model.overlap_sigma[sector, slot]
        if count < 2:
            continue
        volume = density_near(grid, first) * TWO_PI * sigma[U] * sigma[V]
        volume *= window.half[T] if track_model.dimensions > T else 1.0
        limit, room = 2 * np.log(track_model.overlap_rate[sector, slot] / volume), total + HITS_PER_LAYER - 1
        for hit in found[:count]:
            chi2 = (residual(grid, hit, U, mean[U], slope[U]) / sigma[U]) ** 2
            chi2 += (residual(grid, hit, V, mean[V], slope[V]) / sigma[V]) ** 2
            elsewhere = not on_one_sensor(track_model, grid, first, hit)
            if hit != first and total < room and chi2 < (limit + _GATE if elsewhere else _UNRESOLVED):
                track.hits[total], total = hit, total + 1
                doubled |= (not elsewhere) << index
    if doubled == 0 or doubled == (1 << size) - 1:
        return total
    return _without_repeats(track_model, grid, size, total, track)
