"""From a track on a surface to its hits: the modules that it meets, and what they measure."""

import math
from typing import NamedTuple

import numpy as np

from hitsieve.compiled.jit import jitted
from hitsieve.compiled.vectors import Vector, along, cross, dot, radius
from hitsieve.simulation.geometry import Geometry
from hitsieve.simulation.layout import MARGIN
from hitsieve.simulation.records import record

HIT = record("x y z t cluster_u cluster_v", "surface module particle")  # `module` counts within its surface
FARTHEST_MODULE = 100.0  # mm along the track from the surface; as far as a parabola follows a soft track


class Passage(NamedTuple):
    """A track where it crosses a surface. Nearby it is a parabola."""

    point: Vector
    direction: Vector
    curvature: Vector  # the change of direction per mm
    time: float
    speed: float  # mm/ns
    travelled: float  # mm since its birth
    surface: int
    particle: int


class Reading(NamedTuple):
    """Measured minus true position on a sensor, and the cluster's size in cells."""

    shift_u: float
    shift_v: float
    cells_u: float
    cells_v: float


@jitted
def _cluster(entry: float, leave: float, binary: bool) -> tuple[float, float]:
    """Return the centre and the size of the cells, of unit width, that a segment touches.

    Cells count by the length inside them, or all alike if they are `binary`.
    """
    low, high = min(entry, leave), max(entry, leave)
    first, last = np.floor(low), np.floor(high)
    centre = (first + last + 1) / 2
    if not binary and last > first:
        centre += (last - first) / 2 * ((high - last) - (first + 1 - low)) / (high - low)
    return centre, last - first + 1


@jitted
def read_sensor(
    surface: np.void, u: float, v: float, slope_u: float, slope_v: float, rng: np.random.Generator
) -> Reading:
    """u and v run from a corner of the sensor's cells."""
    shift_u = shift_v = cells_u = cells_v = 0.0
    if surface["thickness"] > 0:
        half = surface["thickness"] / 2
        drifted, pitch_u, pitch_v = u + surface["shift"], surface["pitch_u"], surface["pitch_v"]
        reach_u, reach_v = half * (slope_u - surface["drift"]), half * slope_v
        centre_u, cells_u = _cluster((drifted - reach_u) / pitch_u, (drifted + reach_u) / pitch_u, surface["binary"])
        centre_v, cells_v = _cluster((v - reach_v) / pitch_v, (v + reach_v) / pitch_v, surface["binary"])
        shift_u, shift_v = centre_u * pitch_u - u, centre_v * pitch_v - v
    if surface["smeared"]:
        shift_u, shift_v = surface["sigma_u"] * rng.standard_normal(), surface["sigma_v"] * rng.standard_normal()
    return Reading(shift_u, shift_v, cells_u, cells_v)


@jitted
def keep_hit(
    hits: np.ndarray, count: int, surface: np.void, module: int, passage: Passage, point: Vector, distance: float,
    reading: Reading, rng: np.random.Generator,
) -> int:  # fmt: skip
    """Write a hit, unless it is missed. Past the end of `hits`, only count it."""
    if rng.random() >= surface["efficiency"]:
        return count
    if count < len(hits):
        hit = hits[count]
        hit["x"], hit["y"], hit["z"] = point[0], point[1] if surface["measures_y"] else 0.0, point[2]
        hit["t"] = passage.time + distance / passage.speed + surface["sigma_t"] * rng.standard_normal()
        hit["cluster_u"], hit["cluster_v"] = reading.cells_u, reading.cells_v
        hit["surface"], hit["module"], hit["particle"] = passage.surface, module, passage.particle
    return count + 1


@jitted
def _cross_ideal(
    surface: np.void, passage: Passage, hits: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[int, float]:
    point, direction, r = passage.point, passage.direction, radius(passage.point) + 1e-12
    outward = (point[0] * direction[0] + point[1] * direction[1]) / r
    normal, lengthwise = (outward, direction[2]) if surface["cylinder"] else (direction[2], outward)
    path = 1 / max(abs(normal), 0.01)
    if not surface["sensitive"] or path > surface["longest_path"]:
        return count, path
    phi, around = math.atan2(point[1], point[0]), (point[0] * direction[1] - point[1] * direction[0]) / r
    path_sign = math.copysign(path, normal)
    reading = read_sensor(
        surface, r * phi, point[2] if surface["cylinder"] else r, around * path_sign, lengthwise * path_sign, rng
    )
    phi += reading.shift_u / r
    if surface["cylinder"]:
        r, z = surface["position"], point[2] + reading.shift_v
    else:
        r, z = r + reading.shift_v, surface["position"]
    point = (r * math.cos(phi), r * math.sin(phi), z)
    return keep_hit(hits, count, surface, 0, passage, point, 0.0, reading, rng), path


@jitted
def _cross_module(
    geometry: Geometry, row: int, passage: Passage, hits: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[int, float]:
    surface, module = geometry.surfaces[passage.surface], geometry.modules[row]
    centre, axis_u = (module["x"], module["y"], module["z"]), (module["cos"], module["sin"], 0.0)
    axis_v = (0.0, 0.0, 1.0) if surface["cylinder"] else (-module["sin"], module["cos"], 0.0)
    normal, offset = cross(axis_u, axis_v), along(passage.point, centre, -1.0)
    height, rate = dot(offset, normal), dot(passage.direction, normal)
    root = rate * rate - 2 * height * dot(passage.curvature, normal)
    if root < 1e-4:
        return count, 0.0
    incidence = math.copysign(math.sqrt(root), rate)
    distance = -2 * height / (rate + incidence)
    offset = along(offset, along(passage.direction, passage.curvature, distance / 2), distance)
    u, v, half_length = dot(offset, axis_u), dot(offset, axis_v), module["half_length"]
    widening = module["half_width_high"] - module["half_width_low"]
    inside = abs(v) <= half_length and abs(u) <= module["half_width_low"] + widening * (v / half_length + 1) / 2
    if not inside or not -min(passage.travelled, FARTHEST_MODULE) - 1e-6 <= distance <= FARTHEST_MODULE:
        return count, 0.0
    if not surface["sensitive"] or abs(incidence) * surface["longest_path"] < 1:
        return count, 1 / abs(incidence)
    direction = along(passage.direction, passage.curvature, distance)
    slope_u, slope_v = dot(direction, axis_u) / incidence, dot(direction, axis_v) / incidence
    reading = read_sensor(surface, u + module["half_width_high"], v + half_length, slope_u, slope_v, rng)
    point = along(along(centre, axis_u, u + reading.shift_u), axis_v, v + reading.shift_v)
    number = row - surface["first_module"]
    return keep_hit(hits, count, surface, number, passage, point, distance, reading, rng), 1 / abs(incidence)


@jitted
def cross_surface(
    geometry: Geometry, passage: Passage, hits: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[int, int, float]:
    """Append the passage's hits. Return the new count, the sensors crossed, and the path in them in thicknesses."""
    surface = geometry.surfaces[passage.surface]
    if surface["first_ring"] == surface["end_ring"]:
        count, path = _cross_ideal(surface, passage, hits, count, rng)
        return count, 1, path
    point, direction, r = passage.point, passage.direction, radius(passage.point) + 1e-12
    outward = (point[0] * direction[0] + point[1] * direction[1]) / r
    place, slope = (point[2], direction[2] / outward) if surface["cylinder"] else (r, outward / direction[2])
    slack = MARGIN * (1 + 2 * abs(slope))
    turn, sensors, path = math.atan2(point[1], point[0]) / math.tau + 0.5, 0, 0.0
    for index in range(surface["first_ring"], surface["end_ring"]):
        ring = geometry.rings[index]
        if not ring["low"] - slack <= place + slope * (ring["position"] - surface["position"]) <= ring["high"] + slack:
            continue
        nearest = min(int(turn * ring["count"]), ring["count"] - 1)
        for neighbour in range(nearest - 1, nearest - 1 + min(3, ring["count"])):
            wraps = int(neighbour < 0) - int(neighbour >= ring["count"])
            row = ring["first_module"] + neighbour + wraps * ring["count"]
            count, inside = _cross_module(geometry, row, passage, hits, count, rng)
            sensors += inside > 0
            path += inside
    return count, sensors, path
