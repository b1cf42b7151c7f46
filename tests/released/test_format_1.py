"""Models, events, tracks and patches that 6ed24be wrote still open, whole."""

import json
import shutil
from pathlib import Path

import numpy as np
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import hitsieve
from hitsieve.io import read_tracks

HERE = Path(__file__).parent
TRACKS = {"barrel": 8, "planes": 20}
detectors = pytest.mark.parametrize("name", TRACKS)
formats = pytest.mark.parametrize("end", ["parquet", "csv"])


def columns(path):
    """Read a table without hitsieve."""
    if path.suffix == ".parquet":
        return pq.read_table(path).to_pydict()
    table = pyarrow.csv.read_csv(path).drop_columns("hitsieve_format").to_pydict()
    return table | {"hit_ids": [json.loads(text) for text in table["hit_ids"]]}


@detectors
def test_events_open_whole(name):
    (event,) = hitsieve.read(HERE / name)
    hits, particles = (columns(HERE / name / f"event0-{table}.parquet") for table in ("hits", "particles"))
    assert len(particles["particle_id"]) == TRACKS[name]
    assert set(hits.pop("event_id", [0])) == set(particles.pop("event_id", [0])) == {event.hits.event_id}
    labels = dict(zip(event.labels.hit_id, event.labels.particle_id, strict=True))
    assert [labels[hit] for hit in hits["hit_id"]] == hits.pop("particle_id")
    assert {column: getattr(event.hits, column).tolist() for column in hits} == hits
    assert event.particles.particle_id.tolist() == particles.pop("particle_id")
    assert {column: event.particles[column].tolist() for column in particles} == particles


@detectors
@formats
def test_tracks_open_whole(name, end):
    path = HERE / f"{name}-tracks.{end}"
    tracks = read_tracks(path)
    assert len(tracks) == TRACKS[name]
    assert tracks.to_arrow().to_pydict() == columns(path) == columns(path.with_suffix(".parquet"))


@detectors
def test_models_open_whole(name, tmp_path):
    """All that was stored comes out again when the model is saved."""
    hitsieve.Model.load(HERE / f"{name}.model").save(tmp_path / "again.model")
    with np.load(HERE / f"{name}.model") as before, np.load(tmp_path / "again.model") as after:
        stored, saved = dict(before), dict(after)
    old, new = (json.loads(arrays.pop("header").tobytes()) for arrays in (stored, saved))
    for each in old["passes"]:
        each["cuts"] |= {"retry": False, "branch": False, "settled": 5}  # how version 1 searched
    for key in ("coordinates", "families", "passes", "provenance"):
        assert new[key] == old[key], key
    assert len(stored) == 53
    for member, values in stored.items():
        np.testing.assert_array_equal(saved[member], values, err_msg=member)


@detectors
def test_models_find_the_stored_tracks(name):
    model = hitsieve.Model.load(HERE / f"{name}.model")
    assert ("no symmetry" in model.describe()) == (name == "planes")
    found, stored = hitsieve.find(HERE / name, model).to_arrow().to_pydict(), columns(HERE / f"{name}-tracks.parquet")
    assert len(found["hit_ids"]) == TRACKS[name]
    assert found["hit_ids"] == stored.pop("hit_ids")
    for column, values in stored.items():
        if not column.endswith("_err"):
            np.testing.assert_allclose(found[column], values, rtol=1e-6, atol=1e-9, err_msg=column)
        elif any(values):
            # Errors now come from a fit about the final parameters, which may lie in the next sector.
            change = abs(np.divide(found[column], values) - 1)
            assert (np.median(change) < 1e-4, change.max() < 0.05) == (True, True), column
        else:
            assert column not in found


@formats
def test_patches_open_whole_and_have_todays_layout(end, tmp_path):
    """Patches have no reader of ours, so a user's own must serve for old files and new."""
    path, (event,) = HERE / f"barrel-patches.{end}", hitsieve.read(HERE / "barrel")
    stored, layer_of = columns(path), dict(zip(event.hits.hit_id, event.hits.layer_id, strict=True))
    assert stored == columns(path.with_suffix(".parquet"))
    output = Path(shutil.copy(path, tmp_path))
    hitsieve.cover(event, output, field=2, wedges=4, size=4, min_pt=5, max_z0=10)
    assert list(columns(output)) == list(stored) == ["event_id", "wedge_id", "patch_id", "hit_ids"]
    assert len(stored["hit_ids"]) == 16
    for patch in stored["hit_ids"] + columns(output)["hit_ids"]:
        assert [{layer_of[hit] for hit in hits} for hits in patch] == [{layer} for layer in range(5)]
