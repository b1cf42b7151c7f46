"""The covariance and the residuals, on their way from a finder to each format."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
import uproot

from hitsieve import Hits, InputError, Tracks, write
from hitsieve.api.read import as_tracks
from hitsieve.api.run import run_finder
from hitsieve.api.tracks_by_event import TracksByEvent
from hitsieve.data import Found
from hitsieve.io import read_tracks

SUFFIXES = ["parquet", "csv", "csv.gz", "root"]
EVENTS = [Hits(*np.ones((3, size)), np.arange(size), event_id=number) for number, size in enumerate([0, 9, 2, 6])]


def fitted(event_id, count, names=("z0", "phi", "eta")):
    random = np.random.default_rng(event_id)
    roots = random.normal(size=(count, len(names), len(names))) * 10.0 ** random.integers(-9, 3, (count, len(names), 1))
    matrices = roots @ roots.transpose(0, 2, 1)
    columns = {"fit_status": np.arange(count), "d0": np.zeros(count)}
    for place, name in enumerate(names):
        columns |= {name: random.normal(size=count), f"{name}_err": np.sqrt(matrices[:, place, place])}
    columns["covariance"] = matrices[:, *np.tril_indices(len(names))]
    tracks = Tracks.of_event(event_id, 3 * np.arange(count + 1), np.arange(3 * count), columns)
    residuals = np.where(tracks.hit_ids % 2, np.nan, random.normal(size=3 * count))
    return replace(tracks, hit_columns={"layer_id": tracks.hit_ids % 3, "residual_u": residuals})


class Fitter:
    fingerprint = "fitter"

    def __init__(self, stop_at=None):
        self.stop_at, self.seen = stop_at, []

    def prepare(self, hits):
        pass

    def __call__(self, hits, threads=1):
        if hits.event_id == self.stop_at:
            raise RuntimeError("stopped")
        self.seen.append(hits.event_id)
        return Found(fitted(hits.event_id, len(hits) // 3), {}, {})


def frame_of(path):
    if path.suffix == ".root":
        with uproot.open(path) as file:
            assert file["residuals"].title == "hitsieve.format=1"
            return pd.DataFrame(file["residuals"].arrays(library="np"))
    if path.suffix == ".parquet":
        assert pq.read_schema(path).metadata[b"hitsieve.format"] == b"1"
        return pd.read_parquet(path)
    return pyarrow.csv.read_csv(path).to_pandas().drop(columns="hitsieve_format")


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_resumed_run_writes_both_tables_exactly(tmp_path, suffix):
    output, residuals = tmp_path / f"tracks.{suffix}", tmp_path / f"residuals.{suffix}"
    expected = run_finder(Fitter(), EVENTS, residuals=residuals)
    assert len(expected) == 5
    pd.testing.assert_frame_equal(frame_of(residuals), expected.residuals().to_pandas(), check_exact=True)
    with pytest.raises(RuntimeError):
        run_finder(Fitter(stop_at=3), EVENTS, output, residuals=residuals, threads=1)
    with pytest.raises(InputError, match="request for residuals"):
        run_finder(Fitter(), EVENTS, output)
    run_finder(finder := Fitter(), EVENTS, output, residuals=residuals, threads=1)
    assert finder.seen == [3]
    assert read_tracks(output).to_arrow() == expected.to_arrow()
    assert TracksByEvent(output)[3].to_arrow() == fitted(3, 2).to_arrow()
    pd.testing.assert_frame_equal(frame_of(residuals), expected.residuals().to_pandas(), check_exact=True)
    with pytest.raises(InputError, match="holds residuals, not tracks"):
        run_finder(Fitter(), EVENTS, residuals)
    with pytest.raises(InputError, match="holds tracks, not residuals"):
        run_finder(Fitter(), EVENTS, residuals=output)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_no_tracks_keep_their_covariance(tmp_path, suffix):
    write(fitted(0, 0), tmp_path / f"tracks.{suffix}")
    assert read_tracks(tmp_path / f"tracks.{suffix}")["covariance"].shape == (0, 6)


def test_parts_with_other_parameters_share_a_smaller_covariance():
    parts = [Tracks.concatenate([]), fitted(1, 2, ("z0", "eta")), fitted(2, 3)]
    joined = Tracks.concatenate(parts)
    assert joined.parameters == ["z0", "eta"]
    assert np.array_equal(joined.covariance_matrices()[2:], parts[2].covariance_matrices()[:, ::2, ::2])


def test_a_covariance_edited_in_pandas(tmp_path):
    tracks = fitted(1, 4)
    frame = tracks.to_arrow().to_pandas()
    assert as_tracks(frame).to_arrow() == tracks.to_arrow()
    frame.sort_index(axis=1).to_parquet(tmp_path / "sorted.parquet")
    assert read_tracks(tmp_path / "sorted.parquet").parameters == tracks.parameters
    with pytest.raises(InputError, match=r"has 6 numbers in row 0 .* z0, eta has 3"):
        as_tracks(frame.drop(columns="phi_err"))
