"""Match tracks to the particles of their event. Only labelled hits count, on both sides of a match.

A track is *real* if over half of its hits are one particle's, and *matched* if it also holds over half of that
particle's hits. Under LHCb's rules both need 70% of the track's hits, and no more.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hitsieve.data import Event, Hits, Tracks
from hitsieve.data.block import groups_of, places_in_groups, rows_in_groups
from hitsieve.data.columns import Floats, Ids, rows_of
from hitsieve.evaluation.truth import NOISE, Mask, Truth, truth_of
from hitsieve.support.errors import InputError

LHCB_PURITY = 0.7


class TrackResults(NamedTuple):
    """A row per track. Its particle is the one that made most of its hits."""

    particle_id: Ids  # 0 if that is noise
    particle_row: Ids  # in the particles' table, or -1
    purity: Floats  # the fraction of the track's hits that are the particle's
    share: Floats  # the fraction of the particle's hits that are on the track
    judged: Mask  # has enough labelled hits; the masks below are false otherwise
    fake: Mask
    duplicate: Mask  # real, but another real track holds at least as many of its particle's hits
    matched: Mask


class ParticleResults(NamedTuple):
    """A row per particle."""

    particle_id: Ids
    found: Mask  # has a matched track
    track_row: Ids  # its best real track, matched or not, or -1
    all_but_one: Mask  # one judged track holds all of its hits, or all but one


@dataclass(frozen=True)
class Match:
    """How each track and particle fared. `fitted` are this event's tracks; `hit_row` places their `hit_ids`."""

    truth: Truth
    fitted: Tracks
    hit_row: Ids
    tracks: TrackResults
    particles: ParticleResults
    event_of_track: Ids  # an index into `truth.events`, which never falls
    trackml_scores: Floats  # of the events that have weights

    @property
    def trackml_score(self) -> float | None:
        return float(self.trackml_scores.mean()) if len(self.trackml_scores) else None

    def found(self, selection: str) -> Mask:
        """Return which particles count as found under a selection's criterion, selected or not."""
        return self.particles.all_but_one if selection == "all_but_one" else self.particles.found

    def missed(self, selection: str = "prompt") -> Mask:
        return self.truth.selected[selection] & ~self.found(selection)


class _Overlaps(NamedTuple):
    """A row per track and particle that have hits in common, by track and then by rising overlap."""

    track: Ids
    owner: Ids
    shared: Ids
    weight: Floats
    track_size: Ids
    owner_size: Ids

    def best(self) -> "_Overlaps":
        last = np.diff(self.track, append=-1) != 0
        return _Overlaps._make(column[last] for column in self)


def match(tracks: Tracks, event: Event | Truth) -> Match:
    """Judge the tracks that carry this event's id, or that of any event of a block."""
    truth = truth_of(event) if isinstance(event, Event) else event
    events = truth.events
    of_track = rows_of(tracks.event_id, events.ids)
    if (np.diff(of_track, prepend=0) < 0).any():
        own = np.argsort(of_track, kind="stable")[np.count_nonzero(of_track < 0) :]
        tracks, of_track = tracks.take(own), of_track[own]
    track = groups_of(np.diff(tracks.offsets))
    hit_row = _present(rows_in_groups(of_track[track], tracks.hit_ids, events.of_hit, events.hit_id), tracks)
    stride = max(len(truth.hits), 1)
    keys = np.sort(track * stride + hit_row)
    track, hit = np.divmod(keys[np.diff(keys, prepend=-1) != 0], stride)
    overlaps = _overlaps(track, hit, of_track, truth)
    results = _judge_tracks(overlaps.best(), len(tracks), truth)
    scores = _trackml_scores(track, hit, of_track, truth)
    return Match(truth, tracks, hit_row, results, _judge_particles(overlaps, results, truth), of_track, scores)


def hit_rows(tracks: Tracks, hits: Hits) -> Ids:
    """Return the row of each of the tracks' hits."""
    return _present(rows_of(tracks.hit_ids, hits.hit_id), tracks)


def _present(rows: Ids, tracks: Tracks) -> Ids:
    if (rows < 0).any():
        place = np.argmax(rows < 0)
        event_id = tracks.event_id[np.searchsorted(tracks.offsets, place, "right") - 1]
        raise InputError(
            f"a track has hit {tracks.hit_ids[place]}, which event {event_id} lacks: give the events in which the "
            "tracks were found"
        )
    return rows


def _overlaps(track: Ids, hit: Ids, event_of_track: Ids, truth: Truth) -> _Overlaps:
    labels_of_hit = np.bincount(truth.hit_row, minlength=len(truth.hits))
    repeats = labels_of_hit[hit]
    within = places_in_groups(repeats)
    label = np.argsort(truth.hit_row, kind="stable")[np.repeat(labels_of_hit.cumsum()[hit] - repeats, repeats) + within]
    owners, owner_of_label, owner_size = np.unique(truth.owner, return_inverse=True, return_counts=True)
    stride = max(len(owners), 1)
    keys = np.repeat(track, repeats) * stride + owner_of_label[label]
    keys, pair_of_label, shared = np.unique(keys, return_inverse=True, return_counts=True)
    weight = np.zeros(len(keys)) if truth.weight is None else np.bincount(pair_of_label, truth.weight[label])
    pair_track, owner = np.divmod(keys, stride)
    track_size = np.bincount(track[repeats > 0])[pair_track]
    order = np.lexsort((shared, pair_track))
    noise = truth.events.sums(truth.events.of_hit[truth.hit_row[truth.owner == NOISE]])  # each event has its own
    size = np.where(owners[owner] == NOISE, noise[event_of_track[pair_track]], owner_size[owner])
    columns = pair_track, owners[owner], shared, weight, track_size, size
    return _Overlaps._make(column[order] for column in columns)


def _judge_tracks(best: _Overlaps, count: int, truth: Truth) -> TrackResults:
    def per_track(values: np.ndarray) -> np.ndarray:
        column = np.zeros(count, values.dtype)
        column[best.track] = values
        return column

    owner, judged = per_track(best.owner), per_track(best.track_size >= truth.rules.fewest)
    purity, share = per_track(best.shared / best.track_size), per_track(best.shared / best.owner_size)
    real = judged & (owner != NOISE) & (purity >= LHCB_PURITY if truth.rules.lhcb else purity > 0.5)
    ranked = np.lexsort((-purity, -share))
    ranked = ranked[real[ranked]]
    duplicate = real.copy()
    duplicate[ranked[np.unique(owner[ranked], return_index=True)[1]]] = False
    matched = real if truth.rules.lhcb else real & (share > 0.5)
    particle_row = rows_of(owner, truth.particles.particle_id)
    return TrackResults(owner, particle_row, purity, share, judged, judged & ~real, duplicate, matched)


def _judge_particles(overlaps: _Overlaps, tracks: TrackResults, truth: Truth) -> ParticleResults:
    particle_id = truth.particles.particle_id
    chosen = np.flatnonzero(tracks.judged & ~tracks.fake & ~tracks.duplicate & (tracks.particle_row >= 0))
    track_row = np.full(len(particle_id), -1)
    track_row[tracks.particle_row[chosen]] = chosen
    whole = tracks.judged[overlaps.track] & (overlaps.shared >= overlaps.owner_size - 1)
    found = np.isin(particle_id, tracks.particle_id[tracks.matched])
    return ParticleResults(particle_id, found, track_row, np.isin(particle_id, overlaps.owner[whole]))


def _trackml_scores(track: Ids, hit: Ids, event_of_track: Ids, truth: Truth) -> Floats:
    """Return the weight of the right hits on matched tracks. A hit counts only for the first track that has it."""
    if truth.weight is None:
        return np.zeros(0)
    first, events = np.unique(hit, return_index=True)[1], truth.events
    best = _overlaps(track[first], hit[first], event_of_track, truth).best()
    good = (2 * best.shared > best.track_size) & (2 * best.shared > best.owner_size)
    total = events.sums(events.of_hit[truth.hit_row], truth.weight)
    return events.sums(event_of_track[best.track[good]], best.weight[good])[total > 0] / total[total > 0]
