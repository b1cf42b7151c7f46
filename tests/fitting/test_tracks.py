"""Single tracks that need more than the plain fit, and ways of fitting that must agree."""

import numpy as np
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose

import hitsieve
from hitsieve.evaluation import match
from hitsieve.fitting.columns import columns_of
from hitsieve.fitting.fitter import Fitter, Seeds
from hitsieve.fitting.measuring import Measurements
from hitsieve.fitting.track import FAILED, GOOD, RADIATED, UNDETERMINED
from hitsieve.io import read_tracks


def fit(model, event, hits=None, chosen=None, **options):
    """Fit the `chosen` hits of every particle, from its true parameters. Return the fit, and the hits' rows."""
    owner, truth = event.labels.particle_id, event.particles
    rows = np.argsort(owner, kind="stable")
    rows = rows if chosen is None else rows[chosen[rows]]
    offsets = np.append(np.searchsorted(owner[rows], truth.particle_id), len(rows))
    pt, none = np.hypot(truth["px"], truth["py"]), np.zeros(len(truth))
    values = np.c_[
        none, truth["vz"], np.arctan2(truth["py"], truth["px"]), np.arcsinh(truth["pz"] / pt), truth["q"] / pt
    ]
    tracks, seeds = Measurements.empty(offsets, rows), Seeds(values, np.zeros(3), none > 0)
    return Fitter(model.fit)(event.hits if hits is None else hits, tracks, seeds, **options), tracks.row


def errors(fitted):
    return np.sqrt(fitted.covariance.diagonal(0, 1, 2)[:, :5])


def test_tracks_of_unequal_length_in_lanes_are_fitted_as_alone(model, event):
    chosen = (np.random.default_rng(0).random(len(event.hits)) < 0.6) | (event.hits.layer_id % 2 == 0)
    (together, _), (alone, _) = (fit(model, event, chosen=chosen, residuals=each) for each in (False, True))
    assert set(together.ndf) == {3, 5, 7, 9, 11}
    assert (together.ndf.tolist(), together.status.tolist()) == (alone.ndf.tolist(), alone.status.tolist())
    assert abs((together.values - alone.values)[:, :5] / errors(alone)).max() < 0.02
    assert_allclose(errors(together), errors(alone), rtol=0.005)
    assert_allclose(together.chi2, alone.chi2, rtol=0.005)


def test_an_outlier_is_dropped(model, event):
    moved = event.hits.layer_id == 3
    fitted, rows = fit(model, event, event.hits.changed(z=event.hits.z + 3.0 * moved))
    without, _ = fit(model, event, chosen=~moved)
    assert moved.sum() == 200
    assert not fitted.kept[moved[rows]].any()
    assert fitted.kept[~moved[rows]].mean() > 0.995
    assert np.quantile(abs(fitted.values - without.values)[:, :5] / errors(without), 0.95) < 0.3


def test_electrons_that_radiate_are_marked_and_pions_are_not(model, solenoid, detector):
    marked = {}
    for name in ("electron", "pion"):
        path = detector(f"[event]\ntracks = 1000\npt = [2, 10]\nparticles = '{name}'", solenoid)
        marked[name] = np.mean(hitsieve.find(hitsieve.simulate(path, events=1), model)["fit_status"] == RADIATED)
    assert marked["electron"] > 0.05
    assert marked["pion"] < 0.005


def assert_usable(model, fitted):
    columns = columns_of(model.fit, fitted)
    assert all(np.isfinite(column).all() for column in columns.values())
    assert (errors(fitted) > 0).all()


def test_two_hits_leave_a_track_undetermined(model, event):
    fitted, _ = fit(model, event, chosen=event.hits.layer_id < 2)
    assert set(fitted.status) <= {UNDETERMINED, FAILED}
    assert np.mean(fitted.status == UNDETERMINED) > 0.9
    assert_usable(model, fitted)


def test_hits_on_no_track_give_a_failed_or_unlikely_fit(model, event):
    hits = event.hits
    turned = (hits.x + 1j * hits.y) * np.exp(2j * np.pi * np.random.default_rng(0).random(len(hits)))
    fitted, _ = fit(model, event, hits.changed(x=turned.real.copy(), y=turned.imag.copy()))
    assert np.mean(fitted.status == FAILED) > 0.5
    assert (fitted.chi2[fitted.status == GOOD] > 100).all()
    assert_usable(model, fitted)


def test_hits_are_listed_along_the_track(model, event):
    tracks = hitsieve.find(event, model)
    layers = np.split(event.hits.layer_id[match(tracks, event).hit_row], tracks.offsets[1:-1])
    assert len(layers) == 200
    assert all((np.diff(own) >= 0).all() for own in layers)


def test_threads_and_the_reference_give_the_same_tracks(model, event):
    expected = hitsieve.find(event, model, threads=1).to_arrow()
    assert len(expected) == 200
    assert hitsieve.find(event, model, threads=3).to_arrow() == expected
    few = event.hits.take(event.labels.particle_id <= 10)
    assert len(expected := hitsieve.find(few, model).to_arrow()) == 10
    assert hitsieve.find(few, model, backend="reference").to_arrow() == expected


def test_the_command_writes_residuals_and_constrains_to_the_beam(model, event, command, tmp_path):
    model.save(tmp_path / "barrel.model")
    hitsieve.write(event, tmp_path / "event0-hits.parquet")
    line = "find event0-hits.parquet --model barrel.model -o tracks.parquet --residuals residuals.parquet"
    command(*line.split(), "--beam-constraint", cwd=tmp_path)
    tracks, table = read_tracks(tmp_path / "tracks.parquet"), pq.read_table(tmp_path / "residuals.parquet")
    assert len(tracks) == 200
    assert tracks["d0_err"].max() < 0.0105
    assert table["hit_id"].to_pylist() == tracks.hit_ids.tolist()
    for axis in "uv":
        pulls = np.divide(table[f"residual_{axis}"], table[f"residual_{axis}_err"])
        assert (pulls.mean(), pulls.std()) == pytest.approx((0, 1), abs=0.08)
