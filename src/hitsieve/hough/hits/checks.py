"""Refusing an event that is not from the model's detector."""

import numpy as np

from hitsieve.data import Hits
from hitsieve.hough.hits.local import LocalHits
from hitsieve.hough.model.layers import ELSEWHERE, UNKNOWN, Layers, V
from hitsieve.hough.model.placement import original_volume
from hitsieve.support.errors import InputError

_MISPLACED = 0.5  # of the event's hits, or of one layer's
_JUDGED = 10  # hits that a layer needs to be judged alone
_UNITS = {0.1: "cm", 0.001: "m", 1000.0: "micrometres"}


def check_event(layers: Layers, hits: Hits, local: LocalHits) -> dict[str, int]:
    """Return how many hits are ignored, and why."""
    layer_of_hit = local.layer
    unknown, elsewhere = local.strays.sum(0).tolist()
    if unknown > _MISPLACED * len(hits):
        row = np.argmax(layer_of_hit == UNKNOWN)
        raise InputError(
            f"event {hits.event_id} is from another detector: {unknown:,} of its {len(hits):,} hits are in layers that "
            f"the model does not know, such as volume {hits.volume_id[row]}, layer {hits.layer_id[row]}. Train a model "
            "on this detector, or number the layers as in its sample"
        )
    if elsewhere >= min(_JUDGED, _MISPLACED * len(hits)) and elsewhere:
        _require_in_place(layers, hits, local, elsewhere > _MISPLACED * len(hits))
    return {"ignored_hits": len(hits) - int(local.counts.sum()), "unknown_layer_hits": unknown}


def check_events(local: LocalHits, offsets: np.ndarray) -> dict[str, np.ndarray] | None:
    """Return the same for each event of a block, or None if one of them needs `check_event` to judge it."""
    ignored, unknown, elsewhere = (
        np.add.reduceat(marked, offsets[:-1], dtype=np.int64)
        for marked in (local.layer < 0, local.layer == UNKNOWN, local.layer == ELSEWHERE)
    )
    most = _MISPLACED * np.diff(offsets)
    if ((unknown > most) | (elsewhere >= np.minimum(_JUDGED, most))).any():
        return None
    return {"ignored_hits": ignored, "unknown_layer_hits": unknown}


def _require_in_place(layers: Layers, hits: Hits, local: LocalHits, mostly: bool) -> None:
    """Hits beside the part of a layer that the sample reached may well be on a further ring, and prove nothing."""
    astray = local.layer == ELSEWHERE
    volumes, numbers = hits.volume_id[astray], hits.layer_id[astray]
    counts = [np.count_nonzero((volumes == volume) & (numbers == number)) for volume, number in layers.keys]
    for key in np.argsort(counts)[::-1]:
        if counts[key] < _JUDGED and not mostly:
            return
        (volume, number), layer = layers.keys[key], layers.key_layer[key]
        own = (hits.volume_id == volume) & (hits.layer_id == number)
        v = local.points[own & astray, V]
        if mostly or np.sum((layers.low[layer, V] <= v) & (v <= layers.high[layer, V])) > max(
            _MISPLACED * own.sum(), _JUDGED - 1
        ):
            name, depths = ("r", np.hypot(hits.x[own], hits.y[own])) if layers.barrel[layer] else ("z", hits.z[own])
            seen, trained = np.median(depths), layers.middle[layer]
            unit = [unit for size, unit in _UNITS.items() if abs(seen - size * trained) < 0.2 * abs(size * trained)]
            cause = (
                f"Its lengths seem to be in {unit[0]}: convert them to mm, or give --units"
                if unit
                else ("It is from another detector, or in other units than mm: train a model on this detector")
            )
            raise InputError(
                f"event {hits.event_id} has volume {original_volume(volume)}, layer {number} at {name} = {seen:.5g}, "
                f"and the model has it at {trained:.5g} mm. {cause}"
            )
