"""Detectors of every shape, each learned from a sample with no option but the size of its events."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import hitsieve
from hitsieve import Event, Particles

EXAMPLES = Path(__file__).parents[2] / "examples"
HELIX = ("d0", "z0", "phi", "eta", "q_over_pt")
COLLIDER = """
field = { bz = 2.0 }
beam = { sigma_xy = 0.01, sigma_z = 20, sigma_t = 0.15 }
event = { tracks = 50, noise = 200 }
"""
PIXELS = """
[[barrel]]
radius = [35, 70, 120, 180, 250]
half_length = 500
resolution = [0.015, 0.05]
x0 = 0.005
"""
CENTRAL = "[sample]\neta = [-1, 1]\n"
SHAPES = {
    "three layers of tilted staves": CENTRAL
    + """
[[barrel]]
radius = [35, 70, 120]
half_length = 250
staves = [14, 26, 44]
modules = { size = [19, 102], rows = 5, tilt = 0.25, stagger = 1 }
resolution = 0.01
x0 = 0.005
""",
    "inclined rings": """
[sample]
eta = [1.6, 2]

[[barrel]]
radius = [30, 50]
half_length = 300
resolution = 0.015

[[disk]]
z = [300, 400, 520, 660]
rings = [{ radius = 170, count = 16, length = 260, width = [30, 125], offsets = [-2, 2], lean = 0.4 }]
resolution = 0.015
x0 = 0.005
""",
    "cones": """
[sample]
eta = [0.8, 1.6]

[[barrel]]
radius = [30, 60]
half_length = 300
resolution = 0.015

[[cone]]
z_from = [100, 160, 230]
r_from = [170, 270, 390]
z_to = [260, 420, 600]
r_to = [70, 110, 160]
resolution = 0.02
x0 = 0.005
""",
    "end-caps that share their ids": """
[sample]
eta = [-2, 2]

[[barrel]]
radius = [30, 60, 100, 150]
half_length = 250
resolution = 0.015

[[disk]]
z = [320, 420, 540]
mirror = true
layer_id = [4, 5, 6]
shared_id = true
r_min = 60
r_max = 330
resolution = 0.015
x0 = 0.005
""",
    "stereo strips": CENTRAL
    + """
[[barrel]]
radius = [35, 70, 120]
half_length = 300
resolution = [0.015, 0.05]
x0 = 0.005

[[barrel]]
radius = [250, 255, 400, 405]
half_length = 600
staves = [18, 18, 28, 28]
modules = { size = [98, 101], rows = 12, tilt = 0.1, stagger = 1 }
strip_length = 50.5
stereo = [0.02, -0.02]
resolution = 0.02
x0 = 0.005
""",
}
TELESCOPE = """
beam = { sigma_xy = 3 }
sample = { p = [4, 6], slope_x = [0.04, 0.07], slope_y = [-0.02, 0.02] }
event = { tracks = 10, noise = 30 }

[[plane]]
z = [100, 200, 300, 400, 500, 600]
size = 200
resolution = 0.005
x0 = 0.001
"""


def trained(path, hits=500, tracks=8_000, **options):
    return hitsieve.train(hitsieve.simulate(path, sample=tracks), hits=hits, **options)


def assert_found(model, events, *parameters):
    tracks = hitsieve.find(events, model)
    result = hitsieve.evaluate(tracks, events)
    assert result["all_particles"] >= 400
    assert result["all"] >= 0.98
    assert max(result["fakes"], result["duplicates"]) <= 0.01
    assert len(tracks.hit_ids) >= 0.95 * sum(np.count_nonzero(event.labels.particle_id) for event in events)
    widths = {name: result["pulls"][name]["width"] for name in parameters}
    assert widths == pytest.approx(dict.fromkeys(parameters, 1), abs=0.15)
    return tracks


@pytest.mark.parametrize("shape", SHAPES)
def test_a_collider_with(detector, shape):
    path = detector(COLLIDER + SHAPES[shape])
    model = trained(path, tracks=25_000 if shape == "stereo strips" else 8_000)  # it has 900 modules to learn
    assert (model.fit.field.uniform[2], len(model.fit.field.edges)) == (pytest.approx(2, abs=0.01), 0)
    assert_found(model, hitsieve.simulate(path, events=12, seed=1), *HELIX)


def test_a_clock_on_one_layer(detector):
    clock = "[[barrel]]\nradius = 400\nhalf_length = 600\nresolution = 0.3\ntime_resolution = 0.03\n"
    path = detector(COLLIDER + CENTRAL + PIXELS + clock)
    tracks = assert_found(trained(path), hitsieve.simulate(path, events=12, seed=1), "t0", "q_over_pt")
    assert np.median(tracks["t0_err"]) == pytest.approx(0.03, rel=0.15)


def test_times_with_long_tails_are_no_worse_than_none(detector):
    path = detector(COLLIDER + CENTRAL + PIXELS + "time_resolution = 0.03\nlate = { share = 0.15, mean = 1 }")
    events = hitsieve.simulate(path, events=20, background=3_000, seed=1)
    timed, untimed = (
        hitsieve.evaluate(hitsieve.find(events, trained(path, 3_000, time=time)), events) for time in (None, False)
    )
    assert untimed["all"] >= 0.99
    assert timed["all"] >= untimed["all"] - 0.003
    assert timed["fakes"] <= untimed["fakes"] + 0.003


def test_a_time_projection_chamber(detector):
    path = detector("sample = { pt = [0.5, inf] }\nevent = { tracks = 50, noise = 500 }", EXAMPLES / "tpc.toml")
    model = trained(path, 8_000, tracks=5_000)
    tracks = assert_found(model, hitsieve.simulate(path, events=8, seed=1), "d0", "z0", "phi", "eta")
    assert np.median(np.diff(tracks.offsets)) >= 150


def test_a_looper_gives_one_track(detector):
    text = COLLIDER + PIXELS + "[physics]\nturns = 3\n[sample]\npt = [0.055, 0.1, 0.3, 1, inf]\neta = [-0.5, 0.5]"
    path = detector(text)
    model = trained(path, 200, tracks=20_000)
    loopers = detector("event = { tracks = 1, noise = 0, pt = [0.06, 0.07], eta = [0.2, 0.3] }", path)
    events = hitsieve.simulate(loopers, events=100, seed=1)
    assert np.median([len(event.hits) for event in events]) >= 16
    counts = np.bincount(hitsieve.find(events, model).event_id, minlength=100)
    assert np.mean(counts == 1) >= 0.9


def test_a_spectrometer_along_x_with_crossed_strips_measures_momenta():
    path = EXAMPLES / "spectrometer.toml"
    model = trained(path, 70)
    assert "with the beam along x" in model.describe()
    tracks = assert_found(model, hitsieve.simulate(path, events=100, seed=1), "ty", "tz", "q_over_p")
    assert np.median(tracks["q_over_p_err"] * tracks["p"]) < 0.01


def test_turned_planes(detector):
    path = detector(TELESCOPE + "turn_y = [0, 0.5, -0.5, 0.3, 0, 0]\nturn_x = [0, 0, 0.3, -0.4, 0.5, 0]")
    assert_found(trained(path, 90), hitsieve.simulate(path, events=50, seed=1), "tx", "ty")


def test_a_beam_along_minus_z(detector):
    def turned_round(event):
        truth = event.particles
        columns = truth.columns | {name: -truth[name] for name in ("px", "pz", "vx", "vz")}
        hits = event.hits.changed(x=-event.hits.x, z=-event.hits.z)
        return Event(hits, event.labels, Particles(truth.particle_id, columns))

    path = detector(TELESCOPE + "[[magnet]]\nz = [320, 380]\nby = 1.5\n")
    model = hitsieve.train(turned_round(hitsieve.simulate(path, sample=10_000)), hits=90)
    events = [turned_round(event) for event in hitsieve.simulate(path, events=50, seed=1)]
    assert_found(model, events, "tx", "ty", "q_over_p")


def test_a_collider_along_x(detector):
    path = detector("beam = { axis = 'x' }", detector(COLLIDER + CENTRAL + PIXELS))
    model = trained(path)
    assert "cylindrical, symmetric in phi, with the beam along x" in model.describe()
    tracks = assert_found(model, hitsieve.simulate(path, events=12, seed=1))
    assert np.std(tracks["z0"]) == pytest.approx(20, rel=0.1)


def test_soft_tracks_of_a_busy_event_are_not_taken_for_loopers(detector):
    path = detector(COLLIDER + PIXELS + "[sample]\npt = [0.055, 0.1, 0.3, 1, inf]\neta = [-0.5, 0.5]")
    model = hitsieve.train(hitsieve.simulate(path, sample=20_000), hits=3000, force=True)
    [event] = hitsieve.simulate(detector("event = { tracks = 700, noise = 0, pt = [0.06, 0.1] }", path), events=1)
    without_merging = replace(model, fit=None)
    assert len(hitsieve.find(event, model)) == len(hitsieve.find(event, without_merging))
