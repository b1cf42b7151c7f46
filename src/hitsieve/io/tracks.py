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
from hitsieve.io.folders import track_files
from hitsieve.io.formats import open_table
from hitsieve.io.naming import event_id_of
from hitsieve.io.rows import Rows
from hitsieve.support.errors import InputError
from hitsieve.support.table import Table, is_list, reading

_VERSION_COLUMN = "hitsieve_format"  # CSV has no other place for it
_WHOLE_COLUMNS = ("ndf", "charge")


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
        others = [] if by_hit else [name for name in others if name != "nhit_ids"]  # ROOT's counter
        arrays = table.read([*known.values(), *others])
        rows = Rows({ours: arrays[theirs] for ours, theirs in known.items()} | {name: arrays[name] for name in others})
        rows = _row_per_track(rows, default_event_id) if not by_hit and _has_row_per_event(rows) else rows
        others = [name for name in others if name in rows]
        _require_version(table, rows)
        event_id = rows.ids("event_id") if "event_id" in rows else np.full(len(rows), default_event_id)
        track_id = rows.ids("track_id") if "track_id" in rows else np.arange(len(rows))
        if by_hit:
            return trackml.submitted_tracks(event_id, track_id, rows.ids("hit_id"))
        columns, recased = {}, known["hit_ids"] != known["hit_ids"].lower()
        spelled = {name: name.lower() if recased else name for name in others}
        if " " in known["hit_ids"]:  # a header typed as words
            spelled = {name: "_".join(ours.split()) for name, ours in spelled.items()}
        for name in others:
            is_fitted = spelled[name] in ("chi2", "ndf") or f"{spelled[name]}_err" in spelled.values()
            with nullcontext() if is_fitted else suppress(InputError):  # another finder's text or lists
                columns[spelled[name]] = _parameter(rows, name)
        columns.pop(_VERSION_COLUMN, None)
        return Tracks(event_id, track_id, *_hit_lists(rows.arrays["hit_ids"]), acts_tracks.in_our_terms(columns))


def _has_row_per_event(rows: Rows) -> bool:
    kind = rows.arrays["hit_ids"].type
    return is_list(kind) and is_list(kind.value_type)


def _row_per_track(rows: Rows, default_event_id: int) -> Rows:
    """Unpack a row per event. Lists of other lengths than the tracks', such as times never filled, are left out."""
    lists = {name: array for name, array in rows.arrays.items() if is_list(array.type)}
    lengths = {name: array.value_lengths().fill_null(0).to_numpy() for name, array in lists.items()}
    if lists["hit_ids"].null_count and any(map(np.any, lengths.values())):
        raise InputError("its tracks have no 'hit_ids': give ACTS's converter the map from measurements to hits")
    event = np.repeat(np.arange(len(rows)), lengths["hit_ids"])
    single = {name: array.take(event) for name, array in rows.arrays.items() if name not in lists}
    own = {name: array.flatten() for name, array in lists.items() if np.array_equal(lengths[name], lengths["hit_ids"])}
    return Rows({"event_id": pa.array(event + default_event_id * (len(rows) == 1))} | single | own)


def _require_version(table: Table, rows: Rows) -> None:
    stated = {int(table.metadata.get(FORMAT_KEY, FORMAT_VERSION))}
    stated |= set(rows.ids(_VERSION_COLUMN)[:1].tolist()) if _VERSION_COLUMN in rows else set()
    if max(stated) > FORMAT_VERSION:
        raise InputError(f"it has format {max(stated)}, and this hitsieve reads {FORMAT_VERSION}: upgrade hitsieve")


def _parameter(rows: Rows, name: str) -> np.ndarray:
    values = rows.numbers(name)
    is_text = pa.types.is_string(rows.arrays[name].type)
    return values.astype(np.int64) if is_text and name.lower() in _WHOLE_COLUMNS and (values % 1 == 0).all() else values


def _hit_lists(lists: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    import pyarrow.compute as pc

    if pa.types.is_string(lists.type) or pa.types.is_large_string(lists.type):
        cells = pc.utf8_trim(lists, "[], ")
        lists = pc.split_pattern_regex(pc.if_else(pc.equal(cells, ""), None, cells), r"[,\s]+")
    if not is_list(lists.type):
        raise InputError(f"column 'hit_ids' holds {lists.type}: it needs a list of hit ids in each row")
    sizes = pc.list_value_length(lists).fill_null(0).to_numpy()
    return np.r_[0, sizes.cumsum(dtype=np.int64)], Rows({"hit_ids": lists.flatten()}).ids("hit_ids")
