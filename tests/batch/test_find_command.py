"""`hitsieve find` with a real model, on what goes wrong with files."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import hitsieve
from hitsieve.io import read_tracks, write_event


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "planes.model"
    hitsieve.train(hitsieve.simulate("planes", sample=20_000, seed=1)).save(path)
    return path


@pytest.fixture
def table(tmp_path):
    (event,) = hitsieve.simulate("planes", events=1, seed=2)
    return pd.read_parquet(write_event(event, tmp_path / "clean", "event0"))


def test_one_run_over_clean_untidy_empty_and_bad_events(command, model, table, tmp_path):
    folder, output = tmp_path / "clean", tmp_path / "tracks.parquet"
    untidy = table.astype({"layer_id": float}).rename(columns=str.upper).to_csv(sep=";", decimal=",")
    (folder / "event1-hits.csv").write_text("Run 7\n\n" + untidy, encoding="utf-8-sig", newline="\r\n")
    table[:0].to_parquet(folder / "event2-hits.parquet")
    table[:2].to_parquet(folder / "event3-hits.parquet")
    table.assign(x=np.nan).to_parquet(folder / "event4-hits.parquet")
    table.assign(x=table.x / 10, z=table.z / 10).to_parquet(folder / "event5-hits.parquet")
    table[::-1].to_parquet(folder / "event6-hits.parquet")

    result = command("find", folder, "--model", model, "-o", output, "--stats", tmp_path / "stats.json", status=1)
    assert [f"event{number}-hits" in result.stderr for number in range(7)] == [False] * 4 + [True, True, False]
    assert [entry["event_id"] for entry in json.loads((tmp_path / "stats.json").read_text())["events"]] == [
        0,
        1,
        2,
        3,
        6,
    ]
    tracks = read_tracks(output)
    assert set(tracks.event_id) == {0, 1, 6}
    clean, *others = (tracks.take(tracks.event_id == own).to_arrow().drop_columns("event_id") for own in (0, 1, 6))
    assert len(clean) >= 18
    assert others == [clean, clean]


def test_options_map_names_and_units(command, model, table, tmp_path):
    theirs = table.assign(x=table.x / 10, y=table.y / 10, z=table.z / 10).rename(columns={"layer_id": "plane"})
    theirs.to_csv(tmp_path / "theirs.csv")
    mapping = ("--column", "layer_id=plane", "--units", "cm")
    result = command("find", tmp_path / "theirs.csv", "--model", model, "-o", tmp_path / "tracks.csv", *mapping)
    expected = hitsieve.find(table, model)
    assert f"{len(expected)} tracks in 1 event" in result.stdout
    assert read_tracks(tmp_path / "tracks.csv").hit_ids.tolist() == expected.hit_ids.tolist()


def test_the_model_is_never_overwritten(model, table):
    with pytest.raises(hitsieve.InputError, match="is an input"):
        hitsieve.find(table, model, stats=model)


def test_reading_parquet_imports_no_other_formats_library(table, tmp_path):
    script = "import sys, hitsieve; list(hitsieve.read(sys.argv[1])); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script, tmp_path / "clean"], text=True).split()
    assert "pyarrow.parquet" in loaded
    assert not {"uproot", "awkward", "distributed", "numba"} & set(loaded)
