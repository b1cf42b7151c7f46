"""Hits that belong to no track: electronic noise and beam-induced background.

Layers are chosen by their `noise_share`. Hits are flat on a cylinder or a module, and flat in r on a disk or a cone.
"""

import math
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from hitsieve.data.block import places_in_groups
from hitsieve.data.units import LIGHT_SPEED
from hitsieve.simulation.faults import AsBuilt
from hitsieve.simulation.loading import Detector
from hitsieve.simulation.pieces import points_at
from hitsieve.simulation.readout import HIT
from hitsieve.simulation.streams import Events, Streams
from hitsieve.simulation.strips import move_to_strips
from hitsieve.support.errors import InputError

_FEWEST_DRAWN, _AT_ONCE = 4096, 1 << 17  # another number would change every seeded event
_SLOPE, _SLOPE_ALONG_BARREL = 0.5, 2.0  # clusters are those of tracks with such rms slopes, as in TrackML
_FEWEST_IN_WINDOW = 0.01  # of the noise; with less, the window is a mistake


class Noise(NamedTuple):
    hits: np.ndarray  # HIT records
    events: Events


def noise_hits(detector: Detector, count: int, rng: Streams) -> Iterator[Noise]:
    """Yield `count` hits for each event, a part at a time. With a time window, they are counted after it."""
    shares, left = detector.geometry.surfaces["noise_share"], np.full(len(rng), count)
    if count and not shares.any():
        raise InputError(f"{detector.name}: noise_share is 0 on every layer, so there is no place for noise: raise one")
    while left.any():
        drawn = left.clip(_FEWEST_DRAWN, _AT_ONCE) * (left > 0)
        tried = drawn if detector.event.time_window else np.minimum(drawn, left)
        events, wasting = rng.each(tried), rng.wasting(drawn - tried)
        surface = wasting.choice(shares / shares.sum(), events)
        delay = _delays(detector, surface, events, wasting)
        kept = np.flatnonzero(in_window(detector, surface, delay))
        if ((inside := rng.counted(events[kept])) < _FEWEST_IN_WINDOW * tried).any():
            raise InputError(
                f"{detector.name}: event.time_window holds almost no noise: widen it, or change noise_time"
            )
        if (inside > left).any():
            kept = kept[places_in_groups(inside) < left.repeat(inside)]
        left = (left - inside).clip(0)
        hits = _placed(detector, surface[kept], events[kept], rng)
        hits["t"] = delay[kept] + light_time(hits)
        yield Noise(hits, events[kept])


def faulty_noise(detector: Detector, built: AsBuilt, count: int, rng: Streams) -> list[Noise]:
    """Add the hits of noisy modules, flat over the time window if there is one, and drop those of dead ones."""
    noisy = np.flatnonzero(built.noise)
    pieces, events = np.tile(noisy, len(rng)), rng.each(len(noisy))
    counts = rng.poisson(built.noise[pieces], events)
    shapes, events = built.geometry.pieces.shapes[pieces.repeat(counts)], events.repeat(counts)
    hot = _placed(detector, shapes["surface"], events, rng, shapes["module"])
    hot["t"] = rng.uniform(*(detector.event.time_window or detector.event.noise_time), events) + light_time(hot)
    parts = (
        (part, built.is_alive(part.hits)) for part in chain([Noise(hot, events)], noise_hits(detector, count, rng))
    )
    return [Noise(part.hits[alive], part.events[alive]) for part, alive in parts]


def light_time(hits: np.ndarray) -> np.ndarray:
    return np.sqrt(hits["x"] ** 2 + hits["y"] ** 2 + hits["z"] ** 2) / LIGHT_SPEED


def in_window(detector: Detector, surface: np.ndarray, delay: np.ndarray) -> np.ndarray:
    """A layer with no clock keeps all its hits."""
    low, high = detector.event.time_window or (-math.inf, math.inf)
    return ((low <= delay) & (delay <= high)) | ~detector.geometry.surfaces["timed"][surface]


def _delays(detector: Detector, surface: np.ndarray, events: Events, rng: Streams) -> np.ndarray:
    """Draw times after light's arrival: flat, or from 0 with a long tail, 1 / (1 + t / median)^2."""
    surfaces = detector.geometry.surfaces
    median, chance = surfaces["noise_delay"][surface], rng.random(events)
    low, high = detector.event.noise_time
    late = median * chance / (1 - chance) + surfaces["sigma_t"][surface] * rng.normal(events)
    return np.where(median > 0, late, low + (high - low) * chance)


def _placed(
    detector: Detector, surface: np.ndarray, events: Events, rng: Streams, modules: np.ndarray | None = None
) -> np.ndarray:
    """Place hits on these `modules` of their surfaces, or on any."""
    surfaces, count = detector.geometry.surfaces, len(surface)
    hits = np.zeros(count, HIT)
    hits["surface"], hits["particle"] = surface, -1
    cylinder, position, low, high = (surfaces[name][surface] for name in ("cylinder", "position", "low", "high"))
    place, phi = rng.uniform(low, high, events), rng.uniform(-math.pi, math.pi, events)
    r = np.where(cylinder, position, place)
    hits["x"], hits["y"], hits["z"] = r * np.cos(phi), r * np.sin(phi), np.where(cylinder, place, position)

    first, end = surfaces["first_module"][surface], surfaces["end_module"][surface]
    rows = np.flatnonzero(end > first)
    chosen = first[rows] + (rng.below((end - first)[rows], events[rows]) if modules is None else modules[rows])
    module, hits["module"][rows] = detector.geometry.modules[chosen], chosen - first[rows]
    along = rng.random(events[rows])
    half_width = module["half_width_low"] + along * (module["half_width_high"] - module["half_width_low"])
    u, v = rng.uniform(-half_width, half_width, events[rows]), (2 * along - 1) * module["half_length"]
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
    move_to_strips(detector.geometry, hits, events, rng)
    hits["y"][~surfaces["measures_y"][surface]] = 0

    if detector.has_clusters:
        thickness = surfaces["thickness"][surface]
        for axis, slope in (("u", _SLOPE), ("v", np.where(cylinder, _SLOPE_ALONG_BARREL, _SLOPE))):
            cells = thickness * slope * abs(rng.normal(events)) / np.maximum(surfaces[f"pitch_{axis}"][surface], 1e-9)
            hits[f"cluster_{axis}"] = np.floor(cells + rng.random(events)) + (thickness > 0)
    return hits
