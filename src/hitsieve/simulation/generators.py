"""Particles at their birth: single tracks, displaced tracks and soft collisions."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hitsieve.data.units import LIGHT_SPEED
from hitsieve.simulation.description import MAX_TRACKS, Beam, Collisions, Displaced, Gun
from hitsieve.simulation.pieces import rotations
from hitsieve.simulation.species import PION, Mixture, property_of
from hitsieve.simulation.streams import Events, Streams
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
    event: Events

    def take(self, columns: np.ndarray) -> "Births":
        return Births(*(part[..., columns] for part in self))

    def by_event(self) -> "Births":
        return self.take(self.event.argsort(kind="stable")) if self.event.any() else self


def joined(parts: Sequence[Births]) -> Births:
    return Births(*(np.concatenate(columns, axis=-1) for columns in zip(*parts, strict=True)))


def single_tracks(gun: Gun, beam: Beam, events: Events, rng: Streams) -> Births:
    """Each track has its own vertex."""
    vertex, time = _vertices(beam, events, rng)
    for axis, limits in enumerate((gun.x, gun.y, gun.z)):
        if limits:
            vertex[axis] = rng.uniform(*limits, events)
    if gun.by_slopes:
        slopes = [rng.uniform(low, high, events) for low, high in (gun.slope_x or (0, 0), gun.slope_y or (0, 0))]
        direction = np.array([*slopes, np.ones(len(events))])
    else:
        direction = _per_pt(rng.uniform(*(gun.eta or _DEFAULT_ETA), events), rng.uniform(*gun.phi, events))
    direction[2] *= np.where(rng.random(events) < gun.backward, -1, 1)
    if gun.p:
        direction /= np.linalg.norm(direction, axis=0)
    size = 1 / _from_bins(1 / np.minimum(gun.p or gun.pt or _DEFAULT_PT, _HIGHEST_MOMENTUM), events, rng)
    return _aimed(Births(_species(gun.particles, events, rng), vertex, time, direction * size, events), beam)


def displaced_tracks(gun: Gun, displaced: Displaced, beam: Beam, events: Events, rng: Streams) -> Births:
    """A parent flies straight from the gun. Its child is isotropic, or has about `displaced.kick` across that line."""
    parents = single_tracks(gun, beam, events, rng)
    line = parents.momentum / np.linalg.norm(parents.momentum, axis=0)
    sine = np.maximum(np.hypot(line[0], line[1]), 1e-6)
    radius, pt = (np.exp(_from_bins(np.log(edges), events, rng)) for edges in (displaced.radius, displaced.pt))
    distance = radius / sine
    angle = np.arctan(rng.gamma(2, displaced.kick / 2, events) * sine / pt)
    direction = turned(line, or_isotropic(angle, rng.random(events) < displaced.isotropic, events, rng), events, rng)
    momentum = direction * pt / np.maximum(np.hypot(direction[0], direction[1]), 1e-3)
    pdg = _species(displaced.particles or gun.particles, events, rng)
    return Births(pdg, parents.vertex + line * distance, parents.time + distance / LIGHT_SPEED, momentum, events)


def multiplicity(kind: Collisions) -> float:
    return kind.per_eta * (kind.eta[1] - kind.eta[0])


def collisions(kind: Collisions, beam: Beam, events: Events, rng: Streams) -> Births:
    """Pions follow Hagedorn's spectrum, pT (1 + pT/p0)^-n. A heavier particle's p0 grows as its mass^(1/3)."""
    mean = multiplicity(kind)
    if mean * (count := len(events)) > MAX_TRACKS:
        raise InputError(
            f"{count} collisions give {mean * count:,.0f} particles, over {MAX_TRACKS:,}: lower the pile-up"
        )
    activity = rng.gamma(kind.spread**-2, kind.spread**2, events) if kind.spread > 1e-3 else np.ones(len(events))
    source = np.repeat(np.arange(count), rng.poisson(mean * activity, events))
    vertex, time = _vertices(beam, events, rng)
    own = events[source]
    pdg, eta = _species(kind.particles, own, rng), rng.uniform(*kind.eta, own)
    hardness = np.maximum(np.cbrt(property_of(pdg, "mass") / property_of(np.array(PION), "mass")), 1)
    pt = kind.pt_peak * (kind.pt_power - 1) * hardness * rng.gamma(2, 1, own) / rng.gamma(kind.pt_power - 2, 1, own)
    births = Births(pdg, vertex[:, source], time[source], pt * _per_pt(eta, rng.uniform(-math.pi, math.pi, own)), own)
    return _aimed(births, beam).take((pt > kind.pt_min) & (rng.random(own) < 1 / (1 + (eta / kind.eta_half) ** 4)))


def turned(direction: np.ndarray, angle: np.ndarray, events: Events, rng: Streams) -> np.ndarray:
    """Return unit vectors at these angles to the given ones, at random azimuths about them."""
    across = np.cross(direction, rng.normal_vectors(events), axis=0)
    return direction * np.cos(angle) + across / np.linalg.norm(across, axis=0) * np.sin(angle)


def or_isotropic(angle: np.ndarray, where: np.ndarray, events: Events, rng: Streams) -> np.ndarray:
    return np.where(where, np.arccos(rng.uniform(-1, 1, events)), angle)


def _aimed(births: Births, beam: Beam) -> Births:
    """Turn what was drawn for a beam along z about the beam's centre, to its slope."""
    if not any(beam.slope):
        return births
    (x, y), slope, centre = beam.slope, math.hypot(*beam.slope), np.array(beam.centre)[:, None]
    turn = rotations(np.array([[-y, x, 0]]) * math.atan(slope) / slope)[0]
    vertex, momentum = ((turn[..., None] * rows).sum(1) for rows in (births.vertex - centre, births.momentum))
    return births._replace(vertex=centre + vertex, momentum=momentum)


def _per_pt(eta: np.ndarray, phi: np.ndarray) -> np.ndarray:
    return np.array([np.cos(phi), np.sin(phi), np.sinh(eta)])


def _species(mixture: Mixture, events: Events, rng: Streams) -> np.ndarray:
    codes, shares = zip(*mixture, strict=True)
    return np.array(codes)[rng.choice(shares, events)]


def _from_bins(edges: np.ndarray, events: Events, rng: Streams) -> np.ndarray:
    """Draw from equally likely bins, flat within each."""
    return np.interp(rng.random(events), np.linspace(0, 1, len(edges)), edges)


def _vertices(beam: Beam, events: Events, rng: Streams) -> tuple[np.ndarray, np.ndarray]:
    vertex = rng.normal_vectors(events)
    if beam.sigma_z and beam.z_limit < math.inf:
        from scipy.special import ndtr, ndtri

        tail = ndtr(-beam.z_limit / beam.sigma_z)
        vertex[2] = ndtri(rng.uniform(tail, 1 - tail, events))
    widths = np.array([beam.sigma_xy, beam.sigma_xy, beam.sigma_z])
    time = 0.0 + beam.sigma_t * rng.normal(events)  # never -0
    return np.array(beam.centre)[:, None] + widths[:, None] * vertex, time
