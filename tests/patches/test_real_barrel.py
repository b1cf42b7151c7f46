"""`trigger` and `cover` with strays, missing hits, a beam off the axis and other fields."""

import json

import numpy as np
import pyarrow.parquet as pq
import pytest

import hitsieve
from hitsieve import Hits, InputError
from hitsieve.patches.settings import Settings
from hitsieve.patches.trigger import Trigger


def hit_sets(tracks):
    return {frozenset(tracks.hits_of(row).tolist()) for row in range(len(tracks))}


def true_sets(hits, tracks, layers=5):
    return {frozenset(hits.hit_id[hits.hit_id // layers == track].tolist()) for track in range(tracks)}


def contained(patches, tracks):
    groups = [set(ids.tolist()) for ids in np.split(patches.hit_ids, patches.offsets[patches.layer_offsets[1:-1]])]
    return sum(any(track <= group for group in groups) for track in tracks)


def simulated(folder, lines, events=1, **more):
    (folder / "barrel.toml").write_text(f'based_on = "pixel-barrel"\n{lines}')
    return hitsieve.simulate(folder / "barrel.toml", events=events, seed=11, **more)


def stiff_tracks(event, fewest=4):
    """Return the hits of each particle above 10 GeV that has so many."""
    stiff = event.particles.particle_id[np.hypot(event.particles["px"], event.particles["py"]) > 10]
    tracks = {one: frozenset(event.labels.hit_id[event.labels.particle_id == one].tolist()) for one in stiff}
    return {one: hits for one, hits in tracks.items() if len(hits) >= fewest}


def makers(tracks, event):
    """Return the particle that made over half of each track's hits, or 0."""
    owners = np.split(event.labels.particle_id[tracks.hit_ids], tracks.offsets[1:])[:-1]
    return np.array([np.bincount(own).argmax() * (2 * np.bincount(own).max() > len(own)) for own in owners])


@pytest.mark.parametrize("every_layer", [False, True])
@pytest.mark.parametrize(
    ("tracks", "strays"),
    [
        (200, {5: [300]}),
        (200, {5: [0], 6: [75], 7: [125], 8: [400], 9: [500], 10: [30_000]}),
        (200, {5: np.linspace(270, 900, 30)}),
        (200, {5: [175] * 60, 6: [300] * 60}),
        (3, {5: [20], 6: [300]}),
    ],
)
def test_strays_on_other_layers_change_nothing(make_hits, random_tracks, tracks, strays, every_layer):
    hits, r = make_hits(random_tracks(tracks), seed=0), np.concatenate(list(strays.values()))
    layer = np.repeat(list(strays), [len(radii) for radii in strays.values()])
    more = r * np.cos(np.arange(len(r))), r * np.sin(np.arange(len(r))), r, layer
    littered = Hits(*map(np.append, (hits.x, hits.y, hits.z, hits.layer_id), more), field=2)
    found = Trigger(Settings(every_layer=every_layer))(littered)
    assert hit_sets(found.tracks) == true_sets(hits, tracks)
    assert found.counts["strays"] == len(r)
    assert hitsieve.cover(littered).to_arrow().equals(hitsieve.cover(hits).to_arrow())


@pytest.mark.parametrize("radii", [(50, 100, 150, 200, 250), (33, 71, 116, 172, 260, 360, 500)])
@pytest.mark.parametrize("noise", [0, 2000])
def test_a_track_may_lack_any_one_layer(make_hits, random_tracks, radii, noise):
    layers, truth = len(radii), random_tracks(300)
    hits = make_hits(truth, radii, noise=noise, seed=4)
    hits = hits.take((hits.hit_id >= 300 * layers) | (hits.hit_id // layers % layers != hits.layer_id))
    found, tracks = hitsieve.trigger(hits), true_sets(hits, 300, layers)
    assert contained(hitsieve.cover(hits, max_z0=200), tracks) == 300
    right = np.array([frozenset(found.hits_of(row).tolist()) in tracks for row in range(len(found))])
    assert len(found) == 300 >= right.sum() >= 296  # a few take a stranger on the layer that they lack
    assert set(found["ndf"][right]) == {2 * layers - 6}
    made = truth[found.hit_ids[found.offsets[:-1]][right] // layers]
    for name, column in (("q_over_pt", 0), ("z0", 3)):
        assert ((found[name][right] - made[:, column]) / found[f"{name}_err"][right]).std() == pytest.approx(1, abs=0.2)
    assert len(hitsieve.trigger(hits, every_layer=True)) == 300 - right.sum()


def test_tracks_that_leave_through_the_end_are_contained_and_found(make_hits, random_tracks):
    tracks = random_tracks(100) * [1, 1, 0.1, 0.1] + [0, 0, 1.55, 0]
    hits = make_hits(tracks, noise=4000, seed=5)
    hits = hits.take((hits.layer_id < 4) | (abs(hits.z) < 450))
    leavers = true_sets(hits, 100)
    assert {len(track) for track in leavers} == {4}
    assert contained(hitsieve.cover(hits), leavers) == 100 > contained(hitsieve.cover(hits, every_layer=True), leavers)
    assert len(hit_sets(hitsieve.trigger(hits)) & leavers) >= 99


def test_inefficient_layers_at_pile_up_200(tmp_path):
    targets = missed = fakes = 0
    for event in simulated(tmp_path, "barrel.efficiency = 0.97\nevent.tracks = 300\nevent.eta = [-1.1, 1.1]", 6):
        found, strict = hitsieve.trigger(event), hitsieve.trigger(event, every_layer=True)
        stiff, made_by = list(stiff_tracks(event, fewest=0))[:300], makers(found, event)
        assert hit_sets(strict) < hit_sets(found)
        targets, missed, fakes = targets + len(stiff), missed + len({*stiff} - {*made_by}), fakes + (made_by == 0).sum()
    assert targets == 1800
    assert missed < 0.02 * targets
    assert fakes < 3


@pytest.mark.parametrize(
    ("beam", "tracks", "pileup"), [((1, 0), 200, 200), ((-0.1, 0.15), 100, 20), ((3, -4), 10, 0), ((0, 0), 10, 50)]
)
def test_a_beam_off_the_axis_is_found_or_given(tmp_path, beam, tracks, pileup):
    [event] = simulated(tmp_path, f"beam.centre = {[*beam, 0]}\nevent.tracks = {tracks}", pileup=pileup)
    stiff, particles = stiff_tracks(event), event.particles
    assert len(stiff) >= 0.9 * tracks
    for given in (None, beam):
        found = Trigger(Settings(beam=given))(event.hits)
        assert [found.counts[f"beam_{axis}_um"] / 1000 for axis in "xy"] == pytest.approx(beam, abs=0.05 * any(beam))
        made_by = makers(found.tracks, event)
        assert set(stiff) <= set(made_by)
        rows, real = made_by[made_by > 0] - 1, found.tracks.columns
        truth = {"q_over_pt": particles["q"] / np.hypot(particles["px"], particles["py"]), "z0": particles["vz"]}
        for name, values in truth.items():
            assert np.median(abs(real[name][made_by > 0] - values[rows]) / real[f"{name}_err"][made_by > 0]) < 1.5
        assert contained(hitsieve.cover(event, beam=given), stiff.values()) == len(stiff)


def test_one_track_is_enough_to_move_the_beam_but_a_decay_is_not(tmp_path, make_hits):
    gun = "event.eta = [-1, 1]\nbeam.centre = [1.5, 1, 0]\nevent.tracks = "
    assert len(hitsieve.trigger(simulated(tmp_path, f"{gun}1", 20, pileup=0))) == 20
    prompt, [decay] = make_hits([(0.05, 2, 0, 0)]), simulated(tmp_path, f"{gun}2", pileup=0)
    columns = (np.append(getattr(prompt, axis), getattr(decay.hits, axis)) for axis in "xyz")
    found = Trigger(Settings(2))(Hits(*columns, np.append(prompt.layer_id + 1, decay.hits.layer_id)))
    assert frozenset(range(5)) in hit_sets(found.tracks)
    assert found.counts["beam_x_um"] == found.counts["beam_y_um"] == 0


@pytest.mark.parametrize("function", [hitsieve.trigger, hitsieve.cover])
@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({}, "record no magnetic field.*--field"),
        ({"field": 2, "beam": (100, 0)}, "give --beam in mm"),
        ({"field": 2, "beam": (np.nan, 0)}, "give its x and y"),
        ({"field": 2, "beam": 1}, "give its x and y"),
    ],
)
def test_no_field_is_assumed_and_a_bad_beam_is_named(make_hits, random_tracks, function, given, words):
    hits = make_hits(random_tracks(5))
    hits.field = None
    with pytest.raises(InputError, match=words):
        function(hits, **given)


def test_the_commands_take_the_field_from_the_file_unless_it_is_given(command, tmp_path):
    [event] = simulated(tmp_path, "field.bz = 3.8\nbeam.centre = [-1, 0.5, 0]\nevent.tracks = 50", pileup=0)
    hitsieve.write(event, tmp_path / "event0-hits.parquet")
    line = "event0-hits.parquet", "--beam", -1, 0.5, "--every-layer", "--overwrite"
    command("trigger", *line, "-o", "tracks.parquet", "--stats", "stats.json", cwd=tmp_path)
    command("cover", *line, "-o", "patches.parquet", cwd=tmp_path)
    tracks, given = pq.read_table(tmp_path / "tracks.parquet"), {"beam": (-1, 0.5), "every_layer": True}
    made_by = event.labels.particle_id[[hits[0] for hits in tracks["hit_ids"].to_pylist()]]
    assert sorted(made_by) == list(stiff_tracks(event, fewest=5))
    true_pt = np.hypot(event.particles["px"], event.particles["py"])[made_by - 1]
    assert np.median(tracks["pt"].to_numpy() / true_pt) == pytest.approx(1, abs=0.03)
    assert json.loads((tmp_path / "stats.json").read_text())["events"][0]["beam_x_um"] == -1000
    assert hitsieve.trigger(event, field=-3.8, **given)["charge"] == pytest.approx(-tracks["charge"].to_numpy())
    patches = hitsieve.cover(event, field=3.8, **given).to_arrow()
    assert pq.read_table(tmp_path / "patches.parquet").to_pylist() == patches.to_pylist()
