"""The rule for outputs: replace only what hitsieve wrote, of the same kind, and delete nothing."""

import csv
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
import uproot
from matplotlib.figure import Figure

import hitsieve
from hitsieve import Event, Hits, InputError, Labels, Particles, Tracks
from hitsieve.cli import app
from hitsieve.io import read_tracks
from hitsieve.support.kinds import RECIPE_KEY, Kind, kinds_of

HITS = Hits([1, 2, 3], [1, 2, 3], [1, 2, 3], [0, 1, 2], field=3.8)
LABELS, WEIGHED = Labels([0, 1, 2], [1, 1, 2]), Labels([0, 1, 2], [1, 1, 2], [0.5, 0.25, 0.25])
PARTICLES = Particles([1, 2], {"q": [1, -1]})
TRACKS = Tracks.of_event(0, np.array([0, 3]), np.arange(3), {"chi2": np.array([0.5])})
FIND, BARREL = "find {0}/events --model {0}/model", "{0}/barrel --field 2 --wedges 8"
RUNS = {
    "simulate planes --events 2 --background 0 -o .": ["event1-hits.parquet", "event0-particles.parquet"],
    "simulate planes --sample 10 -o .": ["sample-hits.parquet"],
    "train {0}/sample --cells 64 -o my.toml": ["my.toml"],
    "tune {0}/model {0}/events -o tuned": ["tuned"],
    FIND + " -o t.parquet --stats s.json": ["t.parquet", "s.json"],
    **{f"{FIND} -o {name}": [name] for name in ("t.csv", "t.csv.gz", "t.root", "submission.csv")},
    "evaluate {0}/tracks.parquet {0}/events --report r.html": ["r.html"],
    **{f"show {{0}}/events -o p.{suffix}": [f"p.{suffix}"] for suffix in ("png", "pdf", "svg")},
    f"cover {BARREL} -o p.parquet --stats s.json": ["p.parquet", "s.json"],
    "show {0}/barrel --wedge 1 -o p.png": ["p.png"],
    f"cover {BARREL} -o p.csv": ["p.csv"],
    f"trigger {BARREL} -o t.parquet --stats s.json": ["t.parquet", "s.json"],
    "hardware {0}/model --cells 0:4 --block 4 --no-synthesis -o .": ["hitsieve_cell.v", "limits.hex", "report.md"],
}


def run(line, *values):
    app([word.format(*values) for word in line.split()], standalone_mode=False)


def contents(folder="."):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    run("simulate planes --sample 5000 -o {0}/sample", folder)
    run("simulate planes --events 2 --background 0 -o {0}/events", folder)
    run("simulate pixel-barrel --events 1 --pileup 2 -o {0}/barrel", folder)
    run("train {0}/sample --cells 64 -o {0}/model", folder)
    run(FIND + " -o {0}/tracks.parquet", folder)
    return folder


@pytest.mark.parametrize("line", RUNS)
def test_a_command_replaces_its_own_files_and_no_others(inputs, line):
    Path(RUNS[line][0]).write_text("mine")
    run(line + " --overwrite", inputs)
    run(line, inputs)
    for path in map(Path, RUNS[line]):
        ours = path.read_bytes()
        assert ours != b"mine"
        other_kind = inputs / ("model" if line.startswith(("find", "trigger")) else "tracks.parquet")
        for foreign in (b"mine", other_kind.read_bytes()):
            path.write_bytes(foreign)
            before = contents()
            with pytest.raises(InputError, match=f"{path.name} (is not from hitsieve|holds).*--overwrite"):
                run(line, inputs)
            assert contents() == before
        path.write_bytes(ours)


@pytest.mark.parametrize("name", ["event0-hits.parquet", "event0-truth.parquet", "tracks.parquet", "event.png"])
def test_the_demo_refuses_before_it_trains(name, monkeypatch):
    monkeypatch.delattr("hitsieve.api.demo.load_model")
    Path(name).write_text("mine")
    with pytest.raises(InputError, match=name):
        hitsieve.demo(".")


def test_a_forgotten_name_of_the_output_costs_no_hits(inputs):
    shutil.copytree(inputs / "events", "g")
    with pytest.raises(InputError, match="holds a simulated event, not tracks"):
        run("find --model {0}/model -o g/event0-hits.parquet g/event1-hits.parquet", inputs)
    with pytest.raises(InputError, match="is an input"):
        run("find g --model {0}/model -o g/event0-particles.parquet --overwrite", inputs)
    assert contents("g") == contents(inputs / "events")


def test_a_model_replaces_only_a_model(inputs):
    model = hitsieve.Model.load(inputs / "model")
    np.savez("mine.npz", header=np.arange(3))
    with pytest.raises(InputError, match="is not from hitsieve"):
        model.save("mine.npz")
    with pytest.raises(InputError, match="is not from hitsieve"):
        hitsieve.train(lambda: pytest.fail("it began to train"), "mine.npz")
    model.save("mine.npz", overwrite=True)
    assert hitsieve.Model.load("mine.npz").fingerprint == model.fingerprint


def test_what_users_make_of_our_files_is_theirs():
    for name in ("ours.parquet", "more.root", "submission.csv"):
        hitsieve.write(TRACKS, name, events=HITS)
    pq.write_table(pq.read_table("ours.parquet"), "arrow.parquet")
    pq.write_table(pq.read_table("ours.parquet"), "plain.parquet", compression="none")
    pd.read_parquet("ours.parquet").to_parquet("pandas.parquet")
    pd.read_csv("submission.csv").assign(track_id=2).to_csv("submission.csv", index=False)
    with uproot.update("more.root") as file:
        file["note"] = "mine"
    for name in ("arrow.parquet", "plain.parquet", "pandas.parquet", "submission.csv", "more.root"):
        with pytest.raises(InputError, match="is not from hitsieve"):
            hitsieve.write(TRACKS, name, events=HITS)
    Figure().savefig("mine.png")
    with pytest.raises(InputError, match="is not from hitsieve"):
        hitsieve.show(HITS, output="mine.png")


@pytest.mark.parametrize("name", ["t.parquet", "t.csv", "t.root"])
def test_an_empty_file_and_one_without_tracks_are_replaced(name):
    Path(name).touch()
    for tracks in (TRACKS.take(slice(0)), TRACKS):
        hitsieve.write(tracks, name)
    assert len(read_tracks(name)) == 1


def test_simulate_keeps_saved_events():
    hitsieve.write(Event(HITS, WEIGHED, PARTICLES), "event1-hits.parquet")
    before = contents()
    with pytest.raises(InputError, match="holds a saved event, not a simulated event"):
        run("simulate planes --events 2 -o .")
    assert contents() == before
    run("simulate planes --events 2 -o . --overwrite")
    assert contents()["event1-truth.parquet"] == before["event1-truth.parquet"]
    assert len(next(hitsieve.read("event1-hits.parquet")).labels) > 3


def test_events_that_do_not_say_whether_they_were_simulated(monkeypatch):
    monkeypatch.setattr("hitsieve.io.saving.RECIPE_KEY", RECIPE_KEY + b"?")
    run("simulate planes --events 1 -o .")
    hitsieve.write(Event(HITS, LABELS, PARTICLES), "event1-hits.parquet")
    assert [kinds_of(Path(f"event{n}-hits.parquet"))[0] for n in (0, 1)] == [Kind.SIMULATION, Kind.EVENT]


def test_events_of_two_detectors_are_not_mixed(capsys):
    run("simulate planes --events 3 -o .")
    run("simulate planes --events 2 --seed 1 -o .")
    assert "also holds 1 event" in capsys.readouterr().err
    before = contents()
    with pytest.raises(InputError, match=r"event2-hits\.parquet is of another detector"):
        run("simulate telescope --events 2 -o .")
    assert contents() == before


@pytest.mark.parametrize(
    ("new", "aside"), [(HITS, "event0-truth.parquet.old"), (Event(HITS, LABELS), "event0-particles.parquet.old")]
)
def test_earlier_truth_is_neither_deleted_nor_read_with_new_hits(new, aside):
    hitsieve.write(Event(HITS, WEIGHED, PARTICLES), "event0-hits.parquet")
    before = contents()
    with pytest.raises(InputError, match=r"event0-particles\.parquet would be left"):
        hitsieve.write(new, "event0-hits.parquet")
    assert contents() == before
    hitsieve.write(new, "event0-hits.parquet", overwrite=True)
    assert len(contents()) == 3
    assert contents()[aside] == before[aside.removesuffix(".old")]
    (back,) = hitsieve.read(".")
    assert back.labels is None if new is HITS else (back.particles, back.labels.weight) == (None, None)
    assert back.hits.field == 3.8


def test_a_full_disk_leaves_an_event_as_it_was(command):
    resource = pytest.importorskip("resource")
    run("simulate planes --events 1 --background 10000 -o .")
    before, limit = contents(), Path("event0-particles.parquet").stat().st_size * 3
    line = "simulate planes --events 1 --background 10000 -o . --seed 1"
    command(*line.split(), status=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)))
    assert contents() == before


@pytest.mark.parametrize("failing", range(4))
def test_a_failed_move_leaves_an_event_as_it_was(monkeypatch, failing):
    hitsieve.write(Event(HITS, LABELS, PARTICLES), "event0-hits.parquet")
    before, replace, calls = contents(), Path.replace, iter(range(9))
    monkeypatch.setattr(Path, "replace", lambda *paths: replace(*paths) if next(calls) != failing else 1 / 0)
    with pytest.raises(ZeroDivisionError):
        hitsieve.write(Event(HITS.take([0]), Labels([0], [7]), Particles([7], {})), "event0-hits.parquet")
    assert contents() == before


def test_names_in_a_csv_header_stay_text():
    names = ["a,b", "=1+1", "x;@y", 'say "hi"', "two\nlines"]
    hitsieve.write(Tracks.of_event(0, TRACKS.offsets, TRACKS.hit_ids, dict.fromkeys(names, np.ones(1))), "t.csv")
    header, row = csv.reader(Path("t.csv").read_text().splitlines())
    assert header[3:-1] == list(read_tracks("t.csv").columns) == ["a,b", "'=1+1", "x;'@y", 'say "hi"', "two lines"]
    assert len(row) == len(header)


def test_version(command):
    assert command("--version").stdout == f"hitsieve {hitsieve.__version__}\n"


@pytest.mark.skipif(sys.platform == "win32", reason="it sends a signal")
@pytest.mark.parametrize("busy", ["work()", "ThreadPoolExecutor().submit(work).result()"])
def test_ctrl_c_does_not_wait_for_compiled_code(busy):
    program = f"""
import hashlib, pathlib, signal, hitsieve.cli
from concurrent.futures import ThreadPoolExecutor
from hitsieve.support.files import written_whole

def work():
    with written_whole(pathlib.Path("output")) as partial:
        partial.touch()
        print(flush=True)
        hashlib.pbkdf2_hmac("sha512", b"", b"", 2**31 - 1)

signal.signal(signal.SIGINT, signal.default_int_handler)
type(hitsieve.cli.app).__call__ = lambda _: {busy}
hitsieve.cli.main()
"""
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            process.send_signal(signal.SIGINT)
            assert (process.wait(60), process.stderr.read(), contents()) == (130, b"", {})
        finally:
            process.kill()
