"""Learning the sizes of a track's clusters, and the limits that they set on a cell's hits."""

import numpy as np

from hitsieve.hough.model.array import MAX_VOTERS, HoughArray
from hitsieve.hough.model.cluster_sizes import MAX_SIZE
from hitsieve.hough.model.contents import Family
from hitsieve.hough.model.track_model import terms_at

_LEAST_SIGMA = 0.42  # cells; at this width a Gaussian's density at whole numbers still sums to about 1
_MIN_CLUSTERS = 16
_RIDGE = 0.3  # clusters' worth of belief that a term is 0
_OUTLIER = 3.5  # standard deviations


def regress_sizes(terms: np.ndarray, sizes: np.ndarray) -> dict[str, np.ndarray]:
    """Return one sector's part of a SizeFit, from [track, term] and [track, slot, (u, v)], which is 0 if unknown."""
    mean, sigma = np.zeros((*sizes.shape[1:], terms.shape[1])), np.zeros(sizes.shape[1:])
    ridge = _RIDGE * np.diag(np.arange(terms.shape[1]) > 0)
    for slot, axis in np.argwhere(np.count_nonzero(sizes, 0) >= _MIN_CLUSTERS):
        known = np.flatnonzero(sizes[:, slot, axis])
        design, target, core = terms[known], sizes[known, slot, axis], np.ones(len(known), bool)
        for _ in range(2):
            weights = np.linalg.solve(design[core].T @ design[core] + ridge, design[core].T @ target[core])
            errors = target - np.maximum(design @ weights, 1)
            width = max(np.sqrt(np.mean(errors[core] ** 2) * (1 + 2 * len(weights) / core.sum())), _LEAST_SIGMA)
            core = abs(errors) < _OUTLIER * width
        mean[slot, axis], sigma[slot, axis] = weights, width
    return {"size_mean": mean, "size_sigma": sigma}


def size_limits(family: Family, cells: HoughArray, gate: float) -> np.ndarray:
    """Return [slice, voter, (u, v), (least, most)]: the sizes within `gate` standard deviations of a slice's tracks."""
    track_model, sizes = family.track_model, family.cluster_sizes
    limits, count = np.zeros((len(cells.sector), MAX_VOTERS, 2, 2), np.uint8), len(track_model.splits)
    steps = np.vstack([np.zeros(count), np.eye(count), -np.eye(count)])
    for sector in np.unique(cells.sector):
        slices = np.flatnonzero(cells.sector == sector)
        points = cells.centre[slices, None] + steps * cells.half_width[sector]
        terms = terms_at(track_model, sector, points, sizes.mean.shape[3])
        slots = track_model.layer_slot[sector, cells.layer[slices]]
        expected = np.maximum(np.einsum("spt,svat->psva", terms, sizes.mean[sector, slots]), 1)
        moves = abs(expected[1:] - expected[0]).reshape(2, count, *expected.shape[1:]).max(0)
        sigma = sizes.sigma[sector, slots]
        half_window = np.where(sigma > 0, np.sqrt((moves**2).sum(0) + (gate * sigma) ** 2), MAX_SIZE)
        limits[slices] = np.stack([np.ceil(expected[0] - half_window), expected[0] + half_window], -1).clip(0, MAX_SIZE)
    return limits
