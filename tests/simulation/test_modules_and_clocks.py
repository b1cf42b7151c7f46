"""Which module a hit is on, and layers that have no clock."""

import numpy as np
import pandas as pd

import hitsieve
from hitsieve.simulation import load_detector
from hitsieve.simulation.events import simulate_event

PARTLY_TIMED = """
[field]
bz = 2.0
[[barrel]]
radius = [30, 60, 90, 120]
half_length = 500
resolution = 0.01
[[barrel]]
radius = 150
half_length = 500
resolution = 0.01
time_resolution = 0.03
[event]
tracks = 50
noise = 500
pt = [10, 20]
eta = [-1, 1]
time_window = [-1, 1]
"""


def test_hits_of_tracks_and_noise_lie_in_the_plane_of_their_module():
    detector = load_detector("trackml")
    hits, surfaces = simulate_event(detector, 0, 1, pileup=4, background=500).hits, detector.geometry.surfaces
    layers = pd.DataFrame(surfaces[surfaces["sensitive"]]).set_index(["volume_id", "layer_id"])
    layer = layers.loc[list(zip(hits.volume_id, hits.layer_id, strict=True))]
    rows = layer.first_module.to_numpy() + hits.module_id
    assert len(hits) > 600
    assert ((hits.module_id >= 0) & (rows < layer.end_module)).all()
    module = detector.geometry.modules[rows]
    dx, dy, dz = hits.x - module["x"], hits.y - module["y"], hits.z - module["z"]
    across = dy * module["cos"] - dx * module["sin"]
    assert abs(np.where(layer.cylinder, across, dz)).max() < 1e-6
    assert (abs(np.where(layer.cylinder, dz, across)) < 2 * module["half_length"]).all()
    assert (abs(dx * module["cos"] + dy * module["sin"]) < 1.1 * module["half_width_high"]).all()


def test_only_layers_with_a_clock_have_times_or_a_window(detector_from, tmp_path):
    event = simulate_event(detector_from(PARTLY_TIMED), 0, 1)
    late = simulate_event(detector_from(PARTLY_TIMED.replace("time_window = [-1, 1]", "time_window = [5, 6]")), 0, 1)
    assert (np.isnan(event.hits.t) == (event.hits.layer_id < 4)).all()
    assert not event.hits.module_id.any()
    assert [np.count_nonzero(each.labels.particle_id) for each in (event, late)] == [250, 200]

    hitsieve.write(event, path := tmp_path / "event0-hits.parquet")
    tracks = hitsieve.trigger(path, min_pt=5)
    assert hitsieve.evaluate(tracks, path)["all_found"] >= 45
    assert len(hitsieve.cover(path, min_pt=5, wedges=4)) > 0
    hitsieve.show(path, tracks=tracks, output=tmp_path / "event.png")
    assert (tmp_path / "event.png").exists()
