"""Carry trajectories and their covariance to a cylinder about the z axis, or to a plane."""

from dataclasses import dataclass

import numpy as np

from hitsieve.analysis.trajectories import DIRECTION, POSITION, Q_OVER_P, Trajectories, dot
from hitsieve.support.errors import InputError

_LONGEST = 1e6  # mm: a track that needs a longer path does not arrive
_TOLERANCE = 1e-8  # mm
_MOST_STEPS = 100  # to a plane. A track takes about five, and one that grazes it thirty


@dataclass(frozen=True)
class Crossings:
    """A row per track, in their order. One that has not `reached` the surface is NaN.

    `position`, the unit `direction` and `momentum` are [track, xyz]; `momentum` is NaN where it was not measured.
    `covariance` is [track, 10, 10], of those three and the `path`, in that order.
    """

    reached: np.ndarray
    position: np.ndarray
    direction: np.ndarray
    momentum: np.ndarray
    path: np.ndarray
    covariance: np.ndarray

    def __len__(self) -> int:
        return len(self.reached)

    def __repr__(self) -> str:
        return f"Crossings({self.reached.sum()} of {len(self)} tracks)"


@np.errstate(invalid="ignore", divide="ignore")
def to_cylinder(trajectories: Trajectories, radius: float) -> Crossings:
    """A chord from the perigee ends at r^2 = d0^2 + (1 + curvature d0) chord^2."""
    if trajectories.z_ref is not None or trajectories.field[:, :2].any():
        raise InputError("a cylinder needs a collider's tracks and a field along z: give a plane")
    d0, _, _, eta, _ = trajectories.parameters.T
    curvature = trajectories.rotation(trajectories.start())[:, 2] * np.cosh(eta)
    chord = np.sqrt((radius**2 - d0**2) / (1 + curvature * d0))
    path = np.where(curvature == 0, chord, 2 * np.arcsin(curvature * chord / 2) / curvature) * np.cosh(eta)
    return _crossings(trajectories, path, trajectories.at(path)[:, POSITION] * [1, 1, 0])


@np.errstate(invalid="ignore", divide="ignore")
def to_plane(trajectories: Trajectories, point: np.ndarray, normal: np.ndarray) -> Crossings:
    """Find the first crossing. A collider's tracks go forward, and a telescope's whichever way the plane lies.

    The height above the plane is a line plus a sine of the path. A step is as long as it can be with no risk of passing
    the plane: to where the sine's envelope meets it, or the parabola with the sine's greatest curvature.
    """
    start = trajectories.start()
    up = np.where(dot(start[:, POSITION] - point, normal) < 0, -1, 1)[:, None] * normal
    sense = np.where((trajectories.z_ref is not None) & (dot(start[:, DIRECTION], up) > 0), -1, 1)
    rotation = trajectories.rotation(start)
    rate = np.linalg.norm(rotation, axis=1)
    axis = rotation / np.maximum(rate, 1e-100)[:, None]
    sinking = np.maximum(-sense * dot(axis, start[:, DIRECTION]) * dot(axis, up), 1e-100)
    bend = np.linalg.norm(np.cross(rotation, start[:, DIRECTION]), axis=1) * np.linalg.norm(np.cross(axis, up), axis=1)
    path, arrived, rows = np.zeros(len(start)), np.zeros(len(start), bool), np.arange(len(start))
    for _ in range(_MOST_STEPS):
        state = trajectories.take(rows).at(sense[rows] * path[rows])
        height, slope = dot(state[:, POSITION] - point, up[rows]), sense[rows] * dot(state[:, DIRECTION], up[rows])
        turning = dot(np.cross(rotation[rows], state[:, DIRECTION]), up[rows])
        to_envelope = (height + (turning - bend[rows]) / rate[rows] ** 2) / sinking[rows]
        to_parabola = 2 * height / (np.sqrt(slope**2 + 2 * bend[rows] * height) - slope)
        arrived[rows] = height < _TOLERANCE
        path[rows] += np.where(arrived[rows], 0, np.fmax(to_envelope, to_parabola))
        rows = rows[~arrived[rows] & (path[rows] < _LONGEST)]
        if not len(rows):
            break
    return _crossings(trajectories, np.where(arrived, sense * path, np.nan), up)


def _crossings(trajectories: Trajectories, path: np.ndarray, normal: np.ndarray) -> Crossings:
    """A track with other parameters takes another path to the surface, so the covariance lies within that."""
    reached = abs(path) < _LONGEST
    path = np.where(reached, path, np.nan)
    state, jacobian = trajectories.at(path), trajectories.jacobian(path)
    direction, q_over_p = state[:, DIRECTION], np.where(state[:, Q_OVER_P] == 0, np.nan, state[:, Q_OVER_P])[:, None]
    of_path = -normal[:, None] @ jacobian[:, POSITION] / dot(normal, direction)[:, None, None]
    of_position = jacobian[:, POSITION] + direction[..., None] * of_path
    of_direction = jacobian[:, DIRECTION] + np.cross(trajectories.rotation(state), direction)[..., None] * of_path
    of_size = -jacobian[:, Q_OVER_P] / q_over_p
    of_momentum = (of_direction + direction[..., None] * of_size[:, None]) / abs(q_over_p)[..., None]
    whole = np.concatenate([of_position, of_direction, of_momentum, of_path], axis=1)
    covariance = whole @ trajectories.covariance @ whole.mT
    return Crossings(reached, state[:, POSITION], direction, direction / abs(q_over_p), path, covariance)
