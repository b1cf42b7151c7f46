"""Tracks that are unlike the sample's, which holds single prompt hadrons."""

import numpy as np
import pytest

import hitsieve


@pytest.fixture(scope="module")
def figures(barrel, barrel_file, detector):
    def of(event, events=1):
        simulated = hitsieve.simulate(detector(f"[event]\n{event}", barrel_file()), events=events, seed=3)
        tracks = hitsieve.find(simulated, barrel)
        return hitsieve.evaluate(tracks, simulated), tracks

    return of


def test_tracks_that_miss_the_beam_by_a_millimetre(figures):
    result, tracks = figures("tracks = 600\nx = [0.99, 1]\ny = [-0.01, 0.01]")
    assert result["all"] >= 0.98
    assert result["hit_efficiency"] >= 0.97
    assert result["fakes"] <= 0.005
    assert np.mean(abs(tracks["d0"] + np.sin(tracks["phi"])) < 3 * tracks["d0_err"] + 0.015) > 0.98


def test_electrons(figures):
    result, _ = figures("tracks = 600\nparticles = 'electron'\npt = [2, 20]")
    assert result["all"] >= 0.93
    assert max(result["fakes"], result["duplicates"]) <= 0.01


def test_the_core_of_a_jet(figures):
    core = "tracks = 20\nnoise = 1000\npt = [10, 200]\nphi = [1, 1.05]\neta = [0.3, 0.35]\nz = [5, 5.001]"
    result, _ = figures(core, events=20)
    assert result["all_particles"] == 400
    assert result["all"] >= 0.95
    assert max(result["fakes"], result["duplicates"]) <= 0.02
