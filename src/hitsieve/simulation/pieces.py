"""Modules and ideal surfaces in any place and at any angle, and a tree of boxes in which a track finds them.

A pose is four rows: a centre, and the axes u, v and normal. Those of a round piece start as x, y and z.
"""

from typing import NamedTuple

import numpy as np

from hitsieve.simulation.records import PIECE, filled

_PADDING = 1e-3  # mm around a box, against rounding


class Pieces(NamedTuple):
    shapes: np.ndarray  # PIECE records of every surface, or none if no part of the detector needs them
    nominal: np.ndarray  # the poses in which hits are reported
    actual: np.ndarray  # those in which tracks meet the pieces
    leaves: np.ndarray  # the pieces of free surfaces
    boxes: np.ndarray  # [node, low or high, x y z r]. Node n has the children 2n and 2n + 1; the last half are leaves


def nominal_pieces(surfaces: np.ndarray, modules: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the shapes and poses of all pieces, surface by surface."""
    counts = np.maximum(surfaces["end_module"] - surfaces["first_module"], 1)
    owner = np.repeat(np.arange(len(surfaces)), counts)
    number = np.arange(len(owner)) - surfaces["first_piece"][owner]
    ideal = surfaces["end_module"] == surfaces["first_module"]
    shapes = filled(PIECE, len(owner), surface=owner, module=number, round=ideal[owner])
    poses = np.zeros((len(owner), 4, 3))

    surface, rows = surfaces[ideal], shapes["round"]
    cylinder, middle = surface["cylinder"], (surface["low"] + surface["high"]) / 2
    slant = np.hypot(1, surface["flare"])
    shapes["radius"][rows] = np.where(cylinder, surface["position"], middle)
    shapes["dr"][rows], shapes["dz"][rows] = np.where(cylinder, surface["flare"] / slant, 1), cylinder / slant
    shapes["half_length"][rows] = (surface["high"] - middle) * slant
    poses[rows, 0, 2], poses[rows, 1:] = np.where(cylinder, middle, surface["position"]), np.eye(3)

    rows = ~rows
    module = modules[surfaces["first_module"][owner[rows]] + number[rows]]
    for name in ("half_width_low", "half_width_high", "half_length"):
        shapes[name][rows] = module[name]
    u, lean = np.c_[module["cos"], module["sin"], np.zeros(len(module))], module["lean"][:, None]
    v = np.where(surfaces["cylinder"][owner[rows], None], (0, 0, 1), np.cross((0, 0, 1), u))
    v = np.cos(lean) * v - np.sin(lean) * np.cross(u, v)
    poses[rows] = np.stack([np.c_[module["x"], module["y"], module["z"]], u, v, np.cross(u, v)], axis=1)

    zero = np.zeros(len(surfaces))
    turns = rotations(np.c_[zero, surfaces["turn_y"], zero]) @ rotations(np.c_[surfaces["turn_x"], zero, zero])
    pivots = np.c_[zero, zero, np.where(surfaces["cylinder"], 0, surfaces["position"])]
    return shapes, moved(poses, pivots[owner], turns[owner], np.c_[surfaces["x"], surfaces["y"], zero][owner])


def rotations(vectors: np.ndarray) -> np.ndarray:
    """Return the matrices that turn about each vector by its length (Rodrigues)."""
    angle, cross = np.linalg.norm(vectors, axis=1)[:, None, None], np.cross(np.eye(3), vectors[:, None])
    return np.eye(3) + np.sinc(angle / np.pi) * cross + np.sinc(angle / (2 * np.pi)) ** 2 / 2 * cross @ cross


def moved(poses: np.ndarray, pivots: np.ndarray, turns: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    poses = poses.copy()
    poses[:, 0] -= pivots
    poses = poses @ turns.transpose(0, 2, 1)
    poses[:, 0] += pivots + shifts
    return poses


def coordinates(shapes: np.ndarray, poses: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return u and v of points on their pieces. On a round one, u is the azimuth."""
    x, y, z = np.einsum("nij,nj->in", poses[:, 1:], points - poses[:, 0])
    along = (np.hypot(x, y) - shapes["radius"]) * shapes["dr"] + z * shapes["dz"]
    return np.where(shapes["round"], np.arctan2(y, x), x), np.where(shapes["round"], along, y)


def points_at(shapes: np.ndarray, poses: np.ndarray, u: np.ndarray, v: np.ndarray) -> np.ndarray:
    """The inverse of `coordinates`."""
    r = shapes["radius"] + v * shapes["dr"]
    local = np.where(shapes["round"], [r * np.cos(u), r * np.sin(u), v * shapes["dz"]], [u, v, 0 * u])
    return poses[:, 0] + np.einsum("nij,in->nj", poses[:, 1:], local)


def box_tree(shapes: np.ndarray, poses: np.ndarray) -> np.ndarray:
    """Return a binary tree over these pieces. They come ring by ring, so neighbours in the list are near each other."""
    if not len(shapes):
        return np.zeros((0, 2, 4))
    centre, (u, v, normal) = poses[:, 0], abs(poses[:, 1:]).transpose(1, 0, 2)
    half_width, half_length = np.maximum(shapes["half_width_low"], shapes["half_width_high"]), shapes["half_length"]
    spread, height = abs(shapes["dr"]) * half_length, shapes["dz"] * half_length
    outer, tip, off_axis = shapes["radius"] + spread, np.hypot(*normal.T[:2]), np.hypot(*centre.T[:2])
    flat = half_width[:, None] * u + half_length[:, None] * v
    half = np.where(shapes["round"][:, None], outer[:, None] * np.hypot(u, v) + height[:, None] * normal, flat)
    half_r = np.where(shapes["round"], spread + off_axis + tip * (height + tip * outer), np.hypot(*flat.T[:2]))
    middle, half = np.c_[centre, np.where(shapes["round"], shapes["radius"], off_axis)], np.c_[half, half_r] + _PADDING

    width = 1 << (len(shapes) - 1).bit_length()
    boxes = np.tile([[np.inf], [-np.inf]], (2 * width, 1, 4))
    boxes[width : width + len(shapes)] = np.stack([middle - half, middle + half], axis=1)
    while width > 1:
        pairs = boxes[width : 2 * width].reshape(-1, 2, 2, 4)
        boxes[width // 2 : width] = np.stack([pairs[:, :, 0].min(axis=1), pairs[:, :, 1].max(axis=1)], axis=1)
        width //= 2
    return boxes
