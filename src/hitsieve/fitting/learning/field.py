"""The field and the energy loss, by least squares on tracks whose true momenta are known.

Each track's own kinks are eliminated, so that what remains is a small system for the field's coefficients.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from hitsieve.compiled.jit import jitted, kernel
from hitsieve.compiled.structs import Pinned, by_address
from hitsieve.compiled.vectors import scaled, vector_of
from hitsieve.data.units import GEV_PER_TESLA_MM
from hitsieve.fitting.field import field_between
from hitsieve.fitting.helix import Q_OVER_P, STATE, U, V, arc_of, response, state_change
from hitsieve.fitting.kalman import ONE, explained
from hitsieve.fitting.learning.sample import Measured, fit_whole, workspace_for
from hitsieve.fitting.model import PROFILES, Field, FitModel
from hitsieve.fitting.reference import frame_at, loss_of
from hitsieve.fitting.track import FAILED, Workspace

_INTERVALS, _DEGREE = 24, 8  # of a solenoid's map along z
_MOST_GAPS = 24  # between planes, that each get a field of their own
_PRIOR = 1.0  # tesla for each coefficient, and GeV for the energy loss
_MOST_LOSS = 0.2  # GeV in a radiation length; beryllium takes 0.1
_SIGNIFICANT = 3.0  # standard deviations, from which an energy loss is believed
_UNEVEN = 0.03  # the chi2 that a map must gain for each track, besides three for each coefficient
_WILD = 4.0  # times the median chi2 of a hit, beyond which a track is not used
_ROWS_AT_ONCE = 20_000


class Basis(NamedTuple):
    """Fields that can be added to a model's. The first `plain` ones are uniform."""

    uniform: np.ndarray  # [field, 3]
    edges: np.ndarray
    profiles: np.ndarray  # [field, interval, 2, PROFILES]
    plain: int

    def only_plain(self) -> "Basis":
        return Basis(self.uniform[: self.plain], self.edges, self.profiles[: self.plain], self.plain)


def solenoid_basis(low: float, high: float) -> Basis:
    at_edges = np.polynomial.chebyshev.chebvander(np.linspace(-1, 1, _INTERVALS + 1), _DEGREE).T
    along = np.stack([at_edges[:, :-1], at_edges[:, 1:]], -1)
    profiles = np.einsum("dis,pq->pdisq", along, np.eye(PROFILES)).reshape(-1, _INTERVALS, 2, PROFILES)
    profiles[0], uniform = 0, np.zeros((len(profiles), 3))
    uniform[0, 2] = 1
    return Basis(uniform, np.linspace(low, high + 1, _INTERVALS + 1), profiles, 1)


def dipole_basis(planes: np.ndarray) -> Basis:
    """In each gap B_x and B_y have a mean and a slope, which say how much tracks bend there, and where."""
    edges = np.unique(planes.round(0))
    edges = edges[np.unique(np.linspace(0, len(edges) - 1, _MOST_GAPS + 1).round().astype(int))]
    mean_and_slope = np.array([[1, 1], [-0.3, 0.3]])
    shapes = np.einsum("gi,ks,pq->gkpisq", np.eye(len(edges) - 1), mean_and_slope, np.eye(PROFILES)[4:6])
    profiles = np.concatenate([np.zeros((3, *shapes.shape[3:])), shapes.reshape(-1, *shapes.shape[3:])])
    return Basis(np.eye(len(profiles), 3), edges, profiles, 3)


class _Rows(NamedTuple):
    """The columns are the basis, the energy loss and the residuals. The Hessian is plus' * plus - minus' * minus."""

    plus: np.ndarray
    minus: np.ndarray
    carried: np.ndarray
    chi2: np.ndarray  # [track], for each hit


@jitted
def _responses(
    model: FitModel, basis: Basis, points: np.ndarray, work: Workspace, changes: np.ndarray, moved: np.ndarray
) -> None:
    path, chain, count, behind = work.path, work.chain, len(basis.uniform), frame_at(work.path, 0).point
    moved[:] = 0.0
    for node in range(1, len(points) + 1):
        start, end, point = frame_at(path, node - 1), frame_at(path, node), vector_of(points[node - 1])
        strength, jacobian = GEV_PER_TESLA_MM * path.q_over_p[node - 1], chain.jacobian[node]
        spin = scaled(field_between(model.field, behind, point)[0], strength)
        arc = arc_of(spin, path.length[node] - path.length[node - 1])
        lost = loss_of(model.particle, path.q_over_p[node - 1], path.material[node - 1])
        moved[Q_OVER_P, count] += lost * path.q_over_p[node - 1]
        for column in range(count + 1):
            added = 0.0, 0.0, 0.0, 0.0
            if column < count:
                mean, moment = field_between(
                    Field(basis.uniform[column], basis.edges, basis.profiles[column]), behind, point
                )
                shift, turn = response(arc, start, end, scaled(mean, strength), scaled(moment, strength))
                added = state_change(arc, end, shift, turn)
            state = moved[0, column], moved[1, column], moved[2, column], moved[3, column], moved[4, column]
            for entry in range(4):
                moved[entry, column] = added[entry]
                for earlier in range(STATE):
                    moved[entry, column] += jacobian[earlier, entry] * state[earlier]
        for axis in range(2):
            seen, row = chain.projection[node, axis], changes[2 * node - 2 + axis]
            for column in range(count + 1):
                row[column] = seen[U] * moved[U, column] + seen[V] * moved[V, column]
            row[count + 1] = seen[2]
        behind = point


@kernel
def _fill(
    pinned: Pinned[FitModel], whole: Measured, basis: Basis, tracks: tuple, memory: Workspace, rows: _Rows
) -> None:
    model, sample, work = by_address(pinned[0]), by_address(whole), by_address(memory)
    offsets, (first, stop) = sample.hits.offsets, tracks
    for track in range(first, stop):
        fit, before = fit_whole(model, sample, track, work), offsets[track] - offsets[first]
        rows.chi2[track - first] = np.inf if fit.status == FAILED else work.chain.form[ONE, ONE] / (fit.nodes - 1)
        changes, points = rows.plus[2 * before :], sample.hits.point[offsets[track] : offsets[track + 1]]
        _responses(model, basis, points, work, changes, rows.carried)
        explained(
            work.chain, fit.nodes, changes, rows.carried, rows.minus[2 * before + (2 + STATE) * (track - first) :]
        )
        for row in range(2 * len(points)):
            for column in range(changes.shape[1]):
                changes[row, column] *= np.sqrt(work.chain.weight[row // 2 + 1, row % 2])


def _hessian(model: FitModel, sample: Measured, basis: Basis) -> tuple[np.ndarray, int]:
    """Return it with the gradient as its last column, and the number of tracks in it."""
    offsets, columns, pinned, work = sample.hits.offsets, len(basis.uniform) + 2, Pinned([model]), workspace_for(sample)
    hessian, used = np.zeros((columns, columns)), 0
    ends = np.unique([*np.searchsorted(offsets, np.arange(0, offsets[-1], _ROWS_AT_ONCE)), len(offsets) - 1]).tolist()
    for first, stop in pairwise(ends):
        sizes = 2 * np.diff(offsets[first : stop + 1])
        plus, minus = np.zeros((sizes.sum(), columns)), np.zeros(((sizes + 2 + STATE).sum(), columns))
        rows = _Rows(plus, minus, np.zeros((2 * STATE, columns)), np.zeros(stop - first))
        _fill(pinned, sample, basis, (first, stop), work, rows)
        good = np.isfinite(rows.chi2) & (rows.chi2 < _WILD * max(np.median(rows.chi2), 2.0))
        plus, minus = plus[np.repeat(good, sizes)], minus[np.repeat(good, sizes + 2 + STATE)]
        hessian, used = hessian + plus.T @ plus - minus.T @ minus, used + int(good.sum())
    return hessian, used


def _solved(hessian: np.ndarray, chosen: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the step in the chosen coefficients, and the chi2 that it gains."""
    step = np.zeros(len(hessian) - 1)
    step[chosen] = np.linalg.solve(
        hessian[np.ix_(chosen, chosen)] + np.eye(len(chosen)) / _PRIOR**2, hessian[chosen, -1]
    )
    return step, float(step @ hessian[:-1, -1])


def _loss_variance(hessian: np.ndarray, chosen: np.ndarray) -> float:
    return float(np.linalg.inv(hessian[np.ix_(chosen, chosen)] + np.eye(len(chosen)) / _PRIOR**2)[-1, -1])


def improve_field(model: FitModel, sample: Measured, basis: Basis, loss: bool) -> FitModel:
    """Take one step, also in the energy `loss` if asked. A uniform field gets a map only if tracks clearly need it."""
    (hessian, tracks), field, count = _hessian(model, sample, basis), model.field, len(basis.uniform)
    plain, gained = _solved(hessian, np.r_[: basis.plain, count : count + loss])
    step, more = _solved(hessian, np.arange(count + loss))
    chosen = np.arange(count + 1)
    if len(field.edges) or more - gained > 3 * count + _UNEVEN * tracks:
        added = np.tensordot(step[:count], basis.profiles, 1)
        field = field._replace(edges=basis.edges, profiles=field.profiles + added if len(field.edges) else added)
    else:
        step, chosen = plain, np.r_[: basis.plain, count]
    if loss and (model.particle.energy_loss + step[count]) ** 2 < _SIGNIFICANT**2 * _loss_variance(hessian, chosen):
        return improve_field(model._replace(particle=model.particle._replace(energy_loss=0.0)), sample, basis, False)
    particle = model.particle._replace(
        energy_loss=float(np.clip(model.particle.energy_loss + step[count], 0, _MOST_LOSS))
    )
    return model._replace(field=field._replace(uniform=field.uniform + step[:count] @ basis.uniform), particle=particle)
