"""The track model: in each sector, a Gaussian for all of a track's coordinates, given its parameters.

    coordinate = mean(parameters) + depth * slope(parameters) + residual,      residuals ~ N(0, covariance)

`mean` and `slope` are polynomials. The covariance holds resolution, scattering and the polynomials' own error. Tracks
of a sector scatter unequally, so each has its own scale on the covariance, which makes the whole a Student's t.

All of a sector's quantities are vectors with the same components: first the parameters, then each slot's coordinates.
In a cylindrical frame parameter 0 is phi, and `mean` gives u less phi.
"""

from typing import NamedTuple

import numpy as np

from hitsieve.compiled.jit import jitted, kernel

MAX_PARAMETERS = FIRST_COORDINATE = 8
PADDING = 8  # the number of components is a multiple of this
MAX_SLOTS = 60  # a track's slots are bits of one word
MAX_POWER = 3
PRIOR_BINS = 32
COVERAGE_BINS = 64


class TrackModel(NamedTuple):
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
    mean: np.ndarray  # [sector, term, component]
    slope: np.ndarray  # [sector, leading term, component]
    covariance: np.ndarray  # [sector, component, component]
    coverage: np.ndarray  # [layer, COVERAGE_BINS]: the fraction that has sensors, along v or a lone u
    efficiency: np.ndarray  # [sector, slot]: the chance of a hit from a track that crosses a sensor
    survival: np.ndarray  # the chance that a track aimed at the layer exists there
    log_start: np.ndarray  # log of the chance that a hit is its track's first
    log_stop: np.ndarray  # or its last
    overlap_rate: np.ndarray  # the chance of a further hit in the layer, where modules overlap
    overlap_gap: np.ndarray  # [layer]: the least difference in depth between two hits of one track, which may be 0
    overlap_sigma: np.ndarray  # [sector, slot, (u, v)]: that hit's distance from the first


def monomials(powers: np.ndarray, scaled: np.ndarray) -> np.ndarray:
    """Return [..., term] for scaled parameters [..., parameter]."""
    terms = np.ones((*scaled.shape[:-1], len(powers)))
    for parameter, exponents in enumerate(powers.T):
        if exponents.any():
            value = scaled[..., parameter]
            terms *= np.stack([np.ones_like(value), value, value * value, value * value * value], -1)[..., exponents]
    return terms


def terms_at(track_model: TrackModel, sector: int | np.ndarray, parameters: np.ndarray, count: int) -> np.ndarray:
    """Return the first `count` terms of a sector's polynomials."""
    return monomials(track_model.powers[:count], (parameters - track_model.centre[sector]) * track_model.scale[sector])


def _by_slot(track_model: TrackModel, sector: int, components: np.ndarray) -> np.ndarray:
    slots = track_model.slot_count[sector]
    used = components[..., FIRST_COORDINATE : FIRST_COORDINATE + slots * track_model.dimensions]
    return used.reshape(*components.shape[:-1], slots, track_model.dimensions)


def evaluate(track_model: TrackModel, table: np.ndarray, sector: int, parameters: np.ndarray) -> np.ndarray:
    """Return `fit.mean` or `fit.slope` at parameters [..., parameter], as [..., slot, coordinate]."""
    return _by_slot(track_model, sector, terms_at(track_model, sector, parameters, table.shape[1]) @ table[sector])


def derivatives(track_model: TrackModel, sector: int, parameters: np.ndarray) -> np.ndarray:
    """Return the mean's derivatives as [..., parameter, slot, coordinate]."""
    steps = np.diag(0.01 / track_model.scale[sector])
    points = parameters[..., None, :]
    ahead, behind = (evaluate(track_model, track_model.mean, sector, points + sign * steps) for sign in (1, -1))
    return (ahead - behind) / (2 * steps.diagonal()[:, None, None])


@jitted
def sector_at(track_model: TrackModel, parameters: np.ndarray) -> int:
    """Return the sector nearest to a track."""
    sector = 0
    for parameter, splits in enumerate(track_model.splits):
        place = 0
        for edge in range(1, splits):
            place += parameters[parameter] >= track_model.edges[parameter, edge]
        sector = sector * splits + place
    return sector


@kernel(allocates=True)
def sector_of(track_model: TrackModel, parameters: np.ndarray) -> np.ndarray:
    """The same for each row of parameters."""
    sectors = np.empty(len(parameters), np.int64)
    for row in range(len(parameters)):
        sectors[row] = sector_at(track_model, parameters[row])
    return sectors


@jitted
def component_of(track_model: TrackModel, slot: int) -> int:
    """Return the first of a slot's components."""
    return FIRST_COORDINATE + slot * track_model.dimensions


@jitted
def components_in(track_model: TrackModel, sector: int) -> int:
    return (component_of(track_model, track_model.slot_count[sector]) + PADDING - 1) & -PADDING
