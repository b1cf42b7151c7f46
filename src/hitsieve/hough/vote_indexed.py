"""The vote of an array with no symmetry: an index limits the cells that a hit is compared with (Ristori, section 8).

Each layer is cut into tiles in (u, v), and a tile lists every cell whose limits touch it. So the index follows from the
learned limits, and loses nothing.
"""

from typing import NamedTuple

import numpy as np

from hitsieve.hough.calling import entry, inlined
from hitsieve.hough.cells import Cells, Fired, bin_of, quantise
from hitsieve.hough.grid import Grid
from hitsieve.hough.layers import T, U, V
from hitsieve.support.jit import kernel

_MAX_TILES = 256  # along one coordinate of a layer


class Index(NamedTuple):
    tile: np.ndarray  # [layer, (u, v)]: a tile's size in bins
    tiles: np.ndarray  # [layer, (u, v)]: their number
    first_tile: np.ndarray
    start: np.ndarray  # [tile + 1] in the entries
    cell: np.ndarray  # [entry]
    voter: np.ndarray


@inlined
def _tile_of(index: Index, layer: int, u_tile: int, v_tile: int) -> int:
    return index.first_tile[layer] + v_tile * index.tiles[layer, U] + u_tile


@kernel
def _list_cells(cells: Cells, index: Index, counting: bool) -> None:
    """Count each tile's entries in `start`, or write them, moving `start` from each tile's end to its beginning."""
    for cell in range(len(cells.voter_count) - 1, -1, -1):
        for voter in range(cells.voter_count[cell]):
            layer, low, high = cells.layer[cell, voter], cells.low[cell, voter], cells.high[cell, voter]
            size, across = index.tile[layer], index.tiles[layer, U]
            left, right = low[U] // size[U], high[U] // size[U]
            span = right - left + 1 if low[U] <= high[U] else min(right + across - left + 1, across)
            for v_tile in range(low[V] // size[V], high[V] // size[V] + 1):
                for step in range(span):
                    tile = _tile_of(index, layer, (left + step) % across, v_tile)
                    index.start[tile] += 1 if counting else -1
                    if not counting:
                        index.cell[index.start[tile]], index.voter[index.start[tile]] = cell, voter


@entry
def _attach(cells: Cells, index: Index, codes: np.ndarray, layers: np.ndarray, voters: np.ndarray) -> None:
    for hit, layer in enumerate(layers):
        u, v, t = codes[hit, U], codes[hit, V], codes[hit, T]
        tile = _tile_of(index, layer, u // index.tile[layer, U], v // index.tile[layer, V])
        for listed in range(index.start[tile], index.start[tile + 1]):
            cell, voter = index.cell[listed], index.voter[listed]
            low, high = cells.low[cell, voter], cells.high[cell, voter]
            in_u = (low[U] <= u) + (u <= high[U]) + (low[U] > high[U]) >= 2
            voters[cell] |= (in_u & (low[V] <= v) & (v <= high[V]) & (low[T] <= t) & (t <= high[T])) << voter


@entry
def comparisons(cells: Cells, index: Index, points: np.ndarray, layers: np.ndarray) -> int:
    """Return how many times the vote would compare a hit with a cell."""
    total = 0
    for hit, layer in enumerate(layers):
        u = bin_of(points[hit, U], cells.origin[layer, U], cells.scale[layer, U], cells.bins[layer, U])
        v = bin_of(points[hit, V], cells.origin[layer, V], cells.scale[layer, V], cells.bins[layer, V])
        tile = _tile_of(index, layer, u // index.tile[layer, U], v // index.tile[layer, V])
        total += index.start[tile + 1] - index.start[tile]
    return total


def index_of(cells: Cells) -> Index:
    used = np.arange(cells.layer.shape[1]) < cells.voter_count[:, None]
    layer, spans = cells.layer[used], abs(cells.high[used].astype(np.int64) - cells.low[used])[:, :T] + 1
    tile = -(-cells.bins[:, :T] // _MAX_TILES)
    for each in np.unique(layer):
        tile[each] = np.maximum(tile[each], spans[layer == each].mean(0))
    tiles = -(-cells.bins[:, :T] // tile)
    first_tile = np.concatenate([[0], tiles.prod(1).cumsum()])
    start = np.zeros(first_tile[-1] + 1, np.int64)
    index = Index(tile, tiles, first_tile, start, np.empty(0, np.uint32), np.empty(0, np.uint8))
    _list_cells(cells, index, True)
    start[:] = start.cumsum()
    index = index._replace(cell=np.empty(start[-1], np.uint32), voter=np.empty(start[-1], np.uint8))
    _list_cells(cells, index, False)
    return index


def indexed_vote(cells: Cells, index: Index, grid: Grid) -> Fired:
    voters = np.zeros(len(cells.voter_count), np.uint8)
    _attach(cells, index, quantise(cells, grid.points, grid.layer), grid.layer, voters)
    rows = np.flatnonzero(np.bitwise_count(voters) >= cells.threshold).astype(np.int32)
    return Fired(rows, np.zeros_like(rows), voters[rows])
