"""`cover` on files."""

import csv
import gzip
import json
import subprocess
import sys
from functools import partial

import numpy as np
import pyarrow.parquet as pq
import pytest

import hitsieve
from hitsieve import Hits, InputError
from hitsieve.api.cover import draw_cover
from hitsieve.batch import BadEventsError


@pytest.fixture
def wedge_text():
    rng = np.random.default_rng(0)
    lines = [
        [f"({layer},{5 * layer},0.01,{rng.uniform(-40, 40):.4f})" for layer in rng.integers(1, 6, 200)] for _ in "ab"
    ]
    return "".join(",".join(line) + "\n" for line in lines)


def cover_text(folder, text, name="wedges.txt"):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return hitsieve.cover(folder / name).to_arrow()


@pytest.mark.parametrize(
    ("name", "size", "method", "most_patches"),
    [
        ("typical", 16, "exact", 16.6),
        ("typical", 16, "fewest", 14.5),
        ("typical", 16, "superpatch", 18.48 * 1.02),
        ("hard", 8, "exact", 103),
        ("hard", 12, "fewest", 40),
        ("hard", 32, "exact", 6.5),
    ],
)
def test_the_referee_finds_no_loss_on_the_authors_wedges(shared, tmp_path, name, size, method, most_patches):
    wedges, output = shared / "data" / "wedges" / f"{name}.txt", tmp_path / "patches.parquet"
    summary = hitsieve.cover(wedges, output, size=size, method=method)
    line = [sys.executable, shared / "tools" / "check_cover.py", output, wedges, str(size)]
    verdict = json.loads(subprocess.run(line, check=True, capture_output=True).stdout)
    assert 0.75 * most_patches < verdict["mean_patches"] <= most_patches
    assert verdict["worst_loss_ppm"] == summary.loss_ppm == 0


def test_the_command_writes_patches_and_statistics(command, tmp_path, wedge_text):
    (tmp_path / "run7.txt").write_text(wedge_text)
    arguments = "run7.txt", "-o", "patches.parquet", "--size", 8, "--method", "superpatch", "--stats", "stats.json"
    assert "in 2 wedges" in command("cover", *arguments, cwd=tmp_path).stdout
    table, [stats] = (
        pq.read_table(tmp_path / "patches.parquet"),
        json.loads((tmp_path / "stats.json").read_text())["events"],
    )
    assert table.column_names == ["event_id", "wedge_id", "patch_id", "hit_ids"]
    assert table.schema.metadata[b"hitsieve.format"] == b"1"
    assert np.shape(table["hit_ids"].to_pylist()) == (stats["patches"], 5, 8)
    assert (stats["event_id"], stats["hits"], stats["wedges"]) == (7, 400, 2)
    assert stats["trial_patches"] > stats["patches"]


def test_csv_holds_the_same_patches(tmp_path, wedge_text):
    table = cover_text(tmp_path, wedge_text)
    hitsieve.cover(tmp_path / "wedges.txt", tmp_path / "patches.csv")
    rows = csv.DictReader((tmp_path / "patches.csv").read_text().splitlines())
    assert [json.loads(row["hit_ids"]) for row in rows] == table["hit_ids"].to_pylist()


def test_wedge_files_as_people_save_them(tmp_path, wedge_text):
    clean = cover_text(tmp_path, wedge_text)
    assert len(clean) > 10
    for text in ("\ufeff" + wedge_text, wedge_text.replace("\n", ",\r\n"), wedge_text.replace(",", ", ").strip()):
        assert cover_text(tmp_path, text).equals(clean)
    assert cover_text(tmp_path, gzip.compress(wedge_text.encode()), "wedges.txt.gz").equals(clean)


def test_empty_lines_and_layers_keep_their_places(tmp_path):
    table = cover_text(tmp_path, "\n(2,10,0,1.5),(2,10,0,-1)\n")
    assert table["hit_ids"].to_pylist() == [[[], [], [], [], []], [[], [1, 0], [], [], []]]
    assert table["wedge_id"].to_pylist() == [0, 1]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("(1,5,0,1),(2,10,0)", r"line 3, hit 2: \(2,10,0\) is not four numbers"),
        ("(1,5,0,1),(2,10,0,4", r"line 3, hit 2: '\(2,10,0,4' is no hit"),
        ("(1,5,0,x)", "line 3, hit 1: .* not four numbers"),
        ("(1,5,0,nan)", "line 3, hit 1: .* finite"),
        ("(1.5,5,0,1)", "line 3, hit 1: .* whole layer"),
        ("(1,5,0,1),(2,12,0,1)", "line 3, hit 2: the hits are not on cylinders"),
    ],
)
def test_a_malformed_line_is_named(tmp_path, wedge_text, line, words):
    with pytest.raises(InputError, match=f"wedges.txt: {words}"):
        cover_text(tmp_path, wedge_text + line)


def test_events_in_threads_and_empty_ones(make_hits, random_tracks):
    events = [make_hits(random_tracks(3), noise=noise, seed=0, event_id=noise) for noise in (3000, 0)]
    events.insert(1, Hits([], [], [], [], event_id=5))
    alone, shared = (hitsieve.cover(events, wedges=32, threads=threads) for threads in (1, 3))
    assert list(dict.fromkeys(alone.event_id)) == [3000, 0]
    assert [len(ids) for ids in alone.hits_of(0)] == [16] * 5
    assert alone.to_arrow().equals(shared.to_arrow())


def test_a_million_hits_in_one_spot_are_reported(tmp_path):
    layer = np.arange(10**6) % 5
    summary = hitsieve.cover(
        Hits(50.0 * (layer + 1), 0 * layer, 0 * layer, layer, field=2), tmp_path / "patches.parquet"
    )
    assert summary.loss_ppm == 0
    assert "too crowded" in str(summary)


def test_nothing_is_overwritten_or_left_half_written(tmp_path, wedge_text):
    for name, text in {"a1.csv": wedge_text, "b1.txt": wedge_text, "c2.txt": wedge_text + "(oops"}.items():
        (tmp_path / name).write_text(text)
    for sources, output, words in [
        (["a1.csv"], "a1.csv", "is an input"),
        (["a1.csv", "b1.txt"], "out.parquet", "both event 1"),
        (["c2.txt"], "out.parquet", "line 3"),
    ]:
        with pytest.raises(InputError, match=words):
            hitsieve.cover([tmp_path / name for name in sources], tmp_path / output)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a1.csv", "b1.txt", "c2.txt"]
    assert (tmp_path / "a1.csv").read_text() == wedge_text


def test_a_bad_event_costs_only_itself(tmp_path, make_hits, random_tracks):
    events = [make_hits(random_tracks(5), event_id=number) for number in range(3)]
    events[1].x[7], events[1].y[7] = 0, 160
    with pytest.raises(BadEventsError, match=r"(?s)1 bad event left out.*in event 1, hit 7"):
        hitsieve.cover(events, tmp_path / "patches.parquet", stats=tmp_path / "stats.json")
    with pytest.raises(BadEventsError) as caught:
        hitsieve.cover(events)
    good, stats = hitsieve.cover(events[::2]).to_arrow(), json.loads((tmp_path / "stats.json").read_text())
    assert caught.value.patches.to_arrow().equals(good)
    assert pq.read_table(tmp_path / "patches.parquet").to_pylist() == good.to_pylist()
    assert [[event["event_id"] for event in stats[kind]] for kind in ("events", "bad_events")] == [[0, 2], [1]]


@pytest.mark.parametrize("function", [hitsieve.cover, hitsieve.trigger])
@pytest.mark.parametrize("foreign", ["out.csv", "stats.json"])
def test_only_our_own_outputs_are_replaced(tmp_path, make_hits, random_tracks, function, foreign):
    run = partial(function, make_hits(random_tracks(5)), tmp_path / "out.csv", stats=tmp_path / "stats.json")
    (tmp_path / foreign).write_text("my notes")
    with pytest.raises(InputError, match="--overwrite"):
        run()
    assert (tmp_path / foreign).read_text() == "my notes"
    run(overwrite=True)
    run()
    assert "event_id" in (tmp_path / foreign).read_text()


def test_a_cover_is_drawn(tmp_path, wedge_text, make_hits, random_tracks):
    (tmp_path / "wedges.txt").write_text(wedge_text)
    draw_cover(tmp_path / "wedges.txt", tmp_path / "file.svg", wedge=1)
    draw_cover(make_hits(random_tracks(3), noise=5000, seed=0), tmp_path / "event.svg", wedge=127, size=8)
    assert "Wedge 1, exact cover" in (tmp_path / "file.svg").read_text()
    assert "At 2 T. Wedge 127" in (tmp_path / "event.svg").read_text()
    assert "of 5 x 8 hits, 0 ppm lost" in (tmp_path / "event.svg").read_text()
    with pytest.raises(InputError, match="no wedge 2: choose from 0 to 1"):
        draw_cover(tmp_path / "wedges.txt", tmp_path / "none.png", wedge=2)


def test_trigger_says_what_a_wedge_file_is_for(tmp_path, wedge_text):
    (tmp_path / "wedges.txt").write_text(wedge_text)
    with pytest.raises(InputError, match="is a wedge file, not an event"):
        hitsieve.trigger(tmp_path / "wedges.txt")
