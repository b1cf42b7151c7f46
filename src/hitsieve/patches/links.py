"""The track finder inside a patch. Its search does the same work for every patch, whatever the hits.

As in Kotwal's finder, every hit is linked to every hit of the adjacent layers, and a triplet costs by how much its two
links differ. A link here carries the bend and the slope of the helix from the beam through its two hits, so the layers
may lie at any radii. Where that finder halves each hit's links in four rounds, one sweep outwards gives each link the
cost of the best chain that ends in it. That is exact, and costs as much as the first of those rounds. Each hit of the
last layer then names its best chain, and those within the limit are read out.

For tracks that lack a layer, links also skip one, and a link has a second cost: that of its best chain with a gap. The
sweep follows a fixed `Route` through these stages, which for five layers has nine steps in place of three.

Patches are searched side by side in the lanes of vector instructions: the last axis of every array here.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hitsieve.compiled.jit import jitted, kernel
from hitsieve.compiled.memory import aligned
from hitsieve.compiled.min_plus import LANES, lower_cost, stack_lanes
from hitsieve.data.columns import Ids
from hitsieve.patches.barrel import Barrel

Singles = NDArray[np.float32]
_ONE, _NEVER = np.float32(1), np.float32(np.inf)
_CHORD = np.float32(1 / 6), np.float32(17 / 360), np.float32(367 / 15120)  # the series of 1 - x / asin(x) in x squared


class Route(NamedTuple):
    """A pair is two layers whose hits are linked, and a stage holds a cost for each link of one pair.

    A step extends the chains of one stage into another. Its triplets cost the sum of the squared changes of bend and of
    slope, each in units of its width. A stage that no step enters costs nothing.
    """

    inner: Ids  # by pair
    outer: Ids
    pair: Ids  # by stage
    source: Ids  # by step, in the order of their targets
    target: Ids
    per_bend: Singles  # the inverse widths, by event and step
    per_slope: Singles
    ends: Ids  # the stages in which chains end
    limits: Singles  # of their cost


class Superpoints(NamedTuple):
    """By patch and layer, the hits `rows[start:start + length]`."""

    rows: Ids
    start: Ids
    length: Ids
    event: Ids  # by patch
    size: int


class _Points(NamedTuple):
    """By layer and place in the superpoint."""

    x: Singles
    y: Singles
    z: Singles
    inverse_r: Singles


class _Links(NamedTuple):
    """By pair, or for the cost by stage, then by the outer hit's place and the inner hit's."""

    bend: Singles
    slope: Singles
    cost: Singles


@jitted
def _store(lanes: Any, row: Singles) -> None:
    for lane in range(LANES):
        row[lane] = lanes[lane]


def find_chains(barrel: Barrel, patches: Superpoints, route: Route) -> Ids:
    """Return chains as a row of the barrel for each layer, or -1. Overlapping patches repeat them."""
    shape = 2 * len(route.inner) + len(route.pair), patches.size, patches.size, LANES
    return _find_chains(barrel, patches, route, aligned(shape, np.float32))


@kernel(allocates=True)
def _find_chains(barrel: Barrel, patches: Superpoints, route: Route, room: Singles) -> Ids:
    (count, layers), size, pairs = patches.start.shape, patches.size, len(route.inner)
    hits = np.zeros((4, layers, size, LANES), np.float32)
    points = _Points(hits[0], hits[1], hits[2], hits[3])
    links = _Links(room[:pairs], room[pairs : 2 * pairs], room[2 * pairs :])
    best, scales = np.empty((size, LANES), np.float32), np.empty((2, LANES), np.float32)
    chains, found = np.empty((count * size * len(route.ends), layers), np.int64), 0
    for first in range(0, count, LANES):
        _load(barrel, patches, first, points)
        for pair in range(pairs):
            _link(points, route.inner[pair], route.outer[pair], links.bend[pair], links.slope[pair])
        for step in range(len(route.source)):
            _extend(links, route, step, patches.event[first:], scales)
        for end, stage in enumerate(route.ends):
            _best_by_last_hit(links.cost[stage], best)
            for patch in range(first, min(first + LANES, count)):
                for place in range(patches.length[patch, route.outer[route.pair[stage]]]):
                    if best[place, patch - first] <= route.limits[end]:
                        _follow(links, route, stage, (patches.event[patch], patch - first, place), chains[found])
                        for layer in range(layers):
                            if chains[found, layer] >= 0:
                                chains[found, layer] = _row(patches, patch, layer, chains[found, layer])
                        found += 1
    return chains[:found].copy()


@jitted
def _row(patches: Superpoints, patch: int, layer: int, place: int) -> int:
    """A short superpoint repeats its last hit."""
    return patches.rows[patches.start[patch, layer] + min(place, patches.length[patch, layer] - 1)]


@jitted
def _load(barrel: Barrel, patches: Superpoints, first: int, points: _Points) -> None:
    """An empty superpoint gets NaN, which no chain passes."""
    for lane in range(LANES):
        patch = min(first + lane, len(patches.start) - 1)
        for layer in range(len(points.x)):
            if not patches.length[patch, layer]:
                for place in range(patches.size):
                    points.z[layer, place, lane] = np.nan
                continue
            for place in range(patches.size):
                row = np.uint64(_row(patches, patch, layer, place))
                points.x[layer, place, lane], points.y[layer, place, lane] = barrel.x[row], barrel.y[row]
                points.z[layer, place, lane], points.inverse_r[layer, place, lane] = barrel.z[row], 1 / barrel.r[row]


@kernel(fastmath={"afn", "arcp", "contract"})  # a root to 22 bits, with no division
def _link(points: _Points, layer: int, next_layer: int, bends: Singles, slopes: Singles) -> None:
    x, y, z, inverse_r = points.x[layer], points.y[layer], points.z[layer], points.inverse_r[layer]
    next_x, next_y, next_z = points.x[next_layer], points.y[next_layer], points.z[next_layer]
    next_inverse_r, bend, slope = points.inverse_r[next_layer], stack_lanes(), stack_lanes()
    for outer in range(len(x)):
        for inner in range(len(x)):
            for lane in range(LANES):
                dx, dy = next_x[outer, lane] - x[inner, lane], next_y[outer, lane] - y[inner, lane]
                inverse_chord = _ONE / np.sqrt(dx * dx + dy * dy)
                sine = (
                    (x[inner, lane] * dy - y[inner, lane] * dx) * inverse_r[inner, lane] * next_inverse_r[outer, lane]
                )
                square = sine * sine
                chord_per_arc = _ONE - square * (_CHORD[0] + square * (_CHORD[1] + square * _CHORD[2]))
                bend[lane] = sine * inverse_chord
                slope[lane] = (next_z[outer, lane] - z[inner, lane]) * inverse_chord * chord_per_arc
            _store(bend, bends[outer, inner])
            _store(slope, slopes[outer, inner])


@kernel
def _extend(links: _Links, route: Route, step: int, events: Ids, scales: Singles) -> None:
    """Give each link of a step's target the cost of its best chain through the source, if that is its best yet."""
    source, target, size = route.source[step], route.target[step], links.cost.shape[1]
    before, after, is_first = route.pair[source], route.pair[target], step == 0 or route.target[step - 1] != target
    for lane in range(LANES):
        event = events[min(lane, len(events) - 1)]
        scales[0, lane], scales[1, lane] = route.per_bend[event, step], route.per_slope[event, step]
    for middle in range(size):
        arriving = links.bend[before, middle], links.slope[before, middle], links.cost[source, middle]
        for outer in range(size):
            cost = links.cost[target, outer, middle]
            if is_first:
                for lane in range(LANES):
                    cost[lane] = _NEVER
            leaving = links.bend[after, outer, middle], links.slope[after, outer, middle], cost
            lower_cost(arriving, leaving, (scales[0], scales[1]))


@jitted
def _less(kept: np.float32, rival: np.float32) -> np.float32:
    """One vector instruction, unlike `min`, and a NaN never wins."""
    return rival if rival < kept else kept


@jitted
def _best_by_last_hit(cost: Singles, best: Singles) -> None:
    for outer in range(len(cost)):
        for lane in range(LANES):
            best[outer, lane] = _NEVER
        for inner in range(len(cost)):
            for lane in range(LANES):
                best[outer, lane] = _less(best[outer, lane], cost[outer, inner, lane])


@kernel
def _follow(links: _Links, route: Route, stage: int, end: tuple[int, int, int], places: Ids) -> None:
    """Walk inwards along the best chain that ends in one hit of a stage: its event, lane and place."""
    event, lane, last = end
    for layer in range(len(places)):
        places[layer] = -1
    outer, middle, least = last, 0, _NEVER
    for place in range(links.cost.shape[1]):
        if links.cost[stage, outer, place, lane] < least:
            middle, least = place, links.cost[stage, outer, place, lane]
    while stage >= 0:
        pair, least, source, inner = route.pair[stage], _NEVER, -1, 0
        places[route.outer[pair]], places[route.inner[pair]] = outer, middle
        bend, slope = links.bend[pair, outer, middle, lane], links.slope[pair, outer, middle, lane]
        for step in range(len(route.source)):
            for place in range(links.cost.shape[1] if route.target[step] == stage else 0):
                link = route.pair[route.source[step]], middle, place, lane
                cost = links.cost[route.source[step], middle, place, lane]
                cost += ((bend - links.bend[link]) * route.per_bend[event, step]) ** 2
                cost += ((slope - links.slope[link]) * route.per_slope[event, step]) ** 2
                if cost < least:
                    least, source, inner = cost, route.source[step], place
        stage, outer, middle = source, middle, inner
