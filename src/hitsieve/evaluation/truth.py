"""An event's truth as evaluation sees it: the labels that count, and the particles that a finder should find."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hitsieve.data import Event, Hits, Particles
from hitsieve.data.block import EventBlock
from hitsieve.data.columns import Floats, Ids, rows_of
from hitsieve.evaluation.beam import BEAM_RADIUS, distance_from_beam
from hitsieve.support.errors import InputError

Mask = NDArray[np.bool_]
NOISE = 0
ELECTRON = 11


class Rules(NamedTuple):
    fewest: int  # labelled hits of a judged track, and layers of a particle that counts
    lhcb: bool  # LHCb's: 70% of a track's hits make a match, and its long tracks are the prompt ones


RULES = {"default": Rules(3, False), "velo": Rules(3, True), "velo-dense": Rules(4, True)}


class Events(NamedTuple):
    """Which event each hit and particle is from, as an index into `ids`. Only a block has more than one."""

    ids: Ids
    of_hit: Ids
    of_particle: Ids
    hit_id: Ids  # within its event

    def sums(self, event: Ids, weights: Floats | None = None) -> np.ndarray:
        return np.bincount(event, weights, len(self.ids))


@dataclass(frozen=True)
class Truth:
    """A label is a `hit_row`, the id of its `owner`, that particle's row or -1, and perhaps a `weight`.

    The rest has a row per particle. `selected` has a mask for each of `prompt`, `primary`, `all` and `all_but_one`.
    `kinematics` has `pt`, `eta`, `phi` and the production `radius` from the beam line, or NaN where they are unknown.
    """

    hits: Hits
    rules: Rules
    hit_row: Ids
    owner: Ids
    particle_row: Ids
    weight: Floats | None
    particles: Particles
    layers: Ids
    kinematics: dict[str, Floats]
    selected: dict[str, Mask]
    events: Events


def truth_of(event: Event | EventBlock) -> Truth:
    """Prepare an event or a block of them once, for matching with any number of sets of tracks."""
    given, event = event, event if isinstance(event, Event) else event.merged
    hit_row, owner, weight = _labels(event)
    particles = Particles(np.setdiff1d(owner, [NOISE]), {}) if event.particles is None else event.particles
    particle_row = rows_of(owner, particles.particle_id)
    known = particle_row >= 0
    layers = _layers_crossed(event.hits, hit_row[known], particle_row[known], len(particles))
    events = _events(given, hit_row[known], particle_row[known], len(particles))
    kinematics, rules = _kinematics(particles, events.of_particle), RULES[event.convention]
    if rules.lhcb:
        selected = _select_lhcb(event, particles, kinematics, layers >= rules.fewest)
    else:
        labelled = np.bincount(particle_row[known], minlength=len(particles))
        long = (labelled >= 7) & (layers >= 6)
        if particles.has("nhits"):
            partly_labelled = events.sums(events.of_hit[hit_row]) != events.sums(events.of_hit)
            long = np.where(partly_labelled[events.of_particle], (particles["nhits"] >= 7) & (layers >= 3), long)
        selected = _select(particles, kinematics, layers >= rules.fewest, long)
    selected["all_but_one"] = layers >= rules.fewest
    labels = hit_row, owner, particle_row, weight
    return Truth(event.hits, rules, *labels, particles, layers, kinematics, selected, events)


def _events(given: Event | EventBlock, hit_row: Ids, particle_row: Ids, particles: int) -> Events:
    of_particle = np.zeros(particles, np.int64)
    if isinstance(given, Event):
        return Events(np.array([given.event_id]), np.zeros(len(given.hits), np.int64), of_particle, given.hits.hit_id)
    block, listed = given.block, given.event_of_particle
    of_particle[particle_row] = block.event_of_hit[hit_row]
    return Events(block.event_ids, block.event_of_hit, of_particle if listed is None else listed, block.hit_id)


def _labels(event: Event) -> tuple[Ids, Ids, Floats | None]:
    if event.labels is None:
        raise InputError(
            f"event {event.event_id} does not say which particle made which hit: give its hits a particle_id column, "
            "or put its truth file beside them"
        )
    labels, hit_row = event.labels, rows_of(event.labels.hit_id, event.hits.hit_id)
    present = hit_row >= 0
    return hit_row[present], labels.particle_id[present], None if labels.weight is None else labels.weight[present]


def _layers_crossed(hits: Hits, hit_row: Ids, particle_row: Ids, count: int) -> Ids:
    keys = np.stack([hits.layer_id[hit_row], hits.volume_id[hit_row], particle_row])
    keys = keys[:, np.lexsort(keys)]
    first = np.diff(keys, prepend=-1).any(axis=0)
    return np.bincount(keys[2, first], minlength=count)


def column_of(particles: Particles, name: str) -> Floats:
    return particles[name] if particles.has(name) else np.full(len(particles), np.nan)


def _kinematics(particles: Particles, event: Ids) -> dict[str, Floats]:
    px, py, pz, vx, vy, vz = (column_of(particles, name) for name in ("px", "py", "pz", "vx", "vy", "vz"))
    pt = np.hypot(px, py)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        eta = np.arcsinh(pz / pt)
    return {"pt": pt, "eta": eta, "phi": np.arctan2(py, px), "radius": distance_from_beam(vx, vy, vz, event)}


def _select(particles: Particles, kinematics: dict[str, Floats], seen: Mask, long: Mask) -> dict[str, Mask]:
    pt, eta = kinematics["pt"], abs(kinematics["eta"])
    from_beam = (column_of(particles, "q") != 0) & (kinematics["radius"] < BEAM_RADIUS)
    accepted = seen & (eta < 4) if particles.has("px", "py", "pz") else seen
    return {
        "prompt": long & from_beam & (pt > 1) & (eta < 3),
        "primary": accepted & from_beam & (pt > 0.15),
        "all": accepted,
    }


def _select_lhcb(event: Event, particles: Particles, kinematics: dict[str, Floats], seen: Mask) -> dict[str, Mask]:
    prompt = seen
    if event.convention == "velo":
        eta = particles.columns.get("eta", kinematics["eta"])
        long = column_of(particles, "is_long") == 1
        prompt = seen & long & (eta >= 2) & (eta <= 5) & (abs(column_of(particles, "pdg")) != ELECTRON)
    return {"prompt": prompt, "primary": np.zeros_like(seen), "all": seen}
