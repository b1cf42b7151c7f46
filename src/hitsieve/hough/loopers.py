"""One track for a particle that curls up inside the detector.

Each half turn passes the beam line again, and so looks like a track of its own: on the same circle, with the same
pitch, a whole number of turns further along z. Half turns that run inwards seem to have the other charge. The first is
the one nearest to the beam spot, of those that no other half turn meets at the beam line.

In a busy event unrelated tracks look alike by chance. Nothing is merged unless matches are clearly more than that.
"""

import math

import numpy as np

from hitsieve.compiled.jit import jitted, kernel
from hitsieve.data.angles import TWO_PI, wrapped
from hitsieve.data.units import GEV_PER_TESLA_MM
from hitsieve.fitting.fitter import Fitted
from hitsieve.fitting.model import FitModel

Z0, BEARING, ETA, RADIUS, PITCH = range(5)  # of a circle: its centre's bearing, and a radius with the charge's sign
_GATE = 8.0  # of the errors of a half turn's own fit: the way there scatters it several times as much
_MOST_TURNS = 12
_WIDEST_GATE = _GATE * math.sqrt(_MOST_TURNS)
_SLOWING = 0.03  # of the momentum in each turn, where tracks lose energy
_BEAM_SIGMAS = 3.5  # within which a track may have been born
_OVER_CHANCE = 3
_MET = 1e6  # added to a rank, in mm


@jitted
def _turns_between(circles: np.ndarray, errors: np.ndarray, one: int, other: int, slowing: float) -> int:
    """Return by how many turns two half turns of one particle are apart, or -1 if they are not of one."""
    first, second, radius = circles[one], circles[other], abs(circles[one, RADIUS])
    sign, pitch = math.copysign(1.0, first[RADIUS] * second[RADIUS]), first[PITCH]
    if abs(first[ETA] - sign * second[ETA]) > _WIDEST_GATE * min(errors[one, ETA], errors[other, ETA]):
        return -1
    turns = min(round(abs(second[Z0] - first[Z0]) / (pitch + 1e-9)), _MOST_TURNS)
    gate = _GATE * math.sqrt(max(turns, 1))
    angle, tilt = (
        gate * min(errors[one, BEARING], errors[other, BEARING]),
        gate * min(errors[one, ETA], errors[other, ETA]),
    )
    resized = gate * min(errors[one, RADIUS], errors[other, RADIUS]) + slowing * max(turns, 1)
    missed = abs(abs(second[Z0] - first[Z0]) - turns * pitch)
    alike = abs(wrapped(first[BEARING] - second[BEARING])) < angle and abs(first[ETA] - sign * second[ETA]) < tilt
    alike &= abs(abs(second[RADIUS]) / radius - 1) < resized and (turns > 0 or sign < 0)
    return turns if alike and missed < (turns + 0.2) * (TWO_PI * radius * tilt + resized * pitch) else -1


@kernel
def _mark_later(circles: np.ndarray, errors: np.ndarray, slowing: float, rank: np.ndarray, later: np.ndarray) -> None:
    """The circles are sorted by their bearing."""
    for marking in range(2):
        for one in range(len(circles)):
            furthest = circles[one, BEARING] + min(3 * _GATE * errors[one, BEARING], 0.5)
            for step in range(one + 1, one + len(circles)):
                other = step - len(circles) * (step >= len(circles))
                if circles[other, BEARING] + TWO_PI * (other < one) > furthest:
                    break
                turns = _turns_between(circles, errors, one, other, slowing)
                if marking and turns >= 0:
                    later[one if rank[one] > rank[other] else other] = True
                elif turns == 0:
                    rank[one], rank[other] = rank[one] % _MET + _MET, rank[other] % _MET + _MET


def _later(model: FitModel, circles: np.ndarray, errors: np.ndarray) -> np.ndarray:
    later, slowing = np.zeros(len(circles), bool), _SLOWING * (model.particle.energy_loss > 0)
    away, spot = abs(circles[:, Z0] - model.beam.centre[2]), _BEAM_SIGMAS * np.sqrt(model.beam.covariance[2, 2])
    _mark_later(circles, errors, slowing, away.copy(), later)
    return later & (away + spot > circles[:, PITCH] * (away < spot))  # else no earlier turn began in the beam spot


def _firsts(model: FitModel, fitted: Fitted, curvature: np.ndarray, curling: np.ndarray, length: float) -> np.ndarray:
    """Return a mask of one event's `curling` tracks."""
    kept, (_, z0, phi, eta, bend) = np.ones(len(curling), bool), fitted.values[curling, :5].T
    errors = np.sqrt(fitted.covariance[curling].diagonal(0, 1, 2))
    radius = 1 / curvature[curling]
    circles = np.c_[z0, wrapped(phi + np.copysign(np.pi / 2, radius)), eta, radius, TWO_PI * abs(np.sinh(eta) * radius)]
    own = np.flatnonzero(circles[:, PITCH] < length)
    own, errors = own[np.argsort(circles[own, BEARING])], np.c_[errors[:, 1:4], errors[:, 4] / abs(bend)]
    if (later := _later(model, circles[own], errors[own])).any():
        mixed = np.random.default_rng(0).permutation(own)
        unrelated = circles[mixed]
        unrelated[:, BEARING] = circles[own, BEARING]
        if later.sum() > _OVER_CHANCE * _later(model, unrelated, errors[mixed]).sum():
            kept[own] = ~later
    return kept


def first_turns(model: FitModel, fitted: Fitted, reach: tuple[float, float], event: np.ndarray) -> np.ndarray:
    """Return a mask of the tracks that are no later turn of another in their `event`.

    `reach` is the detector's radius and length.
    """
    kept, curvature = np.ones(len(fitted.bz), bool), -GEV_PER_TESLA_MM * fitted.bz * fitted.values[:, 4]
    curling = np.flatnonzero(abs(curvature) > 2 / reach[0])
    for each in np.flatnonzero(np.bincount(event[curling]) > 1):
        own = curling[event[curling] == each]
        kept[own] = _firsts(model, fitted, curvature, own, reach[1])
    return kept
