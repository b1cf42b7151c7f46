import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from hitsieve import Event, Hits, Labels, Particles, Tracks
from hitsieve.evaluation import Tally, match
from hitsieve.evaluation.statistics import ONE_SIGMA, Curve, Distribution

COUNT, LAYERS = 4000, 7


def tally_of(particles, fitted, found=slice(None)):
    """Particle i has seven hits, and they are track i's."""
    hit = np.arange(COUNT * LAYERS)
    hits = Hits(hit % LAYERS + 1, hit * 0, hit * 0, hit % LAYERS)
    defaults = {"q": 1, "px": 2, "py": 0, "pz": 1, "vx": 0, "vy": 0, "vz": 0}
    columns = {name: np.broadcast_to(value, COUNT) for name, value in (defaults | particles).items()}
    event = Event(hits, Labels(hit, hit // LAYERS + 1), Particles(np.arange(COUNT) + 1, columns))
    fitted = {name: np.broadcast_to(value, COUNT) for name, value in fitted.items()}
    tracks = Tracks.of_event(0, np.arange(COUNT + 1) * LAYERS, hit, fitted)
    return Tally().add(match(tracks.take(found), event))


def noise(sigma):
    return np.random.default_rng(1).normal(0, sigma, COUNT)


def test_pulls_and_resolutions_across_phi_equal_pi():
    phi = (np.pi + noise(1e-3) + np.pi) % (2 * np.pi) - np.pi
    fitted = {"phi": phi, "phi_err": 1e-3, "q_over_pt": -0.5 + noise(0.01), "q_over_pt_err": 0.005}
    result = tally_of({"px": -2, "q": -1}, fitted).summary()
    assert result["resolutions"]["phi"]["width"] == pytest.approx(1e-3, rel=0.05)
    assert result["pulls"]["phi"]["rms"] == pytest.approx(1, rel=0.05)
    assert result["pulls"]["q_over_pt"]["width"] == pytest.approx(2, rel=0.05)


def test_a_track_tied_to_the_beam_is_not_compared_with_a_displaced_particle():
    particles = {"vx": np.where(np.arange(COUNT) < 100, 50, 0), "vy": 0.5}
    assert tally_of(particles, {"d0": 0.5, "d0_err": 0.1}).summary()["resolutions"]["d0"]["count"] == COUNT
    result = tally_of(particles, {"d0": 0.5, "d0_err": 0, "z0": 0}).summary()
    assert result["resolutions"]["d0"]["count"] == result["resolutions"]["z0"]["count"] == COUNT - 100
    assert result["resolutions"]["d0"]["rms"] < 1e-9
    assert result["pulls"] == {}
    result = tally_of(particles, {"x0": particles["vx"], "tx": 2, "q_over_p": 5**-0.5}).summary()
    assert [(r["count"], round(r["rms"], 9)) for r in result["resolutions"].values()] == [(COUNT, 0)] * 3


def test_masses_by_species_and_strict_json():
    pdg = np.resize([2212, -2212, 211, 999999999], COUNT)
    mass = np.resize([0.94, 0.94, np.nan, 5], COUNT)
    result = tally_of({"pdg": pdg}, {"mass": mass, "mass_err": 0}).summary()
    assert result["masses"]["p"]["median"] == pytest.approx(0.94, rel=1e-3)
    assert result["resolutions"]["mass"]["mean"] == pytest.approx(0.94 - 0.93827, abs=1e-5)
    assert json.loads(json.dumps(result, allow_nan=False)) == result


def test_efficiency_against_pt_and_radius():
    soft = np.arange(COUNT) < 1000
    tally = tally_of({"px": np.where(soft, 0.25, 2.5), "vx": np.where(soft, 60, 0)}, {}, found=slice(500, None))
    curves = tally.summary()["efficiency_against"]["all"]
    assert [(row["from"], row["value"]) for row in curves["pt"]] == [(0.2, 0.5), (2, 1)]
    assert [(row["from"], row["value"]) for row in curves["radius"]] == [(0, 1), (50, 0.5)]


def test_width_ignores_tails_and_rms_does_not():
    distribution = Distribution()
    distribution.add(noise(2))
    distribution.add(np.array([1e4, np.nan, np.inf]))
    assert distribution.count == COUNT + 1
    assert distribution.width == pytest.approx(2, rel=0.05)
    assert distribution.summary()["rms"] > 100


@given(st.lists(st.floats(-1e6, 1e6), min_size=1), st.floats(0, 1))
def test_quantiles_equal_numpys(values, fraction):
    distribution = Distribution()
    distribution.add(np.array(values))
    tolerance = 1e-3 * max(map(abs, values)) + 1e-12
    assert distribution.quantile(fraction) == pytest.approx(np.quantile(values, fraction), abs=tolerance)


@pytest.mark.parametrize("passed", [0, 3, 10])
def test_intervals_are_clopper_pearson(passed):
    curve = Curve(np.array([0.0, 1, 2]))
    curve.add(np.zeros(10), np.arange(10) < passed)
    (row,) = curve.rows()
    assert (row["low"], row["high"]) == pytest.approx(tuple(binomtest(passed, 10).proportion_ci(ONE_SIGMA)))


def test_widths_follow_pt_and_eta():
    stiff = np.arange(COUNT) % 2
    fitted = {"z0": noise(1) * np.where(stiff, 0.02, 0.1), "z0_err": 0.02}
    result = tally_of({"px": np.where(stiff, 12, 1.2), "pz": 0.1}, fitted).summary()
    soft, hard = result["resolutions_against"]["z0"]["pt"]
    assert [(row["from"], row["to"], row["count"]) for row in (soft, hard)] == [(1, 1.5, 2000), (10, 20, 2000)]
    assert abs(soft["width"] - 0.1) < 3 * soft["error"] < 0.01
    assert [row["width"] for row in result["pulls_against"]["z0"]["pt"]] == pytest.approx([5, 1], rel=0.07)
    assert [row["count"] for row in result["pulls_against"]["z0"]["eta"]] == [COUNT]
