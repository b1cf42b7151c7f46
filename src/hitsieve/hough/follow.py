"""Growing a seed into a track, and judging it.

The filter takes next the layer where its window holds the fewest hits by chance, and there the hit with the best chi2.
A track's score is the log of its odds against chance: over its hits, the predicted density over the event's own local
density, with the learned chances of its holes, its start and its end. So one threshold serves every detector.
"""

from typing import NamedTuple

import numpy as np

from hitsieve.hough import effort
from hitsieve.hough.calling import called, inlined, signed
from hitsieve.hough.cells import bin_of
from hitsieve.hough.fetching import aligned
from hitsieve.hough.filter import (
    Filter,
    accept,
    compare,
    lane_of,
    linearise,
    prepare_gains,
    refresh_slope,
    set_terms,
)
from hitsieve.hough.fit import COVERAGE_BINS, MAX_PARAMETERS, PRIOR_BINS, Fit
from hitsieve.hough.grid import ANY_TIME, Grid, collect, density_near
from hitsieve.hough.lanes import lowest_bit
from hitsieve.hough.layers import TURN, Layers, T, U, V, window, wrapped
from hitsieve.hough.sizes import ALL_ASTRAY, size_odds
from hitsieve.hough.stage import Stage

HITS_PER_LAYER = 4  # where the corners of four modules overlap
REJECTED = -1e9
_NEAR = 0.3  # of a seed's prior widths
_CROWDED = 0.2  # chance hits within about a standard deviation, from which a layer can add little but wrong ones


def most_hits(fit: Fit) -> int:
    return HITS_PER_LAYER * fit.slot_layer.shape[1]


class Track(NamedTuple):
    """One track being followed."""

    hits: np.ndarray  # one for each layer, in the order taken; `add_twins` appends the others
    alone: np.ndarray  # [hit]: whether its layer was searched and had no other nearby
    parameters: np.ndarray
    prior: np.ndarray  # the widths of the Gaussian prior about them
    log_hole: np.ndarray  # [slot]
    crowding: np.ndarray  # [slot]: the squared mean density of hits
    budget: np.ndarray  # [1]: the effort that is left to its thread

    @classmethod
    def sized_for(cls, fit: Fit) -> "Track":
        slots = fit.slot_layer.shape[1]
        hits, alone = aligned(most_hits(fit), np.uint32), aligned(slots, bool)
        return cls(hits, alone, *aligned((2, MAX_PARAMETERS)), *aligned((2, slots)), aligned(1, np.int64))


@inlined
def _pattern_odds(fit: Fit, sector: int, taken: int, holes: int, track: Track) -> float:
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
    return max(before, fit.log_start[sector, first]) + within + max(after, fit.log_stop[sector, last])


@inlined
def _hit_odds(fit: Fit, grid: Grid, sector: int, slot: int, used: int, hit: int, chi2: tuple, state: Filter) -> float:
    """Return the log odds that a hit adds, given (the track's chi2 so far, the hit's)."""
    freedom = fit.tails + max(used - 2 * len(fit.splits), 0)
    spread = fit.tails + chi2[0]
    volume, width = density_near(grid, hit), np.sqrt(TURN * spread / freedom)
    for axis in range(fit.dimensions):
        volume *= width * state.rows[used + axis, lane_of(fit, slot) + axis]
    return np.log(fit.efficiency[sector, slot] / volume) - (freedom + fit.dimensions) / 2 * np.log(1 + chi2[1] / spread)


@inlined
def _prior_odds(fit: Fit, track: Track) -> float:
    """Return what replaces the filter's Gaussian prior by the sample's distribution."""
    odds, volume = 0.0, 1.0
    for parameter in range(len(fit.splits)):
        low, high = fit.edges[parameter, 0], fit.edges[parameter, fit.splits[parameter]]
        odds += fit.log_prior[
            parameter, bin_of(track.parameters[parameter], low, PRIOR_BINS / (high - low), PRIOR_BINS)
        ]
        volume *= np.sqrt(TURN) * track.prior[parameter]
    return odds + np.log(volume)


@called
def _size_odds(stage: Stage, grid: Grid, sector: int, size: int, state: Filter, track: Track) -> float:
    set_terms(stage.fit, sector, track.parameters, stage.sizes.mean.shape[3], state)
    odds = 1.0
    for hit in track.hits[:size]:
        odds *= size_odds(stage.sizes, grid, sector, stage.fit.layer_slot[sector, grid.layer[hit]], state.terms, hit)
    return np.log(odds + ALL_ASTRAY)


@inlined
def _next_slot(fit: Fit, remaining: int, state: Filter, track: Track) -> tuple[int, float]:
    """Return the slot whose window holds the fewest hits by chance, and the square of their number."""
    best, least = 0, np.inf
    while remaining:
        slot = lowest_bit(remaining)
        remaining &= remaining - 1
        lane = lane_of(fit, slot)
        chance = track.crowding[slot] * state.variance[lane] * (state.variance[lane + 1] if fit.dimensions > 1 else 1.0)
        if not chance >= least:
            best, least = slot, chance
    return best, least * TURN * (TURN if fit.dimensions > 1 else 1.0)


@inlined
def _within(layers: Layers, layer: int, axis: int, value: float, reach: float) -> float:
    """Return roughly the chance that a prediction, good to `reach`, is on the layer."""
    margin = min(value - layers.low[layer, axis], layers.high[layer, axis] - value)
    return min(max(0.5 + 0.5 * margin / reach, 0.0), 1.0)


@inlined
def _covered(layers: Layers, fit: Fit, layer: int, place: float) -> float:
    axis = min(layers.dimensions - 1, V)
    low, high = layers.low[layer, axis], layers.high[layer, axis]
    return fit.coverage[layer, bin_of(place, low, COVERAGE_BINS / (high - low), COVERAGE_BINS)]


@inlined
def _look(
    layers: Layers, grid: Grid, layer: int, lane: int, gate: float, state: Filter, track: Track, found: np.ndarray
) -> tuple:
    """Collect the hits around a prediction. Return their number, and the chance that the track crosses the layer."""
    u = wrapped(state.mean[lane]) if grid.periodic else state.mean[lane]
    u_reach = window(layers, layer, U, gate * np.sqrt(state.variance[lane] + state.slack[lane]), state.slope[lane])
    crossed = 1.0 if grid.periodic else _within(layers, layer, U, u, u_reach)
    v, v_reach, t, t_reach = 0.0, 1.0, 0.0, ANY_TIME
    if layers.dimensions > 1:
        v, sigma = state.mean[lane + V], np.sqrt(state.variance[lane + V] + state.slack[lane + V])
        v_reach = window(layers, layer, V, gate * sigma, state.slope[lane + V])
        crossed *= _within(layers, layer, V, v, window(layers, layer, V, v_reach, v * layers.lean[layer]))
    if layers.dimensions > 2:
        t, sigma = state.mean[lane + T], np.sqrt(state.variance[lane + T] + state.slack[lane + T])
        t_reach = window(layers, layer, T, gate * sigma, state.slope[lane + T])
    if not (crossed > 0 and u_reach + v_reach + t_reach + abs(u) + abs(v) < np.inf):
        return 0, 0.0
    return collect(grid, layer, (u, v, t), (u_reach, v_reach, t_reach), found, track.budget), crossed


@inlined
def _has_moved(count: int, state: Filter, track: Track) -> bool:
    """Return whether the fit has left the point where it was linearised, or still leans on its prior."""
    moved = False
    for parameter in range(count):
        distance = abs(state.mean[parameter] - track.parameters[parameter]) + 2 * np.sqrt(
            abs(state.variance[parameter])
        )
        moved |= distance > _NEAR * track.prior[parameter]
    return moved


@called
def follow(
    stage: Stage, grid: Grid, sector: int, sizes: tuple, state: Filter, track: Track, found: np.ndarray
) -> tuple[float, int, float]:
    """Fit the track's first `sizes[0]` hits, then search its other layers.

    Stop at `sizes[1]` hits if it should by then be linearised anew. Return its score, its layers and its chi2.
    """
    layers, fit, cuts, (known, enough) = stage.layers, stage.fit, stage.cuts, sizes
    count = len(fit.splits)
    track.budget[0] -= effort.FILTER_START
    linearise(fit, grid.periodic, sector, track.parameters, track.prior, state)
    for slot in range(fit.slot_count[sector]):
        layer = fit.slot_layer[sector, slot]
        track.crowding[slot] = (grid.scale[layer, U] * (grid.scale[layer, V] if fit.dimensions > 1 else 1.0)) ** 2
    remaining, taken, holes = (1 << fit.slot_count[sector]) - 1, 0, 0
    used, size, odds, chi2, pattern, floor, step = count, 0, 0.0, 0.0, 0.0, 0.0, 0
    while remaining:
        if size == enough and _has_moved(count, state, track):
            break
        hole_odds, crossed = REJECTED, 0.0
        if step < known:
            found[0], alone = track.hits[step], track.alone[step]
            slot, candidates = signed(fit.layer_slot[sector, grid.layer[found[0]]]), 1
            step += 1
            if slot < 0:
                continue
        elif size < 2:
            return REJECTED, 0, 0.0
        else:
            slot, chance = _next_slot(fit, remaining, state, track)
            if size > 2 and chance > (_CROWDED if size >= cuts.min_layers else 10 * _CROWDED) ** 2:
                break
            refresh_slope(fit, sector, slot, state)
            gate = cuts.gate * np.sqrt((fit.tails + chi2) / (fit.tails + max(used - 2 * count, 0)))
            layer, lane = signed(fit.slot_layer[sector, slot]), lane_of(fit, slot)
            candidates, crossed = _look(layers, grid, layer, lane, gate, state, track, found)
            hole_odds, alone = pattern, candidates == 1
            if crossed > 0:
                crossed *= _covered(layers, fit, layer, state.mean[lane + min(fit.dimensions - 1, V)])
                track.log_hole[slot] = np.log(1 - crossed * fit.efficiency[sector, slot])
                hole_odds = _pattern_odds(fit, sector, taken, holes | 1 << slot, track)
        remaining &= ~(1 << slot)
        if candidates:
            track.budget[0] -= effort.FILTER_STEP
            prepare_gains(fit, sector, slot, used, state)
            hit, least = found[0], np.inf
            for index in range(candidates if candidates > 1 else 0):
                distance = compare(fit, grid, slot, used, found[index], state)
                if distance < least:
                    hit, least = found[index], distance
            least = compare(fit, grid, slot, used, hit, state)
            gain = _hit_odds(fit, grid, sector, slot, used, hit, (chi2, least), state)
            with_hit = _pattern_odds(fit, sector, taken | 1 << slot, holes, track)
            if gain + with_hit > hole_odds:
                used, track.hits[size], track.alone[size] = accept(fit, sector, used, state), hit, alone
                size, taken, odds, chi2, pattern = size + 1, taken | 1 << slot, odds + gain, chi2 + least, with_hit
                if size <= 2:
                    floor = odds - cuts.give_up
                hole_odds = REJECTED
        if hole_odds > REJECTED and crossed > 0:
            holes, pattern = holes | 1 << slot, hole_odds
        if step >= known and odds + pattern < floor:
            return REJECTED, 0, 0.0
    for parameter in range(count):
        track.parameters[parameter] = state.mean[parameter]
    if grid.periodic:
        track.parameters[0] = wrapped(track.parameters[0])
    if len(grid.sizes):
        odds += _size_odds(stage, grid, sector, size, state, track)
    return odds + pattern + _prior_odds(fit, track) - cuts.log_share, size, chi2
