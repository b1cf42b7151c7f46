"""Where layers give no hits, as calibration found. Each layer is cut into tiles in (u, v).

The vote takes a dead region for hits that are there in every event, so that all ways to vote fire the same cells.
Seeding and following excuse a hit that is missing there.
"""

from typing import NamedTuple

import numpy as np

from hitsieve.compiled.jit import jitted
from hitsieve.hough.model.array import MAX_VOTERS, HoughArray, bin_of
from hitsieve.hough.model.layers import Layers, T, U, V

COLUMNS, BANDS = 1024, 64


class DeadRegions(NamedTuple):
    tiles: np.ndarray  # [layer, COLUMNS], with a bit for each band in v. It has no rows if nothing is dead
    origin: np.ndarray  # [layer, (u, v)]
    scale: np.ndarray

    @classmethod
    def around(cls, layers: Layers, layer: np.ndarray, points: np.ndarray) -> "DeadRegions":
        """Return the tiles that hold any of these points."""
        origin, extent = layers.low[:, :T].copy(), (layers.high - layers.low)[:, :T] + 1e-9
        if layers.cylindrical:
            origin[:, U], extent[:, U] = -np.pi, 2 * np.pi
        dead = cls(np.zeros((len(origin), COLUMNS), np.int64), origin, [COLUMNS, BANDS] / extent)
        column, band = _tile_of(dead, layer, points[:, U], U), _tile_of(dead, layer, points[:, V], V)
        np.bitwise_or.at(dead.tiles, (layer, column), np.where(layers.measures[layer, V], 1 << band, -1))
        return dead


NONE_DEAD = DeadRegions(np.zeros((0, COLUMNS), np.int64), np.zeros((0, 2)), np.zeros((0, 2)))


class StandIns(NamedTuple):
    """The hits that stand for dead regions in one array's vote, in the order of their layers."""

    points: np.ndarray  # [hit, (u, v, t, depth)]
    layer: np.ndarray


def _tile_of(dead: DeadRegions, layer: np.ndarray | int, values: np.ndarray, axis: int) -> np.ndarray:
    place = (values - dead.origin[layer, axis]) * dead.scale[layer, axis]
    return place.clip(0, (COLUMNS, BANDS)[axis] - 1).astype(np.int64)


def stand_ins(dead: DeadRegions, cells: HoughArray) -> StandIns:
    """Fill the dead regions with a lattice that has two points across all but a layer's narrowest windows."""
    points, layers = [np.zeros((0, 4), np.float32)], [np.zeros(0, np.int16)]
    voting = np.arange(MAX_VOTERS) < cells.voter_count[:, None]
    for layer in np.flatnonzero(dead.tiles.any(1)).tolist():
        if not (own := voting & (cells.layer == layer)).any():
            continue
        steps = np.maximum(np.quantile(abs(cells.high[own] - cells.low[own]) + 1, 0.1, 0) // 2, 1)
        u, v, t = (
            cells.origin[layer, axis] + (np.arange(0, bins, steps[axis]) + 0.5) / cells.scale[layer, axis]
            for axis, bins in enumerate(cells.bins[layer])
        )
        columns = dead.tiles[layer, _tile_of(dead, layer, u, U)]
        across, along = np.nonzero(columns[columns != 0, None] >> _tile_of(dead, layer, v, V) & 1)
        lattice = np.broadcast_arrays(u[columns != 0][across, None], v[along, None], t, 0)
        points.append(np.stack(lattice, -1, dtype=np.float32).reshape(-1, 4))
        layers.append(np.full(len(points[-1]), layer, np.int16))
    return StandIns(np.concatenate(points), np.concatenate(layers))


@jitted
def touches_dead(dead: DeadRegions, periodic: bool, layer: int, centre: tuple, half: tuple) -> bool:
    """Return whether a window reaches into a dead region."""
    origin, scale = dead.origin[layer], dead.scale[layer]
    lowest = bin_of(centre[V] - half[V], origin[V], scale[V], BANDS)
    highest = bin_of(centre[V] + half[V], origin[V], scale[V], BANDS)
    middle, reach, bands = (centre[U] - origin[U]) * scale[U] + COLUMNS, min(half[U] * scale[U], COLUMNS / 2), 0
    first, last = int(middle - reach), int(middle + reach)
    if not periodic:
        first, last = max(first, COLUMNS), min(last, 2 * COLUMNS - 1)
    for column in range(first, last + 1):
        bands |= dead.tiles[layer, column & COLUMNS - 1]
    return bands >> lowest << BANDS - 1 - (highest - lowest) != 0
