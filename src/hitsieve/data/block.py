"""Many small events side by side, so that one call does the work of all."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hitsieve.data.columns import Ids, rows_of
from hitsieve.data.event import Event
from hitsieve.data.hits import Hits
from hitsieve.data.tracks import Tracks
from hitsieve.support.errors import InputError

SMALL_EVENT = 6144  # hits, beyond which Python's share of an event's time is small
BLOCK_HITS, BLOCK_EVENTS = 32_768, 4096  # at most: a few megabytes, and a fraction of a second


@dataclass(frozen=True)
class Block:
    """Event i is `event_ids[i]`, and has the rows `offsets[i]:offsets[i + 1]` of `hits`: at least one.

    `hits.hit_id` is the row in the block, and `hit_id` is the id in the hit's own event. If `hits.t` is not None, every
    event has a hit with a time.
    """

    hits: Hits
    offsets: Ids
    event_ids: Ids
    hit_id: Ids

    @classmethod
    def of(cls, events: Sequence[Hits]) -> "Block":
        """Raise InputError unless the events have hits, the same columns and the same field."""
        kinds = {(hits.t is None, hits.module_id is None, hits.field, *hits.extras) for hits in events}
        if len(kinds) > 1 or not all(map(len, events)):
            raise InputError("the events are not alike")
        first, offsets = events[0], np.cumsum([0, *map(len, events)])
        names = [name for name, column in vars(first).items() if isinstance(column, np.ndarray)]
        columns = {name: np.concatenate([vars(hits)[name] for hits in events]) for name in names}
        extras = {name: np.concatenate([hits.extras[name] for hits in events]) for name in first.extras}
        joined = first.changed(**columns | {"hit_id": np.arange(offsets[-1])}, extras=extras)
        return cls(joined, offsets, np.array([hits.event_id for hits in events], np.int64), columns["hit_id"])

    def __len__(self) -> int:
        return len(self.event_ids)

    @cached_property
    def event_of_hit(self) -> Ids:
        return groups_of(np.diff(self.offsets))

    def event(self, index: int) -> Hits:
        """Return one event, as if it had been read alone."""
        rows = np.arange(self.offsets[index], self.offsets[index + 1])
        hits = self.hits.take(rows)
        hits.hit_id, hits.event_id = self.hit_id[rows], int(self.event_ids[index])
        return hits

    def rows_of(self, event: Ids, hit_id: Ids) -> Ids:
        """Return the row of each hit, given by its event's index and its id there, or -1."""
        return rows_in_groups(event, hit_id, self.event_of_hit, self.hit_id)

    def named(self, tracks: Tracks, tracks_per_event: Ids) -> Tracks:
        """Give tracks of `hits`, listed event by event, their events' ids and their own ids in those events."""
        event_id = np.repeat(self.event_ids, tracks_per_event)
        track_id = places_in_groups(tracks_per_event)
        return replace(tracks, event_id=event_id, track_id=track_id, hit_ids=self.hit_id[tracks.hit_ids])


@dataclass(frozen=True)
class EventBlock:
    """A block with its truth. `merged` has the block's hits, and particles that are numbered anew through the block."""

    block: Block
    merged: Event
    event_of_particle: Ids | None  # an index, for each of `merged.particles`


def groups_of(sizes: Ids) -> Ids:
    """Return each row's group, where groups of these sizes follow one another."""
    return np.repeat(np.arange(len(sizes)), sizes)


def places_in_groups(sizes: Ids) -> Ids:
    """Return each row's place in its group."""
    return np.arange(sizes.sum()) - np.repeat(sizes.cumsum() - sizes, sizes)


def keys_in_groups(group: Ids, ids: Ids) -> Ids:
    """Return a number for each pair, from 0, that sorts as the pair does."""
    low, high = int(ids.min(initial=0)), int(ids.max(initial=0))
    if (high - low + 1) * (int(group.max(initial=0)) + 1) < 2**62:
        return group * (high - low + 1) + (ids - low)
    return group * len(ids) + np.unique(ids, return_inverse=True)[1]


def rows_in_groups(wanted_group: Ids, wanted: Ids, group: Ids, ids: Ids) -> Ids:
    """As `rows_of`, for ids that are unique only within their group."""
    keys = keys_in_groups(np.concatenate([wanted_group, group]), np.concatenate([wanted, ids]))
    return rows_of(keys[: len(wanted)], keys[len(wanted) :])
