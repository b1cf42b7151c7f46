"""The Hough array: for each cell, limits on every coordinate in a few layers, and how many of them must be hit.

Coordinates are quantised once, and limits are integers with both ends included, so that every vote, in software or in a
circuit, fires exactly the same cells.

The array is stored by what its cells share. A *slice* fixes the voters and their limits. Its *rows*, which differ in
curvature, each shift the u limits. If the detector is symmetric in phi, u is cut into `phi_bins` and each row stands
for that many cells, the next one bin further round. Otherwise `phi_bins` is 1 and a slice is one cell.

    cell = row * phi_bins + phi_bin
"""

from typing import NamedTuple

import numpy as np

from hitsieve.compiled.jit import jitted
from hitsieve.hough.model.layers import U

MAX_VOTERS = 8
MAX_MISSES = 3
PHI_BIN_STEP = 512  # `phi_bins` is a multiple of the cells that vote at once
V_SPAN = 4  # the fewest bins within a symmetric cell's limits in v
MAX_U_SPAN = 448  # and the most in u
MAX_CELLS = 2**36


class HoughArray(NamedTuple):
    phi_bins: int
    origin: np.ndarray  # [layer, coordinate]: a coordinate's bin is floor((value - origin) * scale), kept within bins
    scale: np.ndarray
    bins: np.ndarray
    sector: np.ndarray  # [slice]
    centre: np.ndarray  # [slice, parameter]
    half_width: np.ndarray  # [sector, parameter] of its slices
    voter_count: np.ndarray  # [slice]
    threshold: np.ndarray  # voters that must have a hit
    layer: np.ndarray  # [slice, voter], the most selective first
    low: np.ndarray  # [slice, voter, coordinate]
    high: np.ndarray
    first_row: np.ndarray  # [slice + 1]
    shift: np.ndarray  # [row, voter]
    chunks: np.ndarray  # the slices at which the array is cut into chunks, for threads


class Fired(NamedTuple):
    """Fired cells, in the order of their numbers."""

    row: np.ndarray
    phi_bin: np.ndarray
    voters: np.ndarray  # a bit for each voter that has a hit

    @classmethod
    def empty(cls, capacity: int) -> "Fired":
        return cls(np.empty(capacity, np.int32), np.empty(capacity, np.int32), np.empty(capacity, np.uint8))


@jitted
def fired_between(fired: Fired, first: int, stop: int) -> Fired:
    return Fired(fired.row[first:stop], fired.phi_bin[first:stop], fired.voters[first:stop])


class Limits(NamedTuple):
    """Cells written out in full, as in the paper."""

    layer: np.ndarray  # [cell, voter], or -1
    low: np.ndarray  # [cell, voter, coordinate]; where low > high in u, the interval runs through phi = pi
    high: np.ndarray
    threshold: np.ndarray


def cell_count(cells: HoughArray) -> int:
    return len(cells.shift) * cells.phi_bins


def slice_of(cells: HoughArray, rows: np.ndarray) -> np.ndarray:
    return np.searchsorted(cells.first_row, rows, "right") - 1


def limits_of(cells: HoughArray, numbers: np.ndarray) -> Limits:
    """Write out the cells with these numbers."""
    rows, phi_bins = np.divmod(numbers, cells.phi_bins)
    slices = slice_of(cells, rows)
    low, high = cells.low[slices].astype(np.int64), cells.high[slices].astype(np.int64)
    if cells.phi_bins > 1:
        for limit in (low, high):
            limit[..., U] = (limit[..., U] + cells.shift[rows] + phi_bins[:, None]) % cells.phi_bins
    layer = np.where(np.arange(MAX_VOTERS) < cells.voter_count[slices, None], cells.layer[slices], -1)
    return Limits(layer, low, high, cells.threshold[slices])


@jitted
def bin_of(value: float, origin: float, scale: float, bins: int) -> int:
    return min(max(int((value - origin) * scale), 0), bins - 1)


@jitted
def interval(cells: HoughArray, slice_: int, voter: int, axis: int) -> tuple[float, float]:
    """Return the middle and half-width of a voter's limits."""
    layer, low = cells.layer[slice_, voter], cells.low[slice_, voter, axis]
    span, size = cells.high[slice_, voter, axis] - low, 1 / cells.scale[layer, axis]
    half = (span + 1 + (span < 0) * cells.bins[layer, axis]) * size / 2
    return cells.origin[layer, axis] + low * size + half, half


@jitted
def code_of(cells: HoughArray, layer: int, axis: int, value: float) -> int:
    return bin_of(value, cells.origin[layer, axis], cells.scale[layer, axis], cells.bins[layer, axis])


def quantise(cells: HoughArray, points: np.ndarray, layers: np.ndarray) -> np.ndarray:
    """Return [hit, coordinate], the integers that cells compare with their limits."""
    bins = (points[: len(layers), :3] - cells.origin[layers]) * cells.scale[layers]
    return bins.clip(0, cells.bins[layers] - 1).astype(np.int32)
