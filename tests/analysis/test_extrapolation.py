"""Crossings against a numerical integration, their covariance against a cloud of tracks, and decays against truth."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import solve_ivp

import hitsieve
from hitsieve import InputError, Tracks

COLLIDER = {"d0": 3, "z0": -20, "phi": 0.4, "eta": 0.7, "q_over_pt": -0.8}
TELESCOPE = {"x0": 3, "y0": -2, "tx": 0.1, "ty": -0.2, "q_over_p": 0.5}
ROOT = np.tril(np.ones((5, 5))) * np.array([[0.05], [0.05], [3e-4], [3e-4], [1e-3]])
COVARIANCE = (ROOT @ ROOT.T)[None]


def integrated(position, momentum, charge, field, height, length):
    """Return the path, position and momentum at the first zero of `height`, or None."""

    def motion(_, state):
        direction = state[3:] / np.linalg.norm(state[3:])
        return np.r_[direction, 0.299792458e-3 * charge * np.cross(direction, field)]

    def event(_, state):
        return height(state[:3])

    event.terminal = True
    result = solve_ivp(
        motion, (0, length), np.r_[position, momentum], "DOP853", events=event, rtol=1e-10, atol=1e-10, max_step=100
    )
    return np.r_[result.t_events[0], result.y_events[0][0]] if result.status else None


@given(st.integers(0, 10**6), st.sampled_from(["radius", "z", "plane", "upright"]), st.sampled_from([2.0, -4.0, 0.0]))
def test_first_crossing(as_tracks, seed, surface, bz):
    rng = np.random.default_rng(seed)
    d0, z0, phi, eta, q_over_pt = values = rng.uniform(-1, 1, 5) * (30, 100, 3, 1, 5)
    point, normal = rng.normal(0, 600, 3), rng.normal(size=3) * {"z": (0, 0, 1), "upright": (1, 1, 0)}.get(surface, 1)
    options = {"radius": {"radius": 700}, "z": {"z": point[2]}}.get(surface, {"point": point, "normal": normal})
    found = hitsieve.extrapolate(as_tracks(dict(zip(COLLIDER, values, strict=True)), COVARIANCE), field=bz, **options)
    height = (lambda at: np.hypot(*at[:2]) - 700) if surface == "radius" else (lambda at: (at - point) @ normal)
    momentum = np.array([np.cos(phi), np.sin(phi), np.sinh(eta)]) / abs(q_over_pt)
    true = integrated((-d0 * np.sin(phi), d0 * np.cos(phi), z0), momentum, np.sign(q_over_pt), (0, 0, bz), height, 6000)
    if true is None:
        assert found.path[0] > 6000 if found.reached[0] else np.isnan(found.position).all()
    else:
        assert np.r_[found.path, found.position[0], found.momentum[0]] == pytest.approx(true, abs=1e-4)


@pytest.mark.parametrize("z", [900, -400])
def test_a_telescopes_tracks_go_either_way(as_tracks, z):
    found = hitsieve.extrapolate(as_tracks(TELESCOPE, COVARIANCE, z_ref=100.0), z=z, field=(0, 1.5, 0))
    momentum = 2 * np.array([0.1, -0.2, 1]) / 1.05**0.5
    true = integrated((3, -2, 100), momentum, 1, (0, 1.5, 0), lambda at: at[2] - z, 2 * z)
    assert np.r_[found.path, found.position[0], found.momentum[0]] == pytest.approx(true, abs=1e-4)


@pytest.mark.parametrize(
    ("values", "options"),
    [
        (COLLIDER, {"radius": 1500}),
        (COLLIDER, {"z": 3000}),
        (COLLIDER, {"point": (500, 0, 0), "normal": (1, 0.3, 0.2)}),
        (TELESCOPE, {"z": 900, "field": (0.2, 1, 0)}),
    ],
)
def test_covariance(as_tracks, values, options):
    cloud = np.array([*values.values()])[:, None] + ROOT @ np.random.default_rng(0).normal(size=(5, 8000))
    many = as_tracks(dict(zip(values, cloud, strict=True)), COVARIANCE.repeat(8000, 0), bz=2.0, z_ref=0.0)
    ends = hitsieve.extrapolate(many, **options)
    (expected,) = hitsieve.extrapolate(as_tracks(values, COVARIANCE, bz=2.0, z_ref=0.0), **options).covariance
    errors = np.sqrt(abs(np.diag(expected))) + 1e-6
    seen = np.cov(np.c_[ends.position, ends.direction, ends.momentum, ends.path].T)
    assert (abs(seen - expected) < 0.06 * np.outer(errors, errors)).all()


def test_straight_and_failed_tracks(as_tracks):
    values = {"d0": 0, "z0": 0, "phi": 0, "eta": [1, -1, 1]}
    tracks = as_tracks(values, COVARIANCE[[0, 0, 0], :4, :4], bz=0.0, fit_status=[0, 0, 2])
    found = hitsieve.extrapolate(tracks, z=100)
    assert found.reached.tolist() == [True, False, False]
    assert found.position[0] == pytest.approx([100 / np.sinh(1), 0, 100])
    assert np.isnan(found.momentum).all()
    assert np.isfinite(found.covariance[0, :6, :6]).all()
    assert len(hitsieve.extrapolate(Tracks.concatenate([]), z=1)) == len(hitsieve.decays(Tracks.concatenate([]))) == 0


@pytest.mark.parametrize(
    ("values", "others", "options", "message"),
    [
        (COLLIDER, {}, {"z": 1}, "field=2"),
        (COLLIDER, {"bz": 2}, {"z": 1, "radius": 1}, "one surface"),
        (COLLIDER, {"bz": 2}, {"radius": -1}, "above 0"),
        (COLLIDER, {"bz": 2}, {"z": "far"}, "finite"),
        (COLLIDER, {"bz": 2}, {"point": (0, 0, 1), "normal": (0, 0, 0)}, "direction"),
        (TELESCOPE, {"z_ref": 0, "bz": 0}, {"z": 1}, "do not say in what field"),
        (TELESCOPE, {"z_ref": 0}, {"z": 1, "field": 1}, "along z"),
        (TELESCOPE, {"z_ref": 0}, {"radius": 1, "field": 0}, "give a plane"),
        (TELESCOPE, {}, {"z": 1, "field": 0}, "no z_ref"),
        ({"x0": 0, "tx": 0}, {"z_ref": 0}, {"z": 1, "field": (0, 1, 0)}, "no q_over_p"),
    ],
)
def test_refusals(as_tracks, values, others, options, message):
    with pytest.raises(InputError, match=message):
        hitsieve.extrapolate(as_tracks(values, COVARIANCE[:, : len(values), : len(values)], **others), **options)


def test_decays(measured):
    rng, masses, count = np.random.default_rng(0), (0.938272, 0.13957), 600
    parent = rng.normal(size=(count, 3)) + np.array([4, 0, 0])
    birth = parent * rng.uniform(1, 20, (count, 1))
    momenta = [share * parent + rng.normal(0, 0.08, (count, 3)) for share in (0.8, 0.2)]
    energy = sum(np.hypot(np.linalg.norm(own, axis=1), mass) for own, mass in zip(momenta, masses, strict=True))
    tracks = measured(np.vstack([birth, birth]), np.vstack(momenta), np.repeat([1, -1], count), rng)
    tracks = replace(tracks, event_id=np.tile(np.arange(count) // 2, 2))
    found = hitsieve.decays(tracks, masses=masses).to_pandas()
    assert (found.event_id == found.positive // 2).all()
    real = found[found.negative - found.positive == count]
    assert len(found) - 0.1 * count < len(real) > 0.98 * count
    assert real.chi2.mean() == pytest.approx(1, abs=0.15)
    assert np.median(np.linalg.norm(real[["x", "y", "z"]] - birth[real.positive], axis=1)) < 0.5
    true = np.sqrt(energy**2 - np.linalg.norm(sum(momenta), axis=1) ** 2)
    assert np.median(abs(real.mass - true[real.positive])) < 0.002
    with pytest.raises(InputError, match="with d0"):
        hitsieve.decays(replace(tracks, columns={"phi": tracks["phi"]}))
