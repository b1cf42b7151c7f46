"""Tracks and events to files."""

import os
from pathlib import Path
from typing import Any

from hitsieve.api.outputs import require_outputs
from hitsieve.api.read import EventSource, as_events, as_tracks, items_of
from hitsieve.data import Event, Hits
from hitsieve.io import write_event, write_tracks
from hitsieve.io.options import DEFAULTS
from hitsieve.support.errors import InputError
from hitsieve.support.kinds import Kind

_HITS_SUFFIX = "-hits.parquet"


def write(data: Any, path: str | os.PathLike[str], *, events: EventSource = None, overwrite: bool = False) -> None:
    """Write tracks in the format that the suffix names, or an Event or Hits as NAME-hits.parquet and its truth.

    A CSV with "submission" in its name is TrackML's. It has a row for every hit, so it needs the `events` too.
    A file that hitsieve did not write, or wrote as another kind, is replaced only with `overwrite`.
    """
    path = Path(path)
    if not isinstance(data, Event | Hits):
        items = [] if events is None else items_of(events, DEFAULTS)
        require_outputs([(Kind.TRACKS, path)], items, data, overwrite=overwrite)
        hits = None if events is None else (event.hits for event in as_events(items, truth=False))
        write_tracks(as_tracks(data), path, hits, overwrite=overwrite)
    elif path.name.endswith(_HITS_SUFFIX):
        event = data if isinstance(data, Event) else Event(data)
        write_event(event, path.parent, path.name.removesuffix(_HITS_SUFFIX), overwrite=overwrite)
    else:
        raise InputError(f"{path}: end an event's name in {_HITS_SUFFIX}, so that its truth is found beside it")
