"""Why `find` lost a particle."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike

import numpy as np
import pyarrow as pa

from hitsieve.api.read import EventSource, as_events
from hitsieve.evaluation import Truth, match
from hitsieve.hough.diagnostics.explain import LossDiagnosis
from hitsieve.hough.finder import HoughFinder
from hitsieve.hough.model import Model
from hitsieve.io.options import DEFAULTS, ReadOptions
from hitsieve.presets import load_model
from hitsieve.support.errors import InputError
from hitsieve.support.progress import progress

_SCHEMA = pa.schema({"event_id": pa.int64(), "particle_id": pa.int64(), "reason": pa.string(), "detail": pa.string()})


def selection_of(model: Model, truth: Truth, selection: str | None) -> str:
    """Return the selection asked for, or else `prompt` at a collider and `all_but_one` elsewhere."""
    if selection is not None and selection not in truth.selected:
        raise InputError(f"the selection is {selection!r}: choose {', '.join(truth.selected)}")
    return selection or ("prompt" if model.layers.cylindrical and truth.selected["prompt"].any() else "all_but_one")


def explain(
    source: EventSource,
    model: Model | str | PathLike,
    particles: Sequence[int] = (),
    *,
    selection: str | None = None,
    options: ReadOptions = DEFAULTS,
) -> pa.Table:
    """Find the tracks of labelled events, and return a row for each lost particle of a `selection` of `evaluate`.

    With `particles`, return a row for each of those ids instead. The columns are `event_id`, `particle_id`, `detail`
    and `reason`, which is "outside the trained range", "too few layers", "outside a limit", "bad fit", "lost to another
    track" or "found".
    """
    finder, rows, unseen = HoughFinder(load_model(model)), [], set(particles)
    for event in as_events(source, truth=True, options=replace(options, clusters=finder.model.uses_clusters)):
        tracks = finder(event.hits).tracks
        result = match(tracks, event)
        chosen, ids = selection_of(finder.model, result.truth, selection), result.particles.particle_id
        diagnosis = LossDiagnosis(finder, event, tracks)
        wanted = np.isin(ids, particles) if len(particles) else result.missed(chosen)
        for row in progress(np.flatnonzero(wanted), f"Event {event.event_id}"):
            found = "found", f"as track {result.particles.track_row[row]}"
            reason = found if result.found(chosen)[row] else diagnosis.why_lost(int(ids[row]))
            rows.append(dict(zip(_SCHEMA.names, (event.event_id, int(ids[row]), *reason), strict=True)))
            unseen.discard(ids[row])
    if unseen:
        raise InputError(f"no event has a particle with the id {min(unseen)}")
    return pa.Table.from_pylist(rows, _SCHEMA)
