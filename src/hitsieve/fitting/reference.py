"""The reference track: from a seed through the plane of each hit, losing energy but not scattered.

The fit is linear about it. Scattering is Highland's, with the logarithm inside the learned thickness.
"""

import math
from typing import NamedTuple

import numpy as np

from hitsieve.compiled.jit import jitted
from hitsieve.compiled.lanes import as_lanes, largest, where_above
from hitsieve.compiled.memory import aligned
from hitsieve.compiled.vectors import Vector, along, cross, dot, put_vector, scaled, vector_of
from hitsieve.data.units import GEV_PER_TESLA_MM
from hitsieve.fitting import itinerary
from hitsieve.fitting.helix import Arc, Frame, U, V, arc_of, fill_jacobian, swept, turned
from hitsieve.fitting.itinerary import AXIS_U, AXIS_V, FIELD, MOMENT, POINT, THICKNESS, WEIGHT, vector_at
from hitsieve.fitting.kalman import Chain
from hitsieve.fitting.model import Particle

HIGHLAND = 0.0136  # GeV
_BEFORE_AT = 0.6  # of the way to the first hit, where a beam pipe or window is taken to be
_GRAZING = 0.03  # the cosine of incidence, below which a track is not led to the module's plane
_CLOSE = 2e-4  # mm, by which a track may bend on what remains of its way to the plane
_MOST_LOST = 0.3  # of the momentum, in one layer
_RADIATED = (
    1.0  # the variance of log(p) behind a radiation length, in Bethe and Heitler's spectrum without its far tail
)


class Path(NamedTuple):
    """What the reference has at each node, besides the Chain."""

    frame: np.ndarray  # [node, (point, direction, u, v), 3]
    q_over_p: np.ndarray  # after it
    length: np.ndarray  # from the start
    material: np.ndarray  # radiation lengths along the track

    @classmethod
    def sized_for(cls, nodes: int, *lanes: int) -> "Path":
        return cls(aligned((nodes, 4, 3, *lanes)), *(aligned((nodes, *lanes)) for _ in range(3)))  # type: ignore[call-arg]


@jitted
def path_in_lanes(path: Path) -> Path:
    return Path(as_lanes(path.frame), as_lanes(path.q_over_p), as_lanes(path.length), as_lanes(path.material))


@jitted
def frame_at(path: Path, node: int) -> Frame:
    rows = path.frame[node]
    return Frame(vector_of(rows[0]), vector_of(rows[1]), vector_of(rows[2]), vector_of(rows[3]))


@jitted
def _keep(path: Path, node: int, frame: Frame) -> None:
    put_vector(path.frame[node, 0], frame.point)
    put_vector(path.frame[node, 1], frame.direction)
    put_vector(path.frame[node, 2], frame.u)
    put_vector(path.frame[node, 3], frame.v)


@jitted(fuse=True)
def step_to(start: Frame, spin: Vector, offset: Vector, hit: Vector, normal: Vector) -> tuple[Arc, Frame]:
    """Follow a helix to a hit's plane. `offset`, times the length squared, is what an uneven field adds to it."""
    apart = along(hit, start.point, -1.0)
    squared, rate = dot(apart, apart), math.sqrt(dot(spin, spin))
    sideways = cross(start.direction, spin)
    bend = dot(sideways, sideways) * squared
    length = math.copysign(math.sqrt(squared), dot(apart, start.direction)) * (1 + min(bend, 4.0) / 24)
    for _ in range(5):
        arc = arc_of(spin, math.copysign(min(abs(length), np.pi / rate), length))
        point = along(along(start.point, swept(arc, start.direction), 1.0), offset, arc.length * arc.length)
        direction = turned(arc, start.direction)
        apart, incidence = along(hit, point, -1.0), dot(direction, normal)
        rest = where_above(abs(incidence), _GRAZING, dot(apart, normal) / incidence, dot(apart, direction))
        length = arc.length + where_above(rest * rest * rate, _CLOSE, rest, 0.0)
        if not largest(rest * rest * rate) > _CLOSE:
            break
    u = turned(arc, start.u)
    return arc, Frame(point, direction, u, cross(direction, u))


@jitted(fuse=True)
def _project(frame: Frame, hit: Vector, u: Vector, v: Vector, projection: np.ndarray) -> float:
    """Fill in how the state moves the crossing along the module's axes, and the residuals. Return 1/|cos incidence|."""
    uu, uv, vu, vv = dot(u, frame.u), dot(u, frame.v), dot(v, frame.u), dot(v, frame.v)
    cosine, apart = uu * vv - uv * vu, along(hit, frame.point, -1.0)
    slant = 1 / math.copysign(max(abs(cosine), _GRAZING / 10), cosine)
    projection[0, U], projection[0, V] = vv * slant, -vu * slant
    projection[1, U], projection[1, V] = -uv * slant, uu * slant
    for axis in range(2):
        projection[axis, 2] = projection[axis, U] * dot(apart, frame.u) + projection[axis, V] * dot(apart, frame.v)
    return min(abs(slant), 1 / _GRAZING)


@jitted
def loss_of(particle: Particle, q_over_p: float, material: float) -> float:
    """Return the fraction of its momentum that a track loses, for an energy loss of 1 GeV a radiation length."""
    slowness = 1 + particle.mass**2 * q_over_p * q_over_p  # 1/beta^2
    return material * slowness * math.sqrt(slowness) * abs(q_over_p)


@jitted(fuse=True)
def _scatter(particle: Particle, q_over_p: float, material: float, node: int, chain: Chain, path: Path) -> float:
    """Note what the material after a node does. Return the q/p behind it."""
    squared = q_over_p * q_over_p
    chain.kicks[node, 0] = HIGHLAND**2 * squared * (1 + particle.mass**2 * squared) * material
    chain.kicks[node, 1], chain.kicks[node, 2] = _RADIATED * squared * material, 0.0
    q_over_p /= 1 - min(particle.energy_loss * loss_of(particle, q_over_p, material), _MOST_LOST)
    path.material[node], path.q_over_p[node] = material, q_over_p
    return q_over_p


@jitted(inline=False, unroll=True, fuse=True)
def trace(particle: Particle, table: np.ndarray, nodes: int, chain: Chain, path: Path) -> None:
    """Fill the chain and the path from an itinerary [node, ENTRIES]."""
    direction, q_over_p = vector_at(table, 0, itinerary.DIRECTION), table[0, itinerary.START_Q_OVER_P]
    frame = Frame(vector_at(table, 0, POINT), direction, vector_at(table, 0, AXIS_U), vector_at(table, 0, AXIS_V))
    _keep(path, 0, frame)
    q_over_p = _scatter(particle, q_over_p, table[0, THICKNESS], 0, chain, path)
    for node in range(1, nodes):
        point, u, v = vector_at(table, node, POINT), vector_at(table, node, AXIS_U), vector_at(table, node, AXIS_V)
        bending = scaled(vector_at(table, node, FIELD), GEV_PER_TESLA_MM)
        moment = scaled(vector_at(table, node, MOMENT), GEV_PER_TESLA_MM)
        offset = scaled(cross(frame.direction, moment), q_over_p)
        arc, end = step_to(frame, scaled(bending, q_over_p), offset, point, cross(u, v))
        fill_jacobian(arc, frame, end, bending, moment, chain.jacobian[node])
        slant = _project(end, point, u, v, chain.projection[node])
        chain.weight[node, 0], chain.weight[node, 1] = table[node, WEIGHT], table[node, WEIGHT + 1]
        q_over_p = _scatter(particle, q_over_p, slant * table[node, THICKNESS], node, chain, path)
        _keep(path, node, end)
        path.length[node], frame = path.length[node - 1] + arc.length, end
    chain.kicks[0, 0] *= particle.first_kinks
    chain.kicks[1, 0] *= particle.first_kinks
    chain.kicks[0, 2] = _BEFORE_AT * path.length[1]
