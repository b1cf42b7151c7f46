"""Learning one sector's polynomials and covariance.

Layers are taken in the order that tracks cross them. Each is regressed on the polynomial and on the residuals of the
layers just before it, so that scattering is learned as it builds up, and a layer that few of the sector's tracks
cross is still placed well. A track's missing hit is replaced by its expectation, with its variance.
The chain of regressions then multiplies out to the joint covariance, which is positive by construction.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hitsieve.compiled.jit import kernel
from hitsieve.hough.model.layers import DEPTH, T, U

MEMORY = 5  # earlier layers in each regression
_MIN_IN_COMMON = 15  # tracks that two layers must share to be regressed on each other
_FLAT = 0.02  # mm: a layer with less spread in depth has no slope to learn
_SMOOTHNESS = 0.2  # the expected size of a term, relative to one of a degree less
_WEIGHT_TAILS = 8.0  # degrees of freedom in the weights that keep hard-scattered tracks from dominating
_OUTLIER = 20.0  # chi2
_ROUNDS = 3


@dataclass(frozen=True)
class Terms:
    values: np.ndarray  # [track, term]
    degree: np.ndarray
    timing: np.ndarray  # the terms that move only times
    slopes: int  # the leading terms that also multiply the depth


@dataclass(frozen=True)
class Regressed:
    mean: np.ndarray  # [term, slot, coordinate]
    slope: np.ndarray
    covariance: np.ndarray  # [slot * coordinate, slot * coordinate]
    sigma: np.ndarray  # [slot, coordinate], given the earlier layers
    expected: np.ndarray  # [track, slot, coordinate], given the earlier layers
    chi2: np.ndarray  # [track]


class _Chain(NamedTuple):
    """What is known of each track's residuals in the last MEMORY layers, and in the one being added."""

    mean: np.ndarray  # [track, component]
    covariance: np.ndarray  # [track, component, component]
    chi2: np.ndarray


def _inherited_variance(chain: _Chain, transfer: np.ndarray) -> np.ndarray:
    """Return [coordinate, track]: what a prediction inherits from the layers where the track has no hit."""
    padded = np.hstack([transfer, np.zeros((len(transfer), len(transfer)))])
    products = (padded[:, None] * padded[:, :, None]).reshape(len(transfer), -1)
    return np.maximum(products @ chain.covariance.reshape(len(chain.mean), -1).T, 0)


@kernel
def _advance(
    chain: _Chain, transfer: np.ndarray, noise: np.ndarray, present: np.ndarray, residuals: np.ndarray
) -> None:
    """Predict the new layer, condition on its hit where there is one, and forget the oldest layer."""
    dimensions, kept = transfer.shape
    for track in range(len(present)):
        mean, covariance = chain.mean[track], chain.covariance[track]
        for new in range(kept, kept + dimensions):
            mean[new] = 0.0
            for old in range(kept):
                mean[new] += transfer[new - kept, old] * mean[old]
            for component in range(new + 1):
                total = noise[new - kept, component - kept] if component >= kept else 0.0
                for old in range(kept):
                    total += transfer[new - kept, old] * covariance[component, old]
                covariance[new, component] = covariance[component, new] = total
        for new in range(kept, kept + dimensions if present[track] else kept):
            surprise, variance = residuals[track, new - kept] - mean[new], covariance[new, new]
            chain.chi2[track] += surprise**2 / variance
            for component in range(dimensions, kept + dimensions):
                gain = covariance[component, new] / variance
                mean[component] += gain * surprise
                if component != new and gain != 0:
                    for column in range(dimensions, kept + dimensions):
                        covariance[component, column] -= gain * covariance[new, column]
            for component in range(kept + dimensions):
                covariance[new, component] = covariance[component, new] = 0.0
        for component in range(kept):
            mean[component] = mean[component + dimensions]
            for column in range(kept):
                covariance[component, column] = covariance[component + dimensions, column + dimensions]


def _prior_widths(
    terms: Terms, design: np.ndarray, targets: np.ndarray, links: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return [coordinate, regressor], how large each coefficient may be, and the variance that a pcomponent leaves."""
    linear = design[:, : len(terms.degree)][:, terms.degree <= 1]
    pcomponent = np.linalg.solve(linear.T @ linear + 1e-6 * np.eye(linear.shape[1]), linear.T @ targets)
    left = 1.48 * np.median(abs(targets - linear @ pcomponent), 0) + 1e-7 * abs(targets).max(0) + 1e-9
    size = np.linalg.norm(pcomponent[1:], axis=0) + 3 * left
    polynomial = size[:, None] * np.where(terms.degree == 0, 1e6, 3 * _SMOOTHNESS ** (terms.degree - 1.0))
    polynomial[:T, terms.timing] *= 1e-9
    slope = size[:, None] * _SMOOTHNESS ** terms.degree[: terms.slopes]
    axes = np.arange(targets.shape[1])[:, None]
    earlier = np.arange(len(links)) % len(axes)
    affinity = np.where(axes == earlier, 3.0, np.where(earlier == T, 1e-9, 0.5))
    earlier_size = np.sqrt((design[:, -len(links) :] ** 2).mean(0)) + 1e-12
    return np.hstack([polynomial, slope, np.where(links, affinity, 1e-9) * left[:, None] / earlier_size]), left**2


def _regress_layer(
    terms: Terms, chain: _Chain, tracks: np.ndarray, points: np.ndarray, links: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return [coordinate, regressor], and the covariance of what they leave."""
    targets, depth = points[:, :-1], points[:, -1:]
    depth_scale = 1 / depth.std() if depth.std() > _FLAT else 0.0
    values = terms.values[tracks]
    design = np.hstack([values, values[:, : terms.slopes] * (depth * depth_scale), chain.mean[tracks, : len(links)]])
    prior, variance = _prior_widths(terms, design, targets, links)
    targets, variance, used = targets.T.copy(), variance[:, None], weights
    floor, inherited = variance * 1e-8 + (1e-7 * abs(targets).max(1, keepdims=True)) ** 2, np.zeros(targets.shape)
    for round_ in range(_ROUNDS):
        root = np.sqrt(used / (1 + (inherited / variance).mean(0)))
        weighted = design * root[:, None]
        gram = (weighted.T @ weighted) * prior[:, None] * prior[:, :, None] / variance[:, None]
        norm = 1 / np.sqrt(gram.diagonal(0, 1, 2) + 1)
        inverse = np.linalg.inv((gram + np.eye(gram.shape[1])) * norm[:, None] * norm[:, :, None])
        moments = ((targets * root) @ weighted) * prior * norm / variance
        coefficients = (inverse @ moments[..., None])[..., 0] * norm * prior
        errors = targets - coefficients @ design.T
        squares, fitted = errors**2, np.minimum((1 - inverse.diagonal(0, 1, 2) * norm**2).sum(1) / len(tracks), 0.7)
        if round_ < _ROUNDS - 1:
            inherited = _inherited_variance(chain, coefficients[:, -len(links) :])[:, tracks]
        if round_ == 0:
            variance = np.median(squares * weights, 1, keepdims=True) / 0.455 + floor
        for _ in range(3):
            precision = 1 / (variance + inherited)
            used = weights * ((squares * precision).max(0) * weights < _OUTLIER)
            excess = ((squares * precision**2) @ used) / (precision @ used + 1e-300) / (1 - fitted)
            variance = np.maximum(variance * np.maximum(excess, 0.1)[:, None], floor)
    pulls = errors * np.sqrt(used / (variance + inherited))
    products = pulls @ pulls.T + 10 * np.eye(len(variance))
    sigma = np.sqrt(variance[:, 0] * (1 + fitted) / products.diagonal())
    coefficients[:, len(terms.degree) : -len(links)] *= depth_scale
    return coefficients, products * np.outer(sigma, sigma)


def regress(terms: Terms, points: np.ndarray, present: np.ndarray, dimensions: int) -> Regressed:
    """Learn from points [track, slot, (u, v, t, depth)], of which `present` are hits."""
    count, slots = present.shape
    kept, length = MEMORY * dimensions, len(terms.degree)
    chain = _Chain(np.zeros((count, kept + dimensions)), np.zeros((count, *[kept + dimensions] * 2)), np.zeros(count))
    mean, slope = np.zeros((length, slots, dimensions)), np.zeros((terms.slopes, slots, dimensions))
    covariance, sigma = np.zeros([kept + slots * dimensions] * 2), np.zeros((slots, dimensions))
    expected, padded = np.zeros((count, slots, dimensions), np.float32), np.pad(present, ((0, 0), (MEMORY, 0)))
    for slot in range(slots):
        tracks, own = np.flatnonzero(present[:, slot]), points[:, slot, [*range(U, dimensions), DEPTH]]
        links = np.repeat(padded[tracks, slot : slot + MEMORY].sum(0) >= _MIN_IN_COMMON, dimensions)
        weights = (_WEIGHT_TAILS + dimensions * present[tracks, :slot].sum(1)) / (_WEIGHT_TAILS + chain.chi2[tracks])
        coefficients, noise = _regress_layer(terms, chain, tracks, own[tracks], links, weights)
        mean[:, slot], slope[:, slot] = coefficients[:, :length].T, coefficients[:, length:-kept].T
        transfer, on_layer = np.ascontiguousarray(coefficients[:, -kept:]), terms.values @ mean[:, slot]
        expected[:, slot], sigma[slot] = on_layer + chain.mean[:, :kept] @ transfer.T, np.sqrt(noise.diagonal())
        residuals = own[:, :-1] - on_layer - own[:, -1:] * (terms.values[:, : terms.slopes] @ slope[:, slot])
        _advance(chain, transfer, noise, present[:, slot].copy(), np.ascontiguousarray(residuals))
        old = slice(slot * dimensions, slot * dimensions + kept)
        new = slice(slot * dimensions + kept, (slot + 1) * dimensions + kept)
        covariance[new] = transfer @ covariance[old]
        covariance[:, new] = covariance[new].T
        covariance[new, new] = transfer @ covariance[old, new] + noise
    return Regressed(mean, slope, covariance[kept:, kept:], sigma, expected, chain.chi2)
