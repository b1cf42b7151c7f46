"""Columns as a file stores them, and their conversion to numbers. An id never passes through a float."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from hitsieve.data.block import groups_of
from hitsieve.data.columns import Ids, ids
from hitsieve.data.layer_names import NO_MODULE, layer_ids, module_ids
from hitsieve.support.errors import InputError
from hitsieve.support.table import Arrays, is_list, joined, numeric

_ID_KINDS = (pa.int64(), pa.uint64(), pa.float64())
_GLANCE = 100  # rows, which show most columns of names for what they are before all are tried as numbers


@dataclass(frozen=True)
class Rows:
    arrays: Arrays
    scales: dict[str, float] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(next(iter(self.arrays.values())))

    def __contains__(self, name: str) -> bool:
        return name in self.arrays

    def numbers(self, name: str) -> np.ndarray:
        """Return a column in our units, with NaN for an empty cell."""
        values = numeric(name, self.arrays[name]).to_numpy(zero_copy_only=False)
        scale = self.scales.get(name, 1.0)
        return values if scale == 1 else values.astype(np.float64) * scale

    def sparse_ids(self, name: str) -> tuple[Ids, np.ndarray | None]:
        """Return a column's ids, 0 for an empty cell, and the mask of such cells if there are any."""
        array = numeric(name, self.arrays[name], _ID_KINDS)
        if pa.types.is_floating(array.type):
            values = array.to_numpy(zero_copy_only=False)
            empty = np.isnan(values)
            return ids(name, np.where(empty, 0, values)), empty if empty.any() else None
        if not array.null_count:
            return ids(name, array.to_numpy(zero_copy_only=False)), None
        return ids(name, array.fill_null(0).to_numpy()), array.is_null().to_numpy(zero_copy_only=False)

    def ids(self, name: str, first_row: int = 0) -> Ids:
        values, empty = self.sparse_ids(name)
        if empty is not None:
            raise _empty(name, first_row + np.argmax(empty))
        return values

    def layers(self, name: str) -> Ids:
        """Return a column of layers or volumes, which may have names."""
        try:
            array = numeric(name, self.arrays[name], _ID_KINDS)
        except InputError:
            array = self.arrays[name]
            array = array.dictionary_decode() if pa.types.is_dictionary(array.type) else array
            if array.type not in (pa.string(), pa.large_string(), pa.string_view()):
                raise
        else:
            return Rows({name: array}).ids(name)
        if array.null_count:
            raise _empty(name, np.argmax(array.is_null().to_numpy(zero_copy_only=False)))
        coded = array.dictionary_encode()
        return layer_ids(name, coded.dictionary.to_pylist())[coded.indices.to_numpy()]

    def modules(self, name: str) -> Ids | None:
        """Return a column of modules, which may have names and empty cells, or None if it has no single values."""
        array = self.arrays[name]
        with suppress(InputError):
            numeric(name, array[:_GLANCE], _ID_KINDS)
            values, empty = self.sparse_ids(name)
            return values if empty is None else np.where(empty, NO_MODULE, values)
        try:
            coded = array.cast(pa.string()).fill_null("").dictionary_encode()
        except pa.ArrowException:
            return None
        return module_ids(name, coded.dictionary.to_pylist())[coded.indices.to_numpy()]

    def slice(self, start: int, stop: int) -> "Rows":
        return replace(self, arrays={name: array[start:stop] for name, array in self.arrays.items()})

    def take(self, rows: np.ndarray) -> "Rows":
        return replace(self, arrays={name: array.take(rows) for name, array in self.arrays.items()})

    def without(self, unwanted: str) -> "Rows":
        return replace(self, arrays={name: array for name, array in self.arrays.items() if name != unwanted})

    def lengths(self) -> dict[str, Ids]:
        """Return, for each column of lists, their length in each row."""
        import pyarrow.compute as pc

        lists = {name: array for name, array in self.arrays.items() if is_list(array.type)}
        return {name: pc.list_value_length(own).fill_null(0).to_numpy().astype(np.int64) for name, own in lists.items()}

    def flattened(self) -> "Rows":
        """Unpack the lists of a single row. A column without lists is repeated."""
        return self.flattened_with_sizes()[0]

    def flattened_with_sizes(self) -> tuple["Rows", Ids]:
        """Unpack the lists of every row, and say how many rows each became."""
        lengths = self.lengths()
        if {"module_id", "x"} <= lengths.keys() and (lengths["module_id"] != lengths["x"]).all():
            return self.without("module_id").flattened_with_sizes()  # it lists the event's modules, and not each hit's
        sizes = next(iter(lengths.values()), np.ones(len(self), np.int64))
        for own in lengths.values():
            if len(odd := np.flatnonzero(own != sizes)):
                listing = ", ".join(f"{name} has {each[odd[0]]}" for name, each in lengths.items())
                raise InputError(f"an event's lists need the same length, but {listing}")
        lists = {name: self.arrays[name].flatten() for name in lengths}
        repeated = {name: array.take(groups_of(sizes)) for name, array in self.arrays.items() if name not in lists}
        return replace(self, arrays=lists | repeated), sizes

    @staticmethod
    def concatenate(parts: Sequence["Rows"]) -> "Rows":
        """Return a copy, which holds on to nothing else of the batches."""
        return replace(parts[0], arrays=joined([part.arrays for part in parts]))


def _empty(name: str, row: np.integer) -> InputError:
    return InputError(f"column '{name}' is empty in row {row} (from 0): fix or remove that row")
