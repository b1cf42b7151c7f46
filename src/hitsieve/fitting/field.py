"""The magnetic field, in tesla: a uniform part, and eight profiles across z whose strengths are piecewise linear in z.

    B_z:         1, x, y, r^2
    (B_x, B_y):  (1, 0), (0, 1), (x, y), (x, y) r^2          with lengths in metres

These hold a solenoid with its fringes, also off the axis, and dipoles anywhere along a beam.
"""

from hitsieve.compiled.jit import jitted
from hitsieve.compiled.vectors import Vector, along, vector_of
from hitsieve.fitting.model import Field

METRE = 1000.0
_GAUSS = 0.5 / 3**0.5  # from the middle of an interval to the two points that integrate a cubic


@jitted(fuse=True)
def _added(field: Field, interval: int, point: Vector) -> Vector:
    low, high = field.edges[interval], field.edges[interval + 1]
    share, x, y = min(max((point[2] - low) / (high - low), 0.0), 1.0), point[0] / METRE, point[1] / METRE
    square, total = x * x + y * y, (0.0, 0.0, 0.0)
    for end in range(2):
        own = field.profiles[interval, end]
        outward, lengthwise = own[6] + own[7] * square, own[0] + own[1] * x + own[2] * y + own[3] * square
        total = along(total, (own[4] + outward * x, own[5] + outward * y, lengthwise), share if end else 1 - share)
    return total


@jitted
def _interval_of(field: Field, z: float) -> int:
    interval = 0
    for edge in range(1, len(field.profiles)):
        interval += z >= field.edges[edge]
    return interval


@jitted
def field_at(field: Field, point: Vector) -> Vector:
    uniform = vector_of(field.uniform)
    return along(uniform, _added(field, _interval_of(field, point[2]), point), 1.0) if len(field.edges) else uniform


@jitted(inline=False, fuse=True)
def _integrated(field: Field, start: Vector, end: Vector) -> tuple[Vector, Vector]:
    chord, mean, moment = along(end, start, -1.0), vector_of(field.uniform), (0.0, 0.0, 0.0)
    interval, last, done = _interval_of(field, start[2]), _interval_of(field, end[2]), 0.0
    while True:
        ahead = last > interval
        until = 1.0 if interval == last else (field.edges[interval + ahead] - start[2]) / chord[2]
        for side in (-_GAUSS, _GAUSS):
            share = (done + until) / 2 + side * (until - done)
            added = _added(field, interval, along(start, chord, share))
            mean = along(mean, added, (until - done) / 2)
            moment = along(moment, added, (until - done) / 2 * (0.5 - share))
        if interval == last:
            return mean, moment
        interval, done = interval + (1 if ahead else -1), until


@jitted
def field_between(field: Field, start: Vector, end: Vector) -> tuple[Vector, Vector]:
    """Return the mean field on a chord, and its moment: by how much more of it comes early."""
    return _integrated(field, start, end) if len(field.edges) else (vector_of(field.uniform), (0.0, 0.0, 0.0))
