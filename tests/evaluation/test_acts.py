"""The seeder inside a real ACTS sequence, which the benchmarks' modules build."""

from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import hitsieve
from hitsieve import Tracks
from hitsieve.api.read import as_tracks
from hitsieve.data import Found

pytest.importorskip("acts", reason="the 'acts' extra is not installed")


@pytest.fixture(scope="module")
def tools():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
        names = ("chain", "generators", "workspace")
        yield SimpleNamespace(**{name: import_module(f"acts_tools.{name}") for name in names})


@pytest.fixture(scope="module")
def muons(tools, tmp_path_factory):
    gun = tools.generators.MuonGun(200, max_eta=2.5, seed=5)
    return gun, tools.workspace.simulated(gun, tmp_path_factory.mktemp("acts"))


def run_chain(tools, muons, scratch, seeder):
    gun, folder = muons
    chain = tools.chain.Chain(folder / "generated", gun.events, gun.seed, scratch)
    (chain.add_passes if isinstance(seeder, str) else chain.add_reconstruction)(seeder)
    chain.run()
    return chain


@pytest.mark.parametrize("peer", [None, "prompt", "whole"])
def test_acts_finds_the_stored_events_tracks_with_its_own_seeds(tools, muons, tmp_path, peer):
    chain = run_chain(tools, muons, tmp_path, peer)
    result = hitsieve.evaluate(Tracks.concatenate(chain.found), muons[1])
    assert result["prompt_particles"] > 190
    assert result["prompt"] > 0.95
    assert set(chain.seconds) == set(tools.chain.STAGES.values())


def test_the_finder_sees_the_events_hits_and_acts_follows_its_seeds(tools, muons, tmp_path):
    from hitsieve.api.acts_seeder import acts_seeder

    (event,), seen = hitsieve.read(muons[1]), []
    by_hit = {"hit_id": event.labels.hit_id, "track_id": event.labels.particle_id}

    def perfect_finder(hits):
        seen.append(hits)
        return Found(as_tracks(by_hit), {})

    chain = run_chain(tools, muons, tmp_path, acts_seeder(perfect_finder))
    (hits,), (seeds,) = seen, chain.seeds
    for name in ("hit_id", "volume_id", "layer_id", "x", "y", "z"):
        np.testing.assert_allclose(getattr(hits, name), getattr(event.hits, name), atol=1e-3)
    assert len(seeds) >= 200
    layers = np.sort((hits.volume_id * 100 + hits.layer_id)[seeds.hit_ids].reshape(len(seeds), 3))
    assert np.diff(layers).all()
    assert hitsieve.evaluate(Tracks.concatenate(chain.found), event)["prompt"] > 0.97


def test_the_finder_sees_strips_that_measure_one_coordinate(tools, muons, tmp_path, monkeypatch):
    from hitsieve.api.acts_seeder import acts_seeder

    smearing, seen = tools.chain._smearing(), []
    for entry in smearing["entries"]:
        if entry["volume"] in tools.chain.LONG_STRIPS:
            del entry["value"]["smearing"][1]
    monkeypatch.setattr(tools.chain, "_smearing", lambda: smearing)
    gun, folder = muons
    tools.chain.Chain(folder / "generated", gun.events, gun.seed, tmp_path, write_csv=True).run()
    (event,) = hitsieve.read(tmp_path)
    strip = np.isin(event.hits.volume_id, tools.chain.LONG_STRIPS)
    order = np.argsort(strip, kind="stable")

    def perfect_finder(hits):
        seen.append(hits)
        return Found(as_tracks({"hit_id": hits.hit_id, "track_id": event.labels.particle_id[order]}), {})

    chain = run_chain(tools, muons, tmp_path, acts_seeder(perfect_finder))
    assert strip.sum() > 20
    for name in ("volume_id", "layer_id", "x", "y", "z"):
        np.testing.assert_allclose(getattr(seen[0], name), getattr(event.hits, name)[order], atol=1e-3)
    assert hitsieve.evaluate(Tracks.concatenate(chain.found), event)["prompt"] > 0.95


@pytest.mark.filterwarnings("ignore:.*divide")
def test_a_trained_model_seeds_a_sequence_that_traps_floating_point_exceptions(tools, muons, tmp_path, monkeypatch):
    from hitsieve.api.acts_seeder import acts_seeder
    from hitsieve.hough.finder import HoughFinder

    sample = tools.workspace.simulated(tools.generators.MuonGun(10_000, max_eta=0.5), tmp_path)
    hitsieve.train(sample, tmp_path / "central.model")
    find = HoughFinder.__call__
    monkeypatch.setattr(HoughFinder, "__call__", lambda finder, hits: (np.ones(1) / 0, find(finder, hits))[1])
    monkeypatch.setattr(tools.chain.Chain, "SETTINGS", {"numThreads": 2, "trackFpes": True})
    chain = run_chain(tools, muons, tmp_path, acts_seeder(tmp_path / "central.model"))
    bins = hitsieve.evaluate(Tracks.concatenate(chain.found), muons[1])["efficiency_against"]["prompt"]["eta"]
    passed, total = np.sum([(row["passed"], row["total"]) for row in bins if -0.5 <= row["from"] < 0.5], axis=0)
    assert total > 20
    assert passed > 0.9 * total


def test_displaced_muons_fly_outward(tools):
    (table,) = tools.generators.MuonGun(5000, min_pt=0.15, max_eta=4, displaced=0.3)
    radius, pt = np.hypot(table["vx"], table["vy"]), np.hypot(table["px"], table["py"])
    assert (radius > 0.1).mean() == pytest.approx(0.3, abs=0.03)
    assert np.mean(0.15 / pt) == pytest.approx(0.5, abs=0.02)
    assert (table["vx"] * table["px"] + table["vy"] * table["py"] > 0)[radius > 1].all()
