"""A helix step and the conversion to parameters, against rotations and finite differences."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import newton
from scipy.spatial.transform import Rotation

from hitsieve.fitting.helix import STATE, fill_jacobian
from hitsieve.fitting.parameters import fill_parameters, frame_of, moved, start_of
from hitsieve.fitting.reference import step_to

ZERO = (0.0, 0.0, 0.0)
STEP = 1e-6
seeds = st.integers(0, 2**32)


def unit(vector):
    return vector / np.linalg.norm(vector)


def helix(point, direction, spin, length):
    """Return the point and direction further on, by a sum over the turned direction."""
    places, weights = np.polynomial.legendre.leggauss(12)
    turns = Rotation.from_rotvec(np.outer(-length * np.append((places + 1) / 2, 1), spin))
    *on_the_way, last = turns.apply(direction)
    return point + length / 2 * weights @ on_the_way, last


def differences(function):
    return np.array([(function(step) - function(-step)) / (2 * STEP) for step in STEP * np.eye(STATE)])


@given(seeds, st.floats(-2, 2), st.floats(10, 500))
def test_a_step_follows_the_helix_and_so_does_its_jacobian(seed, q_over_p, length):
    random = np.random.default_rng(seed)
    start = frame_of(tuple(random.normal(0, 100, 3)), tuple(unit(random.normal(size=3))))
    bending = 1e-3 * unit(random.normal(size=3))
    spin = q_over_p * bending + 1e-12
    hit, normal = helix(start.point, start.direction, spin, length)
    arc, end = step_to(start, tuple(spin), ZERO, tuple(hit), tuple(normal))
    assert arc.length == pytest.approx(length, rel=2e-3, abs=0.5)
    assert_allclose([end.point, end.direction], helix(start.point, start.direction, spin, arc.length), atol=1e-9)

    def carried(state):
        track = *moved(start, state), spin + state[4] * bending
        path = newton(lambda path: (helix(*track, path)[0] - end.point) @ end.direction, arc.length, tol=1e-11)
        point, direction = helix(*track, path)
        return (np.array([point - end.point, direction]) @ np.transpose([end.u, end.v])).ravel()

    jacobian = np.zeros((STATE, 4))
    fill_jacobian(arc, start, end, tuple(bending), ZERO, jacobian)
    assert_allclose(jacobian, differences(carried), rtol=1e-5, atol=1e-6)


def parameters_of(model, frame, state, bz):
    values, jacobian = np.zeros(STATE), np.zeros((STATE, 7))
    fill_parameters(model, frame, tuple(state), bz, values, jacobian)
    return values, jacobian[:, :STATE]


@pytest.mark.parametrize("cylindrical", [True, False])
@given(seeds, st.sampled_from([0.0, 2.0, -4.0]), st.sampled_from([1.0, -1.0]))
def test_parameters_come_back_with_their_derivatives(cylindrical, seed, bz, heading):
    random, model = np.random.default_rng(seed), SimpleNamespace(cylindrical=cylindrical, z_ref=30.0, heading=heading)
    given_values = random.uniform(-1, 1, STATE) * [20, 100, 3, 2, 3]
    frame, q_over_p = start_of(model, given_values, ZERO)
    state = np.array([0, 0, 0, 0, q_over_p])
    assert_allclose(parameters_of(model, frame, state, bz)[0], given_values, atol=1e-9)

    frame = frame._replace(point=tuple(frame.point + random.normal(0, 1, 3)))  # a fit ends near its seed, not on it
    expected = differences(lambda change: parameters_of(model, frame, state + change, bz)[0])
    assert_allclose(parameters_of(model, frame, state, bz)[1], expected, rtol=1e-4, atol=1e-5)
