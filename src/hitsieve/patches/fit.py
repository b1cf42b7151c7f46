"""Helix fits of chains of hits on any of the layers, by generalised least squares with the beam line as a point.

The two views are fitted apart. The circle through the beam and the first and last hits sets the scale of scattering,
and one Gauss-Newton step from it is enough.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hitsieve.compiled.jit import jitted, kernel
from hitsieve.data.angles import wrapped
from hitsieve.data.columns import Floats, Ids
from hitsieve.patches.barrel import Barrel, event_of, layer_of
from hitsieve.patches.helix import Errors, fill_covariances, path, turn
from hitsieve.patches.settings import Settings

jitted(implements=wrapped)(wrapped)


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


class _Room(NamedTuple):
    """One chain's hits. Each one's phi is `astray` from the first helix, and moves by `lever` times the bend."""

    layer: Ids
    lever: Floats
    astray: Floats
    arc: Floats
    one: Floats
    arm: Floats
    values: Floats
    phi_covariance: Floats
    z_covariance: Floats
    root: Floats


class _View(NamedTuple):
    offset: float
    gradient: float
    offset_err: float
    gradient_err: float
    chi2: float
    log_volume: float


def fit_chains(barrel: Barrel, chains: Ids, settings: Settings) -> Fits:
    return Fits(*_fitted(_fit, len(Fits._fields), barrel, chains, settings))


def fit_impacts(barrel: Barrel, chains: Ids, settings: Settings) -> Impacts:
    """Fit the chains with no constraint to the beam."""
    return Impacts(*_fitted(_fit_impacts, len(Impacts._fields), barrel, chains, settings))


def _fitted(fit: Callable[..., None], columns: int, barrel: Barrel, chains: Ids, settings: Settings) -> Floats:
    (count, hits), errors = chains.shape, Errors.of(settings)
    room = _Room(np.empty(hits, np.int64), *np.empty((6, hits)), *np.empty((3, hits, hits)))
    fit(barrel, chains, errors, settings.bend_per_q_over_pt, room, results := np.empty((count, columns)))
    return results.T


@jitted(inline=False)
def end_to_end(barrel: Barrel, chain: Ids) -> tuple[float, float]:
    """Return the bend and the slope of the helix from the beam line through a chain's first and last hits."""
    first, last = chain[0], chain[len(chain) - 1]
    chord = np.hypot(barrel.x[last] - barrel.x[first], barrel.y[last] - barrel.y[first])
    bend = np.sin(barrel.phi[last] - barrel.phi[first]) / chord
    return bend, (barrel.z[last] - barrel.z[first]) / path(bend, chord)


@kernel
def _fit(barrel: Barrel, chains: Ids, errors: Errors, per_q_over_pt: float, room: _Room, results: Floats) -> None:
    """Write a row of `Fits` for each chain."""
    for index, chain in enumerate(chains):
        bend, phi = _about_first_helix(barrel, chain, errors, per_q_over_pt, room)
        across = _line(room.lever, room.astray, room.phi_covariance, room)
        along = _along(barrel, chain, bend + across.gradient, room)
        values = wrapped(phi + across.offset), (bend + across.gradient) / per_q_over_pt, along.offset, along.gradient
        widths = across.offset_err, across.gradient_err / abs(per_q_over_pt), along.offset_err, along.gradient_err
        quality = across.chi2 + along.chi2, across.log_volume + along.log_volume
        for column, value in enumerate(values + widths + quality):
            results[index, column] = value


@kernel
def _fit_impacts(
    barrel: Barrel, chains: Ids, errors: Errors, per_q_over_pt: float, room: _Room, results: Floats
) -> None:
    """Write a row of `Impacts` for each chain. Passing d0 to the left of the beam adds d0 / r to each hit's phi."""
    for index, chain in enumerate(chains):
        bend, phi = _about_first_helix(barrel, chain, errors, per_q_over_pt, room)
        along = _along(barrel, chain, bend, room)
        for hit, row in enumerate(chain):
            room.values[hit] = 1 / barrel.r[row]
        across = _line(room.lever, room.astray, room.phi_covariance, room)
        per_d0 = _line(room.lever, room.values, room.phi_covariance, room)
        d0 = _dot(room.astray, room.values) / per_d0.chi2
        impact = phi + across.offset - d0 * per_d0.offset, d0, 1 / np.sqrt(per_d0.chi2)
        quality = across.chi2 - d0**2 * per_d0.chi2 + along.chi2, across.log_volume + along.log_volume
        for column, value in enumerate(impact + quality):
            results[index, column] = value


@jitted(inline=False)
def _about_first_helix(
    barrel: Barrel, chain: Ids, errors: Errors, per_q_over_pt: float, room: _Room
) -> tuple[float, float]:
    """Return the bend and phi of the helix through the end hits. A layer that a chain lacks still scatters it."""
    (bend, slope), event = end_to_end(barrel, chain), event_of(barrel, chain)
    phi = barrel.phi[chain[0]] - turn(bend, barrel.r[chain[0]])
    for hit, row in enumerate(chain):
        turned = turn(bend, barrel.r[row])
        room.layer[hit], room.lever[hit] = layer_of(barrel, event, row), barrel.r[row] / np.cos(turned)
        room.astray[hit] = wrapped(barrel.phi[row] - turned - phi)
    fill_covariances(
        barrel.radii[event], room.layer, bend / per_q_over_pt, slope, errors, room.phi_covariance, room.z_covariance
    )
    return bend, phi


@jitted(inline=False)
def _along(barrel: Barrel, chain: Ids, bend: float, room: _Room) -> _View:
    for hit, row in enumerate(chain):
        room.arc[hit], room.values[hit] = path(bend, barrel.r[row]), barrel.z[row]
    return _line(room.arc, room.values, room.z_covariance, room)


@jitted(inline=False)
def _line(lever: Floats, values: Floats, covariance: Floats, room: _Room) -> _View:
    """Fit values = offset + gradient * lever, and leave the whitened residuals in their place."""
    one, arm, log_root = room.one, room.arm, 0.0
    for hit in range(len(lever)):
        one[hit], arm[hit] = 1, lever[hit]
        log_root += np.log(_whiten(covariance, hit, room.root, (one, arm, values)))
    weight = _dot(one, one)
    centre, mean = _remove(one, arm), _remove(one, values)
    moment, gradient = _dot(arm, arm), _remove(arm, values)
    errors = np.sqrt(1 / weight + centre**2 / moment), 1 / np.sqrt(moment)
    log_volume = log_root + np.log(np.sqrt(weight * moment) / (lever[len(lever) - 1] - lever[0]))
    return _View(mean - gradient * centre, gradient, errors[0], errors[1], _dot(values, values), log_volume)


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
