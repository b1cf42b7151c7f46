"""Tables that the caller holds: NumPy, pandas, Arrow and Awkward. Only the columns in use are converted."""

from collections.abc import Iterator, Mapping, Sequence
from importlib import import_module
from typing import Any

import numpy as np
import pyarrow as pa

from hitsieve.support.errors import InputError
from hitsieve.support.table import Arrays, Table, is_list, reading, unchunked


def _library(value: Any) -> str:
    return type(value).__module__.partition(".")[0]


def is_table(value: Any) -> bool:
    return (
        isinstance(value, Mapping | np.ndarray)
        or hasattr(value, "__arrow_c_stream__")
        or _library(value) in ("pandas", "awkward")
    )


def awkward_column(column: Any) -> pa.Array:
    return import_module("awkward").to_arrow(column, extensionarray=False)


def _columns_of(table: Any) -> Mapping[Any, Any]:
    if isinstance(table, Mapping):
        return table
    if isinstance(table, np.ndarray):
        if not table.dtype.names:
            raise InputError("a plain array has no column names: pass a dict of columns, or a structured array")
        return {name: table[name] for name in table.dtype.names}
    if _library(table) == "awkward":
        return {name: table[name] for name in table.fields}
    if _library(table) == "pandas":
        levels = {name: table.index.get_level_values(name) for name in table.index.names if name}
        return levels | dict(table.items())
    table = pa.table(table)
    return dict(zip(table.column_names, table.columns, strict=True))


def _arrow(column: Any) -> pa.Array:
    if _library(column) == "awkward":
        return awkward_column(column)
    if isinstance(column, np.ndarray) and column.dtype.kind in "iuf":
        column = column.astype(column.dtype.newbyteorder("="), copy=False)
    try:
        return unchunked(column if isinstance(column, pa.Array | pa.ChunkedArray) else pa.array(column))
    except (pa.ArrowInvalid, pa.ArrowTypeError):
        if not any(isinstance(cell, str) for cell in column):
            raise
        return pa.array(map(str, column))  # names among numbers, as in a CSV file


def _is_scalar(column: Any) -> bool:
    return isinstance(column, int | float | np.number)


def _holds_lists(column: Any) -> bool:
    if _library(column) == "awkward":
        return bool(column.ndim > 1)
    if isinstance(column, pa.Array | pa.ChunkedArray):
        return is_list(column.type)
    return hasattr(column, "__len__") and np.ndim(next(iter(column), 0)) > 0


class MemoryTable(Table):
    """A single number, such as an `event_id`, stands for a column full of it."""

    def __init__(self, table: Any, origin: str) -> None:
        self.origin = origin
        with reading(origin):
            self._columns = {str(name): column for name, column in _columns_of(table).items()}
        self.names = list(self._columns)
        self.lists = frozenset(name for name, column in self._columns.items() if _holds_lists(column))

    def read(self, names: Sequence[str]) -> Arrays:
        try:
            arrays = {name: _arrow(self._columns[name]) for name in names if not _is_scalar(self._columns[name])}
        except (pa.ArrowException, TypeError, OverflowError) as error:
            raise InputError(f"the columns {', '.join(names)} must hold numbers ({error})") from error
        if len({len(array) for array in arrays.values()}) > 1:
            lengths = ", ".join(f"{name} has {len(array)}" for name, array in arrays.items())
            raise InputError(f"the columns need the same number of rows, but {lengths}")
        rows = max(map(len, arrays.values()), default=1)
        return {name: arrays[name] if name in arrays else pa.repeat(self._columns[name], rows) for name in names}

    def batches(self, names: Sequence[str]) -> Iterator[Arrays]:
        yield self.read(names)
