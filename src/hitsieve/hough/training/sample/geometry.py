"""Learning where the layers are from the hits alone."""

from dataclasses import dataclass

import numpy as np

from hitsieve.data import Hits
from hitsieve.hough.hits.local import to_local
from hitsieve.hough.model.layers import DEPTH, Coordinates, Layers, T, U, V
from hitsieve.support.errors import InputError

MAX_LAYERS = 1_000
MIN_HITS = 20  # below this a layer's shape cannot be told
_THIN = 0.5  # a layer is at most this thick, relative to its extent
_DEPTH_TOLERANCE = 0.5  # mm, on top of a quarter of the layer's own thickness
_STRAY = 2e-4  # the fraction of hits, at each end, that may be mismeasured in depth or late in time
_ARCS = 12


@dataclass(frozen=True)
class Surface:
    key: tuple[int, int]
    rows: np.ndarray
    barrel: bool
    depths: np.ndarray  # the least and greatest r of a barrel, or z of a plane
    arcs: np.ndarray  # which arcs of phi have hits


def group_rows(values: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return the distinct values, and the rows of each."""
    order = np.argsort(values, kind="stable")
    starts = np.flatnonzero(np.diff(values[order], prepend=values[order[:1]] - 1))
    return values[order[starts]], np.split(order, starts[1:])


def survey(hits: Hits, wanted: tuple[tuple[int, int], ...] | None, shapes_matter: bool) -> list[Surface]:
    """Return each (volume_id, layer_id) that has enough hits, in order."""
    surfaces = []
    for volume, in_volume in zip(*group_rows(hits.volume_id), strict=True):
        for number, in_layer in zip(*group_rows(hits.layer_id[in_volume]), strict=True):
            key = int(volume), int(number)
            if len(in_layer) >= MIN_HITS and (wanted is None or key in wanted):
                surfaces.append(_surface(hits, key, in_volume[in_layer], shapes_matter))
            if len(surfaces) > MAX_LAYERS:
                raise InputError(
                    f"the sample has over {MAX_LAYERS:,} layers: layer_id should number layers, not modules"
                )
    if missing := set(wanted or ()) - {surface.key for surface in surfaces}:
        raise InputError(f"the sample has too few hits in the layers {sorted(missing)}, given as (volume_id, layer_id)")
    if len(surfaces) < 3:
        raise InputError(
            f"the sample has {len(surfaces)} layers with {MIN_HITS} hits or more, and a track needs 3: simulate more "
            "tracks, or check its layer_id"
        )
    return surfaces


def _surface(hits: Hits, key: tuple[int, int], rows: np.ndarray, shapes_matter: bool) -> Surface:
    x, y, z = hits.x[rows], hits.y[rows], hits.z[rows]
    radii, zs = (np.quantile(values, [_STRAY, 0.02, 0.98, 1 - _STRAY]) for values in (np.hypot(x, y), z))
    radial, axial = radii[2] - radii[1], zs[2] - zs[1]
    ring = max(radial, axial) < 1e-3 * radii[1] and np.ptp(x) > 0
    barrel = shapes_matter and bool(radial < axial or ring)
    if shapes_matter and not ring and min(radial, axial) > _THIN * max(radial, axial):
        raise InputError(
            f"volume {key[0]}, layer {key[1]} spans {radial:.0f} mm in r and {axial:.0f} mm in z, so it is neither a "
            "cylinder about z nor a plane across it: give each surface its own layer_id, and put the beam along z"
        )
    arcs = np.histogram(np.arctan2(y, x), _ARCS, (-np.pi, np.pi))[0]
    return Surface(key, rows, barrel, (radii if barrel else zs)[[0, -1]], arcs > 0.35 * np.quantile(arcs, 0.75))


def _joined_halves(surfaces: list[Surface]) -> list[list[Surface]]:
    """Pair neighbouring planes that each cover a part of phi, and together all of it."""
    halves = sorted((s for s in surfaces if not s.barrel and s.arcs.mean() < 0.8), key=lambda s: s.depths[0])
    gaps = [*np.diff([half.depths[0] for half in halves]), np.inf]
    pairs, index = [], 0
    while index < len(halves) - 1:
        joins = (halves[index].arcs | halves[index + 1].arcs).mean() > 0.9 and gaps[index] < 1.2 * gaps[index + 1]
        pairs += [halves[index : index + 2]] if joins else []
        index += 2 if joins else 1
    paired = {surface.key for pair in pairs for surface in pair}
    return sorted(pairs + [[s] for s in surfaces if s.key not in paired], key=lambda group: group[0].key)


def learn_layers(hits: Hits, surfaces: list[Surface], coordinates: Coordinates, projective: bool) -> Layers:
    groups = _joined_halves(surfaces) if coordinates.cylindrical else [[surface] for surface in surfaces]
    layer_of_key = {surface.key: layer for layer, group in enumerate(groups) for surface in group}
    depths = np.array([(min(s.depths[0] for s in group), max(s.depths[1] for s in group)) for group in groups])
    middle, half = depths.mean(1), np.diff(depths)[:, 0] / 2
    projection = np.divide(1, middle, out=np.zeros(len(groups)), where=projective & (abs(middle) > 8 * half + 1))
    unbounded = np.full((len(groups), 4), np.inf)
    layers = Layers(
        cylindrical=coordinates.cylindrical,
        dimensions=len(coordinates.names),
        keys=np.array(sorted(layer_of_key), np.int64),
        key_layer=np.array([layer_of_key[key] for key in sorted(layer_of_key)], np.int64),
        barrel=np.array([group[0].barrel and coordinates.cylindrical for group in groups]),
        middle=middle,
        projection=projection,
        low=-unbounded,
        high=unbounded,
        accepted_low=-unbounded,
        accepted_high=unbounded,
    )
    points = to_local(layers, coordinates, hits).points
    low, high = np.empty((2, len(groups), 4))
    for layer, group in enumerate(groups):
        own = np.concatenate([points[surface.rows] for surface in group]).T.copy()
        low[layer], high[layer] = own.min(1), own.max(1)
        for axis in (T, DEPTH):
            low[layer, axis], high[layer, axis] = np.quantile(own[axis], [_STRAY, 1 - _STRAY])
    if coordinates.cylindrical:
        low[:, U], high[:, U] = -np.pi, np.pi
    tolerance = (high - low) * [0.02, 0.02, 0.1, 0.25] + 1e-6 * np.maximum(abs(low), abs(high)) + 1e-9
    tolerance[:, DEPTH] += _DEPTH_TOLERANCE
    tolerance[:, V if len(coordinates.names) == 1 else T : DEPTH] += len(coordinates.names) < 3
    return layers._replace(low=low, high=high, accepted_low=low - tolerance, accepted_high=high + tolerance)
