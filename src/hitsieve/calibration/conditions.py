"""What tracks say of the beam, the clocks and the resolutions."""

import numpy as np

from hitsieve.fitting.learning.clocks import learn_clocks
from hitsieve.fitting.learning.noise import improve_noise, sums_of
from hitsieve.fitting.learning.sample import FitSample, measured
from hitsieve.fitting.model import Beam, FitModel

_FOR_NOISE = 150_000  # hits
_STEPS = 5
_SIGNIFICANT = 4.0  # standard deviations
_NOTABLE = 1.2  # a ratio of variances
_CORE = 1.4826  # a Gaussian's width over its median deviation


def robust_fit(design: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the coefficients, and their errors."""
    core = np.ones(len(values), bool)
    for _ in range(6):
        covariance = np.linalg.pinv(design[core].T @ design[core], 1e-9)
        coefficients = covariance @ design[core].T @ values[core]
        apart = abs(values - design @ coefficients)
        core = apart <= 3 * _CORE * np.median(apart)
    return coefficients, _CORE * np.median(apart) * np.sqrt(covariance.diagonal())


def slope_of(beam: Beam) -> np.ndarray:
    spot = beam.covariance
    return spot[:2, 2] / spot[2, 2] * (spot[2, 2] > 1)


def expected_d0(beam: Beam, seeds: np.ndarray) -> np.ndarray:
    x, y = beam.centre[:2, None] + slope_of(beam)[:, None] * (seeds[:, 1] - beam.centre[2])
    return y * np.cos(seeds[:, 2]) - x * np.sin(seeds[:, 2])


def beam_from(before: Beam, seeds: np.ndarray) -> Beam:
    """Return a collider's beam. Its width across is below what tracks resolve, and stays as it was."""
    (d0, z0, phi), spot = seeds.T[:3], before.covariance.copy()
    middle = np.median(z0)
    length, across = _CORE * np.median(abs(z0 - middle)), np.c_[-np.sin(phi), np.cos(phi)]
    line, errors = robust_fit(np.c_[across, across * (z0 - middle)[:, None] * (length > 1)], d0)
    slope, old = slope_of(before), slope_of(before)
    slope = np.where(abs(line[2:] - slope) > _SIGNIFICANT * errors[2:], line[2:], slope)
    spot[:3, :3] += (
        np.outer([*slope, 1], [*slope, 1]) * max(length, 1e-3) ** 2 - np.outer([*old, 1], [*old, 1]) * spot[2, 2]
    )
    return Beam(np.array([*line[:2], middle, before.centre[3]]), spot + 1e-8 * np.eye(4))


def resolutions_from(fit: FitModel, sample: FitSample, given: np.ndarray) -> FitModel:
    """Return the fit with the tracks' own resolutions, where those clearly differ from the `given` variances."""
    tracks, trial = measured(fit, sample.thinned(_FOR_NOISE)), fit
    for _ in range(_STEPS):
        trial = improve_noise(trial, tracks, by_eta=False, material=False)._replace(modules=fit.modules)
    information = sums_of(trial, tracks).hits[..., 2].sum(1, keepdims=True) / 2
    change = np.log(trial.noise.variance / given).mean(1, keepdims=True)
    differs = (abs(change) > np.log(_NOTABLE)) & ((1 - np.exp(-abs(change))) ** 2 * information > _SIGNIFICANT**2)
    return fit._replace(noise=fit.noise._replace(variance=given * np.exp(change * differs)))


def clock_errors(fit: FitModel, sample: FitSample) -> np.ndarray:
    """Return by how much each surface is late. Collisions are taken to happen when the sample's did."""
    learned, t0, _ = learn_clocks(fit, sample.thinned(_FOR_NOISE))
    seen = learned.noise.time_sigma > 0
    own = (learned.noise.time_offset - fit.noise.time_offset) * seen
    return own - own[seen].mean() * seen + np.nanmedian(t0) - fit.beam.centre[3] if seen.any() else own


def time_resolutions(fit: FitModel, sample: FitSample) -> np.ndarray:
    learned, given = learn_clocks(fit, sample.thinned(_FOR_NOISE))[0].noise.time_sigma, fit.noise.time_sigma
    several = np.count_nonzero(given) > 2  # fewer cannot be told from the spread of the collisions
    return np.where(several & (given > 0) & (learned > _NOTABLE * given), learned, given)
