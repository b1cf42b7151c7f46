"""Parquet. Reading uses no threads of its own: events are the unit of parallel work."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import product
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from hitsieve.support.table import BATCH_ROWS, Arrays, Table, arrays_of, is_list, reading

_STREAM_BUFFER = 1 << 18  # bytes a column; without it, a whole row group is read at once


class ParquetTable(Table):
    def __init__(self, path: Path) -> None:
        self.path, self.origin = path.absolute(), str(path)
        with reading(path), self._open() as file:
            schema = file.schema_arrow
            self.names, self.rows, self.metadata = schema.names, file.metadata.num_rows, schema.metadata or {}
            self.lists = frozenset(field.name for field in schema if is_list(field.type))
            self.required = frozenset(field.name for field in schema if not field.nullable)

    @contextmanager
    def _open(self, buffer_size: int = 0) -> Iterator[pq.ParquetFile]:
        with pa.OSFile(str(self.path)) as file:
            yield pq.ParquetFile(file, pre_buffer=False, buffer_size=buffer_size, page_checksum_verification=True)

    def read(self, names: Sequence[str]) -> Arrays:
        with reading(self.origin), self._open() as file:
            return arrays_of(file.read(names, use_threads=False))

    def constant(self, name: str) -> int | None:
        with reading(self.origin), self._open() as file:
            footer = file.metadata
        places = [place for place in range(footer.num_columns) if footer.schema.column(place).path == name]
        extremes = set()
        for group, place in product(range(footer.num_row_groups), places):
            known = footer.row_group(group).column(place).statistics
            if known is None or not known.has_min_max or known.null_count != 0:
                return None
            extremes |= {known.min, known.max}
        value = extremes.pop() if len(extremes) == 1 else None
        return value if isinstance(value, int) and value < 2**63 else None

    def batches(self, names: Sequence[str]) -> Iterator[Arrays]:
        if not self.rows:
            yield self.read(names)
        with reading(self.origin), self._open(_STREAM_BUFFER) as file:
            for group in range(file.num_row_groups):
                rows = BATCH_ROWS if self.lists.isdisjoint(names) else _events_at_once(file.metadata.row_group(group))
                for batch in file.iter_batches(rows, [group], names, use_threads=False):
                    yield arrays_of(batch)


def _events_at_once(group: pq.RowGroupMetaData) -> int:
    """A row of lists is a whole event. Return how many such rows hold as much as a batch, on average."""
    values = max(group.column(place).num_values for place in range(group.num_columns))
    return max(BATCH_ROWS * group.num_rows // max(values, 1), 1)
