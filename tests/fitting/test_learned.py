"""What the fit learns of a detector, and whether its errors are then true."""

import numpy as np
import pytest

import hitsieve
from hitsieve.fitting.field import field_at
from hitsieve.fitting.model import FIRST

STRAIGHT = ("d0", "z0", "phi", "eta")
HELIX = (*STRAIGHT, "q_over_pt")
STAVES = """
[barrel]
staves = [14, 26, 42, 60, 84, 108, 136, 168]
modules = { size = [22, 200], rows = 5, tilt = 0.15, stagger = 1 }
half_length = 495

[sample]
pt = [1, inf]
eta = [-0.6, 0.6]
"""


def trained(path):
    return hitsieve.train(hitsieve.simulate(path, sample=10_000), hits=2_000)


def test_the_field_and_the_beam(model):
    assert model.fit.field.uniform == pytest.approx([0, 0, 2], abs=0.003)
    assert len(model.fit.field.edges) == 0
    assert np.sqrt(model.fit.beam.covariance.diagonal()[:3]) == pytest.approx([0.01, 0.01, 30], rel=0.05)


def test_the_resolutions_and_the_material(model):
    sigma = np.sqrt(np.median(model.fit.noise.variance[:, :, 1], 1))
    assert sigma[:6] == pytest.approx(np.tile([0.015, 0.05], (6, 1)), rel=0.15)
    highland = 0.01 * (1 + 0.038 * np.log(0.01)) ** 2
    assert np.median(model.fit.noise.thickness[1:-1, :, FIRST], 1) == pytest.approx(highland, rel=0.15)


@pytest.mark.parametrize("pt", [[0.4, 0.6], [1, 2], [20, 100]])
def test_errors_are_true_at_any_momentum(model, solenoid, detector, assert_honest, pt):
    assert_honest(model, detector(f"[event]\npt = {pt}", solenoid), HELIX)


def test_an_uneven_field(solenoid, detector, assert_honest):
    radius, length = 700, 1400
    path = detector(f"[field]\nsolenoid = {{ radius = {radius}, length = {length} }}", solenoid)
    model, z = trained(path), np.array([-300.0, 0, 300])
    on_axis = sum((length / 2 + side) / np.hypot(radius, length / 2 + side) for side in (z, -z))
    learned = [field_at(model.fit.field, (0, 0, each))[2] for each in z]
    assert learned == pytest.approx(2 * on_axis / on_axis[1], rel=0.02)
    assert_honest(model, path, HELIX)


def test_no_field(solenoid, detector, assert_honest):
    path = detector("[field]\nbz = 0\n[sample]\npt = [2, 2.1]", solenoid)
    result = assert_honest(trained(path), path, STRAIGHT)
    assert "q_over_pt" not in result["pulls"]


def test_displaced_tracks(solenoid, detector, assert_honest):
    path = detector("[sample]\npt = [1, inf]\ndisplaced = { fraction = 0.5, radius = [2, 30], pt = [1, 5] }", solenoid)
    assert_honest(trained(path), detector("[event]\npt = [1, 5]\nx = [3, 6]\ny = [-2, 2]", solenoid), HELIX)


@pytest.fixture(scope="module")
def staves(solenoid, detector):
    path = detector(STAVES, solenoid)
    return trained(path), path


@pytest.mark.parametrize("numbering", ["the sample's", "none", "another"])
def test_modules_need_not_be_numbered_as_in_the_sample(staves, assert_honest, numbering):
    def renumbered(hits):
        ids = {"the sample's": hits.module_id, "none": None, "another": hits.module_id + 17}
        return hits.changed(module_id=ids[numbering])

    assert_honest(*staves, HELIX, renumbered)


def test_a_hits_own_errors_are_used(model, solenoid, detector, assert_honest):
    stiff, random = detector("[event]\npt = [20, 100]", solenoid), np.random.default_rng(0)

    def blurred(hits):
        more = random.choice([0, 0.07], len(hits))
        errors = {"v_err": np.where(more > 0, np.hypot(0.05, more), 0)}
        return hits.changed(z=hits.z + more * random.normal(size=len(hits)), extras=errors)

    assert_honest(model, stiff, HELIX, blurred)


def test_the_beam_constraint_narrows_d0_and_phi(model, solenoid, assert_honest):
    free, tied = (assert_honest(model, solenoid, HELIX, beam_constraint=on)["resolutions"] for on in (False, True))
    assert tied["d0"]["width"] < 0.0105 < free["d0"]["width"] / 2
    assert tied["phi"]["width"] < 0.7 * free["phi"]["width"]
