"""One step along a helix about any axis, and how small changes at its start carry to its end.

A track's *state* is (u, v, slope_u, slope_v, q/p): its distance from a reference track and its angle to it, along two
axes across that track, and its charge over momentum. The axes turn with the track, so no direction is special.
"""

from math import factorial
from typing import NamedTuple

import numpy as np

from hitsieve.compiled.jit import jitted
from hitsieve.compiled.vectors import Vector, along, cross, dot, scaled

U, V, SLOPE_U, SLOPE_V, Q_OVER_P, STATE = range(6)
_THIRD, _FOURTH = (tuple((-1) ** n / factorial(2 * n + first) for n in range(8, -1, -1)) for first in (3, 4))


class Frame(NamedTuple):
    point: Vector
    direction: Vector
    u: Vector
    v: Vector


class Arc(NamedTuple):
    """The direction changes as direction x spin. `terms` are the length's powers, each with its series in the angle."""

    spin: Vector
    length: float
    terms: tuple[float, float, float, float]


@jitted(fuse=True)
def arc_of(spin: Vector, length: float) -> Arc:
    """It holds up to half a turn."""
    squared, third, fourth = length * length, 0.0, 0.0
    angle = dot(spin, spin) * squared
    for term in range(len(_THIRD)):
        third, fourth = third * angle + _THIRD[term], fourth * angle + _FOURTH[term]
    terms = length * (1 - angle * third), squared * (0.5 - angle * fourth), squared * length * third
    return Arc(spin, length, (*terms, squared * squared * fourth))


@jitted(fuse=True)
def _series(arc: Arc, vector: Vector, own: float, once: float, twice: float) -> Vector:
    sideways = cross(vector, arc.spin)
    return along(along(scaled(vector, own), sideways, once), cross(sideways, arc.spin), twice)


@jitted
def turned(arc: Arc, vector: Vector) -> Vector:
    return _series(arc, vector, 1.0, arc.terms[0], arc.terms[1])


@jitted
def swept(arc: Arc, vector: Vector) -> Vector:
    """Return the integral of `turned` along the arc. For a direction that is the chord."""
    return _series(arc, vector, arc.length, arc.terms[1], arc.terms[2])


@jitted(fuse=True)
def response(arc: Arc, start: Frame, end: Frame, spin: Vector, moment: Vector) -> tuple[Vector, Vector]:
    """Return how the end's point and direction move if this much spin, with this moment, is added."""
    twice_swept = _series(arc, start.direction, arc.length * arc.length / 2, arc.terms[2], arc.terms[3])
    lever = along(scaled(swept(arc, start.direction), arc.length), twice_swept, -1.0)
    midway = along(start.direction, end.direction, 1.0)
    shift = along(cross(lever, spin), cross(midway, moment), arc.length * arc.length / 2)
    return shift, scaled(cross(end.direction, spin), arc.length)


@jitted(fuse=True)
def state_change(arc: Arc, end: Frame, shift: Vector, turn: Vector) -> tuple[float, float, float, float]:
    """Return a moved point and direction as a state. The track is taken back to the plane across the reference."""
    turn = along(turn, cross(end.direction, arc.spin), -dot(shift, end.direction))
    return dot(shift, end.u), dot(shift, end.v), dot(turn, end.u), dot(turn, end.v)


@jitted
def _put(row: np.ndarray, state: tuple[float, float, float, float]) -> None:
    row[U], row[V], row[SLOPE_U], row[SLOPE_V] = state


@jitted(fuse=True)
def fill_jacobian(arc: Arc, start: Frame, end: Frame, bending: Vector, moment: Vector, jacobian: np.ndarray) -> None:
    """Fill [start's state, end's first four]. `bending` and `moment` are the spin's for a q/p of 1."""
    still = scaled(start.u, 0.0)
    _put(jacobian[U], state_change(arc, end, start.u, still))
    _put(jacobian[V], state_change(arc, end, start.v, still))
    _put(jacobian[SLOPE_U], state_change(arc, end, swept(arc, start.u), end.u))
    _put(jacobian[SLOPE_V], state_change(arc, end, swept(arc, start.v), end.v))
    shift, turn = response(arc, start, end, bending, moment)
    _put(jacobian[Q_OVER_P], state_change(arc, end, shift, turn))
