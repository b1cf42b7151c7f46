"""The first free piece on a step, and what it measures. A hit is reported on the piece's nominal pose."""

import math

import numpy as np

from hitsieve.compiled.jit import jitted
from hitsieve.compiled.vectors import Vector, along, dot, radius
from hitsieve.simulation.pieces import Pieces
from hitsieve.simulation.readout import Passage, keep_hit, read_sensor
from hitsieve.simulation.stepping import Arc, point_on

CLEARANCE = 1e-4  # mm after a piece in which a track meets no other, so that it does not meet the same one again
_ROUND_PARTS = 8  # of a step, searched in turn, since one step may enter and leave a round piece


@jitted
def _row(poses: np.ndarray, piece: int, row: int) -> Vector:
    return poses[piece, row, 0], poses[piece, row, 1], poses[piece, row, 2]


@jitted
def _on_axes(poses: np.ndarray, piece: int, vector: Vector) -> Vector:
    return dot(vector, _row(poses, piece, 1)), dot(vector, _row(poses, piece, 2)), dot(vector, _row(poses, piece, 3))


@jitted
def _local(poses: np.ndarray, piece: int, point: Vector) -> Vector:
    return _on_axes(poses, piece, along(point, _row(poses, piece, 0), -1.0))


@jitted
def _height(shape: np.void, point: Vector) -> float:
    return (radius(point) - shape["radius"]) * shape["dz"] - point[2] * shape["dr"] if shape["round"] else point[2]


@jitted
def _inside(shape: np.void, point: Vector) -> bool:
    if shape["round"]:
        return abs((radius(point) - shape["radius"]) * shape["dr"] + point[2] * shape["dz"]) <= shape["half_length"]
    widening, along_v = shape["half_width_high"] - shape["half_width_low"], point[1] / shape["half_length"]
    return abs(along_v) <= 1 and abs(point[0]) <= shape["half_width_low"] + widening * (along_v + 1) / 2


@jitted
def _meeting(arc: Arc, shape: np.void, start: float, end: float) -> float:
    """Return the first fraction at which an arc in a piece's own frame meets it, or infinity (by the Illinois rule)."""
    parts = _ROUND_PARTS if shape["round"] else 1
    for part in range(parts):
        old, new = start + (end - start) * part / parts, start + (end - start) * (part + 1) / parts
        old_height, height = _height(shape, point_on(arc, old)), _height(shape, point_on(arc, new))
        if old_height * height > 0 or old_height == height:
            continue
        for _ in range(60):
            between = new - height * (new - old) / (height - old_height)
            miss = _height(shape, point_on(arc, between))
            old, old_height = (new, height) if miss * height < 0 else (old, old_height / 2)
            new, height = between, miss
            if abs(miss) < 1e-9:
                break
        if _inside(shape, point_on(arc, new)):
            return new
    return math.inf


@jitted
def _radii(origin: Vector, chord: Vector, end: float) -> tuple[float, float]:
    """Return the least and the greatest distance from the z axis on a chord, up to the fraction `end`."""
    nearest = -(origin[0] * chord[0] + origin[1] * chord[1]) / (chord[0] ** 2 + chord[1] ** 2 + 1e-300)
    least = radius(along(origin, chord, min(max(nearest, 0.0), end)))
    return least, max(radius(origin), radius(along(origin, chord, end)))


@jitted
def _pierces(boxes: np.ndarray, node: int, origin: Vector, chord: Vector, end: float, slack: float) -> bool:
    start = 0.0
    for axis in range(3):
        per_mm = 1 / (chord[axis] if chord[axis] else 1e-30)
        one = (boxes[node, 0, axis] - slack - origin[axis]) * per_mm
        other = (boxes[node, 1, axis] + slack - origin[axis]) * per_mm
        start, end = max(start, min(one, other)), min(end, max(one, other))
    return start <= end


@jitted(inline=False)
def first_piece(arc: Arc, pieces: Pieces, start: float, end: float) -> tuple[int, float]:
    """Return the first piece between these fractions of the arc, and its fraction; or -1 and `end`."""
    boxes, poses, chord = pieces.boxes, pieces.actual, along(along(arc.linear, arc.square, 1.0), arc.cube, 1.0)
    slack = 0.25 * math.sqrt(dot(arc.square, arc.square)) + 0.4 * math.sqrt(dot(arc.cube, arc.cube))  # off the chord
    inner, outer = _radii(arc.start, chord, end)
    found, node, first_leaf = -1, 1, len(boxes) // 2
    while start <= end:
        near = boxes[node, 0, 3] - slack <= outer and inner <= boxes[node, 1, 3] + slack
        if near and _pierces(boxes, node, arc.start, chord, end, slack):
            if node < first_leaf:
                node *= 2
                continue
            piece = pieces.leaves[node - first_leaf]
            own = Arc(
                _local(poses, piece, arc.start), _on_axes(poses, piece, arc.linear),
                _on_axes(poses, piece, arc.square), _on_axes(poses, piece, arc.cube), arc.fields,
            )  # fmt: skip
            fraction = _meeting(own, pieces.shapes[piece], start, end)
            if fraction <= end:
                found, end = piece, fraction
                inner, outer = _radii(arc.start, chord, end)
        while node & 1:
            node >>= 1
        if node == 0:
            break
        node += 1
    return found, end


@jitted(inline=False)
def cross_piece(
    pieces: Pieces, piece: int, surface: np.void, passage: Passage, hits: np.ndarray, count: int,
    rng: np.random.Generator,
) -> tuple[int, float]:  # fmt: skip
    """Append the piece's hit. Return the new count, and the path in the piece in thicknesses."""
    shape, poses = pieces.shapes[piece], pieces.nominal
    x, y, z = _local(pieces.actual, piece, passage.point)
    across, lengthwise, normal = _on_axes(pieces.actual, piece, passage.direction)
    u, v, r = x + shape["half_width_high"], y + shape["half_length"], math.hypot(x, y) + 1e-12
    if shape["round"]:
        dr, dz, outward = shape["dr"], shape["dz"], (x * across + y * lengthwise) / r
        u, v = r * math.atan2(y, x), r * dr + (z + poses[piece, 0, 2]) * dz
        across, lengthwise = (x * lengthwise - y * across) / r, outward * dr + normal * dz
        normal = outward * dz - normal * dr if dz else normal
    path = 1 / max(abs(normal), 0.01)
    if not surface["sensitive"] or path > surface["longest_path"]:
        return count, path
    path_sign = math.copysign(path, normal)
    reading = read_sensor(surface, u, v, across * path_sign, lengthwise * path_sign, rng)
    if shape["round"]:
        phi, r = (u + reading.shift_u) / r, r + reading.shift_v * shape["dr"]
        x, y, z = r * math.cos(phi), r * math.sin(phi), z + reading.shift_v * shape["dz"]
    else:
        x, y, z = x + reading.shift_u, y + reading.shift_v, 0.0
    point = along(along(_row(poses, piece, 0), _row(poses, piece, 1), x), _row(poses, piece, 2), y)
    point = along(point, _row(poses, piece, 3), z)
    return keep_hit(hits, count, surface, shape["module"], passage, point, 0.0, reading, rng), path
