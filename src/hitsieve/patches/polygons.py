"""Convex polygons of lines: rows of (start, rise), of which the first `count` are corners."""

import numpy as np

from hitsieve.compiled.jit import jitted, kernel
from hitsieve.data.columns import Floats
from hitsieve.patches.lines import Lines

ABOVE, BELOW = 1.0, -1.0


@jitted
def most_corners(lines: Lines) -> int:
    """Edges run along a layer's or a gate's strip, two for each; rounding can double a corner."""
    return 4 * len(lines.depth) + 16


@jitted
def whole_field(lines: Lines, polygon: Floats) -> int:
    near, far = lines.near, lines.far
    for corner in range(4):
        at_near = near.high if corner in (1, 2) else near.low
        at_far = far.high if corner >= 2 else far.low
        rise = (at_far - at_near) / (far.position - near.position)
        polygon[corner, 0], polygon[corner, 1] = at_near - near.position * rise, rise
    return 4


@kernel
def clip(polygon: Floats, count: int, depth: float, z: float, side: float, kept: Floats) -> int:
    """Keep the lines that pass on one side of a point. `kept` may not be `polygon`."""
    size = 0
    for corner in range(count):
        following = corner + 1 if corner + 1 < count else 0
        start, rise = polygon[corner, 0], polygon[corner, 1]
        next_start, next_rise = polygon[following, 0], polygon[following, 1]
        here, there = side * (start + depth * rise - z), side * (next_start + depth * next_rise - z)
        if here >= 0 and size < len(kept):
            kept[size, 0], kept[size, 1] = start, rise
            size += 1
        if (here > 0 > there or here < 0 < there) and size < len(kept):
            share = here / (here - there)
            kept[size, 0], kept[size, 1] = start + share * (next_start - start), rise + share * (next_rise - rise)
            size += 1
    return size


@jitted
def clip_strip(polygon: Floats, count: int, depth: float, low: float, high: float, spare: Floats) -> int:
    """Keep, in place, the lines that pass a depth between `low` and `high`."""
    return clip(spare, clip(polygon, count, depth, low, ABOVE, spare), depth, high, BELOW, polygon)


@jitted
def area(polygon: Floats, count: int) -> float:
    twice = 0.0
    for corner in range(2, count):
        twice += (polygon[corner - 1, 0] - polygon[0, 0]) * (polygon[corner, 1] - polygon[0, 1])
        twice -= (polygon[corner, 0] - polygon[0, 0]) * (polygon[corner - 1, 1] - polygon[0, 1])
    return abs(twice) / 2


@jitted
def shadow(polygon: Floats, count: int, depth: float) -> tuple[float, float]:
    """Return the lowest and highest coordinate at which the polygon's lines pass a depth."""
    lowest, highest = np.inf, -np.inf
    for corner in range(count):
        z = polygon[corner, 0] + depth * polygon[corner, 1]
        lowest, highest = min(lowest, z), max(highest, z)
    return lowest, highest
