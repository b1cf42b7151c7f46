"""Learning where the layers are from the hits alone."""

from dataclasses import dataclass, replace

import numpy as np

from hitsieve.data import Hits
from hitsieve.data.shapes import Clouds
from hitsieve.hough.hits.local import to_local
from hitsieve.hough.model.layers import DEPTH, UNMEASURED, Coordinates, Layers, T, U, V, plain_frames
from hitsieve.support.errors import InputError

MAX_LAYERS = 1_000
MIN_HITS = 20  # below this a layer's shape cannot be told
_THIN = 0.5  # the rms of a cylinder's radius, over its least rms as a cloud
_JUDGED = 3_000  # hits, from which a shape is told
_DEPTH_TOLERANCE = 0.5  # mm, on top of a quarter of the layer's own thickness
_STRAY = 2e-4  # the fraction of hits, at each end, that may be mismeasured in depth or late in time
_ARCS = 12
_TILTED = 0.3  # of the rms of its depth is left, at most
_SLIM = 1.5  # half-thicknesses from the origin, from which v is projected
_SLIM_DISK = 8.0  # the same for a disk: a nearer one stands among the collisions, and not in line with the origin
_UNMEASURED_EXTENT = 50 * UNMEASURED
_TIMED = 0.5  # of its hits must have a time for a layer to measure it


@dataclass(frozen=True)
class Surface:
    key: tuple[int, int]
    rows: np.ndarray
    barrel: bool  # whether it is thinner in r than in z
    cylinder: bool  # and clearly no plane
    radii: np.ndarray  # the least and greatest
    zs: np.ndarray
    arcs: np.ndarray  # which arcs of phi have hits
    strips: np.ndarray | None  # if its hits lie on a line, they are the centres of strips: that line's direction

    @property
    def depths(self) -> np.ndarray:
        return self.radii if self.barrel else self.zs


def group_rows(values: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return the distinct values, and the rows of each."""
    order = np.argsort(values, kind="stable")
    starts = np.flatnonzero(np.diff(values[order], prepend=values[order[:1]] - 1))
    return values[order[starts]], np.split(order, starts[1:])


def survey(hits: Hits, wanted: tuple[tuple[int, int], ...] | None) -> list[Surface]:
    """Return each (volume_id, layer_id) that has enough hits, in order."""
    surfaces = []
    for volume, in_volume in zip(*group_rows(hits.volume_id), strict=True):
        for number, in_layer in zip(*group_rows(hits.layer_id[in_volume]), strict=True):
            key = int(volume), int(number)
            if len(in_layer) >= MIN_HITS and (wanted is None or key in wanted):
                surfaces.append(_surface(hits, key, in_volume[in_layer]))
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


def is_cylinder(points: np.ndarray) -> bool:
    """Return whether points [hit, (x, y, z)] are much more like a cylinder about z than like any plane."""
    radii, cloud = np.hypot(points[:, 0], points[:, 1]), Clouds.of(points, np.zeros(len(points), int), 1)
    ring = max(radii.std(), points[:, 2].std()) < 3e-4 * radii.mean() and cloud.widths[0, 1] > 3 * radii.std() + 1e-6
    return bool(ring or radii.std() < _THIN * cloud.widths[0, 0])


def _surface(hits: Hits, key: tuple[int, int], rows: np.ndarray) -> Surface:
    x, y, z = hits.x[rows], hits.y[rows], hits.z[rows]
    radii, zs = (np.quantile(values, [_STRAY, 0.02, 0.98, 1 - _STRAY]) for values in (np.hypot(x, y), z))
    some = np.c_[x, y, z][:: len(rows) // _JUDGED + 1]
    cloud, cylinder = Clouds.of(some, np.zeros(len(some), int), 1), is_cylinder(some)
    barrel = cylinder or bool(radii[2] - radii[1] < zs[2] - zs[1])
    strips = cloud.longest[0] if cloud.linear[0] else None
    arcs = np.histogram(np.arctan2(y, x), _ARCS, (-np.pi, np.pi))[0]
    arcs = arcs > 0.35 * np.quantile(arcs, 0.75)
    return Surface(key, rows, barrel, cylinder, radii[[0, -1]], zs[[0, -1]], arcs, strips)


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


def _frames(hits: Hits, groups: list[list[Surface]], coordinates: Coordinates, spatial: bool) -> dict[str, np.ndarray]:
    """Return what each layer measures. Strips that are as long as their layer measure no v."""
    frames = plain_frames(len(groups))
    for layer, (surface, *_) in enumerate(groups):
        if "t" in coordinates.names and hits.t is not None:
            frames["measures"][layer, coordinates.names.index("t")] = np.isfinite(hits.t[surface.rows]).mean() > _TIMED
        if spatial and coordinates.cylindrical:
            frames["measures"][layer, V] = np.ptp(surface.zs if surface.barrel else surface.radii) > 1e-2
        elif spatial and surface.strips is not None:
            frames["turn"][layer], frames["measures"][layer, V] = (
                surface.strips[:2] / np.hypot(*surface.strips[:2]),
                False,
            )
    return frames


def _with_tilts(layers: Layers, groups: list[list[Surface]], points: np.ndarray) -> Layers:
    """Where u and v explain nearly all of a layer's depth, it is a turned plane or a cone."""
    tilt = layers.tilt.copy()
    for layer, group in enumerate(groups):
        own = np.concatenate([points[surface.rows[:: len(surface.rows) // _JUDGED + 1]] for surface in group]).astype(
            float
        )
        design = np.c_[np.ones(len(own)), own[:, U] * (not layers.cylindrical), own[:, V] * layers.measures[layer, V]]
        plane = np.linalg.lstsq(design, own[:, DEPTH])[0]
        tilt[layer] = plane * ((own[:, DEPTH] - design @ plane).std() < _TILTED * own[:, DEPTH].std() - 1e-3)
    return layers._replace(tilt=tilt, projection=layers.projection * ~tilt.any(1))


def learn_layers(hits: Hits, surfaces: list[Surface], coordinates: Coordinates, projective: bool) -> Layers:
    planes = [[replace(surface, barrel=False)] for surface in surfaces]
    groups = _joined_halves(surfaces) if coordinates.cylindrical else planes
    frames = _frames(hits, groups, coordinates, projective)
    layer_of_key = {surface.key: layer for layer, group in enumerate(groups) for surface in group}
    depths = np.array([(min(s.depths[0] for s in group), max(s.depths[1] for s in group)) for group in groups])
    middle, half = depths.mean(1), np.diff(depths)[:, 0] / 2
    barrel = np.array([group[0].barrel and coordinates.cylindrical for group in groups])
    slim = abs(middle) > np.where(barrel, _SLIM, _SLIM_DISK) * half + 1
    projection = np.divide(1, middle, out=np.zeros(len(groups)), where=projective & frames["measures"][:, V] & slim)
    unbounded = np.full((len(groups), 4), np.inf)
    layers = Layers(
        cylindrical=coordinates.cylindrical,
        dimensions=len(coordinates.names),
        keys=np.array(sorted(layer_of_key), np.int64),
        key_layer=np.array([layer_of_key[key] for key in sorted(layer_of_key)], np.int64),
        barrel=barrel,
        middle=middle,
        projection=projection,
        low=-unbounded,
        high=unbounded,
        accepted_low=-unbounded,
        accepted_high=unbounded,
        **frames,
    )
    if projective:
        layers = _with_tilts(
            layers, groups, to_local(layers._replace(projection=0 * projection), coordinates, hits).points
        )
    points = to_local(layers, coordinates, hits).points
    low, high = np.empty((2, len(groups), 4))
    for layer, group in enumerate(groups):
        own = np.concatenate([points[surface.rows] for surface in group]).T.copy()
        low[layer], high[layer] = own.min(1), own.max(1)
        for axis in (T, DEPTH):
            low[layer, axis], high[layer, axis] = np.nanquantile(own[axis], [_STRAY, 1 - _STRAY])
    low[:, :DEPTH][~layers.measures], high[:, :DEPTH][~layers.measures] = -_UNMEASURED_EXTENT, _UNMEASURED_EXTENT
    if coordinates.cylindrical:
        low[:, U], high[:, U] = -np.pi, np.pi
    tolerance = (high - low) * [0.02, 0.02, 0.1, 0.25] + 1e-6 * np.maximum(abs(low), abs(high)) + 1e-9
    tolerance[:, DEPTH] += _DEPTH_TOLERANCE
    tolerance[:, V if len(coordinates.names) == 1 else T : DEPTH] += len(coordinates.names) < 3
    return layers._replace(low=low, high=high, accepted_low=low - tolerance, accepted_high=high + tolerance)
