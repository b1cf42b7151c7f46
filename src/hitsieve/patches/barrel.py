"""An event's hits as cylinders about the z axis. The radii come from the hits."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hitsieve.compiled.jit import jitted, kernel
from hitsieve.data import Hits
from hitsieve.data.columns import Floats, Ids
from hitsieve.patches.lines import MAX_LAYERS
from hitsieve.support.errors import InputError

MAX_HITS = 5_000_000  # a hundred times an event at pile-up 200
THICKNESS = 2.5  # mm from a layer's median radius: room for staggered pixel modules, none for a disk or a plane
# A cylinder holds only strays if it has so small a share of the hits of the third fullest, or of the fifth. Three
# layers are the fewest that make a track, and five are enough.
_STRAY_SHARES = {3: 1 / 10, 5: 1 / 3}
_SLOTS = 1021
_LONGEST_TIE = 64
_INNERMOST, _OUTERMOST = 12.0, (60.0, 20_000.0)  # mm: no barrel lies outside these, so such radii are in another unit

Small = NDArray[np.int16]  # NumPy sorts these in linear time


class Barrel(NamedTuple):
    """Hits in the order of layer, z and phi. Those of layer l are the rows `offsets[l]:offsets[l + 1]`.

    x, y, r and phi are measured from the beam, and the layers' radii from the z axis.
    """

    x: Floats
    y: Floats
    z: Floats
    r: Floats
    phi: Floats
    hit_id: Ids
    offsets: Ids
    radii: Floats
    spread: Floats  # by layer: the farthest that a hit lies from the layer's radius
    beam: tuple[float, float] = (0.0, 0.0)

    def on_layer(self, layer: int) -> slice:
        return slice(self.offsets[layer], self.offsets[layer + 1])

    def about(self, beam: tuple[float, float] | None) -> "Barrel":
        """Return the same rows as seen from another beam, if one is given."""
        if beam is None or beam == self.beam:
            return self
        if math.hypot(*beam) > self.radii[0] / 2:
            raise InputError(
                f"the beam at x = {beam[0]:.4g}, y = {beam[1]:.4g} mm is over half way to the first layer, at "
                f"{self.radii[0]:.4g} mm: give --beam in mm, from the barrel's axis"
            )
        x, y = self.x - (beam[0] - self.beam[0]), self.y - (beam[1] - self.beam[1])
        return self._replace(x=x, y=y, r=np.hypot(x, y), phi=np.arctan2(y, x), beam=beam)


@jitted
def layer_of(barrel: Barrel, row: int) -> int:
    layer = 0
    while barrel.offsets[layer + 1] <= row:
        layer += 1
    return layer


def barrel_of(hits: Hits) -> Barrel:
    """Sort the hits into cylinders, in an order that does not depend on that of their rows. Leave out strays."""
    if len(hits) > MAX_HITS:
        raise InputError(f"event {hits.event_id} has {len(hits):,} hits, and supertracking takes {MAX_HITS:,} at most")
    r, phi = np.hypot(hits.x, hits.y), np.arctan2(hits.y, hits.x)
    layer, radii, spread = _cylinders(hits, r)
    order = np.argsort(hits.z)
    order = order[np.argsort(layer[order], kind="stable")]
    if not _break_ties(order, layer, _own(hits.z), (phi, r, _own(hits.hit_id))):
        order = np.lexsort((hits.hit_id, r, phi, hits.z, layer))
    offsets = np.searchsorted(layer[order], np.arange(len(radii) + 1, dtype=layer.dtype))
    order = order[: offsets[-1]]
    x, y, z, r, phi = (column[order] for column in (hits.x, hits.y, hits.z, r, phi))
    return Barrel(x, y, z, r, phi, hits.hit_id[order], offsets, radii, spread)


def _own(column: np.ndarray) -> np.ndarray:
    """A read-only column, as from Parquet, would have a kernel compiled again in the middle of an event."""
    return column if column.flags.writeable else column.copy()


@kernel
def _break_ties(order: Ids, layer: Small, z: Floats, keys: tuple[Floats, Floats, Ids]) -> bool:
    """Sort each run of equal z by the keys. Give up on a long run, where insertion would be slow."""
    phi, r, hit_id = keys
    start = 0
    for end in range(1, len(order)):
        hit, place = order[end], end
        if z[hit] != z[order[start]] or layer[hit] != layer[order[start]]:
            start = end
        elif end - start > _LONGEST_TIE:
            return False
        while place > start:
            other = order[place - 1]
            if (phi[other], r[other], hit_id[other]) < (phi[hit], r[hit], hit_id[hit]):
                break
            order[place], place = other, place - 1
        order[place] = hit
    return True


@kernel
def _number_pairs(volume_id: Ids, layer_id: Ids, first_rows: Ids, number: Small) -> int:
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


def _cylinders(hits: Hits, r: Floats) -> tuple[Small, Floats, Floats]:
    """Return each hit's layer, and the layers' radii and spreads.

    Ids that share a radius are one layer. Strays get the number after the last layer's.
    """
    name = np.empty(len(hits), np.int16)
    if not len(hits):
        return name, np.zeros(0), np.zeros(0)
    if _number_pairs(_own(hits.volume_id), _own(hits.layer_id), np.full(_SLOTS, -1), name) < 0:
        raise InputError(f"event {hits.event_id} has over {_SLOTS // 2} layer ids: give each cylinder one id")
    counts, by_name = np.bincount(name), np.argsort(name, kind="stable")
    ends, own_r = counts.cumsum(), r[by_name]
    inner, outer = np.minimum.reduceat(own_r, ends - counts), np.maximum.reduceat(own_r, ends - counts)
    middle = np.array([_median(own_r[start:end]) for start, end in pairwise([0, *ends.tolist()])])
    order = np.argsort(middle, kind="stable")
    cylinder = _after_gaps(middle[order], THICKNESS).cumsum() - 1
    real = ~_strays(np.bincount(cylinder, counts[order]))[cylinder]
    order, starts = order[real], _after_gaps(cylinder[real], 0)
    if len(thick := order[np.maximum(outer - middle, middle - inner)[order] > THICKNESS]):
        raise _not_a_cylinder(hits, r, np.flatnonzero(name == thick[0]), middle[thick[0]])
    least, greatest = middle[order[[0, -1]]]
    if len(order) > 2 and (least < _INNERMOST or not _OUTERMOST[0] <= greatest <= _OUTERMOST[1]):
        raise InputError(
            f"event {hits.event_id} has layers at radii of {least:.4g} to {greatest:.4g}, which cannot be "
            "mm: if the hits are in another unit, name it, as in --units cm"
        )
    if starts.sum() > MAX_LAYERS:
        raise InputError(f"event {hits.event_id} has {starts.sum()} cylinders: keep the hits of {MAX_LAYERS} at most")
    first, layer = np.flatnonzero(starts), np.full(len(counts), starts.sum(), np.int16)
    layer[order] = starts.cumsum() - 1
    inner, outer = np.minimum.reduceat(inner[order], first), np.maximum.reduceat(outer[order], first)
    return layer[name], (inner + outer) / 2, (outer - inner) / 2


def _strays(counts: np.ndarray) -> np.ndarray:
    """Say which cylinders have too few hits to be layers. Tracks would otherwise have to cross them."""
    falling = np.sort(counts)[::-1]
    return counts <= max((share * falling[n - 1] for n, share in _STRAY_SHARES.items() if n <= len(counts)), default=0)


def _median(values: Floats) -> float:
    """Return the upper median, and leave the values in another order."""
    values.partition(len(values) // 2)
    return values[len(values) // 2]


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
