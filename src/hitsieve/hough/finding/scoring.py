"""A track's score: the log of its odds against chance.

Each hit adds its predicted density over the event's own local density. Holes, a late start and an early stop add their
learned chances. So one threshold serves every detector.
"""

from typing import NamedTuple

import numpy as np

from hitsieve.compiled.instructions import lowest_bit
from hitsieve.compiled.jit import jitted
from hitsieve.data.angles import TWO_PI
from hitsieve.hough.finding.cluster_sizes import size_odds
from hitsieve.hough.finding.workspace import Track, Workspace
from hitsieve.hough.fitting.kalman import KalmanState, set_terms
from hitsieve.hough.hits.grid import Grid, Window, density_near
from hitsieve.hough.model.array import bin_of
from hitsieve.hough.model.constants import PassConstants
from hitsieve.hough.model.layers import Layers, U, V, half_window
from hitsieve.hough.model.track_model import COVERAGE_BINS, PRIOR_BINS, TrackModel, component_of

REJECTED = -1e9
_OF_UNMEASURED = float(np.exp(-0.5))  # cancels the chi2 of 1 that a coordinate has if its layer does not measure it
_ALL_ASTRAY = 1e-4  # the chance that a track's cluster sizes mean nothing, so that they cannot veto a long track


class Progress(NamedTuple):
    """How far a track has been followed."""

    sector: int
    used: int  # rows of the Kalman state
    size: int  # hits
    taken: int  # a bit for each slot that gave one
    holes: int
    chi2: float
    odds: float  # of the hits
    pattern: float  # and of the holes
    floor: float  # below which their sum may not fall


@jitted
def pattern_odds(track_model: TrackModel, sector: int, taken: int, holes: int, track: Track) -> float:
    """Return the log chance of these holes. Those beyond either end may be a late start or an early stop."""
    if not holes:
        return 0.0
    first = last = lowest_bit(taken)
    while taken >> (last + 1):
        last += 1
    before = within = after = 0.0
    while holes:
        slot = lowest_bit(holes)
        holes &= holes - 1
        if slot < first:
            before += track.log_hole[slot]
        elif slot > last:
            after += track.log_hole[slot]
        else:
            within += track.log_hole[slot]
    return max(before, track_model.log_start[sector, first]) + within + max(after, track_model.log_stop[sector, last])


@jitted
def freedom_of(track_model: TrackModel, so_far: Progress) -> float:
    """Return the degrees of freedom of the Student's t for a track's next hit."""
    return track_model.tails + max(so_far.used - 2 * len(track_model.splits), 0)


@jitted
def hit_odds(
    track_model: TrackModel, grid: Grid, so_far: Progress, slot: int, hit: int, chi2: float, state: KalmanState
) -> float:
    """Return the log odds that a hit with this chi2 adds."""
    freedom, spread = freedom_of(track_model, so_far), track_model.tails + so_far.chi2
    volume, width = density_near(grid, hit), np.sqrt(TWO_PI * spread / freedom)
    for axis in range(track_model.dimensions):
        sigma = state.rows[so_far.used + axis, component_of(track_model, slot) + axis]
        volume *= width * sigma if grid.scale[grid.layer[hit], axis] > 0 else _OF_UNMEASURED
    penalty = (freedom + track_model.dimensions) / 2 * np.log(1 + chi2 / spread)
    return np.log(track_model.efficiency[so_far.sector, slot] / volume) - penalty


@jitted
def _on_layer(layers: Layers, layer: int, axis: int, value: float, half: float) -> float:
    margin = min(value - layers.low[layer, axis], layers.high[layer, axis] - value)
    return min(max(0.5 + 0.5 * margin / half, 0.0), 1.0)


@jitted
def crossing_chance(layers: Layers, layer: int, window: Window) -> float:
    """Return roughly the chance that a track in this window crosses the layer within its edges."""
    (u, v, _), (u_half, v_half, t_half) = window
    chance = 1.0 if layers.cylindrical else _on_layer(layers, layer, U, u, u_half)
    if layers.dimensions > V:
        chance *= _on_layer(layers, layer, V, v, half_window(layers, layer, v_half, v * layers.projection[layer]))
    return chance if chance > 0 and u_half + v_half + t_half + abs(u) + abs(v) < np.inf else 0.0


@jitted
def sensor_chance(layers: Layers, track_model: TrackModel, layer: int, window: Window) -> float:
    """Return the chance that the layer has a sensor there."""
    axis, place = (V, window.centre[V]) if layers.dimensions > V else (U, window.centre[U])
    low, high = layers.low[layer, axis], layers.high[layer, axis]
    return track_model.coverage[layer, bin_of(place, low, COVERAGE_BINS / (high - low), COVERAGE_BINS)]


@jitted
def _prior_odds(track_model: TrackModel, track: Track) -> float:
    """Return what replaces the filter's Gaussian prior by the sample's distribution."""
    odds, volume = 0.0, 1.0
    for parameter, splits in enumerate(track_model.splits):
        low, high = track_model.edges[parameter, 0], track_model.edges[parameter, splits]
        place = bin_of(track.parameters[parameter], low, PRIOR_BINS / (high - low), PRIOR_BINS)
        odds += track_model.log_prior[parameter, place]
        volume *= np.sqrt(TWO_PI) * track.prior[parameter]
    return odds + np.log(volume)


@jitted(inline=False)
def _size_odds(constants: PassConstants, grid: Grid, sector: int, size: int, work: Workspace) -> float:
    track_model, learned, odds = constants.track_model, constants.cluster_sizes, 1.0
    set_terms(track_model, sector, work.track.parameters, learned.mean.shape[3], work.state)
    for hit in work.track.hits[:size]:
        odds *= size_odds(learned, grid, sector, track_model.layer_slot[sector, grid.layer[hit]], work.state.terms, hit)
    return np.log(odds + _ALL_ASTRAY)


@jitted
def score_of(constants: PassConstants, grid: Grid, so_far: Progress, work: Workspace) -> float:
    odds = so_far.odds
    if len(grid.cluster_sizes):
        odds += _size_odds(constants, grid, so_far.sector, so_far.size, work)
    return odds + so_far.pattern + _prior_odds(constants.track_model, work.track) - constants.cuts.log_share
