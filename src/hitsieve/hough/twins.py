"""The further hits that a track leaves in a layer where modules overlap."""

import numpy as np

from hitsieve.hough.calling import called, inlined, signed
from hitsieve.hough.filter import Filter, lane_of, residual
from hitsieve.hough.fit import Fit
from hitsieve.hough.follow import HITS_PER_LAYER, Track
from hitsieve.hough.grid import ANY_TIME, Grid, collect, density_near
from hitsieve.hough.layers import DEPTH, TURN, Layers, T, U, V, window, wrapped

_TWIN_GATE = 5.0  # standard deviations
_UNRESOLVED = 2.0  # the chi2 within which two hits on one sensor can be copies


@inlined
def _on_one_sensor(fit: Fit, grid: Grid, hit: int, other: int) -> bool:
    apart = abs(grid.points[hit, DEPTH] - grid.points[other, DEPTH])
    return grid.layer[hit] == grid.layer[other] and apart < fit.twin_gap[grid.layer[hit]]


@inlined
def _without_repeats(fit: Fit, grid: Grid, size: int, total: int, track: Track) -> int:
    kept = size
    for index in range(size, total):
        hit, repeated = track.hits[index], False
        for own in track.hits[:size]:
            repeated |= _on_one_sensor(fit, grid, own, hit)
        track.hits[kept], kept = hit, kept + (not repeated)
    return kept


@called
def add_twins(
    layers: Layers, fit: Fit, grid: Grid, sector: int, size: int, state: Filter, track: Track, found: np.ndarray
) -> int:
    """Append them, and return the track's number of hits.

    A second hit on the same sensor is a close track's, unless the track has a copy of every hit.
    """
    total, doubled = size, 0
    for index in range(size):
        if track.alone[index]:
            continue
        first = track.hits[index]
        layer = signed(grid.layer[first])
        slot = fit.layer_slot[sector, layer]
        lane, sigma, point = lane_of(fit, slot), fit.twin_sigma[sector, slot], grid.points[first]
        u_slope, v_slope = state.slope[lane], (state.slope[lane + V] if fit.dimensions > 1 else 0.0)
        u, v = point[U] - point[DEPTH] * u_slope, point[V] - point[DEPTH] * v_slope
        reach = (
            window(layers, layer, U, _TWIN_GATE * sigma[U], u_slope),
            window(layers, layer, V, _TWIN_GATE * sigma[V], v_slope),
            _TWIN_GATE * np.sqrt(2 * fit.covariance[sector, lane + T, lane + T]) if fit.dimensions > 2 else ANY_TIME,
        )
        centre = wrapped(u) if grid.periodic else u, v, np.float64(point[T])
        candidates = collect(grid, layer, centre, reach, found, track.budget)
        if candidates < 2:
            continue
        volume = density_near(grid, first) * TURN * sigma[U] * sigma[V] * (reach[T] if fit.dimensions > 2 else 1.0)
        limit, room = 2 * np.log(fit.twin_rate[sector, slot] / volume), total + HITS_PER_LAYER - 1
        for hit in found[:candidates]:
            chi2 = (residual(grid, hit, U, u, u_slope) / sigma[U]) ** 2
            chi2 += (residual(grid, hit, V, v, v_slope) / sigma[V]) ** 2
            elsewhere = not _on_one_sensor(fit, grid, first, hit)
            if hit != first and total < room and chi2 < (limit + _TWIN_GATE if elsewhere else _UNRESOLVED):
                track.hits[total], total = hit, total + 1
                doubled |= (not elsewhere) << index
    return total if doubled == 0 or doubled == (1 << size) - 1 else _without_repeats(fit, grid, size, total, track)
