"""From an event's columns to each hit's layer and point. See hitsieve.hough.layers for the coordinates."""

from typing import NamedTuple

import numpy as np

from hitsieve.data import Hits
from hitsieve.hough.calling import by_address, entry, inlined, looping
from hitsieve.hough.layers import DEPTH, Coordinates, Layers, T, U, V
from hitsieve.hough.team import ALONE, Team, share
from hitsieve.support.jit import helper

UNKNOWN, ELSEWHERE, BEYOND = -1, -2, -3  # in place of a layer: why a hit is not used
_PIECES, _LEAST_PIECE = 32, 2048  # for threads, and their rows


class Measured(NamedTuple):
    points: np.ndarray  # [hit, (u, v, t, depth)]
    layer: np.ndarray  # or the reason why the hit has none
    hit_id: np.ndarray
    sizes: np.ndarray  # [hit, (u, v)]: of clusters, 0 where unknown. It has no rows if they are not used
    counts: np.ndarray  # [piece, layer]: the hits that are in use
    strays: np.ndarray  # [piece, (UNKNOWN, ELSEWHERE)]

    def take(self, rows: np.ndarray) -> "Measured":
        layer, sizes = self.layer[rows], self.sizes[rows] if len(self.sizes) else self.sizes
        counts = np.bincount(layer[layer >= 0], minlength=self.counts.shape[1])[None]
        return Measured(self.points[rows], layer, _read_only(self.hit_id[rows]), sizes, counts, self.strays[:0])


@inlined
def piece_size(measured: Measured) -> int:
    """Return how many rows each of the pieces has, but for the last."""
    return len(measured.layer) // len(measured.counts) + 1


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
def _measure_run(layers: Layers, raw: _Raw, layer: int, first: int, stop: int, measured: Measured) -> tuple:
    """Measure consecutive hits of one layer, in vector registers. Return how many are in use, and elsewhere."""
    barrel, middle, lean = layers.barrel[layer], layers.middle[layer], layers.lean[layer]
    count = elsewhere = 0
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
        count, elsewhere = count + (inside & on_surface), elsewhere + (not on_surface)
    return count, elsewhere


@looping
def _measure_piece(piece: int, member: int, layers: Layers, raw: _Raw, measured: Measured) -> None:
    first, unknown, elsewhere = piece * piece_size(measured), 0, 0
    stop = min(first + piece_size(measured), len(measured.layer))
    while first < stop:
        volume, number, end = raw.volume_id[first], raw.layer_id[first], first + 1
        while end < stop and (raw.layer_id[end] ^ number) | (raw.volume_id[end] ^ volume) == 0:
            end += 1
        layer = _layer_of(layers, volume, number)
        if layer == UNKNOWN:
            for hit in range(first, end):
                measured.layer[hit], unknown = UNKNOWN, unknown + 1
        else:
            if end == first + 1:  # compiled apart, without the vectors' set-up
                count, astray = _measure_run(layers, raw, layer, first, first + 1, measured)
            else:
                count, astray = _measure_run(layers, raw, layer, first, end, measured)
            measured.counts[piece, layer] += count
            elsewhere += astray
        first = end
    measured.strays[piece, 0], measured.strays[piece, 1] = unknown, elsewhere


@entry
def _measure(team: Team, layers: Layers, raw: _Raw, measured: Measured) -> None:
    share(team, _measure_piece, len(measured.counts), (by_address(layers), by_address(raw), by_address(measured)))


def _read_only(column: np.ndarray) -> np.ndarray:
    """Return a view that Numba types alike whether or not the column can be written to."""
    view = column.view()
    view.flags.writeable = False
    return view


def measure(layers: Layers, coordinates: Coordinates, hits: Hits, team: Team = ALONE) -> Measured:
    raw = _Raw(*map(_read_only, (*coordinates.columns(hits), hits.volume_id, hits.layer_id)))
    pieces = min(len(hits) // _LEAST_PIECE + 1, _PIECES)
    measured = Measured(
        points=np.empty((len(hits), 4), np.float32),
        layer=np.empty(len(hits), np.int16),
        hit_id=_read_only(hits.hit_id),
        sizes=coordinates.cluster_sizes(hits),
        counts=np.zeros((pieces, len(layers.middle)), np.int64),
        strays=np.empty((pieces, 2), np.int64),
    )
    _measure(team, layers, raw, measured)
    return measured
