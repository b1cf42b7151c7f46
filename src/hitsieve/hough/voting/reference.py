"""The vote as the paper states it (Ristori, sections 3 to 5): every hit is compared with every cell.

A hit is attached to a cell if each coordinate is within the cell's limits for its layer, and a cell fires when enough
layers have a hit. This shares no logic with the fast votes, and is the standard that they are tested against.
"""

import numpy as np

from hitsieve.compiled.jit import jitted, kernel
from hitsieve.hough.model.array import MAX_VOTERS, Fired, HoughArray, Limits, limits_of, quantise
from hitsieve.hough.model.dead_regions import DeadRegions, stand_ins

_CELLS_AT_ONCE = 1 << 16


def attached(limits: Limits, codes: np.ndarray, layers: np.ndarray) -> np.ndarray:
    """Return [cell, voter, hit]: whether the hit is attached there. For few cells or few hits."""
    low, high = limits.low[:, :, None], limits.high[:, :, None]
    within = np.where(low <= high, (low <= codes) & (codes <= high), (low <= codes) | (codes <= high))
    return within.all(-1) & (limits.layer[..., None] == layers)


@jitted
def _within(code: int, low: int, high: int) -> bool:
    return (low <= code) & (code <= high) if low <= high else (low <= code) | (code <= high)


@kernel(allocates=True)
def _voters_hit(limits: Limits, codes: np.ndarray, layer_start: np.ndarray) -> np.ndarray:
    voters = np.zeros(len(limits.layer), np.uint8)
    for cell, layers in enumerate(limits.layer):
        for voter, layer in enumerate(layers):
            if layer < 0:
                continue
            low, high = limits.low[cell, voter], limits.high[cell, voter]
            for code in codes[layer_start[layer] : layer_start[layer + 1]]:
                if (
                    _within(code[0], low[0], high[0])
                    and _within(code[1], low[1], high[1])
                    and _within(code[2], low[2], high[2])
                ):
                    voters[cell] |= 1 << voter
    return voters


def voters_hit(limits: Limits, codes: np.ndarray, layers: np.ndarray) -> np.ndarray:
    """Return, for each cell, a bit for each voter that has a hit."""
    order = np.argsort(layers, kind="stable")
    return _voters_hit(limits, codes[order], np.searchsorted(layers[order], np.arange(limits.layer.max() + 2)))


def live_limits(cells: HoughArray, dead: DeadRegions, numbers: np.ndarray) -> Limits:
    """Write out cells that fire as these do with the dead regions' votes, by leaving out the voters that have one."""
    limits, (points, layers) = limits_of(cells, numbers), stand_ins(dead, cells)
    if not len(layers):
        return limits
    blind = (voters_hit(limits, quantise(cells, points, layers), layers)[:, None] >> np.arange(MAX_VOTERS) & 1) > 0
    threshold = (limits.threshold - blind.sum(1)).clip(1).astype(limits.threshold.dtype)
    return limits._replace(layer=np.where(blind, -1, limits.layer), threshold=threshold)


def vote(cells: HoughArray, codes: np.ndarray, layers: np.ndarray, first_slice: int, stop_slice: int) -> Fired:
    """Return the fired cells of these slices, given quantised hits."""
    first, stop = (int(cells.first_row[edge]) * cells.phi_bins for edge in (first_slice, stop_slice))
    numbers, masks = [np.zeros(0, np.int64)], [np.zeros(0, np.uint8)]
    for start in range(first, stop, _CELLS_AT_ONCE):
        batch = np.arange(start, min(start + _CELLS_AT_ONCE, stop))
        limits = limits_of(cells, batch)
        voters = voters_hit(limits, codes, layers)
        fired = np.bitwise_count(voters) >= limits.threshold
        numbers.append(batch[fired])
        masks.append(voters[fired])
    row, phi_bin = np.divmod(np.concatenate(numbers), cells.phi_bins)
    return Fired(row.astype(np.int32), phi_bin.astype(np.int32), np.concatenate(masks))
