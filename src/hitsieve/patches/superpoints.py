"""Superpoints, runs of N adjacent features in a layer, and the strips of lines that they accept.

A strip runs from a superpoint's first feature to its last, and is unbounded where its layer ends. With a margin it also
stays that far from the nearest feature left out, so that whatever lies within the margin of an accepted line is in the
superpoint. Where more than N features lie within two margins no superpoint can promise that: the place is counted as
crowded, and the strips give up as much margin as they must to meet.
"""

from typing import NamedTuple

import numpy as np

from hitsieve.compiled.jit import jitted, kernel
from hitsieve.data.columns import Floats, Ids


class Features(NamedTuple):
    """Features of any number of wedges, sorted by wedge, layer and coordinate.

    Those of one wedge and layer are the rows `begin[wedge, layer]:end[wedge, layer]`.
    """

    coordinate: Floats
    ids: Ids
    begin: Ids
    end: Ids

    @classmethod
    def grouped(cls, coordinate: Floats, ids: Ids, counts: Ids) -> "Features":
        """Take features that are in order already, with their counts by wedge and layer."""
        end = counts.cumsum().reshape(counts.shape)
        return cls(coordinate, ids, end - counts, end)

    @classmethod
    def sorted(cls, wedge: Ids, layer: Ids, coordinate: Floats, ids: Ids, shape: tuple[int, int]) -> "Features":
        group = np.ravel_multi_index((wedge, layer), shape)
        order = np.lexsort((ids, coordinate, group))
        counts = np.bincount(group, minlength=shape[0] * shape[1]).reshape(shape)
        return cls.grouped(coordinate[order], ids[order], counts)

    def of_wedge(self, wedge: int) -> "Features":
        return self._replace(begin=self.begin[wedge : wedge + 1], end=self.end[wedge : wedge + 1])


class Strips(NamedTuple):
    """Every superpoint's strip. Those of one wedge and layer are the rows `first` to `last`, and both edges rise."""

    low: Floats
    high: Floats
    first: Ids
    last: Ids
    crowded: Ids  # by event


@kernel(allocates=True)
def make_strips(features: Features, size: int, margins: Floats) -> Strips:
    """`margins` has a row for each event, and each event has equally many of the wedges."""
    first, last = np.empty_like(features.begin), np.empty_like(features.begin)
    rows = 0
    for wedge, layer in np.ndindex(first.shape):
        first[wedge, layer] = rows
        rows += max(int(features.end[wedge, layer] - features.begin[wedge, layer]) - size, 0) + 1
        last[wedge, layer] = rows - 1
    low, high = np.empty(rows), np.empty(rows)
    crowded, wedges = np.zeros(len(margins), np.int64), len(first) // len(margins)
    for wedge, layer in np.ndindex(first.shape):
        lowest, highest = first[wedge, layer], last[wedge, layer]
        low[lowest], high[highest] = -np.inf, np.inf
        if highest > lowest:
            z, event = features.coordinate[features.begin[wedge, layer] : features.end[wedge, layer]], wedge // wedges
            crowded[event] += _join(z, size, margins[event, layer], low[lowest + 1 : highest + 1], high[lowest:highest])
    return Strips(low, high, first, last, crowded)


@jitted
def _join(z: Floats, size: int, margin: float, upper_low: Floats, lower_high: Floats) -> int:
    """Set the facing edges of each pair of successive superpoints, and count the crowded pairs."""
    dropped, second, last, added = z, z[1:], z[size - 1 :], z[size:]
    crowded = 0
    for pair in range(len(upper_low)):
        middle = min(max((dropped[pair] + added[pair]) / 2, second[pair]), last[pair])
        upper_low[pair] = min(max(second[pair], dropped[pair] + margin), middle)
        lower_high[pair] = max(min(last[pair], added[pair] - margin), middle)
        crowded += added[pair] - dropped[pair] < 2 * margin
    return crowded


@jitted
def lowest_reaching(high: np.ndarray, first: int, last: int, z: float) -> int:
    """Return the lowest superpoint whose top reaches z: the paper's right-justified one."""
    count = last - first + 1
    while count > 1:
        half = count >> 1
        first += half * (high[np.uint64(first + half - 1)] < z)
        count -= half
    return first


@jitted
def highest_reaching(low: Floats, first: int, last: int, z: float) -> int:
    """Return the highest superpoint whose bottom reaches z: the paper's left-justified one."""
    count = last - first + 1
    while count > 1:
        half = count >> 1
        first += half * (low[np.uint64(first + half)] <= z)
        count -= half
    return first
