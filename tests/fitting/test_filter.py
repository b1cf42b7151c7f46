"""The filter and its smoother against least squares over the start and all kicks at once."""

from typing import NamedTuple

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from hitsieve.fitting.helix import STATE
from hitsieve.fitting.kalman import KICKS, ONE, Chain, run_filter, smooth, unbiased_residuals

problems = given(st.integers(0, 2**32), st.integers(2, 9), st.floats(0.2, 5), st.booleans())


def random_chain(seed, nodes):
    random, chain = np.random.default_rng(seed), Chain.sized_for(nodes)
    chain.jacobian[:] = np.eye(STATE, 4) + random.normal(0, 0.3, chain.jacobian.shape)
    chain.projection[:] = random.normal(size=chain.projection.shape)
    chain.weight[:] = random.uniform(0.5, 20, chain.weight.shape)
    chain.kicks[:] = random.uniform(0.01, 0.5, chain.kicks.shape)
    chain.prior[:] = random.uniform(0.05, 1, STATE)
    return chain


class Dense(NamedTuple):
    design: np.ndarray  # [2 * (node - 1) + axis, unknown]
    seen: np.ndarray
    weight: np.ndarray
    prior: np.ndarray  # [unknown]: the start's state, then each node's kicks

    @classmethod
    def of(cls, chain, scattering, radiating):
        nodes = len(chain.kicks)
        state, rows = np.eye(STATE, STATE + KICKS * nodes), []
        for node, lever in enumerate(chain.kicks[:, 2]):
            if node:
                state[:4] = chain.jacobian[node].T @ state
                rows.extend(chain.projection[node, :, :2] @ state[:2])
            kicks = [[-lever, 0, 0], [0, -lever, 0], [1, 0, 0], [0, 1, 0], [0, 0, radiating]]
            state[:, STATE + KICKS * node :][:, :KICKS] += kicks
        variances = chain.kicks[:, [0, 0, 1]] * [scattering, scattering, 1]
        prior = np.r_[chain.prior, 1 / variances.ravel()]
        return cls(np.array(rows), chain.projection[1:, :, 2].ravel(), chain.weight[1:].flatten(), prior)

    def solved(self):
        covariance = np.linalg.inv(self.design.T * self.weight @ self.design + np.diag(self.prior))
        return covariance @ (self.design.T * self.weight @ self.seen), covariance

    def chi2(self, values):
        return self.weight @ (self.seen - self.design @ values) ** 2 + self.prior @ values**2


@problems
def test_the_filter_gives_the_least_squares(seed, nodes, scattering, radiating):
    chain = random_chain(seed, nodes)
    dense = Dense.of(chain, scattering, radiating)
    values, covariance = dense.solved()
    run_filter(chain, nodes, scattering, radiating)
    assert_allclose(chain.form[ONE, :STATE], values[:STATE], atol=1e-8)
    assert_allclose(chain.form[:STATE, :STATE], covariance[:STATE, :STATE], atol=1e-8)
    assert_allclose(chain.form[ONE, ONE], dense.chi2(values), atol=1e-8)


@problems
def test_the_filter_returns_the_likelihood_of_the_hits(seed, nodes, scattering, radiating):
    chain = random_chain(seed, nodes)
    design, seen, weight, prior = Dense.of(chain, scattering, radiating)
    spread = design / prior @ design.T + np.diag(1 / weight)
    constant = np.log(weight).sum() + np.log(chain.prior).sum()
    expected = seen @ np.linalg.solve(spread, seen) + np.linalg.slogdet(spread)[1] + constant
    assert_allclose(run_filter(chain, nodes, scattering, radiating), expected, atol=1e-7)


@problems
def test_the_smoother_gives_the_residuals_and_kinks(seed, nodes, scattering, radiating):
    chain = random_chain(seed, nodes)
    dense = Dense.of(chain, scattering, radiating)
    values, covariance = dense.solved()
    run_filter(chain, nodes, scattering, radiating)
    smooth(chain, nodes)
    spread = dense.design @ covariance @ dense.design.T
    assert_allclose(chain.residuals[1:, :2].ravel(), dense.seen - dense.design @ values, atol=1e-8)
    assert_allclose(chain.residuals[1:, 2::2].ravel(), spread.diagonal(), atol=1e-8)
    assert_allclose(chain.residuals[1:, 3], spread.diagonal(1)[::2], atol=1e-8)
    for score, each in zip(
        chain.scores.T, (dense.prior * values**2, 1 - dense.prior * covariance.diagonal()), strict=True
    ):
        assert_allclose(score, each[STATE:].reshape(nodes, KICKS)[:, :2].sum(1), atol=1e-8)


@problems
def test_unbiased_residuals_are_those_of_a_fit_without_the_hit(seed, nodes, scattering, radiating):
    chain = random_chain(seed, nodes)
    dense = Dense.of(chain, scattering, radiating)
    run_filter(chain, nodes, scattering, radiating)
    smooth(chain, nodes)
    for node in range(1, nodes):
        own = np.arange(len(dense.seen)) // 2 == node - 1
        without = dense._replace(weight=dense.weight * ~own)
        values, covariance = without.solved()
        residuals = dense.seen[own] - dense.design[own] @ values
        spread = dense.design[own] @ covariance @ dense.design[own].T + np.diag(1 / dense.weight[own])
        expected = *residuals, *spread.diagonal(), chain.form[ONE, ONE] - without.chi2(values)
        assert_allclose(unbiased_residuals(chain, node), expected, rtol=1e-4, atol=1e-5)
