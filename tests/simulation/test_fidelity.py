"""The built-in detectors against the public events that they imitate."""

import dataclasses
import gzip
import json

import numpy as np
import pandas as pd
import pytest
from scipy.spatial import KDTree

from hitsieve.simulation import load_detector, simulate_event
from hitsieve.simulation.generators import Births
from hitsieve.simulation.propagation import propagate
from hitsieve.simulation.streams import Streams

XYZ, LAYER = ["x", "y", "z"], ["volume_id", "layer_id"]


@pytest.fixture(scope="module")
def trackml():
    return load_detector("trackml")


def fly(detector, particles, seed):
    """Return the hits that real particles leave in our detector."""
    vertex, momentum = (particles[[kind + axis for axis in XYZ]].to_numpy().T for kind in "vp")
    rng = Streams([np.random.default_rng(seed)])
    births = Births(211 * particles.q.to_numpy(), vertex, np.zeros(len(particles)), momentum, rng.each(len(particles)))
    hits = propagate(detector, births, rng).hits
    columns = {name: hits[name] for name in XYZ} | {
        name: detector.geometry.surfaces[name][hits["surface"]] for name in LAYER
    }
    return pd.DataFrame(columns).assign(particle_id=particles.particle_id.to_numpy()[hits["particle"]])


def primaries(path):
    particles = pd.read_csv(path).eval("pt = sqrt(px**2 + py**2)")
    return particles.query("vx**2 + vy**2 < 1 and pt > 0.2")


def residuals(hits, reference, particles):
    """Return distances, times pT, from the unscattered track's hit on the same module or one as deep."""
    pairs = hits.merge(reference, on=["particle_id", *LAYER], suffixes=("", "0")).merge(particles, on="particle_id")
    barrel, outward = pairs.volume_id.isin([8, 13, 17]), np.hypot(pairs.x, pairs.y) - np.hypot(pairs.x0, pairs.y0)
    across = (pairs.x0 * pairs.y - pairs.y0 * pairs.x) / np.hypot(pairs.x0, pairs.y0)
    pairs = pairs.assign(u=across * pairs.q * pairs.pt, v=np.where(barrel, pairs.z - pairs.z0, outward) * pairs.pt)
    return pairs[np.where(barrel, abs(outward) < 0.1 + 0.2 * abs(across), abs(pairs.z - pairs.z0) < 0.1)]


def test_trackml_has_the_published_modules(shared, trackml):
    published = pd.read_csv(shared / "data/trackml/detectors.csv.gz")
    modules, surfaces = trackml.geometry.modules, trackml.geometry.surfaces
    assert len(modules) == len(published) == 18_728
    distance, rows = KDTree(np.column_stack([modules[name] for name in XYZ])).query(published[["cx", "cy", "cz"]])
    assert distance.max() < 0.01
    ours = modules[rows]
    assert abs(ours["cos"] * published.rot_yu - ours["sin"] * published.rot_xu).max() < 1e-4
    for name, theirs in {"half_width_low": "minhu", "half_width_high": "maxhu", "half_length": "hv"}.items():
        assert ours[name] == pytest.approx(published[f"module_{theirs}"].to_numpy())
    owners = np.sort(surfaces[surfaces["sensitive"]], order="first_module")
    owner = owners[np.searchsorted(owners["end_module"], rows, "right")]
    for name in (*LAYER, "pitch_u", "pitch_v"):
        assert owner[name] == pytest.approx(published[name].to_numpy())


@pytest.mark.parametrize(
    ("event", "labels", "groups", "count", "tolerance"),
    [("small/event000000001", "truth", ["volume_id"], 9, 0.35), ("codalab/event000021000", "labels", LAYER, 18, 0.15)],
)
def test_real_trackml_hits_scatter_about_our_tracks_as_ours_do(
    shared, trackml, event, labels, groups, count, tolerance
):
    stem = shared / "data/trackml" / event
    particles = primaries(f"{stem}-particles.csv.gz")
    hits = pd.read_csv(f"{stem}-hits.csv.gz").merge(pd.read_csv(f"{stem}-{labels}.csv.gz")[["hit_id", "particle_id"]])
    calm = dataclasses.replace(trackml.physics, scattering=False, interactions=False)
    exact = trackml.geometry._replace(surfaces=trackml.geometry.surfaces.copy())
    exact.surfaces["smeared"], exact.surfaces["efficiency"] = True, 1  # by a resolution of 0
    reference = fly(dataclasses.replace(trackml, physics=calm, geometry=exact), particles, 0)
    simulated = pd.concat([fly(trackml, particles, seed) for seed in (1, 2, 3)])
    real, ours = (residuals(table, reference, particles).groupby(groups)[["u", "v"]] for table in (hits, simulated))
    real_width, our_width = ((table.quantile(0.84) - table.quantile(0.16)) / 2 for table in (real, ours))
    ratio, bias = (real_width / our_width).dropna(), ((real.median() - ours.median()) / our_width).dropna()
    assert len(ratio) == count
    assert abs(ratio - 1).max(axis=None) < tolerance, ratio
    assert abs(bias).max(axis=None) < tolerance, bias


def test_trackml_tracks_are_as_long_as_the_real_ones(shared, trackml):
    particles = primaries(shared / "data/trackml/kaggle/event000001005-particles.csv.gz")
    counts = fly(trackml, particles, 0).groupby("particle_id").size().reindex(particles.particle_id, fill_value=0)
    assert counts.mean() == pytest.approx(particles.nhits.mean(), abs=0.3)
    assert (counts < 7).mean() == pytest.approx((particles.nhits < 7).mean(), abs=0.02)


@pytest.mark.parametrize(("name", "folder", "count"), [("velo", "minibias", 100), ("velo-timed", "upgrade", 10)])
def test_velo_has_the_real_sensors_and_occupancy(shared, name, folder, count):
    events = [json.loads(gzip.decompress(path.read_bytes())) for path in (shared / "data/velo" / folder).iterdir()]
    assert len(events) == count
    real = np.concatenate([np.column_stack([event[axis] for axis in XYZ]) for event in events])
    module = np.concatenate([np.repeat(np.arange(52), np.diff(event["module_prefix_sum"])) for event in events])
    detector = load_detector(name)
    surfaces = detector.geometry.surfaces[:52]
    assert surfaces["layer_id"].tolist() == list(range(52))
    sensors = detector.geometry.modules[surfaces["first_module"][module, None] + np.arange(4)]
    dx, dy, dz = (real[:, [axis]] - sensors[coordinate] for axis, coordinate in enumerate(XYZ))
    inside = abs(dx * sensors["cos"] + dy * sensors["sin"]) < sensors["half_width_low"]
    inside &= abs(dy * sensors["cos"] - dx * sensors["sin"]) < sensors["half_length"]
    assert (inside & (abs(dz) < 0.002)).any(axis=1).all()

    ours = [simulate_event(detector, event_id, 0).hits for event_id in range(count)]
    radii = np.concatenate([np.hypot(hits.x, hits.y) for hits in ours])
    assert len(radii) == pytest.approx(len(real), rel=0.15)
    assert np.quantile(radii, [0.2, 0.5, 0.8]) == pytest.approx(
        np.quantile(np.hypot(*real.T[:2]), [0.2, 0.5, 0.8]), rel=0.1
    )
