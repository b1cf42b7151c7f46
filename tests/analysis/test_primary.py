"""Primary vertices against the true collisions."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hitsieve
from hitsieve import InputError, Tracks

RELEASED = Path(__file__).parents[1] / "released"


def judge(events):
    """Return the share of collisions that lead a vertex, vertices for each collision, and the widths of the pulls."""
    found = total = 0
    pulls = []
    for tracks, true, source in events:
        vertices = hitsieve.vertex(tracks)
        own = [np.bincount(source[vertices.tracks_of(row)]).argmax() for row in range(len(vertices))]
        names = [name for name in "xyzt" if name in vertices.columns]
        pulls += [np.array([(vertices[n] - true[own, axis]) / vertices[f"{n}_err"] for axis, n in enumerate(names)])]
        found, total = found + len(set(own)), total + len(true)
    low, high = np.percentile(np.hstack(pulls), [15.87, 84.13], axis=1)
    return found / total, np.hstack(pulls).shape[1] / total, (high - low) / 2


@pytest.mark.parametrize(
    ("count", "options"),
    [
        (60, {}),
        (60, {"timed": True}),
        (60, {"beam": (3, -2, 1e-3, -2e-3), "timed": True}),
        (30, {"width": 0.2}),
        (6, {"bz": 0.0, "eta": (2, 4.5), "size": 30, "width": 0.04, "beam": (1, 0.5, 0, 0)}),
        (3, {"beam": (-2, 2, 1e-3, 0)}),
        (1, {"beam": (3, -2, 0, 0), "size": 4}),
        (1, {"size": 150}),
    ],
)
def test_collisions_are_found_once_with_true_errors(collisions, count, options):
    found, vertices, pulls = judge(collisions(count, seed, **options) for seed in range(max(10, 200 // count)))
    assert found > (0.85 if count > 3 else 0.96)
    assert vertices < found + 0.03
    assert pulls == pytest.approx(1, abs=0.22)


def test_time_tells_apart_collisions_at_one_z(collisions):
    timed, plain = (judge(collisions(200, seed, timed=timed) for seed in range(3))[0] for timed in (True, False))
    assert timed > max(plain + 0.05, 0.9)


def test_tracks_without_a_time_join_those_with_one(collisions):
    tracks, true, source = collisions(40, 0, timed=True)
    tracks["t0"][::2] = np.nan
    assert judge([(tracks, true, source)])[0] > 0.9
    assert len(hitsieve.vertex(tracks).track_ids) > 0.95 * len(tracks)


@given(st.integers(1, 40), st.integers(0, 10**6), st.booleans())
def test_a_track_has_one_vertex_whatever_the_order(collisions, count, seed, timed):
    tracks = collisions(count, seed, timed=timed)[0]
    vertices = hitsieve.vertex(tracks)
    shuffled = hitsieve.vertex(tracks.take(np.random.default_rng(seed).permutation(len(tracks))))
    assert len(set(vertices.track_ids)) == len(vertices.track_ids) > len(tracks) / 2
    assert np.diff(vertices.offsets).min() >= 2
    assert (np.diff(vertices["sum_pt2"]) <= 0).all()
    assert np.array_equal(shuffled.track_ids, vertices.track_ids)
    assert shuffled["z"] == pytest.approx(vertices["z"], abs=1e-6)


def test_bad_and_displaced_tracks_are_left_out(collisions):
    tracks = collisions(1, 0, size=40)[0]
    tracks = replace(tracks, columns=tracks.columns | {"fit_status": np.r_[2, 1, np.zeros(len(tracks) - 2, int)]})
    tracks["z0"][2], tracks["eta"][3], tracks["d0"][4:8], tracks["covariance"][8] = (
        np.nan,
        np.inf,
        (5, -9, 40, 2),
        np.nan,
    )
    assert hitsieve.vertex(tracks).track_ids.tolist() == [1, *range(9, len(tracks))]


@pytest.mark.parametrize("count", [0, 1])
def test_too_few_tracks_give_an_empty_table(collisions, tmp_path, count):
    hitsieve.vertex(collisions(1, 0)[0].take(np.arange(count)), tmp_path / "v.parquet")
    table = pd.read_parquet(tmp_path / "v.parquet")
    assert (len(table), table.z_err.dtype, table.ndf.dtype) == (0, float, np.int64)
    assert len(hitsieve.vertex(Tracks.concatenate([]))) == 0


def test_tracks_tied_to_the_axis_give_z_alone(collisions):
    tracks, true, _ = collisions(1, 0)
    columns = {name: column for name, column in tracks.columns.items() if not name.startswith(("d0", "cov", "bz"))}
    vertices = hitsieve.vertex(replace(tracks, columns=columns))
    assert [vertices[name].tolist() for name in ("x", "y_err", "ndf")] == [[0], [0], [len(tracks) - 1]]
    assert abs(vertices["z"][0] - true[0, 2]) < 4 * vertices["z_err"][0] < 0.2
    assert "z" in hitsieve.vertex(RELEASED / "barrel-tracks.csv").columns


@pytest.mark.parametrize("suffix", ["parquet", "csv", "csv.gz", "root"])
def test_files(collisions, tmp_path, suffix):
    tracks = Tracks.concatenate([collisions(5, seed, timed=True)[0] for seed in (3, 7)])
    source, output = tmp_path / "tracks.parquet", tmp_path / f"vertices.{suffix}"
    hitsieve.write(tracks, source)
    for _ in range(2):
        hitsieve.vertex(source, output)
    if suffix == "root":
        table = pytest.importorskip("uproot").open({output: "vertices"}).arrays(library="np")
    else:
        table = (
            pd.read_parquet(output)
            if suffix == "parquet"
            else pd.read_csv(output, converters={"track_ids": json.loads})
        )
    expected = hitsieve.vertex(tracks)
    assert list(table["event_id"]) == [3] * 5 + [7] * 5
    assert list(table["t"]) == pytest.approx(expected["t"])
    assert list(table["track_ids"][9]) == list(expected.tracks_of(9))
    with pytest.raises(InputError, match="holds vertices"):
        hitsieve.write(tracks, output)
    with pytest.raises(InputError, match="is an input"):
        hitsieve.vertex(source, source, overwrite=True)


def test_command(collisions, command, tmp_path):
    hitsieve.write(tracks := collisions(5, 3)[0], tmp_path / "tracks.csv")
    result = command("vertex", "tracks.csv", "-o", "v.csv", "--stats", "s.json", cwd=tmp_path)
    assert result.stdout.startswith("5 vertices in 1 event")
    (event,) = json.loads((tmp_path / "s.json").read_text())["events"]
    assert (event["event_id"], event["tracks"], event["vertices"]) == (3, len(tracks), 5)
    refused = command("vertex", RELEASED / "planes-tracks.csv", "-o", "w.csv", cwd=tmp_path, status=1)
    assert "planes-tracks.csv: these are a telescope's" in refused.stderr
    assert not (tmp_path / "w.csv").exists()


def test_tracks_without_errors_are_refused(collisions):
    tracks = collisions(1, 0)[0]
    with pytest.raises(InputError, match="no z0_err"):
        hitsieve.vertex(replace(tracks, columns={name: tracks[name] for name in ("z0", "phi", "eta")}))
