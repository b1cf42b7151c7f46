"""Cluster sizes, as two further coordinates of a hit.

A cluster's size along u and v tells how its track crossed the sensor. It is too coarse to move a fit, so it weighs in a
track's odds and, in the passes that try the most pairs, rules hits out of a cell.
"""

from typing import NamedTuple

import numpy as np

from hitsieve.hough.calling import inlined
from hitsieve.hough.grid import Grid, zone_of

NO_LIMITS = np.zeros((0, 0, 2, 2), np.uint8)
ALL_ASTRAY = 1e-4  # the chance that a track's sizes mean nothing, so that they cannot veto a long track
_STRAY = 0.03  # of clusters are merged or cut by a sensor's edge, and look like any other


class SizeFit(NamedTuple):
    mean: np.ndarray  # [sector, slot, (u, v), term]: on the Fit's leading terms. No sectors if sizes were not learned
    sigma: np.ndarray  # [sector, slot, (u, v)], or 0 where the sample had no sizes


NO_SIZES = SizeFit(np.zeros((0, 0, 2, 0), np.float32), np.zeros((0, 0, 2), np.float32))


@inlined
def within_limits(grid: Grid, limits: np.ndarray, slice_: int, voter: int, hit: int) -> bool:
    """`limits` are [slice, voter, (u, v), (least, most)]. A size of 0 is unknown."""
    inside = True
    for axis in range(2 if len(limits) and len(grid.sizes) else 0):
        size = grid.sizes[hit, axis]
        inside &= (size == 0) | (limits[slice_, voter, axis, 0] <= size) & (size <= limits[slice_, voter, axis, 1])
    return inside


@inlined
def size_odds(sizes: SizeFit, grid: Grid, sector: int, slot: int, terms: np.ndarray, hit: int) -> float:
    """Return how much likelier a hit's sizes are on this track than on the hits around it."""
    odds, share = 1.0, grid.size_share[grid.layer[hit], zone_of(grid, hit)]
    for axis in range(2):
        size, sigma, expected = grid.sizes[hit, axis], sizes.sigma[sector, slot, axis], 0.0
        if size and sigma:
            for term in range(sizes.mean.shape[3]):
                expected += sizes.mean[sector, slot, axis, term] * terms[term]
            chance = np.exp(-0.5 * ((size - max(expected, 1.0)) / sigma) ** 2) / (np.sqrt(2 * np.pi) * sigma)
            odds *= (1 - _STRAY) * chance / share[axis, size] + _STRAY
    return odds
