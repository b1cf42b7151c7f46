"""Particles at their birth: single tracks, displaced tracks and soft collisions."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hitsieve.data.units import LIGHT_SPEED
from hitsieve.simulation.description import MAX_TRACKS, Beam, Collisions, Displaced, Gun
from hitsieve.simulation.pieces import rotations
from hitsieve.simulation.species import PION, Mixture, property_of
from hitsieve.support.errors import InputError

_DEFAULT_PT = (1.0, math.inf)
_DEFAULT_ETA = (-2.5, 2.5)
_HIGHEST_MOMENTUM = 1e6  # GeV; stands for infinity


class Births(NamedTuple):
    """A column per particle."""

    pdg: np.ndarray
    vertex: np.ndarray  # 3 rows, mm
    time: np.ndarray
    momentum: np.ndarray  # 3 rows, GeV

    def take(self, columns: np.ndarray) -> "Births":
        return Births(*(part[..., columns] for part in self))


def joined(parts: Sequence[Births]) -> Births:
    return Births(*(np.concatenate(columns, axis=-1) for columns in zip(*parts, strict=True)))


def single_tracks(gun: Gun, beam: Beam, count: int, rng: np.random.Generator) -> Births:
    """Each track has its own vertex."""
    vertex, time = _vertices(beam, count, rng)
    for axis, limits in enumerate((gun.x, gun.y, gun.z)):
        if limits:
            vertex[axis] = rng.uniform(*limits, count)
    if gun.by_slopes:
        slopes = [rng.uniform(low, high, count) for low, high in (gun.slope_x or (0, 0), gun.slope_y or (0, 0))]
        direction = np.array([*slopes, np.ones(count)])
    else:
        direction = _per_pt(rng.uniform(*(gun.eta or _DEFAULT_ETA), count), rng.uniform(*gun.phi, count))
    direction[2] *= np.where(rng.random(count) < gun.backward, -1, 1)
    if gun.p:
        direction /= np.linalg.norm(direction, axis=0)
    size = 1 / _from_bins(1 / np.minimum(gun.p or gun.pt or _DEFAULT_PT, _HIGHEST_MOMENTUM), count, rng)
    return _aimed(Births(_species(gun.particles, count, rng), vertex, time, direction * size), beam)


def displaced_tracks(gun: Gun, displaced: Displaced, beam: Beam, count: int, rng: np.random.Generator) -> Births:
    """A parent flies straight from the gun. Its child is isotropic, or has about `displaced.kick` across that line."""
    parents = single_tracks(gun, beam, count, rng)
    line = parents.momentum / np.linalg.norm(parents.momentum, axis=0)
    sine = np.maximum(np.hypot(line[0], line[1]), 1e-6)
    radius, pt = (np.exp(_from_bins(np.log(edges), count, rng)) for edges in (displaced.radius, displaced.pt))
    distance = radius / sine
    angle = np.arctan(rng.gamma(2, displaced.kick / 2, count) * sine / pt)
    direction = turned(line, or_isotropic(angle, rng.random(count) < displaced.isotropic, rng), rng)
    momentum = direction * pt / np.maximum(np.hypot(direction[0], direction[1]), 1e-3)
    pdg = _species(displaced.particles or gun.particles, count, rng)
    return Births(pdg, parents.vertex + line * distance, parents.time + distance / LIGHT_SPEED, momentum)


def collisions(kind: Collisions, beam: Beam, count: int, rng: np.random.Generator) -> Births:
    """Pions follow Hagedorn's spectrum, pT (1 + pT/p0)^-n. A heavier particle's p0 grows as its mass^(1/3)."""
    mean = kind.per_eta * (kind.eta[1] - kind.eta[0])
    if mean * count > MAX_TRACKS:
        raise InputError(
            f"{count} collisions give {mean * count:,.0f} particles, over {MAX_TRACKS:,}: lower the pile-up"
        )
    activity = rng.gamma(kind.spread**-2, kind.spread**2, count) if kind.spread > 1e-3 else np.ones(count)
    source = np.repeat(np.arange(count), rng.poisson(mean * activity))
    vertex, time = _vertices(beam, count, rng)
    total = len(source)
    pdg, eta = _species(kind.particles, total, rng), rng.uniform(*kind.eta, total)
    hardness = np.maximum(np.cbrt(property_of(pdg, "mass") / property_of(np.array(PION), "mass")), 1)
    pt = (
        kind.pt_peak
        * (kind.pt_power - 1)
        * hardness
        * rng.gamma(2, size=total)
        / rng.gamma(kind.pt_power - 2, size=total)
    )
    births = Births(pdg, vertex[:, source], time[source], pt * _per_pt(eta, rng.uniform(-math.pi, math.pi, total)))
    return _aimed(births, beam).take((pt > kind.pt_min) & (rng.random(total) < 1 / (1 + (eta / kind.eta_half) ** 4)))


def turned(direction: np.ndarray, angle: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return unit vectors at these angles to the given ones, at random azimuths about them."""
    across = np.cross(direction, rng.normal(size=direction.shape), axis=0)
    return direction * np.cos(angle) + across / np.linalg.norm(across, axis=0) * np.sin(angle)


def or_isotropic(angle: np.ndarray, where: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return np.where(where, np.arccos(rng.uniform(-1, 1, len(angle))), angle)


def _aimed(births: Births, beam: Beam) -> Births:
    """Turn what was drawn for a beam along z about the beam's centre, to its slope."""
    if not any(beam.slope):
        return births
    (x, y), slope, centre = beam.slope, math.hypot(*beam.slope), np.array(beam.centre)[:, None]
    turn = rotations(np.array([[-y, x, 0]]) * math.atan(slope) / slope)[0]
    return births._replace(vertex=centre + turn @ (births.vertex - centre), momentum=turn @ births.momentum)


def _per_pt(eta: np.ndarray, phi: np.ndarray) -> np.ndarray:
    return np.array([np.cos(phi), np.sin(phi), np.sinh(eta)])


def _species(mixture: Mixture, count: int, rng: np.random.Generator) -> np.ndarray:
    codes, shares = zip(*mixture, strict=True)
    return rng.choice(codes, count, p=shares)


def _from_bins(edges: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Draw from equally likely bins, flat within each."""
    return np.interp(rng.random(count), np.linspace(0, 1, len(edges)), edges)


def _vertices(beam: Beam, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    vertex = rng.normal(size=(3, count))
    if beam.sigma_z and beam.z_limit < math.inf:
        from scipy.special import ndtr, ndtri

        tail = ndtr(-beam.z_limit / beam.sigma_z)
        vertex[2] = ndtri(rng.uniform(tail, 1 - tail, count))
    widths = np.array([beam.sigma_xy, beam.sigma_xy, beam.sigma_z])
    return np.array(beam.centre)[:, None] + widths[:, None] * vertex, rng.normal(0, beam.sigma_t, count)
