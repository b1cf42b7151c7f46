"""Tracks to primary vertices."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hitsieve.analysis.primary import primary_vertices, require_collider_tracks, warm_up
from hitsieve.api.tracks_by_event import TracksByEvent
from hitsieve.batch.run import write_stats
from hitsieve.data.vertices import Vertices
from hitsieve.io.folders import track_files
from hitsieve.io.track_writer import require_writable
from hitsieve.io.vertices import write_vertices
from hitsieve.support.files import PathLike
from hitsieve.support.kinds import Kind
from hitsieve.support.outputs import require_replaceable
from hitsieve.support.progress import progress
from hitsieve.support.stopwatch import Stopwatch
from hitsieve.support.table import reading


@dataclass
class VertexSummary:
    """Each event's entry in `--stats`."""

    output: PathLike | None
    events: list[dict[str, Any]] = field(default_factory=list)

    def __str__(self) -> str:
        vertices, events = sum(event["vertices"] for event in self.events), len(self.events)
        found = f"{vertices:,} {'vertex' if vertices == 1 else 'vertices'}"
        return f"{found} in {events:,} event{'s' * (events != 1)}, written to {self.output}"


def vertex(
    tracks: Any, output: PathLike | None = None, *, stats: PathLike | None = None, overwrite: bool = False
) -> Any:
    """Find and fit each event's primary vertices. `tracks` is a path, a table or Tracks, from a collider.

    The beam is taken from each event's tracks, and their times are used if they have `t0`. Returns Vertices or, with
    `output`, streams them there and returns a VertexSummary.
    """
    inputs = track_files(Path(tracks)) if isinstance(tracks, str | os.PathLike) else []
    require_replaceable([(Kind.VERTICES, output), (Kind.STATS, stats)], inputs, overwrite=overwrite)
    if output is not None:
        require_writable(Path(output))
    summary = VertexSummary(output)
    events = _vertices(TracksByEvent(tracks), summary)
    if output is not None:
        write_vertices(events, Path(output))
    result = Vertices.concatenate(list(events)) if output is None else summary
    write_stats(summary.events, None if stats is None else Path(stats))
    return result


def _vertices(source: TracksByEvent, summary: VertexSummary) -> Iterator[Vertices]:
    """Yield each event's vertices or, if there is no event, just the columns."""
    with reading(source.path or "the table of tracks"):
        require_collider_tracks(source[next(iter(source.event_ids), 0)])
    warm_up()
    if not source.event_ids:
        yield primary_vertices(source[0], Stopwatch())
    for event_id in progress(source.event_ids, "Finding vertices"):
        tracks, watch = source[event_id], Stopwatch()
        found = primary_vertices(tracks, watch)
        counts = {"event_id": event_id, "hits": len(tracks.hit_ids), "tracks": len(tracks), "vertices": len(found)}
        summary.events.append(counts | {"seconds": sum(watch.stages.values()), "stages": watch.stages})
        yield found
