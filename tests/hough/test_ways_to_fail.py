"""Inputs that have broken other track finders."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import hitsieve
from hitsieve import Hits, InputError
from hitsieve.hough.finder import HoughFinder
from hitsieve.hough.finding.seed_tables import Tables


@pytest.fixture(scope="module")
def finder(barrel):
    return HoughFinder(barrel)


def changed(hits, **columns):
    given = {name: getattr(hits, name) for name in ("x", "y", "z", "layer_id", "volume_id", "hit_id", "event_id")}
    return Hits(**given | columns)


@settings(max_examples=300)
@given(st.floats(-0.99, 0.99), st.floats(-np.pi, np.pi), st.floats(-0.99, 0.99), st.floats(-120, 120))
@example(0.5, np.pi, 0.0, 0.0)
@example(-0.5, np.pi - 0.01, 0.3, 0.0)
@example(0.0, 0.0, 0.0, 0.0)
@example(0.0, np.pi / 2, 0.0, 0.0)
@example(0.0, -np.pi, 0.0, 0.0)
def test_one_clean_track_is_found_anywhere(finder, helix, as_hits, q_over_pt, phi, eta, z0):
    tracks = finder(as_hits(helix(q_over_pt, phi, eta, z0))).tracks
    assert len(tracks) == 1
    assert len(tracks.hit_ids) == 8
    assert abs(np.angle(np.exp(1j * (tracks["phi"][0] - phi)))) < 1e-3
    assert [tracks[name][0] for name in ("q_over_pt", "eta")] == pytest.approx([q_over_pt, eta], abs=0.01)
    assert tracks["z0"][0] == pytest.approx(z0, abs=0.2)


@pytest.mark.parametrize("field", [2.0, -2.0])
def test_very_stiff_tracks_keep_their_charge(barrel_file, helix, as_hits, field):
    model = hitsieve.train(hitsieve.simulate(barrel_file(field=field), sample=15_000), hits=1000)
    tracks = hitsieve.find(as_hits(helix(0.002, 1.0, 0.2, 5, field), helix(-0.002, 2.0, 0.2, 5, field)), model)
    order = np.argsort(tracks["phi"])
    assert tracks["charge"][order].tolist() == [1, -1]
    assert tracks["phi"][order] == pytest.approx([1, 2], abs=1e-4)


def test_empty_and_tiny_events_have_no_tracks(barrel, barrel_event):
    hits = barrel_event.hits
    events = [changed(hits.take(np.arange(size)), event_id=n) for n, size in enumerate([len(hits), 0, 2, len(hits)])]
    counts = np.bincount(hitsieve.find(events, barrel).event_id)
    assert counts[0] == counts[3] > 250
    assert counts[1] == counts[2] == 0


@pytest.mark.parametrize("further", [0.0, 0.02])
def test_two_hits_in_each_layer_make_one_track(finder, helix, as_hits, further):
    tracks = finder(as_hits(helix(0.4, 1, 0.5, 10), helix(0.4, 1, 0.5, 10, further=further))).tracks
    assert len(tracks) == 1
    assert sorted(tracks.hit_ids) == list(range(16))
    assert all(np.isfinite(column).all() for column in tracks.columns.values())


def test_large_ids_stay_distinct(finder, helix, as_hits):
    ids = 2**59 + np.arange(8)
    assert sorted(finder(changed(as_hits(helix(0.1, 0, 0, 0)), hit_id=ids)).tracks.hit_ids) == ids.tolist()


@pytest.mark.parametrize(("factor", "cause"), [(0.1, "in cm"), (0.001, "in m:"), (1.07, "another detector")])
def test_other_units_and_detectors_are_refused(finder, barrel_event, factor, cause):
    hits = barrel_event.hits
    with pytest.raises(InputError, match=cause):
        finder(changed(hits, x=hits.x * factor, y=hits.y * factor, z=hits.z * factor))


def test_unknown_layers_are_refused_if_most_and_counted_if_few(finder, barrel_event):
    hits = barrel_event.hits
    with pytest.raises(InputError, match="does not know"):
        finder(changed(hits, layer_id=hits.layer_id + 100))
    found = finder(changed(hits, layer_id=np.where(np.arange(len(hits)) < 7, 99, hits.layer_id)))
    assert found.counts["unknown_layer_hits"] == 7
    assert len(found.tracks) > 250


@pytest.mark.parametrize("blur", [0.0, 0.5])
def test_a_million_hits_in_one_spot_are_refused(finder, helix, as_hits, blur):
    track = as_hits(helix(0.1, 1, 0, 0))
    rows = np.arange(1_000_000) % 8
    z = track.z[rows] + blur * np.random.default_rng(0).normal(size=len(rows))
    with pytest.raises(InputError, match=r"one spot|too dense"):
        finder(Hits(track.x[rows], track.y[rows], z, track.layer_id[rows], volume_id=track.volume_id[rows]))


@pytest.mark.parametrize("threads", [1, 2])
def test_repeated_hits_are_refused_and_spoil_no_later_event(finder, barrel_event, monkeypatch, threads):
    hits, expected = barrel_event.hits, finder(barrel_event.hits)
    monkeypatch.setattr("hitsieve.hough.finder.effort_allowed", lambda hits: 10 * expected.counts["effort"])
    rows = np.flatnonzero(np.isin(barrel_event.labels.particle_id, np.arange(1, 7))).repeat(300)
    with pytest.raises(InputError, match="too dense"):
        finder(
            Hits(hits.x[rows], hits.y[rows], hits.z[rows], hits.layer_id[rows], volume_id=hits.volume_id[rows]), threads
        )
    again = finder(hits, threads)
    assert len(expected.tracks) > 250
    assert (again.tracks.to_arrow(), again.counts) == (expected.tracks.to_arrow(), expected.counts)


def test_scarce_memory_changes_no_track(barrel, finder, barrel_event, monkeypatch):
    expected, sized_for = finder(barrel_event.hits).tracks, Tables.sized_for
    monkeypatch.setattr("hitsieve.hough.backends.cpu.backend._FIRST_ROOM", 2)
    monkeypatch.setattr(Tables, "sized_for", lambda constants: sized_for(constants, most_bytes=100_000))
    assert len(expected) > 250
    assert HoughFinder(barrel)(barrel_event.hits, 2).tracks.to_arrow() == expected.to_arrow()


def test_tracks_that_cannot_reach_the_outer_layers_give_no_nan(barrel_file):
    detector = barrel_file(softest=0.15, tracks=200, noise=200)
    model = hitsieve.train(hitsieve.simulate(detector, sample=30_000), hits=2_000)
    (event,) = hitsieve.simulate(detector, events=1, seed=4)
    tracks = hitsieve.find(event, model)
    assert len(model.passes) > 1
    assert hitsieve.evaluate(tracks, event)["primary"] > 0.93
    assert all(np.isfinite(column).all() for column in tracks.columns.values())


@given(st.integers(0, 2**32), st.integers(1, 4))
def test_threads_and_row_order_change_nothing(finder, barrel_event, seed, threads):
    hits = barrel_event.hits
    expected = finder(hits).tracks
    assert len(expected) > 250
    shuffled = hits.take(np.random.default_rng(seed).permutation(len(hits)))
    assert finder(shuffled, threads).tracks.to_arrow() == expected.to_arrow()


def test_a_close_track_is_not_taken_for_second_hits(finder, helix, as_hits):
    tracks = finder(as_hits(helix(0.3, 1.0, 0.2, 5), helix(0.3, 1.0, 0.2, 5.4))).tracks
    assert np.diff(tracks.offsets).tolist() == [8, 8]
