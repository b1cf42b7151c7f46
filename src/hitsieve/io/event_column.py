"""Notice a column that numbers events under a name that we do not know, before they are merged into one."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from hitsieve.data import Hits
from hitsieve.data.columns import Ids
from hitsieve.io.columns import unknown_columns
from hitsieve.io.options import ReadOptions
from hitsieve.io.rows import Rows
from hitsieve.support.errors import InputError
from hitsieve.support.table import Arrays, Table

_GLANCE = 1000  # rows, which rule out most columns before they are converted whole
_STEADY = 0.9  # of the steps go one way; the rest allows for a counter that wraps around


def require_one_event(table: Table, hits: Hits, options: ReadOptions) -> None:
    """Refuse a table, read as the one event `hits`, if a column of it looks like an event's number."""
    for name, array in _readable(table, unknown_columns(table, options)).items():
        rows = Rows({name: array})
        try:
            glance = rows.slice(0, _GLANCE).ids(name)
            runs = _rising_runs(rows.ids(name)) if 2 * np.count_nonzero(np.diff(glance)) < len(glance) else None
        except InputError:
            continue
        if runs is not None and not _follows_layers(runs, hits):
            raise InputError(
                f"the column '{name}' goes through {runs[-1] + 1:,} values in runs of rows, as an event's number does: "
                f"if it is one, give --column event_id={name}; if the table is one event, give --column event_id=none"
            )


def _readable(table: Table, names: Sequence[str]) -> Arrays:
    with suppress(InputError):
        return table.read(names) if names else {}
    return {} if len(names) == 1 else {name: array for one in names for name, array in _readable(table, [one]).items()}


def _rising_runs(column: Ids) -> Ids | None:
    """Return each row's run of equal values, if the runs rise steadily, or three or more fall."""
    steps = np.diff(column)
    count, rises = np.count_nonzero(steps), np.count_nonzero(steps > 0)
    steady = rises >= _STEADY * count or (count > 1 and not rises)
    return np.r_[0, np.cumsum(steps != 0)] if steady and 0 < count < len(column) / 2 else None


def _follows_layers(runs: Ids, hits: Hits) -> bool:
    """Tell whether the runs are parts of layers or groups of them, as sorted modules and stations are."""
    layers = np.stack([hits.volume_id, hits.layer_id])
    pairs = np.unique(np.vstack([layers, runs]), axis=1).shape[1]
    return pairs in (runs[-1] + 1, np.unique(layers, axis=1).shape[1])
