"""Read the tracks' `covariance`: a list in each row, which has a meaning only with the order of the parameters."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from hitsieve.data import Tracks
from hitsieve.io.list_cells import unpacked
from hitsieve.support.errors import InputError

_COMPARED_ROWS = 100
_SAME_VARIANCE = 1e-3  # relative: a spreadsheet may have rounded the errors


def with_covariance(tracks: Tracks, lists: pa.Array, place: int) -> Tracks:
    """Insert the covariance at this place among the columns. Tracks with no errors at all get none."""
    names = tracks.parameters
    if not names:
        return tracks
    offsets, items = unpacked("covariance", lists)
    needed = len(names) * (len(names) + 1) // 2
    if len(wrong := np.flatnonzero(np.diff(offsets) != needed)):
        raise InputError(
            f"column 'covariance' has {np.diff(offsets)[wrong[0]]} numbers in row {wrong[0]} (from 0), and the lower "
            f"triangle of {', '.join(names)} has {needed}: keep every fitted parameter and its _err, or remove the "
            "covariance"
        )
    columns = list(tracks.columns.items())
    columns.insert(place, ("covariance", items.numbers("covariance").astype(np.float64).reshape(len(tracks), needed)))
    return _in_order(replace(tracks, columns=dict(columns)))


def _in_order(tracks: Tracks) -> Tracks:
    """Another program may have sorted the columns. The diagonal tells their first order, for it holds their errors."""
    first, names = tracks.take(np.arange(min(len(tracks), _COMPARED_ROWS))), tracks.parameters
    with np.errstate(over="ignore"):
        left = {name: first[f"{name}_err"] ** 2 for name in names}
    order = []
    for variance in first.covariance_matrices().diagonal(axis1=1, axis2=2).T:
        same = [name for name in left if np.allclose(left[name], variance, _SAME_VARIANCE, 0, equal_nan=True)]
        if not same:
            return tracks
        order.append(same[0])
        del left[same[0]]
    moved = dict(zip(names, order, strict=True))
    return replace(tracks, columns={name: tracks[name] for name in (moved.get(name, name) for name in tracks.columns)})
