"""Split a table into events while it streams."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from hitsieve.data.columns import Ids
from hitsieve.data.hits import MAX_HITS, require_hit_limit
from hitsieve.io.columns import Selection
from hitsieve.io.rows import Rows
from hitsieve.support.errors import InputError
from hitsieve.support.table import reading


class Grouping:
    """A table's events: a row each if it is jagged, else the rows that share an `event_id`.

    One pass over that column finds them. Only if events are interleaved is the table held whole, to be sorted.
    """

    def __init__(self, selection: Selection, default_id: int) -> None:
        self.selection, self.origin = selection.without("event_id"), selection.table.origin
        self.numbered = "event_id" in selection.theirs
        self._order: Ids | None = None
        self._sizes: list[int] = []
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
        self._sizes = [1] * len(self.event_ids)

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
            self.event_ids, self._sizes = list(sizes), list(sizes.values())

    def whole(self) -> Rows:
        """Return the rows of a table that is one event."""
        return self.unpacked(self.selection.read())

    def unpacked(self, rows: Rows) -> Rows:
        return rows.flattened() if self.selection.jagged else rows

    def __iter__(self) -> Iterator[Rows]:
        """Yield each event's rows, still to be `unpacked`."""
        if self.is_one_event:
            yield self.selection.read()
            return
        batches = self.selection.batches() if self._order is None else iter([self.selection.read().take(self._order)])
        batch, start = None, 0
        for size in self._sizes:
            parts = []
            while size:
                if batch is None or start == len(batch):
                    batch, start = next(batches, None), 0
                    if batch is None:
                        raise InputError("it became shorter while it was read: run again when it is complete")
                parts.append(batch.slice(start, start + size))
                start, size = start + len(parts[-1]), size - len(parts[-1])
            yield Rows.concatenate(parts)


class Lookup:
    """Hands out a companion table's events by id. Asked in the table's own order, it holds one at a time."""

    def __init__(self, grouping: Grouping) -> None:
        self._grouping, self._present = grouping, set(grouping.event_ids)
        self._stream = zip(grouping.event_ids, grouping, strict=True)
        self._passed: dict[int, Rows] = {}

    @cached_property
    def _nothing(self) -> Rows:
        return self._grouping.unpacked(next(self._grouping.selection.batches()).slice(0, 0))

    def pop(self, event_id: int) -> Rows:
        with reading(self._grouping.origin):
            if event_id not in self._present:
                return self._nothing
            while event_id not in self._passed:
                passed_id, rows = next(self._stream)
                self._passed[passed_id] = rows
            return self._grouping.unpacked(self._passed.pop(event_id))
