"""Cluster sizes, as two further coordinates of a hit.

A cluster's size along u and v tells how its track crossed the sensor. It is too coarse to move a fit, so it weighs in a
track's odds and, in the passes that try the most pairs, rules hits out of a cell.
"""

from typing import NamedTuple

import numpy as np

NO_LIMITS = np.zeros((0, 0, 2, 2), np.uint8)
MAX_SIZE = 63  # cells across a cluster; a larger one counts as this


class ClusterSizeModel(NamedTuple):
    mean: np.ndarray  # [sector, slot, (u, v), term]: on the track model's leading terms; or no sectors
    sigma: np.ndarray  # [sector, slot, (u, v)], or 0 where the sample had no sizes


NO_SIZES = ClusterSizeModel(np.zeros((0, 0, 2, 0), np.float32), np.zeros((0, 0, 2), np.float32))
