"""Events and tracks from whatever the caller has."""

import os
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from hitsieve.data import Event, Hits, Tracks
from hitsieve.io.columns import find_column
from hitsieve.io.events import open_source
from hitsieve.io.folders import event_files
from hitsieve.io.memory import MemoryTable, is_table
from hitsieve.io.options import DEFAULTS, ReadOptions
from hitsieve.io.plain import plain_source
from hitsieve.io.source import Source, events_of, require_distinct_events
from hitsieve.io.tracks import read_tracks, tracks_of
from hitsieve.support.errors import InputError
from hitsieve.support.table import reading

# A path, an Event, Hits, a table, a pair of tables (hits, particles), or a list of any of these.
EventSource = Any


def read(source: EventSource, *, truth: bool = True, options: ReadOptions = DEFAULTS) -> Iterator[Event]:
    """Yield the events of files, folders or tables, one at a time, with whatever truth they have.

    A table is a dict of arrays, a structured array, or one of pandas, Arrow or Awkward. Give its truth as a pair,
    `(hits, particles)`.
    """
    return as_events(source, truth=truth, options=options)


def as_events(
    source: EventSource, *, truth: bool, options: ReadOptions = DEFAULTS, distinct: bool = True
) -> Iterator[Event]:
    """Yield events. Two with one id are refused, unless the caller has no use for ids and waives `distinct`."""
    return events_of(as_sources(source, truth=truth, options=options, distinct=distinct))


def as_sources(source: EventSource, *, truth: bool, options: ReadOptions, distinct: bool = True) -> list[Source]:
    sources = [_source(item, number, truth, options) for number, item in enumerate(items_of(source, options))]
    if distinct:
        require_distinct_events(sources)
    return sources


def as_tracks(source: Any) -> Tracks:
    """Return tracks from a path, a table or Tracks."""
    if isinstance(source, Tracks):
        return source
    if isinstance(source, str | os.PathLike):
        return read_tracks(source)
    if is_table(source):
        return tracks_of(MemoryTable(source, "the table of tracks"))
    raise InputError(f"cannot take tracks from a {type(source).__name__}: pass a path, a table or Tracks")


class _Items(list[Any]):
    """What `items_of` has listed already."""


def items_of(source: EventSource, options: ReadOptions) -> list[Any]:
    """Return a flat list of files, events, hits, tables and pairs of tables."""
    if isinstance(source, _Items):
        return source
    if isinstance(source, str | os.PathLike):
        return _Items(event_files(source))
    if isinstance(source, Event | Hits) or is_table(source) or _is_pair(source, options):
        return [source]
    if isinstance(source, Iterable) and not isinstance(source, bytes):
        return _Items(item for part in source for item in items_of(part, options))
    raise InputError(f"cannot take events from a {type(source).__name__}: pass a path, a table, an Event or Hits")


def _is_pair(source: Any, options: ReadOptions) -> bool:
    if not isinstance(source, tuple | list) or len(source) != 2 or not all(map(is_table, source)):
        return False
    second = MemoryTable(source[1], "the second table")
    return bool(find_column(second, "particle_id", options)) and not find_column(second, "layer_id", options)


def _source(item: Any, number: int, truth: bool, options: ReadOptions) -> Source:
    if isinstance(item, Path):
        return open_source(item, truth, options)
    if isinstance(item, Hits):
        return Source.of_one(f"input {number}", item.event_id, partial(Event, item), len(item))
    if isinstance(item, Event):
        known = (item.labels, item.particles) if truth else (None, None)
        loader = partial(Event, item.hits, *known, item.convention)
        return Source.of_one(f"input {number}", item.event_id, loader, len(item.hits))
    hits, particles = item if isinstance(item, tuple | list) else (item, None)
    companions = {"particles": MemoryTable(particles, f"particles {number}")} if truth and particles is not None else {}
    with reading(f"table {number}"):
        return plain_source(MemoryTable(hits, f"table {number}"), companions, number, truth, options)
