"""Fit vertices in space and time, with x and y counted from the beam.

Each track counts by its chance of being the vertex's, and less if it lies far out. So near to its perigee it is a
straight line, flown at the speed of light. The beam constrains x and y if enough vertices show its width.
"""

from typing import Any, NamedTuple

import numpy as np

from hitsieve.analysis.beam import NARROWEST, OFFSET, TILT, Perigees
from hitsieve.analysis.clustering import Shares
from hitsieve.analysis.solving import add_measurement, solve
from hitsieve.compiled.jit import jitted, kernel
from hitsieve.data.units import LIGHT_SPEED

_ENOUGH = 20  # vertices, to measure the beam's width and to pin its line, which has four parameters
_WIDTHS = np.geomspace(NARROWEST, 1, 24)  # mm
_CUT = 12.0  # the chi2 at which a track has half its weight
_LEAST_KNOWN = 0.1  # of the information on z or t, however unsure the origin of the tracks
_ROUNDS = 2


class Fit(NamedTuple):
    position: np.ndarray  # [vertex, x y z t]
    covariance: np.ndarray
    chi2: np.ndarray  # of each share


class _Prior(NamedTuple):
    """Where the beam puts each vertex, as [vertex, x y]."""

    place: np.ndarray
    variance: np.ndarray


def fit_vertices(perigees: Perigees, z: np.ndarray, t: np.ndarray, shares: Shares, width: float) -> Fit:
    """`width` is the beam's, as the tracks gave it. That of the vertices is surer."""
    position = np.zeros((len(z), 4))
    position[:, 2], position[:, 3] = z, t
    fit = Fit(position, np.zeros((len(z), 4, 4)), np.zeros(len(shares.track)))
    prior = _Prior(np.zeros((len(z), 2)), np.full((len(z), 2), OFFSET**2))
    _step(perigees, shares, prior, width, fit)
    prior = _beam_of(fit) if len(z) >= _ENOUGH else prior
    for _ in range(_ROUNDS):
        _step(perigees, shares, prior, 0.0, fit)
    return fit


def _beam_of(fit: Fit) -> _Prior:
    """Fit a line to the unconstrained vertices for each width, and weigh the widths by their restricted likelihood.

    Arrays are [width, x or y, vertex]. A collision counts once here, where the tracks' line counted each of its tracks.
    """
    place, z = fit.position[:, :2].T, fit.position[:, 2]
    variance = np.array([fit.covariance[:, 0, 0], fit.covariance[:, 1, 1]]) + _WIDTHS[:, None, None] ** 2
    weight = 1 / np.maximum(variance, place**2 / _CUT)
    total = weight.sum(axis=2, keepdims=True)
    lever = z - (weight * z).sum(axis=2, keepdims=True) / total
    moment = (weight * lever**2).sum(axis=2, keepdims=True) + 1 / TILT**2
    line = (weight * place).sum(axis=2, keepdims=True) / total
    line = line + lever * (weight * place * lever).sum(axis=2, keepdims=True) / moment
    cost = (weight * (place - line) ** 2 + np.log(variance)).sum(axis=(1, 2)) + np.log(total * moment).sum(axis=(1, 2))
    chance = _WIDTHS * np.exp((cost.min() - cost) / 2)
    spread = _WIDTHS[:, None, None] ** 2 + 1 / total + lever**2 / moment
    return _Prior(*(np.tensordot(chance / chance.sum(), each, 1).T.copy() for each in (line, spread)))


@kernel(allocates=True)
def _step(perigees: Perigees, shares: Shares, prior: _Prior, slack: float, fit: Fit) -> None:
    """Weigh the tracks at the vertices, which may be `slack` off in x and y, and move these. Then take the chi2."""
    count = len(fit.position)
    vectors, shift, doubt = np.zeros((count, 4)), np.zeros(4), np.zeros((count, 4))
    for k in range(count):
        for row in range(4):
            for column in range(4):
                fit.covariance[k, row, column] = (row == column) * 1e-12
        for row in range(2):
            fit.covariance[k, row, row] = 1 / prior.variance[k, row]
            vectors[k, row] = (prior.place[k, row] - fit.position[k, row]) / prior.variance[k, row]
    for share in range(len(shares.track)):
        i, k, chance = shares.track[share], shares.vertex[share], shares.chance[share]
        slopes, misses, variances = _measurements(perigees, i, fit.position[k])
        chi2 = 0.0
        for m in range(3):
            chi2 += misses[m] ** 2 / (variances[m] + slack**2 * (slopes[m][0] ** 2 + slopes[m][1] ** 2))
        weight = chance / (1 + (chi2 / _CUT) ** 4)
        for m in range(3):
            add_measurement(fit.covariance[k], vectors[k], slopes[m], misses[m], weight / variances[m])
        for m in (1, 2):
            doubt[k, m + 1] += weight * (1 - chance) * (misses[m] / variances[m]) ** 2
    for k in range(count):
        solve(fit.covariance[k], vectors[k], shift)
        for row in range(4):  # what is unsure about the tracks' origin is missing information (Louis, 1982)
            fit.position[k, row] += shift[row]
            fit.covariance[k, row, row] /= max(1 - doubt[k, row] * fit.covariance[k, row, row], _LEAST_KNOWN)
    for share in range(len(shares.track)):
        _, misses, variances = _measurements(perigees, shares.track[share], fit.position[shares.vertex[share]])
        fit.chi2[share] = misses[0] ** 2 / variances[0] + misses[1] ** 2 / variances[1] + misses[2] ** 2 / variances[2]


@jitted
def _measurements(perigees: Perigees, i: int, vertex: np.ndarray) -> tuple[Any, Any, Any]:
    """Return the slopes, misses and variances of three independent measurements: d, z given d, and t."""
    cos, sin, cot = perigees.cos[i], perigees.sin[i], perigees.cot[i]
    gain, delay = perigees.cov_dz[i] / perigees.var_d[i], np.sqrt(1 + cot**2) / LIGHT_SPEED
    along, miss = vertex[0] * cos + vertex[1] * sin, perigees.d[i] + vertex[0] * sin - vertex[1] * cos
    slopes = (
        (-sin, cos, 0.0, 0.0),
        (gain * sin - cot * cos, -gain * cos - cot * sin, 1.0, 0.0),
        (-delay * cos, -delay * sin, 0.0, 1.0),
    )
    misses = miss, perigees.z[i] + cot * along - vertex[2] - gain * miss, perigees.t[i] + delay * along - vertex[3]
    return slopes, misses, (perigees.var_d[i], perigees.var_z[i] - gain * perigees.cov_dz[i], perigees.var_t[i])
