"""Events from tables of hits and particles: ours, TrackML's, ColliderML's and ROOT trees."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from hitsieve.data import Event, Hits, Labels, Particles
from hitsieve.data.columns import floats
from hitsieve.data.hits import CLUSTER_COLUMNS, FIELD_KEY
from hitsieve.io.columns import Selection, find_column, missing_columns, select
from hitsieve.io.grouping import Grouping, Lookup
from hitsieve.io.options import HIT_COLUMNS, OPTIONAL_HIT_COLUMNS, PARTICLE_COLUMNS, ReadOptions
from hitsieve.io.rows import Rows
from hitsieve.io.source import Loader, Source
from hitsieve.io.table import Table, reading
from hitsieve.io.trackml import cluster_sizes
from hitsieve.support.errors import InputError

Companions = Mapping[str, tuple[str, Rows]]  # "particles", "labels" or "cells": its origin, and one event's rows


def plain_source(
    hits: Table, companions: Mapping[str, Table], default_id: int, truth: bool, options: ReadOptions
) -> Source:
    """Describe the events of a hits table. `companions` may hold its "particles", "labels" and "cells"."""
    optional = [*OPTIONAL_HIT_COLUMNS, *CLUSTER_COLUMNS * options.clusters, *("particle_id", "weight") * truth]
    for ours in OPTIONAL_HIT_COLUMNS:
        if ours in options.columns and not find_column(hits, ours, options):
            raise missing_columns(hits, [options.columns[ours]], ours)
    selection = select(hits, HIT_COLUMNS, optional, options)
    beside = {kind: _select_companion(kind, table, options) for kind, table in companions.items()}
    events, field = Grouping(selection, default_id), _recorded_field(hits)
    if events.is_one_event:
        return Source.of_one(hits.origin, events.event_ids[0], partial(_load_alone, events, beside, field))
    return Source(hits.origin, events.event_ids, partial(_stream, events, beside, field))


def _recorded_field(hits: Table) -> float | None:
    if (text := hits.metadata.get(FIELD_KEY.encode())) is None:
        return None
    with suppress(ValueError):
        if np.isfinite(field := float(text)):
            return field
    raise InputError(f"its metadata gives {FIELD_KEY} as {text[:40]!r}: that needs a number, in tesla")


def _select_companion(kind: str, table: Table, options: ReadOptions) -> Selection:
    if kind == "cells":
        return select(table, ("hit_id", "ch0", "ch1"), ("event_id",), options)
    if kind == "labels":
        return select(table, ("hit_id", "particle_id"), ("weight", "event_id"), options)
    known = select(table, ("particle_id",), (*PARTICLE_COLUMNS, "event_id"), options)
    others = [name for name in table.names if name and name not in known.theirs.values() and name[0] != "_"]
    further = {name.lower(): name for name in others if (name in table.lists) == known.jagged}
    return replace(known, theirs=further | known.theirs)


def _load_alone(events: Grouping, beside: Mapping[str, Selection], field: float | None) -> Event:
    event_id, companions = events.event_ids[0], {}
    for kind, selection in beside.items():
        grouping = Grouping(selection, event_id)
        is_its_own = grouping.is_one_event and not (grouping.numbered and events.numbered)
        with reading(grouping.origin):
            companions[kind] = grouping.origin, grouping.whole() if is_its_own else Lookup(grouping).pop(event_id)
    return _assemble(events.whole(), companions, event_id, field)


def _stream(events: Grouping, beside: Mapping[str, Selection], field: float | None) -> Iterator[Loader]:
    groupings = {kind: Grouping(selection, 0) for kind, selection in beside.items()}
    for grouping in groupings.values():
        if not grouping.numbered and not grouping.selection.jagged:
            raise InputError(f"it holds several events, so {grouping.origin} needs an event_id column too")
    lookups = {kind: Lookup(grouping) for kind, grouping in groupings.items()}
    for event_id, rows in zip(events.event_ids, events, strict=True):
        companions = {kind: (groupings[kind].origin, lookup.pop(event_id)) for kind, lookup in lookups.items()}
        yield partial(_assemble, rows, companions, event_id, field, events.selection.jagged)


def _assemble(rows: Rows, companions: Companions, event_id: int, field: float | None, jagged: bool = False) -> Event:
    rows = rows.flattened() if jagged else rows
    hits = Hits(
        rows.numbers("x"),
        rows.numbers("y"),
        rows.numbers("z"),
        rows.ids("layer_id"),
        volume_id=rows.ids("volume_id") if "volume_id" in rows else None,
        hit_id=rows.ids("hit_id") if "hit_id" in rows else None,
        t=rows.numbers("t") if "t" in rows else None,
        event_id=event_id,
        extras={name: rows.numbers(name) for name in CLUSTER_COLUMNS if name in rows},
        field=field,
    )
    labels, particles = _labels(hits.hit_id, rows) if "particle_id" in rows else None, None
    for kind, (origin, own) in companions.items():
        with reading(origin):
            if kind == "particles":
                particles = _particles(own)
            elif kind == "cells":
                hits.extras = cluster_sizes(own, hits.hit_id) | hits.extras
            elif labels is None:
                labels = _labels(own.ids("hit_id"), own, among=hits.hit_id)
    return Event(hits, labels, particles)


def _labels(hit_id: np.ndarray, rows: Rows, among: np.ndarray | None = None) -> Labels:
    """An empty cell leaves its hit unlabelled. Labels of hits that the event lacks are left out."""
    particle_id, empty = rows.sparse_ids("particle_id")
    keep = np.ones(len(hit_id), bool) if among is None else np.isin(hit_id, among)
    keep = keep if empty is None else keep & ~empty
    weight = rows.numbers("weight")[keep] if "weight" in rows else None
    return Labels(hit_id[keep], particle_id[keep], weight)


def _particles(rows: Rows) -> Particles:
    """Columns beyond ours are kept if they are numbers throughout."""
    columns = {name: rows.numbers(name) for name in PARTICLE_COLUMNS if name in rows}
    for name in rows.arrays:
        if name not in (*PARTICLE_COLUMNS, "particle_id"):
            with suppress(InputError):
                columns[name] = floats(name, rows.numbers(name))
    return Particles(rows.ids("particle_id"), columns)
