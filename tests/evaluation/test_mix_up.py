"""The tracks of other events are refused, and a poor finder's are not."""

from functools import cache

import numpy as np
import pytest

import hitsieve
from hitsieve import Event, InputError, Labels
from hitsieve.api.read import as_tracks


@cache
def events_and_tracks(detector, seed, count, **options):
    events = list(hitsieve.simulate(detector, events=count, seed=seed, **options))
    return events, {
        "event_id": np.concatenate([np.full(len(event.labels), event.event_id) for event in events]),
        "hit_id": np.concatenate([event.labels.hit_id for event in events]),
        "track_id": np.concatenate(
            [np.unique(np.r_[0, e.labels.particle_id], return_inverse=True)[1][1:] for e in events]
        ),
    }


CASES = [("pixel-barrel", 1, {"pileup": 5}), ("planes", 3, {}), ("telescope", 20, {}), ("velo", 1, {})]


@pytest.mark.parametrize(("detector", "count", "options"), CASES)
def test_tracks_of_other_events_whose_ids_all_exist_are_refused(detector, count, options):
    own, by_hit = events_and_tracks(detector, 1, count, **options)
    others, _ = events_and_tracks(detector, 2, count, **options)
    assert hitsieve.evaluate(by_hit, own)["all_but_one"] == 1
    exists = by_hit["hit_id"] < np.array([len(event.hits) for event in others])[by_hit["event_id"]]
    with pytest.raises(InputError, match="tracks of other events"):
        hitsieve.evaluate({name: column[exists] for name, column in by_hit.items()}, others)


@pytest.mark.parametrize(("detector", "count", "options"), CASES)
def test_smooth_tracks_that_are_all_fakes_are_counted(detector, count, options):
    events, by_hit = events_and_tracks(detector, 1, count, **options)
    fakes = as_tracks(by_hit)
    fakes = fakes.take(fakes.track_id % 2 == 0)

    def with_those_as_noise(event):
        taken = np.isin(event.labels.hit_id, fakes.take(fakes.event_id == event.event_id).hit_ids)
        return Event(event.hits, Labels(event.labels.hit_id, np.where(taken, 0, event.labels.particle_id)))

    result = hitsieve.evaluate(fakes, list(map(with_those_as_noise, events)))
    assert result["fake_tracks"] == result["tracks"] >= 10
