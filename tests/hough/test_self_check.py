"""The check that training makes of its own model."""

import numpy as np
import pytest

import hitsieve
from hitsieve import Event, Hits, InputError, Model, Particles
from hitsieve.data import Labels


def test_the_check_agrees_with_independent_events(barrel_file, detector):
    path = detector("[barrel]\nefficiency = 0.85", barrel_file(tracks=150, noise=9_000))
    model = hitsieve.train(hitsieve.simulate(path, sample=20_000), hits=10_000)
    events, check = hitsieve.simulate(path, events=10, seed=1), model.provenance["check"]
    result = hitsieve.evaluate(hitsieve.find(events, model), events)
    assert check["tracks"] >= 500
    assert check["efficiency"] < 0.99
    assert check["efficiency"] == pytest.approx(result["all"], abs=0.03)
    assert check["fakes"] == pytest.approx(result["fakes"], abs=0.01)
    for name in ("d0", "z0", "q_over_pt"):
        assert check["resolutions"][name] == pytest.approx(result["resolutions"][name]["width"], rel=0.2)


def test_the_check_is_stored_in_the_model(barrel, tmp_path):
    barrel.save(tmp_path / "barrel.model")
    loaded, check = Model.load(tmp_path / "barrel.model"), barrel.provenance["check"]
    assert loaded.provenance["check"] == check
    assert check["efficiency"] > 0.99
    assert f"check: {check['efficiency']:.1%} of {check['tracks']:,} held-back tracks found" in loaded.describe()


def with_shuffled_labels(path="telescope"):
    """Each particle gets a hit of some other particle on every layer."""
    sample, random = hitsieve.simulate(path, sample=3_000), np.random.default_rng(0)
    owner = sample.labels.particle_id.copy()
    for layer in np.unique(sample.hits.layer_id):
        own = sample.hits.layer_id == layer
        owner[own] = random.permutation(owner[own])
    return Event(sample.hits, Labels(sample.labels.hit_id, owner), sample.particles)


def cosmic_rays():
    """Straight muons from above, which cross each cylinder twice or miss it."""
    random, count, radii = np.random.default_rng(0), 3_000, np.array([100, 200, 300, 400, 500.0])
    d0, z0, phi, rise = random.uniform([-350, -300, -2.2, -0.5], [350, 300, -0.9, 0.5], (count, 4)).T

    def at(track, path):
        place = (path + 1j * d0[track]) * np.exp(1j * phi[track])
        return place.real, place.imag, z0[track] + path * rise[track]

    track, layer = np.nonzero(abs(d0[:, None]) < radii)
    half = np.sqrt(radii[layer] ** 2 - d0[track] ** 2)
    track, layer = np.tile(track, 2), np.tile(layer, 2)
    hits = Hits(*at(track, np.r_[-half, half]) + random.normal(0, 0.02, (3, len(track))), layer)
    truth = *at(np.arange(count), -700), 10 * np.cos(phi), 10 * np.sin(phi), 10 * rise, np.ones(count)
    columns = dict(zip(("vx", "vy", "vz", "px", "py", "pz", "q"), truth, strict=True))
    return Event(hits, Labels(hits.hit_id, track + 1), Particles(np.arange(count) + 1, columns))


def test_shuffled_labels_that_leave_nothing_to_learn_are_named(barrel_file):
    with pytest.raises(InputError, match=r"only \d+ of the sample's 3,000 tracks.*the truth belongs to the hits"):
        hitsieve.train(with_shuffled_labels(barrel_file()), force=True)


@pytest.mark.parametrize(
    ("sample_of", "cause"), [(with_shuffled_labels, "the truth does not belong"), (cosmic_rays, "cosmic rays")]
)
def test_a_hopeless_sample_is_refused_unless_forced(command, tmp_path, sample_of, cause):
    hits, output = tmp_path / "sample-hits.parquet", tmp_path / "bad.model"
    hitsieve.write(sample_of(), hits)
    with pytest.raises(InputError, match=f"fails its own check.*{cause}.*--force"):
        hitsieve.train(hits, output)
    assert not output.exists()
    assert "check: " in command("train", hits, "-o", output, "--force").stdout
    assert Model.load(output).provenance["check"]["efficiency"] < 0.8
