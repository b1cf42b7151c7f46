"""Read the TRACKS table from Parquet, CSV and ROOT, or from a TrackML submission."""

import os
from contextlib import nullcontext, suppress
from pathlib import Path

import numpy as np
import pyarrow as pa

from hitsieve.data import Tracks
from hitsieve.data.tracks import FORMAT_KEY, FORMAT_VERSION
from hitsieve.io import acts_tracks, trackml
from hitsieve.io.columns import find_column, select
from hitsieve.io.covariance import with_covariance
from hitsieve.io.folders import track_files
from hitsieve.io.formats import open_table
from hitsieve.io.list_cells import VERSION_COLUMN, unpacked
from hitsieve.io.naming import event_id_of
from hitsieve.io.rows import Rows
from hitsieve.support.errors import InputError
from hitsieve.support.table import Table, is_list, reading

_WHOLE_COLUMNS = ("ndf", "charge", "fit_status")
_ROOT_COUNTERS = ("nhit_ids", "ncovariance")


def read_tracks(path: str | os.PathLike[str]) -> Tracks:
    """Read tracks, ours or another finder's: a row per track with `hit_ids`, or a row per hit with `track_id`.

    ACTS's and ColliderML's have a row per event or a file per event, so a folder stands for the tracks in it.
    """
    return Tracks.concatenate(list(map(_read_file, track_files(Path(path)))))


def _read_file(path: Path) -> Tracks:
    with reading(path):
        tracks = tracks_of(open_table(path, having="track_id"), event_id_of(path.name))
        return acts_tracks.with_parameters_beside(tracks, path)


def tracks_of(table: Table, default_event_id: int = 0) -> Tracks:
    with reading(table.origin):
        by_hit = not find_column(table, "hit_ids") and find_column(table, "hit_id")
        known = select(table, ("hit_id", "track_id") if by_hit else ("hit_ids",), ("event_id", "track_id")).theirs
        others = [name for name in table.names if name and name[0] != "_" and name not in known.values()]
        others = [] if by_hit else [name for name in others if name not in _ROOT_COUNTERS]
        arrays = table.read([*known.values(), *others])
        rows = Rows({ours: arrays[theirs] for ours, theirs in known.items()} | {name: arrays[name] for name in others})
        rows = _row_per_track(rows, default_event_id) if not by_hit and _has_row_per_event(rows) else rows
        others = [name for name in others if name in rows]
        _require_version(table, rows)
        event_id = rows.ids("event_id") if "event_id" in rows else np.full(len(rows), default_event_id)
        track_id = rows.ids("track_id") if "track_id" in rows else np.arange(len(rows))
        if by_hit:
            return trackml.submitted_tracks(event_id, track_id, rows.ids("hit_id"))
        columns: dict[str, np.ndarray] = {}
        recased = known["hit_ids"] != known["hit_ids"].lower()
        spelled = {name: name.lower() if recased else name for name in others}
        if " " in known["hit_ids"]:  # a header typed as words
            spelled = {name: "_".join(ours.split()) for name, ours in spelled.items()}
        covariance = None
        for name in others:
            if spelled[name] == "covariance":
                covariance = rows.arrays[name], len(columns)
                continue
            is_fitted = spelled[name] in ("chi2", "ndf") or f"{spelled[name]}_err" in spelled.values()
            with nullcontext() if is_fitted else suppress(InputError):  # another finder's text or lists
                columns[spelled[name]] = _parameter(rows, name, spelled[name])
        columns.pop(VERSION_COLUMN, None)
        offsets, hit_ids = unpacked("hit_ids", rows.arrays["hit_ids"])
        tracks = Tracks(event_id, track_id, offsets, hit_ids.ids("hit_ids"), acts_tracks.in_our_terms(columns))
        return tracks if covariance is None else with_covariance(tracks, *covariance)


def _has_row_per_event(rows: Rows) -> bool:
    kind = rows.arrays["hit_ids"].type
    return is_list(kind) and is_list(kind.value_type)


def _row_per_track(rows: Rows, default_event_id: int) -> Rows:
    """Unpack a row per event. Lists of other lengths than the tracks', such as times never filled, are left out."""
    lists = {name: array for name, array in rows.arrays.items() if is_list(array.type)}
    lengths = rows.lengths()
    if lists["hit_ids"].null_count and any(map(np.any, lengths.values())):
        raise InputError("its tracks have no 'hit_ids': give ACTS's converter the map from measurements to hits")
    event = np.repeat(np.arange(len(rows)), lengths["hit_ids"])
    single = {name: array.take(event) for name, array in rows.arrays.items() if name not in lists}
    own = {name: array.flatten() for name, array in lists.items() if np.array_equal(lengths[name], lengths["hit_ids"])}
    return Rows({"event_id": pa.array(event + default_event_id * (len(rows) == 1))} | single | own)


def _require_version(table: Table, rows: Rows) -> None:
    stated = {int(table.metadata.get(FORMAT_KEY, FORMAT_VERSION))}
    stated |= set(rows.ids(VERSION_COLUMN)[:1].tolist()) if VERSION_COLUMN in rows else set()
    if max(stated) > FORMAT_VERSION:
        raise InputError(f"it has format {max(stated)}, and this hitsieve reads {FORMAT_VERSION}: upgrade hitsieve")


def _parameter(rows: Rows, name: str, ours: str) -> np.ndarray:
    values = rows.numbers(name)
    is_text = pa.types.is_string(rows.arrays[name].type)
    return values.astype(np.int64) if is_text and ours.lower() in _WHOLE_COLUMNS and (values % 1 == 0).all() else values
