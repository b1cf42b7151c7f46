import json

import numpy as np
import pyarrow.parquet as pq
import pytest

import hitsieve
from hitsieve import Event, Hits, InputError, Labels, Particles, Tracks
from hitsieve.data.tracks import FORMAT_KEY

PARTICLES, LAYERS = 10, 7


def event_of(event_id):
    owner, layer = np.divmod(np.arange(PARTICLES * LAYERS), LAYERS)
    hits = Hits(layer + 1, owner, 0 * layer, layer, event_id=event_id)
    columns = {"q": 1, "px": 2, "py": 0, "pz": 0, "vx": 0, "vy": 0, "vz": 0}
    particles = Particles(np.arange(PARTICLES) + 1, {name: [value] * PARTICLES for name, value in columns.items()})
    return Event(hits, Labels(hits.hit_id, owner + 1), particles)


def first_tracks(event_id, count):
    fitted = {"z0": np.linspace(-1, 1, count), "z0_err": np.ones(count)}
    return Tracks.of_event(event_id, np.arange(count + 1) * LAYERS, np.arange(count * LAYERS), fitted)


@pytest.fixture
def run(tmp_path):
    """Events 0 to 3, of which event N has 3 N tracks."""
    for event_id in range(4):
        hitsieve.write(event_of(event_id), tmp_path / f"event{event_id}-hits.parquet")
    tracks = Tracks.concatenate([first_tracks(event_id, 3 * event_id) for event_id in range(4)])
    hitsieve.write(tracks, tmp_path / "tracks.parquet")
    return tracks


def test_the_command_prints_strict_json_or_a_table(run, command, tmp_path):
    printed = command("evaluate", tmp_path / "tracks.parquet", tmp_path, "--json").stdout
    result = json.loads(printed, parse_constant=pytest.fail)
    assert (result["events"], result["prompt"], result["trackml_score"]) == (4, 18 / 40, None)
    assert result == hitsieve.evaluate(run, [event_of(event_id) for event_id in range(4)])
    table = command("evaluate", tmp_path / "tracks.parquet", tmp_path).stdout
    assert "45.00% (18 of 40)" in table
    assert "pull width" in table


@pytest.mark.parametrize("rows", [1, 4, 100])
def test_neither_row_groups_nor_the_order_of_tracks_matter(run, tmp_path, rows):
    shuffled = run.take(np.random.default_rng(0).permutation(len(run)))
    pq.write_table(shuffled.to_arrow(), tmp_path / "tracks.parquet", row_group_size=rows)
    assert hitsieve.evaluate(tmp_path / "tracks.parquet", tmp_path) == hitsieve.evaluate(run, tmp_path)


def test_a_second_finder_and_some_of_the_events(run):
    result = hitsieve.evaluate(run, event_of(2), compare=first_tracks(2, 10).to_arrow())
    assert (result["prompt"], result["compared"]["prompt"]) == (0.6, 1)


def test_mistakes_are_named(run, tmp_path):
    tracks = tmp_path / "tracks.parquet"
    with pytest.raises(InputError, match="events 1 to 3, and none of event 9"):
        hitsieve.evaluate(tracks, event_of(9))
    with pytest.raises(InputError, match=r"must end in \.html"):
        hitsieve.evaluate(tracks, tmp_path, report=tracks)
    with pytest.raises(InputError, match="goes with --report"):
        hitsieve.evaluate(tracks, tmp_path, stats=tracks)
    hitsieve.write(event_of(1).hits, tmp_path / "event1-hits.parquet", overwrite=True)
    with pytest.raises(InputError, match=r"event1-hits\.parquet.*particle_id"):
        hitsieve.evaluate(tracks, tmp_path)
    pq.write_table(run.to_arrow().replace_schema_metadata({FORMAT_KEY: "99"}), tracks, row_group_size=4)
    with pytest.raises(InputError, match="format 99"):
        hitsieve.evaluate(tracks, tmp_path)
    tracks.write_bytes(tracks.read_bytes()[:-50])
    with pytest.raises(InputError, match=r"tracks\.parquet"):
        hitsieve.evaluate(tracks, tmp_path)
