"""Notice tracks that were found in other events than those that they are judged against.

Event and hit ids start at 0 in every sample, so such tracks name hits that exist, but at random. Any finder's fakes
are about as smooth as real tracks. These zigzag as much as hits drawn by chance from the same layers.
"""

import numpy as np

from hitsieve.data import Hits
from hitsieve.data.block import groups_of
from hitsieve.data.columns import Floats, Ids
from hitsieve.evaluation.matching import Match
from hitsieve.evaluation.truth import NOISE
from hitsieve.support.errors import InputError

_PURE, _FEW_PURE = 0.9, 0.2  # an event is suspect if under a fifth of its tracks are nine tenths one particle's
_OF_CHANCE, _OF_TRUTH = 0.1, 3.0  # a zigzag's detour exceeds these multiples of the medians by chance and in truth
_ENOUGH = 10  # zigzags, in suspect events with no sound one between them


class MixUpGuard:
    """Takes one `Match` after another."""

    def __init__(self) -> None:
        self._zigzags = self._judged = 0

    def check(self, match: Match) -> None:
        """A streak of suspect events that begins and ends here, with too few tracks to count, is passed over."""
        tracks, events = match.tracks, match.truth.events
        judged = events.sums(match.event_of_track[tracks.judged])
        pure = events.sums(match.event_of_track[tracks.judged & ~tracks.fake & (tracks.purity >= _PURE)])
        suspect = pure < _FEW_PURE * judged
        streak, previous = np.cumsum((judged > 0) & ~suspect), 0
        counts = (np.bincount(streak, judged * suspect)[streak] >= _ENOUGH) | (streak == 0) | (streak == streak[-1])
        for event in np.flatnonzero(suspect & counts).tolist():
            if streak[event] != previous:
                self._zigzags, self._judged, previous = 0, 0, streak[event]
            self._zigzags, self._judged = self._zigzags + _count_zigzags(match, event), self._judged + judged[event]
            if self._zigzags >= max(_ENOUGH, self._judged / 2):
                raise InputError(
                    f"in event {events.ids[event]} the tracks join hits at random, so they seem to be the tracks of "
                    "other events: give the events in which they were found, with the same hit ids"
                )
        if streak[-1] != previous:
            self._zigzags = self._judged = 0


def _count_zigzags(match: Match, event: int) -> int:
    truth, track = match.truth, groups_of(np.diff(match.fitted.offsets))
    start, stop = np.searchsorted(truth.events.of_hit, [event, event + 1])
    hits = truth.hits.take(np.arange(start, stop))
    real = (truth.owner != NOISE) & (start <= truth.hit_row) & (truth.hit_row < stop)
    judged = (match.tracks.judged & (match.event_of_track == event))[track]
    track, rows = track[judged], match.hit_row[judged] - start
    true = _detours(hits, truth.owner[real], truth.hit_row[real] - start)
    chance = _detours(hits, track, _others_on_layer(hits, rows))
    if not len(true) or not len(chance):
        return 0
    limit = max(_OF_CHANCE * np.median(chance), _OF_TRUTH * np.median(true))
    return int((_detours(hits, track, rows) > limit).sum())


def _others_on_layer(hits: Hits, rows: Ids) -> Ids:
    layers = np.stack([hits.volume_id, hits.layer_id])
    layer = np.unique(layers, axis=1, return_inverse=True)[1].ravel()
    counts = np.bincount(layer)
    drawn = np.random.default_rng(0).integers(counts[layer[rows]])
    return np.argsort(layer, kind="stable")[(counts.cumsum() - counts)[layer[rows]] + drawn]


def _detours(hits: Hits, group: Ids, rows: Ids) -> Floats:
    """Return, for each group of three or more hits, how much longer the way through them is than the straight one."""
    _, group, sizes = np.unique(group, return_inverse=True, return_counts=True)
    points, ends = np.stack([hits.x[rows], hits.y[rows], hits.z[rows]], axis=1), sizes.cumsum()

    def outward_from(origins: Floats) -> Floats:
        return points[np.lexsort((np.linalg.norm(points - origins[group], axis=1), group))]

    tips = outward_from(np.zeros((len(sizes), 3)))[ends - 1]
    way = outward_from(tips)
    walked = np.r_[0, np.linalg.norm(np.diff(way, axis=0), axis=1).cumsum()]
    straight = np.linalg.norm(way[ends - 1] - tips, axis=1)
    kept = (sizes >= 3) & (straight > 0)
    return (walked[ends - 1] - walked[ends - sizes])[kept] / straight[kept] - 1
