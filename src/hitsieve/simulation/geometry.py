"""A detector's layers as the records that the kernels read.

A surface is a cylinder about the z axis or a plane across it. An ideal one measures wherever it is crossed. Any other
holds rings of flat modules, which stand a few mm off it: a row of a barrel, a ring of a disk, or one sensor of a plane.
A surface that is neither, or whose modules lean or are misaligned, is free: a track meets its `pieces` one by one.
"""

import itertools
from collections import Counter
from typing import NamedTuple

import numpy as np

from hitsieve.simulation.description import Description
from hitsieve.simulation.layout import layers_of, surface_of
from hitsieve.simulation.pieces import Pieces, box_tree, nominal_pieces
from hitsieve.simulation.records import MODULE, PIECE, RING
from hitsieve.support.errors import InputError

MAX_MODULES = 2_000_000


class Geometry(NamedTuple):
    surfaces: np.ndarray  # planes by z, then cylinders by radius
    ordered: np.ndarray  # those that are not free
    positions: np.ndarray  # of the ordered ones, contiguous for searching
    planes: int  # among them
    rings: np.ndarray
    modules: np.ndarray
    pieces: Pieces
    r_max: float
    z_min: float
    z_max: float

    def pieces_of(self, hits: np.ndarray) -> np.ndarray:
        return self.surfaces["first_piece"][hits["surface"]] + hits["module"]


def build_geometry(description: Description) -> Geometry:
    _require_module_limit(description)
    layers = layers_of(description)
    rings = [ring for layer in layers for ring in layer.rings]
    ring_edges = np.cumsum([0, *(len(layer.rings) for layer in layers)])
    module_edges = np.cumsum([0, *(len(ring.modules) for ring in rings)])
    surfaces = np.concatenate([surface_of(layer) for layer in layers])
    surfaces["first_ring"], surfaces["end_ring"] = ring_edges[:-1], ring_edges[1:]
    surfaces["first_module"], surfaces["end_module"] = module_edges[ring_edges[:-1]], module_edges[ring_edges[1:]]
    _number_layers(surfaces)
    surfaces = surfaces[np.lexsort((surfaces["low"], surfaces["position"], surfaces["cylinder"]))]
    _require_apart(surfaces)
    counts = np.maximum(surfaces["end_module"] - surfaces["first_module"], 1)
    surfaces["first_piece"] = np.cumsum(counts) - counts

    modules = np.concatenate([np.zeros(0, MODULE), *(ring.modules for ring in rings)])
    needed = surfaces["free"].any() or surfaces["strip_length"].any() or description.faults
    shapes, poses = nominal_pieces(surfaces, modules) if needed else (np.zeros(0, PIECE), np.zeros((0, 4, 3)))
    records = np.array([(*ring[:3], module_edges[row], len(ring.modules)) for row, ring in enumerate(rings)], RING)
    return arranged(surfaces, records, modules, shapes, poses, poses)


def arranged(
    surfaces: np.ndarray, rings: np.ndarray, modules: np.ndarray, shapes: np.ndarray, nominal: np.ndarray,
    actual: np.ndarray,
) -> Geometry:  # fmt: skip
    """Add what a track needs to find the next surface, and to know that it has left them all."""
    ordered, leaves = np.flatnonzero(~surfaces["free"]), np.flatnonzero(surfaces["free"][shapes["surface"]])
    boxes = box_tree(shapes[leaves], actual[leaves])
    cylinder, position, low, high = (surfaces[name][ordered] for name in ("cylinder", "position", "low", "high"))
    root = boxes[1:2]
    return Geometry(
        surfaces,
        ordered,
        position,
        int((~cylinder).sum()),
        rings,
        modules,
        Pieces(shapes, nominal, actual, leaves, boxes),
        r_max=float(np.r_[np.where(cylinder, position, high), root[:, 1, 3]].max()),
        z_min=float(np.r_[np.where(cylinder, low, position), root[:, 0, 2]].min()),
        z_max=float(np.r_[np.where(cylinder, high, position), root[:, 1, 2]].max()),
    )


def _require_module_limit(description: Description) -> None:
    count = sum(sum(barrel.staves or ()) * barrel.modules.rows for barrel in description.barrel if barrel.modules)
    count += sum(ring.count * len(disk.z) * (1 + disk.mirror) for disk in description.disk for ring in disk.rings)
    if count > MAX_MODULES:
        raise InputError(f"there are {count:,} modules, and the limit is {MAX_MODULES:,}: use fewer and larger ones")


def _number_layers(surfaces: np.ndarray) -> None:
    """Give a layer with no id its place in its volume. Where surfaces share an id, their modules count on."""
    counts: Counter[int] = Counter()
    last: dict[tuple[int, int], np.void] = {}
    for row in np.flatnonzero(surfaces["sensitive"]):
        surface = surfaces[row]
        volume_id = int(surface["volume_id"])
        if surface["layer_id"] < 0:
            surface["layer_id"] = counts[volume_id]
        other = last.get((volume_id, surface["layer_id"]))
        last[volume_id, surface["layer_id"]] = surface
        if other is None:
            counts[volume_id] += 1
        elif surface["shared_id"] and other["shared_id"]:
            surface["first_module_id"] = other["first_module_id"] + max(other["end_module"] - other["first_module"], 1)
        else:
            raise InputError(
                f"two layers have volume_id {volume_id} and layer_id {surface['layer_id']}: give each its own "
                "layer_id, or its table another volume_id or mirror_volume_id, or both shared_id = true"
            )


def _require_apart(surfaces: np.ndarray) -> None:
    """Free surfaces may cut through others, and must only not be given twice."""
    free = surfaces[surfaces["free"]][["cylinder", "position", "low", "high", "flare", "x", "y", "turn_x", "turn_y"]]
    alike, counts = np.unique(free, return_counts=True)
    for one, other in [*itertools.pairwise(surfaces[~surfaces["free"]]), *((twin, twin) for twin in alike[counts > 1])]:
        together = one["cylinder"] == other["cylinder"] and other["position"] - one["position"] < 1e-3
        if together and other["low"] < one["high"] and one["low"] < other["high"]:
            place = f"{'radius' if one['cylinder'] else 'z'} = {one['position']:g}"
            raise InputError(f"two layers overlap at {place}: move one by at least 0.001 mm, or remove it")
