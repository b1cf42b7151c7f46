"""Small events go to a finder in blocks, and nothing but the time tells."""

import json

import numpy as np
import pyarrow as pa
import pytest

from hitsieve import InputError, read
from hitsieve.api.read import as_sources
from hitsieve.api.run import run_finder
from hitsieve.batch import BadEventsError
from hitsieve.data.tracks import FORMAT_KEY
from hitsieve.io import ReadOptions, read_tracks
from hitsieve.io.track_writer import write_tables


def entries(path):
    stats = json.loads(path.read_text())
    assert all(entry.pop("seconds") > 0 and entry.pop("stages")["vote"] > 0 for entry in stats["events"])
    return stats


@pytest.mark.parametrize("form", ["parquet", "csv", "interleaved", "no ids"])
def test_blocks_give_the_tracks_and_counts_of_single_events(finder, block_finder, small_events, tmp_path, form):
    source = tmp_path / ("hits.csv" if form == "csv" else "hits.parquet")
    table = small_events.sample(frac=1, random_state=1) if form == "interleaved" else small_events
    table = table.drop(columns="hit_id") if form == "no ids" else table
    table.to_csv(source) if form == "csv" else table.to_parquet(source, row_group_size=70)
    expected = run_finder(finder, source, stats=tmp_path / "alone.json")
    summary = run_finder(block_finder, source, tmp_path / "tracks.parquet", threads=2, stats=tmp_path / "blocks.json")
    assert (summary.events, summary.hits, summary.tracks) == (100, len(table), len(expected))
    assert (len(block_finder.notes("block")), block_finder.notes("event")) == (7, [])
    assert read_tracks(tmp_path / "tracks.parquet").to_arrow() == expected.to_arrow()
    assert entries(tmp_path / "blocks.json") == entries(tmp_path / "alone.json")


@pytest.mark.parametrize("suffix", ["parquet", "root"])
def test_a_row_of_lists_for_each_event_goes_in_blocks_too(finder, block_finder, small_events, tmp_path, suffix):
    source, lists = (
        tmp_path / f"hits.{suffix}",
        small_events.groupby("event_id").agg(list).reset_index().to_dict("list"),
    )
    for name in ("x", "y", "z", "t", "hit_id", "layer_id"):
        lists[name][20] = []
    lists["y"][90] = [*lists["y"][90], 0.0]
    table = pa.table(lists, metadata={FORMAT_KEY: "1"})
    write_tables([table], source, "hits", 1)
    caught = []
    for each in (finder, block_finder):
        with pytest.raises(BadEventsError, match=r"(?s)1 bad.*event 455: .*the same length") as error:
            run_finder(each, source, stats=tmp_path / "stats.json")
        caught.append((str(error.value), error.value.tracks.to_arrow(), entries(tmp_path / "stats.json")))
    assert caught[0] == caught[1]
    assert sorted(note[0] for note in block_finder.notes("event")) == [105, *range(405, 455, 5), *range(460, 485, 5)]


def test_an_event_of_a_block_is_the_event_that_is_read_alone(small_events):
    (source,) = as_sources(small_events, truth=False, options=ReadOptions(units=["cm"]))
    (block,) = (pending.load().block for pending in source.in_blocks())
    for index, event in enumerate(read(small_events, options=ReadOptions(units=["cm"]))):
        np.testing.assert_equal(vars(block.event(index)), vars(event.hits))
    assert index == 99


def test_a_large_event_goes_alone(block_finder, small_events, monkeypatch):
    monkeypatch.setattr("hitsieve.io.plain.SMALL_EVENT", 19)
    run_finder(block_finder, small_events)
    sizes = small_events.groupby("event_id").size()
    assert set() < set(sizes.index[sizes > 19]) <= {note[0] for note in block_finder.notes("event")}
    assert sum(length for _, length in block_finder.notes("block")) > 80


def test_a_bad_or_odd_event_costs_only_itself(finder, block_finder, small_events):
    table, event = small_events, small_events["event_id"]
    table.loc[event == 490, "x"] = np.nan
    table.loc[event == 400, "layer_id"] = 99
    table.loc[event == 300, "layer_id"] = 98
    table.loc[event == 250, "t"] = np.nan
    table.loc[event == event[event < 100].mode()[0], "hit_id"] = 7
    caught = []
    for each in (finder, block_finder):
        with pytest.raises(BadEventsError, match=r"(?s)3 bad.*490: .*NaN.*400: .*detector.*7 is repeated") as error:
            run_finder(each, table)
        caught.append((str(error.value), error.value.tracks.to_arrow()))
    assert caught[0] == caught[1]
    assert 250 in [note[0] for note in block_finder.notes("event")]
    assert len(block_finder.notes("event")) <= 5 * 16


def test_a_damaged_file_costs_the_same_events_in_blocks(finder, block_finder, small_events, tmp_path):
    source = tmp_path / "hits.parquet"
    small_events.to_parquet(source, row_group_size=100, compression=None, write_page_checksum=True)
    source.write_bytes(source.read_bytes().replace(small_events["x"].to_numpy()[650].tobytes(), bytes(8)))
    summaries = []
    for each in (finder, block_finder):
        with pytest.raises(BadEventsError) as error:
            run_finder(each, source)
        summaries.append(error.value.summary)
    assert summaries[0] == summaries[1]
    assert 40 < summaries[0].events < 70


@pytest.mark.parametrize(("parts", "done"), [(2, 32), (5, 35)])
def test_a_run_resumes_after_a_block_or_within_one(
    finder, block_finder, small_events, tmp_path, monkeypatch, capsys, parts, done
):
    def stop(tracks, _):
        for _ in range(parts):
            next(tracks)
        raise OSError("the disk is full")

    small_events.loc[small_events["event_id"] == 300, "layer_id"] = 98
    output = tmp_path / "tracks.parquet"
    with monkeypatch.context() as patch:
        patch.setattr("hitsieve.batch.run.write_parts", stop)
        with pytest.raises(InputError, match="disk is full"):
            run_finder(block_finder, small_events, output, threads=1)
    with pytest.raises(InputError, match="differs in its inputs"):
        run_finder(block_finder, small_events.assign(hit_id=small_events["hit_id"] - 1), output)
    block_finder.log.unlink()
    assert run_finder(block_finder, small_events, output, threads=1).events == 100
    assert f"resuming after {done} finished events" in capsys.readouterr().err
    assert len(block_finder.notes("event")) == 48 - done
    assert read_tracks(output).to_arrow() == run_finder(finder, small_events).to_arrow()
