"""One model has cells for sparse, usual and dense events."""

import pytest

import hitsieve
from hitsieve.hough.finder import HoughFinder


@pytest.fixture(scope="module")
def model(barrel_sample, tmp_path_factory):
    path = tmp_path_factory.mktemp("layouts") / "my.model"
    trained = hitsieve.train(barrel_sample, path, hits=50_000)
    loaded = hitsieve.Model.load(path)
    assert loaded.fingerprint == trained.fingerprint
    return loaded


def test_each_size_of_event_gets_its_own_cells_and_loses_no_tracks(model, barrel_file):
    finder, cells = HoughFinder(model), []
    for noise in (100, 40_000, 90_000, 200_000):
        [event] = hitsieve.simulate(barrel_file(noise=noise), events=1, seed=3)
        result = hitsieve.evaluate(hitsieve.find(event, model), event)
        assert result["prompt"] > 0.98
        assert result["fakes"] < 0.01
        cells.append(finder.for_event(event.hits).model.cell_count)
    assert 4 * cells[0] < cells[1] < cells[2] <= cells[3]


def test_a_limit_on_cells_gives_one_layout(barrel_sample):
    assert hitsieve.train(barrel_sample, hits=50_000, cells=50_000_000).layouts == ()
