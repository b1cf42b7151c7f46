"""Where an event's beam line is, from the vertices of its particles."""

import numpy as np

from hitsieve.data.columns import Floats

BEAM_RADIUS = 1.0  # mm: a particle born within it comes from a collision
_CENTRED = 0.1  # mm from the z axis, within which a beam is taken to be on it
_LEAST_SHARE = 0.2  # of the particles are born on the beam line, even with all of Geant4's secondaries
_FEWEST = 3  # two may be a decay
_LONE_VERTEX = 5.0  # mm from the z axis, beyond which a single vertex is a decay


def distance_from_beam(vx: Floats, vy: Floats, vz: Floats) -> Floats:
    """Return each vertex's distance in x and y from the line that holds the collisions, or else from the z axis."""
    across, known = np.stack([vx, vy], 1), np.isfinite(vx + vy + vz)
    if known.any():
        beam, along = _line(across[known], vz[known], vz)
        distance = np.hypot(*(across - beam).T)
        offset = np.hypot(*beam[distance < BEAM_RADIUS].T)
        is_line = len(offset) >= max(_LEAST_SHARE * known.sum(), _FEWEST)
        if is_line and _CENTRED < np.quantile(offset, 0.9) < (np.inf if along else _LONE_VERTEX):
            return distance
    return np.hypot(vx, vy)


def _line(across: Floats, z: Floats, at: Floats) -> tuple[Floats, bool]:
    """Return the line's (x, y) `at` each z, and whether its vertices are spread along it. Medians ignore decays."""
    middle, points = np.median(across, 0), np.column_stack([across, z])
    points = points[np.argsort(np.hypot(*(across - middle).T))[: len(z) // 2 + 1]]
    halves = np.array_split(points[np.argsort(points[:, 2])], min(len(points), 2))
    first, last = np.median(halves[0], 0), np.median(halves[-1], 0)
    if last[2] - first[2] < 10 * BEAM_RADIUS:
        return np.tile(middle, (len(at), 1)), False
    return first[:2] + np.outer(at - first[2], last[:2] - first[:2]) / (last[2] - first[2]), True
