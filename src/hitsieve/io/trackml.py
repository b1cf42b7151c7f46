"""What TrackML has beyond plain tables: cells and submissions."""

import numpy as np
import pyarrow as pa

from hitsieve.data import Tracks
from hitsieve.data.columns import Floats, Ids, rows_of
from hitsieve.io.rows import Rows
from hitsieve.support.errors import InputError


def cluster_sizes(cells: Rows, hit_id: Ids) -> dict[str, Floats]:
    """Return how many channels each hit's cluster spans in the two directions of its module; 0 if it has no cells."""
    owner = cells.ids("hit_id")
    if not len(owner):
        return {}
    order = slice(None) if (owner[1:] >= owner[:-1]).all() else np.argsort(owner, kind="stable")
    owner = owner[order]
    new = np.r_[True, owner[1:] != owner[:-1]]
    cluster, owners, sizes = new.cumsum() - 1, owner[new], {}
    clusters = np.arange(len(owners)) if np.array_equal(owners, hit_id) else rows_of(hit_id, owners)
    for name, column in (("cluster_u", "ch0"), ("cluster_v", "ch1")):
        channel = cells.ids(column)[order]
        low, high = channel[new], channel[new]
        np.minimum.at(low, cluster, channel)
        np.maximum.at(high, cluster, channel)
        sizes[name] = np.append(high - low + 1.0, 0)[clusters]
    return sizes


def partition(tracks: Tracks, event_id: int, hit_id: Ids) -> Tracks:
    """Return one event as a submission has it: every hit once, on its first track or else on track 0."""
    rows = rows_of(tracks.hit_ids, hit_id)
    if (rows < 0).any():
        raise InputError(f"event {event_id} has no hit {tracks.hit_ids[np.argmin(rows)]}: are these its tracks?")
    owner = np.zeros(len(hit_id), np.int64)
    taken, first = np.unique(rows, return_index=True)
    owner[taken] = np.repeat(np.arange(1, len(tracks) + 1), np.diff(tracks.offsets))[first]
    offsets = np.r_[0, np.bincount(owner, minlength=len(tracks) + 1).cumsum()]
    return Tracks.of_event(event_id, offsets, hit_id[np.argsort(owner, kind="stable")], {})


def submission_table(partitions: Tracks) -> pa.Table:
    sizes = np.diff(partitions.offsets)
    event_id, track_id = np.repeat(partitions.event_id, sizes), np.repeat(partitions.track_id, sizes)
    return pa.table({"event_id": event_id, "hit_id": partitions.hit_ids, "track_id": track_id})


def submitted_tracks(event_id: Ids, track_id: Ids, hit_id: Ids) -> Tracks:
    """Gather a row per hit into tracks. Hits on no track have a negative `track_id` or, if none does, 0."""
    rows = np.flatnonzero(track_id >= 0 if (track_id < 0).any() else track_id > 0)
    rows = rows[np.lexsort((track_id[rows], event_id[rows]))]
    event_id, track_id = event_id[rows], track_id[rows]
    starts = np.flatnonzero(np.r_[len(rows) > 0, (np.diff(event_id) != 0) | (np.diff(track_id) != 0)])
    return Tracks(event_id[starts], track_id[starts], np.r_[starts, len(rows)], hit_id[rows])
