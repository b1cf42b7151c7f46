"""Write an event as our own tables."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa

from hitsieve.data import Event, Hits, Labels, Particles
from hitsieve.data.columns import rows_of
from hitsieve.data.hits import FIELD_KEY
from hitsieve.data.tracks import FORMAT_KEY
from hitsieve.io.naming import event_id_of
from hitsieve.io.writers import write_parquet
from hitsieve.support.errors import InputError
from hitsieve.support.files import PathLike, written_together
from hitsieve.support.kinds import RECIPE_KEY, Kind
from hitsieve.support.outputs import FORCE, require_replaceable

FORMAT_VERSION = 1


def write_event(
    event: Event, folder: PathLike, name: str, *, recipe: str = "", overwrite: bool = False, ids: dict | None = None
) -> Path:
    """Write NAME-hits.parquet and, with truth, NAME-particles.parquet, together or not at all. Return the first.

    Labels go in the hits' `particle_id` column or, if they have weights or share hits, in NAME-truth.parquet. Only a
    simulation has a `recipe`, which says what it was made from. If it is many events, `ids` has their ids by part.
    """
    hits, labels = _hit_columns(event.hits), event.labels
    column = None if labels is None else _particle_column(event.hits, labels)
    parts = {
        "particles": None if event.particles is None else _particle_columns(event.particles),
        "truth": None if labels is None or column is not None else _label_columns(labels),
        "hits": hits if column is None else hits | {"particle_id": column},  # last: it marks the event as complete
    }
    written = {part: columns | (ids or {}).get(part, {}) for part, columns in parts.items() if columns is not None}
    left = require_room(Path(folder), name, written, Kind.SIMULATION if recipe else Kind.EVENT, overwrite)
    misleading = {"particles": labels is not None, "truth": column is None}  # a reader would take them as this event's
    paths = [_path(folder, name, part) for part in written]
    with written_together(paths, [_path(folder, name, part) for part in left if misleading[part]]) as partials:
        for (part, columns), partial in zip(written.items(), partials, strict=True):
            metadata: dict[bytes | str, str] = {FORMAT_KEY: str(FORMAT_VERSION), RECIPE_KEY: recipe}
            if part == "hits" and event.hits.field is not None:
                metadata[FIELD_KEY] = repr(float(event.hits.field))
            table = pa.table(columns, metadata=metadata)
            if event.event_id != event_id_of(name):
                table = table.append_column("event_id", pa.repeat(event.event_id, len(table)))
            write_parquet([table], partial)
    return paths[-1]


def require_room(folder: Path, name: str, parts: Collection[str], kind: Kind, overwrite: bool) -> list[str]:
    """Apply the rule for outputs to these parts of an event. Return the parts of an earlier one that would be left."""
    require_replaceable([(kind, _path(folder, name, part)) for part in parts], overwrite=overwrite)
    left = [part for part in ("particles", "truth") if part not in parts and _path(folder, name, part).exists()]
    if left and not overwrite:
        raise InputError(
            f"{_path(folder, name, left[0])} would be left beside hits that it does not belong to: move it, choose "
            f"another output, or give {FORCE}"
        )
    return left


def recipe_of(hits: Path) -> str:
    """Return what an event was simulated from, if its file says."""
    from hitsieve.io.parquet import ParquetTable

    with suppress(InputError):
        return ParquetTable(hits).metadata.get(RECIPE_KEY, b"").decode(errors="replace")
    return ""


def _path(folder: PathLike, name: str, part: str) -> Path:
    return Path(folder, f"{name}-{part}.parquet")


def _hit_columns(hits: Hits) -> dict[str, np.ndarray]:
    names = ("hit_id", "x", "y", "z", "t", "volume_id", "layer_id", "module_id")
    columns = {name: getattr(hits, name) for name in names}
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
