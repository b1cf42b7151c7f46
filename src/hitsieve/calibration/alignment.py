"""Shifts and rotations of layers and modules, by least squares on all tracks at once.

A module moves with its layer and by itself, with six parameters for each. Each kind of parameter has a Gaussian prior
whose width is learned from the tracks too. That keeps a perfect detector as it is, and fixes the deformations that no
track can see: of all the solutions that fit equally well, it takes the one that moves the least.
"""

from dataclasses import dataclass, field

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from hitsieve.fitting.learning.sample import Measured
from hitsieve.fitting.learning.weights import Weighted
from hitsieve.fitting.model import Modules

UNSEEN = "a shift, turn, shear or stretch of the whole detector, and a curl or twist about the beam"
_WIDEST = np.array([1.0, 0.01])  # mm and rad: the widths from which priors start
_LEAST = np.array([1e-4, 1e-7])
_SIGNIFICANT = 5.0  # standard deviations of the mean chi2 of a parameter, beyond its usual excess:
_USUAL_FOR_LAYERS, _USUAL_FOR_MODULES = 2.0, 1.15
_ADAPTING = 3  # solutions, after each of which the priors are adjusted
_STEPS, _TOLERANCE = 60, 1e-3  # of conjugate gradients
_JUDGED = 150_000  # measurements from which the layers' Hessian is estimated


@dataclass
class Solution:
    """Moves [row, (shift, rotation)] since the calibration began, and the priors' widths."""

    layers: np.ndarray
    modules: np.ndarray
    layer_widths: np.ndarray = field(default_factory=_WIDEST.copy)
    module_widths: np.ndarray = field(default_factory=lambda: _WIDEST / 5)

    @classmethod
    def nominal(cls, modules: Modules) -> "Solution":
        return cls(np.zeros((modules.surface.max() + 1, 6)), np.zeros((len(modules.ids), 6)))

    def total(self, modules: Modules) -> np.ndarray:
        return self.modules + (_carried(modules) @ self.layers.ravel()).reshape(-1, 6)


def _blocks(values: np.ndarray, column: np.ndarray, columns: int) -> sparse.csr_array:
    """Return a matrix with the block values[i] in its block row i and block column column[i]."""
    shape = len(values) * values.shape[1], columns * values.shape[2]
    return sparse.bsr_array(
        (values, column.astype(np.int32), np.arange(len(values) + 1, dtype=np.int32)), shape
    ).tocsr()


def _carried(modules: Modules) -> sparse.csr_array:
    """Return how the moves of layers move their modules."""
    blocks = np.tile(np.eye(6), (len(modules.ids), 1, 1))
    blocks[:, :3, 3:] = np.cross(np.eye(3), (modules.centre - modules.centre[modules.surface])[:, None]).mT
    return _blocks(blocks, modules.surface, modules.surface.max() + 1)


def _derivatives(modules: Modules, sample: Measured, frames: np.ndarray) -> np.ndarray:
    """Return [hit, axis, parameter]. A hit that moves across its plane meets the track elsewhere."""
    axes, direction, normal = frames[:, :2], frames[:, 2:], np.cross(frames[:, :1], frames[:, 1:2])
    incidence = (direction * normal).sum(-1, keepdims=True)
    by_shift = axes - normal * (axes * direction).sum(-1, keepdims=True) / np.copysign(
        abs(incidence).clip(0.03), incidence
    )
    arm = sample.hits.point - modules.centre[sample.hits.module]
    return np.concatenate([by_shift, np.cross(arm[:, None], by_shift)], -1)


def _module_hessians(derivatives: np.ndarray, weights: sparse.csr_array, module: np.ndarray, count: int) -> np.ndarray:
    diagonal, beside = weights.diagonal().reshape(-1, 2), weights.diagonal(1)[::2]
    pulled = diagonal[..., None] * derivatives + beside[:, None, None] * derivatives[:, ::-1]
    hessians = np.zeros((count, 6, 6))
    for row, column in zip(*np.tril_indices(6), strict=True):
        hessians[:, row, column] = hessians[:, column, row] = np.bincount(
            module, (derivatives[..., row] * pulled[..., column]).sum(1), count
        )
    return hessians


def _has_moved(gradient: np.ndarray, information: np.ndarray, usual: float) -> bool:
    """Return whether the pull on each parameter alone is larger than chance makes it."""
    seen = information > 1e-3 * np.median(information, 0) + 1e-9
    return bool(
        seen.any() and np.mean(gradient[seen] ** 2 / information[seen]) > usual + _SIGNIFICANT * np.sqrt(2 / seen.sum())
    )


def _adapted(moves: np.ndarray, determined: np.ndarray) -> np.ndarray:
    """Return the widths at which the priors explain these moves, of which the tracks determine these shares."""
    squares, shares = (values.reshape(-1, 2, 3).sum((0, 2)) for values in (moves**2, determined))
    return np.sqrt(squares / (shares + 1e-3)).clip(_LEAST, 10 * _WIDEST)


def _linear_part(z: np.ndarray, moves: np.ndarray) -> np.ndarray:
    """A shear or a twist leaves parallel tracks straight, so only rounding would decide it."""
    line = np.c_[np.ones(len(z)), z]
    return line @ np.linalg.lstsq(line, moves)[0]


def improve(
    solution: Solution, modules: Modules, sample: Measured, tracks: Weighted, by_module: bool, parallel: bool
) -> bool:
    """Take one step from the hits as the solution places them. Return whether anything has moved at all.

    In a `parallel` beam, planes keep their places along it, and their tilts.
    """
    weights, count, surfaces = tracks.weights, len(modules.ids), len(solution.layers)
    derivatives, carried = _derivatives(modules, sample, tracks.frames), _carried(modules)
    if parallel:  # its slopes are scattering and errors, which a plane would absorb by moving millimetres along it
        derivatives[..., 2:5] = 0
    design = _blocks(derivatives, sample.hits.module, count)
    own = _module_hessians(derivatives, weights, sample.hits.module, count)
    own[:surfaces] = 0  # the rows of whole surfaces move with their layers alone

    def pull(moves: np.ndarray, residuals: np.ndarray | float = 0.0) -> np.ndarray:
        return design.T @ (weights @ (design @ moves + residuals))

    some = 2 * int(sample.hits.offsets[np.searchsorted(2 * sample.hits.offsets, _JUDGED, "right") - 1])
    by_layer = design[:some] @ carried
    layer_hessian = (by_layer.T @ (weights[:some, :some] @ by_layer)).toarray() * len(tracks.residuals) / some
    gradient = pull(-solution.total(modules).ravel(), tracks.residuals)  # as if nothing had been moved yet
    if not solution.layers.any() and not _has_moved(
        (carried.T @ gradient).reshape(-1, 6), layer_hessian.diagonal().reshape(-1, 6), _USUAL_FOR_LAYERS
    ):
        solution.layer_widths = _LEAST.copy()
    with_layers = (gradient + pull(carried @ solution.layers.ravel())).reshape(-1, 6)
    by_module = (
        by_module
        and count > surfaces
        and _has_moved(with_layers[surfaces:], own[surfaces:].diagonal(0, 1, 2), _USUAL_FOR_MODULES)
    )
    if not by_module and np.array_equal(solution.layer_widths, _LEAST):
        return bool(solution.layers.any() or solution.modules.any())
    seen = layer_hessian.diagonal()[::6] + layer_hessian.diagonal()[1::6] > 0
    free = (np.arange(count) >= surfaces).repeat(6) * by_module
    for _ in range(_ADAPTING):
        layer_prior, module_prior = (
            np.tile(solution.layer_widths.repeat(3) ** -2, surfaces),
            solution.module_widths.repeat(3) ** -2,
        )
        of_layers, of_modules = (
            np.linalg.inv(layer_hessian + np.diag(layer_prior)),
            np.linalg.inv(own + np.diag(module_prior)),
        )

        def hessian(
            moves: np.ndarray, layer_prior: np.ndarray = layer_prior, module_prior: np.ndarray = module_prior
        ) -> np.ndarray:
            layers, single = moves[: 6 * surfaces], moves[6 * surfaces :]
            pulled = pull(carried @ layers + single * free)
            return np.r_[
                carried.T @ pulled + layer_prior * layers,
                pulled * free + (single.reshape(-1, 6) * module_prior).ravel(),
            ]

        def nearly_inverse(
            force: np.ndarray, of_layers: np.ndarray = of_layers, of_modules: np.ndarray = of_modules
        ) -> np.ndarray:
            return np.r_[
                of_layers @ force[: 6 * surfaces], (of_modules @ force[6 * surfaces :].reshape(-1, 6, 1)).ravel()
            ]

        start, size = np.r_[solution.layers.ravel(), solution.modules.ravel() * free], 6 * (surfaces + count)
        operator, inverse = (LinearOperator((size, size), each, dtype=float) for each in (hessian, nearly_inverse))
        force = -np.r_[carried.T @ gradient, gradient * free] - hessian(start)
        moves = (start + cg(operator, force, rtol=_TOLERANCE, maxiter=_STEPS, M=inverse)[0]).reshape(-1, 6)
        solution.layers, solution.modules = moves[:surfaces], moves[surfaces:]
        if parallel:
            solution.layers[seen] -= _linear_part(modules.centre[:surfaces][seen, 2], solution.layers[seen])
        solution.layer_widths = _adapted(solution.layers, 1 - of_layers.diagonal() * layer_prior)
        if by_module:
            solution.module_widths = _adapted(solution.modules, 1 - of_modules.diagonal(0, 1, 2) * module_prior)
    solution.layers[:, :3] -= solution.layers[seen, :3].mean(0)  # the beam, which held the whole in place, follows
    return True
