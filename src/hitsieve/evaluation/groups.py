"""Order statistics of many groups at once, such as the events of a block."""

import numpy as np

from hitsieve.data.block import places_in_groups
from hitsieve.data.columns import Floats, Ids


def ranks(values: Floats, group: Ids) -> Ids:
    """Return each value's place in its group, from the lowest. Equal values keep their order."""
    result = np.empty(len(values), np.int64)
    result[np.lexsort((values, group))] = places_in_groups(np.bincount(group))
    return result


def quantiles(values: Floats, group: Ids, groups: int, fraction: float = 0.5) -> Floats:
    """Return each group's quantile, by default its median. An empty group has NaN."""
    sizes = np.bincount(group, minlength=groups)
    ordered, rank = np.append(values[np.lexsort((values, group))], np.nan), fraction * (sizes - 1)
    starts = sizes.cumsum() - sizes
    below, above = (ordered[np.where(sizes, starts + side(rank).astype(np.int64), -1)] for side in (np.floor, np.ceil))
    return below + (above - below) * (rank % 1)
