"""A detector's layers as the records that the kernels read.

A surface is a cylinder about the z axis or a plane across it. An ideal one measures wherever it is crossed. Any other
holds rings of flat modules, which stand a few mm off it: a row of a barrel, a ring of a disk, or one sensor of a plane.
"""

import itertools
import math
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hitsieve.simulation.description import Description
from hitsieve.simulation.layers import Barrel, Disk, Layers, Plane, Sensor
from hitsieve.support.errors import InputError

MAX_MODULES = 2_000_000
_SILICON_L0 = 0.2  # nuclear interaction lengths in a radiation length
MARGIN = 5.0  # mm beyond its modules at which a slanted track may cross a surface and still meet one


def record(floats: str, integers: str = "", flags: str = "") -> np.dtype:
    kinds = ((floats, np.float64), (integers, np.int64), (flags, np.bool_))
    return np.dtype([(name, kind) for names, kind in kinds for name in names.split()], align=True)


# `position` is a cylinder's radius or a plane's z; `low` and `high` bound the other of the two.
SURFACE = record(
    "position low high x0 l0 kick efficiency longest_path sigma_u sigma_v sigma_t pitch_u pitch_v thickness drift "
    "shift noise_share noise_delay",
    "volume_id layer_id first_ring end_ring first_module end_module",
    "cylinder sensitive smeared binary measures_y timed",
)
# Module k of a ring is centred on phi = -pi + (k + 1/2) 2 pi / count.
RING = record("position low high", "first_module count")
# A trapezoid about (x, y, z). u = (cos, sin, 0); v is z in a barrel and (-sin, cos, 0) elsewhere.
MODULE = record("x y z cos sin half_width_low half_width_high half_length")


class Geometry(NamedTuple):
    surfaces: np.ndarray  # planes by z, then cylinders by radius
    positions: np.ndarray  # of the surfaces, contiguous for searching
    planes: int
    rings: np.ndarray
    modules: np.ndarray
    r_max: float
    z_min: float
    z_max: float


class _Ring(NamedTuple):
    position: float
    low: float
    high: float
    modules: np.ndarray


class _Layer(NamedTuple):
    layers: Layers
    row: int  # in the table's per-layer keys
    position: float
    extent: tuple[float, float]
    rings: list[_Ring]
    volume_id: int
    layer_id: int | None


def build_geometry(description: Description) -> Geometry:
    _require_module_limit(description)
    layers = [
        *(layer for barrel in description.barrel for layer in _cylinders(barrel)),
        *(layer for disk in description.disk for layer in _disks(disk)),
        *(layer for plane in description.plane for layer in _planes(plane)),
    ]
    rings = [ring for layer in layers for ring in layer.rings]
    ring_edges = np.cumsum([0, *(len(layer.rings) for layer in layers)])
    module_edges = np.cumsum([0, *(len(ring.modules) for ring in rings)])
    surfaces = np.concatenate([_surface(layer) for layer in layers])
    surfaces["first_ring"], surfaces["end_ring"] = ring_edges[:-1], ring_edges[1:]
    surfaces["first_module"], surfaces["end_module"] = module_edges[ring_edges[:-1]], module_edges[ring_edges[1:]]
    _number_layers(surfaces)
    surfaces = surfaces[np.lexsort((surfaces["low"], surfaces["position"], surfaces["cylinder"]))]
    _require_apart(surfaces)

    cylinder = surfaces["cylinder"]
    return Geometry(
        surfaces,
        surfaces["position"].copy(),
        int((~cylinder).sum()),
        np.array([(*ring[:3], module_edges[row], len(ring.modules)) for row, ring in enumerate(rings)], RING),
        np.concatenate([np.zeros(0, MODULE), *(ring.modules for ring in rings)]),
        r_max=float(np.where(cylinder, surfaces["position"], surfaces["high"]).max()),
        z_min=float(np.where(cylinder, surfaces["low"], surfaces["position"]).min()),
        z_max=float(np.where(cylinder, surfaces["high"], surfaces["position"]).max()),
    )


def _require_module_limit(description: Description) -> None:
    count = sum(sum(barrel.staves or ()) * barrel.modules.rows for barrel in description.barrel if barrel.modules)
    count += sum(ring.count * len(disk.z) * (1 + disk.mirror) for disk in description.disk for ring in disk.rings)
    if count > MAX_MODULES:
        raise InputError(f"there are {count:,} modules, and the limit is {MAX_MODULES:,}: use fewer and larger ones")


def _columns(kind: np.dtype, count: int, **columns: object) -> np.ndarray:
    records = np.zeros(count, kind)
    for name, column in columns.items():
        records[name] = column
    return records


def _modules(radius: float, count: int, z: object, turn: float, widths: tuple[float, ...], length: float) -> np.ndarray:
    """Return a ring of modules whose u axis is `turn` ahead of their azimuth."""
    phi = -math.pi + (np.arange(count) + 0.5) * math.tau / count
    return _columns(
        MODULE, count, x=radius * np.cos(phi), y=radius * np.sin(phi), z=z, cos=np.cos(phi + turn),
        sin=np.sin(phi + turn), half_width_low=widths[0] / 2, half_width_high=widths[-1] / 2, half_length=length / 2,
    )  # fmt: skip


def _cylinders(barrel: Barrel) -> Iterator[_Layer]:
    for row, (radius, half_length) in enumerate(zip(barrel.radius, barrel.half_length, strict=True)):
        rings = []
        if barrel.modules and barrel.staves:
            (width, length), rows = barrel.modules.size, barrel.modules.rows
            centres = np.linspace(-1, 1, rows) * (half_length - length / 2) * (rows > 1)
            for z, side in zip(centres, itertools.cycle((0.5, -0.5))):
                r = radius + side * barrel.modules.stagger
                modules = _modules(r, barrel.staves[row], z, math.pi / 2 + barrel.modules.tilt, (width,), length)
                rings.append(_Ring(r, z - length / 2, z + length / 2, modules))
            half_length += 4 * MARGIN  # tracks are most slanted at a barrel's ends
        layer_id = barrel.layer_id[row] if barrel.layer_id else None
        yield _Layer(barrel, row, radius, (-half_length, half_length), rings, barrel.volume_id, layer_id)


def _disks(disk: Disk) -> Iterator[_Layer]:
    """Mirror images come first and in reverse, so that ids rise with z."""
    rows = range(len(disk.z))
    mirrored_volume = disk.volume_id if disk.mirror_volume_id is None else disk.mirror_volume_id
    sides = [(-1, rows[::-1], mirrored_volume)] * disk.mirror + [(1, rows, disk.volume_id)]
    for side, order, volume_id in sides:
        for place, row in enumerate(order):
            z, rings = side * disk.z[row], []
            for ring in disk.rings:
                heights = z + side * np.resize(ring.offsets, ring.count)
                modules = _modules(ring.radius, ring.count, heights, -math.pi / 2, ring.width, ring.length)
                outer = math.hypot(ring.radius + ring.length / 2, ring.width[1] / 2)
                rings.append(_Ring(z, ring.radius - ring.length / 2, outer, modules))
            extent = (disk.r_min[row], disk.r_max[row]) if disk.r_max else _span(rings)
            yield _Layer(disk, row, z, extent, rings, volume_id, disk.layer_id[place] if disk.layer_id else None)


def _planes(plane: Plane) -> Iterator[_Layer]:
    sensors = plane.sensors
    if plane.size:
        sensors = (Sensor(u=(-plane.size[0] / 2, plane.size[0] / 2), v=(-plane.size[1] / 2, plane.size[1] / 2)),)
    for row, (z, rotation) in enumerate(zip(plane.z, itertools.cycle(plane.rotations))):
        cos, sin, rings = math.cos(rotation), math.sin(rotation), []
        for sensor in sensors:
            u, v, half_width = sum(sensor.u) / 2, sum(sensor.v) / 2, (sensor.u[1] - sensor.u[0]) / 2
            module = _columns(
                MODULE, 1, x=u * cos - v * sin, y=u * sin + v * cos, z=z + sensor.offset, cos=cos, sin=sin,
                half_width_low=half_width, half_width_high=half_width, half_length=(sensor.v[1] - sensor.v[0]) / 2,
            )  # fmt: skip
            rings.append(_Ring(z, 0, math.hypot(max(map(abs, sensor.u)), max(map(abs, sensor.v))), module))
        yield _Layer(
            plane, row, z, _span(rings), rings, plane.volume_id, plane.layer_id[row] if plane.layer_id else None
        )


def _span(rings: list[_Ring]) -> tuple[float, float]:
    return min(ring.low for ring in rings) - MARGIN, max(ring.high for ring in rings) + MARGIN


def _surface(layer: _Layer) -> np.ndarray:
    layers, row = layer.layers, layer.row
    resolution, pitch = layers.resolution or (0, 0), layers.pitch or (0, 0)
    return _columns(
        SURFACE, 1, position=layer.position, low=layer.extent[0], high=layer.extent[1],
        cylinder=isinstance(layers, Barrel), sensitive=not layers.passive,
        volume_id=layer.volume_id, layer_id=-1 if layer.layer_id is None else layer.layer_id,
        x0=layers.x0[row], l0=layers.l0[row] if layers.l0 else _SILICON_L0 * layers.x0[row],
        shift=layers.shift, longest_path=layers.longest_path, kick=layers.kick, efficiency=layers.efficiency[row],
        smeared=layers.resolution is not None, sigma_u=resolution[0], sigma_v=resolution[1],
        timed=layers.time_resolution is not None, sigma_t=layers.time_resolution or 0,
        measures_y=not isinstance(layers, Plane) or layers.measures_y,
        pitch_u=pitch[0], pitch_v=pitch[1], thickness=layers.thickness or 0, drift=layers.drift, binary=layers.binary,
        noise_share=0 if layers.passive else layers.noise_share[row], noise_delay=layers.noise_delay or 0,
    )  # fmt: skip


def _number_layers(surfaces: np.ndarray) -> None:
    """Give a layer with no id its place in its volume."""
    counts: Counter[int] = Counter()
    taken = set()
    for row in np.flatnonzero(surfaces["sensitive"]):
        surface = surfaces[row]
        volume_id = int(surface["volume_id"])
        if surface["layer_id"] < 0:
            surface["layer_id"] = counts[volume_id]
        counts[volume_id] += 1
        if (volume_id, surface["layer_id"]) in taken:
            raise InputError(
                f"two layers have volume_id {volume_id} and layer_id {surface['layer_id']}: give each its own "
                "layer_id, or its table another volume_id or mirror_volume_id"
            )
        taken.add((volume_id, surface["layer_id"]))


def _require_apart(surfaces: np.ndarray) -> None:
    for one, other in itertools.pairwise(surfaces):
        together = one["cylinder"] == other["cylinder"] and other["position"] - one["position"] < 1e-3
        if together and other["low"] < one["high"] and one["low"] < other["high"]:
            place = f"{'radius' if one['cylinder'] else 'z'} = {one['position']:g}"
            raise InputError(f"two layers overlap at {place}: move one by at least 0.001 mm, or remove it")
