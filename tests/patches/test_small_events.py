"""A file's small events go through `trigger` and `cover` together, and nothing but the time tells."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hitsieve
from hitsieve import Hits
from hitsieve.api.cover_plan import Plan
from hitsieve.batch import BadEventsError
from hitsieve.patches import barrel
from hitsieve.patches.trigger import Trigger

COLUMNS = "x", "y", "z", "layer_id", "hit_id"


@pytest.fixture(scope="module")
def events(make_hits, random_tracks):
    """They differ in layers, radii, noise and beam. Some have hits that tie in z, and all lack some."""
    random, events = np.random.default_rng(7), []
    for number in range(120):
        radii = np.arange(1, random.choice([1, 2, 3, 4, 5, 5, 5, 6]) + 1) * random.uniform(45, 55)
        tracks, noise = random_tracks(random.integers(1, 7), seed=number), random.choice([0, 1, 2, 80])
        whole = make_hits(tracks, radii, noise=noise, seed=number)
        own = whole.take(np.append(True, random.random(len(whole) - 1) < 0.95))
        (x, y), z = random.choice([0, 0.7]) * random.uniform(-1, 1, 2), own.z.round(random.choice([2, 9]))
        ids = random.permutation(10 * len(own))[: len(own)]
        events.append(Hits(own.x + x, own.y + y, z, own.layer_id, hit_id=ids, event_id=3 * number, field=2.0))
    return events


def in_one_file(events, path):
    columns = {name: np.concatenate([getattr(hits, name) for hits in events]) for name in COLUMNS}
    columns["event_id"] = np.repeat([hits.event_id for hits in events], [len(hits) for hits in events])
    pq.write_table(pa.table(columns), path)
    return path


def counts_in(path):
    return [entry | {"seconds": 0, "stages": 0} for entry in json.loads(path.read_text())["events"]]


@pytest.mark.parametrize("options", [{}, {"beam": (0.1, 0.0), "every_layer": True}, {"wedges": 3, "size": 8}])
@pytest.mark.parametrize(("command", "alone"), [("trigger", (Trigger, "__call__")), ("cover", (Plan, "_alone"))])
def test_a_file_gives_the_results_of_single_events(events, tmp_path, monkeypatch, command, alone, options):
    run, path = getattr(hitsieve, command), in_one_file(events, tmp_path / "hits.parquet")
    expected = run(events, stats=tmp_path / "alone.json", **options)
    calls, original = [], getattr(*alone)
    monkeypatch.setattr(*alone, lambda *given: calls.append(1) or original(*given))
    monkeypatch.setattr(barrel, "_WEDGES_AT_ONCE", 2000)
    together = run(path, stats=tmp_path / "together.json", field=2, **options)
    assert len(calls) <= 2  # to load kernels
    assert len(expected) > 100
    assert together.to_arrow() == expected.to_arrow()
    assert counts_in(tmp_path / "together.json") == counts_in(tmp_path / "alone.json")


def test_events_whose_beam_is_off_are_among_them(events, tmp_path):
    hitsieve.trigger(in_one_file(events, tmp_path / "hits.parquet"), stats=tmp_path / "stats.json", field=2)
    assert 20 < sum(entry["beam_x_um"] != 0 for entry in counts_in(tmp_path / "stats.json")) < 60


@pytest.mark.parametrize(("command", "kept"), [("trigger", "tracks"), ("cover", "patches")])
def test_a_bad_event_and_a_crowded_one_cost_the_others_nothing(events, make_hits, tmp_path, command, kept):
    crowded = make_hits([(0.01, 1, 0.5, 1e-3 * track) for track in range(20)], event_id=1000)
    flat = Hits(np.arange(50.0, 80), np.zeros(30), np.zeros(30), np.ones(30, int), event_id=1001)
    run, good = getattr(hitsieve, command), [*events[:20], crowded]
    expected = run(good).to_arrow()
    assert run(in_one_file(good, tmp_path / "good.parquet"), field=2).to_arrow() == expected
    with pytest.raises(BadEventsError, match="not on cylinders: in event 1001") as raised:
        run(in_one_file([*good, flat], tmp_path / "bad.parquet"), field=2)
    assert getattr(raised.value, kept).to_arrow() == expected
