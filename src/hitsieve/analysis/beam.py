"""An event's beam line, from its tracks, and the tracks as seen from that line.

A prompt track has d0 = -x sin(phi) + y cos(phi), where (x, y) is the beam at its z. The line is fitted to that by least
squares, in turn with the beam's width, which starts wide; tracks that lie far out lose their weight. The beam is round.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from hitsieve.analysis.solving import add_measurement, solve
from hitsieve.compiled.jit import kernel
from hitsieve.data import Tracks
from hitsieve.data.helix import perigee
from hitsieve.data.units import GEV_PER_TESLA_MM, LIGHT_SPEED

OFFSET = 5.0  # mm: how far from the axis the beam is expected. It matters only where the tracks say nothing
TILT = 0.005  # radians, likewise
NARROWEST = 0.01  # mm: tracks cannot tell a narrower beam from this
_CUT = 9.0  # the chi2 at which a track has half its weight
_ROUNDS = 16  # at most. The width falls by up to three times in each, from millimetres down
_SETTLED = 0.05  # the relative change in the square of the width that ends them
_EXACT = 1e-4  # mm: the error of a d0 that is fixed
UNTIMED = 1e3  # ns: the error of a time that is missing
_NAMES = ("d0", "z0", "phi", "eta", "t0")


class Beam(NamedTuple):
    line: np.ndarray  # x and y at z = 0, dx/dz, dy/dz
    covariance: np.ndarray
    width: float  # mm


class Perigees(NamedTuple):
    """Tracks at their closest approach to a line along z. `cot` is dz over the transverse path."""

    d: np.ndarray
    z: np.ndarray
    t: np.ndarray
    cos: np.ndarray
    sin: np.ndarray
    cot: np.ndarray
    var_d: np.ndarray
    cov_dz: np.ndarray
    var_z: np.ndarray
    var_t: np.ndarray


@np.errstate(invalid="ignore", divide="ignore")
def seen_from_beam(tracks: Tracks) -> tuple[Beam, Perigees]:
    """Return the beam, and each track's perigee to the beam's position at its own z."""
    d0, z0, phi, eta, t0 = (np.asarray(tracks.columns.get(name, np.zeros(len(tracks))), float) for name in _NAMES)
    cos, sin, cot = np.cos(phi), np.sin(phi), np.sinh(eta)
    covariance, names = tracks.covariance_matrices(), tracks.parameters

    def between(first: dict[str, np.ndarray | float], second: dict[str, np.ndarray | float]) -> np.ndarray:
        """Return the covariance of two sums of parameters, which have these factors."""
        terms = (
            first[one] * second[other] * covariance[:, names.index(one), names.index(other)]
            for one, other in product(first, second)
            if one in names and other in names
        )
        return sum(terms, np.zeros(len(tracks)))

    beam = Beam(np.zeros(4), np.zeros((4, 4)), 0.0)
    if "d0" in names:
        width = _fit_line(d0, z0, cos, sin, cot, between({"d0": 1}, {"d0": 1}), beam.line, beam.covariance)
        beam = beam._replace(width=width)
    near = z0 + cot * ((beam.line[0] + beam.line[2] * z0) * cos + (beam.line[1] + beam.line[3] * z0) * sin)
    x, y = beam.line[0] + beam.line[2] * near, beam.line[1] + beam.line[3] * near
    bending = np.nan_to_num(tracks.columns.get("bz", np.zeros(len(tracks))) * tracks.columns.get("q_over_pt", 0.0))
    moved, back = perigee(np.c_[-d0 * sin - x, d0 * cos - y, z0], phi, eta, -GEV_PER_TESLA_MM * bending)
    of_d = {"d0": 1.0, "phi": x * cos + y * sin}
    of_z = {"z0": 1.0, "phi": cot * (y * cos - x * sin), "eta": -back}
    var_t = between({"t0": 1}, {"t0": 1})
    timed = np.isfinite(t0) & (var_t > 0) & (var_t < UNTIMED**2)
    t = np.where(timed, t0 - back / LIGHT_SPEED, np.median(t0[timed]) if timed.any() else 0.0)
    errors = (
        between(of_d, of_d) + _EXACT**2,
        between(of_d, of_z),
        between(of_z, of_z),
        np.where(timed, var_t, UNTIMED**2),
    )
    return beam, Perigees(moved["d0"], moved["z0"], t, np.cos(moved["phi"]), np.sin(moved["phi"]), cot, *errors)


@kernel(allocates=True)
def _fit_line(
    d0: np.ndarray,
    z0: np.ndarray,
    cos: np.ndarray,
    sin: np.ndarray,
    cot: np.ndarray,
    variance: np.ndarray,
    line: np.ndarray,
    covariance: np.ndarray,
) -> float:
    """Fill in the line and its covariance, and return the width."""
    vector, spread = np.zeros(4), OFFSET**2
    for _ in range(_ROUNDS):
        for row in range(4):
            vector[row] = 0.0
            for column in range(4):
                covariance[row, column] = (row == column) / (OFFSET if row < 2 else TILT) ** 2
        excess, total = 0.0, 1e-300
        for i in range(len(d0)):
            if not 0 <= variance[i] < np.inf:
                continue
            z = z0[i] + cot[i] * ((line[0] + line[2] * z0[i]) * cos[i] + (line[1] + line[3] * z0[i]) * sin[i])
            miss = d0[i] + (line[0] + line[2] * z) * sin[i] - (line[1] + line[3] * z) * cos[i]
            precision = 1 / (variance[i] + spread)
            weight = precision / (1 + (miss**2 * precision / _CUT) ** 4)
            add_measurement(covariance, vector, (-sin[i], cos[i], -z * sin[i], z * cos[i]), d0[i], weight)
            excess += weight * precision * (miss**2 - variance[i])
            total += weight * precision
        solve(covariance, vector, line)
        before, spread = spread, max(excess / total, spread / 9, NARROWEST**2)
        if abs(spread - before) < _SETTLED * spread:
            break
    return np.sqrt(spread)
