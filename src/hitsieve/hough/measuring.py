"""From an event's columns to each hit's layer and point. See hitsieve.hough.layers for the coordinates."""

from typing import NamedTuple

import numpy as np

from hitsieve.data import Hits
from hitsieve.hough.calling import entry, inlined
from hitsieve.hough.layers import DEPTH, Coordinates, Layers, T, U, V
from hitsieve.support.jit import helper
from hitsieve.support.team import ALONE, Team

UNKNOWN, ELSEWHERE, BEYOND = -1, -2, -3  # in place of a layer: why a hit is not used


class Measured(NamedTuple):
    points: np.ndarray  # [hit, (u, v, t, depth)]
    layer: np.ndarray  # or the reason why the hit has none
    hit_id: np.ndarray
    sizes: np.ndarray  # [hit, (u, v)]: of clusters, 0 where unknown. It has no rows if they are not used
    counts: np.ndarray  # [layer]: the hits that are in use

    def take(self, rows: np.ndarray) -> "Measured":
        layer, sizes = self.layer[rows], self.sizes[rows] if len(self.sizes) else self.sizes
        counts = np.bincount(layer[layer >= 0], minlength=len(self.counts))
        return Measured(self.points[rows], layer, _read_only(self.hit_id[rows]), sizes, counts)


class _Raw(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    z: np.ndarray
    t: np.ndarray
    volume_id: np.ndarray
    layer_id: np.ndarray


def _arctangent_series() -> tuple[float, ...]:
    """Return arctan(x)/x on [0, 1] as a polynomial in x squared, good to 1e-8: finer than single precision."""
    series = np.polynomial.Chebyshev.interpolate(lambda square: np.arctan(square**0.5) / square**0.5, 9, (0, 1))
    return tuple(float(term) for term in series.convert(kind=np.polynomial.Polynomial).coef[::-1])


_SERIES = _arctangent_series()


@helper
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


@inlined
def _layer_of(layers: Layers, volume: int, number: int) -> int:
    """Search the keys with no branch that depends on them: hits may come in any order."""
    keys, low, size = layers.keys, 0, len(layers.keys)
    while size > 1:
        half = size >> 1
        middle, size = low + half, size - half
        low += half * ((keys[middle, 0] < volume) | (keys[middle, 0] == volume) & (keys[middle, 1] <= number))
    return layers.key_layer[low] if (keys[low, 0] == volume) & (keys[low, 1] == number) else UNKNOWN


@inlined
def _measure_run(layers: Layers, raw: _Raw, layer: int, first: int, stop: int, measured: Measured) -> int:
    """Measure consecutive hits of one layer, in vector registers. Return how many of them are in use."""
    barrel, middle, lean, count = layers.barrel[layer], layers.middle[layer], layers.lean[layer], 0
    low, high, flat = layers.accepted_low[layer], layers.accepted_high[layer], measured.points[0]
    least, most = (low[U], low[V], low[T], low[DEPTH]), (high[U], high[V], high[T], high[DEPTH])
    has_v, has_t = layers.dimensions > V, layers.dimensions > T
    for hit in range(first, stop):
        x, y, z, t = raw.x[hit], raw.y[hit] * has_v, raw.z[hit], raw.t[hit] * has_t
        phi, radius = azimuth(x, y), np.sqrt(x * x + y * y)
        u, across = (phi, radius) if layers.cylindrical else (x, y)
        v, depth = (z, radius - middle) if barrel else (across, z - middle)
        projection = 1 / max(1 + lean * depth, 0.1)
        v, depth = v * projection, depth * projection
        flat[4 * hit + U], flat[4 * hit + V], flat[4 * hit + T], flat[4 * hit + DEPTH] = u, v, t, depth
        inside = (least[U] <= u) & (u <= most[U]) & (least[V] <= v) & (v <= most[V]) & (least[T] <= t) & (t <= most[T])
        on_surface = (least[DEPTH] <= depth) & (depth <= most[DEPTH])
        measured.layer[hit] = (layer if inside else BEYOND) if on_surface else ELSEWHERE
        count += inside & on_surface
    return count


@entry
def _measure(layers: Layers, raw: _Raw, first: int, stop: int, measured: Measured) -> None:
    while first < stop:
        volume, number, end = raw.volume_id[first], raw.layer_id[first], first + 1
        while end < stop and (raw.layer_id[end] ^ number) | (raw.volume_id[end] ^ volume) == 0:
            end += 1
        layer = _layer_of(layers, volume, number)
        if layer == UNKNOWN:
            for hit in range(first, end):
                measured.layer[hit] = UNKNOWN
        elif end == first + 1:  # compiled apart, without the vectors' set-up
            measured.counts[layer] += _measure_run(layers, raw, layer, first, first + 1, measured)
        else:
            measured.counts[layer] += _measure_run(layers, raw, layer, first, end, measured)
        first = end


def _read_only(column: np.ndarray) -> np.ndarray:
    """Return a view that Numba types alike whether or not the column can be written to."""
    view = column.view()
    view.flags.writeable = False
    return view


def measure(layers: Layers, coordinates: Coordinates, hits: Hits, team: Team = ALONE) -> Measured:
    raw = _Raw(*map(_read_only, (*coordinates.columns(hits), hits.volume_id, hits.layer_id)))
    columns = np.empty((len(hits), 4), np.float32), np.empty(len(hits), np.int16), _read_only(hits.hit_id)
    sizes = coordinates.cluster_sizes(hits)

    def part(first: int, stop: int) -> np.ndarray:
        counts = np.zeros(len(layers.middle), np.int64)
        _measure(layers, raw, first, stop, Measured(*columns, sizes, counts))
        return counts

    edges = [len(hits) * piece // team.size for piece in range(team.size + 1)]
    return Measured(*columns, sizes, np.sum(team.between(edges, part), 0))
