"""Sorting an event's hits into a Grid, at a constant cost for each."""

import numpy as np

from hitsieve.hough.calling import entry, inlined, signed
from hitsieve.hough.grid import TIME_BINS, ZONES, Grid, place_of, zone_of
from hitsieve.hough.lanes import NEAR_AT_ONCE
from hitsieve.hough.layers import DEPTH, MAX_SIZE, TURN, Layers, T, U, V
from hitsieve.hough.measuring import Measured
from hitsieve.support.errors import InputError
from hitsieve.support.team import ALONE, Team

MAX_CROWD = 2_000  # hits in one box; the core of a dense jet puts some tens there
_COLUMNS_PER_BAND = 12  # windows are much narrower in u than in v, relative to the layer
_SIZE_PRIOR = 0.3  # hits of each size that a zone is taken to have besides its own


@inlined
def _move(source: np.ndarray, row: int, target: np.ndarray, place: int) -> None:
    """Copy a point between flat arrays."""
    u, v, t, depth = source[4 * row + U], source[4 * row + V], source[4 * row + T], source[4 * row + DEPTH]
    target[4 * place + U], target[4 * place + V], target[4 * place + T], target[4 * place + DEPTH] = u, v, t, depth


@inlined
def _precedes(grid: Grid, measured: Measured, row: int, hit: int) -> bool:
    for axis in range(4):
        if measured.points[row, axis] != grid.points[hit, axis]:
            return measured.points[row, axis] < grid.points[hit, axis]
    return measured.hit_id[row] < measured.hit_id[grid.row[hit]]


@inlined
def _order_band(grid: Grid, measured: Measured, first: int, stop: int) -> None:
    """Finish by insertion what the boxes have nearly sorted."""
    flat = grid.points[0]
    for hit in range(first + 1, stop):
        if flat[4 * hit + U] <= flat[4 * hit - 4 + U]:
            row, place = grid.row[hit], hit
            while place > first and _precedes(grid, measured, row, place - 1):
                _move(flat, place - 1, flat, place)
                grid.row[place], place = grid.row[place - 1], place - 1
            _move(measured.points[0], row, flat, place)
            grid.row[place] = row


@inlined
def _count(grid: Grid, measured: Measured, first: int, stop: int, places: np.ndarray) -> int:
    """Count each box's hits in the entry after its own, and note each hit's box and rank there."""
    points, start = measured.points, grid.box_start
    for row in range(len(points)):
        layer = measured.layer[row]
        if first <= layer < stop:
            band, column = place_of(grid, layer, V, points[row, V]), place_of(grid, layer, U, points[row, U])
            box = grid.first_box[layer] + band * grid.shape[layer, U] + column
            rank = start[box + 1]
            if rank == MAX_CROWD:
                return row
            places[2 * row], places[2 * row + 1], start[box + 1] = box, rank, rank + 1
    return -1


@inlined
def _describe(grid: Grid, measured: Measured, first: int, stop: int) -> None:
    """Copy the cluster sizes of these sorted hits, and histogram them and the times."""
    for hit in range(first, stop if grid.scale[0, T] > 0 else first):
        grid.time_density[grid.layer[hit], place_of(grid, grid.layer[hit], T, grid.points[hit, T])] += 1
    for hit in range(first, stop if len(grid.sizes) else first):
        layer, zone = grid.layer[hit], zone_of(grid, hit)
        for axis in range(2):
            size = grid.sizes[hit, axis] = measured.sizes[grid.row[hit], axis]
            grid.size_share[layer, zone, axis, size] += 1


@entry
def _sort(grid: Grid, measured: Measured, first: int, stop: int, before: int, places: np.ndarray) -> int:
    """Fill these layers, which `before` hits precede. Return -1, or the row of a hit in an overcrowded box."""
    crowded, start, total = _count(grid, measured, first, stop, places), grid.box_start, before
    if crowded >= 0:
        return crowded
    first_box = grid.first_box[first]  # whose entry in `start` is another thread's to write
    for box in range(first_box + 1, grid.first_box[stop] + 1):
        total += start[box]
        start[box] = total
    for row in range(len(measured.layer)):
        if first <= measured.layer[row] < stop:
            box = places[2 * row]
            hit = (before if box == first_box else start[box]) + places[2 * row + 1]
            grid.row[hit], grid.layer[hit] = row, measured.layer[row]
            _move(measured.points[0], row, grid.points[0], hit)
    begin = before
    for layer in range(first, stop):
        for band in range(grid.shape[layer, V]):
            end = signed(start[grid.first_box[layer] + (band + 1) * grid.shape[layer, U]])
            _order_band(grid, measured, begin, end)
            begin = end
    _describe(grid, measured, before, total)
    return -1


def _empty_grid(layers: Layers, counts: np.ndarray, sized: bool) -> Grid:
    bands = np.ceil(np.sqrt(counts / _COLUMNS_PER_BAND + 1)) if layers.dimensions > 1 else 1
    shape = np.full((len(counts), 3), TIME_BINS)
    shape[:, U], shape[:, V] = counts // bands + 8, bands
    extent = (layers.accepted_high - layers.accepted_low)[:, :DEPTH]
    if layers.cylindrical:
        extent[:, U] = TURN
    scale = shape / extent
    scale[:, layers.dimensions :] = 0
    first_box, total = np.concatenate([[0], (shape[:, U] * shape[:, V]).cumsum()]), counts.sum()
    return Grid(
        periodic=layers.cylindrical,
        points=np.empty((total + NEAR_AT_ONCE, 4), np.float32)[:total],
        layer=np.empty(total, np.int16),
        row=np.empty(total, np.uint32),
        sizes=np.empty((total * sized, 2), np.uint8),
        box_start=np.zeros(first_box[-1] + 1, np.uint32),
        first_box=first_box,
        shape=shape,
        origin=((layers.accepted_high + layers.accepted_low)[:, :DEPTH] - extent) / 2,
        scale=scale,
        time_density=np.ones((len(counts), TIME_BINS)),
        size_share=np.full((len(counts) * sized, ZONES, 2, MAX_SIZE + 1), _SIZE_PRIOR, np.float32),
    )


def build_grid(layers: Layers, measured: Measured, team: Team = ALONE) -> Grid:
    """Sort the hits that are in use."""
    counts, places = measured.counts, np.empty(2 * len(measured.layer), np.uint32)
    grid, before = _empty_grid(layers, counts, len(measured.sizes) > 0), [0, *counts.cumsum().tolist()]
    crowded = max(team.between(team.shares(counts), lambda a, b: _sort(grid, measured, a, b, before[a], places)))
    if crowded >= 0:
        raise InputError(
            f"over {MAX_CROWD:,} hits lie in one spot, that of hit {measured.hit_id[crowded]}: remove repeated or "
            "stuck hits"
        )
    if layers.dimensions > T:
        grid.time_density[:] *= grid.scale[:, T, None] / (counts[:, None] + TIME_BINS)
    if len(grid.sizes):
        grid.size_share[:] /= grid.size_share.sum(-1, keepdims=True)
    return grid
