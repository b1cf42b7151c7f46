"""Write an event as our own tables."""

import os
from pathlib import Path

import numpy as np
import pyarrow as pa

from hitsieve.data import Event, Hits, Labels, Particles
from hitsieve.data.columns import rows_of
from hitsieve.data.hits import FIELD_KEY
from hitsieve.data.tracks import FORMAT_KEY, FORMAT_VERSION
from hitsieve.io.naming import event_id_of
from hitsieve.io.writers import write_parquet
from hitsieve.support.files import written_whole


def write_event(event: Event, folder: str | os.PathLike[str], name: str) -> Path:
    """Write NAME-hits.parquet and, with truth, NAME-particles.parquet. Return the first.

    Labels go in the hits' `particle_id` column or, if they have weights or share hits, in NAME-truth.parquet.
    """
    hits, labels = _hit_columns(event.hits), event.labels
    column = None if labels is None else _particle_column(event.hits, labels)
    tables = {
        "particles": None if event.particles is None else _particle_columns(event.particles),
        "truth": None if labels is None or column is not None else _label_columns(labels),
        "hits": hits if column is None else hits | {"particle_id": column},  # last: it marks the event as complete
    }
    for kind, columns in tables.items():
        path = Path(folder, f"{name}-{kind}.parquet")
        if columns is None:
            path.unlink(missing_ok=True)  # another event's truth
            continue
        field = {FIELD_KEY: repr(float(event.hits.field))} if kind == "hits" and event.hits.field is not None else {}
        table = pa.table(columns, metadata={FORMAT_KEY: str(FORMAT_VERSION), **field})
        if event.event_id != event_id_of(name):
            table = table.append_column("event_id", pa.repeat(event.event_id, len(table)))
        with written_whole(path) as partial:
            write_parquet([table], partial)
    return path


def _hit_columns(hits: Hits) -> dict[str, np.ndarray]:
    columns = {name: getattr(hits, name) for name in ("hit_id", "x", "y", "z", "t", "volume_id", "layer_id")}
    return {name: column for name, column in columns.items() if column is not None} | hits.extras


def _particle_column(hits: Hits, labels: Labels) -> pa.Array | None:
    """Return each hit's particle, empty where unlabelled, or None if one column cannot hold the labels."""
    if labels.weight is not None:
        return None
    if np.array_equal(labels.hit_id, hits.hit_id):
        return pa.array(labels.particle_id)
    rows = rows_of(hits.hit_id, labels.hit_id)
    if (rows >= 0).sum() < len(labels):
        return None
    return pa.array(labels.particle_id).take(pa.array(rows, mask=rows < 0))


def _label_columns(labels: Labels) -> dict[str, np.ndarray]:
    weight = {} if labels.weight is None else {"weight": labels.weight}
    return {"hit_id": labels.hit_id, "particle_id": labels.particle_id, **weight}


def _particle_columns(particles: Particles) -> dict[str, np.ndarray]:
    whole = {name: particles[name].astype(np.int64) for name in ("pdg", "nhits") if particles.has(name)}
    return {"particle_id": particles.particle_id, **particles.columns, **whole}
