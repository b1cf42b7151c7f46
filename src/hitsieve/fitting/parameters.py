"""Between a track's five parameters, and its point, direction and q/p.

cylindrical   d0, z0, phi, eta, q/pT     at the perigee; see hitsieve.data.helix
Cartesian     x0, y0, tx, ty, q/p        on the plane z = z_ref
"""

import math

import numpy as np

from hitsieve.compiled.jit import jitted
from hitsieve.compiled.vectors import Vector, along, cross, put_vector, radius, scaled, unit, vector_of
from hitsieve.data.angles import wrapped
from hitsieve.data.units import GEV_PER_TESLA_MM
from hitsieve.fitting.helix import Q_OVER_P, SLOPE_U, SLOPE_V, STATE, Frame, U, V
from hitsieve.fitting.model import FitModel

NAMES = {True: ("d0", "z0", "phi", "eta", "q_over_pt"), False: ("x0", "y0", "tx", "ty", "q_over_p")}  # by `cylindrical`
PHI = 2

jitted(wrapped)


@jitted
def frame_of(point: Vector, direction: Vector) -> Frame:
    u = unit(cross((0.0, 0.0, 1.0) if radius(direction) > 0.1 else (0.0, 1.0, 0.0), direction))
    return Frame(point, direction, u, cross(direction, u))


@jitted
def start_of(model: FitModel, seed: np.ndarray, origin: Vector) -> tuple[Frame, float]:
    """Return the frame and q/p of parameters that count from `origin`."""
    if not model.cylindrical:
        return frame_of(
            along(origin, (seed[0], seed[1], model.z_ref), 1.0), scaled(unit((seed[2], seed[3], 1.0)), model.heading)
        ), seed[4]
    cos, sin = math.cos(seed[PHI]), math.sin(seed[PHI])
    direction = unit((cos, sin, math.sinh(seed[3])))
    point = along(origin, (-seed[0] * sin, seed[0] * cos, seed[1]), 1.0)
    return frame_of(point, direction), seed[4] * radius(direction)


@jitted
def moved(frame: Frame, state: tuple) -> tuple[Vector, Vector]:
    """Return the point and direction of a track with this state."""
    direction = along(along(frame.direction, frame.u, state[SLOPE_U]), frame.v, state[SLOPE_V])
    return along(along(frame.point, frame.u, state[U]), frame.v, state[V]), unit(direction)


@jitted(fuse=True)
def _on_plane(z_ref: float, point: Vector, direction: Vector, values: np.ndarray, jacobian: np.ndarray) -> float:
    tx, ty, ahead = direction[0] / direction[2], direction[1] / direction[2], point[2] - z_ref
    values[0], values[1], values[2], values[3] = point[0] - tx * ahead, point[1] - ty * ahead, tx, ty
    for change in jacobian[:STATE]:
        (dx, dy, dz), turn, bend = vector_of(change), vector_of(change[3:]), change[6]
        change[2], change[3] = (turn[0] - tx * turn[2]) / direction[2], (turn[1] - ty * turn[2]) / direction[2]
        change[0], change[1], change[4] = dx - tx * dz - ahead * change[2], dy - ty * dz - ahead * change[3], bend
    return ahead / direction[2]


@jitted(fuse=True)
def _at_perigee(bz: float, point: Vector, direction: Vector, values: np.ndarray, jacobian: np.ndarray) -> float:
    (x, y, z), sine, q_over_p, bending = point, radius(direction), values[4], -GEV_PER_TESLA_MM * bz
    cos, sin, rise, curvature = direction[0] / sine, direction[1] / sine, direction[2] / sine, bending * q_over_p / sine
    forward, across, square = x * cos + y * sin, y * cos - x * sin, x * x + y * y
    opposite, adjacent = forward * curvature, 1 + across * curvature
    turn, size = math.atan2(opposite, adjacent), math.sqrt(opposite * opposite + adjacent * adjacent)
    arc, d0 = turn / curvature if curvature else forward, (curvature * square + 2 * across) / (1 + size)
    values[0], values[1], values[PHI] = d0, z - arc * rise, wrapped(math.atan2(sin, cos) - turn)
    values[3], values[4] = math.asinh(rise), q_over_p / sine
    shortening = forward * (across + 2 / 3 * opposite * forward / adjacent) / size**2  # of the arc, by the curvature
    for change in jacobian[:STATE]:
        (dx, dy, dz), tilt, bend = vector_of(change), vector_of(change[3:]), change[6]
        d_phi, d_sine = (tilt[1] * cos - tilt[0] * sin) / sine, tilt[0] * cos + tilt[1] * sin
        d_rise, d_bend = (tilt[2] - rise * d_sine) / sine, (bend - values[4] * d_sine) / sine
        d_forward, d_across = dx * cos + dy * sin + across * d_phi, dy * cos - dx * sin - forward * d_phi
        d_arc = (adjacent * d_forward - opposite * d_across) / size**2
        change[0] = (adjacent * d_across + opposite * d_forward + bending * d_bend * (square - d0 * d0) / 2) / size
        change[1] = dz - (d_arc - bending * d_bend * shortening) * rise - arc * d_rise
        change[PHI] = d_phi - curvature * d_arc - bending * d_bend * forward / size**2
        change[3], change[4] = d_rise * sine, d_bend
    return arc / sine


@jitted(fuse=True)
def fill_parameters(
    model: FitModel, frame: Frame, state: tuple, bz: float, values: np.ndarray, jacobian: np.ndarray
) -> float:
    """Fill the five parameters of a state whose q/p is the whole one, and [state, parameter], their derivatives.

    `jacobian` has seven columns. Return the path from where the parameters hold to the frame.
    """
    point, direction = moved(frame, state)
    for entry in range(STATE):  # first as changes of the point, the direction and q/p
        axis = frame.v if entry & 1 else frame.u
        put_vector(jacobian[entry], scaled(axis, 1.0 * (entry < SLOPE_U)))
        put_vector(jacobian[entry, 3:], scaled(axis, 1.0 * (SLOPE_U <= entry < Q_OVER_P)))
        jacobian[entry, 6] = entry == Q_OVER_P
    values[4] = state[Q_OVER_P]
    if model.cylindrical:
        return _at_perigee(bz, point, direction, values, jacobian)
    return _on_plane(model.z_ref, point, direction, values, jacobian)
