"""Telling apart the surfaces that share an id, such as two end-caps.

The finder takes a layer to be thin in r or in z, or a cone. One that is not is cut where that makes it thinnest,
again and again.
"""

import numpy as np

from hitsieve.data import Hits
from hitsieve.data.shapes import Clouds, grouped
from hitsieve.hough.model.placement import Parts, part_volume
from hitsieve.hough.training.sample.geometry import MIN_HITS

_JUDGED = 4_000  # hits of a layer
_THICK = 0.07  # the rms of its depth, over its distance from the origin
_CONE = 0.2  # of that rms, the most that a cone has across its own slant
_GAIN = 1.8  # by which a cut must make it thinner
_MOST_CUTS = 5  # in a row
_FAR = 1e12  # mm


def _thickness(places: np.ndarray) -> np.ndarray:
    """Return, for the first 1, 2, ... of places [hit, (r, z)], their number times their lesser rms."""
    count = np.arange(1, len(places) + 1)[:, None]
    return np.sqrt(((places**2).cumsum(0) * count - places.cumsum(0) ** 2).clip(0)).min(1)


def _is_unbroken(values: np.ndarray) -> bool:
    return bool(np.diff(np.sort(values)).max() < np.ptp(values) / 4)


def _cut(places: np.ndarray, box: np.ndarray, cuts: int) -> list[np.ndarray]:
    widths = places.std(0)
    thin = widths.argmin()
    if not cuts or len(places) < 4 * MIN_HITS or widths[thin] <= _THICK * abs(places[:, thin].mean()) + 1:
        return [box]
    if np.linalg.eigvalsh(np.cov(places.T))[0] < (_CONE * widths[thin]) ** 2 and _is_unbroken(places[:, thin]):
        return [box]
    best, where = len(places) * widths[thin] / _GAIN, None
    for axis in range(2):
        ordered = places[np.argsort(places[:, axis])] - places.mean(0)
        costs = _thickness(ordered)[:-1] + _thickness(ordered[::-1])[-2::-1]
        after = MIN_HITS + int(np.argmin(costs[MIN_HITS:-MIN_HITS]))
        if costs[after] < best:
            best, where = costs[after], (axis, ordered[after : after + 2, axis].mean() + places[:, axis].mean())
    if where is None:
        return [box]
    (axis, place), lower, upper = where, box.copy(), box.copy()
    lower[axis, 1] = upper[axis, 0] = place
    below = places[:, axis] < place
    return _cut(places[below], lower, cuts - 1) + _cut(places[~below], upper, cuts - 1)


def find_parts(hits: Hits) -> Parts:
    rows = np.arange(0, len(hits), len(hits) // 500_000 + 1)
    first, layer = grouped(hits.volume_id[rows], hits.layer_id[rows])
    points, keys, boxes = np.c_[hits.x[rows], hits.y[rows], hits.z[rows]], [], []
    clouds = Clouds.of(points, layer, len(first))
    for each in np.flatnonzero(~clouds.flat & ~clouds.linear & (clouds.count >= 4 * MIN_HITS)):
        own = points[layer == each][:: clouds.count[each] // _JUDGED + 1]
        found = _cut(np.c_[np.hypot(own[:, 0], own[:, 1]), own[:, 2]], np.array([[-_FAR, _FAR]] * 2), _MOST_CUTS)
        volume, number = int(hits.volume_id[rows[first[each]]]), int(hits.layer_id[rows[first[each]]])
        keys += [(volume, number, part_volume(volume, part)) for part in range(1, len(found))]
        boxes += found[1:]
    return Parts(np.array(keys, np.int64).reshape(-1, 3), np.array(boxes).reshape(-1, 2, 2))
