"""Checked conversion of one column."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hitsieve.support.errors import InputError

Floats = NDArray[np.float64]
Ids = NDArray[np.int64]
_EXACT_IN_FLOAT = 2**53


def _column(name: str, values: ArrayLike, length: int | None) -> np.ndarray:
    column = np.asarray(values)
    if column.ndim != 1 or (length is not None and len(column) != length):
        raise InputError(f"column '{name}' has shape {column.shape}: it needs one value for each row")
    if len(column) and column.dtype.kind not in "biuf":
        raise InputError(f"column '{name}' holds {column[0]!r}: it needs numbers")
    return column


def floats(name: str, values: ArrayLike, length: int | None = None) -> Floats:
    """Return finite 64-bit floats."""
    column = np.ascontiguousarray(_column(name, values, length), np.float64)
    finite = np.isfinite(column)
    if not finite.all():
        row = int(np.argmin(finite))
        raise InputError(f"column '{name}' is NaN, infinite or empty in row {row} (from 0): fix or remove that row")
    return column


def sparse_floats(name: str, values: ArrayLike, length: int | None = None) -> Floats:
    """Return 64-bit floats, with NaN for an empty cell."""
    column = np.asarray(values)
    if column.dtype.kind == "O" and column.ndim == 1:
        column = np.array([np.nan if value is None else value for value in column])
    column = np.ascontiguousarray(_column(name, column, length), np.float64)
    if (infinite := np.isinf(column)).any():
        raise InputError(
            f"column '{name}' is infinite in row {np.argmax(infinite)} (from 0): fix it, or leave it empty"
        )
    return column


def ids(name: str, values: ArrayLike, length: int | None = None) -> Ids:
    """Return 64-bit integers. Floats pass only where they are whole and cannot have lost digits."""
    column = _column(name, values, length)
    if column.dtype.kind == "f":
        exact = (column == np.round(column)) & (abs(column) < min(_EXACT_IN_FLOAT, 2 ** np.finfo(column.dtype).nmant))
        if not exact.all():
            row = int(np.argmin(exact))
            raise InputError(
                f"column '{name}' is {column[row]} in row {row} (from 0): ids must be whole, and large ones stored as "
                "integers"
            )
    return np.ascontiguousarray(column, np.int64)


def require_unique(name: str, column: Ids) -> None:
    if (column[1:] > column[:-1]).all():
        return
    ordered = np.sort(column)
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    if len(repeated):
        raise InputError(f"{name} {repeated[0]} is repeated: within an event each needs its own")


def read_only(column: np.ndarray) -> np.ndarray:
    """Return a view that compiled code types alike whether or not the column can be written to."""
    view = column.view()
    view.flags.writeable = False
    return view


def rows_of(wanted: Ids, column: Ids) -> Ids:
    """Return the row of each wanted id in a column of unique ids, or -1."""
    if not len(column):
        return np.full(len(wanted), -1)
    order = np.argsort(column, kind="stable")
    rows = order[np.minimum(np.searchsorted(column, wanted, sorter=order), len(column) - 1)]
    return np.where(column[rows] == wanted, rows, -1)


def chosen_spans(offsets: Ids, rows: np.ndarray) -> tuple[Ids, Ids]:
    """Return the offsets of some rows of a column of lists, and the places of their items."""
    starts, sizes = offsets[:-1][rows], np.diff(offsets)[rows]
    chosen = np.concatenate([[0], sizes.cumsum()])
    return chosen, np.repeat(starts - chosen[:-1], sizes) + np.arange(chosen[-1])
