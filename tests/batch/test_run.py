import json
import resource
import time
from itertools import count, islice

import numpy as np
import pandas as pd
import pytest

from hitsieve import InputError, read
from hitsieve.api.run import run_finder
from hitsieve.batch import BadEventsError, ordered_map
from hitsieve.io import ReadOptions, read_tracks


def test_the_map_keeps_order_and_takes_few_items_ahead():
    items = count()
    results = ordered_map(lambda item: time.sleep(item % 3 / 500) or -item, items, threads=3)
    assert list(islice(results, 20)) == [-item for item in range(20)]
    results.close()
    assert next(items) <= 26


@pytest.mark.parametrize("suffix", ["parquet", "csv", "root"])
def test_a_file_has_the_same_tracks_as_memory_whatever_the_threads(finder, events, tmp_path, monkeypatch, suffix):
    monkeypatch.setattr("hitsieve.io.track_writer._GROUP_HITS", 1000)
    expected, output = run_finder(finder, events, threads=1), tmp_path / "out" / f"tracks.{suffix}"
    summary = run_finder(finder, events, output, threads=3, stats=tmp_path / "stats.json")
    assert set(expected.event_id) == set(range(20)) - {2, 3}
    assert read_tracks(output).to_arrow() == expected.to_arrow()
    assert (summary.events, summary.tracks) == (20, len(expected))
    assert list(output.parent.iterdir()) == [output]
    entry = json.loads((tmp_path / "stats.json").read_text())["events"][1]
    assert entry.pop("seconds") > 0
    assert entry == {"event_id": 1, "hits": 301, "tracks": 100, "ignored": 1, "stages": {"vote": 0.5}}


def test_a_submission_streams_too(finder, events, tmp_path):
    summary = run_finder(finder, events, tmp_path / "submission.csv")
    rows = pd.read_csv(tmp_path / "submission.csv")
    assert len(rows.drop_duplicates(["event_id", "hit_id"])) == len(rows) == summary.hits
    assert len(read_tracks(tmp_path / "submission.csv")) == summary.tracks


def test_threads_go_to_the_finder_only_for_a_single_event(finder, events):
    run_finder(finder, events / "event0-hits.parquet", threads=4)
    run_finder(finder, events, threads=4)
    assert [threads for _, _, threads in finder.notes("event")] == [4] + [1] * 20


def test_the_finder_is_prepared_once(finder, events):
    run_finder(finder, events, threads=1)
    assert finder.notes("prepared") == [(0,)]


def test_bad_events_are_named_and_the_rest_are_kept(finder, events, tmp_path):
    (events / "event5-hits.parquet").write_bytes(b"PAR1")
    pd.DataFrame(dict(x=[1, np.nan, 1], y=0, z=0, layer_id=[1, 1, 99], event_id=[30, 31, 32])).to_csv(
        events / "more-hits.csv"
    )
    with pytest.raises(BadEventsError, match=r"(?s)3 bad.*event5-hits.*event 31: .*NaN.*event 32: .*another detector"):
        run_finder(finder, events, tmp_path / "tracks.parquet", stats=tmp_path / "stats.json")
    stats = json.loads((tmp_path / "stats.json").read_text())
    assert (len(stats["events"]), len(stats["bad_events"])) == (20, 3)
    with pytest.raises(BadEventsError) as caught:
        run_finder(finder, events)
    assert set(caught.value.tracks.event_id) == set(range(20)) - {2, 3, 5}
    assert read_tracks(tmp_path / "tracks.parquet").to_arrow() == caught.value.tracks.to_arrow()


@pytest.mark.parametrize("source", ["", "event0-hits.parquet"])
def test_without_a_good_event_nothing_is_written(finder, events, tmp_path, source):
    options, folder = ReadOptions({"t": "absent"}), tmp_path / "out"
    with pytest.raises(InputError, match="no column 'absent'"):
        run_finder(finder, events / source, folder / "tracks.parquet", options=options, stats=folder / "stats.json")
    assert not list(folder.iterdir())


def test_inputs_are_never_overwritten(finder, events, tmp_path):
    (events / "event4-particles.parquet").write_text("truth")
    (tmp_path / "link.parquet").symlink_to(events / "event1-hits.parquet")
    for path in (events / "event0-hits.parquet", events / "event4-particles.parquet", tmp_path / "link.parquet"):
        with pytest.raises(InputError, match="is an input"):
            run_finder(finder, events, path)
        with pytest.raises(InputError, match="is an input"):
            run_finder(finder, events, stats=path)
    with pytest.raises(InputError, match="its own"):
        run_finder(finder, events, tmp_path / "a.csv", stats=tmp_path / "a.csv")
    assert not finder.notes("event")


@pytest.mark.parametrize("in_one_file", [False, True])
def test_a_killed_run_resumes_with_the_same_finder_and_inputs_only(
    finder, events, tmp_path, start_run, wait_for, in_one_file
):
    source, output = events, tmp_path / "out" / "tracks.parquet"
    if in_one_file:
        source = tmp_path / "all.parquet"
        parts = [
            pd.read_parquet(events / f"event{number}-hits.parquet").assign(event_id=number) for number in range(20)
        ]
        pd.concat(parts).to_parquet(source)
    (hold := finder.log.with_suffix(".hold-12")).touch()
    run = start_run(source, output, threads=1)
    wait_for(lambda: 12 in [note[0] for note in finder.notes("event")])
    with pytest.raises(InputError, match="another run is writing"):
        run_finder(finder, source, output)
    run.kill()
    run.wait()
    hold.unlink()
    assert all(path.name.startswith(".") for path in output.parent.iterdir())

    with pytest.raises(InputError, match="differs in its model"):
        run_finder(type(finder)(finder.log, "another"), source, output)
    with pytest.raises(InputError, match="differs in its inputs"):
        run_finder(finder, events / "event0-hits.parquet", output)
    with pytest.raises(InputError, match="differs in its inputs"):
        run_finder(finder, source, output, options=ReadOptions(units=["cm"]))

    journal = output.with_name(".tracks.parquet.resume")
    journal.write_bytes(journal.read_bytes()[:-9] + bytes(50))  # as a power cut leaves it
    finder.log.unlink()
    run_finder(finder, source, output, threads=1)
    assert [note[0] for note in finder.notes("event")] == list(range(11, 20))
    run_finder(finder, source, tmp_path / "undisturbed.parquet")
    assert output.read_bytes() == (tmp_path / "undisturbed.parquet").read_bytes()
    assert list(output.parent.iterdir()) == [output]


def test_a_full_disk_costs_no_finished_event(finder, events, tmp_path, start_run):
    output, room = tmp_path / "out" / "tracks.parquet", 40_000
    run = start_run(events, output, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)))
    message = run.communicate()[1]
    assert (run.returncode, "cannot be written" in message, "Traceback" in message) == (1, True, False)
    assert [path.name for path in output.parent.iterdir()] == [f".{output.name}.resume"]
    finder.log.unlink()
    run_finder(finder, events, output)
    assert len(finder.notes("event")) in range(5, 20)
    assert read_tracks(output).to_arrow() == run_finder(finder, events).to_arrow()


def test_events_in_memory_resume_only_with_the_same_values(finder, events, tmp_path, monkeypatch):
    held, output = list(read(events)), tmp_path / "tracks.parquet"
    with monkeypatch.context() as patch:
        patch.setattr(
            "hitsieve.batch.run.write_parts", lambda parts, _: (list(parts), (tmp_path / "absent").read_text())
        )
        with pytest.raises(InputError, match="cannot be written"):
            run_finder(finder, held, output)
    held[5].hits.z = held[5].hits.z + 1
    with pytest.raises(InputError, match="differs in its inputs"):
        run_finder(finder, held, output)
    assert run_finder(finder, read(events), output).events == len(finder.notes("event")) == 20
