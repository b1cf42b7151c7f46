"""An event's hits, sorted so that those in a window are found at a constant cost.

Each layer is cut into bands in v and columns in u, with about one hit to a box. Hits are ordered by layer, band, column
and then by value, so nothing downstream depends on the order of the input's rows.
"""

from typing import NamedTuple

import numpy as np

from hitsieve.compiled.instructions import lowest_bit, signed
from hitsieve.compiled.jit import jitted
from hitsieve.compiled.rows import near
from hitsieve.compiled.simd import NEAR_AT_ONCE
from hitsieve.data.angles import TWO_PI, wrapped
from hitsieve.hough import effort
from hitsieve.hough.effort import BUDGET, LONGEST_LIST
from hitsieve.hough.model.array import bin_of
from hitsieve.hough.model.layers import Layers, T, U, V, half_window

ANY_TIME = 1e30  # a window's half-width
TIME_BINS = 16
ZONES = 16  # along v, in which cluster sizes are histogrammed
_NEIGHBOURHOOD = 48  # columns over which the local density is averaged


class Grid(NamedTuple):
    periodic: bool
    points: np.ndarray  # [hit, (u, v, t, depth)], and NEAR_AT_ONCE spare rows
    layer: np.ndarray
    row: np.ndarray  # each hit's row in the event
    cluster_sizes: np.ndarray  # [hit, (u, v)] of clusters, or no rows
    box_start: np.ndarray  # [box + 1]
    first_box: np.ndarray  # [layer + 1]
    shape: np.ndarray  # [layer, (columns, bands, TIME_BINS)]
    origin: np.ndarray  # [layer, coordinate]
    scale: np.ndarray
    time_density: np.ndarray  # [layer, TIME_BINS], 1/ns
    size_share: np.ndarray  # [layer, ZONES, (u, v), size]: the fraction of the hits there

    @classmethod
    def for_voting(cls, points: np.ndarray, layer: np.ndarray, layers: int) -> "Grid":
        """Return hits that come in the order of their layers, with one box to a layer. They cannot be searched."""
        first_box, table = np.arange(layers + 1), np.zeros((0, 3))
        start, shares = np.searchsorted(layer, first_box).astype(np.uint32), np.zeros((0, 0, 0, 0), np.float32)
        no_sizes, shape = np.zeros((0, 2), np.uint8), table.astype(np.int64)
        return cls(False, points, layer, start[:0], no_sizes, start, first_box, shape, table, table, table, shares)


@jitted
def place_of(grid: Grid, layer: int, axis: int, value: float) -> int:
    return bin_of(value, grid.origin[layer, axis], grid.scale[layer, axis], grid.shape[layer, axis])


@jitted
def zone_of(grid: Grid, hit: int) -> int:
    layer = grid.layer[hit]
    scale = grid.scale[layer, V] * ZONES / grid.shape[layer, V]
    return bin_of(grid.points[hit, V], grid.origin[layer, V], scale, ZONES)


class Window(NamedTuple):
    centre: tuple  # (u, v, t); a periodic u lies in [-pi, pi]
    half: tuple


@jitted
def coordinates_in(row: np.ndarray, first: int, step: int, dimensions: int) -> tuple:
    """Return (u, v, t) from a row that has them `step` apart, with 0 for any that is not measured."""
    v = np.float64(row[first + step]) if dimensions > V else 0.0
    return np.float64(row[first]), v, np.float64(row[first + 2 * step]) if dimensions > T else 0.0


@jitted
def window_around(layers: Layers, layer: int, mean: tuple, slope: tuple, sigma: tuple, gate: float) -> Window:
    """Return where hits within `gate` standard deviations of a prediction can lie, at any depth."""
    u_half = half_window(layers, layer, gate * sigma[U], slope[U])
    v_half = half_window(layers, layer, gate * sigma[V], slope[V]) if layers.dimensions > V else 1.0
    t_half = half_window(layers, layer, gate * sigma[T], slope[T]) if layers.dimensions > T else ANY_TIME
    return Window((wrapped(mean[U]) if layers.cylindrical else mean[U], mean[V], mean[T]), (u_half, v_half, t_half))


@jitted
def _collect_two(points: np.ndarray, one: tuple, other: tuple, window: Window, found: np.ndarray, count: int) -> int:
    """Search two ranges of hits at once, so that most windows take no branch that is hard to predict."""
    (hit, end), (beside, beside_end), (centre, half) = one, other, window
    while True:
        here, there = min(end - hit, NEAR_AT_ONCE), min(beside_end - beside, NEAR_AT_ONCE)
        inside = near(points, hit, here, centre, half) | near(points, beside, there, centre, half) << 1
        while inside:
            bit, inside = lowest_bit(inside), inside & inside - 1
            found[min(count, len(found) - 1)], count = hit + (beside - hit) * (bit & 1) + (bit >> 2), count + 1
        hit, beside = hit + here, beside + there
        if (hit == end) & (beside == beside_end):
            return count


@jitted(inline=False)
def collect(grid: Grid, layer: int, window: Window, found: np.ndarray, usage: np.ndarray) -> int:
    """Put a layer's hits within a window in `found`, and return their number.

    The search, and the caller's look at each hit, are charged to `usage`. It also notes the room that `found` needs.
    """
    columns, origin, scale = grid.shape[layer, U], grid.origin[layer, U], grid.scale[layer, U]
    (u, v, t), (u_half, v_half, _) = window
    left = int((u - min(u_half, 1e9) - origin) * scale + columns) - columns
    right = int((u + min(u_half, 1e9) - origin) * scale)
    lowest, highest = place_of(grid, layer, V, v - v_half), place_of(grid, layer, V, v + v_half)
    round_the_back = grid.periodic and (left < 0 or right >= columns) and u_half < np.pi
    start, count, spent = grid.box_start, 0, effort.WINDOW
    while True:
        first, stop, band = min(max(left, 0), columns), min(max(right + 1, 0), columns), lowest
        while band <= highest:
            lower, both = grid.first_box[layer] + band * columns + first, band < highest
            upper = lower + columns * both
            one = signed(start[lower]), signed(start[lower + stop - first])
            other = signed(start[upper]), signed(start[upper + (stop - first) * both])
            count = _collect_two(grid.points, one, other, Window((u, v, t), window.half), found, count)
            spent, band = spent + effort.BAND + effort.HIT_PASSED * (one[1] - one[0] + other[1] - other[0]), band + 2
        if not round_the_back:
            usage[BUDGET] -= spent + effort.HIT_IN_WINDOW * count
            usage[LONGEST_LIST] = max(usage[LONGEST_LIST], count)
            return min(count, len(found))
        way, round_the_back = (1 if left < 0 else -1), False
        u, left, right = u + way * TWO_PI, left + way * columns, right + way * columns


@jitted
def density_near(grid: Grid, hit: int) -> float:
    """Return the event's hits per unit of each measured coordinate, around this hit."""
    layer = grid.layer[hit]
    columns = grid.shape[layer, U]
    width = min(_NEIGHBOURHOOD, columns)
    left = min(max(place_of(grid, layer, U, grid.points[hit, U]) - width // 2, 0), columns - width)
    first = grid.first_box[layer] + place_of(grid, layer, V, grid.points[hit, V]) * columns + left
    density = (grid.box_start[first + width] - grid.box_start[first]) * grid.scale[layer, U] / width
    if grid.scale[layer, V] > 0:
        density *= grid.scale[layer, V]
    if grid.scale[layer, T] > 0:
        density *= grid.time_density[layer, place_of(grid, layer, T, grid.points[hit, T])]
    return density
