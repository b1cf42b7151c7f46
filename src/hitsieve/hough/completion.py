"""Picking up a fitted track's hits on the layers that the finder did not search.

A helix says roughly where the track crosses each. The final fit, given those places as hits of no weight, says exactly
where, and how surely. The nearest hit within that is taken.
"""

from typing import NamedTuple

import numpy as np

from hitsieve.compiled.jit import kernel
from hitsieve.compiled.structs import by_address
from hitsieve.compiled.vectors import along, cross, dot, vector_of
from hitsieve.data import Hits
from hitsieve.data.units import GEV_PER_TESLA_MM
from hitsieve.fitting.fitter import Fitted, Fitter, Seeds
from hitsieve.fitting.measuring import Measurements
from hitsieve.hough.hits.grid import ANY_TIME, Grid, Window, collect
from hitsieve.hough.hits.local import to_local
from hitsieve.hough.hits.sorting import build_grid
from hitsieve.hough.model.layers import DEPTH, Coordinates, Layers, U, V

_GATE = 4.0  # standard deviations
_LEAST_COSINE = 0.2  # of incidence, which bounds how far a layer's depth can move a hit


class Crossings(NamedTuple):
    track: np.ndarray
    key: np.ndarray  # a row of the layers' keys
    point: np.ndarray  # [crossing, (x, y, z)]
    frames: np.ndarray  # [crossing, (u, v, the track's direction), 3]
    sigma: np.ndarray  # [crossing, (u, v)]: of a hit there about the point


def _rough_points(layers: Layers, layer: np.ndarray, fitter: Fitter, fitted: Fitted) -> np.ndarray:
    """Return [track, layer, (x, y, z)], with NaN where a track does not get there."""
    middle, (first, second, phi, eta, bend) = layers.middle[layer], fitted.values.T[:5, :, None]
    if not layers.cylindrical:
        (level, by_u, by_v), (cos, sin) = layers.tilt[layer].T, layers.turn[layer].T
        by_x, by_y = by_u * cos - by_v * sin, by_u * sin + by_v * cos
        ahead = (middle + level + by_x * first + by_y * second - fitter.model.z_ref) / (1 - by_x * phi - by_y * eta)
        return np.stack([first + phi * ahead, second + eta * ahead, fitter.model.z_ref + ahead], -1)
    curvature, start = -GEV_PER_TESLA_MM * fitted.bz[:, None] * bend + 1e-12, 1j * first * np.exp(1j * phi)
    near = ((start - complex(*layers.origin)) * np.exp(-1j * phi)).imag
    chord = np.sqrt((middle**2 - near**2) / (1 + curvature * near))
    arc = np.where(
        layers.barrel[layer], 2 * np.arcsin(curvature * chord / 2) / curvature, (middle - second) / np.sinh(eta)
    )
    arc = np.where((arc > 0) & (abs(arc * curvature) < np.pi), arc, np.nan)
    place = start + arc * np.sinc(arc * curvature / (2 * np.pi)) * np.exp(1j * (phi + arc * curvature / 2))
    return np.stack([place.real, place.imag, second + arc * np.sinh(eta)], -1)


def _as_hits(layers: Layers, key: np.ndarray, point: np.ndarray) -> Hits:
    x, y, z = point.T
    return Hits(x, y, z, layers.keys[key, 1], volume_id=layers.keys[key, 0])


def with_hits(tracks: Measurements, kept: np.ndarray, track: np.ndarray, rows: np.ndarray) -> Measurements:
    """Return the tracks' kept hits, with these rows added to these tracks."""
    owner = np.concatenate([np.repeat(np.arange(len(tracks.offsets) - 1), np.diff(tracks.offsets))[kept], track])
    offsets = np.concatenate([[0], np.bincount(owner, minlength=len(tracks.offsets) - 1).cumsum()])
    return Measurements.empty(offsets, np.concatenate([tracks.row[kept], rows])[np.argsort(owner, kind="stable")])


def crossings(
    layers: Layers, keys: np.ndarray, fitter: Fitter, hits: Hits, tracks: Measurements, fitted: Fitted
) -> Crossings:
    """Return where tracks cross the layers of these rows of the keys."""
    with np.errstate(all="ignore"):
        rough = _rough_points(layers, layers.key_layer[keys], fitter, fitted)
    track, place = np.nonzero(np.isfinite(rough).all(-1))
    key, rough, places = keys[place], rough[track, place], Coordinates(("x", "y"), layers.cylindrical)
    inside = to_local(layers, places, _as_hits(layers, key, rough)).layer >= 0
    track, key, rough = track[inside], key[inside], rough[inside]
    added = {
        "x": rough[:, 0],
        "y": rough[:, 1],
        "z": rough[:, 2],
        "volume_id": layers.keys[key, 0],
        "layer_id": layers.keys[key, 1],
    }
    blank = {"module_id": np.full(len(key), -1), "t": np.full(len(key), np.nan)}
    columns = {
        name: np.concatenate([own, more])
        for name, more in (added | blank).items()
        if (own := getattr(hits, name)) is not None
    }
    both = with_hits(tracks, fitted.kept, track, len(hits) + np.arange(len(key)))
    seeds = Seeds(fitted.values[:, :5].copy(), np.zeros(3), np.zeros(len(fitted.values), bool))
    passive = np.arange(len(hits) + len(key)) >= len(hits)
    exact = fitter(hits.changed(**columns, extras={}), both, seeds, residuals=True, passive=passive)
    own = np.flatnonzero(passive[both.row] & np.isfinite(exact.residuals).all((1, 2)))
    number, residuals, frames = both.row[own] - len(hits), exact.residuals[own], exact.frames[own]
    point = rough[number] - (residuals[:, :, :1] * frames[:, :2]).sum(1)
    return Crossings(track[number], key[number], point, frames, residuals[:, :, 1].copy())


@kernel
def _nearest(
    whole: Grid, layers: Layers, local: np.ndarray, expected: Crossings, points: np.ndarray, gate: float, lists: tuple
) -> None:
    """Note the row of the hit with the least chi2 at each crossing. `lists` are those rows, and `collect`'s memory."""
    grid, (rows, found, usage) = by_address(whole), lists
    for index in range(len(local)):
        layer, frame, least = layers.key_layer[expected.key[index]], expected.frames[index], gate * gate
        u, v, direction = vector_of(frame[0]), vector_of(frame[1]), vector_of(frame[2])
        normal = cross(u, v)
        cosine = dot(direction, normal)
        depth = layers.accepted_high[layer, DEPTH] - layers.accepted_low[layer, DEPTH]
        half = gate * max(expected.sigma[index, 0], expected.sigma[index, 1]) + depth / max(abs(cosine), _LEAST_COSINE)
        lever = np.hypot(expected.point[index, 0], expected.point[index, 1]) if grid.periodic else 1.0
        centre = np.float64(local[index, U]), np.float64(local[index, V]), 0.0
        for hit in found[: collect(grid, layer, Window(centre, (half / lever, 2 * half, ANY_TIME)), found, usage)]:
            apart = along(vector_of(points[grid.row[hit]]), vector_of(expected.point[index]), -1.0)
            apart = along(apart, direction, -dot(apart, normal) / cosine)
            chi2 = (dot(apart, u) / expected.sigma[index, 0]) ** 2 + (dot(apart, v) / expected.sigma[index, 1]) ** 2
            if chi2 < least:
                rows[index], least = grid.row[hit], chi2


def nearest_hits(layers: Layers, hits: Hits, expected: Crossings, gate: float = _GATE) -> np.ndarray:
    """Return the row of the event's best hit at each crossing, or -1. `layers` must not use time."""
    places = Coordinates(("x", "y"), layers.cylindrical)
    grid, local = (to_local(layers, places, own) for own in (hits, _as_hits(layers, expected.key, expected.point)))
    lists = np.full(len(expected.key), -1), np.empty(len(hits) + 1, np.uint32), np.zeros(2, np.int64)
    _nearest(build_grid(layers, grid), layers, local.points, expected, np.c_[hits.x, hits.y, hits.z], gate, lists)
    return lists[0]
