"""Strips: a hit moves along its strip to the centre, and is smeared across it.

A strip is turned by the stereo angle from v towards -u. A module's strips lie end to end about its centre. On an ideal
surface they are as straight as the surface allows, and end in rings; if they run more around it than along it, they
keep their angle to the rings and end in sectors.
"""

import math

import numpy as np

from hitsieve.simulation.geometry import Geometry
from hitsieve.simulation.pieces import coordinates, points_at
from hitsieve.simulation.streams import Events, Streams

_AT_ONCE = 1 << 16  # hits; their poses take 96 bytes each
_STRETCH = 0.01  # of its length, by which a strip may fall short of the edge before another is added


def move_to_strips(geometry: Geometry, hits: np.ndarray, events: Events, rng: Streams) -> None:
    """Change in place those HIT records that are on layers of strips."""
    surfaces, pieces = geometry.surfaces, geometry.pieces
    if not surfaces["strip_length"].any():
        return
    chosen = np.flatnonzero(surfaces["strip_length"][hits["surface"]])
    for rows in np.split(chosen, range(_AT_ONCE, len(chosen), _AT_ONCE)):
        part, piece = hits[rows], geometry.pieces_of(hits[rows])
        shapes, poses = pieces.shapes[piece], pieces.nominal[piece]
        length, stereo, sigma = (surfaces[name][part["surface"]] for name in ("strip_length", "stereo", "sigma_strip"))
        u, v = coordinates(shapes, poses, np.c_[part["x"], part["y"], part["z"]])
        error = sigma * rng.normal(events[rows])
        for own, centres in ((~shapes["round"], _on_modules), (shapes["round"], _on_ideal)):
            with np.errstate(divide="ignore", invalid="ignore"):  # in branches that are not taken
                u[own], v[own] = centres(shapes[own], u[own], v[own], length[own], stereo[own], error[own])
        hits["x"][rows], hits["y"][rows], hits["z"][rows] = points_at(shapes, poses, u, v).T


def _centre(place: np.ndarray, extent: np.ndarray, length: np.ndarray) -> np.ndarray:
    """Return the middle of the nearest of the lengths that cover an extent about 0."""
    count = np.maximum(np.ceil(extent / length - _STRETCH), 1)
    return (np.clip(np.floor(place / length + count / 2), 0, count - 1) + (1 - count) / 2) * length


def _on_modules(
    shapes: np.ndarray, u: np.ndarray, v: np.ndarray, length: np.ndarray, stereo: np.ndarray, error: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    cos, sin, width = np.cos(stereo), np.sin(stereo), shapes["half_width_low"] + shapes["half_width_high"]
    extent = np.minimum(2 * shapes["half_length"] / abs(cos), width / abs(sin))
    across, along = u * cos + v * sin + error, _centre(v * cos - u * sin, extent, length)
    return across * cos - along * sin, across * sin + along * cos


def _on_ideal(
    shapes: np.ndarray, phi: np.ndarray, v: np.ndarray, length: np.ndarray, stereo: np.ndarray, error: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    angle = (math.pi / 2 - stereo) % math.pi - math.pi / 2  # from v towards rising phi
    cos, sin, dr = np.cos(angle), np.sin(angle), shapes["dr"]
    ring = _centre(v, 2 * shapes["half_length"], length * cos)
    r, ring_r = shapes["radius"] + v * dr, shapes["radius"] + ring * dr
    # Along a straight strip r sin(angle) is constant (Clairaut).
    turn = np.where(dr == 0, (ring - v) * sin / cos / r, (np.arcsin(np.clip(ring_r * sin / r, -1, 1)) - angle) / dr)
    width = math.tau / np.maximum(np.rint(math.tau * r / (length * abs(sin))), 1)
    sector = _centre(phi, np.full(len(phi), math.tau), width)
    lengthwise = cos > abs(sin) - 1e-6
    return (
        np.where(lengthwise, phi + turn + error / (cos * ring_r), sector),
        np.where(lengthwise, ring, v + (r * (sector - phi) * cos + error) / sin),
    )
