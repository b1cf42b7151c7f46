"""Training samples and events, with their truth."""

from collections.abc import Iterable
from itertools import chain
from typing import NamedTuple

import numpy as np

from hitsieve.data import Event, Hits, Labels, Particles
from hitsieve.data.hits import MAX_HITS, require_hit_limit
from hitsieve.simulation import generators
from hitsieve.simulation.description import MAX_PILEUP, MAX_TRACKS, Displaced
from hitsieve.simulation.field import central_field
from hitsieve.simulation.generators import Births, joined
from hitsieve.simulation.joined import Joined
from hitsieve.simulation.loading import Detector
from hitsieve.simulation.noise import Noise, faulty_noise, in_window, light_time, noise_hits
from hitsieve.simulation.propagation import GONE, USUAL_HITS, propagate
from hitsieve.simulation.readout import HIT
from hitsieve.simulation.schema import number, whole
from hitsieve.simulation.secondaries import secondaries
from hitsieve.simulation.species import charge_of
from hitsieve.simulation.streams import Streams
from hitsieve.support.errors import InputError

_SAMPLE_STREAM, _EVENT_STREAM = 0, 1  # so that no event repeats the sample of the same seed
_GENERATIONS = 4  # of secondaries
_AXES = {"x": (2, 0, 1), "y": (1, 2, 0), "z": (0, 1, 2)}  # by the beam's axis: which of the file's are x, y and z
_HITS_AT_ONCE, _MOST_AT_ONCE = 100_000, 2_000
_WINDOW = 500  # hits that take the memory of the noise that is tried for a time window
_DISPLACED_LAYERS = 3  # the fewest that make a track


class Tracked(NamedTuple):
    """Particles and their HIT records, whose `particle` is a column of `births`."""

    births: Births
    hits: np.ndarray

    def with_events(self) -> tuple[np.ndarray, np.ndarray]:
        return self.hits, self.births.event[self.hits["particle"]]

    def keep(self, wanted: np.ndarray) -> "Tracked":
        if wanted.all():
            return self
        hits = self.hits[wanted[self.hits["particle"]]]
        hits["particle"] = (np.cumsum(wanted) - 1)[hits["particle"]]
        return Tracked(self.births.take(wanted), hits)


def simulate_sample(detector: Detector, tracks: int, seed: int) -> Event:
    """Return so many unrelated tracks, drawn as [sample] says, with no noise or faults. Hits are in particle order."""
    tracks = whole(1, MAX_TRACKS)(np.asarray(tracks).item(), "the number of tracks")
    rng, sample = _streams(seed, _SAMPLE_STREAM, range(1)), detector.sample
    displaced = round(tracks * sample.displaced.fraction) if sample.displaced else 0
    births = generators.single_tracks(sample, detector.beam, rng.each(tracks - displaced), rng)
    parts = _follow(detector, births, _GENERATIONS if sample.secondaries else 0, rng)
    if sample.displaced:
        parts += _displaced(detector, sample.displaced, displaced, rng)
    if not any(len(part.hits) for part in parts):
        raise InputError(
            f"{detector.name}: no track of the sample left a hit: aim [sample] at the layers, in mm and GeV"
        )
    return _event(detector, *_gather(detector, parts, (), 0), 0)


def simulate_event(
    detector: Detector, event_id: int, seed: int, pileup: float | None = None, background: int | None = None
) -> Event:
    """Return the event that (seed, event_id) stands for, with its hits in random order.

    `pileup` is the mean number of collisions, and `background` the number of noise hits. Both default to the file's.
    """
    return simulate_events(detector, range(event_id, event_id + 1), seed, pileup, background).merged


def simulate_events(
    detector: Detector, event_ids: range, seed: int, pileup: float | None, background: int | None
) -> Joined:
    """Simulate events side by side, each just as it is alone. `events_at_once` says how many are best."""
    pileup, background = _amounts(detector, pileup, background)
    rng = _streams(seed, _EVENT_STREAM, event_ids)
    births = generators.single_tracks(detector.event, detector.beam, rng.each(detector.event.tracks), rng)
    if len(collisions := rng.each(rng.poisson(pileup, rng.each(1)))):
        births = joined([births, generators.collisions(detector.collisions, detector.beam, collisions, rng)])
    parts = _follow(detector, births, _GENERATIONS, rng, faults=True)
    if detector.event.time_window:
        parts = [
            Tracked(births, hits[in_window(detector, hits["surface"], hits["t"] - light_time(hits))])
            for births, hits in parts
        ]
    if detector.built:
        noise = faulty_noise(detector, detector.built, background, rng)
        births, columns = _gather(detector, parts, noise, sum(len(part.hits) for part in noise))
    else:
        births, columns = _gather(detector, parts, noise_hits(detector, background, rng), background * len(rng))
    sizes, order = rng.counted(columns["event"]), rng.shuffled(columns.pop("event"))
    for name in columns:
        columns[name] = columns[name][order]
    if len(rng) > 1:
        order = births.event.argsort(kind="stable")
        births, columns["particle"] = births.take(order), np.append(0, order.argsort() + 1)[columns["particle"]]
    return Joined(_event(detector, births, columns, event_ids[0]), event_ids, sizes, rng.counted(births.event))


def events_at_once(detector: Detector, pileup: float | None, background: int | None) -> int:
    """Return how many such events make a few megabytes of hits."""
    pileup, background = _amounts(detector, pileup, background)
    particles = detector.event.tracks + pileup * generators.multiplicity(detector.collisions)
    noise = (
        background + (detector.built.noise.sum() if detector.built else 0) + _WINDOW * bool(detector.event.time_window)
    )
    return int(np.clip(_HITS_AT_ONCE // (USUAL_HITS * particles + noise + 1), 1, _MOST_AT_ONCE))


def _amounts(detector: Detector, pileup: float | None, background: int | None) -> tuple[float, int]:
    pileup = detector.collisions.pileup if pileup is None else pileup
    pileup = number(0, MAX_PILEUP)(np.asarray(pileup).item(), "the pile-up")
    if background is None:
        background = detector.event.noise + round(pileup * detector.collisions.noise)
    background = whole(0, MAX_HITS)(np.asarray(background).item(), "the number of background hits")
    if not (pileup or background or detector.event.tracks or detector.collisions.pileup or detector.event.noise):
        raise InputError(f"{detector.name}: events would be empty: set event.tracks in the file, or give a pile-up")
    return pileup, background


def _streams(seed: int, stream: int, event_ids: range) -> Streams:
    seed = whole(0, 2**64 - 1)(np.asarray(seed).item(), "the seed")
    return Streams(
        [np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(stream, each))) for each in event_ids]
    )


def _follow(
    detector: Detector, births: Births, generations: int, rng: Streams, *, faults: bool = False
) -> list[Tracked]:
    """Return the charged ones of these particles, and those of their descendants that left hits."""
    flown = propagate(detector, births := births.by_event(), rng, faults=faults)
    parts = [Tracked(births, flown.hits).keep(charge_of(births.pdg) != 0)]
    for _ in range(generations):
        if (flown.fates == GONE).all():
            break
        births = secondaries(flown, rng)
        births = births.take(np.hypot(*births.momentum[:2]) > detector.collisions.pt_min).by_event()
        if not len(births.pdg):
            break
        flown = propagate(detector, births, rng, faults=faults)
        parts.append(
            Tracked(births, flown.hits).keep(np.bincount(flown.hits["particle"], minlength=len(births.pdg)) > 0)
        )
    return parts


def _displaced(detector: Detector, displaced: Displaced, count: int, rng: Streams) -> list[Tracked]:
    """Draw displaced tracks until `count` of them have crossed enough layers."""
    parts = []
    while count:
        drawn = max(count, 1000)
        births = generators.displaced_tracks(detector.sample, displaced, detector.beam, rng.each(drawn), rng)
        hits = propagate(detector, births, rng).hits
        new_layer = (np.diff(hits["particle"], prepend=-1) != 0) | (np.diff(hits["surface"], prepend=-1) != 0)
        long = np.bincount(hits["particle"][new_layer], minlength=drawn) >= _DISPLACED_LAYERS
        if long.mean() < 0.01:
            raise InputError(
                f"{detector.name}: hardly a displaced track crosses {_DISPLACED_LAYERS} layers: lower "
                "sample.displaced.radius, or raise its pt"
            )
        parts.append(Tracked(births, hits).keep(long & (np.cumsum(long) <= count)))
        count -= len(parts[-1].births.pdg)
    return parts


def _gather(
    detector: Detector, parts: list[Tracked], noise: Iterable[Noise], noise_count: int
) -> tuple[Births, dict[str, np.ndarray]]:
    """Return all particles, and all hits as columns in which `particle` is the id. Empties `parts`, to free memory."""
    total = sum(len(part.hits) for part in parts) + noise_count
    require_hit_limit(total)
    names = ["x", "y", "z", "surface", "module", "particle"] + ["t"] * detector.timed
    names += ["cluster_u", "cluster_v"] * detector.has_clusters
    columns = {name: np.empty(total, HIT[name]) for name in names} | {"event": np.empty(total, np.int16)}
    births = joined([part.births for part in parts])
    first_ids = np.cumsum([1, *(len(part.births.pdg) for part in parts[:-1])])
    tracked = ((*parts.pop(0).with_events(), first_id) for first_id in first_ids)
    start = 0
    for hits, events, first_id in chain(tracked, ((*part, 1) for part in noise)):  # noise is particle -1, so id 0
        columns["event"][start : start + len(hits)] = events
        for name in names:
            columns[name][start : start + len(hits)] = hits[name]
        columns["particle"][start : start + len(hits)] += first_id
        start += len(hits)
    return births, columns


def _event(detector: Detector, births: Births, columns: dict[str, np.ndarray], event_id: int) -> Event:
    surface, surfaces = columns.pop("surface"), detector.geometry.surfaces
    if surfaces["first_module_id"].any():
        columns["module"] += surfaces["first_module_id"][surface]
    axes = _AXES[detector.beam.axis]
    x, y, z = (columns["xyz"[axis]] for axis in axes)
    hits = Hits(
        x,
        y,
        z,
        surfaces["layer_id"][surface],
        volume_id=surfaces["volume_id"][surface],
        module_id=columns["module"],
        t=np.where(surfaces["timed"][surface], columns["t"], np.nan) if detector.timed else None,
        event_id=event_id,
        extras={name: column for name, column in columns.items() if name.startswith("cluster")},
        field=central_field(detector, detector.grid),
    )
    names = ("q", "px", "py", "pz", "vx", "vy", "vz", "vt", "pdg")
    vectors = (rows[axis] for rows in (births.momentum, births.vertex) for axis in axes)
    values = (charge_of(births.pdg), *vectors, births.time, births.pdg)
    particles = Particles(np.arange(1, len(births.pdg) + 1), dict(zip(names, values, strict=True)))
    return Event(hits, Labels(hits.hit_id, columns["particle"]), particles)
