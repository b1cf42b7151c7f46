"""Training with no truth, judged by the truth that it was not given."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hitsieve
from hitsieve import Hits, InputError
from hitsieve.telescope.alignment import aligning, lines_through
from hitsieve.telescope.chains import chains_of
from hitsieve.telescope.recording import recording_of

THREE_PLANES = "[[plane]]\nz = [0, 100, 200]\nsize = [20, 10]\nresolution = 0.01\n[event]\nnoise = 30"
ALONG_X_AND_LEANING = """
beam.axis = "x"
plane.size = [60, 60]
sample = { slope_x = [-0.03, 0.03], slope_y = [-0.03, 0.03] }
faults.layers = [{ sigma_shift = 1.5, sigma_turn = 0.03 }]
"""


def share_found(tracks, events, least=3):
    """Of the particles with so many hits, those whose hits are exactly a track's."""
    found = {(tracks.event_id[row], frozenset(tracks.hits_of(row))) for row in range(len(tracks))}
    wanted = [
        (event.event_id, frozenset(event.labels.hit_id[event.labels.particle_id == particle]))
        for event in events
        for particle in event.particles.particle_id
    ]
    wanted = [each in found for each in wanted if len(each[1]) >= least]
    assert len(wanted) > 200
    return np.mean(wanted)


@pytest.mark.parametrize(("changes", "least"), [(THREE_PLANES, 3), (ALONG_X_AND_LEANING, 5)], ids=["three", "x"])
def test_other_events_are_found(simulated, changes, least):
    model = hitsieve.train([event.hits for event in simulated(changes, events=300)])
    others = simulated(changes, events=150, seed=1)
    tracks = hitsieve.find(others, model, threads=1)
    assert share_found(tracks, others, least) > 0.97
    assert hitsieve.evaluate(tracks, others)["fakes"] < 0.01
    assert np.mean(tracks["chi2"] / tracks["ndf"]) == pytest.approx(1, abs=0.25)
    if least > 3:  # three planes cannot tell their resolutions apart
        assert np.sqrt(np.median(model.fit.noise.variance[1:-1, :, 1], 1)) == pytest.approx(0.005, rel=0.3)


def test_the_desy_run_moved_and_turned(shared):
    hits = pd.read_parquet(shared / "data/testbeam/fei4-hits.parquet")
    lines = pd.read_parquet(shared / "data/testbeam/lines.parquet")
    turn, x, y = np.random.default_rng(5).choice([-1, 1], (3, 4))[:, hits.layer_id]
    place = (hits.x + 1j * hits.y).to_numpy() * np.exp(0.02j * turn) + 1.5 * (x + 1j * y)
    hits = hits.assign(x=place.real, y=place.imag)
    tracks = hitsieve.find(hits, model := hitsieve.train(hits), threads=1)
    assert not np.any(model.alignment()["shift_z"])  # this beam cannot show them
    tracks = tracks.take(np.diff(tracks.offsets) == 4)
    found = {(tracks.event_id[row], frozenset(tracks.hits_of(row))) for row in range(len(tracks))}
    assert len(found & set(zip(lines.event_id, map(frozenset, lines.hit_ids), strict=True))) > 0.98 * len(lines)
    assert len(found) < 1.1 * len(lines)


def test_chains_are_true_tracks_despite_stuck_pixels(events):
    stuck = [
        Hits(np.r_[own.x, 1, 1.1], np.r_[own.y, 2, 2], np.r_[own.z, 50, 100], np.r_[own.layer_id, 0, 1])
        for own in (event.hits for event in events)
    ]
    recording = recording_of(stuck, None)
    assert [plane.stuck for plane in recording.planes] == [1, 1, 0, 0, 0, 0]
    owners = np.array(
        [
            [events[event].labels.particle_id[row] for event, row in zip(plane.event[own], plane.row[own], strict=True)]
            for plane, own in zip(recording.planes, chains_of(recording).T, strict=True)
        ]
    )
    complete = sum(np.sum(np.bincount(event.labels.particle_id)[1:] == 6) for event in events)
    assert np.sum((owners == owners[0]).all(0)) > 0.99 * max(complete, owners.shape[1])


def test_a_stiff_beam_on_coarse_pixels_keeps_the_tracks_that_change_pixel():
    random = np.random.default_rng(0)
    z, lines = np.array([0, 20, 100, 120]), random.normal(0, [4, 1e-4], (2, 1000, 2))
    x, y = ((lines[..., :1] + lines[..., 1:] * z) / 0.055).round() * 0.055
    recording = recording_of([Hits(*own, z, np.arange(4)) for own in zip(x, y, strict=True)], None)
    assert recording.planes[0].finest == pytest.approx(0.055 / np.sqrt(12))
    assert len(chains_of(recording)) == 1000


@given(st.integers(3, 8), st.sampled_from([1e-4, 1e-2, 0.1]), st.integers(0, 1000))
def test_alignment_straightens_tracks(planes, spread, seed):
    random = np.random.default_rng(seed)
    z, (start, slope) = random.uniform(20, 100, planes).cumsum(), random.normal(size=(2, 500, 1, 2)) @ [1, 1j]
    place = 10 * start + spread * slope * z + random.normal(0, 0.01, (500, planes, 2)) @ [1, 1j]
    place = place * np.exp(1j * random.normal(0, 0.05, planes)) + random.normal(0, 2, (planes, 2)) @ [1, 1j]
    tracks = np.stack(np.broadcast_arrays(place.real, place.imag, z), -1)
    residuals = lines_through(aligning(tracks).applied(tracks, np.arange(planes)))[1]
    assert np.sqrt((abs(residuals) ** 2).sum(1).mean() / (2 * planes - 4)) == pytest.approx(0.01, rel=0.1)


@pytest.mark.parametrize("count", [5, 40])
def test_too_few_events_are_refused_with_a_number(events, count):
    with pytest.raises(InputError, match=r"too few.*give about [\d,]+ such events"):
        hitsieve.train([event.hits for event in events[:count]])


def test_a_plane_out_of_step_is_named(events):
    table = pd.concat(
        pd.DataFrame({name: getattr(event.hits, name) for name in ("x", "y", "z", "layer_id", "event_id")})
        for event in events
    )
    table["event_id"] += 7 * (table.layer_id == 3)
    with pytest.raises(InputError, match="planes 2 and 3 show no correlation"):
        hitsieve.train(table.sort_values("event_id"))


def test_a_colliders_events_are_refused():
    with pytest.raises(InputError, match=r"collider.*calibrate"):
        hitsieve.train([event.hits for event in hitsieve.simulate("pixel-barrel", events=3, pileup=2)])


def test_tracks_in_a_magnet_are_refused(simulated):
    with pytest.raises(InputError, match="tracks bend"):
        hitsieve.train([event.hits for event in simulated("[field]\nby = 1\n[sample]\np = [3, 30]", events=200)])
