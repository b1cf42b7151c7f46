"""Resolutions and material, by maximum likelihood.

At the maximum, the smoother's residuals and kinks are as large as it expects them to be. So each variance is multiplied
by the ratio of the two, again and again (the update of Fellner and Schall).
"""

from typing import NamedTuple

import numpy as np

from hitsieve.compiled.jit import kernel
from hitsieve.compiled.structs import Pinned, by_address
from hitsieve.fitting.kalman import smooth, weighted_residuals
from hitsieve.fitting.learning.modules import turned
from hitsieve.fitting.learning.sample import Measured, fit_whole, workspace_for
from hitsieve.fitting.model import BEFORE, ETA_BINS, FitModel
from hitsieve.fitting.track import FAILED, Workspace

_TAIL = 12.0  # a square counts up to this many times its expectation
_BELIEF = 8.0  # degrees of freedom for which a bin is taken to be like its surface
_MOST_HASTE = 3.0  # the power of a ratio, where other noise hides this one and the update would creep
_CHAMBER, _IN_A_CHAMBER = 40, 1.2  # with so many hits, neighbouring kinks look alike, and together would overshoot
_LEAST_VARIANCE, _MOST_VARIANCE = 1e-10, 1e6  # mm^2
_LEAST_THICKNESS, _MOST_THICKNESS = 1e-9, 10.0
_TURNED = 5.0  # standard deviations, from which residuals in u and v count as correlated


class Sums(NamedTuple):
    """Each ends in (squares, their expectation, its squares), in units of the present variance."""

    hits: np.ndarray  # laid out as Noise.variance
    kinks: np.ndarray  # as Noise.thickness
    mixed: np.ndarray  # [surface, unknown module, (gradient by the covariance of u and v, its variance)]


@kernel
def _add_up(pinned: Pinned[FitModel], whole: Measured, memory: Workspace, sums: Sums) -> None:
    model, sample, work = by_address(pinned[0]), by_address(whole), by_address(memory)
    for track in range(len(sample.seeds)):
        fit = fit_whole(model, sample, track, work)
        if fit.status == FAILED:
            continue
        smooth(work.chain, fit.nodes)
        for node in range(fit.nodes):
            surface, bin_, which, unknown = work.places[max(node, 1)]
            own, (square, expected) = sums.kinks[surface, bin_, which if node else BEFORE], work.chain.scores[node]
            if expected > 0:
                own[0], own[1], own[2] = (
                    own[0] + min(square, _TAIL * expected),
                    own[1] + expected,
                    own[2] + expected**2 / 2,
                )
            if not node:
                continue
            u, v, uu, uv, vv = weighted_residuals(work.chain, node)
            for axis, square, expected in ((0, u * u, uu), (1, v * v, vv)):
                own, weight = sums.hits[surface, bin_, unknown, axis], work.chain.weight[node, axis]
                if expected > 0:
                    own[0] += min(square, _TAIL * expected) / weight
                    own[1], own[2] = own[1] + expected / weight, own[2] + (expected / weight) ** 2
            if u * u < _TAIL * uu and v * v < _TAIL * vv:
                sums.mixed[surface, unknown, 0] += u * v - uv
                sums.mixed[surface, unknown, 1] += uu * vv + uv * uv


def _updated(values: np.ndarray, sums: np.ndarray, by_eta: bool, most_haste: float = _MOST_HASTE) -> np.ndarray:
    """`values` are [surface, eta bin, ...]."""
    squares, expected, power = np.moveaxis(sums, -1, 0)
    total = expected.sum(1, keepdims=True)
    haste = np.clip(0.5 * total / (power.sum(1, keepdims=True) + 1e-30), 1, most_haste)
    ratio = (squares.sum(1, keepdims=True) + 0.1) / (total + 0.1)
    ratio = ratio * np.clip(ratio, 0.7, 1.4) ** (haste - 1)
    if not by_eta:
        return values * ratio
    usual = np.exp(((expected + 1e-9) * np.log(values)).sum(1, keepdims=True) / (expected + 1e-9).sum(1, keepdims=True))
    belief = _BELIEF * haste
    own = (squares + belief * np.clip(usual * ratio / values, 0.5, 2)) / (expected + belief)
    return values * own * np.clip(own, 0.8, 1.25) ** (haste - 1)


def _angles(variance: np.ndarray, mixed: np.ndarray) -> np.ndarray:
    gradient, information = np.moveaxis(mixed, -1, 0)
    covariance = np.where(gradient**2 > _TURNED**2 * information, gradient / (information + 1e-300), 0)
    excess = -np.diff(np.median(variance, 1))[..., 0]
    return np.arctan(2 * covariance / np.where(excess == 0, 1e-30, excess)) / 2


def sums_of(model: FitModel, sample: Measured) -> Sums:
    surfaces = len(model.noise.eta)
    sums = Sums(
        np.zeros((surfaces, ETA_BINS, 2, 2, 3)), np.zeros((surfaces, ETA_BINS, 3, 3)), np.zeros((surfaces, 2, 2))
    )
    _add_up(Pinned([model]), sample, workspace_for(sample), sums)
    return sums


def improve_noise(model: FitModel, sample: Measured, by_eta: bool, material: bool = True) -> FitModel:
    """Take one step. Unless `by_eta`, all of a surface's bins change alike."""
    noise, sums = model.noise, sums_of(model, sample)
    variance = _updated(noise.variance, sums.hits, by_eta).clip(_LEAST_VARIANCE, _MOST_VARIANCE)
    variance = np.where(sums.hits[..., 1].sum(1, keepdims=True) > 0, variance, noise.variance)
    haste = _IN_A_CHAMBER if np.median(np.diff(sample.hits.offsets)) > _CHAMBER else _MOST_HASTE
    thickness = _updated(noise.thickness, sums.kinks, by_eta, haste).clip(_LEAST_THICKNESS, _MOST_THICKNESS)
    noise = noise._replace(variance=variance, thickness=thickness if material else noise.thickness)
    return model._replace(noise=noise, modules=turned(model.modules, _angles(variance, sums.mixed)))
