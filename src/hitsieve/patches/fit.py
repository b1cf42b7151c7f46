"""Helix fits of chains of hits on any of the layers, by generalised least squares with the beam line as a point.

The two views are fitted apart. The circle through the beam and the first and last hits sets the scale of scattering,
and one Gauss-Newton step from it is enough.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from hitsieve.compiled.jit import jitted, kernel
from hitsieve.data.angles import wrapped
from hitsieve.data.columns import Floats, Ids
from hitsieve.patches.barrel import Barrel
from hitsieve.patches.helix import covariances, path, turn
from hitsieve.patches.settings import Settings

_ELEMENTS_AT_ONCE = 500_000  # of covariance matrices


class Fits(NamedTuple):
    """A value per chain. `slope` is dz by transverse path, which is sinh(eta)."""

    phi: Floats
    q_over_pt: Floats
    z0: Floats
    slope: Floats
    phi_err: Floats
    q_over_pt_err: Floats
    z0_err: Floats
    slope_err: Floats
    chi2: Floats
    log_volume: Floats  # of the middle hits' errors about the helix through the end hits, in rad mm a layer

    def take(self, rows: np.ndarray) -> "Fits":
        return Fits(*(column[rows] for column in self))


class Impacts(NamedTuple):
    """A value per chain, which passes `d0` mm to the left of the beam. The rest are as in `Fits`."""

    phi: Floats
    d0: Floats
    d0_err: Floats
    chi2: Floats
    log_volume: Floats


class _Linear(NamedTuple):
    """By chain, the helix through its end hits. Each hit's phi is `astray` from it, and moves by `lever` times bend."""

    r: Floats
    bend: Floats
    phi: Floats
    lever: Floats
    astray: Floats
    phi_covariance: Floats
    z_covariance: Floats


class _View(NamedTuple):
    offset: Floats
    gradient: Floats
    offset_err: Floats
    gradient_err: Floats
    chi2: Floats
    log_volume: Floats
    residual: Floats  # by hit, and whitened


def end_to_end(barrel: Barrel, chains: Ids) -> tuple[Floats, Floats]:
    """Return the bend and the slope of the helix from the beam line through each chain's first and last hits."""
    first, last = chains[:, 0], chains[:, -1]
    chord = np.hypot(barrel.x[last] - barrel.x[first], barrel.y[last] - barrel.y[first])
    bend = np.sin(barrel.phi[last] - barrel.phi[first]) / chord
    return bend, (barrel.z[last] - barrel.z[first]) / path(bend, chord)


def fit_chains(barrel: Barrel, chains: Ids, settings: Settings) -> Fits:
    return Fits(*_in_parts(_fit, barrel, chains, settings))


def fit_impacts(barrel: Barrel, chains: Ids, settings: Settings) -> Impacts:
    """Fit the chains with no constraint to the beam."""
    return Impacts(*_in_parts(_fit_impact, barrel, chains, settings))


def _in_parts(fit: Callable[..., tuple], barrel: Barrel, chains: Ids, settings: Settings) -> Iterator[Floats]:
    parts = np.array_split(chains, len(chains) * len(barrel.radii) ** 2 // _ELEMENTS_AT_ONCE + 1)
    return map(np.concatenate, zip(*(fit(barrel, part, settings) for part in parts), strict=True))


def _about_first_helix(barrel: Barrel, chains: Ids, settings: Settings) -> _Linear:
    """A layer that a chain lacks still scatters it."""
    r, (bend, slope), layer = barrel.r[chains], end_to_end(barrel, chains), barrel.layer_of(chains)
    own = np.arange(len(chains))[:, None, None], layer[:, :, None], layer[:, None]
    of_phi, of_z = covariances(barrel.radii, bend / settings.bend_per_q_over_pt, slope, settings)
    turned = turn(bend[:, None], r)
    at_beam = barrel.phi[chains] - turned
    return _Linear(
        r, bend, at_beam[:, 0], r / np.cos(turned), wrapped(at_beam - at_beam[:, :1]), of_phi[own], of_z[own]
    )


def _fit_impact(barrel: Barrel, chains: Ids, settings: Settings) -> Impacts:
    """Passing d0 to the left of the beam adds d0 / r to each hit's phi."""
    r, bend, phi, lever, astray, phi_covariance, z_covariance = _about_first_helix(barrel, chains, settings)
    across, per_d0 = _line(lever, astray, phi_covariance), _line(lever, 1 / r, phi_covariance)
    along = _line(path(bend[:, None], r), barrel.z[chains], z_covariance)
    d0 = np.vecdot(across.residual, per_d0.residual) / per_d0.chi2
    return Impacts(
        phi=phi + across.offset - d0 * per_d0.offset,
        d0=d0,
        d0_err=per_d0.chi2**-0.5,
        chi2=across.chi2 - d0**2 * per_d0.chi2 + along.chi2,
        log_volume=across.log_volume + along.log_volume,
    )


def _fit(barrel: Barrel, chains: Ids, settings: Settings) -> Fits:
    r, bend, phi, lever, astray, phi_covariance, z_covariance = _about_first_helix(barrel, chains, settings)
    across, per_q_over_pt = _line(lever, astray, phi_covariance), settings.bend_per_q_over_pt
    bend = bend + across.gradient
    along = _line(path(bend[:, None], r), barrel.z[chains], z_covariance)
    return Fits(
        phi=wrapped(phi + across.offset),
        q_over_pt=bend / per_q_over_pt,
        z0=along.offset,
        slope=along.gradient,
        phi_err=across.offset_err,
        q_over_pt_err=across.gradient_err / abs(per_q_over_pt),
        z0_err=along.offset_err,
        slope_err=along.gradient_err,
        chi2=across.chi2 + along.chi2,
        log_volume=across.log_volume + along.log_volume,
    )


@kernel(allocates=True)
def _line(lever: Floats, measured: Floats, covariance: Floats) -> _View:
    """Fit measured = offset + gradient * lever for each row."""
    (count, hits), root = lever.shape, np.empty(covariance.shape[1:])
    columns, residual, one, arm = np.zeros((6, count)), np.empty((count, hits)), np.empty(hits), np.empty(hits)
    view = _View(columns[0], columns[1], columns[2], columns[3], columns[4], columns[5], residual)
    for row in range(count):
        values, log_root = residual[row], 0.0
        for hit in range(hits):
            one[hit], arm[hit], values[hit] = 1, lever[row, hit], measured[row, hit]
            log_root += np.log(_whiten(covariance[row], hit, root, (one, arm, values)))
        weight = _dot(one, one)
        centre, mean = _remove(one, arm), _remove(one, values)
        moment, gradient = _dot(arm, arm), _remove(arm, values)
        view.offset[row], view.offset_err[row] = mean - gradient * centre, np.sqrt(1 / weight + centre**2 / moment)
        view.gradient[row], view.gradient_err[row], view.chi2[row] = gradient, 1 / np.sqrt(moment), _dot(values, values)
        view.log_volume[row] = log_root + np.log(
            np.sqrt(weight * moment) / (lever[row, lever.shape[1] - 1] - lever[row, 0])
        )
    return view


@jitted
def _whiten(covariance: Floats, hit: int, root: Floats, vectors: tuple[Floats, Floats, Floats]) -> float:
    """Add a hit's row to the Cholesky factor `root`, solve for that element of each vector, and return the pivot."""
    for other in range(hit + 1):
        rest = covariance[hit, other] - _dot(root[hit, :other], root[other])
        root[hit, other] = rest / root[other, other] if other < hit else np.sqrt(rest)
    for vector in vectors:
        vector[hit] = (vector[hit] - _dot(root[hit, :hit], vector)) / root[hit, hit]
    return root[hit, hit]


@jitted
def _remove(direction: Floats, vector: Floats) -> float:
    """Subtract from a vector its part along a direction, and return how many times the direction that was."""
    times = _dot(direction, vector) / _dot(direction, direction)
    for place in range(len(vector)):
        vector[place] -= times * direction[place]
    return times


@jitted
def _dot(one: Floats, other: Floats) -> float:
    total = 0.0
    for place in range(len(one)):
        total += one[place] * other[place]
    return total
