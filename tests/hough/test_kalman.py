"""The Kalman filter against least squares with the whole covariance."""

import numba
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hitsieve.hough.fitting.kalman import KalmanState, accept, compare, linearise, prepare_gains
from hitsieve.hough.hits.local import to_local
from hitsieve.hough.hits.sorting import build_grid
from hitsieve.hough.model.layers import U
from hitsieve.hough.model.track_model import FIRST_COORDINATE, derivatives, evaluate, sector_of


@numba.njit
def filtered(track_model, grid, sector, point, prior, slots, state):
    linearise(track_model, True, sector, point, prior, state)
    used, chi2 = len(point), 0.0
    for slot in slots:
        prepare_gains(track_model, sector, slot, used, state)
        chi2 += compare(track_model, grid, slot, used, slot, state)
        used = accept(track_model, sector, used, state)
    return chi2


@given(st.integers(0, 2**32), st.integers(3, 8))
def test_any_hits_in_any_order_give_the_least_squares_fit(barrel, helix, as_hits, seed, count):
    random, track_model = np.random.default_rng(seed), barrel.families[0].track_model
    phi, q_over_pt, eta, z0 = point = random.uniform(-0.9, 0.9, 4) * [2, 1, 1, 50]
    grid = build_grid(
        barrel.layers, to_local(barrel.layers, barrel.coordinates, as_hits(helix(q_over_pt, phi, eta, z0)))
    )
    grid.points[:8, :2] += random.normal(0, [1e-4, 0.1], (8, 2))
    sector, slots, prior = (
        sector_of(track_model, point[None])[0],
        random.permutation(8)[:count],
        np.array([0.1, 0.1, 0.1, 10]),
    )
    state = KalmanState.sized_for(track_model)
    chi2 = filtered(track_model, grid, sector, point, prior, slots, state)

    expected = evaluate(track_model, track_model.mean, sector, point) + grid.points[:8, 3:] * evaluate(
        track_model, track_model.slope, sector, point
    )
    design = derivatives(track_model, sector, point)
    expected[:, U] += phi
    design[0, :, U] += 1
    residuals, design = (grid.points[:8, :2] - expected)[slots].ravel(), design[:, slots].reshape(4, -1)
    components = (FIRST_COORDINATE + 2 * slots[:, None] + [0, 1]).ravel()
    weight = np.linalg.inv(track_model.covariance[sector][np.ix_(components, components)].astype(float))
    covariance = np.linalg.inv(design @ weight @ design.T + np.diag(prior**-2.0))
    step, errors = covariance @ design @ weight @ residuals, np.sqrt(covariance.diagonal())
    left = residuals - step @ design

    assert (abs(state.mean[:4] - point - step) < 0.01 * errors).all()
    np.testing.assert_allclose(np.sqrt(state.variance[:4]), errors, rtol=0.01)
    np.testing.assert_allclose(chi2, left @ weight @ left + np.sum((step / prior) ** 2), rtol=0.01, atol=0.01)
