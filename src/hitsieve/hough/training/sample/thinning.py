"""Choosing the layers that are searched, where tracks cross more than the finder needs, as in a TPC."""

import numpy as np

from hitsieve.hough.model.layers import Layers, only_searching
from hitsieve.hough.training.sample.table import Sample

MOST_CROSSED = 40  # layers of a usual track, beyond which only some are searched
_SEARCHED = 16  # of those
_JUDGED = 2_000  # tracks


def has_too_many(sample: Sample) -> bool:
    return bool(np.quantile((sample.first[:_JUDGED] >= 0).sum(1), 0.9) > MOST_CROSSED)


def thinned(sample: Sample) -> Layers:
    """Add the layer that is farthest from the chosen ones, until tracks cross enough."""
    layers, crossed = sample.layers, sample.first[:_JUDGED] >= 0
    place = np.arcsinh(layers.middle / np.median(abs(layers.middle) + 1e-9)) + 100 * layers.barrel
    used = crossed.mean(0) > 0.01
    chosen: list[int] = []
    apart = np.where(used, np.inf, -1)
    while apart.max() > 0 and np.quantile(crossed[:, chosen].sum(1), 0.5) < _SEARCHED:
        chosen.append(int(np.argmax(apart)))
        apart = np.minimum(apart, abs(place - place[chosen[-1]]))
    return only_searching(layers, np.isin(np.arange(len(place)), chosen))
