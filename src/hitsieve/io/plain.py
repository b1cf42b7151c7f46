"""Events from tables of hits and particles: ours, TrackML's, ColliderML's, ACTS's Parquet and ROOT trees."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from hitsieve.data import Event, Hits, Labels, Particles
from hitsieve.data.columns import floats
from hitsieve.data.event import zero_as_particle
from hitsieve.data.hits import CLUSTER_COLUMNS, ERROR_COLUMNS, FIELD_KEY
from hitsieve.io.acts import is_acts_parquet
from hitsieve.io.columns import Selection, find_column, missing_columns, select
from hitsieve.io.event_column import require_one_event
from hitsieve.io.grouping import Grouping, Lookup
from hitsieve.io.options import HIT_COLUMNS, OPTIONAL_HIT_COLUMNS, PARTICLE_COLUMNS, ReadOptions
from hitsieve.io.rows import Rows
from hitsieve.io.source import Loader, Source
from hitsieve.io.trackml import cluster_sizes
from hitsieve.support.errors import InputError
from hitsieve.support.table import Table, reading

Companions = Mapping[str, tuple[str, Rows]]  # "particles", "labels" or "cells": its origin, and one event's rows
_FEW_CROSSINGS = 2  # so few make no track, and may all be undigitised by chance


@dataclass(frozen=True)
class _Habits:
    """What holds for every event of a table."""

    field: float | None
    from_acts: bool  # a row is a crossing, which may have no measurement
    counts_from_zero: bool  # particle 0 is real, though no particles file says so


def plain_source(
    hits: Table, companions: Mapping[str, Table], default_id: int, truth: bool, options: ReadOptions
) -> Source:
    """Describe the events of a hits table. `companions` may hold its "particles", "labels" and "cells"."""
    optional = [*OPTIONAL_HIT_COLUMNS, *CLUSTER_COLUMNS * options.clusters, *("particle_id", "weight") * truth]
    for ours in OPTIONAL_HIT_COLUMNS:
        if options.columns.get(ours) and not find_column(hits, ours, options):
            raise missing_columns(hits, [options.columns[ours]], ours)
    from_acts = is_acts_parquet(hits)
    options = options.with_time_in("mm/c") if from_acts else options
    selection = _select_hits(hits, optional, options)
    beside = {kind: _select_companion(kind, table, options) for kind, table in companions.items()}
    events = Grouping(selection, default_id)
    habits = _Habits(_recorded_field(hits), from_acts, from_acts and "particles" not in beside)
    if events.is_one_event:
        return Source.of_one(hits.origin, events.event_ids[0], partial(_load_alone, events, beside, habits, options))
    return Source(hits.origin, events.event_ids, partial(_stream, events, beside, habits))


def _select_hits(hits: Table, optional: list[str], options: ReadOptions) -> Selection:
    """Modules and errors are refinements: a column that only has the name of one is passed over."""
    refinements = [ours for ours in ("module_id", *ERROR_COLUMNS) if ours not in options.columns]
    basic = select(hits, HIT_COLUMNS, [ours for ours in optional if ours not in refinements], options)
    theirs, scales = dict(basic.theirs), dict(basic.scales)
    for ours in refinements:
        try:
            name = find_column(hits, ours)
        except InputError:
            continue
        of_hits = name is not None and (basic.jagged or name not in hits.lists)
        if of_hits and name not in basic.theirs.values() and (ours != "t_err" or "t" in theirs):
            own = select(hits, [ours], (), options)
            theirs, scales = theirs | own.theirs, scales | own.scales
    return replace(basic, theirs=theirs, scales=scales)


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


def _load_alone(events: Grouping, beside: Mapping[str, Selection], habits: _Habits, options: ReadOptions) -> Event:
    event_id, companions = events.event_ids[0], {}
    for kind, selection in beside.items():
        grouping = Grouping(selection, event_id)
        is_its_own = grouping.is_one_event and not (grouping.numbered and events.numbered)
        with reading(grouping.origin):
            companions[kind] = grouping.origin, grouping.whole() if is_its_own else Lookup(grouping).pop(event_id)
    event = _assemble(events.whole(), companions, event_id, habits)
    if not (events.numbered or events.selection.jagged or "event_id" in options.columns):
        require_one_event(events.selection.table, event.hits, options)
    return event


def _stream(events: Grouping, beside: Mapping[str, Selection], habits: _Habits) -> Iterator[Loader]:
    groupings = {kind: Grouping(selection, 0) for kind, selection in beside.items()}
    for grouping in groupings.values():
        if not grouping.numbered and not grouping.selection.jagged:
            raise InputError(f"it holds several events, so {grouping.origin} needs an event_id column too")
    if "particles" not in beside and _marks_noise_negative(beside.get("labels", events.selection)):
        habits = replace(habits, counts_from_zero=True)
    lookups = {kind: Lookup(grouping) for kind, grouping in groupings.items()}
    for event_id, rows in zip(events.event_ids, events, strict=True):
        companions = {kind: (groupings[kind].origin, lookup.pop(event_id)) for kind, lookup in lookups.items()}
        yield partial(_assemble, rows, companions, event_id, habits, events.selection.jagged)


def _marks_noise_negative(labels: Selection) -> bool:
    """Tell whether -1 occurs in any event. A bad label is left for its own event to report."""
    with suppress(InputError):
        for rows in labels.only("particle_id").batches() if "particle_id" in labels.theirs else ():
            if ((rows.flattened() if labels.jagged else rows).sparse_ids("particle_id")[0] == -1).any():
                return True
    return False


def _measured(rows: Rows) -> Rows:
    """Leave out ACTS's crossings that were not digitised. The others keep their row as their id."""
    kept = np.flatnonzero(~np.isnan(rows.numbers("x")))
    if len(rows) > _FEW_CROSSINGS and not len(kept):
        raise InputError("no hit has a measured position: give ACTS's converter the clusters, or --column x=true_x,...")
    rows = rows.take(kept)
    return replace(rows, arrays={"hit_id": pa.array(kept)} | rows.arrays)


def _assemble(rows: Rows, companions: Companions, event_id: int, habits: _Habits, jagged: bool = False) -> Event:
    rows = rows.flattened() if jagged else rows
    rows = _measured(rows) if habits.from_acts else rows
    hits = Hits(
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
    labels, particles = _labels(hits.hit_id, rows) if "particle_id" in rows else None, None
    for kind, (origin, own) in companions.items():
        with reading(origin):
            if kind == "particles":
                particles = _particles(own)
            elif kind == "cells":
                hits.extras = cluster_sizes(own, hits.hit_id) | hits.extras
            elif labels is None:
                labels = _labels(own.ids("hit_id"), own, among=hits.hit_id)
    if labels is not None and habits.counts_from_zero:
        labels.particle_id = zero_as_particle(labels.particle_id)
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
