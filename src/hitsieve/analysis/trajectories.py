"""Tracks as helices in a uniform field, with no material.

A track's state is its position, its unit direction and q/p. It starts at the perigee or, in a telescope, at `z_ref`.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hitsieve.data import Tracks
from hitsieve.data.units import GEV_PER_TESLA_MM
from hitsieve.support.errors import InputError

Field = float | Sequence[float] | None
POSITION, DIRECTION, Q_OVER_P = slice(0, 3), slice(3, 6), 6  # in a state
_FAILED = 2  # the least `fit_status` of a failed fit
_COLLIDER, _TELESCOPE = ("d0", "z0", "phi", "eta", "q_over_pt"), ("x0", "y0", "tx", "ty", "q_over_p")
_STEPS = (1e-3, 1e-3, 1e-6, 1e-6, 1e-6)  # of the parameters, for derivatives that are good to about 1e-8


class Trajectories(NamedTuple):
    parameters: np.ndarray  # [track, 5]; NaN for a failed fit, and the last is 0 where it was not measured
    covariance: np.ndarray
    field: np.ndarray  # [track, 3]
    z_ref: np.ndarray | None  # of a telescope's tracks

    def take(self, rows: np.ndarray) -> "Trajectories":
        z_ref = None if self.z_ref is None else self.z_ref[rows]
        return Trajectories(self.parameters[rows], self.covariance[rows], self.field[rows], z_ref)

    def start(self) -> np.ndarray:
        if self.z_ref is None:
            d0, z0, phi, eta, q_over_pt = self.parameters.T
            cos, sin, sine = np.cos(phi), np.sin(phi), 1 / np.cosh(eta)
            return np.column_stack([-d0 * sin, d0 * cos, z0, cos * sine, sin * sine, np.tanh(eta), q_over_pt * sine])
        x0, y0, tx, ty, q_over_p = self.parameters.T
        cosine = 1 / np.sqrt(1 + tx**2 + ty**2)
        return np.column_stack([x0, y0, self.z_ref, tx * cosine, ty * cosine, cosine, q_over_p])

    def rotation(self, state: np.ndarray) -> np.ndarray:
        """Return the axis about which the direction turns, times the angle in a mm."""
        return -GEV_PER_TESLA_MM * state[:, Q_OVER_P, None] * self.field

    def at(self, path: np.ndarray) -> np.ndarray:
        """Return the states after these paths, by Rodrigues's formula and its integral."""
        state, path = self.start(), path[:, None]
        turn = self.rotation(state) * path
        once = np.cross(turn, state[:, DIRECTION])
        twice, angle = np.cross(turn, once), np.maximum(np.linalg.norm(turn, axis=1, keepdims=True), 1e-100)
        first, second = np.sin(angle) / angle, 2 * (np.sin(angle / 2) / angle) ** 2
        third = np.where(angle < 1e-4, 1 / 6, (1 - first) / angle**2)
        state[:, POSITION] += path * (state[:, DIRECTION] + second * once + third * twice)
        state[:, DIRECTION] += first * once + second * twice
        return state

    def jacobian(self, path: np.ndarray) -> np.ndarray:
        """Return [track, state, parameter], at a fixed path."""

        def moved(step: np.ndarray) -> np.ndarray:
            return self._replace(parameters=self.parameters + step).at(path)

        return np.stack([(moved(step) - moved(-step)) / (2 * step.sum()) for step in np.diag(_STEPS)], axis=-1)


def dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return (first * second).sum(axis=-1)


def is_telescope(tracks: Tracks) -> bool:
    return "tx" in tracks.columns


def has_failed(tracks: Tracks) -> np.ndarray:
    return tracks.columns.get("fit_status", np.zeros(len(tracks))) >= _FAILED


def vector_of(name: str, value: object, size: int = 3) -> np.ndarray:
    """Return an argument as so many finite numbers."""
    try:
        vector = np.array(value, float).reshape(size)
    except (TypeError, ValueError):
        vector = np.full(size, np.nan)
    if not np.isfinite(vector).all():
        raise InputError(f"{name}={value!r}: give {'a finite number' if size == 1 else f'{size} finite numbers'}")
    return vector


def trajectories_of(tracks: Tracks, field: Field) -> Trajectories:
    """`field` is along z, or a vector. A track with no d0 is tied to the z axis."""
    telescope = is_telescope(tracks)
    names, needed = (_TELESCOPE, ("x0", "tx", "z_ref")) if telescope else (_COLLIDER, ("z0", "phi", "eta"))
    if len(tracks) and (missing := [name for name in needed if name not in tracks.columns]):
        raise InputError(f"the tracks have no {', '.join(missing)}: add that, or find them again with this hitsieve")
    parameters = np.column_stack([tracks.columns.get(name, np.zeros(len(tracks))) for name in names]).astype(float)
    parameters[has_failed(tracks) | ~np.isfinite(parameters).all(axis=1)] = np.nan
    fitted = tracks.parameters
    places = [fitted.index(name) if name in fitted else len(fitted) for name in names]
    covariance = np.pad(tracks.covariance_matrices(), [(0, 0), (0, 1), (0, 1)])[:, places][:, :, places]
    z_ref = tracks.columns.get("z_ref", np.zeros(0)) if telescope else None
    return Trajectories(parameters, covariance, _field_of(tracks, field, names[4]), z_ref)


def _field_of(tracks: Tracks, given: Field, momentum: str) -> np.ndarray:
    field, telescope = np.zeros((len(tracks), 3)), is_telescope(tracks)
    if given is None:
        field[:, 2] = 0 if telescope else tracks.columns.get("bz", 0)
        bends = any(np.nan_to_num(tracks.columns.get(name, 0)).any() for name in ("q_over_pt", "q_over_p"))
        if bends and not np.nan_to_num(field).any():
            example = "field=(0, 1.5, 0), or field=0 beyond the magnet" if telescope else "field=2"
            raise InputError(f"the tracks bend, and do not say in what field: give it in tesla, as in {example}")
    elif isinstance(given, Sequence) or np.ndim(given):
        field[:] = vector_of("field", given)
    elif telescope and given != 0:
        raise InputError(f"field={given} would be along z: give a telescope's as (bx, by, bz)")
    else:
        field[:, 2] = vector_of("field", given, 1)
    if np.nan_to_num(field).any() and momentum not in tracks.columns:
        raise InputError(
            f"the tracks have no {momentum}, so their path in a field is unknown: field=0 takes it straight"
        )
    return field
