"""An event's hits, sorted so that those in a window are found at a constant cost.

Each layer is cut into bands in v and columns in u, with about one hit to a box. Hits are ordered by layer, band, column
and then by value, so nothing downstream depends on the order of the input's rows.
"""

from typing import NamedTuple

import numpy as np

from hitsieve.hough import effort
from hitsieve.hough.calling import called, inlined, signed
from hitsieve.hough.cells import bin_of
from hitsieve.hough.lanes import NEAR_AT_ONCE, lowest_bit
from hitsieve.hough.layers import TURN, T, U, V
from hitsieve.hough.rows import near

ANY_TIME = 1e30  # a reach
TIME_BINS = 16
ZONES = 16  # along v, in which cluster sizes are histogrammed
_NEIGHBOURHOOD = 48  # columns over which the local density is averaged


class Grid(NamedTuple):
    periodic: bool
    points: np.ndarray  # [hit, (u, v, t, depth)]
    layer: np.ndarray
    row: np.ndarray  # each hit's row in the event
    sizes: np.ndarray  # [hit, (u, v)] of clusters, or no rows
    box_start: np.ndarray  # [box + 1]
    first_box: np.ndarray  # [layer + 1]
    shape: np.ndarray  # [layer, (columns, bands, TIME_BINS)]
    origin: np.ndarray  # [layer, coordinate]
    scale: np.ndarray
    time_density: np.ndarray  # [layer, TIME_BINS], 1/ns
    size_share: np.ndarray  # [layer, ZONES, (u, v), size]: the fraction of the hits there


@inlined
def place_of(grid: Grid, layer: int, axis: int, value: float) -> int:
    return bin_of(value, grid.origin[layer, axis], grid.scale[layer, axis], grid.shape[layer, axis])


@inlined
def zone_of(grid: Grid, hit: int) -> int:
    layer = grid.layer[hit]
    scale = grid.scale[layer, V] * ZONES / grid.shape[layer, V]
    return bin_of(grid.points[hit, V], grid.origin[layer, V], scale, ZONES)


@called
def collect(grid: Grid, layer: int, centre: tuple, reach: tuple, found: np.ndarray, budget: np.ndarray) -> int:
    """Put the hits within `reach` of `centre`, both (u, v, t), in `found`. Return their number.

    A periodic centre lies in [-pi, pi]. `found` has room for every hit of the event, and one more. The search, and
    the caller's look at each hit, are charged to `budget[0]`.
    """
    points, box_start = grid.points, grid.box_start
    columns, origin, scale = grid.shape[layer, U], grid.origin[layer, U], grid.scale[layer, U]
    (u, v, t), (u_reach, v_reach, _) = centre, reach
    left = int((u - min(u_reach, 1e9) - origin) * scale + columns) - columns
    right = int((u + min(u_reach, 1e9) - origin) * scale)
    lowest, highest = place_of(grid, layer, V, v - v_reach), place_of(grid, layer, V, v + v_reach)
    count, round_the_back = 0, grid.periodic and (left < 0 or right >= columns) and u_reach < np.pi
    spent = effort.WINDOW
    while True:
        first, stop = min(max(left, 0), columns), min(max(right + 1, 0), columns)
        band = lowest
        while band <= highest:  # two bands at a time, so that most windows take no branch that is hard to predict
            lower = grid.first_box[layer] + band * columns
            upper = lower + columns * (band < highest)
            hit, end = signed(box_start[lower + first]), signed(box_start[lower + stop])
            other = signed(box_start[upper + first])
            other_end = signed(box_start[upper + first + (stop - first) * (band < highest)])
            spent += effort.BAND + effort.HIT_PASSED * (end - hit + other_end - other)
            while True:
                here, there = min(end - hit, NEAR_AT_ONCE), min(other_end - other, NEAR_AT_ONCE)
                inside = near(points, hit, here, (u, v, t), reach) | near(points, other, there, (u, v, t), reach) << 1
                while inside:
                    bit, inside = lowest_bit(inside), inside & inside - 1
                    found[count], count = hit + (other - hit) * (bit & 1) + (bit >> 2), count + 1
                hit, other = hit + here, other + there
                if (hit == end) & (other == other_end):
                    break
            band += 2
        if not round_the_back:
            budget[0] -= spent + effort.HIT_IN_WINDOW * count
            return count
        way, round_the_back = (1 if left < 0 else -1), False
        u, left, right = u + way * TURN, left + way * columns, right + way * columns


@inlined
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
