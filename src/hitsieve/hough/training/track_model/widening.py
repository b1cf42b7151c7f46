"""Widening a track model for what its sample lacks.

A track that misses the beam by d0, or an electron that radiates, has the hits of one of the sample's, each moved a
known way. So either adds to a sector's covariance, and needs no tracks of its own.
"""

from dataclasses import replace

import numpy as np

from hitsieve.hough.model.contents import Family
from hitsieve.hough.model.layers import Layers, U, V
from hitsieve.hough.model.track_model import FIRST_COORDINATE, component_of, derivatives, evaluate

_DRAWN = 24  # tracks of a sector, over which those ways are averaged
_APART = 0.7  # of a strip's variance, that is added as its own
_STEEPEST = 1.2  # rad between a track's first direction and its hit's
_IMPACT_SIGMAS = 2.5  # at which the largest d0 lies
_RADIATED, _MOST_RADIATED = 0.2, 0.018  # the change of q/pT in a layer, relative and in 1/GeV: more would cost too much
_STRAIGHT = 0.04  # 1/GeV, below which no radiation is allowed for, so that the tracks of a jet stay apart


def _moves(layers: Layers, family: Family, sector: int, impact: float, radiating: bool) -> np.ndarray:
    """Return [track, cause, slot, coordinate], each for one standard deviation."""
    track_model, names = family.track_model, family.parameters
    low, high = track_model.low[sector], track_model.high[sector]
    tracks = np.random.default_rng(0).triangular(0, 0.5, 1, (_DRAWN, len(low))) * (high - low) + low
    places = evaluate(track_model, track_model.mean, sector, tracks)
    layer, moves = (
        track_model.slot_layer[sector, : places.shape[1]],
        np.zeros((_DRAWN, 1 + places.shape[1], *places.shape[1:])),
    )
    eta = tracks[:, names.index("eta"), None] if "eta" in names else family.fixed.get("eta", 0.0)
    bearing, barrel = places[..., U].clip(-_STEEPEST, _STEEPEST), layers.barrel[layer]
    radius = np.where(
        barrel, layers.middle[layer], places[..., V].clip(layers.low[layer, V], layers.high[layer, V])
    ).clip(2)
    moves[:, 0, :, U] = np.where(barrel, np.cos(2 * bearing) / np.cos(bearing), np.cos(bearing)) / radius
    moves[:, 0, :, V] = np.where(barrel, -np.tan(bearing) * np.sinh(eta), np.sin(bearing))
    moves[:, 0] *= impact / _IMPACT_SIGMAS
    if "q_over_pt" in names and radiating:
        bend = names.index("q_over_pt")
        change = np.clip(_RADIATED * (abs(tracks[:, bend]) - _STRAIGHT), 0, _MOST_RADIATED)[:, None]
        beyond = (1 - radius[:, :, None] / radius[:, None]).clip(0) ** 2
        moves[:, 1:, :, U] = (change * derivatives(track_model, sector, tracks)[:, bend, :, U])[:, None] * beyond
    return moves


def widened(layers: Layers, family: Family, impact: float, radiating: bool = True) -> Family:
    """Return a family from the beam line that also holds tracks with a d0 up to `impact` mm, and radiating ones."""
    covariance = family.track_model.covariance.copy()
    for sector in np.flatnonzero(family.track_model.slot_count).tolist():
        moves = _moves(layers, family, sector, impact, radiating)
        moves = moves.reshape(-1, moves[0, 0].size)
        used = slice(FIRST_COORDINATE, FIRST_COORDINATE + moves.shape[1])
        covariance[sector, used, used] += moves.T @ moves / _DRAWN * (1 + 1e-6 * np.eye(moves.shape[1]))
    return replace(family, track_model=family.track_model._replace(covariance=covariance))


def with_strips_apart(family: Family, coarse: np.ndarray) -> Family:
    """Loosen the tie between the `coarse` layers, whose hits are the centres of long strips.

    The two sides of a stereo layer nearly always give the same centre, and a regression takes the rest for outliers.
    """
    track_model = family.track_model
    covariance, slots = track_model.covariance.copy(), np.arange(track_model.slot_layer.shape[1])
    for sector, slot in np.argwhere(coarse[track_model.slot_layer] & (slots < track_model.slot_count[:, None])):
        own = slice(first := component_of(track_model, slot), first + V + 1)
        along = covariance[sector, own, first + V]
        covariance[sector, own, own] += _APART * np.outer(along, along) / along[V]
    return replace(family, track_model=track_model._replace(covariance=covariance))
