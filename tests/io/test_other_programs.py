"""ACTS's and ColliderML's current files: ACTS's own where pyacts can write them, else in their writers' layout."""

import shutil
import subprocess
import sys
from pathlib import Path

import awkward as ak
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import uproot

from hitsieve import InputError, evaluate, read
from hitsieve.io import read_tracks

PARTS = dict(pv="vertex_primary", sv="vertex_secondary", part="particle", gen="generation", subpart="sub_particle")


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    pytest.importorskip("acts", reason="the 'acts' extra is not installed")
    folder = tmp_path_factory.mktemp("acts")
    subprocess.run([sys.executable, Path(__file__).with_name("acts_files.py"), folder], check=True, capture_output=True)
    return folder


def assert_like_csv(events, written):
    """The same hits, made by particles with the same momenta."""
    events = list(events)
    assert len(events) == 2
    for event, expected in zip(events, read(written / "csv"), strict=True):
        assert (event.event_id, len(event.particles)) == (expected.event_id, 5)
        assert len(event.hits) == len(expected.hits) > 30
        for name in ("x", "y", "z", "layer_id", "volume_id", "module_id"):
            np.testing.assert_allclose(getattr(event.hits, name), getattr(expected.hits, name), atol=1e-3)
        momenta = [
            pd.Series(own.particles["px"], own.particles.particle_id)[own.labels.particle_id]
            for own in (event, expected)
        ]
        np.testing.assert_allclose(*momenta, atol=1e-5)
        np.testing.assert_allclose(event.particles["vt"], 2, atol=1e-5)


@pytest.mark.parametrize("path", ["parquet", "parquet/simhits", "parquet/simhits/simhits_000000-001000.parquet"])
def test_acts_parquet(written, path):
    assert_like_csv(read(written / path), written)
    event, stored = next(read(written / path)), pd.read_parquet(written / "parquet/simhits").iloc[0]
    assert np.isnan(stored.x).any()
    assert event.hits.hit_id.tolist() == np.flatnonzero(~np.isnan(stored.x)).tolist()
    flight = np.linalg.norm([event.hits.x, event.hits.y, event.hits.z - 10], axis=0) / 299.79
    np.testing.assert_allclose(event.hits.t, 2 + flight, atol=0.02)


def test_acts_parquet_renamed_and_without_particles(written, tmp_path):
    table = pq.read_table(*(written / "parquet/simhits").iterdir())
    owners = [[2**64 - 1 if owner == 1 else owner for owner in row] for row in table["particle_id"].to_pylist()]
    place = table.schema.get_field_index("particle_id")
    table = table.set_column(place, table.field(place), pa.array(owners, table.field(place).type))
    pq.write_table(table, tmp_path / "a.parquet")
    event = next(read(tmp_path))
    assert event.hits.t.max() < 10
    assert (event.labels.particle_id == 0).tolist() == [owners[0][row] == 2**64 - 1 for row in event.hits.hit_id]


def assert_as_digitised(hits):
    """Volume 8 has pixels with a clock, and volume 13 has coarser ones without."""
    timed = hits.volume_id == 8
    assert 0 < timed.sum() < len(hits)
    assert (np.isfinite(hits.t) == timed).all()
    for name, errors in dict(u_err=(0.01, 0.02), v_err=(0.01, 0.3), t_err=(10 / 299.792458, 0)).items():
        np.testing.assert_allclose(hits.extras[name], np.where(timed, *errors), rtol=1e-5)


def test_acts_csv_gives_errors_and_the_times_that_it_has(written):
    assert_as_digitised(next(read(written / "csv")).hits)


def test_acts_csv_without_clusters(written, tmp_path):
    shutil.copytree(written / "csv", tmp_path, dirs_exist_ok=True)
    for path in written.glob("*-measurements.csv"):
        assert pd.read_csv(shutil.copy(path, tmp_path)).global_x.isna().all()
    assert_like_csv(read(tmp_path), written)


@pytest.mark.parametrize(("tracks", "events"), [("csv", "csv"), ("parquet", "parquet"), ("parquet/tracks", "parquet")])
def test_acts_tracks_with_their_fit(written, tracks, events):
    result = evaluate(written / tracks, written / events)
    assert (result["tracks"], result["all_found"], result["fakes"]) == (10, 10, 0)
    limits = dict(d0=0.1, z0=0.1, phi=0.003, eta=0.003, q_over_pt=0.02) | ({} if tracks == "csv" else {"t0": 0.05})
    assert {name: result["resolutions"][name]["rms"] < limit for name, limit in limits.items()} == dict.fromkeys(
        limits, True
    )
    if tracks == "csv":
        assert [0.3 < pull["rms"] < 2 for pull in result["pulls"].values()] == [True] * 5


def test_an_acts_tracks_csv_alone_and_beside_another_set(written, tmp_path):
    path = shutil.copy(written / "csv/event000000001-tracks_ckf.csv", tmp_path)
    tracks, expected = read_tracks(path), pd.read_csv(path)
    assert tracks.event_id.tolist() == [1] * 5
    assert np.diff(tracks.offsets).tolist() == expected.nMeasurements.tolist()
    np.testing.assert_allclose(tracks["pt"], expected.pT)
    shutil.copy(path, tmp_path / "event000000001-tracks_ambi.csv")
    with pytest.raises(InputError, match=r"one set.*tracks_ambi"):
        read_tracks(tmp_path)


@pytest.mark.parametrize("clusters", [True, False])
def test_acts_root(written, tmp_path, clusters):
    """pyacts has no ROOT writers, so its CSV is stored under the branches of RootMeasurementWriter and its kin."""

    def table(kind):
        paths = sorted(written.glob(f"csv/*-{kind}.csv"))
        return [pd.read_csv(path).assign(event=number) for number, path in enumerate(paths)]

    links = zip(table("hits"), table("measurement-simhit-map"), strict=True)
    true, own = pd.concat(hits.iloc[link.hit_id] for hits, link in links), pd.concat(table("measurements"))
    place, nan = own.geometry_id.to_numpy(), np.full(len(own), np.nan)
    measured = dict(event_nr=own.event, volume_id=place >> 56, layer_id=place >> 36 & 0xFFF, extra_id=place & 0xFF)
    measured |= dict(surface_id=place >> 8 & 0xFFFFF, rec_loc0=own.local0, rec_loc1=own.local1)
    measured |= dict(var_loc0=own.var_local0, var_loc1=own.var_local1)
    measured |= dict(rec_time=own.time.where(own.var_time > 0), var_time=own.var_time.where(own.var_time > 0))
    measured |= {f"rec_g{axis}": own[f"global_{axis}"] if clusters else nan for axis in "xyz"}
    measured = {name: np.array(column) for name, column in measured.items()}
    measured |= {
        f"particles_{name}": ak.unflatten(np.array(true[f"particle_id_{part}"]), 1) for part, name in PARTS.items()
    }
    names = {f"particle_id_{part}": name for part, name in PARTS.items()}
    particles = [rows.rename(columns=names) for rows in table("particles_simulated")]
    simulated = {name: ak.Array([rows[name].to_numpy() for rows in particles]) for name in particles[0]}
    for name, tree, branches in [
        ("measurements", "measurements", measured),
        ("particles_simulation", "particles", simulated | {"event_id": np.arange(2)}),
        ("hits", "hits", {name: np.array(true[name]) for name in ("geometry_id", "tx")}),
    ]:
        with uproot.recreate(tmp_path / f"{name}.root") as file:
            file.mktree(tree, branches)
    if not clusters:
        shutil.copy(written / "csv/detectors.csv", tmp_path)
    assert_like_csv(read(tmp_path), written)
    assert_as_digitised(next(read(tmp_path)).hits)
    assert evaluate(written / "csv", tmp_path)["all_found"] == 10
    with pytest.raises(InputError, match="true crossings"):
        list(read(tmp_path / "hits.root"))


@pytest.mark.parametrize("depth", range(6))
def test_colliderml_as_downloaded(written, tmp_path, depth):
    """The release has ACTS's columns, but any cell may be empty and times are in ns."""
    for theirs, name in dict(simhits="tracker_hits", particles="particles", tracks="tracks").items():
        table = pd.read_parquet(written / "parquet" / theirs).drop(columns=["t", "measurement_ids"], errors="ignore")
        table = table.assign(**{axis: table[f"true_{axis}"] for axis in "xyz"}) if theirs == "simhits" else table
        config = tmp_path / "CERN__ColliderML-Release-1" / f"ttbar_pu0_{name}"
        (folder := config / "data" / config.name).mkdir(parents=True)
        (config / "metadata.json").write_text("{}")
        for shard in range(2):
            table[shard : shard + 1].to_parquet(folder / f"train-0000{shard}-of-01000.parquet", index=False)
    tracks = [folder / "train-00000-of-01000.parquet", folder, config, config.parent, tmp_path, config][depth]
    hits = Path(str(tracks).replace("_tracks", "_tracker_hits"))
    result = evaluate(config.parent if depth == 5 else tracks, hits)
    assert result["prompt_found"] == result["prompt_particles"] == (10 if depth else 5)
    assert next(read(hits)).particles["vt"][0] > 500


def test_colliderml_tracks(shared):
    folder = shared / "data/colliderml"
    result = evaluate(*folder.glob("*.tracks.*"), folder)
    assert result["tracks"] == sum(map(len, pd.read_parquet(*folder.glob("*.tracks.*")).d0))
    assert result["prompt"] > 0.8
    assert result["fakes"] < 0.02
    assert result["resolutions"]["q_over_pt"]["width"] < 0.02
