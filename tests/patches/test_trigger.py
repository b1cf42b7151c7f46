import itertools
import json
import pickle

import numpy as np
import pyarrow.parquet as pq
import pytest

import hitsieve
from hitsieve import Hits, InputError
from hitsieve.patches.barrel import barrel_of
from hitsieve.patches.links import Superpoints, find_chains
from hitsieve.patches.search import route_of
from hitsieve.patches.settings import Settings
from hitsieve.patches.trigger import Trigger
from hitsieve.simulation import load_detector, simulate_event

PARAMETERS = ("q_over_pt", "phi", "eta", "z0")


def owners(tracks, layers=5):
    """Return the track that made most of each found track's hits, or -1 where none made over half."""
    votes = [np.unique(tracks.hits_of(row) // layers, return_counts=True) for row in range(len(tracks))]
    return np.array([names[counts.argmax()] if 2 * counts.max() > counts.sum() else -1 for names, counts in votes])


def joined(*parts):
    columns = (np.concatenate([getattr(part, name) for part in parts]) for name in ("x", "y", "z", "layer_id"))
    return Hits(*columns, field=parts[0].field)


def residuals(found, truth):
    difference = np.column_stack([found[name] for name in PARAMETERS]) - truth
    difference[:, 1] = (difference[:, 1] + np.pi) % (2 * np.pi) - np.pi
    return difference


@pytest.mark.parametrize(
    ("radii", "field", "min_pt"),
    [
        ((50, 100, 150, 200, 250), 2, 10),
        ((33, 71, 116, 172, 260), -3.8, 10),
        ((40, 90, 130, 240), 2, 10),
        ((260, 360, 500, 660, 820, 1000), -2, 3),
    ],
)
def test_every_stiff_track_is_found_once_with_right_errors(make_hits, random_tracks, radii, field, min_pt):
    stiff, soft = random_tracks(1000, min_pt), random_tracks(1000, min_pt / 4, seed=1)
    soft[:, 0] += np.sign(soft[:, 0]) * 2 / min_pt
    hits = make_hits(np.vstack([stiff, soft]), radii, field, noise=5000, seed=2)
    found = hitsieve.trigger(hits, min_pt=min_pt, every_layer=len(radii) < 5)
    made_by = owners(found, len(radii))
    assert sorted(made_by) == list(range(1000))
    pulls = residuals(found, stiff[made_by]) / np.column_stack([found[f"{name}_err"] for name in PARAMETERS])
    assert abs(pulls.mean(axis=0)).max() < 0.15
    assert pulls.std(axis=0) == pytest.approx(0.95, abs=0.13)
    assert (found["chi2"] / found["ndf"]).mean() == pytest.approx(1, abs=0.1)


def test_simulated_pile_up():
    detector, targets, found_targets = load_detector("pixel-barrel"), 0, 0
    for number in range(5):
        event = simulate_event(detector, number, 7)
        found, made_by = hitsieve.trigger(event, every_layer=True), event.labels.particle_id
        pt = np.append(0, np.hypot(event.particles["px"], event.particles["py"]))
        stiff = np.flatnonzero((pt > 10) & (np.bincount(made_by, minlength=len(pt)) == 5))
        particles = np.median(made_by[found.hit_ids].reshape(-1, 5), axis=1).astype(int)
        assert len(set(particles)) == len(particles)
        assert pt[particles].min() > 5
        targets, found_targets = targets + len(stiff), found_targets + np.isin(stiff, particles).sum()
    assert found_targets == targets > 30


@pytest.mark.parametrize("field", [2, -2])
def test_one_clean_track_anywhere(make_hits, field):
    finder = Trigger(Settings(field))
    angles = (0, np.pi / 2, np.pi, -np.pi, np.pi - 0.003, 0.003 - np.pi)
    for track in itertools.product((0.1, -0.1, 1e-4, -1e-4), angles, (0, -1.4), (0, 150)):
        found = finder(make_hits([track], field=field)).tracks
        assert found.hit_ids.tolist() == [0, 1, 2, 3, 4]
        assert abs(residuals(found, track)).max() < 1e-7
        assert (found["charge"][0], found["pt"][0]) == (np.sign(track[0]), pytest.approx(1 / abs(track[0])))


def test_a_straight_track_has_finite_parameters(make_hits):
    found = hitsieve.trigger(make_hits([(0, 0, 0, 0)]))
    assert len(found) == 1
    assert all(np.isfinite(column).all() for column in found.columns.values())


@pytest.mark.parametrize("may_lack", [False, True])
def test_the_search_gives_the_best_chain_of_each_last_hit(make_hits, random_tracks, may_lack):
    radii = np.array([40.0, 90, 130, 190, 240])
    barrel = barrel_of(make_hits(random_tracks(5) * [1, 0.01, 0.1, 0.1], radii, seed=0).take(np.arange(25) != 6))
    route, on_layer = (
        route_of(radii[None], np.array([2.0]), Settings(2), may_lack),
        np.split(np.arange(24), barrel.offsets[0, 1:-1]),
    )
    triplets = zip(
        route.inner[route.pair[route.source]],
        *np.array([route.inner, route.outer])[:, route.pair[route.target]],
        strict=True,
    )
    scales, best = dict(zip(triplets, np.column_stack([route.per_bend[0], route.per_slope[0]]), strict=True)), {}
    for layers in [range(5), *itertools.combinations(range(5), 4)][: 1 + 5 * may_lack]:
        chains = np.array(list(itertools.product(*(on_layer[layer] for layer in layers))))
        chord, turn = np.hypot(np.diff(barrel.x[chains]), np.diff(barrel.y[chains])), np.diff(barrel.phi[chains])
        links = np.stack([np.sin(turn), np.diff(barrel.z[chains]) * np.sinc(turn / np.pi)], axis=2) / chord[..., None]
        kinks = np.diff(links, axis=1) * [scales[tuple(layers[at : at + 3])] for at in range(len(layers) - 2)]
        for cost, chain in zip((kinks**2).sum(axis=(1, 2)), chains.tolist(), strict=True):
            end = len(layers), layers[-2], chain[-1]
            best[end] = min(best.get(end, (np.inf,)), (cost, chain))
    patch = Superpoints(np.arange(24), barrel.offsets[:, :-1].copy(), np.diff(barrel.offsets), np.arange(1), 7)
    found = find_chains(barrel, patch, route._replace(limits=np.full_like(route.limits, 1e30)))
    assert len(found) == (20 if may_lack else 5)
    assert sorted(chain[chain >= 0].tolist() for chain in found) == sorted(chain for _, chain in best.values())


@pytest.mark.parametrize(("outwards", "aside"), [(0, 0), (0, 0.05), (0, 0.4), (2, 0)])
def test_two_hits_in_each_layer_make_one_track(make_hits, random_tracks, outwards, aside):
    tracks, radii = random_tracks(50, seed=1), np.arange(1, 6) * 50.0
    second = make_hits(tracks + np.array([0, 0, 0, aside]), radii + outwards)
    found = hitsieve.trigger(joined(make_hits(tracks, radii), second))
    assert len(found) == 50
    assert sorted(found.hit_ids) == list(range(500))
    assert np.isfinite(found["chi2"]).all()


def test_close_tracks_in_one_patch_are_all_found(make_hits):
    tracks = [(0.05, 1 + 0.004 * (step % 3), 0.2 + 0.01 * (step // 3), 10) for step in range(9)]
    assert sorted(owners(hitsieve.trigger(make_hits(tracks, seed=0)))) == list(range(9))


def test_threads_row_order_and_a_journey_to_a_worker_change_nothing(make_hits, random_tracks):
    plain = make_hits(random_tracks(200), noise=6000, seed=3)
    hits = Hits(plain.x, plain.y, np.round(plain.z * 20) / 20, plain.layer_id, hit_id=plain.hit_id + 2**59)
    finder, shuffled = Trigger(Settings(2)), hits.take(np.random.default_rng(0).permutation(len(hits)))
    first = finder(hits).tracks
    assert len(first) == 200
    assert first.hit_ids.min() >= 2**59
    assert pickle.loads(pickle.dumps(finder))(shuffled, threads=3).tracks.to_arrow().equals(first.to_arrow())


def test_layers_are_known_by_radius_not_by_id(make_hits, random_tracks):
    hits = make_hits(random_tracks(20))
    renamed = Hits(hits.x, hits.y, hits.z, -7 * hits.layer_id, volume_id=hits.z > 0)
    assert sorted(owners(hitsieve.trigger(renamed, field=2))) == list(range(20))


def test_a_crowded_spot_gets_larger_superpoints(make_hits):
    hits = make_hits([(0.02, 1 + 0.012 * step, 0, 0) for step in range(4)])
    phi = np.linspace(0.985, 0.995, 20)
    found = Trigger(Settings())(joined(hits, Hits(150 * np.cos(phi), 150 * np.sin(phi), 0 * phi, np.full(20, 2))))
    assert found.counts["size"] == 32
    assert sorted(owners(found.tracks)) == [0, 1, 2, 3]


def test_a_million_hits_in_one_spot_are_refused(make_hits):
    hits, ones = make_hits([(0.02, 1, 0, 0)]), np.ones(10**6)
    with pytest.raises(InputError, match=r"one spot \(r = 100.0 mm, phi = 0.000, z = 7.0 mm"):
        hitsieve.trigger(joined(hits, Hits(100 * ones, 0 * ones, 7 * ones, ones)))


@pytest.mark.parametrize("scale", [0.1, 0.001, 1000])
def test_other_units_are_named(make_hits, random_tracks, scale):
    hits = make_hits(random_tracks(5))
    with pytest.raises(InputError, match="--units cm"):
        hitsieve.trigger(Hits(scale * hits.x, scale * hits.y, scale * hits.z, hits.layer_id, field=2))


@pytest.mark.parametrize("function", [hitsieve.trigger, hitsieve.cover])
def test_a_hit_off_its_cylinder_is_named(make_hits, random_tracks, function):
    hits = make_hits(random_tracks(5))
    hits.x[7], hits.y[7] = 0, 160
    with pytest.raises(InputError, match=r"not on cylinders.*hit 7 of layer 2 is at r = 160"):
        function(hits)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"field": 0}, "pT cannot be measured"),
        ({"field": float("nan")}, "field is nan"),
        ({"min_pt": -1}, "min_pt is -1"),
        ({"min_pt": 0.05}, "does not reach the last layer"),
        ({"wedges": 0}, "wedges is 0"),
        ({"size": 100}, "64 at most"),
    ],
)
def test_bad_settings_are_named(make_hits, change, words):
    with pytest.raises(InputError, match=words):
        hitsieve.trigger(make_hits([(0.02, 1, 0, 0)]), **change)


def test_the_command_goes_on_past_empty_events(command, make_hits, random_tracks, tmp_path):
    hits = make_hits(random_tracks(10), field=-2)
    for number, count in enumerate((50, 0, 2, 50)):
        hitsieve.write(Hits(*(part[:count] for part in (hits.x, hits.y, hits.z, hits.layer_id)), event_id=number),
                       tmp_path / f"event{number}-hits.parquet")  # fmt: skip
    command("trigger", tmp_path, "-o", tmp_path / "tracks.parquet", "--field", -2, "--stats", tmp_path / "stats.json")
    tracks, stats = pq.read_table(tmp_path / "tracks.parquet"), json.loads((tmp_path / "stats.json").read_text())
    assert tracks["event_id"].to_pylist() == [0] * 10 + [3] * 10
    assert {"hit_ids", "charge", "pt", "phi", "eta", "z0", "z0_err", "chi2", "ndf"} <= set(tracks.column_names)
    assert [(event["hits"], event["tracks"]) for event in stats["events"]] == [(50, 10), (0, 0), (2, 0), (50, 10)]
