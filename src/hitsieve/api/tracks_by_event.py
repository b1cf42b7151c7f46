"""The tracks of one event or of a few at a time, out of a table of many events."""

import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq

from hitsieve.api.read import as_tracks
from hitsieve.data import Tracks
from hitsieve.data.block import places_in_groups
from hitsieve.data.tracks import FORMAT_KEY, FORMAT_VERSION
from hitsieve.io.folders import track_files
from hitsieve.io.naming import format_of
from hitsieve.support.errors import InputError
from hitsieve.support.table import reading


class TracksByEvent:
    """Reads a Parquet file a row group at a time, so that memory does not grow with it. Other tables are read whole."""

    def __init__(self, source: Any) -> None:
        self.path = Path(source) if isinstance(source, str | os.PathLike) else None
        files = track_files(self.path) if self.path else []
        self._parts = [part for file in files for part in _parts_of(file)] or [partial(as_tracks, source)]
        self._part = lru_cache(2)(self._read_part)
        self._runs: dict[int, list[tuple[int, int, int]]] = defaultdict(list)  # part, first row, end
        layouts = set()
        for part in range(len(self._parts)):
            tracks = self._part(part)
            event_ids, starts, counts = np.unique(tracks.event_id, return_index=True, return_counts=True)
            for event_id, start, end in zip(
                event_ids.tolist(), starts.tolist(), (starts + counts).tolist(), strict=True
            ):
                self._runs[event_id].append((part, start, end))
            layouts.add(tuple(tracks.columns))
        self.same_columns = len(layouts) == 1
        self.event_ids = list(self._runs)
        self._none = self._part(0).take(np.arange(0))

    def _read_part(self, part: int) -> Tracks:
        tracks = self._parts[part]()
        in_order = (tracks.event_id[1:] >= tracks.event_id[:-1]).all()
        return tracks if in_order else tracks.take(np.argsort(tracks.event_id, kind="stable"))

    def require_some_of(self, event_ids: Sequence[int | None]) -> None:
        """Refuse tracks that all belong to other events. An unreadable event, None, has its own error to come."""
        if self._runs and None not in event_ids and self._runs.keys().isdisjoint(event_ids):
            raise InputError(
                f"{self.path or 'the table'} has tracks of events {min(self._runs)} to {max(self._runs)}, and none of "
                f"event {event_ids[0]} or any other that was given: give the events in which the tracks were found"
            )

    def __getitem__(self, event_id: int) -> Tracks:
        runs = self._runs.get(event_id, [])
        return Tracks.concatenate([_rows(self._part(part), start, end) for part, start, end in runs] or [self._none])

    def of_events(self, event_ids: Sequence[int]) -> Tracks:
        """Return the tracks of these events, with the columns that all have. Those of one event keep their order."""
        runs, parts = sorted(run for event_id in event_ids for run in self._runs.get(event_id, ())), []
        for part, own in groupby(runs, itemgetter(0)):
            _, starts, ends = np.array(list(own)).T
            parts.append(self._part(part).take(np.repeat(starts, ends - starts) + places_in_groups(ends - starts)))
        return Tracks.concatenate(parts or [self._none])


def _parts_of(path: Path) -> list[Callable[[], Tracks]]:
    if format_of(path) == "parquet":
        with reading(path), pq.ParquetFile(path) as file:
            schema, groups, footer = file.schema_arrow, file.num_row_groups, file.metadata
            readable = int((schema.metadata or {}).get(FORMAT_KEY, FORMAT_VERSION)) <= FORMAT_VERSION
        if readable and groups > 1 and {"event_id", "hit_ids"} <= set(schema.names):
            return [partial(_row_group, path, footer, group) for group in range(groups)]
    return [partial(as_tracks, path)]


def _row_group(path: Path, footer: pq.FileMetaData, group: int) -> Tracks:
    with reading(path), pq.ParquetFile(path, metadata=footer) as file:
        return as_tracks(file.read_row_group(group, use_threads=False))


def _rows(tracks: Tracks, start: int, end: int) -> Tracks:
    offsets, rows = tracks.offsets[start : end + 1], slice(start, end)
    columns = {name: column[rows] for name, column in tracks.columns.items()}
    hits = slice(offsets[0], offsets[-1])
    hit_columns = {name: column[hits] for name, column in tracks.hit_columns.items()}
    event_id, track_id = tracks.event_id[rows], tracks.track_id[rows]
    return Tracks(event_id, track_id, offsets - offsets[0], tracks.hit_ids[hits], columns, hit_columns)
