"""From a table's rows to one checked event, or to a block of small events that are checked at once."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from hitsieve.data import Event, Hits, Labels, Particles
from hitsieve.data.block import Block, EventBlock, groups_of, keys_in_groups, places_in_groups
from hitsieve.data.columns import Floats, Ids, floats, require_unique
from hitsieve.data.event import marks_noise, zero_as_particle
from hitsieve.data.hits import CLUSTER_COLUMNS, ERROR_COLUMNS
from hitsieve.io.options import PARTICLE_COLUMNS
from hitsieve.io.rows import Rows
from hitsieve.io.source import Loader
from hitsieve.io.trackml import cluster_sizes
from hitsieve.support.errors import InputError
from hitsieve.support.table import reading

Companions = Mapping[str, tuple[str, Rows]]  # "particles", "labels" or "cells": its origin, and one event's rows
_FEW_CROSSINGS = 2  # so few make no track, and may all be undigitised by chance


@dataclass(frozen=True)
class Habits:
    """What holds for every event of a table."""

    field: float | None
    from_acts: bool  # a row is a crossing, which may have no measurement
    counts_from_zero: bool  # particle 0 is real, though no particles file says so


def assemble(rows: Rows, companions: Companions, event_id: int, habits: Habits, jagged: bool = False) -> Event:
    rows = rows.flattened() if jagged else rows
    rows = _measured(rows) if habits.from_acts else rows
    hits = _hits(rows, event_id, habits)
    labels, particles = _labels(hits.hit_id, rows) if "particle_id" in rows else None, None
    for kind, (origin, own) in companions.items():
        with reading(origin):
            if kind == "particles":
                columns = _particle_columns(own)
                particles = Particles(own.ids("particle_id"), columns)
            elif kind == "cells":
                hits.extras = cluster_sizes(own, hits.hit_id) | hits.extras
            elif labels is None:
                hit_id = own.ids("hit_id")
                labels = _labels(hit_id, own, np.isin(hit_id, hits.hit_id))
    if labels is not None and habits.counts_from_zero:
        labels.particle_id = zero_as_particle(labels.particle_id)
    return Event(hits, labels, particles)


class Part(NamedTuple):
    """One table's rows of several events, and how many each event has."""

    origin: str
    rows: Rows
    sizes: Ids

    def each(self) -> Iterator[Rows]:
        return (self.rows.slice(start, stop) for start, stop in pairwise([0, *self.sizes.cumsum().tolist()]))


@dataclass(frozen=True)
class RowsOfEvents:
    """A `Run` of a table's events."""

    event_ids: list[int]
    hits: Part
    companions: Mapping[str, Part]
    habits: Habits
    jagged: bool  # `hits` has a row of lists for each event

    def loaders(self) -> Iterator[Loader]:
        beside = {kind: (part.origin, part.each()) for kind, part in self.companions.items()}
        for event_id, rows in zip(self.event_ids, self.hits.each(), strict=True):
            companions = {kind: (origin, next(each)) for kind, (origin, each) in beside.items()}
            yield partial(assemble, rows, companions, event_id, self.habits, self.jagged)

    def merged(self) -> EventBlock:
        rows, sizes = self.hits.rows.flattened_with_sizes() if self.jagged else (self.hits.rows, self.hits.sizes)
        block, labels = self._block(rows, sizes), None
        if "particle_id" in rows:
            labels = _labels(block.hits.hit_id, rows)
        elif part := self.companions.get("labels"):
            hit_row = block.rows_of(groups_of(part.sizes), part.rows.ids("hit_id"))
            labels = _labels(hit_row, part.rows, hit_row >= 0)
        if labels is not None and self.habits.counts_from_zero:
            labels.particle_id = zero_as_particle(labels.particle_id)
        return _with_truth(block, labels, self.companions.get("particles"))

    def _block(self, rows: Rows, sizes: Ids) -> Block:
        if not sizes.all():
            raise InputError("one of its events has no hits")
        hits, offsets = _hits(rows.without("hit_id"), self.event_ids[0], self.habits), np.append(0, sizes.cumsum())
        if hits.t is not None and np.logical_and.reduceat(np.isnan(hits.t), offsets[:-1]).any():
            raise InputError("only some of its events have times")
        hit_id = rows.ids("hit_id") if "hit_id" in rows else places_in_groups(sizes)
        block = Block(hits, offsets, np.array(self.event_ids, np.int64), hit_id)
        if "hit_id" in rows:
            require_unique("hit_id", keys_in_groups(block.event_of_hit, hit_id))
        return block


def _with_truth(block: Block, labels: Labels | None, listed: Part | None) -> EventBlock:
    """Number the particles through the block. A mark of noise stays negative, for `Event` to judge by the list."""
    if labels is None:
        return EventBlock(block, Event(block.hits), None)
    event, old = block.event_of_hit[labels.hit_id], labels.particle_id
    if listed is not None:
        event, old = np.append(event, groups_of(listed.sizes)), np.append(old, listed.rows.ids("particle_id"))
    new = keys_in_groups(event, zero_as_particle(old)) + 2  # so that none becomes -1, which has its own meaning
    new = np.where(marks_noise(old), -new, new)
    labels = Labels(labels.hit_id, new[: len(labels)], labels.weight)
    if listed is None:
        return EventBlock(block, Event(block.hits, labels), None)
    particles = Particles(new[len(labels) :], _particle_columns(listed.rows))
    if "nhits" in listed.rows and not particles.has("nhits"):
        raise InputError("only some of its events have 'nhits'")
    return EventBlock(block, Event(block.hits, labels, particles), event[len(labels) :])


def _measured(rows: Rows) -> Rows:
    """Leave out ACTS's crossings that were not digitised. The others keep their row as their id."""
    kept = np.flatnonzero(~np.isnan(rows.numbers("x")))
    if len(rows) > _FEW_CROSSINGS and not len(kept):
        raise InputError("no hit has a measured position: give ACTS's converter the clusters, or --column x=true_x,...")
    rows = rows.take(kept)
    return Rows({"hit_id": pa.array(kept)} | rows.arrays, rows.scales)


def _hits(rows: Rows, event_id: int, habits: Habits) -> Hits:
    return Hits(
        rows.numbers("x"),
        rows.numbers("y"),
        rows.numbers("z"),
        rows.layers("layer_id"),
        volume_id=rows.layers("volume_id") if "volume_id" in rows else None,
        module_id=rows.modules("module_id") if "module_id" in rows else None,
        hit_id=rows.ids("hit_id") if "hit_id" in rows else None,
        t=rows.numbers("t") if "t" in rows else None,
        event_id=event_id,
        extras={name: rows.numbers(name) for name in (*CLUSTER_COLUMNS, *ERROR_COLUMNS) if name in rows},
        field=habits.field,
    )


def _labels(hit_id: Ids, rows: Rows, present: np.ndarray | None = None) -> Labels:
    """An empty cell leaves its hit unlabelled. Labels of hits that are not `present` in the event are left out."""
    particle_id, empty = rows.sparse_ids("particle_id")
    keep = np.ones(len(hit_id), bool) if present is None else present
    keep = keep if empty is None else keep & ~empty
    weight = rows.numbers("weight")[keep] if "weight" in rows else None
    return Labels(hit_id[keep], particle_id[keep], weight)


def _particle_columns(rows: Rows) -> dict[str, Floats]:
    """Columns beyond ours are kept if they are numbers throughout."""
    columns = {name: rows.numbers(name) for name in PARTICLE_COLUMNS if name in rows}
    for name in rows.arrays:
        if name not in (*PARTICLE_COLUMNS, "particle_id"):
            with suppress(InputError):
                columns[name] = floats(name, rows.numbers(name))
    return columns
