"""Surfaces at any angle, strips, magnets and beams, against straight lines and circles."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from hitsieve.data.units import GEV_PER_TESLA_MM
from hitsieve.simulation import load_detector, simulate_event, simulate_sample

EXAMPLES = Path(__file__).parents[2] / "examples"
BEAM = "[sample]\np = [5, 5]\nslope_x = [-0.1, 0.1]\nslope_y = [-0.1, 0.1]\nx = [-9, 9]\n"
BARREL = "[[barrel]]\nradius = 100\nhalf_length = 400\n"
STAVES = "staves = 16\nmodules = { size = [44, 50], rows = 17, tilt = 0.2, stagger = 2 }\n"
RINGS = "rings = [{ radius = 90, count = 12, length = 60, width = [30, 70], offsets = [1, -1], lean = %s }]\n"


def points(event):
    return np.c_[event.hits.x, event.hits.y, event.hits.z]


def lines(event):
    """Return the vertex and the direction of each hit's particle."""
    vertex, momentum = (
        np.column_stack([event.particles[kind + axis] for axis in "xyz"])[event.labels.particle_id - 1] for kind in "vp"
    )
    return vertex, momentum / np.linalg.norm(momentum, axis=1, keepdims=True)


def off_line(event):
    vertex, direction = lines(event)
    return np.linalg.norm(np.cross(points(event) - vertex, direction), axis=1)


@settings(max_examples=20)
@given(st.floats(-1.1, 1.1), st.floats(-0.6, 0.6), st.floats(-20, 20))
def test_a_turned_plane_is_met_where_the_line_crosses_it(detector_from, about_x, about_y, x):
    planes = f"[[plane]]\nz = [200, 900]\nsize = 900\nresolution = 0\nturn_x = {about_x}\nturn_y = {about_y}\nx = {x}\n"
    event = simulate_sample(detector_from(planes + BEAM), 50, 1)
    centres = np.array([[x, 0, 200], [x, 0, 900]])[event.hits.layer_id]
    assert len(event.hits) == 100
    assert off_line(event).max() < 1e-6
    assert abs((points(event) - centres) @ Rotation.from_euler("xy", [about_x, about_y]).apply([0, 0, 1])).max() < 1e-6


@pytest.mark.parametrize(
    "layer", [BARREL + STAVES + "lean = 0.9\n", "[[disk]]\nz = 200\nmirror = true\n" + RINGS % 0.6]
)
def test_leaning_modules_face_the_collisions_and_no_crossing_is_missed(detector_from, layer):
    detector = detector_from(layer + "resolution = 0\n[beam]\nsigma_z = 30\n")
    event, shapes, poses = simulate_sample(detector, 1000, 1), *detector.geometry.pieces[:2]
    assert (
        poses[:, 3, 2] * np.sign(poses[:, 0, 2]) * np.einsum("ni,ni->n", poses[:, 3, :2], poses[:, 0, :2]) >= 0
    ).all()
    assert np.median(np.hypot(*poses[:, 3, :2].T)) == pytest.approx(np.cos(0.9) if "barrel" in layer else np.sin(0.6))

    vertex, momentum = (np.column_stack([event.particles[kind + axis] for axis in "xyz"]) for kind in "vp")
    start = np.einsum("mij,tmj->itm", poses[:, 1:], vertex[:, None] - poses[:, 0])
    heading = np.einsum("mij,tj->itm", poses[:, 1:], momentum)
    path = -start[2] / heading[2]
    u, v = start[:2] + path * heading[:2]
    low, high, half_length = shapes["half_width_low"], shapes["half_width_high"], shapes["half_length"]
    met = (path > 0) & (abs(v) < half_length) & (abs(u) < low + (high - low) * (v / half_length + 1) / 2)
    assert met.sum() > 100
    assert np.array_equal(np.bincount(event.labels.particle_id, minlength=1001)[1:], met.sum(axis=1))
    assert off_line(event).max() < 1e-6


def test_tracks_and_noise_lie_on_mirrored_cones_that_share_an_id(detector_from):
    cones = "[[cone]]\nz_from = 100\nz_to = 300\nr_from = 200\nr_to = 100\nmirror = true\nresolution = [0.1, 0]\n"
    detector = detector_from(cones + "layer_id = 4\nshared_id = true\n[event]\ntracks = 1000\nnoise = 300")
    event = simulate_event(detector, 0, 1)
    hits, slope = event.hits, abs(event.particles["pz"]) / np.hypot(event.particles["px"], event.particles["py"])
    assert len(hits) - 300 == ((slope > 0.5) & (slope < 3)).sum() > 300
    assert np.hypot(hits.x, hits.y) == pytest.approx(250 - abs(hits.z) / 2)
    assert (abs(abs(hits.z) - 200) <= 100).all()
    assert (hits.layer_id == 4).all()
    assert np.array_equal(hits.module_id, hits.z > 0)
    assert np.sqrt(np.mean(off_line(simulate_sample(detector, 2000, 1)) ** 2)) == pytest.approx(0.1, rel=0.1)


def test_disks_that_share_ids_give_each_module_its_own(detector_from):
    disks = "[[disk]]\nz = [200, 300]\nmirror = true\nlayer_id = [7, 8]\nshared_id = true\nresolution = 0\n"
    hits = simulate_sample(detector_from(disks + RINGS % 0), 3000, 1).hits
    assert np.array_equal(hits.layer_id, 7 + (abs(hits.z) > 250))
    assert np.array_equal(hits.module_id >= 12, hits.z > 0)
    assert set(hits.module_id) == set(range(24))


@pytest.mark.parametrize("stereo", [0, 0.02, -0.7, np.pi / 2, 2.5])
@pytest.mark.parametrize(
    "layer",
    [BARREL, BARREL + STAVES, "[[disk]]\nz = 300\nr_min = 200\nr_max = 600\n", "[[plane]]\nz = 50\nsize = 120\n"],
)
def test_a_strip_measures_across_itself_and_is_given_by_its_centre(detector_from, layer, stereo):
    true = simulate_sample(detector_from(layer + "resolution = 0"), 4000, 1)
    detector = detector_from(f"{layer}resolution = 0.05\nstrip_length = 4\nstereo = {stereo}")
    seen = points(simulate_sample(detector, 4000, 1))
    miss, outward = seen - points(true), seen * [1, 1, 0] / np.hypot(*seen.T[:2])[:, None]
    u, v = np.cross([0, 0, 1], outward), outward if "disk" in layer else np.array([0, 0, 1])
    if "plane" in layer or "staves" in layer:
        u, v = detector.geometry.pieces.nominal[true.hits.module_id, 1:3].transpose(1, 0, 2)
    across, along = ((miss * (u * np.cos(a) + v * np.sin(a))).sum(axis=1) for a in (stereo, stereo + np.pi / 2))
    assert len(seen) > 400
    assert (across.mean(), across.std()) == pytest.approx((0, 0.05), abs=0.006)
    assert np.median(abs(along)) == pytest.approx(1, rel=0.15)


def test_crossed_strips_lose_one_coordinate_each_in_tracks_and_noise(detector_from):
    planes = f"[[plane]]\nz = [99, 200]\nsize = 99\nresolution = 0.1\nstrip_length = inf\nstereo = [0, {np.pi / 2}]\n"
    hits = simulate_event(detector_from(planes + BEAM + "[event]\ntracks = 50\nnoise = 50"), 0, 1).hits
    assert len(hits) == 150
    assert abs(np.where(hits.layer_id, hits.x, hits.y)).max() < 1e-9
    assert np.where(hits.layer_id, hits.y, hits.x).std() > 5


@pytest.mark.parametrize("start", [0, 333.3])
def test_a_track_is_a_circle_inside_a_magnet_and_straight_outside(detector_from, start):
    text = f"[[plane]]\nz = [{start}, 1000, 2000]\nsize = 4000\nresolution = 0\n"
    text += f"[[magnet]]\nz = [{start}, 1000]\nby = 1.5\n"
    event = simulate_sample(detector_from(text + "[sample]\np = [1, 50]\nslope_x = [-0.2, 0.2]"), 300, 1)
    (px, pz, q), hits = (event.particles[name] for name in ("px", "pz", "q")), event.hits
    curvature, before = -q * GEV_PER_TESLA_MM * 1.5 / np.hypot(px, pz), np.arctan2(px, pz)
    after = np.arcsin(np.sin(before) + curvature * (1000 - start))
    x = np.cumsum([start * np.tan(before), (np.cos(before) - np.cos(after)) / curvature, 1000 * np.tan(after)], axis=0)
    assert hits.x == pytest.approx(x.T.ravel(), abs=2e-3)
    assert hits.field is None


@pytest.mark.parametrize(("axis", "order"), [("x", [2, 0, 1]), ("y", [1, 2, 0])])
def test_a_set_up_along_another_axis_is_the_same_one_turned(detector_from, axis, order):
    plain, turned = (
        simulate_sample(detector_from(f"based_on = 'telescope'\nbeam.axis = '{name}'\nbeam.sigma_xy = 1"), 20, 1)
        for name in ("z", axis)
    )
    assert np.array_equal(points(turned), points(plain)[:, order])
    assert np.array(lines(turned)) == pytest.approx(np.array(lines(plain))[..., order])


def test_a_beam_at_an_angle_carries_its_vertices_and_its_tracks(detector_from):
    beam = "beam = { centre = [2, -1, 0], sigma_z = 50, slope = [0.025, -0.01] }\n"
    text = beam + "[[plane]]\nz = 500\nsize = 99\nresolution = 0\n[sample]\np = [5, 5]\nslope_x = [0, 0]"
    assert points(simulate_sample(detector_from(text), 9, 1)) == pytest.approx(np.tile([14.5, -6, 500], (9, 1)))
    soft = simulate_event(detector_from(text), 0, 1, pileup=5).particles
    assert soft["vx"] == pytest.approx(2 + 0.025 * soft["vz"])


@pytest.mark.parametrize(("turns", "crossings"), [(0.5, 1), (1, 2), (30, 60)])
def test_a_looper_crosses_a_barrel_twice_in_each_turn(detector_from, turns, crossings):
    text = (
        f"field.bz = 2\nphysics.turns = {turns}\n[[barrel]]\nradius = [100, 900]\nhalf_length = 5000\nresolution = 0\n"
    )
    event = simulate_sample(detector_from(text + "[sample]\npt = [0.05, 0.1]\neta = [-0.1, 0.1]"), 100, 1)
    assert (np.bincount(event.labels.particle_id)[1:] == crossings).all()


@pytest.mark.parametrize("faults", ["", "faults.layers.sigma_shift = 0.01\n"])
def test_a_track_crosses_each_of_a_thousand_rows(detector_from, faults):
    rows = "[[barrel]]\nradius = { first = 1, last = 1000, count = 1000 }\nhalf_length = 9000\nresolution = 0\n"
    hits = simulate_event(detector_from(f"field.bz = 1\n{faults}{rows}[event]\ntracks = 40"), 0, 1).hits
    assert np.array_equal(np.bincount(hits.layer_id), [40] * 1000)
    assert np.hypot(hits.x, hits.y) == pytest.approx(hits.layer_id + 1)


def test_a_share_of_times_is_late(detector_from):
    plain = BARREL + "resolution = 0\ntime_resolution = 0\n"
    early, late = (
        simulate_sample(detector_from(plain + more), 20000, 1).hits.t
        for more in ("", "late = { share = 0.2, mean = 3 }")
    )
    assert ((late > early).mean(), (late - early).mean(), (late - early).min()) == pytest.approx(
        (0.2, 0.6, 0), rel=0.06
    )


@pytest.mark.parametrize(("name", "layers"), [("spectrometer", 9), ("stereo_barrel", 10), ("tpc", 155)])
def test_an_example_has_tracks_on_all_its_layers(name, layers):
    detector = load_detector(EXAMPLES / f"{name}.toml")
    for event in (simulate_sample(detector, 200, 1), simulate_event(detector, 0, 1)):
        real = event.labels.particle_id > 0
        assert len(set(zip(event.hits.volume_id[real], event.hits.layer_id[real], strict=True))) == layers
        assert real.sum() > 0.7 * layers * len(event.particles["q"])
