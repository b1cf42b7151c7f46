"""A plane under test."""

import numpy as np
import pandas as pd
import pytest

import hitsieve
from hitsieve import InputError
from hitsieve.cli import app


def test_a_recorded_planes_efficiency_and_residuals(events, tmp_path, monkeypatch, capsys):
    """A square of the plane is made blind, in the coordinates in which it records."""
    monkeypatch.chdir(tmp_path)
    names = ("x", "y", "z", "layer_id", "event_id")
    table = pd.concat(pd.DataFrame({name: getattr(event.hits, name) for name in names}) for event in events)
    table[~((table.layer_id == 2) & (abs(table.x - 4) < 2) & (abs(table.y) < 2))].to_parquet("run.parquet")
    for line in (
        "train run.parquet --under-test 2 -o run.model",
        "find run.parquet --model run.model -o tracks.csv --residuals residuals.parquet --threads 1",
        "show tracks.csv --under-test -o plane.png",
    ):
        app(line.split(), standalone_mode=False)
    tracks, residuals = pd.read_csv("tracks.csv").query("test_inside == 1"), pd.read_parquet("residuals.parquet")
    within = np.maximum(abs(tracks.test_x - 4), abs(tracks.test_y)) - 2
    assert (within < -0.05).sum() > 50
    assert tracks.test_hit[within < -0.05].sum() == 0
    assert tracks.test_hit[within > 0.05].mean() == pytest.approx(0.95, abs=0.02)
    own = residuals.query("layer_id == 2")
    assert (own.residual_u / own.residual_u_err).std() == pytest.approx(1, abs=0.15)
    printed = capsys.readouterr().out.split("efficiency ")[-1]
    assert float(printed.split()[0]) == pytest.approx(100 * tracks.test_hit.mean(), abs=1)
    assert (tmp_path / "plane.png").read_bytes().startswith(b"\x89PNG")


def test_a_simulated_plane_has_no_part_in_the_tracks(simulated):
    model = hitsieve.train(simulated(sample=5000), under_test=0, hits=50)
    hits = [event.hits for event in simulated("[faults]\nlayers = []", events=100)]
    moved = [own.changed(x=own.x + 0.01 * (own.layer_id == 0)) for own in hits]
    before, after = (hitsieve.find(own, model, threads=1) for own in (hits, moved))
    assert len(before) > 250
    for name in ("x0", "tx", "chi2", "ndf", "test_x"):
        assert after[name] == pytest.approx(before[name], abs=1e-6)
    assert np.nanmedian(after["test_residual_u"] - before["test_residual_u"]) == pytest.approx(0.01, rel=0.01)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"under_test": 9}, "no layer 9"),
        ({"under_test": "two"}, "give a layer_id"),
        ({"under_test": 1, "layers": ((0, 0), (0, 1), (0, 2))}, "needs 3 planes beside"),
    ],
)
def test_a_plane_that_cannot_be_tested(simulated, options, message):
    with pytest.raises(InputError, match=message):
        hitsieve.train(simulated(sample=2000), **options)


def test_other_tracks_cannot_be_shown_as_a_planes():
    with pytest.raises(InputError, match="train --under-test"):
        hitsieve.show({"hit_ids": [[1, 2, 3]]}, under_test=True)
