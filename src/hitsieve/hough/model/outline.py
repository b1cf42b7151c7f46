"""The part of a plane that gives hits, and a plane under test."""

from typing import NamedTuple

import numpy as np

from hitsieve.data.shapes import Clouds


def outline_of(points: np.ndarray) -> np.ndarray:
    """Return [side, (normal x, normal y, offset)] of the convex hull of points [hit, (x, y, z)] across z.

    Hits on a line are the centres of strips, and have two sides only.
    """
    from scipy.spatial import ConvexHull  # slow to import

    cloud = Clouds.of(points * [1, 1, 0], np.zeros(len(points), int), 1)
    if not cloud.linear[0]:
        return ConvexHull(points[:, :2], qhull_options="QJ").equations
    normals = np.outer([1, -1], cloud.longest[0, :2])
    return np.c_[normals, -(points[:, :2] @ normals.T).max(0)]


def beyond(outline: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return [point, side]: how far outside each side it lies, in mm."""
    return points[:, :2] @ outline[:, :2].T + outline[:, 2]


class UnderTest(NamedTuple):
    """A plane that is neither searched nor fitted."""

    key: int  # a row of the layers' keys
    outline: np.ndarray  # of its hits as they are recorded
