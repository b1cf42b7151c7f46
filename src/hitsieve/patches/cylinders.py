"""Which cylinder about the z axis each hit lies on. The radii come from the hits of its own event."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hitsieve.compiled.jit import kernel
from hitsieve.data import Hits
from hitsieve.data.block import groups_of
from hitsieve.data.columns import Floats, Ids
from hitsieve.patches.lines import MAX_LAYERS
from hitsieve.support.errors import InputError

THICKNESS = 2.5  # mm from a layer's median radius: room for staggered pixel modules, none for a disk or a plane
# A cylinder holds only strays if it has so small a share of the hits of the third fullest, or of the fifth. Three
# layers are the fewest that make a track, and five are enough.
_STRAY_SHARES = {3: 1 / 10, 5: 1 / 3}
_SLOTS = 1021
_INNERMOST, _OUTERMOST = 12.0, (60.0, 20_000.0)  # mm: no barrel lies outside these, so such radii are in another unit
_FEW_RUNS = 100  # whose medians are quicker to find one by one


class Cylinders(NamedTuple):
    """They are numbered by event and then outwards. Strays get the number after the last."""

    of_hit: NDArray[np.int32]
    radii: Floats
    spread: Floats
    per_event: Ids


def cylinders_of(hits: Hits, r: Floats, sizes: Ids) -> Cylinders:
    """The hits are those of events of these sizes, one after another. Ids that share a radius are one layer."""
    group = np.empty(len(hits), np.int32)
    if not len(hits):
        return Cylinders(group, np.zeros(0), np.zeros(0), 0 * sizes)
    if (names := _number_pairs(own(hits.volume_id), own(hits.layer_id), np.full(_SLOTS, -1), group)) < 0:
        raise InputError(f"event {hits.event_id} has over {_SLOTS // 2} layer ids: give each cylinder one id")
    group += np.repeat(np.arange(0, len(sizes) * names, names, dtype=np.int32), sizes)
    counts, own_r = np.bincount(group), r[stable_order(group, len(sizes) * names)]
    present = np.flatnonzero(counts)
    counts, event = counts[present], present // names
    inner, outer = (extreme.reduceat(own_r, counts.cumsum() - counts) for extreme in (np.minimum, np.maximum))
    middle = _medians(own_r, counts)
    order = np.lexsort((middle, event))
    starts = _after_gaps(middle[order], THICKNESS) | _after_gaps(event, 0)
    cylinder = starts.cumsum() - 1
    real = ~_strays(np.bincount(cylinder, counts[order]), event[starts])[cylinder]
    order, starts = order[real], starts[real]
    if len(thick := order[np.maximum(outer - middle, middle - inner)[order] > THICKNESS]):
        raise _not_a_cylinder(hits, r, np.flatnonzero(group == present[thick[0]]), middle[thick[0]])
    _require_millimetres(hits, middle[order], np.bincount(event[order]))
    first = np.flatnonzero(starts)
    if (per_event := np.bincount(event[order[first]])).max() > MAX_LAYERS:
        raise InputError(
            f"event {hits.event_id} has {per_event.max()} cylinders: keep the hits of {MAX_LAYERS} at most"
        )
    number = np.full(present[-1] + 1, len(first), np.int32)
    number[present[order]] = starts.cumsum() - 1
    inner, outer = np.minimum.reduceat(inner[order], first), np.maximum.reduceat(outer[order], first)
    return Cylinders(number.take(group), (inner + outer) / 2, (outer - inner) / 2, per_event)


def own(column: np.ndarray) -> np.ndarray:
    """A read-only column, as from Parquet, would have a kernel compiled again in the middle of an event."""
    return column if column.flags.writeable else column.copy()


def stable_order(numbers: np.ndarray, largest: int) -> Ids:
    """NumPy sorts those of up to 16 bits in linear time."""
    return np.argsort(numbers.astype(np.min_scalar_type(largest)), kind="stable")


@kernel
def _number_pairs(volume_id: Ids, layer_id: Ids, first_rows: Ids, number: NDArray[np.int32]) -> int:
    """Number the hits' pairs of ids, through a hash table of the first row of each. Return -1 if it is half full."""
    count = 0
    for row in range(len(number)):
        slot = (volume_id[row] * 61 + layer_id[row]) % _SLOTS
        while first_rows[slot] >= 0 and (
            (volume_id[first_rows[slot]] != volume_id[row]) | (layer_id[first_rows[slot]] != layer_id[row])
        ):
            slot = (slot + 1) % _SLOTS
        if first_rows[slot] < 0:
            first_rows[slot], number[row] = row, count
            count += 1
            if count > _SLOTS // 2:
                return -1
        number[row] = number[first_rows[slot]]
    return count


def _require_millimetres(hits: Hits, radii: Floats, per_event: Ids) -> None:
    ends = per_event.cumsum()
    least, greatest = radii[ends - per_event], radii[ends - 1]
    if (
        odd := (per_event > 2) & ((least < _INNERMOST) | (greatest < _OUTERMOST[0]) | (greatest > _OUTERMOST[1]))
    ).any():
        raise InputError(
            f"event {hits.event_id} has layers at radii of {least[odd][0]:.4g} to {greatest[odd][0]:.4g}, which cannot "
            "be mm: if the hits are in another unit, name it, as in --units cm"
        )


def _strays(counts: np.ndarray, event: Ids) -> np.ndarray:
    """Say which cylinders have too few hits to be layers. Tracks would otherwise have to cross them."""
    falling, per_event = counts[np.lexsort((-counts, event))], np.bincount(event)
    first, stray = per_event.cumsum() - per_event, np.zeros(len(counts), bool)
    for rank, share in _STRAY_SHARES.items():
        stray |= counts <= (share * falling.take(first + rank - 1, mode="clip") * (per_event >= rank))[event]
    return stray


def _medians(values: Floats, counts: Ids) -> Floats:
    """Return the upper median of each run, and leave its values in another order."""
    ends = counts.cumsum()
    if len(counts) > _FEW_RUNS:
        values = values[np.lexsort((values, groups_of(counts)))]
    else:
        for start, end in pairwise([0, *ends.tolist()]):
            values[start:end].partition((end - start) // 2)
    return values[ends - counts + counts // 2]


def _after_gaps(rising: np.ndarray, gap: float) -> np.ndarray:
    return np.concatenate([[True], rising[1:] - rising[:-1] > gap])


def _not_a_cylinder(hits: Hits, r: Floats, rows: Ids, middle: float) -> InputError:
    worst = rows[np.argmax(abs(r[rows] - middle))]
    volume = f" of volume {hits.volume_id[worst]}" if hits.volume_id.any() else ""
    return InputError(
        f"the hits are not on cylinders: in event {hits.event_id}, hit {hits.hit_id[worst]} of layer "
        f"{hits.layer_id[worst]}{volume} is at r = {r[worst]:.6g} mm, and that layer's median at {middle:.6g}. "
        f"Keep only barrel layers, within {THICKNESS} mm of their radius, or use `find`, which takes any detector"
    )
