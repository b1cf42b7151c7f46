"""Group tracks into collisions by their z and time on the beam line.

The tracks are a mixture: each vertex gives a number of them, which scatter about it with their own errors and Student's
tails, over an even background of lone tracks. It starts with too many vertices, one wherever a track has none near.
Expectation maximisation moves them, and between its steps those go that the likelihood can best spare, by removal or by
merging with a neighbour. A track meets only the vertices within its reach, so the cost is about linear in tracks.
"""

from typing import NamedTuple

import numpy as np

from hitsieve.compiled.jit import jitted, kernel

TAILS = 7.0  # Student's degrees of freedom; `_density` has the power that goes with them
_REACH = 6.0  # standard deviations, beyond which a track is not a vertex's
_SEEDING = 1.5  # standard deviations: a track that is further from every seed becomes one
_NEIGHBOURS = 8  # vertices on each side in z, among which the nearest in z and time is sought
_STEPS = 2  # of expectation maximisation, between prunings
_RAMP = 2  # prunings, over which the price of a vertex rises to its full value
_LAST_STEPS = 4


class Points(NamedTuple):
    """Tracks on the beam line. A precision is one over a variance."""

    z: np.ndarray
    t: np.ndarray
    precision_z: np.ndarray
    precision_t: np.ndarray
    background: np.ndarray  # the density of lone tracks, over that of this track at its own peak


class Prices(NamedTuple):
    """The log-likelihood that a vertex must gain over none, and that two must gain over one, at a vertex a mm."""

    vertex: float
    split: float
    length: float  # mm, of the luminous region. Prices rise where vertices are rarer


class Shares(NamedTuple):
    """The chance that a track is from a vertex, for the pairs where it counts."""

    track: np.ndarray
    vertex: np.ndarray
    chance: np.ndarray


class _Mixture(NamedTuple):
    z: np.ndarray  # rising
    t: np.ndarray
    tracks: np.ndarray
    precision_z: np.ndarray
    precision_t: np.ndarray


def cluster(points: Points, prices: Prices) -> tuple[np.ndarray, np.ndarray, Shares]:
    """Return the vertices' z and t, and their shares of the tracks."""
    by_z = np.argsort(points.z, kind="stable")
    ordered = Points(*(column[by_z] for column in points))
    seeds = _seeds(ordered, np.argsort(-ordered.precision_z, kind="stable"))
    table = np.array([ordered.z[seeds], ordered.t[seeds], *np.ones((3, seeds.sum()))])
    reach = _REACH / np.sqrt(ordered.precision_z)
    totals, prunings, settled = np.zeros(len(by_z)), 0, False
    while True:
        table = table.take(np.argsort(table[0], kind="stable"), axis=1)
        mixture = _Mixture(*table)
        first, end = np.searchsorted(mixture.z, ordered.z - reach), np.searchsorted(mixture.z, ordered.z + reach)
        _maximise(ordered, mixture, first, end, _LAST_STEPS if settled else _STEPS, totals)
        if settled:
            track, vertex, chance = _shares(ordered, mixture, first, end, totals)
            return mixture.z, mixture.t, Shares(by_z[track], vertex, chance)
        prunings += 1
        rarity, ramp = max(np.log(prices.length / max(len(mixture.z), 1)), 0), min(prunings / _RAMP, 1)
        kept = _prune(
            ordered, mixture, first, end, totals, ramp * (prices.vertex + rarity), ramp * (prices.split + rarity)
        )
        table, settled = table[:, kept], bool(ramp == 1 and kept.all())


@jitted
def _density(points: Points, i: int, z: float, t: float) -> float:
    """Return track i's density at a vertex, over that at its peak."""
    in_z, in_t = (points.z[i] - z) ** 2 * points.precision_z[i], (points.t[i] - t) ** 2 * points.precision_t[i]
    return (TAILS**2 / ((TAILS + in_z) * (TAILS + in_t))) ** 4


@jitted
def _expected(points: Points, i: int, mixture: _Mixture, k: int) -> float:
    return mixture.tracks[k] * _density(points, i, mixture.z[k], mixture.t[k])


@kernel(allocates=True)
def _seeds(points: Points, best_first: np.ndarray) -> np.ndarray:
    is_seed = np.zeros(len(best_first), np.bool_)
    for i in best_first:
        alone = True
        for step in (-1, 1):
            j = i + step
            while alone and 0 <= j < len(is_seed):
                in_z = (points.z[i] - points.z[j]) ** 2 * points.precision_z[i]
                if in_z > _SEEDING**2:
                    break
                alone = not is_seed[j] or in_z + (points.t[i] - points.t[j]) ** 2 * points.precision_t[i] > _SEEDING**2
                j += step
        is_seed[i] = alone
    return is_seed


@kernel(allocates=True)
def _maximise(
    points: Points, mixture: _Mixture, first: np.ndarray, end: np.ndarray, steps: int, totals: np.ndarray
) -> None:
    """Move the vertices, and leave each track's density under the whole mixture in `totals`."""
    count = len(mixture.z)
    expected = np.zeros(count)
    for step in range(steps + 1):
        tracks, weight_z, weight_t = np.zeros(count), np.zeros(count), np.zeros(count)
        pull_z, pull_t = np.zeros(count), np.zeros(count)
        for i in range(len(totals)):
            total = points.background[i]
            for k in range(first[i], end[i]):
                expected[k] = _expected(points, i, mixture, k)
                total += expected[k]
            totals[i] = total
            for k in range(first[i], end[i] if step < steps else 0):
                chance, dz, dt = expected[k] / total, points.z[i] - mixture.z[k], points.t[i] - mixture.t[k]
                in_z = chance * (TAILS + 1) * points.precision_z[i] / (TAILS + dz**2 * points.precision_z[i])
                in_t = chance * (TAILS + 1) * points.precision_t[i] / (TAILS + dt**2 * points.precision_t[i])
                tracks[k] += chance
                weight_z[k] += in_z
                weight_t[k] += in_t
                pull_z[k] += in_z * dz
                pull_t[k] += in_t * dt
        for k in range(count if step < steps else 0):
            mixture.tracks[k] = tracks[k]
            mixture.precision_z[k], mixture.precision_t[k] = weight_z[k] + 1e-30, weight_t[k] + 1e-30
            mixture.z[k] += pull_z[k] / mixture.precision_z[k]
            mixture.t[k] += pull_t[k] / mixture.precision_t[k]


@jitted
def _nearest(mixture: _Mixture, k: int) -> int:
    """Return the vertex that is nearest to k for the errors of their typical tracks, or k if it is alone."""
    nearest, least = k, np.inf
    for j in range(max(k - _NEIGHBOURS, 0), min(k + _NEIGHBOURS + 1, len(mixture.z))):
        tracks = mixture.tracks[j] + mixture.tracks[k]
        in_z = (mixture.z[j] - mixture.z[k]) ** 2 * (mixture.precision_z[j] + mixture.precision_z[k])
        in_t = (mixture.t[j] - mixture.t[k]) ** 2 * (mixture.precision_t[j] + mixture.precision_t[k])
        if j != k and in_z + in_t < least * tracks:
            nearest, least = j, (in_z + in_t) / tracks
    return nearest


@jitted
def _between(values: np.ndarray, precision: np.ndarray, j: int, k: int) -> float:
    return (values[j] * precision[j] + values[k] * precision[k]) / (precision[j] + precision[k])


@kernel(allocates=True)
def _prune(
    points: Points,
    mixture: _Mixture,
    first: np.ndarray,
    end: np.ndarray,
    totals: np.ndarray,
    vertex_price: float,
    split_price: float,
) -> np.ndarray:
    """Merge pairs that are each other's nearest, remove vertices, and return which are left."""
    count = len(mixture.z)
    nearest, z, t = np.zeros(count, np.int64), np.zeros(count), np.zeros(count)
    worth, split_worth, kept = np.zeros(count), np.zeros(count), np.ones(count, np.bool_)
    for k in range(count):
        nearest[k], worth[k] = _nearest(mixture, k), -mixture.tracks[k]
        z[k] = _between(mixture.z, mixture.precision_z, nearest[k], k)
        t[k] = _between(mixture.t, mixture.precision_t, nearest[k], k)
    for i in range(len(totals)):
        for k in range(first[i], end[i]):
            j, rest = nearest[k], totals[i] - _expected(points, i, mixture, k)
            worth[k] += np.log(totals[i] / max(rest, points.background[i]))
            sees_both = first[i] <= j < end[i]
            if nearest[j] == k and (k < j or not sees_both):
                rest = max(rest - sees_both * _expected(points, i, mixture, j), points.background[i])
                merged = (mixture.tracks[j] + mixture.tracks[k]) * _density(points, i, z[k], t[k])
                split_worth[min(j, k)] += np.log(totals[i] / (rest + merged))
    for k in range(count):
        j = nearest[k]
        if k < j and nearest[j] == k and split_worth[k] < split_price:
            mixture.z[k], mixture.t[k] = z[k], t[k]
            mixture.tracks[k] += mixture.tracks[j]
            kept[j], worth[k] = False, np.inf
    for k in range(count):  # a vertex waits if a weaker neighbour goes, whose tracks it may gain
        j = nearest[k]
        if worth[k] < vertex_price and (j == k or (kept[j] and worth[k] <= worth[j])):
            kept[k] = False
    return kept


@kernel(allocates=True)
def _shares(
    points: Points, mixture: _Mixture, first: np.ndarray, end: np.ndarray, totals: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    room = 0
    for i in range(len(totals)):
        room += end[i] - first[i]
    track, vertex, chance, used = np.zeros(room, np.int64), np.zeros(room, np.int64), np.zeros(room), 0
    for i in range(len(totals)):
        for k in range(first[i], end[i]):
            track[used], vertex[used], chance[used] = i, k, _expected(points, i, mixture, k) / totals[i]
            used += chance[used] > 0.01
    return track[:used], vertex[:used], chance[:used]
