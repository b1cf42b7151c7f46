"""Cutting a family of tracks into sectors, and learning the TrackModel from them."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from hitsieve.data.angles import wrapped
from hitsieve.hough.model.cluster_sizes import NO_SIZES, ClusterSizeModel
from hitsieve.hough.model.layers import DEPTH, U, V
from hitsieve.hough.model.parameters import BENDING, TIMING
from hitsieve.hough.model.track_model import (
    FIRST_COORDINATE,
    MAX_POWER,
    MAX_SLOTS,
    PADDING,
    PRIOR_BINS,
    TrackModel,
    monomials,
)
from hitsieve.hough.training.sample.table import Sample
from hitsieve.hough.training.track_model import acceptance
from hitsieve.hough.training.track_model.cluster_sizes import regress_sizes
from hitsieve.hough.training.track_model.regression import Terms, regress
from hitsieve.support.progress import progress

TRACKS_PER_SECTOR = 700  # fewer, and the regressions' own errors show in the resolution
MIN_TRACKS = 300  # a sector with fewer borrows from its neighbours, and is reported as thin
_MAX_TRACKS = 3_000  # more bring nothing
_MIN_SLOT_TRACKS = 16
_MARGIN = 0.2  # of a sector's width: the tracks beyond each side that it also learns from
_ETA_WIDTH = 0.2  # over which a cubic follows a layer to within its resolution
_UNCOVERED = 1e-4  # the fraction of tracks at each end of a parameter that the range leaves out
_STIFF = 0.06  # of the range of curvature
_MAX_TAILS = 12.0  # events have longer tails than any sample


@dataclass(frozen=True)
class Learned:
    track_model: TrackModel
    tracks: np.ndarray  # [sector]: the sample's tracks inside it
    cluster_sizes: ClusterSizeModel


def trained_range(values: np.ndarray) -> tuple[float, float]:
    """Leave out the few farthest tracks, and more where a tail would take up most of the range."""
    uncovered = _UNCOVERED
    while True:
        fractions = [uncovered, 10 * uncovered, 1 - 10 * uncovered, 1 - uncovered]
        low, inner_low, inner_high, high = np.quantile(values, fractions)
        if high - low <= 1.5 * (inner_high - inner_low) or uncovered > 0.005:
            return float(low), float(high)
        uncovered *= 2


def _wanted_splits(name: str, low: float, high: float, sample: Sample, symmetric: bool) -> float:
    if name in TIMING or (name == "phi" and symmetric):
        return 1
    if not sample.layers.cylindrical:
        return 4
    if name in BENDING:
        return 8 * float(np.sqrt(max(1.0, (high - low) / 2))) if name == "q_over_pt" else 10
    if name == "z0":  # it decides which layers are crossed if planes stand within its range
        return 1 + np.sum(~sample.layers.barrel & (low < sample.layers.middle) & (sample.layers.middle < high)) / 3
    return {"eta": (high - low) / _ETA_WIDTH, "phi": 8, "d0": 6}[name]


def _with_a_stiff_sector(places: np.ndarray) -> np.ndarray:
    """Give the straightest tracks a narrow sector. They hardly scatter, which alone parts them in a jet's core."""
    low, high, side = places[0], places[-1], len(places) // 2
    steps = (np.arange(side) / (side - 1)) ** max(1.0, 0.75 + 0.05 * side)
    return np.r_[(low * (_STIFF + (1 - _STIFF) * steps))[::-1], high * (_STIFF + (1 - _STIFF) * steps)]


def _edges(
    sample: Sample, names: list[str], ranges: Mapping[str, tuple[float, float]], symmetric: bool
) -> list[np.ndarray]:
    wanted = np.array([_wanted_splits(name, *ranges[name], sample, symmetric) for name in names], float).clip(1)
    least = np.array([2 if name == "phi" and not symmetric and sample.layers.cylindrical else 1 for name in names])
    if "d0" in names:  # u goes as arcsin(d0 / r), which needs its sectors more than the others do
        wanted[names.index("d0")] *= 2.2 if sample.layers.barrel.any() else 1.5
    overlaps = (1 + 2 * _MARGIN) ** max(int(np.sum(wanted > 1.5)) - 2, 0)
    while (splits := np.maximum(wanted.round(), least)).prod() > max(
        overlaps * len(sample) / TRACKS_PER_SECTOR, least.prod()
    ):
        wanted *= 0.97
    edges = []
    for name, count in zip(names, splits.astype(int), strict=True):
        (low, high), even = ranges[name], np.linspace(0, 1, count + 1)
        places = (low + (high - low) * even + np.quantile(sample.values[name].clip(low, high), even)) / 2
        places[[0, -1]] = low, high
        if (
            name in BENDING and count > 8 and "d0" not in names
        ):  # stiff tracks scatter least, and lose most by sharing a covariance
            most = max(-low, high)
            places[1:-1] *= (abs(places[1:-1]) / most) ** (0.15 * np.log2(count / 4))
        if name in BENDING and symmetric and "d0" not in names and count >= 5 and low < 0 < high:
            places = _with_a_stiff_sector(places)
        edges.append(np.sort(places))
    return edges


def _powers(names: list[str], cylindrical: bool, symmetric: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return the polynomial's [term, parameter], by degree with the timing terms last, and which those are."""
    timing = np.array([name in TIMING for name in names])
    most = [
        0 if name == "phi" and symmetric else 1 if name in TIMING else 2 if name == "z0" else MAX_POWER
        for name in names
    ]
    powers = np.array(list(itertools.product(*(range(power + 1) for power in most))))
    degree, timed = powers.sum(1), powers[:, timing].sum(1)
    keep = (degree <= MAX_POWER) & (timed <= 1)
    if "t0" in names:
        keep &= (powers[:, names.index("t0")] == 0) | (degree == 1)
    order = np.lexsort((degree[keep], timed[keep]))
    return powers[keep][order].astype(np.uint8), timed[keep][order] > 0


def _members(
    columns: list[np.ndarray], low: np.ndarray, high: np.ndarray, divided: np.ndarray
) -> tuple[np.ndarray, int]:
    """Return the tracks that a sector learns from, and how many lie inside it."""
    rows, beyond = np.arange(len(columns[0])), np.zeros(len(columns[0]), np.float32)
    for column, bottom, top in ((columns[index], low[index], high[index]) for index in np.flatnonzero(divided)):
        beyond = np.maximum(beyond, abs(column[rows] - (top + bottom) / 2) / (top - bottom) - 0.5)
        rows, beyond = rows[beyond < 1], beyond[beyond < 1]
    near = _MARGIN if len(rows) <= MIN_TRACKS else max(_MARGIN, np.partition(beyond, MIN_TRACKS)[MIN_TRACKS])
    members = rows[beyond <= near] if len(rows) > MIN_TRACKS else rows
    kept = np.linspace(0, len(members) - 1, min(len(members), _MAX_TRACKS)).astype(int)
    return members[kept], int(np.sum(beyond <= 0))


def _slots(sample: Sample) -> np.ndarray:
    """Return the layers that enough of these tracks cross, in the order that they do."""
    layers, present = sample.layers, sample.first >= 0
    counts = present.sum(0)
    used = np.flatnonzero(counts >= _MIN_SLOT_TRACKS)
    used = used[np.argsort(-counts[used], kind="stable")[:MAX_SLOTS]]
    if not layers.cylindrical:
        depth = (sample.points[sample.first[:, used], DEPTH] * present[:, used]).sum(0) / counts[used]
        return used[np.lexsort((used, sample.heading * (layers.middle[used] + depth)))]
    v = (sample.points[sample.first[:, used], V] * present[:, used]).sum(0) / counts[used]
    radius, z = np.where(layers.barrel[used], (layers.middle[used], v), (v, layers.middle[used]))
    return used[np.argsort(radius + z * np.sinh(np.median(sample.values["eta"])) if "eta" in sample.values else radius)]


def _learn_sector(sample: Sample, names: list[str], powers: np.ndarray, timing: np.ndarray) -> dict:
    layers, slot_layer = sample.layers, _slots(sample)
    if len(slot_layer) < 3:
        return {}
    values = np.stack([sample.values[name] for name in names], 1)
    low, high = np.quantile(values, [0.001, 0.999], 0)
    centre, scale = (low + high) / 2, 2 / np.maximum(high - low, 1e-12)
    degree = powers.sum(1).astype(int)
    terms = Terms(monomials(powers, (values - centre) * scale), degree, timing, int(np.sum((degree <= 2) & ~timing)))
    first, second = sample.first[:, slot_layer], sample.second[:, slot_layer]
    points = sample.points[first].astype(np.float64)
    apart, present = sample.points[second] - points, first >= 0
    if layers.cylindrical:
        points[..., U] = wrapped(points[..., U] - values[:, :1])
    regressed = regress(terms, points, present, layers.dimensions)
    learned = {
        "centre": centre, "scale": scale, "slot_layer": slot_layer, "regressed": regressed,
        "measured": present.sum(1) * layers.dimensions, "seen": (low, high), "present": present,
    }  # fmt: skip
    if len(sample.cluster_sizes):
        learned |= regress_sizes(terms.values[:, : terms.slopes], sample.cluster_sizes[first] * present[..., None])
    return learned | acceptance.overlap_hits(layers, apart, second >= 0, present, terms.values, regressed)


def _tails(chi2: np.ndarray, measured: np.ndarray) -> tuple[float, float]:
    """Return the likeliest degrees of freedom and scale of a Student's t."""
    step = len(chi2) // 5_000 + 1
    chi2, measured = chi2[::step], measured[::step]
    tails, scale = np.meshgrid(np.geomspace(2.5, _MAX_TAILS, 10), np.geomspace(0.3, 2, 40))
    nu, size = tails.reshape(-1, 1), scale.reshape(-1, 1)
    likelihood = gammaln((nu + measured) / 2) - gammaln(nu / 2) - measured / 2 * np.log(nu * size)
    best = np.argmax((likelihood - (nu + measured) / 2 * np.log1p(chi2 / (nu * size))).sum(1))
    return float(nu[best, 0]), float(size[best, 0])


def _stack(sectors: list[dict], name: str, shape: tuple[int, ...], fill: float, dtype: type = np.float64) -> np.ndarray:
    table: np.ndarray = np.full((len(sectors), *shape), fill, dtype)
    for row, sector in zip(table, sectors, strict=True):
        if sector:
            row[: len(sector[name])] = sector[name]
    return table


def learn_track_model(
    sample: Sample,
    ranges: Mapping[str, tuple[float, float]],
    symmetric: bool,
    prompt: bool,
    coverage: np.ndarray | None,
) -> Learned:
    """Learn it for the parameters in `ranges`, in that order. The layers' `coverage` is learned if not given."""
    names, dimensions = list(ranges), sample.layers.dimensions
    edges = _edges(sample, names, ranges, symmetric)
    splits = np.array([len(places) - 1 for places in edges])
    powers, timing = _powers(names, sample.layers.cylindrical, symmetric)
    low, high = (np.array(list(itertools.product(*(e[part] for e in edges)))) for part in (slice(-1), slice(1, None)))
    order = np.argsort(-splits)
    columns, sectors, inside = [sample.values[names[index]].astype(np.float32) for index in order], [], []
    for index in progress(range(len(low)), "Learning the track model"):
        members, count = _members(columns, low[index, order], high[index, order], splits[order] > 1)
        sectors.append(_learn_sector(sample.take(members), names, powers, timing) if count >= 3 else {})
        inside.append(count)
    filled = [sector for sector in sectors if sector]
    if coverage is None:
        seen = [(sector["slot_layer"], sector["regressed"].expected, sector["present"]) for sector in filled]
        coverage = acceptance.coverage(sample.layers, seen)
    for each in filled:
        aimed = acceptance.aimed_at(sample.layers, each["slot_layer"], each["regressed"], coverage)
        each |= acceptance.hit_chances(each["present"], aimed, prompt)
    slots = max((len(sector["slot_layer"]) for sector in filled), default=0)
    components = -(-(FIRST_COORDINATE + slots * dimensions) // PADDING) * PADDING
    slopes = int(np.sum((powers.sum(1) <= 2) & ~timing))
    mean, slope, covariance = (
        np.zeros((len(low), rows, components), np.float32) for rows in (len(powers), slopes, components)
    )
    layer_slot = np.full((len(low), len(sample.layers.middle)), -1, np.int16)
    tails, size = _MAX_TAILS, 1.0
    if filled:
        chi2 = np.concatenate([sector["regressed"].chi2 for sector in filled])
        tails, size = _tails(chi2, np.concatenate([sector["measured"] for sector in filled]))
    delay = np.array([name == "delay" for name in names])
    for index, sector in enumerate(sectors):
        if sector:
            regressed = sector["regressed"]
            used = slice(FIRST_COORDINATE, FIRST_COORDINATE + len(sector["slot_layer"]) * dimensions)
            mean[index, :, used] = regressed.mean.reshape(len(powers), -1)
            slope[index, :, used] = regressed.slope.reshape(slopes, -1)
            covariance[index, used, used] = size * regressed.covariance * (1 + 1e-6 * np.eye(len(regressed.covariance)))
            layer_slot[index, sector["slot_layer"]] = np.arange(len(sector["slot_layer"]))
            low[index, delay], high[index, delay] = (end[delay] for end in sector["seen"])
    densities = [np.histogram(sample.values[name], PRIOR_BINS, ranges[name])[0] + len(sample) / 1000 for name in names]
    track_model = TrackModel(
        dimensions=dimensions,
        tails=tails,
        edges=np.array([np.pad(places, (0, splits.max() + 1 - len(places)), "edge") for places in edges]),
        splits=splits,
        log_prior=np.log([d / d.mean() / (e[-1] - e[0]) for d, e in zip(densities, edges, strict=True)]),
        powers=powers,
        low=low,
        high=high,
        centre=_stack(sectors, "centre", (len(names),), 0),
        scale=_stack(sectors, "scale", (len(names),), 1),
        slot_count=(layer_slot >= 0).sum(1),
        slot_layer=_stack(sectors, "slot_layer", (slots,), 0, np.int16),
        layer_slot=layer_slot,
        mean=mean,
        slope=slope,
        covariance=covariance,
        coverage=coverage,
        efficiency=_stack(sectors, "efficiency", (slots,), 0.5),
        survival=_stack(sectors, "survival", (slots,), 0),
        log_start=_stack(sectors, "log_start", (slots,), 0),
        log_stop=_stack(sectors, "log_stop", (slots,), 0),
        overlap_rate=_stack(sectors, "overlap_rate", (slots,), 1),
        overlap_gap=acceptance.overlap_gaps(sample),
        overlap_sigma=_stack(sectors, "overlap_sigma", (slots, 2), 1),
    )
    if not len(sample.cluster_sizes):
        return Learned(track_model, np.array(inside), NO_SIZES)
    size_mean = _stack(sectors, "size_mean", (slots, 2, slopes), 0, np.float32)
    size_sigma = _stack(sectors, "size_sigma", (slots, 2), 0, np.float32)
    return Learned(track_model, np.array(inside), ClusterSizeModel(size_mean, size_sigma))
