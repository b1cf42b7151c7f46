from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import hitsieve
from hitsieve.hough.hits.local import to_local
from hitsieve.hough.hits.sorting import build_grid
from hitsieve.hough.model.dead_regions import DeadRegions
from hitsieve.hough.model.layers import U, V

# A detector, how to train a small model on it, and its events. Between them they take every path of the kernels.
CASES = {
    "symmetric": ("pixel-barrel", {"cells": 60_000}, {"pileup": 1}),
    "timed, several passes": ("velo-timed", {"cells": 2_000}, {"pileup": 1}),
    "indexed, round a cylinder": ("pixel-barrel", {"cells": 3_000, "symmetric": False}, {"pileup": 1}),
    "indexed, one coordinate": ("planes", {"cells": 500}, {"background": 0}),
}


@pytest.fixture(scope="session")
def runtime():
    pytest.importorskip("numba_cuda", reason="the cuda extra is not installed")
    from hitsieve.hough.backends.cuda import runtime

    return runtime


@pytest.fixture(scope="module")
def stand_in(runtime):
    """The module that stands in for a GPU, or None in the simulator and where there is a real one."""
    if runtime.is_available():
        yield None
        return
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).parent)
        import stand_in

        stand_in.install(patch)
        yield stand_in


@cache
def _case(name):
    detector, training, conditions = CASES[name]
    model = hitsieve.train(hitsieve.simulate(detector, sample=15_000), **training)
    events = [event.hits for event in hitsieve.simulate(detector, events=16, seed=3, **conditions)]
    return model, sorted((hits for hits in events if len(hits) > 50), key=len)[:6]


@pytest.fixture(params=CASES)
def case(request, stand_in):
    """A model, and six small events."""
    return _case(request.param)


@pytest.fixture(scope="module")
def barrel(stand_in):
    return _case("symmetric")


@pytest.fixture(scope="module")
def timed(stand_in):
    return _case("timed, several passes")


@pytest.fixture(params=["symmetric", "indexed, round a cylinder"])
def partly_dead(request, stand_in):
    """A model with a part of two layers dead, the same without, and an event that has no hits there."""
    whole, (hits, *_) = _case(request.param)
    layer, u, v = np.meshgrid([1, 2], np.linspace(-0.5, 2.5, 1000), np.linspace(-60, 60, 50), indexing="ij")
    dead = DeadRegions.around(whole.layers, layer.ravel(), np.c_[u.ravel(), v.ravel()])
    local = to_local(whole.layers, whole.coordinates, hits)
    lost = np.isin(local.layer, [1, 2]) & (abs(local.points[:, U] - 1) < 1.5) & (abs(local.points[:, V]) < 60)
    return replace(whole, dead=dead), whole, hits.take(~lost)


@pytest.fixture(scope="session")
def grid_of():
    return lambda model, hits: build_grid(model.layers, to_local(model.layers, model.coordinates, hits))


def _by_hits(tracks):
    keys = [(tracks.event_id[row], *sorted(tracks.hits_of(row))) for row in range(len(tracks))]
    return sorted(keys), tracks.take(np.array(sorted(range(len(keys)), key=keys.__getitem__), int))


@pytest.fixture(scope="session")
def assert_same_tracks():
    """The same hits, and parameters within a small part of their uncertainties. Near-ties may change the order."""

    def check(found, expected):
        (keys, found), (expected_keys, expected) = _by_hits(found), _by_hits(expected)
        assert len(expected) > 0
        assert keys == expected_keys
        np.testing.assert_allclose(found["chi2"], expected["chi2"], rtol=1e-2, atol=1e-2)
        for name in (name for name in expected.columns if f"{name}_err" in expected.columns):
            assert (abs(found[name] - expected[name]) <= 0.02 * expected[f"{name}_err"]).all(), name
            np.testing.assert_allclose(found[f"{name}_err"], expected[f"{name}_err"], rtol=1e-2)

    return check
