"""Letting slices that follow each other share their windows, which the symmetric vote then projects once.

Tracks that differ only in curvature cross a layer at nearly the same v, and their windows in u differ by a shift.
"""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from hitsieve.compiled.jit import jitted, kernel
from hitsieve.hough.model.track_model import TrackModel
from hitsieve.hough.training.array.binning import Binning, Sector

_STUCK = 4.0  # times the cost of the group before, from which a search for bins may have missed far better ones


def curvature_groups(track_model: TrackModel, sectors: np.ndarray, bending: int) -> list[list[int]]:
    """Return the sectors in groups that differ only in curvature, the softest first."""
    softness = np.maximum(-track_model.low, track_model.high)[sectors, bending]
    places = np.unravel_index(sectors, tuple(track_model.splits))
    keys, groups = np.delete(places, bending, 0).T, dict[tuple, list[int]]()
    for place in np.argsort(-softness, kind="stable"):
        groups.setdefault(tuple(keys[place]), []).append(int(sectors[place]))
    return list(groups.values())


def shared_bins(groups: Iterable[list[Sector]], choose: Callable[..., Binning]) -> Iterator[tuple[Sector, Binning]]:
    """Yield each sector with its bins. A group's sectors have the slices of its first.

    Where nearly all cells fire, slightly finer bins only cost more, and the search stops too soon. So a group that
    costs far more than the one before also tries that one's slices.
    """
    neighbour = None
    for first, *others in groups:
        binning = choose(first)
        if others and neighbour and binning.cost > _STUCK * neighbour.cost:
            binning = min(binning, choose(first, like=neighbour), key=lambda each: each.cost)
        neighbour = binning
        yield first, binning
        for sector in others:
            binning = choose(sector, like=binning)
            yield sector, binning


@jitted
def _size(low: np.ndarray, high: np.ndarray, one: int, other: int) -> float:
    """Return the bins in a window that holds both."""
    size = 1.0
    for axis in range(low.shape[1]):
        size *= max(high[one, axis], high[other, axis]) - min(low[one, axis], low[other, axis]) + 1
    return size


@kernel
def _unite(low: np.ndarray, high: np.ndarray, layer: np.ndarray, cost: np.ndarray, saving: float) -> None:
    first = 0
    while first < len(layer):
        size, stop = _size(low, high, first, first), first + 1
        weight = cost[first] / size  # a slice's cost is taken to grow with the size of each window
        while stop < len(layer) and layer[stop] == layer[first]:
            united, own = _size(low, high, first, stop), _size(low, high, stop, stop)
            if weight * (united - size) + cost[stop] * (united / own - 1) > saving:
                break
            for axis in range(low.shape[1]):
                low[first, axis] = min(low[first, axis], low[stop, axis])
                high[first, axis] = max(high[first, axis], high[stop, axis])
            size, weight, stop = united, weight + cost[stop] / own, stop + 1
        for member in range(first + 1, stop):
            for axis in range(low.shape[1]):
                low[member, axis], high[member, axis] = low[first, axis], high[first, axis]
        first = stop


def unite_windows(
    low: np.ndarray, high: np.ndarray, layer: np.ndarray, voting: np.ndarray, cost: np.ndarray, saving: float
) -> None:
    """Widen limits [slice, voter, coordinate], in place, where that costs less than the `saving` of one projection."""
    slices, voters = np.nonzero(voting)
    order = np.argsort(layer[slices, voters], kind="stable")
    entries = slices[order], voters[order]
    least, most = low[entries], high[entries]
    _unite(least, most, layer[entries], cost[entries[0]], saving)
    low[entries], high[entries] = least, most
