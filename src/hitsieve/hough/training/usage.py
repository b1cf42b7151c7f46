"""What training could do with each track of its sample."""

from typing import NamedTuple

import numpy as np

from hitsieve.data.shapes import grouped
from hitsieve.hough.model.contents import ModelContents
from hitsieve.hough.training.options import TrainOptions
from hitsieve.hough.training.sample.kinematics import Kinematics
from hitsieve.hough.training.sample.merging import MergedEvents


class Usage(NamedTuple):
    """Masks over the sample's tracks."""

    wanted: np.ndarray  # on three layers, not displaced at a collider, and not left out by an option
    reasons: dict[str, np.ndarray]  # why tracks could not be used; each has at most one


def usage_of(
    merged: MergedEvents, known: Kinematics, usable: np.ndarray, model: ModelContents, options: TrainOptions
) -> Usage:
    hits, count, family = merged.hits, merged.track_count, model.families[0]
    labelled, chosen = np.flatnonzero(merged.track >= 0), np.ones(count, bool)
    first, layer = grouped(hits.volume_id[labelled], hits.layer_id[labelled])
    if options.layers is not None:
        keys = zip(hits.volume_id[labelled[first]].tolist(), hits.layer_id[labelled[first]].tolist(), strict=True)
        own = np.array([key in options.layers for key in keys])[layer]
        labelled, layer = labelled[own], layer[own]
    crossings = np.sort(merged.track[labelled] * len(first) + layer)
    crossings = crossings[np.diff(crossings, prepend=-1) > 0]  # np.unique takes thirty times as long
    long, used = np.bincount(crossings // len(first), minlength=count) >= 3, np.isin(np.arange(count), usable)
    for name, (low, high) in options.ranges.items():
        chosen &= ~((known.values[name] < low) | (known.values[name] > high))
    inside = np.zeros(count, bool)
    for each in model.families:
        inside |= np.all([abs(known.values[n] - (a + b) / 2) <= 0.55 * (b - a) for n, (a, b) in each.ranges.items()], 0)
    collider, described = family.name == "prompt", np.isfinite(list(known.values.values())).all(0)
    displaced = collider & ~known.prompt & (len(model.families) == 1)
    causes = {
        "have hits on under three layers": ~long,
        "lie outside the ranges that were asked for": ~chosen,
        "have no finite parameters": ~described,
        "are born away from the beam line": displaced,
        "turn back or run inwards before three layers": ~used,
        "lie far out in the tail of a parameter": ~inside,
    }
    reasons, left = {}, np.bincount(merged.track[merged.track >= 0], minlength=count) > 0
    for reason, mask in causes.items():
        reasons[reason], left = left & mask, left & ~mask
    return Usage(long & chosen & (known.prompt | (not collider)), reasons)
