"""Tracks with a hit on every plane, followed from each plane to the next before any is aligned."""

import numpy as np
from scipy.spatial import KDTree

from hitsieve.support.errors import InputError
from hitsieve.telescope.correlation import Prediction, as_complex, correlate
from hitsieve.telescope.recording import FEWEST_TRACKS, Plane, Recording, too_few

_GATE = 8.0  # widths of a peak's core, so that the tails of scattering are kept
_MOST_CHAINS = 500_000  # while they are still ambiguous
_CHOICES = 3  # rounds in which chains take their hits
_TAILS = 4.0


def turn_between(before: np.ndarray, after: np.ndarray) -> float:
    """Return the angle that best turns these places, as x + iy, into those."""
    return float(np.angle(np.vdot(before - before.mean(), after - after.mean())))


def _guesses(planes: list[Plane], places: list[np.ndarray], z: float) -> list[np.ndarray]:
    """Tracks either go on along the beam, or as the last two planes show. Which tells more depends on their slopes."""
    last = as_complex(places[-1])
    if len(places) < 2 or planes[-1].z == planes[-2].z:
        return [last]
    before, lever = as_complex(places[-2]), (z - planes[-1].z) / (planes[-1].z - planes[-2].z)
    return [last, last + lever * (last - before * np.exp(1j * turn_between(before, last)))]


def _within_gate(
    expected: np.ndarray, event: np.ndarray, prediction: Prediction, plane: Plane
) -> tuple[np.ndarray, bool]:
    """Return records of a chain `i`, a hit `j` of its event, and their distance `v` in standard deviations.

    Also return whether there were so many that the last chains are left out.
    """
    chains, hits = (
        np.c_[places @ prediction.whitening, 2 * _GATE * own]
        for places, own in ((expected, event), (plane.points[:, :2], plane.event))
    )
    tree, step = KDTree(hits), len(chains) // 2_000 + 1
    counts = step * tree.query_ball_point(chains[::step], _GATE, return_length=True)
    taken = step * (int(np.searchsorted(counts.cumsum(), _MOST_CHAINS)) + 1)
    pairs = KDTree(chains[:taken]).sparse_distance_matrix(tree, _GATE, output_type="ndarray")
    return pairs[np.argsort(pairs["i"], kind="stable")], taken < len(chains)


def _unambiguous(chains: np.ndarray, cost: np.ndarray) -> np.ndarray:
    """Keep each chain that is the best one of all its hits, and then choose again among the hits that are left."""
    chains, kept = chains[np.argsort(cost, kind="stable")], []
    for _ in range(_CHOICES):
        firsts = np.concatenate([np.unique(column, return_index=True)[1] for column in chains.T])
        kept.append(chains[np.bincount(firsts, minlength=len(chains)) == chains.shape[1]])
        taken = [np.isin(column, used) for column, used in zip(chains.T, kept[-1].T, strict=True)]
        chains = chains[~np.any(taken, 0)]
    return np.concatenate(kept)


def chains_of(recording: Recording) -> np.ndarray:
    """Return [track, plane]: a row of each plane's hits."""
    planes, crowded = recording.planes, False
    chains, cost = np.arange(len(planes[0].points))[:, None], np.zeros(len(planes[0].points))
    for number, plane in enumerate(planes[1:], 1):
        places = [planes[each].points[chains[:, each], :2] for each in range(number)[-3:]]
        features, event = np.column_stack([np.ones(len(chains)), *places]), planes[0].event[chains[:, 0]]
        prediction = correlate(features, event, _guesses(planes[:number], places, plane.z), plane)
        if prediction is None:
            raise InputError(
                f"the planes {planes[number - 1].name} and {plane.name} show no correlation in {recording.events:,} "
                "events: check that their event_id is in step and that straight tracks of one beam cross both, and "
                f"leave a broken plane out with --layers. If tracks are rare, try {10 * recording.events:,} events"
            )
        pairs, cut_short = _within_gate(features @ prediction.coefficients, event, prediction, plane)
        chains, cost = np.c_[chains[pairs["i"]], pairs["j"]], cost[pairs["i"]] + np.log1p(pairs["v"] ** 2 / _TAILS)
        crowded |= cut_short
        if number == len(planes) - 1:
            chains = _unambiguous(chains, cost)
        if crowded and len(np.unique(chains[:, 0])) < FEWEST_TRACKS:
            raise InputError(
                "the events are too crowded to tell straight tracks from chance: give emptier ones, or simulate"
            )
        if len(chains) < FEWEST_TRACKS:
            raise too_few(recording.events, len(chains))
    return chains
