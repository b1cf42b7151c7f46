"""What a thread keeps while it sieves one chunk of the cell array."""

from typing import NamedTuple

import numpy as np

from hitsieve.hough.cells import MAX_MISSES
from hitsieve.hough.filter import Filter
from hitsieve.hough.follow import Track
from hitsieve.hough.seed_tables import Seeding

PAIRS, SEEDS, CANDIDATES, SPENT = range(4)  # what `tally` counts
THIRD, SEARCH, LISTS = range(MAX_MISSES + 2, MAX_MISSES + 5)  # after a list for each voter that can be in a pair
RECENT = 2048


class Memory(NamedTuple):
    state: Filter
    seeding: Seeding
    track: Track
    found: np.ndarray  # [list, hit]
    sizes: np.ndarray  # [list]
    claimed: np.ndarray  # [hit]: by a candidate of this chunk
    followed: np.ndarray  # [RECENT]: pairs of hits as one number, by their first
    tally: np.ndarray
