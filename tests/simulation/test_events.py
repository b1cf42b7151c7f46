"""Samples and events: what they hold, and that a seed fixes them."""

import pickle

import numpy as np
import pyarrow.parquet as pq
import pytest

import hitsieve
from hitsieve.data.units import LIGHT_SPEED
from hitsieve.simulation import built_in_detectors, load_detector, simulate_event, simulate_sample


def flat(values, low, high):
    counts = np.histogram(values, 5, (low, high))[0]
    return counts.sum() == len(values) and abs(counts - counts.mean()).max() < 5 * np.sqrt(counts.mean())


def delay(hits):
    return hits.t - np.sqrt(hits.x**2 + hits.y**2 + hits.z**2) / LIGHT_SPEED


@pytest.mark.parametrize("name", built_in_detectors())
def test_every_built_in_gives_a_sample_that_reaches_all_its_layers(name):
    detector = load_detector(name)
    sample = simulate_sample(detector, 3000, 1)
    assert len(sample.particles) == 3000
    assert sample.labels.particle_id.min() >= 1
    layers = set(zip(sample.hits.volume_id, sample.hits.layer_id, strict=True))
    assert len(layers) == detector.geometry.surfaces["sensitive"].sum()
    copy = pickle.loads(pickle.dumps(detector))
    assert copy.fingerprint == detector.fingerprint
    assert np.array_equal(simulate_sample(copy, 3000, 1).hits.x, sample.hits.x)


def test_an_event_depends_on_its_seed_and_id_alone():
    events = hitsieve.simulate("trackml", events=3, pileup=4, seed=5)
    assert [event.event_id for event in events] == [0, 1, 2]
    assert np.array_equal(simulate_event(load_detector("trackml"), 2, 5, pileup=4).hits.z, events[2].hits.z)
    other = hitsieve.simulate("trackml", events=2, pileup=4, seed=6)
    assert len({event.hits.z[0] for event in events + other}) == 5


def test_a_sample_is_flat_in_curvature_and_direction():
    particles = hitsieve.simulate("muon-collider", sample=20_000).particles
    pt = np.hypot(particles["px"], particles["py"])
    assert flat(particles["q"] / pt, -1 / 3, 1 / 3)
    assert flat(np.arcsinh(particles["pz"] / pt), -2.5, 2.5)
    assert flat(np.arctan2(particles["py"], particles["px"]), -np.pi, np.pi)
    assert particles["vz"].std() == pytest.approx(1.5, rel=0.03)
    assert particles["vt"].std() == pytest.approx(0.005, rel=0.03)


def test_displaced_tracks_are_the_stated_fraction_and_cross_three_layers():
    sample = hitsieve.simulate("trackml-all", sample=5000)
    displaced = sample.particles.particle_id[np.hypot(sample.particles["vx"], sample.particles["vy"]) > 0.5]
    assert len(displaced) == 1500
    crossed = np.unique([sample.labels.particle_id, sample.hits.volume_id, sample.hits.layer_id], axis=1)[0]
    assert (np.bincount(crossed)[displaced] >= 3).mean() > 0.995


def test_planes_measure_x_alone_and_the_order_of_hits_tells_nothing():
    (event,) = hitsieve.simulate("planes", events=1)
    signal = event.labels.particle_id > 0
    assert (signal.sum(), len(event.hits)) == (120, 1320)
    assert not event.hits.y.any()
    assert flat(event.hits.x[~signal], -500, 500)
    assert flat(np.flatnonzero(signal), 0, 1320)


def test_the_telescope_holds_all_its_tracks():
    (event,) = hitsieve.simulate("telescope", events=1)
    assert (event.labels.particle_id == 0).sum() == 40_000
    assert (event.labels.particle_id > 0).sum() == pytest.approx(0.99 * 8 * 500, abs=25)


def test_beam_background_is_counted_after_the_time_window():
    (event,) = hitsieve.simulate("muon-collider", events=1, background=300_000)
    noise = event.hits.take(event.labels.particle_id == 0)
    assert (len(noise), len(event.particles)) == (300_000, 100)
    assert -0.36 <= delay(event.hits).min() < delay(event.hits).max() <= 0.48
    assert np.mean(delay(noise) < 0.2) > 0.55
    first_layer = (noise.volume_id == 1) & (noise.layer_id == 0)
    assert first_layer.sum() / (noise.volume_id == 1).sum() == pytest.approx(15 / 32, abs=0.01)


def test_collisions_have_the_stated_density_spectrum_and_luminous_region(detector_from):
    detector = detector_from(
        "beam = { sigma_z = 100, z_limit = 50 }\n[[barrel]]\nradius = 50\nhalf_length = 10\nresolution = 0.01\n"
        "[collisions]\nper_eta = 5\neta = [-1, 1]\npt_peak = 0.3\npt_power = 6\nparticles = 'pion'"
    )
    particles = simulate_event(detector, 0, 0, pileup=5000).particles
    assert len(particles) / len(set(particles["vz"])) == pytest.approx(10, rel=0.02)
    assert 49 < abs(particles["vz"]).max() < 50
    assert np.hypot(particles["px"], particles["py"]).mean() == pytest.approx(2 * 0.3 * 5 / 3, rel=0.03)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "either sample"),
        ({"sample": 5, "events": 1}, "either sample"),
        ({"sample": 5, "pileup": 3}, "leave out pileup"),
        ({"sample": 0}, "number of tracks is 0"),
        ({"sample": 10**9}, "to 4,000,000"),
        ({"events": -1}, "number of events is -1"),
        ({"events": 1, "pileup": float("nan")}, "pile-up is nan"),
        ({"events": 1, "background": 10**9}, "to 50,000,000"),
        ({"events": 1, "seed": -1}, "seed is -1"),
    ],
)
def test_impossible_requests_are_refused(options, message):
    with pytest.raises(hitsieve.InputError, match=message):
        hitsieve.simulate("planes", **options)


def test_the_command_writes_what_the_function_returns_with_any_number_of_threads(command, tmp_path):
    command("simulate", "velo-timed", "-o", tmp_path, "--events", 3, "--pileup", 5, "--seed", 9, "--threads", 2)
    command("simulate", "planes", "-o", tmp_path, "--sample", 10)
    assert pq.read_table(tmp_path / "sample-hits.parquet").num_rows == 60
    events = hitsieve.simulate("velo-timed", events=3, pileup=5, seed=9)
    assert len(events) == 3
    for event in events:
        hits, particles = (
            pq.read_table(tmp_path / f"event{event.event_id}-{kind}.parquet") for kind in ("hits", "particles")
        )
        assert np.array_equal(hits["t"], event.hits.t)
        assert np.array_equal(hits["particle_id"], event.labels.particle_id)
        assert np.array_equal(particles["pdg"], event.particles["pdg"])


def test_the_command_names_a_misspelt_detector(command, tmp_path):
    result = command("simulate", "trakml", "-o", tmp_path / "out", "--events", 1, status=1)
    assert "did you mean 'trackml'" in result.stderr
    assert not (tmp_path / "out").exists()


def test_long_tracks_lose_no_hit_when_they_overfill_the_buffer(detector_from):
    layers = f"[[plane]]\nz = {list(range(1, 61))}\nsize = 99\nresolution = 0\n"
    sample = simulate_sample(detector_from(layers + "[sample]\np = [1, 1]\nslope_x = [0, 0.1]"), 1000, 0)
    assert np.array_equal(sample.labels.particle_id, np.repeat(np.arange(1, 1001), 60))
    assert np.array_equal(sample.hits.layer_id, np.tile(np.arange(60), 1000))


@pytest.mark.parametrize(
    ("lines", "field"),
    [
        ("field.bz = -3.8", -3.8),
        ("field.solenoid = { radius = 400, length = 1200 }", 2),
        ("field.map = 'falling.csv'", 3),
        ("field.by = 1", None),
    ],
)
def test_hits_record_the_central_field_if_it_is_along_z(detector_from, lines, field):
    nodes = [f"{r},{z},0,{3 - abs(z) / 600}" for r in (0, 300) for z in (-600, 0, 600)]
    (detector_from.folder / "falling.csv").write_text("\n".join(["r,z,br,bz", *nodes]))
    detector = detector_from(f'based_on = "pixel-barrel"\n{lines}')
    assert simulate_event(detector, 0, 0, pileup=0).hits.field == simulate_sample(detector, 5, 0).hits.field == field
