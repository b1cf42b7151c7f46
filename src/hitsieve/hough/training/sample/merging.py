"""Labelled events, joined into one set of hits and the tracks that made them."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np

from hitsieve.data import Event, Hits
from hitsieve.data.columns import rows_of
from hitsieve.data.hits import CLUSTER_COLUMNS, MAX_HITS
from hitsieve.hough.training.options import TrainOptions
from hitsieve.support.errors import InputError

MOMENTUM_AND_VERTEX = ("q", "px", "py", "pz", "vx", "vy", "vz")


@dataclass(frozen=True)
class MergedEvents:
    hits: Hits
    track: np.ndarray  # [hit], or -1
    track_count: int
    truth: dict[str, np.ndarray]  # the particles' columns, by track
    events: int


def _name(event: Event) -> str:
    return event.origin or f"event {event.event_id}"


def _tracks_of(event: Event) -> tuple[np.ndarray, int, dict[str, np.ndarray]]:
    if event.labels is None:
        raise InputError(
            f"{_name(event)} does not say which particle made each hit: training needs a particle_id column, "
            "or a truth file beside the hits"
        )
    rows, owners = rows_of(event.labels.hit_id, event.hits.hit_id), event.labels.particle_id
    if event.particles is None or not len(event.particles):
        known, truth = np.unique(owners[owners != 0]), {}
    else:
        known, truth = event.particles.particle_id, event.particles.columns
    track = np.full(len(event.hits), -1)
    track[rows[rows >= 0]] = np.where(owners != 0, rows_of(owners, known), -1)[rows >= 0]
    return track, len(known), truth


class _Columns:
    """The tables of many events, which must agree on the columns that decide what a model can do."""

    def __init__(self, what: str, decisive: Collection[str], remedy: str) -> None:
        self._what, self._decisive, self._remedy = what, frozenset(decisive), remedy
        self._tables: list[dict[str, np.ndarray]] = []

    def add(self, table: dict[str, np.ndarray], origin: str) -> None:
        if not self._tables:
            self._first = origin
        elif differing := self._decisive & (table.keys() ^ self._tables[0].keys()):
            lacking, having = (self._first, origin) if min(differing) in table else (origin, self._first)
            raise InputError(
                f"{lacking} has no {self._what} with the column '{min(differing)}', and {having} has: {self._remedy}"
            )
        self._tables.append(table)

    def joined(self) -> dict[str, np.ndarray]:
        """Return the columns that all tables have."""
        if len(self._tables) < 2:
            return dict(*self._tables)
        names = [name for name in self._tables[0] if all(name in table for table in self._tables)]
        return {name: np.concatenate([table[name] for table in self._tables]) for name in names}


def merge_events(events: Iterable[Event], options: TrainOptions | None = None) -> MergedEvents:
    options = options or TrainOptions()
    measured = options.coordinates or ["t"] * (options.time is not False)
    measured = [*measured, *CLUSTER_COLUMNS * bool(options.clusters)]
    columns = _Columns("hits", measured, "leave it out, or train without that column")
    truths = _Columns("particles", options.parameters or MOMENTUM_AND_VERTEX, "add its particles file, or leave it out")
    tracks, track_count, hit_count = [], 0, 0
    for event in events:
        (track, size, truth), hits = _tracks_of(event), event.hits
        if (hit_count := hit_count + len(hits)) > MAX_HITS:
            raise InputError(f"the sample has over {MAX_HITS:,} hits, which is the limit: train on fewer files")
        if len(hits):
            own = {"x": hits.x, "y": hits.y, "z": hits.z, "layer_id": hits.layer_id, "volume_id": hits.volume_id}
            own |= {name: column for name in ("t", "module_id") if (column := getattr(hits, name)) is not None}
            columns.add(hits.extras | own, _name(event))
            tracks.append(np.where(track < 0, -1, track + track_count))
            if size:
                truths.add(truth, _name(event))
            track_count += size
    if not track_count:
        raise InputError("the sample has no labelled tracks: check that its particle_id is not all 0")
    joined = columns.joined()
    x, y, z, layer_id, volume_id = (joined.pop(name) for name in ("x", "y", "z", "layer_id", "volume_id"))
    t, module_id = joined.pop("t", None), joined.pop("module_id", None)
    hits = Hits(x, y, z, layer_id, volume_id=volume_id, module_id=module_id, t=t, extras=joined)
    return MergedEvents(hits, np.concatenate(tracks), track_count, truths.joined(), len(tracks))
