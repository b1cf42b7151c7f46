"""From an event's columns to each hit's layer and point. See hitsieve.hough.model.layers for the coordinates."""

from typing import NamedTuple

import numpy as np

from hitsieve.compiled.jit import jitted, kernel
from hitsieve.compiled.simd import flat
from hitsieve.compiled.structs import by_address
from hitsieve.compiled.threads import SERIAL, ThreadPool, parallel_for
from hitsieve.data import Hits
from hitsieve.data.columns import read_only
from hitsieve.hough.model.layers import BEYOND, DEPTH, ELSEWHERE, UNKNOWN, UNMEASURED, Coordinates, Layers, T, U, V

_BLOCKS, _LEAST_BLOCK = 32, 2048  # for threads, and their rows


class LocalHits(NamedTuple):
    points: np.ndarray  # [hit, (u, v, t, depth)]
    layer: np.ndarray  # or the reason why the hit has none
    hit_id: np.ndarray
    cluster_sizes: np.ndarray  # [hit, (u, v)]: of clusters, 0 where unknown. It has no rows if they are not used
    counts: np.ndarray  # [block, layer]: the hits that are in use
    strays: np.ndarray  # [block, (UNKNOWN, ELSEWHERE)]

    def take(self, rows: np.ndarray) -> "LocalHits":
        layer = self.layer[rows]
        cluster_sizes = self.cluster_sizes[rows] if len(self.cluster_sizes) else self.cluster_sizes
        counts = np.bincount(layer[layer >= 0], minlength=self.counts.shape[1])[None]
        return LocalHits(self.points[rows], layer, read_only(self.hit_id[rows]), cluster_sizes, counts, self.strays[:0])


@jitted
def block_size(local: LocalHits) -> int:
    """Return how many rows each of the blocks has, but for the last."""
    return len(local.layer) // len(local.counts) + 1


class Raw(NamedTuple):
    """The columns that are measured."""

    x: np.ndarray
    y: np.ndarray
    z: np.ndarray
    t: np.ndarray
    volume_id: np.ndarray
    layer_id: np.ndarray

    @classmethod
    def of(cls, coordinates: Coordinates, hits: Hits) -> "Raw":
        return cls(*map(read_only, (*coordinates.columns(hits), hits.volume_id, hits.layer_id)))


def _arctangent_series() -> tuple[float, ...]:
    """Return arctan(x)/x on [0, 1] as a polynomial in x squared, good to 1e-8: finer than single precision."""
    series = np.polynomial.Chebyshev.interpolate(lambda square: np.arctan(square**0.5) / square**0.5, 9, (0, 1))
    return tuple(float(term) for term in series.convert(kind=np.polynomial.Polynomial).coef[::-1])


_SERIES = _arctangent_series()


@jitted
def azimuth(x: float, y: float) -> float:
    """Return atan2(y, x) without a call or a branch, so that loops over it vectorise."""
    ratio = min(abs(x), abs(y)) / max(abs(x), abs(y), 1e-30)
    square, even, odd = ratio * ratio, 0.0, 0.0
    for term in range(0, len(_SERIES), 2):  # two chains, each half as long
        odd, even = odd * (square * square) + _SERIES[term], even * (square * square) + _SERIES[term + 1]
    angle = (odd * square + even) * ratio
    angle = np.pi / 2 - angle if abs(y) > abs(x) else angle
    angle = np.pi - angle if x < 0 else angle
    return -angle if y < 0 else angle


@jitted
def layer_of(layers: Layers, volume: int, number: int) -> int:
    """Search the keys with no branch that depends on them: hits may come in any order."""
    keys, low, size = layers.keys, 0, len(layers.keys)
    while size > 1:
        half = size >> 1
        middle, size = low + half, size - half
        low += half * ((keys[middle, 0] < volume) | (keys[middle, 0] == volume) & (keys[middle, 1] <= number))
    return layers.key_layer[low] if (keys[low, 0] == volume) & (keys[low, 1] == number) else UNKNOWN


@jitted
def run_to_local(layers: Layers, raw: Raw, layer: int, first: int, stop: int, into: tuple) -> tuple:
    """Convert consecutive hits of one layer, in vector registers. Return how many are in use, and elsewhere.

    They go `into` the flat points, and the hits' layers.
    """
    barrel, middle, projection = layers.barrel[layer], layers.middle[layer], layers.projection[layer]
    count = elsewhere = 0
    low, high, (values, layer_of_hit) = layers.accepted_low[layer], layers.accepted_high[layer], into
    least, most = (low[U], low[V], low[T], low[DEPTH]), (high[U], high[V], high[T], high[DEPTH])
    has_v, has_t = layers.dimensions > V, layers.dimensions > T
    (x0, y0), (cos, sin), on_time = layers.origin, layers.turn[layer], (low[T] + high[T]) / 2
    level, by_u, by_v = layers.tilt[layer]
    measures_v, measures_t = layers.measures[layer, V], layers.measures[layer, T]
    for hit in range(first, stop):
        x, y, z, t = raw.x[hit] - x0, (raw.y[hit] - y0) * has_v, raw.z[hit], raw.t[hit] * has_t
        phi, radius = azimuth(x, y), np.sqrt(x * x + y * y)
        u, across = (phi, radius) if layers.cylindrical else (x * cos + y * sin, y * cos - x * sin)
        v, depth = (z, radius - middle) if barrel else (across, z - middle)
        depth -= level + by_u * u + by_v * v
        factor = 1 / max(1 + projection * depth, 0.1)
        v, depth = v * factor if measures_v else UNMEASURED, depth * factor
        t = (t if t == t else on_time) if measures_t else UNMEASURED
        values[4 * hit + U], values[4 * hit + V], values[4 * hit + T], values[4 * hit + DEPTH] = u, v, t, depth
        inside = (least[U] <= u) & (u <= most[U]) & (least[V] <= v) & (v <= most[V]) & (least[T] <= t) & (t <= most[T])
        on_surface = (least[DEPTH] <= depth) & (depth <= most[DEPTH])
        layer_of_hit[hit] = (layer if inside else BEYOND) if on_surface else ELSEWHERE
        count, elsewhere = count + (inside & on_surface), elsewhere + (not on_surface)
    return count, elsewhere


@jitted(inline=False, unroll=True)
def _block_to_local(block: int, thread: int, layers: Layers, raw: Raw, local: LocalHits) -> None:
    first, unknown, elsewhere = block * block_size(local), 0, 0
    stop, into = min(first + block_size(local), len(local.layer)), (flat(local.points), local.layer)
    while first < stop:
        volume, number, end = raw.volume_id[first], raw.layer_id[first], first + 1
        while end < stop and (raw.layer_id[end] ^ number) | (raw.volume_id[end] ^ volume) == 0:
            end += 1
        layer = layer_of(layers, volume, number)
        if layer < 0:
            for hit in range(first, end):
                local.layer[hit], unknown = layer, unknown + (layer == UNKNOWN)
        else:
            if end == first + 1:  # compiled apart, without the vectors' set-up
                count, astray = run_to_local(layers, raw, layer, first, first + 1, into)
            else:
                count, astray = run_to_local(layers, raw, layer, first, end, into)
            local.counts[block, layer] += count
            elsewhere += astray
        first = end
    local.strays[block, 0], local.strays[block, 1] = unknown, elsewhere


@kernel
def _to_local(threads: ThreadPool, layers: Layers, raw: Raw, local: LocalHits) -> None:
    parallel_for(threads, _block_to_local, len(local.counts), (by_address(layers), by_address(raw), by_address(local)))


def to_local(layers: Layers, coordinates: Coordinates, hits: Hits, threads: ThreadPool = SERIAL) -> LocalHits:
    blocks = min(len(hits) // _LEAST_BLOCK + 1, _BLOCKS)
    local = LocalHits(
        points=np.empty((len(hits), 4), np.float32),
        layer=np.empty(len(hits), np.int16),
        hit_id=read_only(hits.hit_id),
        cluster_sizes=coordinates.cluster_sizes(hits),
        counts=np.zeros((blocks, len(layers.middle)), np.int64),
        strays=np.empty((blocks, 2), np.int64),
    )
    _to_local(threads, layers, Raw.of(coordinates, hits), local)
    return local
