"""Layers as training found them, and a hit's coordinates on its layer.

    frame         u     v                           depth
    cylindrical   phi   z on a barrel, r on a disk  r on a barrel, z on a disk
    Cartesian     x     y                           z

The depth is counted from the layer's middle. Modules are staggered by far more than their resolution, so v is
projected on to that middle along the line to the origin; the track model learns what remains.
t is the time less light's from the origin.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from hitsieve.compiled.jit import jitted
from hitsieve.data import Hits
from hitsieve.data.angles import wrapped
from hitsieve.data.hits import CLUSTER_COLUMNS
from hitsieve.data.units import LIGHT_SPEED
from hitsieve.hough.model.cluster_sizes import MAX_SIZE
from hitsieve.support.errors import InputError

U, V, T, DEPTH = range(4)  # the columns of a point
UNMEASURED = 0.01  # its standard deviation too, so that it adds to a chi2 what a measured one would
UNKNOWN, ELSEWHERE, BEYOND = -1, -2, -3  # in place of a layer: why a hit is not used

jitted(wrapped)  # for the finder's kernels


class Layers(NamedTuple):
    """Where each layer lies. Several (volume_id, layer_id) keys can share a layer, as two halves of a disk do."""

    cylindrical: bool
    dimensions: int  # measured coordinates, 1 to 3
    keys: np.ndarray  # [key, (volume_id, layer_id)], sorted
    key_layer: np.ndarray  # or BEYOND, for one that is not searched
    barrel: np.ndarray
    middle: np.ndarray  # mm
    projection: np.ndarray  # 1/mm: 1/middle, or 0 where v is not projected
    low: np.ndarray  # [layer, (u, v, t, depth)]: the extent that training saw
    high: np.ndarray
    accepted_low: np.ndarray  # the same with a tolerance
    accepted_high: np.ndarray
    origin: np.ndarray  # (x, y) of the beam, from which phi and r count
    turn: np.ndarray  # [layer, (cos, sin)] of the angle from x to u, where strips lie askew in a Cartesian frame
    tilt: np.ndarray  # [layer, (1, u, v)]: the depth of a turned plane or a cone, from which its hits' depths count
    measures: np.ndarray  # [layer, (u, v, t)]. A coordinate that is not measured is always UNMEASURED


def plain_frames(layers: int) -> dict[str, np.ndarray]:
    """Return the last fields of Layers, for a centred beam and layers that measure all coordinates."""
    return {
        "origin": np.zeros(2),
        "turn": np.tile([1.0, 0.0], (layers, 1)),
        "tilt": np.zeros((layers, 3)),
        "measures": np.ones((layers, 3), bool),
    }


def only_searching(layers: Layers, kept: np.ndarray) -> Layers:
    """Return the layers under this mask. The keys of the others stay known."""
    number = np.where(kept, kept.cumsum() - 1, BEYOND)
    by_layer = set(Layers._fields) - {"cylindrical", "dimensions", "keys", "key_layer", "origin"}
    key_layer = np.where(layers.key_layer < 0, BEYOND, number[layers.key_layer.clip(0)])
    return layers._replace(key_layer=key_layer, **{name: getattr(layers, name)[kept] for name in by_layer})


def without_time(layers: Layers) -> Layers:
    low, high = layers.accepted_low.copy(), layers.accepted_high.copy()
    low[:, T], high[:, T] = -1, 1
    return layers._replace(dimensions=T, accepted_low=low, accepted_high=high)


@dataclass(frozen=True)
class Coordinates:
    """Which columns of the hits are measured. In a cylindrical frame the first two are always x and y."""

    names: tuple[str, ...]
    cylindrical: bool
    sized: bool = field(default=False, repr=False)  # whether cluster sizes were learned too

    def columns(self, hits: Hits) -> tuple[np.ndarray, ...]:
        """Return the x, y, z and t that are measured. Another column stands in for one that is not."""
        first, second, third = [_column(hits, name) for name in self.names] + [hits.z] * (3 - len(self.names))
        return first, second, hits.z, third

    def cluster_sizes(self, hits: Hits) -> np.ndarray:
        """Return [hit, (u, v)], with no rows unless both the model and the event have sizes."""
        known = [name in hits.extras for name in CLUSTER_COLUMNS]
        sizes = np.zeros((len(hits) * (self.sized and any(known)), 2), np.uint8)
        for axis in np.flatnonzero(known) if len(sizes) else ():
            sizes[:, axis] = hits.extras[CLUSTER_COLUMNS[axis]].round().clip(0, MAX_SIZE)
        return sizes


def _column(hits: Hits, name: str) -> np.ndarray:
    if name in ("x", "y", "z"):
        return getattr(hits, name)
    if name == "t" and hits.t is not None:
        return hits.t - np.sqrt(hits.x**2 + hits.y**2 + hits.z**2) / LIGHT_SPEED
    if name in hits.extras:
        return hits.extras[name]
    remedy = "train a model without time (--no-time)" if name == "t" else "train a model without it"
    raise InputError(f"event {hits.event_id} has no column '{name}', which the model needs: add it, or {remedy}")


@jitted
def half_window(layers: Layers, layer: int, sigmas: float, slope: float) -> float:
    """Return how far from a prediction for the layer's middle a hit can lie, at any depth."""
    return sigmas + abs(slope) * max(layers.high[layer, DEPTH], -layers.low[layer, DEPTH])
