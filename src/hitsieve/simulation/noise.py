"""Hits that belong to no track: electronic noise and beam-induced background.

Layers are chosen by their `noise_share`. Hits are flat on a cylinder or a module, and flat in r on a disk or a cone.
"""

import math
from collections.abc import Iterator
from itertools import chain

import numpy as np

from hitsieve.data.units import LIGHT_SPEED
from hitsieve.simulation.faults import AsBuilt
from hitsieve.simulation.loading import Detector
from hitsieve.simulation.pieces import points_at
from hitsieve.simulation.readout import HIT
from hitsieve.simulation.strips import move_to_strips
from hitsieve.support.errors import InputError

_AT_ONCE = 1 << 17
_SLOPE, _SLOPE_ALONG_BARREL = 0.5, 2.0  # clusters are those of tracks with such rms slopes, as in TrackML
_FEWEST_IN_WINDOW = 0.01  # of the noise; with less, the window is a mistake


def noise_hits(detector: Detector, count: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Yield `count` HIT records in all, a part at a time. With a time window, they are counted after it."""
    shares = detector.geometry.surfaces["noise_share"]
    if count and not shares.any():
        raise InputError(f"{detector.name}: noise_share is 0 on every layer, so there is no place for noise: raise one")
    while count:
        drawn = min(_AT_ONCE, max(count, 4096))
        surface = rng.choice(len(shares), drawn, p=shares / shares.sum())
        delay = _delays(detector, surface, rng)
        kept = np.flatnonzero(in_window(detector, surface, delay))
        if len(kept) < _FEWEST_IN_WINDOW * drawn:
            raise InputError(
                f"{detector.name}: event.time_window holds almost no noise: widen it, or change noise_time"
            )
        kept = kept[:count]
        count -= len(kept)
        hits = _placed(detector, surface[kept], rng)
        hits["t"] = delay[kept] + light_time(hits)
        yield hits


def faulty_noise(detector: Detector, built: AsBuilt, count: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Add the hits of noisy modules, flat over the time window if there is one, and drop those of dead ones."""
    noisy = np.flatnonzero(built.noise)
    shapes = built.geometry.pieces.shapes[np.repeat(noisy, rng.poisson(built.noise[noisy]))]
    hot = _placed(detector, shapes["surface"], rng, shapes["module"])
    hot["t"] = rng.uniform(*(detector.event.time_window or detector.event.noise_time), len(hot)) + light_time(hot)
    return [built.alive(hits) for hits in chain([hot], noise_hits(detector, count, rng))]


def light_time(hits: np.ndarray) -> np.ndarray:
    return np.sqrt(hits["x"] ** 2 + hits["y"] ** 2 + hits["z"] ** 2) / LIGHT_SPEED


def in_window(detector: Detector, surface: np.ndarray, delay: np.ndarray) -> np.ndarray:
    """A layer with no clock keeps all its hits."""
    low, high = detector.event.time_window or (-math.inf, math.inf)
    return ((low <= delay) & (delay <= high)) | ~detector.geometry.surfaces["timed"][surface]


def _delays(detector: Detector, surface: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw times after light's arrival: flat, or from 0 with a long tail, 1 / (1 + t / median)^2."""
    surfaces, count = detector.geometry.surfaces, len(surface)
    median, chance = surfaces["noise_delay"][surface], rng.random(count)
    low, high = detector.event.noise_time
    late = median * chance / (1 - chance) + surfaces["sigma_t"][surface] * rng.normal(size=count)
    return np.where(median > 0, late, low + (high - low) * chance)


def _placed(
    detector: Detector, surface: np.ndarray, rng: np.random.Generator, modules: np.ndarray | None = None
) -> np.ndarray:
    """Place hits on these `modules` of their surfaces, or on any."""
    surfaces, count = detector.geometry.surfaces, len(surface)
    hits = np.zeros(count, HIT)
    hits["surface"], hits["particle"] = surface, -1
    cylinder, position, low, high = (surfaces[name][surface] for name in ("cylinder", "position", "low", "high"))
    place, phi = rng.uniform(low, high), rng.uniform(-math.pi, math.pi, count)
    r = np.where(cylinder, position, place)
    hits["x"], hits["y"], hits["z"] = r * np.cos(phi), r * np.sin(phi), np.where(cylinder, place, position)

    first, end = surfaces["first_module"][surface], surfaces["end_module"][surface]
    rows = np.flatnonzero(end > first)
    chosen = rng.integers(first[rows], end[rows]) if modules is None else first[rows] + modules[rows]
    module, hits["module"][rows] = detector.geometry.modules[chosen], chosen - first[rows]
    along = rng.random(len(rows))
    half_width = module["half_width_low"] + along * (module["half_width_high"] - module["half_width_low"])
    u, v = rng.uniform(-half_width, half_width), (2 * along - 1) * module["half_length"]
    v_in_plane = np.where(cylinder[rows], 0, v)
    hits["x"][rows] = module["x"] + u * module["cos"] - v_in_plane * module["sin"]
    hits["y"][rows] = module["y"] + u * module["sin"] + v_in_plane * module["cos"]
    hits["z"][rows] = module["z"] + v - v_in_plane
    if surfaces["free"].any():
        across, lengthwise = phi, (place - (low + high) / 2) * np.hypot(1, surfaces["flare"][surface])
        across[rows], lengthwise[rows] = u, v
        free, pieces = np.flatnonzero(surfaces["free"][surface]), detector.geometry.pieces
        piece = detector.geometry.pieces_of(hits[free])
        points = points_at(pieces.shapes[piece], pieces.nominal[piece], across[free], lengthwise[free])
        hits["x"][free], hits["y"][free], hits["z"][free] = points.T
    move_to_strips(detector.geometry, hits, rng)
    hits["y"][~surfaces["measures_y"][surface]] = 0

    if detector.has_clusters:
        thickness = surfaces["thickness"][surface]
        for axis, slope in (("u", _SLOPE), ("v", np.where(cylinder, _SLOPE_ALONG_BARREL, _SLOPE))):
            cells = (
                thickness * slope * abs(rng.normal(size=count)) / np.maximum(surfaces[f"pitch_{axis}"][surface], 1e-9)
            )
            hits[f"cluster_{axis}"] = np.floor(cells + rng.random(count)) + (thickness > 0)
    return hits
