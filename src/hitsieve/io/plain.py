"""Events from tables of hits and particles: ours, TrackML's, ColliderML's, ACTS's Parquet and ROOT trees."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from hitsieve.data import Event
from hitsieve.data.block import BLOCK_EVENTS, BLOCK_HITS, SMALL_EVENT
from hitsieve.data.hits import CLUSTER_COLUMNS, ERROR_COLUMNS, FIELD_KEY
from hitsieve.io.acts import is_acts_parquet
from hitsieve.io.assembly import Habits, Part, RowsOfEvents, assemble
from hitsieve.io.columns import Selection, find_column, missing_columns, select
from hitsieve.io.event_column import require_one_event
from hitsieve.io.grouping import Cursor, Grouping, Lookup
from hitsieve.io.options import HIT_COLUMNS, OPTIONAL_HIT_COLUMNS, PARTICLE_COLUMNS, ReadOptions
from hitsieve.io.source import Loader, Source
from hitsieve.support.errors import InputError
from hitsieve.support.table import Table, reading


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
    habits = Habits(_recorded_field(hits), from_acts, from_acts and "particles" not in beside)
    if events.is_one_event:
        loader, size = partial(_load_alone, events, beside, habits, options), None if selection.jagged else hits.rows
        return Source.of_one(hits.origin, events.event_ids[0], loader, size)
    runs = None if from_acts or "cells" in beside else partial(_runs, events, beside, habits)
    return Source(hits.origin, events.event_ids, partial(_stream, events, beside, habits), runs)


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


def _load_alone(events: Grouping, beside: Mapping[str, Selection], habits: Habits, options: ReadOptions) -> Event:
    event_id, companions = events.event_ids[0], {}
    for kind, selection in beside.items():
        grouping = Grouping(selection, event_id)
        is_its_own = grouping.is_one_event and not (grouping.numbered and events.numbered)
        with reading(grouping.origin):
            companions[kind] = grouping.origin, grouping.whole() if is_its_own else Lookup(grouping).pop(event_id)
    event = assemble(events.whole(), companions, event_id, habits)
    if not (events.numbered or events.selection.jagged or "event_id" in options.columns):
        require_one_event(events.selection.table, event.hits, options)
    return event


def _stream(events: Grouping, beside: Mapping[str, Selection], habits: Habits) -> Iterator[Loader]:
    lookups, habits = _begin(events, beside, habits)
    for event_id, rows in zip(events.event_ids, events, strict=True):
        companions = {kind: (lookup.origin, lookup.pop(event_id)) for kind, lookup in lookups.items()}
        yield partial(assemble, rows, companions, event_id, habits, events.selection.jagged)


def _runs(events: Grouping, beside: Mapping[str, Selection], habits: Habits) -> Iterator[RowsOfEvents]:
    (lookups, habits), cursor = _begin(events, beside, habits), Cursor(events)
    while cursor.place < len(events.event_ids):
        for count in _run_lengths(cursor.sizes_ahead(BLOCK_EVENTS)):
            event_ids = events.event_ids[cursor.place : cursor.place + count]
            hits = Part(events.origin, *cursor.take(count))
            companions = {kind: Part(lookup.origin, *lookup.pop_run(event_ids)) for kind, lookup in lookups.items()}
            yield RowsOfEvents(event_ids, hits, companions, habits, events.selection.jagged)


def _run_lengths(sizes: list[int]) -> Iterator[int]:
    """Yield how many events each run has. A large or empty event is alone."""
    count = hits = 0
    for size in sizes:
        size = size if 0 < size <= SMALL_EVENT else BLOCK_HITS
        if hits + size > BLOCK_HITS:
            yield count
            count = hits = 0
        count, hits = count + 1, hits + size
    yield count


def _begin(events: Grouping, beside: Mapping[str, Selection], habits: Habits) -> tuple[dict[str, Lookup], Habits]:
    groupings = {kind: Grouping(selection, 0) for kind, selection in beside.items()}
    for grouping in groupings.values():
        if not grouping.numbered and not grouping.selection.jagged:
            raise InputError(f"it holds several events, so {grouping.origin} needs an event_id column too")
    if "particles" not in beside and _marks_noise_negative(beside.get("labels", events.selection)):
        habits = replace(habits, counts_from_zero=True)
    return {kind: Lookup(grouping) for kind, grouping in groupings.items()}, habits


def _marks_noise_negative(labels: Selection) -> bool:
    """Tell whether -1 occurs in any event. A bad label is left for its own event to report."""
    with suppress(InputError):
        for rows in labels.only("particle_id").batches() if "particle_id" in labels.theirs else ():
            if ((rows.flattened() if labels.jagged else rows).sparse_ids("particle_id")[0] == -1).any():
                return True
    return False
