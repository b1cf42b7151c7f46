"""The learned fit: in each sector, a Gaussian for all of a track's coordinates, given its parameters.

    coordinate = mean(parameters) + depth * slope(parameters) + residual,      residuals ~ N(0, covariance)

`mean` and `slope` are polynomials. The covariance holds resolution, scattering and the polynomials' own error. Tracks
of a sector scatter unequally, so each has its own scale on the covariance, which makes the whole a Student's t.

All of a sector's quantities are rows of lanes: first the parameters, then each slot's coordinates. In a cylindrical
frame parameter 0 is phi, and `mean` gives u less phi.
"""

from typing import NamedTuple

import numpy as np

from hitsieve.hough.lanes import LANES

FIRST_LANE = LANES  # of the coordinates
MAX_PARAMETERS = LANES
MAX_SLOTS = 60  # a track's slots are bits of one word
MAX_POWER = 3
PRIOR_BINS = 32
COVERAGE_BINS = 64


class Fit(NamedTuple):
    dimensions: int
    tails: float  # the t distribution's degrees of freedom
    edges: np.ndarray  # [parameter, edge] of the sectors, padded with the last
    splits: np.ndarray  # sectors along each parameter; the last parameter runs fastest
    log_prior: np.ndarray  # [parameter, PRIOR_BINS]: the sample's density between the first edge and the last
    powers: np.ndarray  # [term, parameter]
    low: np.ndarray  # [sector, parameter]: the sector's box
    high: np.ndarray
    centre: np.ndarray  # the polynomials are in (parameter - centre) * scale
    scale: np.ndarray
    slot_count: np.ndarray  # 0 where the sample left a sector empty
    slot_layer: np.ndarray  # [sector, slot]
    layer_slot: np.ndarray  # [sector, layer], or -1
    mean: np.ndarray  # [sector, term, lane]
    slope: np.ndarray  # [sector, leading term, lane]
    covariance: np.ndarray  # [sector, lane, lane]
    coverage: np.ndarray  # [layer, COVERAGE_BINS]: the fraction that has sensors, along v or a lone u
    efficiency: np.ndarray  # [sector, slot]: the chance of a hit from a track that crosses a sensor
    reach: np.ndarray  # the chance that a track aimed at the layer exists there
    log_start: np.ndarray  # log of the chance that a hit is its track's first
    log_stop: np.ndarray  # or its last
    twin_rate: np.ndarray  # the chance of a further hit in the layer, where modules overlap
    twin_gap: np.ndarray  # [layer]: the least difference in depth between two hits of one track, which may be 0
    twin_sigma: np.ndarray  # [sector, slot, (u, v)]: that hit's distance from the first


def monomials(powers: np.ndarray, scaled: np.ndarray) -> np.ndarray:
    """Return [..., term] for scaled parameters [..., parameter]."""
    terms = np.ones((*scaled.shape[:-1], len(powers)))
    for parameter, exponents in enumerate(powers.T):
        if exponents.any():
            value = scaled[..., parameter]
            terms *= np.stack([np.ones_like(value), value, value * value, value * value * value], -1)[..., exponents]
    return terms


def _by_slot(fit: Fit, sector: int, lanes: np.ndarray) -> np.ndarray:
    slots = fit.slot_count[sector]
    used = lanes[..., FIRST_LANE : FIRST_LANE + slots * fit.dimensions]
    return used.reshape(*lanes.shape[:-1], slots, fit.dimensions)


def evaluate(fit: Fit, table: np.ndarray, sector: int, parameters: np.ndarray) -> np.ndarray:
    """Return `fit.mean` or `fit.slope` at parameters [..., parameter], as [..., slot, coordinate]."""
    scaled = (parameters - fit.centre[sector]) * fit.scale[sector]
    return _by_slot(fit, sector, monomials(fit.powers[: table.shape[1]], scaled) @ table[sector])


def derivatives(fit: Fit, sector: int, parameters: np.ndarray) -> np.ndarray:
    """Return the mean's derivatives as [..., parameter, slot, coordinate]."""
    steps = np.diag(0.01 / fit.scale[sector])
    ahead, behind = (evaluate(fit, fit.mean, sector, parameters[..., None, :] + sign * steps) for sign in (1, -1))
    return (ahead - behind) / (2 * steps.diagonal()[:, None, None])


def sector_of(fit: Fit, parameters: np.ndarray) -> np.ndarray:
    """Return the sector nearest to each row of parameters."""
    places = [
        np.searchsorted(edges[1:splits], values, "right")
        for edges, splits, values in zip(fit.edges, fit.splits, parameters.T, strict=True)
    ]
    return np.ravel_multi_index(places, tuple(fit.splits))
