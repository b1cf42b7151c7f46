"""Small events are found in one call of compiled code, and nothing but the time tells."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hitsieve
from hitsieve.hough.finder import HoughFinder


@pytest.fixture
def blocks(monkeypatch):
    """What `find_block` has returned."""
    results, find_block = [], HoughFinder.find_block
    monkeypatch.setattr(HoughFinder, "find_block", lambda *given: results.append(find_block(*given)) or results[-1])
    return results


def as_files(detector, folder, count):
    files = [folder / f"event{number}-hits.parquet" for number in range(count)]
    for event, file in zip(hitsieve.simulate(detector, events=count, seed=1), files, strict=True):
        hitsieve.write(event, file)
    return files


def one_by_one(events, model, **options):
    return hitsieve.Tracks.concatenate([hitsieve.find(hits, model, **options) for hits in events])


@pytest.mark.parametrize("options", [{}, {"beam_constraint": True}])
def test_a_file_of_small_events_gives_the_tracks_of_single_events(detector, tmp_path, blocks, options):
    path = detector("[event]\ntracks = 3\nnoise = 8", "telescope")
    model = hitsieve.train(hitsieve.simulate(path, sample=10_000), cells=20_000, hits=100)
    events = [event.hits for event in hitsieve.simulate(path, events=60, seed=1)]
    columns = {
        name: np.concatenate([getattr(hits, name) for hits in events])
        for name in ("x", "y", "z", "layer_id", "module_id", "hit_id")
    }
    columns["event_id"] = np.repeat(np.arange(60), [len(hits) for hits in events])
    pq.write_table(pa.table(columns), tmp_path / "hits.parquet")
    alone, together = one_by_one(events, model, **options), hitsieve.find(tmp_path / "hits.parquet", model, **options)
    assert len(blocks) == 1
    assert blocks[0] is not None
    assert len(alone) > 170
    assert together.to_arrow() == alone.to_arrow()


def test_small_files_of_a_collider_give_the_tracks_and_counts_of_single_events(barrel_file, tmp_path, blocks):
    path = barrel_file(softest=0.15, tracks=30, noise=50)
    model = hitsieve.train(hitsieve.simulate(path, sample=30_000), hits=400)
    events = [event.hits for event in hitsieve.read(as_files(path, tmp_path / "events", 12))]
    together = hitsieve.find(tmp_path / "events", model, stats=tmp_path / "stats.json")
    assert len(model.passes) > 1
    assert [found is not None for found in blocks] == [True]
    assert len(together) > 300
    assert together.to_arrow() == one_by_one(events, model).to_arrow()
    for hits, entry in zip(events, json.loads((tmp_path / "stats.json").read_text())["events"], strict=True):
        assert HoughFinder(model)(hits).counts.items() <= entry.items()


def test_a_bad_or_odd_file_costs_only_itself(barrel, barrel_file, tmp_path, blocks):
    files = as_files(barrel_file(tracks=20, noise=20), tmp_path, 6)
    expected = one_by_one(files[:2] + files[3:], barrel)
    table = pq.read_table(files[2])
    pq.write_table(table.set_column(table.column_names.index("x"), "x", [np.full(len(table), np.nan)]), files[2])
    with pytest.raises(hitsieve.InputError, match=f"(?s)1 bad event.*{files[2].name}") as caught:
        hitsieve.find(files, barrel)
    assert caught.value.tracks.to_arrow() == expected.to_arrow()
