"""Learning how a sector's tracks meet its layers: holes, late starts, early stops, and second hits."""

import numpy as np

from hitsieve.data.angles import wrapped
from hitsieve.hough.model.layers import DEPTH, Layers, T, U, V
from hitsieve.hough.model.track_model import COVERAGE_BINS
from hitsieve.hough.training.sample.table import Sample
from hitsieve.hough.training.track_model.regression import Regressed

# Events hold what a sample may lack, such as dead sensors and hadrons that interact, so nothing is ruled out.
_MAX_EFFICIENCY = 0.99
_MIN_START, MIN_STOP, _MIN_OVERLAP_RATE = 0.001, 0.003, 0.01
_MIN_OVERLAPS = 12
_LEAST_GAP = 0.01  # mm, where the sample has no second hits
_COVERAGE_PRIOR = 30  # tracks' worth of belief that a layer is even
_FULLY_COVERED = 0.95


def coverage(layers: Layers, sectors: list[tuple[np.ndarray, np.ndarray, np.ndarray]]) -> np.ndarray:
    """Return [layer, COVERAGE_BINS]: the chance of a hit along v, relative to the layer's best part.

    It shows gaps between rings, and the corners of square sensors. A sector gives its slots' layers, and for
    [track, slot] the expected coordinates and whether there is a hit.
    """
    aimed, hit = np.zeros((2, len(layers.middle) * COVERAGE_BINS))
    for slot_layer, expected, present in sectors:
        place = coverage_bin(layers, slot_layer, expected)
        before = np.pad(present, ((0, 0), (1, 0))).cumsum(1)[:, :-1]
        counted = (place >= 0) & (place < COVERAGE_BINS) & ((before > 0) | (np.roll(present, -1, 1) & (before == 0)))
        index = (slot_layer * COVERAGE_BINS + place)[counted]
        aimed += np.bincount(index, minlength=len(aimed))
        hit += np.bincount(index, present[counted], len(aimed))
    aimed, hit = aimed.reshape(-1, COVERAGE_BINS), hit.reshape(-1, COVERAGE_BINS)
    mean = (hit.sum(1, keepdims=True) + 1) / (aimed.sum(1, keepdims=True) + 1)
    chance = (hit + _COVERAGE_PRIOR * mean) / (aimed + _COVERAGE_PRIOR)
    relative = chance / np.quantile(chance, 0.7, 1, keepdims=True)
    return np.where(relative > _FULLY_COVERED, 1, relative)


def coverage_bin(layers: Layers, slot_layer: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Return the bin along v, or along a lone u, of places [..., slot, coordinate]. It may lie outside the layer."""
    axis = min(layers.dimensions - 1, V)
    low, high = layers.low[slot_layer, axis], layers.high[slot_layer, axis]
    return np.floor((places[..., axis] - low) / (high - low + 1e-9) * COVERAGE_BINS).clip(-1, COVERAGE_BINS).astype(int)


def aimed_at(layers: Layers, slot_layer: np.ndarray, regressed: Regressed, covered: np.ndarray) -> np.ndarray:
    """Return [track, slot]: the chance that the track meets a sensor there, or 0 unless it points clearly inside."""
    aimed = covered[slot_layer, coverage_bin(layers, slot_layer, regressed.expected).clip(0, COVERAGE_BINS - 1)]
    for axis in range(V if layers.cylindrical else U, min(layers.dimensions, T)):
        expected, low, high = regressed.expected[..., axis], layers.low[slot_layer, axis], layers.high[slot_layer, axis]
        margin = np.minimum(2 * regressed.sigma[:, axis], (high - low) / 4)
        aimed = aimed * ((low + margin <= expected) & (expected <= high - margin))
    return aimed


def hit_chances(present: np.ndarray, aimed: np.ndarray, prompt: bool) -> dict[str, np.ndarray]:
    """Return the TrackModel's `efficiency`, `survival`, `log_start` and `log_stop` for one sector."""

    def so_far(flags: np.ndarray) -> np.ndarray:
        return flags.cumsum(1)

    def to_come(flags: np.ndarray) -> np.ndarray:
        return flags[:, ::-1].cumsum(1)[:, ::-1]

    alive = (to_come(present) > 0) & (prompt | (so_far(present) > 0))
    clear = aimed > 0.8
    starts = present & (so_far(present) == 1) & (so_far(clear) > clear)
    stops = present & (to_come(present) == 1) & (to_come(clear) > clear)
    hits = (present & (aimed > 0)).sum(0)
    chances = np.where(present & ~clear & (aimed > 0), 1, aimed * (alive & clear)).sum(0)
    efficiency = np.minimum((hits + 0.95) / (chances + 1), _MAX_EFFICIENCY)
    return {
        "efficiency": efficiency,
        "survival": np.minimum((hits + 0.5) / (aimed.sum(0) * efficiency + 0.6), 1),
        "log_start": np.log(starts.sum(0) / present.sum(0) + _MIN_START),
        "log_stop": np.log(stops.sum(0) / present.sum(0) + MIN_STOP),
    }


def overlap_gaps(sample: Sample) -> np.ndarray:
    """Return `overlap_gap`. Overlapping modules lie at different depths; two close tracks hit the same one."""
    gaps = np.full(sample.first.shape[1], _LEAST_GAP)
    for layer in np.flatnonzero((sample.second >= 0).sum(0) >= _MIN_OVERLAPS):
        doubled = sample.second[:, layer] >= 0
        first, second = (sample.points[hits[doubled, layer], DEPTH] for hits in (sample.first, sample.second))
        gaps[layer] = np.quantile(abs(second - first), 0.03) / 2
    return gaps


def overlap_hits(
    layers: Layers, apart: np.ndarray, doubled: np.ndarray, present: np.ndarray, terms: np.ndarray, regressed: Regressed
) -> dict[str, np.ndarray]:
    """Return `overlap_rate` and `overlap_sigma`, given second hits less first, [track, slot, (u, v, t, depth)]."""
    axes = min(layers.dimensions, T)
    sigma = np.full((present.shape[1], T), 1 / np.sqrt(2 * np.pi))
    sigma[:, :axes] = np.sqrt(2) * regressed.sigma[:, :axes]
    for slot in np.flatnonzero(doubled.sum(0) >= _MIN_OVERLAPS):
        own, slope = apart[doubled[:, slot], slot], regressed.slope[:, slot, :axes]
        distance = own[:, :axes] - own[:, DEPTH:] * (terms[doubled[:, slot], : len(slope)] @ slope)
        if layers.cylindrical:
            distance[:, U] = wrapped(distance[:, U])
        typical = np.maximum(np.quantile(abs(distance), 0.85, 0) / 1.3, 1e-3 * sigma[slot, :axes])
        sigma[slot, :axes] = np.minimum(typical, 3 * sigma[slot, :axes])
    return {"overlap_rate": np.maximum(doubled.sum(0) / present.sum(0), _MIN_OVERLAP_RATE), "overlap_sigma": sigma}
