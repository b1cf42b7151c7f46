"""Following a track through its layers with the Kalman filter.

It takes next the layer where its window holds the fewest hits by chance, and there the hit with the best chi2, unless a
hole would score more.
"""

import numpy as np

from hitsieve.compiled.instructions import bit_count, lowest_bit, signed
from hitsieve.compiled.jit import jitted
from hitsieve.compiled.rows import any_order
from hitsieve.data.angles import TWO_PI, wrapped
from hitsieve.hough import effort
from hitsieve.hough.effort import BUDGET
from hitsieve.hough.finding import scoring
from hitsieve.hough.finding.overlap_hits import on_one_sensor
from hitsieve.hough.finding.scoring import REJECTED, Progress, freedom_of, hit_odds, pattern_odds
from hitsieve.hough.finding.workspace import SEARCH, Track, Workspace
from hitsieve.hough.fitting.kalman import KalmanState, accept, compare, linearise, prepare_gains, refresh_slope
from hitsieve.hough.hits.grid import Grid, Window, collect, coordinates_in, window_around
from hitsieve.hough.model.constants import PassConstants
from hitsieve.hough.model.dead_regions import touches_dead
from hitsieve.hough.model.layers import UNMEASURED, T, U, V
from hitsieve.hough.model.track_model import TrackModel, component_of, components_in

_NEAR = 0.3  # of a seed's prior widths
_SEEN_NEAR_DEAD = 0.2  # the chance that a track crosses a live sensor, if its window touches a dead region
_CROWDED = 0.2  # chance hits within about a standard deviation, from which a layer can add little but wrong ones


@jitted
def _start(track_model: TrackModel, grid: Grid, sector: int, work: Workspace) -> Progress:
    track, count = work.track, len(track_model.splits)
    products = components_in(track_model, sector) * len(track_model.powers) * count
    work.usage[BUDGET] -= effort.FILTER_START + products // effort.PRODUCTS_PER_UNIT
    linearise(track_model, grid.periodic, sector, track.parameters, track.prior, work.state)
    for slot in any_order(track_model.slot_count[sector]):
        layer = track_model.slot_layer[sector, slot]
        scale, first, stop = grid.scale[layer], grid.first_box[layer], grid.first_box[layer + 1]
        across = scale[V] if scale[V] > 0 else 1 / (np.sqrt(TWO_PI) * UNMEASURED)
        filled = (signed(grid.box_start[stop]) - signed(grid.box_start[first]) + 1) / (stop - first)
        track.crowding[slot] = (filled * scale[U] * (across if track_model.dimensions > V else 1.0)) ** 2
    return Progress(sector, count, 0, 0, 0, 0.0, 0.0, 0.0, 0.0)


@jitted
def _offer(
    constants: PassConstants, grid: Grid, so_far: Progress, slot: int, hits: np.ndarray, rival: float, work: Workspace
) -> Progress:
    """Take the best of these hits, if it and the holes then score more than `rival`."""
    track_model, state = constants.track_model, work.state
    sector, used, size, taken, holes, chi2, odds, _, floor = so_far
    products = components_in(track_model, sector) * used * track_model.dimensions
    work.usage[BUDGET] -= effort.FILTER_STEP + products // effort.PRODUCTS_PER_UNIT
    prepare_gains(track_model, sector, slot, used, state)
    hit, least = hits[0], np.inf
    for index in range(len(hits) if len(hits) > 1 else 0):
        distance = compare(track_model, grid, slot, used, hits[index], state)
        if distance < least:
            hit, least = hits[index], distance
    least = compare(track_model, grid, slot, used, hit, state)
    gain, taken = hit_odds(track_model, grid, so_far, slot, hit, least, state), taken | 1 << slot
    pattern = pattern_odds(track_model, sector, taken, holes, work.track)
    if not gain + pattern > rival:
        return so_far
    work.track.hits[size], used = hit, accept(track_model, sector, used, state)
    floor = odds + gain - constants.cuts.give_up if size < 2 else floor
    return Progress(sector, used, size + 1, taken, holes, chi2 + least, odds + gain, pattern, floor)


@jitted
def _window(constants: PassConstants, so_far: Progress, slot: int, layer: int, state: KalmanState) -> Window:
    track_model = constants.track_model
    refresh_slope(track_model, so_far.sector, slot, state)
    gate = constants.cuts.gate * np.sqrt((track_model.tails + so_far.chi2) / freedom_of(track_model, so_far))
    place = component_of(track_model, slot), 1, track_model.dimensions
    variance, slack = coordinates_in(state.variance, *place), coordinates_in(state.slack, *place)
    sigma = np.sqrt(variance[U] + slack[U]), np.sqrt(variance[V] + slack[V]), np.sqrt(variance[T] + slack[T])
    mean, slope = coordinates_in(state.mean, *place), coordinates_in(state.slope, *place)
    return window_around(constants.layers, layer, mean, slope, sigma, gate)


@jitted
def _search(constants: PassConstants, grid: Grid, so_far: Progress, slot: int, work: Workspace) -> Progress:
    """Add a slot's best hit or, if the track should have crossed a sensor there, a hole."""
    layers, track_model, track, found = constants.layers, constants.track_model, work.track, work.found[SEARCH]
    sector, used, size, taken, holes, chi2, odds, pattern, floor = so_far
    layer = signed(track_model.slot_layer[sector, slot])
    window = _window(constants, so_far, slot, layer, work.state)
    crossed = scoring.crossing_chance(layers, layer, window)
    if not crossed:
        return so_far
    count = collect(grid, layer, window, found, work.usage)
    crossed *= scoring.sensor_chance(layers, track_model, layer, window)
    if len(constants.dead.tiles) and touches_dead(constants.dead, grid.periodic, layer, window.centre, window.half):
        crossed *= _SEEN_NEAR_DEAD
    track.log_hole[slot] = np.log(1 - crossed * track_model.efficiency[sector, slot])
    with_hole = pattern_odds(track_model, sector, taken, holes | 1 << slot, track)
    if count:
        further = _offer(constants, grid, so_far, slot, found[:count], with_hole, work)
        if further.size > size:
            track.alone[size], hit = count == 1, track.hits[size]
            for other in found[: count * (count > 1)]:
                track.contested[0] |= (other != hit and on_one_sensor(track_model, grid, hit, other)) << slot
            return further
    if with_hole > REJECTED and crossed > 0:
        holes, pattern = holes | 1 << slot, with_hole
    return Progress(sector, used, size, taken, holes, chi2, odds, pattern, floor)


@jitted
def _next_slot(track_model: TrackModel, remaining: int, work: Workspace) -> tuple[int, float]:
    """Return the slot whose window holds the fewest hits by chance, and the square of their number."""
    best, least, variance, has_v = 0, np.inf, work.state.variance, track_model.dimensions > V
    while remaining:
        slot, remaining = lowest_bit(remaining), remaining & remaining - 1
        first = component_of(track_model, slot)
        chance = work.track.crowding[slot] * variance[first] * (variance[first + V] if has_v else 1.0)
        if not chance >= least:
            best, least = slot, chance
    return best, least * TWO_PI * (TWO_PI if has_v else 1.0)


@jitted
def _has_moved(count: int, state: KalmanState, track: Track) -> bool:
    """Return whether the fit has left the point where it was linearised, or still leans on its prior."""
    moved = False
    for parameter in range(count):
        step, sigma = state.mean[parameter] - track.parameters[parameter], np.sqrt(abs(state.variance[parameter]))
        moved |= abs(step) + 2 * sigma > _NEAR * track.prior[parameter]
    return moved


@jitted
def _is_hopeless(so_far: Progress) -> bool:
    return so_far.odds + so_far.pattern < so_far.floor


@jitted
def _take_known(constants: PassConstants, grid: Grid, so_far: Progress, index: int, work: Workspace) -> tuple:
    """Offer a hit that the track already has. Also return a bit for its slot."""
    track, size = work.track, so_far.size
    slot = signed(constants.track_model.layer_slot[so_far.sector, grid.layer[track.hits[index]]])
    if slot < 0:
        return so_far, 0
    further = _offer(constants, grid, so_far, slot, track.hits[index : index + 1], REJECTED, work)
    track.alone[size] = track.alone[index]
    return further, 1 << slot


@jitted
def _search_next(constants: PassConstants, grid: Grid, so_far: Progress, remaining: int, work: Workspace) -> tuple:
    """Search the emptiest of the `remaining` slots. Also return the others, or -1 if all are too crowded."""
    slot, chance = _next_slot(constants.track_model, remaining, work)
    if so_far.size > 2 and chance > (_CROWDED if so_far.size >= constants.cuts.min_layers else 10 * _CROWDED) ** 2:
        return so_far, -1
    return _search(constants, grid, so_far, slot, work), remaining & ~(1 << slot)


@jitted(inline=False)
def follow(
    constants: PassConstants, grid: Grid, sector: int, known: int, enough: int, work: Workspace
) -> tuple[float, int, float]:
    """Fit the track's first `known` hits, then search its other layers. Return its score, its layers and its chi2.

    Stop at `enough` hits if it should by then be linearised anew.
    """
    track_model, track, count = constants.track_model, work.track, len(constants.track_model.splits)
    so_far, remaining = _start(track_model, grid, sector, work), (1 << track_model.slot_count[sector]) - 1
    for index in range(known):
        so_far, bit = _take_known(constants, grid, so_far, index, work)
        remaining &= ~bit
    searched = 0
    while remaining and so_far.size >= 2 and not _is_hopeless(so_far):
        if so_far.size == enough and _has_moved(count, work.state, track):
            break
        so_far, left = _search_next(constants, grid, so_far, remaining, work)
        searched, remaining = searched | (remaining ^ left if left >= 0 else 0), max(left, 0)
    if so_far.size < 2 or _is_hopeless(so_far):
        return REJECTED, 0, 0.0
    skipped = track_model.slot_count[sector] - bit_count(so_far.taken | searched)
    track.pattern[0] = so_far.pattern if skipped < so_far.size else REJECTED
    for parameter in range(count):
        track.parameters[parameter] = work.state.mean[parameter]
    if grid.periodic:
        track.parameters[0] = wrapped(track.parameters[0])
    return scoring.score_of(constants, grid, so_far, work), so_far.size, so_far.chi2
