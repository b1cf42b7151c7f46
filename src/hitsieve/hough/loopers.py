"""One track for a particle that curls up inside the detector.

Each half turn passes the beam line again, and so looks like a track of its own: on the same circle, with the same
pitch, a whole number of turns further along z. Half turns that run inwards seem to have the other charge.
"""

import math

import numpy as np

from hitsieve.compiled.jit import kernel
from hitsieve.data.angles import TWO_PI, wrapped
from hitsieve.data.units import GEV_PER_TESLA_MM
from hitsieve.fitting.fitter import Fitted
from hitsieve.fitting.model import FitModel

_GATE = 12.0  # of the errors of the half turn that was fitted: the way there scatters it several times as much
_MOST_TURNS = 12
_SLOWING = 0.03  # of the momentum, in each turn


@kernel(allocates=True)
def _later_turns(
    values: np.ndarray, errors: np.ndarray, radius: np.ndarray, bearing: np.ndarray, rank: np.ndarray
) -> np.ndarray:
    """Tracks are sorted by the `bearing` of their circles' centres. Of two that match, the higher `rank` is later."""
    later, count = np.zeros(len(radius), np.bool_), len(radius)
    for one in range(count):
        for step in range(1, count):
            other = (one + step) % count
            angle = _GATE * math.hypot(errors[one, 2], errors[other, 2])
            apart = (bearing[other] - bearing[one]) % TWO_PI
            if apart > min(3 * _GATE * errors[one, 2], 0.5):
                break
            first, second = (one, other) if rank[one] < rank[other] else (other, one)
            sign = math.copysign(1.0, values[first, 4] * values[second, 4])
            tilt, pitch = (
                _GATE * math.hypot(errors[one, 3], errors[other, 3]),
                TWO_PI * radius[first] * math.sinh(values[first, 3]),
            )
            turns = min(max(round(abs((values[second, 1] - values[first, 1]) / (pitch + 1e-9))), 1), _MOST_TURNS)
            missed = abs(abs(values[second, 1] - values[first, 1]) - turns * abs(pitch))
            resized = _GATE * errors[first, 4] / abs(values[first, 4]) + _SLOWING * turns
            alike = apart < angle and abs(values[first, 3] - sign * values[second, 3]) < tilt
            alike &= abs(radius[second] / radius[first] - 1) < resized
            later[second] |= alike and missed < turns * (TWO_PI * radius[first] * tilt + resized * abs(pitch))
    return later


def first_turns(model: FitModel, fitted: Fitted, reach: tuple[float, float]) -> np.ndarray:
    """Return a mask of the tracks that are no later turn of another. `reach` is the detector's radius and length."""
    kept, values = np.ones(len(fitted.bz), bool), fitted.values
    curvature = -GEV_PER_TESLA_MM * fitted.bz * values[:, 4]
    curling = np.flatnonzero(abs(curvature) > np.maximum(2 / reach[0], TWO_PI * abs(np.sinh(values[:, 3])) / reach[1]))
    if len(curling) > 1:
        bearing = wrapped(values[curling, 2] + np.copysign(np.pi / 2, curvature[curling]))
        curling, bearing = curling[np.argsort(bearing)], np.sort(bearing)
        errors, rank = (
            np.sqrt(fitted.covariance[curling].diagonal(0, 1, 2)),
            abs(values[curling, 1] - model.beam.centre[2]),
        )
        kept[curling] = ~_later_turns(values[curling], errors.copy(), 1 / abs(curvature[curling]), bearing, rank)
    return kept
