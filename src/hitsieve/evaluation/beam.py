"""Where an event's beam line is, from the vertices of its particles."""

import numpy as np

from hitsieve.data.columns import Floats, Ids
from hitsieve.evaluation.groups import quantiles, ranks

BEAM_RADIUS = 1.0  # mm: a particle born within it comes from a collision
_CENTRED = 0.1  # mm from the z axis, within which a beam is taken to be on it
_LEAST_SHARE = 0.2  # of the particles are born on the beam line, even with all of Geant4's secondaries
_FEWEST = 3  # two may be a decay
_LONE_VERTEX = 5.0  # mm from the z axis, beyond which a single vertex is a decay


def distance_from_beam(vx: Floats, vy: Floats, vz: Floats, event: Ids | None = None) -> Floats:
    """Return each vertex's distance in x and y from the line that holds the collisions, or else from the z axis.

    With `event`, an index for each vertex, every event has its own line.
    """
    event = np.zeros(len(vx), np.int64) if event is None else event
    events, points, known = int(event.max(initial=0)) + 1, np.stack([vx, vy, vz]), np.isfinite(vx + vy + vz)
    start, slope, along = _lines(points[:, known], event[known], events)
    beam = start[:2, event] + slope[:, event] * (vz - start[2, event])
    distance = np.hypot(*(points[:2] - beam))
    near = distance < BEAM_RADIUS
    on_line, in_all = (np.bincount(event[chosen], minlength=events) for chosen in (near, known))
    offset = quantiles(np.hypot(*beam[:, near]), event[near], events, 0.9)
    is_line = on_line >= np.maximum(_LEAST_SHARE * in_all, _FEWEST)
    displaced = is_line & (offset > _CENTRED) & (along | (offset < _LONE_VERTEX))
    return np.where(displaced[event], distance, np.hypot(vx, vy))


def _lines(points: Floats, event: Ids, events: int) -> tuple[Floats, Floats, np.ndarray]:
    """Return a point on each event's line, its slopes, and whether vertices are spread along it.

    Medians ignore decays.
    """

    def medians(points: Floats, event: Ids) -> Floats:
        return np.stack([quantiles(values, event, events) for values in points])

    middle = medians(points, event)
    inner = ranks(np.hypot(*(points[:2] - middle[:2, event])), event) <= np.bincount(event)[event] // 2
    points, event = points[:, inner], event[inner]
    early = 2 * ranks(points[2], event) < np.bincount(event)[event]
    first, last = (medians(points[:, half], event[half]) for half in (early, ~early))
    length = last[2] - first[2]
    along = length >= 10 * BEAM_RADIUS
    slope = np.divide(last[:2] - first[:2], length, out=np.zeros((2, events)), where=along)
    return np.where(along, first, middle), slope, along
