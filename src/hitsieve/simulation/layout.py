"""From the tables of layers to single layers, and their rings of modules."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hitsieve.simulation.description import Description
from hitsieve.simulation.layers import Barrel, Cone, Disk, Layers, Mirrored, Plane, Sensor
from hitsieve.simulation.records import MODULE, SURFACE, filled

MARGIN = 5.0  # mm beyond its modules at which a slanted track may cross a surface and still meet one
_ENDLESS = 1e7  # mm: a strip that is longer than any layer
_SILICON_L0 = 0.2  # nuclear interaction lengths in a radiation length


class _Ring(NamedTuple):
    position: float
    low: float
    high: float
    modules: np.ndarray


class Layer(NamedTuple):
    layers: Layers
    row: int  # in the table's per-layer keys
    position: float
    extent: tuple[float, float]
    rings: list[_Ring]
    volume_id: int
    layer_id: int | None
    flare: float = 0.0


def layers_of(description: Description) -> list[Layer]:
    return [
        *(layer for barrel in description.barrel for layer in _cylinders(barrel)),
        *(layer for disk in description.disk for layer in _disks(disk)),
        *(layer for plane in description.plane for layer in _planes(plane)),
        *(layer for cone in description.cone for layer in _cones(cone)),
    ]


def _modules(radius: float, count: int, z: object, turn: float, widths: tuple[float, ...], length: float) -> np.ndarray:
    """Return a ring of modules whose u axis is `turn` ahead of their azimuth."""
    phi = -math.pi + (np.arange(count) + 0.5) * math.tau / count
    return filled(
        MODULE, count, x=radius * np.cos(phi), y=radius * np.sin(phi), z=z, cos=np.cos(phi + turn),
        sin=np.sin(phi + turn), half_width_low=widths[0] / 2, half_width_high=widths[-1] / 2, half_length=length / 2,
    )  # fmt: skip


def _cylinders(barrel: Barrel) -> Iterator[Layer]:
    for row, (radius, half_length) in enumerate(zip(barrel.radius, barrel.half_length, strict=True)):
        rings = []
        if barrel.modules and barrel.staves:
            (width, length), rows = barrel.modules.size, barrel.modules.rows
            centres = np.linspace(-1, 1, rows) * (half_length - length / 2) * (rows > 1)
            for z, side in zip(centres, itertools.cycle((0.5, -0.5))):
                r = radius + side * barrel.modules.stagger
                modules = _modules(r, barrel.staves[row], z, math.pi / 2 + barrel.modules.tilt, (width,), length)
                modules["lean"] = barrel.lean[row] * np.sign(z) * (abs(z) > barrel.lean_beyond[row] + 1e-9)
                rings.append(_Ring(r, z - length / 2, z + length / 2, modules))
            half_length += 4 * MARGIN  # tracks are most slanted at a barrel's ends
        layer_id = barrel.layer_id[row] if barrel.layer_id else None
        yield Layer(barrel, row, radius, (-half_length, half_length), rings, barrel.volume_id, layer_id)


def _sides(table: Mirrored) -> Iterator[tuple[int, int, int, int | None]]:
    """Yield each layer's side, row and ids. Mirror images come first and in reverse, so that ids rise with z."""
    rows = range(len(table.positions))
    mirrored_volume = table.volume_id if table.mirror_volume_id is None else table.mirror_volume_id
    for side, order, volume_id in [(-1, rows[::-1], mirrored_volume)] * table.mirror + [(1, rows, table.volume_id)]:
        for place, row in enumerate(order):
            yield side, row, volume_id, table.layer_id[row if table.shared_id else place] if table.layer_id else None


def _disks(disk: Disk) -> Iterator[Layer]:
    for side, row, volume_id, layer_id in _sides(disk):
        z, rings = side * disk.z[row], []
        for ring in disk.rings:
            heights = z + side * np.resize(ring.offsets, ring.count)
            modules = _modules(ring.radius, ring.count, heights, -math.pi / 2, ring.width, ring.length)
            modules["lean"] = ring.lean * math.copysign(1, z)
            outer = math.hypot(ring.radius + ring.length / 2, ring.width[1] / 2)
            rings.append(_Ring(z, ring.radius - ring.length / 2, outer, modules))
        extent = (disk.r_min[row], disk.r_max[row]) if disk.r_max else _span(rings)
        yield Layer(disk, row, z, extent, rings, volume_id, layer_id)


def _cones(cone: Cone) -> Iterator[Layer]:
    for side, row, volume_id, layer_id in _sides(cone):
        start, end = side * cone.z_from[row], side * cone.z_to[row]
        radius, flare = (cone.r_from[row] + cone.r_to[row]) / 2, (cone.r_to[row] - cone.r_from[row]) / (end - start)
        yield Layer(cone, row, radius, (min(start, end), max(start, end)), [], volume_id, layer_id, flare)


def _planes(plane: Plane) -> Iterator[Layer]:
    sensors = plane.sensors
    if plane.size:
        sensors = (Sensor(u=(-plane.size[0] / 2, plane.size[0] / 2), v=(-plane.size[1] / 2, plane.size[1] / 2)),)
    for row, (z, rotation) in enumerate(zip(plane.z, itertools.cycle(plane.rotations))):
        cos, sin, rings = math.cos(rotation), math.sin(rotation), []
        for sensor in sensors:
            u, v, half_width = sum(sensor.u) / 2, sum(sensor.v) / 2, (sensor.u[1] - sensor.u[0]) / 2
            module = filled(
                MODULE, 1, x=u * cos - v * sin, y=u * sin + v * cos, z=z + sensor.offset, cos=cos, sin=sin,
                half_width_low=half_width, half_width_high=half_width, half_length=(sensor.v[1] - sensor.v[0]) / 2,
            )  # fmt: skip
            rings.append(_Ring(z, 0, math.hypot(max(map(abs, sensor.u)), max(map(abs, sensor.v))), module))
        yield Layer(
            plane, row, z, _span(rings), rings, plane.volume_id, plane.layer_id[row] if plane.layer_id else None
        )


def _span(rings: list[_Ring]) -> tuple[float, float]:
    return min(ring.low for ring in rings) - MARGIN, max(ring.high for ring in rings) + MARGIN


def surface_of(layer: Layer) -> np.ndarray:
    layers, row = layer.layers, layer.row
    resolution, pitch = layers.resolution or (0, 0), layers.pitch or (0, 0)
    pose = {name: getattr(layers, name)[row] for name in ("x", "y", "turn_x", "turn_y") if isinstance(layers, Plane)}
    leans = any(ring.modules["lean"].any() for ring in layer.rings)
    strip_length = layers.strip_length[row] if layers.strip_length else 0
    sigma_strip, resolution = (resolution[0], (0, 0)) if strip_length else (0, resolution)
    return filled(
        SURFACE, 1, position=layer.position, low=layer.extent[0], high=layer.extent[1],
        cylinder=isinstance(layers, Barrel | Cone), sensitive=not layers.passive,
        volume_id=layer.volume_id, layer_id=-1 if layer.layer_id is None else layer.layer_id,
        x0=layers.x0[row], l0=layers.l0[row] if layers.l0 else _SILICON_L0 * layers.x0[row],
        shift=layers.shift, longest_path=layers.longest_path, kick=layers.kick, efficiency=layers.efficiency[row],
        smeared=layers.resolution is not None, sigma_u=resolution[0], sigma_v=resolution[1],
        timed=layers.time_resolution is not None, sigma_t=layers.time_resolution or 0,
        measures_y=not isinstance(layers, Plane) or layers.measures_y,
        pitch_u=pitch[0], pitch_v=pitch[1], thickness=layers.thickness or 0, drift=layers.drift, binary=layers.binary,
        noise_share=0 if layers.passive else layers.noise_share[row], noise_delay=layers.noise_delay or 0,
        free=leans or any(pose.values()) or isinstance(layers, Cone), flare=layer.flare, **pose,
        strip_length=min(strip_length, _ENDLESS), stereo=layers.stereo[row % len(layers.stereo)],
        sigma_strip=sigma_strip, shared_id=layers.shared_id,
        late_share=layers.late.share if layers.late else 0, late_delay=layers.late.mean if layers.late else 0,
    )  # fmt: skip
