"""Where two tracks of opposite charge meet, and the mass of their parent.

A pair starts where its circles cross or come nearest, at whichever such place the tracks are nearer in z. Their
parameters are then moved, by least squares, until the gap between them is closed.
"""

from collections.abc import Iterator

import numpy as np

from hitsieve.analysis.trajectories import DIRECTION, POSITION, Q_OVER_P, Trajectories, dot

_PAIRS_AT_ONCE = 50_000
_ROUNDS = 3
_WIDEST_GAP = 10.0  # mm: a pair that starts further apart is not fitted


def opposite_pairs(event_id: np.ndarray, charge: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the rows of the positive and the negative track of each pair within an event, in one or more batches."""
    positive, negative = np.flatnonzero(charge > 0), np.flatnonzero(charge < 0)
    negative = negative[np.argsort(event_id[negative], kind="stable")]
    first, end = (np.searchsorted(event_id[negative], event_id[positive], side) for side in ("left", "right"))
    starts = np.r_[0, np.cumsum(end - first)]
    for start in range(0, max(starts[-1], 1), _PAIRS_AT_ONCE):
        pair = np.arange(start, min(start + _PAIRS_AT_ONCE, starts[-1]))
        own = np.searchsorted(starts, pair, "right") - 1
        yield positive[own], negative[first[own] + pair - starts[own]]


@np.errstate(invalid="ignore", divide="ignore", over="ignore")
def fit_decays(
    trajectories: Trajectories, pairs: tuple[np.ndarray, np.ndarray], masses: np.ndarray
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Return which pairs come near each other, and the columns of those."""
    paths, gap = _nearest_paths(trajectories.take(pairs[0]), trajectories.take(pairs[1]))
    near = gap < _WIDEST_GAP
    measured, paths = [trajectories.take(rows[near]) for rows in pairs], paths[:, near]
    fitted = measured
    for _ in range(_ROUNDS):
        paths, (one, other) = _approach(fitted, paths)
        across = np.cross(one[:, DIRECTION], other[:, DIRECTION])
        slopes = [
            sign * dot(fitted[i].jacobian(paths[i])[:, POSITION].mT, across[:, None]) for i, sign in enumerate((1, -1))
        ]
        gains = [dot(measured[i].covariance, slopes[i][:, None]) for i in range(2)]
        miss = dot(one[:, POSITION] - other[:, POSITION], across)
        miss += sum(dot(slopes[i], measured[i].parameters - fitted[i].parameters) for i in range(2))
        force = miss / (dot(slopes[0], gains[0]) + dot(slopes[1], gains[1]))
        fitted = [
            each._replace(parameters=each.parameters - gain * force[:, None])
            for each, gain in zip(measured, gains, strict=True)
        ]
    _, states = _approach(fitted, paths)
    momenta = [state[:, DIRECTION] / abs(state[:, Q_OVER_P, None]) for state in states]
    energy = sum(np.sqrt(dot(own, own) + mass**2) for own, mass in zip(momenta, masses, strict=True))
    position, momentum = (states[0][:, POSITION] + states[1][:, POSITION]) / 2, momenta[0] + momenta[1]
    columns = dict(zip(("x", "y", "z", "px", "py", "pz"), (*position.T, *momentum.T), strict=True))
    return near, columns | {"mass": np.sqrt(energy**2 - dot(momentum, momentum)), "chi2": miss * force}


def _approach(pair: list[Trajectories], paths: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    """Step to where the tangents come nearest. Return the paths and the states there."""
    one, other = pair[0].at(paths[0]), pair[1].at(paths[1])
    gap, cosine = other[:, POSITION] - one[:, POSITION], dot(one[:, DIRECTION], other[:, DIRECTION])
    ahead, behind = dot(gap, one[:, DIRECTION]), dot(gap, other[:, DIRECTION])
    paths = paths + np.array([ahead - cosine * behind, cosine * ahead - behind]) / (1 - cosine**2)
    return paths, [pair[0].at(paths[0]), pair[1].at(paths[1])]


def _nearest_paths(one: Trajectories, other: Trajectories) -> tuple[np.ndarray, np.ndarray]:
    """Return [which track, pair] paths to the better meeting of the circles, and the gap there. x + iy is a point."""
    d0, z0, phi, eta, _ = np.stack([one.parameters.T, other.parameters.T], axis=1)
    radius = 1 / (np.array([each.rotation(each.start())[:, 2] for each in (one, other)]) * np.cosh(eta))  # signed
    left = 1j * np.exp(1j * phi)
    centre = (d0 + radius) * left
    between = centre[1] - centre[0]
    along = (abs(between) ** 2 + radius[0] ** 2 - radius[1] ** 2) / (2 * abs(between))
    aside = np.sqrt(np.maximum(radius[0] ** 2 - along**2, 0))
    meetings = centre[0] + (along + 1j * np.array([[aside], [-aside]])) * between / abs(between)  # [meeting, 1, pair]
    turned = np.angle((centre - meetings) / (radius * left))
    flat, z = centre - radius * left * np.exp(1j * turned), z0 + radius * turned * np.sinh(eta)
    gaps, paths = np.hypot(abs(flat[:, 0] - flat[:, 1]), z[:, 0] - z[:, 1]), radius * turned * np.cosh(eta)
    return np.where(gaps[0] <= gaps[1], paths[0], paths[1]), gaps.min(axis=0)
