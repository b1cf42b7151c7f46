"""Groups of hits, and the shapes that they fill."""

from typing import NamedTuple

import numpy as np

_FLAT, _LINEAR = 0.03, 1e-3  # of the next larger width
_ROUNDING = 2e-3  # mm


def _numbered(column: np.ndarray) -> tuple[int, np.ndarray]:
    """Return how many values are distinct, and each row's rank among them. Small integers need no sorting."""
    if column.dtype.kind == "i" and len(column) and column.min() >= 0 and column.max() < len(column):
        ranks = (np.bincount(column) > 0).cumsum()
        return int(ranks[-1]), ranks[column] - 1
    values, rank = np.unique(column, return_inverse=True)
    return len(values), rank


def grouped(outer: np.ndarray, inner: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Number the distinct pairs in their order. Return a row that has each, and each row's number."""
    (_, high), (lows, low) = _numbered(outer), _numbered(inner)
    groups, group = _numbered(high * lows + low)
    first = np.full(groups, len(group))
    np.minimum.at(first, group, np.arange(len(group)))
    return first, group


class Clouds(NamedTuple):
    count: np.ndarray  # type: ignore[assignment]
    centre: np.ndarray  # [cloud, (x, y, z)]
    widths: np.ndarray  # rms along its principal axes, the least first
    normal: np.ndarray  # the first of those axes
    longest: np.ndarray  # and the last

    @classmethod
    def of(cls, points: np.ndarray, group: np.ndarray, groups: int) -> "Clouds":
        count = np.bincount(group, minlength=groups)
        centre = np.stack([np.bincount(group, column, groups) for column in points.T], 1) / count.clip(1)[:, None]
        apart, moments = (points - centre[group]).T.copy(), np.zeros((groups, 3, 3))
        for row, column in zip(*np.tril_indices(3), strict=True):
            moments[:, row, column] = np.bincount(group, apart[row] * apart[column], groups) / count.clip(1)
        variances, axes = np.linalg.eigh(moments)
        return cls(count, centre, np.sqrt(variances.clip(0)), axes[..., 0], axes[..., 2])

    @property
    def linear(self) -> np.ndarray:
        return (self.widths[:, 1] < _LINEAR * self.widths[:, 2] + _ROUNDING) & (self.widths[:, 2] > 10 * _ROUNDING)

    @property
    def flat(self) -> np.ndarray:
        return (self.widths[:, 0] < _FLAT * self.widths[:, 1]) & (self.widths[:, 1] > 10 * _ROUNDING)
