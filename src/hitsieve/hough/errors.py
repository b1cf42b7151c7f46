"""A track's own uncertainties, from those of its sector's average track.

The filter did not use the track's chi2, which says how hard it scattered, nor where in the sector it lies.
Uncertainties change smoothly from sector to sector, and that trend is carried on within each.
"""

from contextlib import suppress

import numpy as np

from hitsieve.hough.calling import inlined
from hitsieve.hough.fit import FIRST_LANE, Fit, derivatives
from hitsieve.hough.layers import U

_MAX_TREND = 0.3  # in the log of an uncertainty, from a sector's middle to its edge


def _typical_errors(fit: Fit, sector: int, cylindrical: bool) -> np.ndarray:
    levers = derivatives(fit, sector, fit.centre[sector])
    levers[0, :, U] += cylindrical
    design = levers.reshape(len(levers), -1) / fit.scale[sector, :, None]
    lanes = slice(FIRST_LANE, FIRST_LANE + design.shape[1])
    information = design @ np.linalg.solve(fit.covariance[sector, lanes, lanes].astype(np.float64), design.T)
    return np.sqrt(abs(np.linalg.inv(information + 0.25 * np.eye(len(design))).diagonal())) / fit.scale[sector]


def trend_of(fit: Fit, cylindrical: bool) -> np.ndarray:
    """Return [sector, along, parameter]: how the log of an uncertainty changes along each parameter."""
    log_errors, trend = np.full(fit.low.shape, np.nan), np.zeros((*fit.low.shape, len(fit.splits)))
    for sector in np.flatnonzero(fit.slot_count).tolist():
        with suppress(np.linalg.LinAlgError):  # the sector then has no trend
            log_errors[sector] = np.log(_typical_errors(fit, sector, cylindrical))
    log_errors, middle = log_errors.reshape(*fit.splits, -1), ((fit.low + fit.high) / 2).reshape(*fit.splits, -1)
    for along in np.flatnonzero(fit.splits > 2):
        slope = np.gradient(log_errors, axis=along) / np.gradient(middle[..., along, None], axis=along)
        trend[:, along] = np.nan_to_num(slope).reshape(fit.low.shape)
    return trend


@inlined
def place_factor(fit: Fit, trend: np.ndarray, sector: int, parameters: np.ndarray, parameter: int) -> float:
    change = 0.0
    for along in range(len(fit.splits)):
        middle = (fit.low[sector, along] + fit.high[sector, along]) / 2
        change += (parameters[along] - middle) * trend[sector, along, parameter]
    return np.exp(min(max(change, -_MAX_TREND), _MAX_TREND))


@inlined
def scatter_factor(fit: Fit, chi2: float, ndf: int) -> float:
    return np.sqrt((fit.tails + chi2) / (fit.tails + max(ndf, 0) - 1))
