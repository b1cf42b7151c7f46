"""Events made from a sample: some of its tracks, with single hits of the others as their noise."""

import numpy as np

from hitsieve.data import Hits
from hitsieve.hough.training.sample.merging import MergedEvents

LEAST_SIGNAL = 60  # hits of an event that are on tracks
_MOST_EVENTS, _MOST_HITS = 150, 600_000


def overlay(merged: MergedEvents, tracks: np.ndarray, size: int, share: float) -> list[np.ndarray]:
    """Return events of this size, as rows of the hits. About a `share` of them are those of the first `tracks`."""
    random, place = np.random.default_rng(size), np.full(merged.track_count + 1, -1)
    place[tracks] = np.arange(len(tracks))
    signal, others = np.flatnonzero(place[merged.track] >= 0), np.flatnonzero(place[merged.track] < 0)
    wanted = min(max(share * size, LEAST_SIGNAL), size) * len(tracks) / max(len(signal), 1)
    event, events = place[merged.track[signal]] // max(round(wanted), 1), []
    for number in range(min(event.max(initial=-1) + 1, _MOST_EVENTS, max(_MOST_HITS // size, 1))):
        own = signal[event == number]
        noise = others[random.integers(0, len(others), max(size - len(own), 0))]
        events.append(np.concatenate([own, noise]))
    return events


def as_hits(merged: MergedEvents, rows: np.ndarray, noise: np.ndarray, symmetric: bool, axes: str = "xyz") -> Hits:
    """Noise is turned about the beam where that is harmless, so that hits of one track do not meet again."""
    hits = merged.hits
    columns = {name: own[rows] for name, own in vars(hits).items() if isinstance(own, np.ndarray)}
    if symmetric:
        turn = np.exp(1j * noise * np.random.default_rng(len(rows)).uniform(0, 2 * np.pi, len(rows)))
        place = (columns[axes[0]] + 1j * columns[axes[1]]) * turn
        columns[axes[0]], columns[axes[1]] = place.real.copy(), place.imag.copy()
    return hits.changed(**columns, extras={name: column[rows] for name, column in hits.extras.items()})
