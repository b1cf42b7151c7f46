"""Each module's plane and axes, from where its hits lie.

Hits in a plane give its normal. Hits on a line are the centres of strips, and give the direction that those measure.
Otherwise u runs round the beam, or along x, until the residuals say that it is turned.
"""

import numpy as np

from hitsieve.data import Hits
from hitsieve.data.angles import wrapped
from hitsieve.data.shapes import Clouds, grouped
from hitsieve.fitting.model import WHOLE_SURFACE, Modules

_LEAST_HITS = 4
_DISK = 0.97  # the z of a normal, from which a module is taken to lie across the beam
_NARROW = 1.0  # rad: a module on a disk that spans more has no one direction round the beam
_REACH, _LEAST_REACH = 4.0, 5.0  # of the rms of its hits, and mm more
_SQUARE = 0.1  # rad, within which a surface is taken to run along z or across it
_X, _Y, _Z = np.eye(3)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-30)


def _across(vectors: np.ndarray, unit: np.ndarray) -> np.ndarray:
    return _unit(vectors - unit * (vectors * unit).sum(-1, keepdims=True))


def _like(vectors: np.ndarray, others: np.ndarray) -> np.ndarray:
    return vectors * np.where((vectors * others).sum(-1, keepdims=True) < 0, -1, 1)


def _azimuths(points: np.ndarray, group: np.ndarray, centre: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the middle of each group's range in phi, which is better known than its mean, and that range."""
    mean = np.arctan2(centre[:, 1], centre[:, 0])
    apart, (least, most) = wrapped(np.arctan2(points[:, 1], points[:, 0]) - mean[group]), np.zeros((2, len(mean)))
    np.minimum.at(least, group, apart)
    np.maximum.at(most, group, apart)
    return mean + (least + most) / 2, most - least


def _in_a_beam(clouds: Clouds) -> np.ndarray:
    normal = _like(np.where(clouds.linear[:, None] | (abs(clouds.normal[:, 2:]) < 0.1), _Z, clouds.normal), _Z)
    u = np.where(clouds.linear[:, None], _like(clouds.longest, _X + _Y / 2), _across(_X, normal))
    return np.stack([u, _unit(np.cross(normal, u))], 1)


def _round_a_beam(clouds: Clouds, phi: np.ndarray, on_barrel: np.ndarray) -> np.ndarray:
    outward, around = np.c_[np.cos(phi), np.sin(phi), 0 * phi], np.c_[-np.sin(phi), np.cos(phi), 0 * phi]
    u = np.where(abs(clouds.normal[:, 2:]) > _DISK, _across(around, clouds.normal), _unit(np.cross(_Z, clouds.normal)))
    u = _like(np.where(clouds.linear[:, None], clouds.longest, u), around)
    of_strip = np.where(on_barrel[:, None], _across(_Z, u), _unit(np.cross(u, _Z)))
    v = np.where(clouds.linear[:, None], of_strip, np.cross(clouds.normal, u))
    return np.stack([u, _like(v, np.where(abs(v[:, 2:]) > 0.5, _Z, outward))], 1)


def _of_revolution(points: np.ndarray, surface: np.ndarray, count: int) -> np.ndarray:
    """Return the turning axes of cylinders, disks and cones."""
    lengthwise = Clouds.of(
        np.c_[np.hypot(points[:, 0], points[:, 1]), 0 * surface, points[:, 2]], surface, count
    ).longest
    lengthwise = _like(_unit(lengthwise * (abs(lengthwise) > _SQUARE) * [1, 0, 1] + 1e-12 * _Z), _X + 2 * _Z)
    return np.stack([np.broadcast_to(_Y, lengthwise.shape), lengthwise], 1)


def learn_modules(hits: Hits, rows: np.ndarray, keys: np.ndarray, cylindrical: bool) -> Modules:
    """Learn from the hits at `rows`, which lie on the surfaces with these (volume_id, layer_id)."""
    points = np.stack([hits.x[rows], hits.y[rows], hits.z[rows]], 1)
    _, surface = grouped(np.r_[keys[:, 0], hits.volume_id[rows]], np.r_[keys[:, 1], hits.layer_id[rows]])
    surface, whole = surface[len(keys) :], np.c_[keys, np.full(len(keys), WHOLE_SURFACE)]
    layers = Clouds.of(points, surface, len(keys))
    axes = _of_revolution(points, surface, len(keys)) if cylindrical else _in_a_beam(layers)
    modules = Modules(
        whole,
        np.arange(len(keys)),
        axes,
        np.full(len(keys), cylindrical),
        layers.centre,
        np.zeros(len(keys)),
        layers.count,
    )
    if hits.module_id is None:
        return modules
    first, group = grouped(surface, hits.module_id[rows])
    clouds, on = Clouds.of(points, group, len(first)), surface[first]
    known = (clouds.count >= _LEAST_HITS) & (clouds.flat | clouds.linear) & (np.bincount(on)[on] > 1)
    if cylindrical:
        phi, span = _azimuths(points, group, clouds.centre)
        own = _round_a_beam(clouds, phi, abs(axes[on, 1, 2]) > 0.5)
        known &= clouds.linear | (abs(clouds.normal[:, 2]) <= _DISK) | (span < _NARROW)
    else:
        own = _in_a_beam(clouds)
    known &= np.isclose(own @ own.mT, np.eye(2), atol=1e-7).all((1, 2))
    ids = np.c_[keys[on], hits.module_id[rows[first]]]
    reach = _REACH * np.linalg.norm(clouds.widths, axis=1) + _LEAST_REACH
    learned = Modules(
        ids[known],
        on[known],
        own[known],
        np.zeros(known.sum(), bool),
        clouds.centre[known],
        reach[known],
        clouds.count[known],
    )
    return Modules(*map(np.concatenate, zip(modules, learned, strict=True)))


def turned(modules: Modules, angles: np.ndarray) -> Modules:
    """Turn the axes in their planes by angles [surface, (with a module, without)]."""
    angle = angles[modules.surface, (modules.ids[:, 2] == WHOLE_SURFACE).astype(int)]
    cos, sin = np.cos(angle), np.sin(angle)
    return modules._replace(axes=np.array([[cos, sin], [-sin, cos]]).transpose(2, 0, 1) @ modules.axes)
