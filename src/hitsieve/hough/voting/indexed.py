"""The vote of an array with no symmetry: an index limits the cells that a hit is compared with (Ristori, section 8).

Each layer is cut into tiles in (u, v), and a tile lists every cell whose limits touch it. So the index follows from the
learned limits, and loses nothing.
"""

from typing import Any, NamedTuple

import numpy as np

from hitsieve.compiled.jit import jitted, kernel
from hitsieve.hough.effort import COMPARISON, TooDenseError
from hitsieve.hough.hits.grid import Grid
from hitsieve.hough.model.array import Fired, HoughArray, code_of
from hitsieve.hough.model.layers import T, U, V

_MAX_TILES = 256  # along one coordinate of a layer


class Index(NamedTuple):
    tile: np.ndarray  # [layer, (u, v)]: a tile's size in bins
    tiles: np.ndarray  # [layer, (u, v)]: their number
    first_tile: np.ndarray
    start: np.ndarray  # [tile + 1] in the entries
    cell: np.ndarray  # [entry]
    voter: np.ndarray
    blank: np.ndarray  # [cell]: a bit for each voter that votes in an event with no hits

    @classmethod
    def empty(cls) -> "Index":
        table, numbers, bits = np.zeros((0, 2), np.int64), np.zeros(0, np.int64), np.zeros(0, np.uint8)
        return cls(table, table, numbers, numbers, np.zeros(0, np.uint32), bits, bits)


@jitted
def _tile_of(index: Index, layer: int, u_tile: int, v_tile: int) -> int:
    return index.first_tile[layer] + v_tile * index.tiles[layer, U] + u_tile


@kernel(allocates=True)
def _list_cells(cells: HoughArray, index: Index, counting: bool) -> None:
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


@jitted
def attach_hit(cells: HoughArray, index: Index, layer: int, point: np.ndarray, mark: Any, voters: np.ndarray) -> int:
    """Call `mark(voters, cell, bits)` for each cell near a hit, with its voter's bit if the hit is within limits.

    Return the number of those cells.
    """
    u, v, t = code_of(cells, layer, U, point[U]), code_of(cells, layer, V, point[V]), code_of(cells, layer, T, point[T])
    tile = _tile_of(index, layer, u // index.tile[layer, U], v // index.tile[layer, V])
    first, stop = index.start[tile], index.start[tile + 1]
    for listed in range(first, stop):
        cell, voter = index.cell[listed], index.voter[listed]
        low, high = cells.low[cell, voter], cells.high[cell, voter]
        in_u = (low[U] <= u) + (u <= high[U]) + (low[U] > high[U]) >= 2
        mark(voters, cell, (in_u & (low[V] <= v) & (v <= high[V]) & (low[T] <= t) & (t <= high[T])) << voter)
    return stop - first


@jitted
def _mark(voters: np.ndarray, cell: int, bits: int) -> None:
    voters[cell] |= bits


@jitted
def attach_hits(cells: HoughArray, index: Index, grid: Grid, voters: np.ndarray, allowed: int) -> int:
    spent = 0
    for hit, layer in enumerate(grid.layer):
        if spent <= allowed:
            spent += COMPARISON * attach_hit(cells, index, layer, grid.points[hit], _mark, voters)
    return spent


@kernel
def _attach(cells: HoughArray, index: Index, grid: Grid, voters: np.ndarray, allowed: int) -> int:
    return attach_hits(cells, index, grid, voters, allowed)


def index_of(cells: HoughArray) -> Index:
    used = np.arange(cells.layer.shape[1]) < cells.voter_count[:, None]
    layer, spans = cells.layer[used], abs(cells.high[used].astype(np.int64) - cells.low[used])[:, :T] + 1
    tile = -(-cells.bins[:, :T] // _MAX_TILES)
    for each in np.unique(layer):
        tile[each] = np.maximum(tile[each], spans[layer == each].mean(0))
    tiles = -(-cells.bins[:, :T] // tile)
    first_tile = np.concatenate([[0], tiles.prod(1).cumsum()])
    start = np.zeros(first_tile[-1] + 1, np.int64)
    blank = np.zeros(len(cells.voter_count), np.uint8)
    index = Index(tile, tiles, first_tile, start, np.empty(0, np.uint32), np.empty(0, np.uint8), blank)
    _list_cells(cells, index, True)
    start[:] = start.cumsum()
    index = index._replace(cell=np.empty(start[-1], np.uint32), voter=np.empty(start[-1], np.uint8))
    _list_cells(cells, index, False)
    return index


def with_stand_ins(cells: HoughArray, index: Index, grid: Grid) -> Index:
    """Return an index with which these hits vote in every event."""
    _attach(cells, index, grid, blank := index.blank.copy(), 1 << 62)
    return index._replace(blank=blank)


def indexed_vote(cells: HoughArray, index: Index, grid: Grid, allowed: int) -> tuple[Fired, int]:
    """Return the fired cells, and the effort spent."""
    voters = index.blank.copy()
    if (spent := _attach(cells, index, grid, voters, allowed)) > allowed:
        raise TooDenseError
    rows = np.flatnonzero(np.bitwise_count(voters) >= cells.threshold).astype(np.int32)
    return Fired(rows, np.zeros_like(rows), voters[rows]), spent
