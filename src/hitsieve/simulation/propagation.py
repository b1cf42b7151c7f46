"""Carry particles through a detector.

A particle is followed until it leaves, stops, decays, interacts or has made `physics.turns`. A layer's material acts
once, on its surface, and counts each module that is crossed. That of a free layer acts at each piece.
"""

import math
from typing import NamedTuple

import numpy as np

from hitsieve.compiled.generators import generator_at
from hitsieve.compiled.jit import jitted, kernel
from hitsieve.compiled.vectors import Vector, along, cross, dot, radius, scaled
from hitsieve.data.hits import require_hit_limit
from hitsieve.data.units import GEV_PER_TESLA_MM, LIGHT_SPEED
from hitsieve.simulation import material
from hitsieve.simulation.field import FieldGrid, field_at, magnets_at
from hitsieve.simulation.generators import Births
from hitsieve.simulation.geometry import Geometry
from hitsieve.simulation.loading import Detector
from hitsieve.simulation.piece_crossing import CLEARANCE, cross_piece, first_piece
from hitsieve.simulation.readout import HIT, Passage, cross_surface
from hitsieve.simulation.records import MAGNET, record
from hitsieve.simulation.species import charge_of, property_of
from hitsieve.simulation.stepping import (
    LARGEST_TURN,
    LONGEST_STEP,
    direction_on,
    field_on,
    first_crossing,
    point_on,
    step,
)
from hitsieve.simulation.streams import Streams
from hitsieve.simulation.strips import move_to_strips

GONE, DECAYED, INTERACTED = 0, 1, 2
# `reach` is the path in mm at which a particle decays, and `depth` the nuclear lengths at which it interacts.
FLIGHT = record("x y z t px py pz charge mass reach depth", "fate")
_SLOWEST = 1e-3  # GeV: a particle below this momentum has stopped
USUAL_HITS = 13  # of a particle; where there are more, the kernel is called again with a new buffer


class Effects(NamedTuple):
    scattering: bool
    energy_loss: bool
    slant: bool
    tails: float
    most_turned: float  # radians
    magnets: np.ndarray


class _Progress(NamedTuple):
    """By event."""

    done: np.ndarray  # its first particle that has not flown
    stop: np.ndarray
    room: np.ndarray  # for hits, in one call
    generators: np.ndarray


class Flown(NamedTuple):
    hits: np.ndarray  # HIT records; an event's are by particle
    ends: Births  # each particle where it ended
    fates: np.ndarray


def propagate(detector: Detector, births: Births, rng: Streams, *, faults: bool = False) -> Flown:
    """The particles are in the order of their events."""
    built = detector.built if faults else None
    geometry = built.geometry if built else detector.geometry
    physics, count = detector.physics, len(births.pdg)
    flights = np.zeros(count, FLIGHT)
    for name, column in zip(
        ("x", "y", "z", "t", "px", "py", "pz"), (*births.vertex, births.time, *births.momentum), strict=True
    ):
        flights[name] = column
    flights["charge"], flights["mass"] = charge_of(births.pdg), property_of(births.pdg, "mass")
    boost = np.linalg.norm(births.momentum, axis=0) / flights["mass"]
    decay_length = np.where(physics.decays | (flights["charge"] == 0), property_of(births.pdg, "decay_length"), np.inf)
    flights["reach"] = decay_length * boost * rng.exponential(births.event)
    hadron = abs(births.pdg) > 100
    flights["depth"] = np.where(hadron & physics.interactions, rng.exponential(births.event), np.inf)

    magnets = np.array([(*magnet.z, magnet.bx, magnet.by, magnet.bz) for magnet in detector.magnet], MAGNET)
    most_turned = math.tau * physics.turns
    effects = Effects(physics.scattering, physics.energy_loss, physics.slant, physics.tails, most_turned, magnets)
    parts: list[np.ndarray] = []
    most_hits = 12 * (len(geometry.rings) + len(geometry.surfaces)) * math.ceil(physics.turns)  # of one particle
    counts = rng.counted(births.event)
    progress = _Progress(counts.cumsum() - counts, counts.cumsum(), USUAL_HITS * counts + most_hits, rng.addresses)
    while (unfinished := progress.done < progress.stop).any() or not parts:
        hits = np.empty(progress.room[unfinished].sum(), HIT)
        parts.append(hits[: _fly_all(geometry, detector.grid, effects, flights, progress, hits)])
        require_hit_limit(sum(map(len, parts)))
    vertex, momentum = (np.array([flights[prefix + axis] for axis in "xyz"]) for prefix in ("", "p"))
    all_hits = parts[0] if len(parts) == 1 else np.concatenate(parts)
    events = births.event[all_hits["particle"]]
    move_to_strips(geometry, all_hits, events, rng)
    if (shares := geometry.surfaces["late_share"]).any():
        late = np.flatnonzero(rng.random(events) < shares[all_hits["surface"]])
        all_hits["t"][late] += geometry.surfaces["late_delay"][all_hits["surface"][late]] * rng.exponential(
            events[late]
        )
    all_hits = built.seen(all_hits) if built else all_hits
    return Flown(all_hits, Births(births.pdg, vertex, flights["t"], momentum, births.event), flights["fate"])


@kernel
def _fly_all(
    geometry: Geometry, grid: FieldGrid, effects: Effects, flights: np.ndarray, progress: _Progress, hits: np.ndarray
) -> int:
    """Fly each event's particles while their hits fit in its room, and return the number of hits."""
    total = 0
    for event in range(len(progress.done)):
        own, filled, rng = hits[total : total + progress.room[event]], 0, generator_at(progress.generators[event])
        for particle in range(progress.done[event], progress.stop[event]):
            count = _fly(geometry, grid, effects, flights, particle, own, filled, rng)
            if count > len(own):
                progress.room[event] *= 1 if filled else 2
                break
            filled, progress.done[event] = count, particle + 1
        total += filled
    return total


@jitted
def _fly(
    geometry: Geometry, grid: FieldGrid, effects: Effects, flights: np.ndarray, particle: int, hits: np.ndarray,
    count: int, rng: np.random.Generator,
) -> int:  # fmt: skip
    """Add a particle's hits to so many, and return their number. If they fit, leave it in its final state."""
    flight = flights[particle]
    point, time, mass = (flight["x"], flight["y"], flight["z"]), flight["t"], flight["mass"]
    direction = (flight["px"], flight["py"], flight["pz"])
    momentum = math.sqrt(dot(direction, direction))
    direction = scaled(direction, 1 / momentum)
    travelled, turned, depth, surface, fate = 0.0, 0.0, 0.0, -1, GONE
    field, piece, cleared = field_at(grid, point), -1, 0.0
    while turned < effects.most_turned and momentum > _SLOWEST and not _leaving(geometry, point, direction):
        bending = GEV_PER_TESLA_MM * flight["charge"] / momentum
        added, to_edge = magnets_at(effects.magnets, point[2], direction[2])
        total = along(field, added, 1.0)
        turn_rate = abs(bending) * math.sqrt(dot(total, total))
        length = min(_step_length(point, direction, turn_rate), flight["reach"] - travelled)
        if to_edge < length:
            length = min(length, _path_to_edge(to_edge, direction[2], turn_rate))
        arc = step(grid, point, direction, field, added, bending, length)
        surface, fraction = first_crossing(arc, geometry, surface)
        if len(geometry.pieces.leaves):
            piece, fraction = first_piece(arc, geometry.pieces, max(cleared - travelled, 0.0) / length, fraction)
            if piece >= 0:
                surface = geometry.pieces.shapes[piece]["surface"]
                cleared = travelled + length * fraction + CLEARANCE
        point, direction = point_on(arc, fraction), direction_on(arc, fraction)
        field = field_on(arc, fraction)
        energy = math.sqrt(momentum * momentum + mass * mass)
        beta = momentum / energy
        travelled += length * fraction
        turned += length * fraction * turn_rate
        time += length * fraction / (beta * LIGHT_SPEED)
        if travelled >= flight["reach"] - 1e-9:
            fate = DECAYED
            break
        if surface < 0 or flight["charge"] == 0:
            continue

        curvature = scaled(cross(direction, along(field, added, 1.0)), bending)
        passage = Passage(point, direction, curvature, time, beta * LIGHT_SPEED, travelled, surface, particle)
        if piece < 0:
            count, sensors, path = cross_surface(geometry, passage, hits, count, rng)
        else:
            sensors = 1
            count, path = cross_piece(geometry.pieces, piece, geometry.surfaces[surface], passage, hits, count, rng)
        lengths = (path if effects.slant else sensors) * geometry.surfaces[surface]["x0"]
        depth += path * geometry.surfaces[surface]["l0"]
        if depth > flight["depth"]:
            fate = INTERACTED
            break
        if effects.scattering and path > 0:
            angle = geometry.surfaces[surface]["kick"] / momentum
            if angle == 0 and lengths > 0:
                angle = material.scattering_angle(lengths, momentum, beta)
            if rng.random() < effects.tails:
                angle *= material.TAIL_WIDTH
            direction = material.deflected(direction, angle, rng)
        if effects.energy_loss and lengths > 0:
            if mass < material.RADIATING_MASS:
                energy *= material.left_after_radiating(lengths, rng)
            energy = max(energy - material.ionisation(lengths, beta, rng), mass)
            momentum = math.sqrt(energy * energy - mass * mass)
    if count <= len(hits):
        flight["x"], flight["y"], flight["z"] = point
        flight["px"], flight["py"], flight["pz"] = scaled(direction, momentum)
        flight["t"], flight["fate"] = time, fate
    return count


@jitted
def _leaving(geometry: Geometry, point: Vector, direction: Vector) -> bool:
    if (point[2] > geometry.z_max and direction[2] >= 0) or (point[2] < geometry.z_min and direction[2] <= 0):
        return True
    return radius(point) > geometry.r_max and point[0] * direction[0] + point[1] * direction[1] >= 0


@jitted
def _path_to_edge(distance: float, heading: float, turn_rate: float) -> float:
    """Return a path that ends at most a nanometre beyond a magnet's edge, however the track bends."""
    distance += 1e-6
    return 2 * distance / (abs(heading) + math.sqrt(heading * heading + 2 * turn_rate * distance))


@jitted
def _step_length(point: Vector, direction: Vector, turn_rate: float) -> float:
    """A step towards the axis ends at its closest approach, so that it cannot enter and leave a cylinder unseen."""
    length = min(LONGEST_STEP, LARGEST_TURN / turn_rate)
    inward = -(point[0] * direction[0] + point[1] * direction[1])
    if inward > 0:
        length = min(length, inward / (direction[0] ** 2 + direction[1] ** 2) + 1.0)
    return length
