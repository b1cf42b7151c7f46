"""A table's small events are judged in blocks, with the very figures that they have one at a time."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hitsieve
from hitsieve import InputError
from hitsieve.evaluation import Tally
from hitsieve.evaluation.groups import quantiles, ranks

EVENTS, LAYERS = 30, 8
FITS = [("d0", "z0", "phi", "eta", "q_over_pt"), ("x0", "y0", "tx", "q_over_p"), ()]
PARTICLE_IDS = [[1, 2, 3, 4, 5], [0, 1, 2, 3, 4], [-1, -7, 3, 0, 9], [2**62, -(2**62), 5, 2**40, 1]]


def make_event(random, event_id, particle_ids, fitted):
    """Up to five particles from this event's own beam line, noise, and tracks that are right, short, mixed or twice."""
    count = random.integers(0, 6)
    vertex = random.normal([random.choice([0, 3]), 0, 0], [0.05, 0.05, 40], (count, 3))
    momentum = random.normal(0, 2, (count, 3))
    particles = pd.DataFrame(np.c_[vertex, momentum], columns=["vx", "vy", "vz", "px", "py", "pz"])
    particles = particles.assign(particle_id=np.array(particle_ids[:count], np.int64), q=1, event_id=event_id)
    particles["nhits"] = random.integers(6, 9, count)
    owner, layer = np.divmod(np.arange((count + 1) * LAYERS), LAYERS)
    place = np.r_[vertex, [[0, 0, 0]]][owner] + np.r_[momentum, [[1, 1, 1]]][owner] * 30 * (layer[:, None] + 1)
    hits = pd.DataFrame(place + random.normal(0, 0.3, place.shape), columns=list("xyz"))
    labels = pd.array([*particle_ids[:count], random.choice([0, -1, -2])], "Int64")[owner]
    labels[random.random(len(owner)) < random.choice([0, 0.2])] = None
    hit_id = 100 + random.permutation(len(owner))
    hits = hits.assign(layer_id=layer, hit_id=hit_id, particle_id=labels, weight=random.random(len(owner)))
    tracks = []
    for track in random.integers(0, count + 1, random.integers(0, 7)):
        rows = np.where(random.random(LAYERS) < random.choice([0, 0, 0.6]), random.integers(count + 1), track)
        own = hit_id[rows * LAYERS + np.arange(LAYERS)][: random.choice([2, 5, 7, 8, 8])]
        fit = {name + end: random.random() for name in fitted for end in ("", "_err")}
        tracks.append({"event_id": event_id, "hit_ids": own.tolist()} | fit)
    return hits.assign(event_id=event_id), particles, tracks


def make_tables(seed, particle_ids=PARTICLE_IDS[0], fitted=()):
    random = np.random.default_rng(seed)
    hits, particles, tracks = zip(
        *(make_event(random, 90 - n, particle_ids, fitted) for n in range(EVENTS)), strict=True
    )
    return (
        pd.concat(hits, ignore_index=True),
        pd.concat(particles),
        pd.DataFrame([track for own in tracks for track in own]),
    )


@pytest.fixture
def judged_at_once(monkeypatch):
    """How many events each call of `Tally.add` had. A block has at most 12."""
    sizes, add = [], Tally.add
    monkeypatch.setattr("hitsieve.io.plain.BLOCK_EVENTS", 12)
    monkeypatch.setattr(Tally, "add", lambda self, match: sizes.append(len(match.truth.events.ids)) or add(self, match))
    return sizes


@pytest.mark.parametrize("layout", ["pair", "no particles", "truth file", "other order", "further events", "lists"])
@pytest.mark.parametrize("case", range(len(PARTICLE_IDS)))
def test_blocks_have_the_figures_of_single_events(judged_at_once, tmp_path, layout, case):
    hits, particles, tracks = make_tables(case, PARTICLE_IDS[case], FITS[case % 3])
    if layout == "other order":
        particles = particles.sample(frac=1, random_state=0)
    elif layout == "further events":
        hits = hits[hits["event_id"] % 6 != 0]
    elif layout == "lists":
        hits["particle_id"] = hits["particle_id"].fillna(0)
        hits, particles = (pa.table(table.groupby("event_id").agg(list).reset_index()) for table in (hits, particles))
    source = hits if layout == "no particles" else (hits, particles)
    if layout == "truth file":
        source, truth = tmp_path / "run-hits.parquet", ["particle_id", "weight"]
        hits.drop(columns=truth)[hits["hit_id"] < 140].to_parquet(source)
        hits[["event_id", "hit_id", *truth]].to_parquet(tmp_path / "run-truth.parquet")
        particles.to_parquet(tmp_path / "run-particles.parquet")
        tracks = tracks[tracks["hit_ids"].map(max) < 140]
    result = hitsieve.evaluate(tracks, source)
    assert judged_at_once[:2] == [12, 12]
    assert min(result["all_found"], result["fake_tracks"], result["duplicate_tracks"], result["trackml_score"]) > 0
    assert json.dumps(result) == json.dumps(hitsieve.evaluate(tracks, list(hitsieve.read(source))))


def test_a_mistake_in_a_block_names_its_event():
    hits, particles, tracks = make_tables(0)
    wrong = pd.concat([tracks, pd.DataFrame([{"event_id": 77, "hit_ids": [100, 101, 999]}])])
    with pytest.raises(InputError, match=r"event 77: a track has hit 999, which event 77 lacks"):
        hitsieve.evaluate(wrong, (hits, particles))
    twice = particles.iloc[[20]]
    with pytest.raises(InputError, match=r"particle_id \d is repeated"):
        hitsieve.evaluate(tracks, (hits, pd.concat([particles, twice])))


@pytest.mark.parametrize("first", [90, 80, 72])
def test_tracks_of_other_events_are_refused_at_the_same_event(judged_at_once, first):
    hits, particles, _ = make_tables(1)
    real, random = hits[hits["particle_id"].fillna(0) > 0], np.random.default_rng(0)
    mixed = real.groupby(["event_id", "layer_id"])["particle_id"].transform(lambda own: random.permutation(own))
    tracks = real[["event_id", "hit_id"]].assign(track_id=mixed.where(real["event_id"] <= first, real["particle_id"]))
    tracks = tracks[(real.groupby("event_id")["particle_id"].transform("max") > 2) | (real["event_id"] > first)]
    messages = []
    for source in ((hits, particles), list(hitsieve.read((hits, particles)))):
        with pytest.raises(InputError, match="tracks of other events") as error:
            hitsieve.evaluate(tracks, source)
        messages.append(str(error.value))
    assert messages[0] == messages[1]
    assert judged_at_once[0] == 12


@settings(max_examples=50, derandomize=True)
@given(st.lists(st.tuples(st.floats(-1e3, 1e3), st.integers(0, 3))), st.floats(0, 1))
def test_order_statistics_of_groups_equal_numpys(pairs, fraction):
    values, group = np.array([value for value, _ in pairs]), np.array([group for _, group in pairs], np.int64)
    for index, quantile in enumerate(quantiles(values, group, 4, fraction)):
        own = values[group == index]
        assert quantile == pytest.approx(np.quantile(own, fraction) if len(own) else np.nan, abs=1e-9, nan_ok=True)
        assert own[np.argsort(ranks(values, group)[group == index])].tolist() == sorted(own)
