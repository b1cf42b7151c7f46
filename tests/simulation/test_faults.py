"""Misalignment, dead and noisy modules, and clock offsets."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from hitsieve.simulation import simulate_event, simulate_sample

SHAPES = """
[field]
bz = 2
[[barrel]]
radius = 50
half_length = 100
resolution = 0
time_resolution = 0
[[barrel]]
radius = 100
half_length = 200
staves = 16
modules = { size = [44, 52], rows = 8, tilt = 0.2, stagger = 2 }
resolution = 0
time_resolution = 0
[[disk]]
z = 300
r_max = 200
resolution = 0
[event]
tracks = 3000
"""


def table(event):
    hits = event.hits
    columns = {name: getattr(hits, name) for name in ("x", "y", "z", "t", "layer_id", "module_id")}
    return pd.DataFrame(columns | {"particle": event.labels.particle_id})


def pairs(detector_from, faults, event_id=0):
    """Return each hit beside that of the same particle in a perfect detector."""
    perfect, faulty = (table(simulate_event(detector_from(SHAPES + text), event_id, 1)) for text in ("", faults))
    return perfect.merge(faulty, on=["particle", "layer_id", "module_id"], suffixes=("0", ""), how="outer")


def test_a_negligible_shift_changes_no_hit(detector_from):
    both = pairs(detector_from, "[[faults.modules]]\nshift = 1e-9")
    assert len(both) > 4000
    assert both[["x", "y", "z"]].to_numpy() == pytest.approx(both[["x0", "y0", "z0"]].to_numpy(), abs=2e-3)


@settings(max_examples=15)
@given(st.tuples(*[st.floats(-8, 8)] * 3), st.tuples(*[st.floats(-0.1, 0.1)] * 3))
def test_a_moved_layer_reports_its_hits_where_it_should_have_been(detector_from, shift, turn):
    faults = f"[[faults.layers]]\nshift = {list(shift)}\nturn = {list(turn)}"
    event = simulate_event(detector_from(SHAPES.replace("bz = 2", "") + faults), 0, 1)
    hits, momentum = event.hits, np.column_stack([event.particles[name] for name in ("px", "py", "pz")])
    centre = np.outer(hits.layer_id == 2, [0, 0, 300])
    actual = Rotation.from_rotvec(turn).apply(np.c_[hits.x, hits.y, hits.z] - centre) + centre + shift
    direction = (momentum / np.linalg.norm(momentum, axis=1, keepdims=True))[event.labels.particle_id - 1]
    assert np.bincount(hits.layer_id).min() > 500
    assert abs(np.cross(actual, direction)).max() < 1e-6
    assert np.hypot(hits.x, hits.y)[hits.layer_id == 0] == pytest.approx(50)
    assert hits.z[hits.layer_id == 2] == pytest.approx(300)


def test_random_faults_follow_the_files_seed_and_not_the_events(detector_from):
    def offsets(seed, event_id):
        text = f"[faults]\nseed = {seed}\nmodules = {{ layer_id = 1, sigma_shift = [0, 0.1, 0], sigma_clock = 2 }}"
        both = pairs(detector_from, text, event_id).dropna().query("layer_id == 1")
        return both.assign(z=both.z - both.z0, t=both.t - both.t0).groupby("module_id")[["z", "t"]].mean()

    first = offsets(1, 0)
    assert len(first) > 120
    assert list(first.std()) == pytest.approx([0.1, 2], rel=0.2)
    assert abs(first - offsets(1, 1)).max().max() < 2e-3
    assert abs(first - offsets(2, 0)).mean().min() > 0.05


def test_dead_parts_are_silent_and_noisy_ones_are_loud(detector_from):
    faults = """noise = 5000
    [faults]
    layers = [{ layer_id = 0, dead = true }]
    modules = [{ layer_id = 1, share = 0.25, dead = true }, { layer_id = 2, module_id = 0, noise = 10000 }]"""
    one, other = (table(simulate_event(detector_from(SHAPES + faults), event_id, 1)) for event_id in (0, 1))
    alive = set(one.query("layer_id == 1").module_id)
    assert set(one.layer_id) == {1, 2}
    assert alive == set(other.query("layer_id == 1").module_id)
    assert len(alive) == pytest.approx(96, abs=15)
    assert len(one.query("layer_id == 2 and particle == 0")) == pytest.approx(10000 + 5000 / 3, rel=0.04)


def test_a_noisy_modules_hits_are_on_it(detector_from):
    hits = table(simulate_event(detector_from(SHAPES + "[[faults.modules]]\nmodule_id = 70\nnoise = 200"), 0, 1))
    noise, real = hits.query("particle == 0"), hits.query("particle > 0 and module_id == 70")
    assert len(noise) == pytest.approx(200, abs=50)
    assert set(noise.module_id) == {70}
    assert list(noise[["x", "y", "z"]].mean()) == pytest.approx(list(real[["x", "y", "z"]].mean()), abs=8)


def test_the_sample_is_of_the_nominal_detector(detector_from):
    perfect, faulty = (detector_from(SHAPES + text) for text in ("", "[[faults.layers]]\nshift = 1\ndead = true"))
    assert table(simulate_sample(faulty, 100, 1)).equals(table(simulate_sample(perfect, 100, 1)))
    assert faulty.fingerprint != perfect.fingerprint
