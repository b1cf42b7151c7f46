"""Sorting an event's hits into a Grid, at a constant cost for each."""

from math import isqrt
from typing import NamedTuple

import numpy as np

from hitsieve.compiled.instructions import signed
from hitsieve.compiled.jit import jitted, kernel
from hitsieve.compiled.memory import fetch_item
from hitsieve.compiled.simd import LANES, NEAR_AT_ONCE, count_below, flat, load, spread, store
from hitsieve.compiled.structs import by_address
from hitsieve.compiled.threads import SERIAL, ThreadPool, parallel_for
from hitsieve.data.angles import TWO_PI
from hitsieve.hough.hits.grid import TIME_BINS, ZONES, Grid, place_of, zone_of
from hitsieve.hough.hits.local import LocalHits, block_size
from hitsieve.hough.model.array import bin_of
from hitsieve.hough.model.cluster_sizes import MAX_SIZE
from hitsieve.hough.model.layers import DEPTH, Layers, T, U, V
from hitsieve.support.errors import InputError

MAX_CROWD = 2_000  # hits in one box; the core of a dense jet puts some tens there
_MOVES_PER_HIT, _SPARE_MOVES = 16, 50_000  # in ordering a band's hits that have nearly the same u
_FINE_BITS, _RANK_BITS = 16, MAX_CROWD.bit_length()  # of a key
_COLUMNS_PER_BAND = 12  # windows are much narrower in u than in v, relative to the layer
_SPARE_COLUMNS = 8
_ROWS_AHEAD = 64
SIZE_PRIOR = 0.3  # hits of each size that a zone is taken to have besides its own


class SortMemory(NamedTuple):
    cursors: np.ndarray  # [block, layer + 1]: where its next row is listed
    rows: np.ndarray  # by layer
    keys: np.ndarray  # [thread, (by row, by box), hit] of one layer
    starts: np.ndarray  # [thread, box + 1]
    crowded: np.ndarray  # [layer]: -1, or the row of a hit in an overcrowded box


@jitted
def _move(source: np.ndarray, row: int, target: np.ndarray, place: int) -> None:
    """Copy a point between flat arrays."""
    u, v, t, depth = source[4 * row + U], source[4 * row + V], source[4 * row + T], source[4 * row + DEPTH]
    target[4 * place + U], target[4 * place + V], target[4 * place + T], target[4 * place + DEPTH] = u, v, t, depth


@jitted
def precedes(local: LocalHits, row: int, other: int) -> bool:
    """Return whether a hit comes before another of its band."""
    for axis in range(4):
        if local.points[row, axis] != local.points[other, axis]:
            return local.points[row, axis] < local.points[other, axis]
    return local.hit_id[row] < local.hit_id[other]


@jitted
def _order_band(grid: Grid, local: LocalHits, first: int, stop: int) -> int:
    """Finish by insertion what the keys have nearly sorted. Return -1, or a row at which that took too long."""
    values, moves = flat(grid.points), _MOVES_PER_HIT * (stop - first) + _SPARE_MOVES
    for hit in range(first + 1, stop):
        if values[4 * hit + U] <= values[4 * hit - 4 + U]:
            row, place = grid.row[hit], hit
            while place > first and precedes(local, row, grid.row[place - 1]):
                _move(values, place - 1, values, place)
                grid.row[place], place = grid.row[place - 1], place - 1
            _move(flat(local.points), row, values, place)
            grid.row[place], moves = row, moves - (hit - place)
            if moves < 0:
                return row
    return -1


@jitted(inline=False, unroll=True)
def _list_rows(block: int, thread: int, local: LocalHits, cursors: np.ndarray, rows: np.ndarray) -> None:
    """List a block's rows by layer. Those that are not in use come before the first."""
    cursor, first = cursors[block], block * block_size(local)
    for row in range(first, min(first + block_size(local), len(local.layer))):
        bucket = max(local.layer[row] + 1, 0)
        rows[cursor[bucket]] = row
        cursor[bucket] += 1


@jitted
def _count(grid: Grid, local: LocalHits, layer: int, rows: np.ndarray, keys: np.ndarray, start: np.ndarray) -> int:
    """Count each box's hits in the entry after its own, and make keys: box, place within it, and rank by row."""
    points, columns = local.points, grid.shape[layer, U]
    origin, scale = grid.origin[layer, U], grid.scale[layer, U] * (1 << _FINE_BITS)
    v_origin, v_scale, bands = grid.origin[layer, V], grid.scale[layer, V], grid.shape[layer, V]
    for index in range(len(rows)):
        fetch_item(points, rows[min(index + _ROWS_AHEAD, len(rows) - 1)])
        row = rows[index]
        place = bin_of(points[row, U], origin, scale, columns << _FINE_BITS)
        place += bin_of(points[row, V], v_origin, v_scale, bands) * columns << _FINE_BITS
        rank = start[(place >> _FINE_BITS) + 1]
        if rank == MAX_CROWD:
            return row
        keys[index], start[(place >> _FINE_BITS) + 1] = place << _RANK_BITS | rank, rank + 1
    return -1


@jitted
def _place(grid: Grid, local: LocalHits, before: int, rows: np.ndarray, scratch: np.ndarray, start: np.ndarray) -> None:
    """Put each hit after those with a lower key. Most boxes are counted at once, with no branch to guess."""
    keys, boxed = scratch[0], scratch[1]
    store(boxed, len(rows), spread(1 << 62))
    for key in keys[: len(rows)]:
        boxed[start[key >> _FINE_BITS + _RANK_BITS] + (key & (1 << _RANK_BITS) - 1)] = key
    for index in range(len(rows)):
        key, box = keys[index], keys[index] >> _FINE_BITS + _RANK_BITS
        hit = others = signed(start[box])
        while others < start[box + 1]:
            hit, others = hit + count_below(load(boxed, others), key), others + LANES
        grid.row[before + hit] = rows[index]
        _move(flat(local.points), rows[index], flat(grid.points), before + hit)


@jitted
def _describe(grid: Grid, local: LocalHits, layer: int, first: int, stop: int) -> None:
    """Copy the cluster sizes of a layer's sorted hits, and histogram them and the times."""
    grid.time_density[layer, :] = 1
    if grid.scale[layer, T] > 0:
        for hit in range(first, stop):
            grid.time_density[layer, place_of(grid, layer, T, grid.points[hit, T])] += 1
        for place in range(TIME_BINS):
            grid.time_density[layer, place] *= grid.scale[layer, T] / (stop - first + TIME_BINS)
    for hit in range(first, stop if len(grid.cluster_sizes) else first):
        zone = zone_of(grid, hit)
        for axis in range(2):
            size = grid.cluster_sizes[hit, axis] = local.cluster_sizes[grid.row[hit], axis]
            grid.size_share[layer, zone, axis, size] += 1


@jitted(inline=False, unroll=True)
def _sort_layer(layer: int, thread: int, grid: Grid, local: LocalHits, work: SortMemory) -> None:
    cursor, start = work.cursors[len(work.cursors) - 1], work.starts[thread]
    rows, before = work.rows[cursor[layer] : cursor[layer + 1]], cursor[layer] - cursor[0]
    boxes, total = grid.first_box[layer + 1] - grid.first_box[layer], 0
    start[: boxes + 1] = 0
    work.crowded[layer] = _count(grid, local, layer, rows, work.keys[thread, 0], start)
    if work.crowded[layer] >= 0:
        return
    for box in range(1, boxes + 1):
        total += start[box]
        start[box], grid.box_start[grid.first_box[layer] + box] = total, before + total
    _place(grid, local, before, rows, work.keys[thread], start)
    grid.layer[before : before + total] = layer
    for box in range(0, boxes, grid.shape[layer, U]):
        crowded = _order_band(grid, local, before + start[box], before + start[box + grid.shape[layer, U]])
        work.crowded[layer] = max(work.crowded[layer], crowded)
    _describe(grid, local, layer, before, before + total)


@jitted
def shape_layer(layers: Layers, layer: int, hits: int, grid: Grid) -> None:
    bands = (
        int(np.ceil(np.sqrt(hits / _COLUMNS_PER_BAND + 1)))
        if layers.dimensions > V and layers.measures[layer, V]
        else 1
    )
    shape, low, high = grid.shape[layer], layers.accepted_low[layer], layers.accepted_high[layer]
    shape[U], shape[V], shape[T] = hits // bands + _SPARE_COLUMNS, bands, TIME_BINS
    for axis in range(DEPTH):
        extent = TWO_PI if axis == U and layers.cylindrical else high[axis] - low[axis]
        grid.origin[layer, axis] = (high[axis] + low[axis] - extent) / 2
        grid.scale[layer, axis] = (
            shape[axis] / extent if axis < layers.dimensions and layers.measures[layer, axis] else 0.0
        )
    grid.first_box[layer + 1] = grid.first_box[layer] + shape[U] * shape[V]


@jitted(inline=False)
def sort_hits(threads: ThreadPool, layers: Layers, local: LocalHits, grid: Grid, work: SortMemory) -> int:
    """Fill the grid. Return -1, or the row of a hit in an overcrowded box."""
    counts, listed, crowded = local.counts, 0, -1
    for block in range(len(counts)):
        work.cursors[block, 0] = listed
        listed += max(min(block_size(local), len(local.layer) - block * block_size(local)), 0)
        for count in counts[block]:
            listed -= count
    grid.first_box[0] = grid.box_start[0] = 0
    for layer in range(counts.shape[1]):
        for block in range(len(counts)):
            work.cursors[block, layer + 1], listed = listed, listed + counts[block, layer]
        shape_layer(layers, layer, listed - work.cursors[0, layer + 1], grid)
    parallel_for(threads, _list_rows, len(counts), (by_address(local), work.cursors, work.rows))
    parallel_for(threads, _sort_layer, counts.shape[1], (by_address(grid), by_address(local), by_address(work)))
    for row in work.crowded:
        crowded = max(crowded, row)
    return crowded


@kernel
def _sort(threads: ThreadPool, layers: Layers, local: LocalHits, grid: Grid, work: SortMemory) -> int:
    return sort_hits(threads, layers, local, grid, work)


def _most_boxes(hits: int) -> int:
    return hits + _SPARE_COLUMNS * (isqrt(hits // _COLUMNS_PER_BAND + 2) + 1)


def all_boxes(layers: Layers, total: int, most: int) -> int:
    """Return the most boxes that `total` hits can need, of which a layer has `most`."""
    return total + len(layers.middle) * (_most_boxes(most) - most)


def crowded_error(hit_id: int) -> InputError:
    return InputError(f"hundreds of hits lie in one spot, that of hit {hit_id}: remove repeated or stuck hits")


def room_for(layers: Layers, local: LocalHits, total: int, most: int, threads: int) -> tuple[Grid, SortMemory]:
    """Return an empty grid and working memory for `total` hits, of which a layer has `most`."""
    count, sized = len(layers.middle), len(local.cluster_sizes) > 0
    grid = Grid(
        periodic=layers.cylindrical,
        points=np.empty((total + NEAR_AT_ONCE, 4), np.float32),
        layer=np.empty(total, np.int16),
        row=np.empty(total, np.uint32),
        cluster_sizes=np.empty((total * sized, 2), np.uint8),
        box_start=np.empty(all_boxes(layers, total, most) + 1, np.uint32),
        first_box=np.empty(count + 1, np.int64),
        shape=np.empty((count, 3), np.int64),
        origin=np.empty((count, 3)),
        scale=np.empty((count, 3)),
        time_density=np.empty((count, TIME_BINS)),
        size_share=np.full((count * sized, ZONES, 2, MAX_SIZE + 1), SIZE_PRIOR, np.float32),
    )
    work = SortMemory(
        cursors=np.empty((len(local.counts), count + 1), np.int64),
        rows=np.empty(len(local.layer), np.uint32),
        keys=np.empty((threads, 2, most + LANES), np.int64),
        starts=np.empty((threads, _most_boxes(most) + 1), np.uint32),
        crowded=np.empty(count, np.int64),
    )
    return grid, work


def build_grid(layers: Layers, local: LocalHits, threads: ThreadPool = SERIAL) -> Grid:
    """Sort the hits that are in use."""
    counts = local.counts.sum(0).tolist()
    grid, work = room_for(layers, local, sum(counts), max(counts), threads.size)
    crowded = _sort(threads, layers, local, grid, work)
    if crowded >= 0:
        raise crowded_error(local.hit_id[crowded])
    if len(local.cluster_sizes):
        grid.size_share[:] /= grid.size_share.sum(-1, keepdims=True)
    return grid
