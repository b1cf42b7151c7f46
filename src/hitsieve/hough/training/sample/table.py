"""Training tracks as a table: a row for each track, a column for each layer."""

from dataclasses import dataclass, replace

import numpy as np

from hitsieve.data.angles import wrapped
from hitsieve.hough.hits.local import LocalHits
from hitsieve.hough.model.layers import UNMEASURED, Layers, U, V
from hitsieve.hough.training.sample.kinematics import Kinematics
from hitsieve.hough.training.sample.merging import MergedEvents

_MAX_BEARING = 1.2  # rad between a track's phi and its hit's; at pi/2 the track turns back


@dataclass(frozen=True)
class Sample:
    layers: Layers
    points: np.ndarray  # [hit, (u, v, t, depth)]
    cluster_sizes: np.ndarray  # [hit, (u, v)] of clusters, or no rows
    first: np.ndarray  # [track, layer]: the hit where it first crosses, or -1
    second: np.ndarray  # its next hit there, or -1
    values: dict[str, np.ndarray]  # [track], by parameter
    prompt: np.ndarray
    track: np.ndarray  # its number in the merged events
    heading: float = 1.0  # the sign of the tracks' direction in z, in a Cartesian frame

    def __len__(self) -> int:
        return len(self.first)

    def take(self, rows: np.ndarray) -> "Sample":
        values = {name: column[rows] for name, column in self.values.items()}
        own = {name: getattr(self, name)[rows] for name in ("first", "second", "prompt", "track")}
        return replace(self, values=values, **own)


def _outward(
    merged: MergedEvents, kinematics: Kinematics, rows: np.ndarray, distance: np.ndarray, phi: np.ndarray
) -> np.ndarray:
    """Return which of these hits come before their track starts to curl back."""
    track = merged.track[rows]
    astray = np.flatnonzero(abs(wrapped(phi - kinematics.values["phi"][track])) > _MAX_BEARING)
    radius = np.hypot(merged.hits.x[rows[astray]], merged.hits.y[rows[astray]])
    curling = astray[radius > 3 * abs(kinematics.values["d0"][track[astray]])]
    turn_back = np.full(merged.track_count, np.inf)
    np.minimum.at(turn_back, track[curling], distance[curling])
    outward = distance < turn_back[track]
    outward[astray] = False
    return outward


def tabulate(merged: MergedEvents, layers: Layers, local: LocalHits, kinematics: Kinematics) -> Sample:
    """Keep the tracks that have parameters and cross three layers."""
    points, layer_of_hit = local.points, local.layer
    rows = np.flatnonzero((merged.track >= 0) & (layer_of_hit >= 0))
    distance = np.zeros(len(rows))
    for column, origin in zip((merged.hits.x, merged.hits.y, merged.hits.z), kinematics.origin.T, strict=True):
        distance += (column[rows] - origin[merged.track[rows]]) ** 2
    if layers.cylindrical:
        outward = _outward(merged, kinematics, rows, distance, points[rows, U])
        rows, distance = rows[outward], distance[outward]
    place = merged.track[rows] * len(layers.middle) + layer_of_hit[rows]
    order = np.lexsort((distance, place))
    rows, place = rows[order], place[order]
    new = np.diff(place, prepend=-1) > 0
    first, second = np.full((2, merged.track_count, len(layers.middle)), -1, np.int32)
    first.flat[place[new]] = rows[new]
    again = ~new & np.roll(new, 1)
    second.flat[place[again]] = rows[again]
    for axis in np.flatnonzero(~layers.measures.all(0)):
        blank = rows[~layers.measures[layer_of_hit[rows], axis]]
        points[blank, axis] = np.random.default_rng(axis).normal(0, UNMEASURED, len(blank))
    known = np.isfinite(list(kinematics.values.values())).all(0)
    numbers = np.arange(merged.track_count)
    sample = Sample(
        layers,
        points,
        local.cluster_sizes,
        first,
        second,
        kinematics.values,
        kinematics.prompt,
        numbers,
        kinematics.heading,
    )
    return sample.take(np.flatnonzero(known & ((first >= 0).sum(1) >= 3)))


def is_symmetric(sample: Sample) -> bool:
    """Return whether prompt tracks fill all of phi, and their hits, seen from their own phi, do not depend on it."""
    sample = sample.take(np.flatnonzero(sample.prompt)[:50_000]) if sample.prompt.mean() > 0.3 else sample
    phi = sample.values["phi"]
    if np.histogram(phi, 8, (-np.pi, np.pi))[0].min() < len(phi) / 32:
        return False
    for layer in np.argsort(-(sample.first >= 0).sum(0))[:6]:
        tracks = np.flatnonzero(sample.first[:, layer] >= 0)
        points, own = sample.points[sample.first[tracks, layer]], phi[tracks]
        bend = sample.values.get("q_over_pt", sample.values.get("curvature", 0 * phi))[tracks]
        v, depth = points[:, V], points[:, -1]
        lever = bend[:, None] * np.stack([np.ones(len(own)), v, v**2, bend**2, depth], 1)
        waves = np.stack([wave(order * own) for order in (1, 2) for wave in (np.sin, np.cos)], 1)
        spreads = []
        for terms in (lever, np.hstack([lever, waves, waves * bend[:, None]])):
            residual = target = wrapped(points[:, U] - own)
            for _ in range(2):
                core = abs(residual) <= np.quantile(abs(residual), 0.8)
                residual = target - terms @ np.linalg.lstsq(terms[core], target[core])[0]
            spreads.append(np.median(abs(residual)))
        if len(tracks) > 300 and spreads[0] > 1.5 * spreads[1] + 1e-6:
            return False
    return True
