"""A track's own uncertainties, from those of its sector's average track.

The filter did not use the track's chi2, which says how hard it scattered, nor where in the sector it lies.
Uncertainties change smoothly from sector to sector, and that trend is carried on within each.
"""

from contextlib import suppress

import numpy as np

from hitsieve.compiled.jit import jitted
from hitsieve.hough.model.layers import U
from hitsieve.hough.model.track_model import FIRST_COORDINATE, TrackModel, derivatives

_MAX_TREND = 0.3  # in the log of an uncertainty, from a sector's middle to its edge


def _typical_errors(track_model: TrackModel, sector: int, cylindrical: bool) -> np.ndarray:
    levers = derivatives(track_model, sector, track_model.centre[sector])
    levers[0, :, U] += cylindrical
    design = levers.reshape(len(levers), -1) / track_model.scale[sector, :, None]
    components = slice(FIRST_COORDINATE, FIRST_COORDINATE + design.shape[1])
    covariance = track_model.covariance[sector, components, components].astype(np.float64)
    information = design @ np.linalg.solve(covariance, design.T)
    return np.sqrt(abs(np.linalg.inv(information + 0.25 * np.eye(len(design))).diagonal())) / track_model.scale[sector]


def trend_of(track_model: TrackModel, cylindrical: bool) -> np.ndarray:
    """Return [sector, along, parameter]: how the log of an uncertainty changes along each parameter."""
    log_errors = np.full(track_model.low.shape, np.nan)
    trend = np.zeros((*track_model.low.shape, len(track_model.splits)))
    for sector in np.flatnonzero(track_model.slot_count).tolist():
        with suppress(np.linalg.LinAlgError):  # the sector then has no trend
            log_errors[sector] = np.log(_typical_errors(track_model, sector, cylindrical))
    log_errors = log_errors.reshape(*track_model.splits, -1)
    middle = ((track_model.low + track_model.high) / 2).reshape(log_errors.shape)
    for along in np.flatnonzero(track_model.splits > 2):
        slope = np.gradient(log_errors, axis=along) / np.gradient(middle[..., along, None], axis=along)
        trend[:, along] = np.nan_to_num(slope).reshape(track_model.low.shape)
    return trend


@jitted
def place_factor(
    track_model: TrackModel, trend: np.ndarray, sector: int, parameters: np.ndarray, parameter: int
) -> float:
    change = 0.0
    for along in range(len(track_model.splits)):
        middle = (track_model.low[sector, along] + track_model.high[sector, along]) / 2
        change += (parameters[along] - middle) * trend[sector, along, parameter]
    return np.exp(min(max(change, -_MAX_TREND), _MAX_TREND))


@jitted
def scatter_factor(track_model: TrackModel, chi2: float, ndf: int) -> float:
    return np.sqrt((track_model.tails + chi2) / (track_model.tails + max(ndf, 0) - 1))
