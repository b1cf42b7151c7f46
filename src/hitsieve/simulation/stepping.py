"""One step of a track through the field, and the first surface on it.

A step is a Runge-Kutta-Nystrom step of fourth order. Between its ends the track is the cubic that matches both
positions and directions, which is good to half a micrometre and ten microradians.
"""

from typing import NamedTuple

import numpy as np

from hitsieve.compiled.jit import jitted
from hitsieve.compiled.vectors import Vector, along, cross, radius, scaled, unit
from hitsieve.simulation.field import FieldGrid, field_at
from hitsieve.simulation.geometry import Geometry

LONGEST_STEP = 200.0  # mm
LARGEST_TURN = 0.1  # radians in a step


class Arc(NamedTuple):
    """The point at a fraction f of the step is start + f linear + f^2 square + f^3 cube."""

    start: Vector
    linear: Vector
    square: Vector
    cube: Vector
    fields: tuple[Vector, Vector, Vector]  # the grid's, at the start, the middle and the end


@jitted
def step(
    grid: FieldGrid, point: Vector, direction: Vector, field: Vector, added: Vector, bending: float, length: float
) -> Arc:
    """`field` is the grid's at `point`, `added` is a uniform one, and `bending` is the curvature per tesla."""
    half, turn = length / 2, bending * length
    first = cross(direction, along(field, added, 1.0))
    middle = field_at(grid, along(along(point, direction, half), first, turn * length / 8))
    last = field_at(grid, along(along(point, direction, length), first, turn * half))
    second = cross(along(direction, first, turn / 2), along(middle, added, 1.0))
    third = cross(along(direction, second, turn / 2), along(middle, added, 1.0))
    fourth = cross(along(direction, third, turn), along(last, added, 1.0))
    inner = along(second, third, 1.0)
    sagging = scaled(along(first, inner, 1.0), turn * length / 6)
    turning = scaled(along(along(first, fourth, 1.0), inner, 2.0), turn * length / 6)
    square, cube = along(scaled(sagging, 3.0), turning, -1.0), along(turning, sagging, -2.0)
    return Arc(point, scaled(direction, length), square, cube, (field, middle, last))


@jitted
def field_on(arc: Arc, fraction: float) -> Vector:
    first, middle, last = arc.fields
    ends = along(scaled(first, (1 - fraction) * (1 - 2 * fraction)), last, fraction * (2 * fraction - 1))
    return along(ends, middle, 4 * fraction * (1 - fraction))


@jitted
def point_on(arc: Arc, fraction: float) -> Vector:
    return along(arc.start, along(arc.linear, along(arc.square, arc.cube, fraction), fraction), fraction)


@jitted
def _velocity(arc: Arc, fraction: float) -> Vector:
    return along(arc.linear, along(arc.square, arc.cube, 1.5 * fraction), 2 * fraction)


@jitted
def direction_on(arc: Arc, fraction: float) -> Vector:
    return unit(_velocity(arc, fraction))


@jitted
def _crossing(arc: Arc, surface: np.void, before: float, after: float) -> float:
    """Return the fraction at which the arc meets a surface that its ends are `before` and `after` away from."""
    low, high, fraction = 0.0, 1.0, before / (before - after)
    for _ in range(40):
        point, velocity = point_on(arc, fraction), _velocity(arc, fraction)
        if surface["cylinder"]:
            r = radius(point)
            miss, rate = r - surface["position"], (point[0] * velocity[0] + point[1] * velocity[1]) / r
        else:
            miss, rate = point[2] - surface["position"], velocity[2]
        if abs(miss) < 1e-7:
            break
        low, high = (fraction, high) if miss * before > 0 else (low, fraction)
        fraction -= miss / rate
        if not low < fraction < high:  # Newton's method fails at a grazing angle
            fraction = (low + high) / 2
    return fraction


@jitted
def _first_among(
    arc: Arc, geometry: Geometry, low: int, high: int, start: float, end: float, left: int
) -> tuple[int, float]:
    """Search the surfaces of one shape, from `low` to before `high`, while r or z runs from `start` to `end`."""
    positions, heading = geometry.positions, 1 if end > start else -1
    index, above = low, high
    while index < above:
        middle = (index + above) >> 1
        index, above = (middle + 1, above) if positions[middle] < start - heading * 1e-12 else (index, middle)
    index -= heading < 0
    while low <= index < high and (end - positions[index]) * heading > 0:
        row = geometry.ordered[index]
        surface = geometry.surfaces[row]
        if row != left:
            fraction = _crossing(arc, surface, start - positions[index], end - positions[index])
            point = point_on(arc, fraction)
            if surface["low"] <= (point[2] if surface["cylinder"] else radius(point)) <= surface["high"]:
                return row, fraction
        index += heading
    return -1, 1.0


@jitted
def first_crossing(arc: Arc, geometry: Geometry, left: int) -> tuple[int, float]:
    """Return the first surface on the arc, other than the one just `left`, and its fraction; or -1 and 1."""
    end, planes = point_on(arc, 1.0), geometry.planes
    plane = _first_among(arc, geometry, 0, planes, arc.start[2], end[2], left)
    cylinder = _first_among(arc, geometry, planes, len(geometry.positions), radius(arc.start), radius(end), left)
    return plane if plane[1] < cylinder[1] else cylinder
