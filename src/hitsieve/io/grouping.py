"""Split a table into events while it streams."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from hitsieve.data.block import places_in_groups
from hitsieve.data.columns import Ids
from hitsieve.data.hits import MAX_HITS, require_hit_limit
from hitsieve.io.columns import Selection
from hitsieve.io.rows import Rows
from hitsieve.support.errors import InputError
from hitsieve.support.table import reading

_AHEAD = 4  # times its length, within which a run's events are looked for in a companion table


class Grouping:
    """A table's events: a row each if it is jagged, else the rows that share an `event_id`.

    One pass over that column finds them. Only if events are interleaved is the table held whole, to be sorted.
    """

    def __init__(self, selection: Selection, default_id: int) -> None:
        self.selection, self.origin = selection.without("event_id"), selection.table.origin
        self.numbered = "event_id" in selection.theirs
        self._order: Ids | None = None
        self.sizes: list[int] = []  # each event's rows, if there are several events
        self.event_ids = [default_id]
        with reading(self.origin):
            if selection.jagged:
                self._number_rows(selection)
            elif not self.numbered:
                require_hit_limit(selection.table.rows or 0)
            elif (only_id := selection.table.constant(selection.theirs["event_id"])) is not None:
                self.event_ids = [only_id]
            else:
                self._find_runs(selection.only("event_id"))

    @property
    def is_one_event(self) -> bool:
        return len(self.event_ids) == 1

    def _number_rows(self, selection: Selection) -> None:
        if not self.numbered:
            rows = selection.table.rows
            rows = len(selection.only(next(iter(selection.theirs))).read()) if rows is None else rows
            self.event_ids = self.event_ids if rows == 1 else list(range(rows))
        elif selection.only("event_id").jagged:
            raise InputError("'event_id' holds lists: where the other columns do, it needs one number a row")
        else:
            self.event_ids = selection.only("event_id").read().ids("event_id").tolist()
        self.sizes = [1] * len(self.event_ids)

    def _find_runs(self, selection: Selection) -> None:
        sizes: dict[int, int] = {}
        interleaved, previous, rows = False, None, 0
        for batch in selection.batches():
            column = batch.ids("event_id", rows)
            rows += len(column)
            if not len(column):
                continue
            starts = np.flatnonzero(np.r_[True, column[1:] != column[:-1]])
            for event_id, size in zip(
                column[starts].tolist(), np.diff(starts, append=len(column)).tolist(), strict=True
            ):
                interleaved |= event_id != previous and event_id in sizes
                sizes[event_id], previous = sizes.get(event_id, 0) + size, event_id
        require_hit_limit(max(sizes.values(), default=0))
        if interleaved:
            if rows > MAX_HITS:
                raise InputError(f"events may be interleaved in at most {MAX_HITS:,} rows: sort it by event_id")
            self._order = np.argsort(selection.read().ids("event_id"), kind="stable")
            sizes = dict(sorted(sizes.items()))
        if sizes:
            self.event_ids, self.sizes = list(sizes), list(sizes.values())

    def whole(self) -> Rows:
        """Return the rows of a table that is one event."""
        return self.unpacked(self.selection.read())

    def unpacked(self, rows: Rows) -> Rows:
        return rows.flattened() if self.selection.jagged else rows

    def batches(self) -> Iterator[Rows]:
        """Yield all rows, event by event."""
        yield from self.selection.batches() if self._order is None else [self.selection.read().take(self._order)]

    def __iter__(self) -> Iterator[Rows]:
        """Yield each event's rows, still to be `unpacked`."""
        cursor = Cursor(self)
        return (cursor.take(1)[0] for _ in self.event_ids)


class Cursor:
    """Reads a table's events in order. `place` counts those that have been taken."""

    def __init__(self, grouping: Grouping) -> None:
        self._grouping, self._batches, self.place = grouping, grouping.batches(), 0
        self._batch: Rows | None = None
        self._start = 0

    def _peek(self, at_most: int) -> Rows:
        while self._batch is None or self._start == len(self._batch):
            self._batch, self._start = next(self._batches, None), 0
            if self._batch is None:
                raise InputError("it became shorter while it was read: run again when it is complete")
        return self._batch.slice(self._start, self._start + at_most)

    def sizes_ahead(self, at_most: int) -> list[int]:
        """Return how many rows each of the next few events has once it is unpacked."""
        if self._grouping.selection.jagged:
            return np.max(list(self._peek(at_most).lengths().values()), axis=0).tolist()
        return self._grouping.sizes[self.place : self.place + at_most]

    def take(self, events: int) -> tuple[Rows, Ids]:
        """Return the rows of the next events, and how many each has."""
        if self._grouping.is_one_event:
            rows, self.place = self._grouping.selection.read(), 1
            return rows, np.array([len(rows)])
        sizes = self._grouping.sizes[self.place : self.place + events]
        parts, wanted = [], sum(sizes)
        while wanted:
            parts.append(self._peek(wanted))
            self._start, wanted = self._start + len(parts[-1]), wanted - len(parts[-1])
        self.place += events
        return Rows.concatenate(parts), np.array(sizes)


class Lookup:
    """Hands out a companion table's events by id. Asked in the table's own order, it holds one at a time."""

    def __init__(self, grouping: Grouping) -> None:
        self._grouping, self._present, self.origin = grouping, set(grouping.event_ids), grouping.origin
        self._cursor = Cursor(grouping)
        self._passed: dict[int, Rows] = {}

    @cached_property
    def _nothing(self) -> Rows:
        return self._grouping.unpacked(next(self._grouping.selection.batches()).slice(0, 0))

    def pop(self, event_id: int) -> Rows:
        with reading(self.origin):
            if event_id not in self._present:
                return self._nothing
            while event_id not in self._passed:
                passed_id = self._grouping.event_ids[self._cursor.place]
                self._passed[passed_id] = self._cursor.take(1)[0]
            return self._grouping.unpacked(self._passed.pop(event_id))

    def pop_run(self, event_ids: list[int]) -> tuple[Rows, Ids]:
        """Return these events' rows, unpacked, and how many each has."""
        wanted, place = [event_id for event_id in event_ids if event_id in self._present], self._cursor.place
        stop = place + _AHEAD * len(wanted)
        ahead = {event_id: index for index, event_id in enumerate(self._grouping.event_ids[place:stop])}
        if not wanted or not all(event_id in ahead for event_id in wanted):
            parts = [self.pop(event_id) for event_id in event_ids]
            return Rows.concatenate(parts), np.array(list(map(len, parts)))
        index = np.array([ahead.get(event_id, -1) for event_id in event_ids])
        with reading(self.origin):
            rows, sizes = self._cursor.take(int(index.max()) + 1)
        starts, own = sizes.cumsum() - sizes, np.where(index < 0, 0, sizes[index])
        for other in np.setdiff1d(np.arange(len(sizes)), index):  # such as an event that left no hits
            self._passed[self._grouping.event_ids[place + other]] = rows.take(starts[other] + np.arange(sizes[other]))
        taken = np.repeat(starts[index], own) + places_in_groups(own)
        rows = rows if np.array_equal(taken, np.arange(len(rows))) else rows.take(taken)
        if self._grouping.selection.jagged:
            rows, own[index >= 0] = rows.flattened_with_sizes()
        return rows, own
