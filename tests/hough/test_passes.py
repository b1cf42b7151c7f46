"""Training chooses passes by what they gain on its own events."""

from dataclasses import replace

import pytest

import hitsieve
from hitsieve.hough.training.passes.layouts import laid_out_again
from hitsieve.support.errors import InputError

DISPLACED = "\n[sample.displaced]\nfraction = 0.3\nradius = [2, 100]\npt = [1, 5]\n"


@pytest.fixture(scope="module")
def detector_file(barrel_file):
    path = barrel_file(tracks=0, noise=0)
    path.write_text(path.read_text() + DISPLACED)
    return path


@pytest.fixture(scope="module")
def sample(detector_file):
    return hitsieve.simulate(detector_file, sample=20_000)


@pytest.fixture(scope="module")
def model(sample):
    return hitsieve.train(sample, hits=2_000)


def efficiency(model, event):
    return hitsieve.evaluate(hitsieve.find(event, model), event)["all"]


def test_passes_are_kept_only_as_far_as_their_tracks_are_worth_the_time(model, sample, detector_file):
    hasty, event = (
        hitsieve.train(sample, hits=2_000, thorough=1e-4),
        hitsieve.simulate(detector_file, sample=300, seed=9),
    )
    assert [each.name for each in hasty.passes] == [model.passes[0].name]
    assert any(each.name.startswith("displaced") for each in model.passes)
    assert efficiency(hasty, event) < 0.9 < 0.96 < efficiency(model, event)


def test_a_pass_that_would_find_nothing_is_left_out(barrel):
    assert len(barrel.passes) == 1


def test_the_stored_recipes_give_the_same_passes_again(model, tmp_path):
    model.save(tmp_path / "my.model")
    assert laid_out_again(hitsieve.Model.load(tmp_path / "my.model")).fingerprint == model.fingerprint


def test_a_model_without_recipes_keeps_its_passes(model):
    made = {name: value for name, value in model.provenance.items() if name != "recipes"}
    again = laid_out_again(replace(model, provenance=made))
    assert {each.name for each in again.passes} >= {
        each.name for each in model.passes if "layers 1 to 3" not in each.name
    }


@pytest.mark.parametrize("damage", [{"family": 7}, {"style": "other"}, {"left": "all"}, {"unknown": 1}, {"group": 5}])
def test_damaged_recipes_are_refused(model, damage):
    made = model.provenance | {"recipes": [model.provenance["recipes"][0] | damage]}
    with pytest.raises(InputError, match="damaged"):
        laid_out_again(replace(model, provenance=made))


def test_a_guessed_size_that_the_detector_cannot_resolve_costs_no_pass(sample, detector_file, monkeypatch):
    monkeypatch.setattr("hitsieve.hough.training.train._likely_hits", lambda *_: 32_000)
    monkeypatch.setattr(
        "hitsieve.hough.training.passes.choosing.copes", lambda trial, _: len(trial.start.events[0].layer) < 3_000
    )
    model = hitsieve.train(sample)
    assert model.provenance["hits"] == 2_000
    assert efficiency(model, hitsieve.simulate(detector_file, sample=300, seed=9)) > 0.96
