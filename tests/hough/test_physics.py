"""Efficiency, fakes and pulls against truth, on seeded events that training did not see."""

import numpy as np
import pytest

import hitsieve
from hitsieve import Event, InputError
from hitsieve.evaluation import match


def figures(model, events):
    return hitsieve.evaluate(hitsieve.find(events, model), events)


def assert_pulls(result, *names):
    assert {name: result["pulls"][name]["width"] for name in names} == pytest.approx(dict.fromkeys(names, 1), abs=0.2)


def test_a_timed_barrel_with_a_reversed_field_weighs_protons(barrel_file):
    detector = barrel_file(field=-3.0, timed=True, tracks=2000, noise=100_000)
    model = hitsieve.train(hitsieve.simulate(detector, sample=80_000))
    (event,) = hitsieve.simulate(detector, events=1, seed=9)
    tracks = hitsieve.find(event, model)
    result = hitsieve.evaluate(tracks, event)
    assert result["prompt"] >= 0.99
    assert result["fakes"] <= 0.005
    assert_pulls(result, "q_over_pt", "phi", "eta", "z0", "t0")
    found, truth = match(tracks, event).particles, event.particles
    slow = found.found & (abs(truth["pdg"]) == 2212) & (np.linalg.norm([truth[f"p{a}"] for a in "xyz"], axis=0) < 2)
    assert slow.sum() > 100
    assert np.median(tracks["mass"][found.track_row[slow]]) == pytest.approx(0.938, rel=0.03)
    hits = event.hits
    with pytest.raises(InputError, match="no column 't'"):
        hitsieve.find(hitsieve.Hits(hits.x, hits.y, hits.z, hits.layer_id, volume_id=hits.volume_id), model)


@pytest.mark.parametrize(("name", "events", "pulls"), [("planes", 50, ["x0", "tx"]), ("telescope", 2, ["q_over_p"])])
def test_the_papers_examples(name, events, pulls):
    result = figures(name, hitsieve.simulate(name, events=events, seed=9))
    assert result["all_but_one"] >= 0.99
    assert result["fakes"] <= 0.01
    assert_pulls(result, *pulls)


def test_pile_up_200():
    result = figures("trackml", hitsieve.simulate("trackml", events=2, pileup=200, seed=9))
    assert result["prompt_particles"] > 1500
    assert result["prompt"] >= 0.98
    assert max(result["fakes"], result["duplicates"]) <= 0.003
    assert result["hit_efficiency"] >= 0.95
    assert_pulls(result, "phi", "eta", "z0")
    assert result["pulls"]["q_over_pt"]["width"] < 1.3  # this detector's field is not symmetric in phi


def test_the_public_trackml_event(shared):
    result = figures("trackml", shared / "data/trackml/codalab")
    assert result["prompt"] >= 0.98
    assert max(result["fakes"], result["duplicates"]) <= 0.01


def test_training_on_labelled_velo_events_without_vertices(shared):
    files = [shared / f"data/velo/minibias/velo_event_{n}.json.gz" for n in range(70)]
    result = figures(hitsieve.train(files[:50]), files[50:])
    assert result["prompt"] >= 0.95
    assert result["fakes"] <= 0.03


def test_training_on_hit_lists_alone(barrel_sample, barrel_event):
    model = hitsieve.train(Event(barrel_sample.hits, barrel_sample.labels), hits=10_000)
    assert "curvature" in model.families[0].parameters
    result = figures(model, barrel_event)
    assert result["all"] >= 0.97
    assert result["fakes"] <= 0.01


def test_displaced_tracks_get_passes_of_their_own(barrel_file):
    path = barrel_file(tracks=0, noise=0)
    path.write_text(path.read_text() + "\n[sample.displaced]\nfraction = 0.5\nradius = [2, 30]\npt = [1, 5]\n")
    model, event = (
        hitsieve.train(hitsieve.simulate(path, sample=30_000), hits=3_000),
        hitsieve.simulate(path, sample=300, seed=9),
    )
    tracks = hitsieve.find(event, model)
    assert [family.name for family in model.families] == ["prompt", "displaced"]
    assert hitsieve.evaluate(tracks, event)["all"] >= 0.97
    assert np.sum(abs(tracks["d0"]) > 1) > 30


def test_a_function_with_its_own_names():
    random, depth = np.random.default_rng(0), np.arange(7.0)

    def parabola(start, slope, sag):
        return {"height": start + slope * depth + sag * depth**2 + random.normal(0, 0.01, 7)}

    ranges = {"start": (-50, 50), "slope": (-5, 5), "sag": (-0.5, 0.5)}
    model = hitsieve.train(parabola, ranges=ranges, tracks=10_000, hits=100)
    height = np.concatenate([parabola(12, -2, 0.3)["height"], random.uniform(-50, 50, 35)])
    zeros = np.zeros(42)
    tracks = hitsieve.find(hitsieve.Hits(zeros, zeros, zeros, np.arange(42) % 7, extras={"height": height}), model)
    assert len(tracks) == 1
    assert [tracks[name][0] for name in ranges] == pytest.approx([12, -2, 0.3], abs=0.05)


def test_muons_are_found_without_background_to_fill_their_cells():
    result = figures("muon-collider", hitsieve.simulate("muon-collider", events=10, background=10_000, seed=9))
    assert result["prompt"] >= 0.985
    assert result["fake_tracks"] == 0
