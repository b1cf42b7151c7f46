"""A Kalman filter in information form, and its smoother.

A track is a chain of *nodes*: its start, then its hits. The filter runs from the last to the first, and keeps the chi2
of all that follows as a quadratic form in (state, 1). So it needs no first guess of the errors, and ends where the
parameters are wanted. The smoother runs forwards again, and gives the residuals and the kinks.
"""

import math
from typing import NamedTuple

import numpy as np

from hitsieve.compiled.jit import jitted
from hitsieve.compiled.lanes import as_lanes, largest
from hitsieve.compiled.memory import aligned
from hitsieve.fitting.helix import Q_OVER_P, SLOPE_U, STATE, U, V

ONE, FORM = STATE, STATE + 1  # the last row of a form, and its size
RADIATION, KICKS = 2, 3  # what changes a track after a node: a kink along u, one along v, and a loss of energy
GAIN = FORM  # in `pulls`, after the form's column for a kick


class Chain(NamedTuple):
    """One thread's memory for one track, or for one in each lane."""

    jacobian: np.ndarray  # [node, state, first four]: from the node before
    projection: np.ndarray  # [node, (u, v) of the module, (U, V, residual)]
    weight: np.ndarray  # [node, (u, v)]: 1/variance, or 0 if it is not fitted
    kicks: np.ndarray  # [node, (variance of each kink, of q/p if it radiates, path to the kinks)]
    pulls: np.ndarray  # [node, KICKS, FORM + 1]
    form: np.ndarray  # [FORM, FORM]. In the end the start's covariance, with its state and chi2 in the last row
    smoothed: np.ndarray  # likewise for one node
    spare: np.ndarray
    prior: np.ndarray  # [state]: 1/variance, about the reference at its start
    residuals: np.ndarray  # [node, (u, v, and their covariance uu, uv, vv)] of the fit through all hits
    scores: np.ndarray  # [node, (kinks' squares, their expectation)], in units of their variance

    @classmethod
    def sized_for(cls, nodes: int, *lanes: int) -> "Chain":
        by_node = [(nodes, *shape) for shape in ((STATE, 4), (2, 3), (2,), (3,), (KICKS, FORM + 1))]
        shapes = *by_node, *[(FORM, FORM)] * 3, (STATE,), (nodes, 5), (nodes, 2)
        return cls(*(aligned((*shape, *lanes)) for shape in shapes))


@jitted
def chain_in_lanes(chain: Chain) -> Chain:
    return Chain(
        as_lanes(chain.jacobian), as_lanes(chain.projection), as_lanes(chain.weight), as_lanes(chain.kicks),
        as_lanes(chain.pulls), as_lanes(chain.form), as_lanes(chain.smoothed), as_lanes(chain.spare),
        as_lanes(chain.prior), as_lanes(chain.residuals), as_lanes(chain.scores),
    )  # fmt: skip


@jitted(unroll=True, fuse=True)
def add_measurement(form: np.ndarray, by_u: float, by_v: float, residual: float, weight: float) -> None:
    form[U, U] += weight * by_u * by_u
    form[V, V] += weight * by_v * by_v
    form[U, V] = form[V, U] = form[U, V] + weight * by_u * by_v
    form[U, ONE] = form[ONE, U] = form[U, ONE] - weight * by_u * residual
    form[V, ONE] = form[ONE, V] = form[V, ONE] - weight * by_v * residual
    form[ONE, ONE] += weight * residual * residual


@jitted
def kick_direction(chain: Chain, node: int, kick: int) -> tuple[int, int, float]:
    """A kick adds 1 to one entry of the state and, as it comes further on, a lever to another."""
    return SLOPE_U + kick, kick & 1, 0.0 if kick == RADIATION else -chain.kicks[node, 2]


@jitted(unroll=True, fuse=True)
def _forget(chain: Chain, node: int, kick: int, variance: float) -> float:
    """Minimise the form over a kick. Return by how much that widens the likelihood's variance."""
    form, pull, (own, other, lever) = chain.form, chain.pulls[node, kick], kick_direction(chain, node, kick)
    one, two = form[own], form[other]
    column = (
        one[0] + lever * two[0], one[1] + lever * two[1], one[2] + lever * two[2],
        one[3] + lever * two[3], one[4] + lever * two[4], one[5] + lever * two[5],
    )  # fmt: skip
    widening = 1 + variance * (one[own] + lever * (2 * one[other] + lever * two[other]))
    gain = pull[GAIN] = variance / widening
    for row in range(FORM):
        pull[row] = column[row]
        for entry in range(FORM):
            form[row, entry] -= gain * column[row] * column[entry]
    return widening


@jitted(unroll=True, fuse=True)
def _times(jacobian: np.ndarray, state: int, row: np.ndarray) -> float:
    total = row[Q_OVER_P] if state == Q_OVER_P else 0.0
    for entry in range(4):
        total += jacobian[state, entry] * row[entry]
    return total


@jitted(unroll=True, fuse=True)
def _step_back(form: np.ndarray, jacobian: np.ndarray, spare: np.ndarray) -> None:
    for state in range(STATE):
        for row in range(FORM):
            spare[state, row] = _times(jacobian, state, form[row])
    for state in range(STATE):
        form[state, ONE] = form[ONE, state] = spare[state, ONE]
        for other in range(state + 1):
            form[state, other] = form[other, state] = _times(jacobian, other, spare[state])


@jitted(unroll=True, fuse=True)
def solve(form: np.ndarray, spare: np.ndarray) -> float:
    """Turn a form into its covariance, minimum and chi2, by sweeping. Return its determinant."""
    determinant, column = 1.0, spare[0]
    for pivot in range(STATE):
        inverse, determinant = 1 / form[pivot, pivot], determinant * form[pivot, pivot]
        for row in range(FORM):
            column[row] = form[pivot, row]
        for row in range(FORM):
            for entry in range(FORM):
                form[row, entry] -= column[row] * column[entry] * inverse
        for row in range(FORM):
            form[row, pivot] = form[pivot, row] = column[row] * inverse
        form[pivot, pivot] = -inverse
    chi2 = form[ONE, ONE]
    for row in range(FORM):
        for entry in range(FORM):
            form[row, entry] = -form[row, entry]
    form[ONE, ONE] = chi2
    return determinant


@jitted(inline=False, unroll=True, fuse=True)
def run_filter(chain: Chain, nodes: int, scattering: float, radiating: bool) -> float:
    """Fit, with the kinks' variances multiplied by `scattering`. Return -2 log likelihood, less a constant."""
    form, widening, logs = chain.form, 1.0, 0.0
    for row in range(FORM):
        for entry in range(FORM):
            form[row, entry] = 0.0
    for node in range(nodes - 1, -1, -1):
        widening *= _forget(chain, node, 0, scattering * chain.kicks[node, 0])
        widening *= _forget(chain, node, 1, scattering * chain.kicks[node, 0])
        chain.pulls[node, RADIATION, GAIN] = 0.0
        if radiating:
            widening *= _forget(chain, node, RADIATION, chain.kicks[node, 1])
        if largest(widening) > 1e100:
            widening, logs = 1.0, logs + math.log(widening)
        if node:
            for axis in range(2):
                seen = chain.projection[node, axis]
                add_measurement(form, seen[U], seen[V], seen[2], chain.weight[node, axis])
            _step_back(form, chain.jacobian[node], chain.spare)
    for state in range(STATE):
        form[state, state] += chain.prior[state]
    logs += math.log(widening * solve(form, chain.spare))
    return form[ONE, ONE] + logs


@jitted(unroll=True, fuse=True)
def _apply_kick(chain: Chain, node: int, kick: int) -> tuple[float, float]:
    """Add a kick's best value to the smoothed state. Return its square and that one's expectation, times 1/gain."""
    track, pull, product = chain.smoothed, chain.pulls[node, kick], chain.spare[0]
    (own, other, lever), gain, force, known = kick_direction(chain, node, kick), pull[GAIN], pull[ONE], 0.0
    for row in range(STATE):
        product[row] = 0.0
        for entry in range(STATE):
            product[row] += track[row, entry] * pull[entry]
        force, known = force + pull[row] * track[ONE, row], known + pull[row] * product[row]
    stiffness, variance = pull[own] + lever * pull[other], gain + gain * gain * known
    for place, share in ((own, 1.0), (other, lever)):
        track[ONE, place] -= share * gain * force
        for row in range(STATE):
            track[place, row] -= share * gain * product[row]
            track[row, place] -= share * gain * product[row]
        track[place, own] += share * variance
        track[place, other] += share * lever * variance
    kept = 1 - gain * stiffness  # the gain over the kick's variance
    return gain * kept * force * force, gain * (stiffness - kept * known)


@jitted(unroll=True, fuse=True)
def _step_on(track: np.ndarray, jacobian: np.ndarray, spare: np.ndarray) -> None:
    for row in range(FORM):
        spare[row, Q_OVER_P] = track[row, Q_OVER_P]
        for entry in range(4):
            total = 0.0
            for state in range(STATE):
                total += track[row, state] * jacobian[state, entry]
            spare[row, entry] = total
    for row in range(STATE):
        track[ONE, row], track[row, Q_OVER_P] = spare[ONE, row], spare[Q_OVER_P, row]
        for entry in range(4):
            total = 0.0
            for state in range(STATE):
                total += spare[state, row] * jacobian[state, entry]
            track[row, entry] = total


@jitted
def _between(track: np.ndarray, one: np.ndarray, other: np.ndarray) -> float:
    by_u, by_v = track[U, U] * other[U] + track[U, V] * other[V], track[U, V] * other[U] + track[V, V] * other[V]
    return one[U] * by_u + one[V] * by_v


@jitted(inline=False, unroll=True, fuse=True)
def smooth(chain: Chain, nodes: int) -> None:
    """Fill `residuals` and `scores`, after `run_filter`."""
    track = chain.smoothed
    for row in range(FORM):
        for entry in range(FORM):
            track[row, entry] = chain.form[row, entry]
    for node in range(nodes):
        if node:
            _step_on(track, chain.jacobian[node], chain.spare)
            u, v, out = chain.projection[node, 0], chain.projection[node, 1], chain.residuals[node]
            out[0] = u[2] - u[U] * track[ONE, U] - u[V] * track[ONE, V]
            out[1] = v[2] - v[U] * track[ONE, U] - v[V] * track[ONE, V]
            out[2], out[3], out[4] = _between(track, u, u), _between(track, u, v), _between(track, v, v)
        if chain.pulls[node, RADIATION, GAIN]:
            _apply_kick(chain, node, RADIATION)
        (second, expected), (first, more) = _apply_kick(chain, node, 1), _apply_kick(chain, node, 0)
        chain.scores[node, 0], chain.scores[node, 1] = first + second, expected + more


@jitted(fuse=True)
def weighted_residuals(chain: Chain, node: int) -> tuple[float, float, float, float, float]:
    """Return a fitted hit's residuals times their weights, and the covariance (uu, uv, vv) of those."""
    (u, v, uu, uv, vv), (by_u, by_v) = chain.residuals[node], chain.weight[node]
    return u * by_u, v * by_v, by_u * (1 - by_u * uu), -by_u * by_v * uv, by_v * (1 - by_v * vv)


@jitted(fuse=True)
def unbiased_residuals(chain: Chain, node: int) -> tuple[float, float, float, float, float]:
    """Return a fitted hit's residuals to the fit without it, their variances, and their chi2."""
    u, v, uu, uv, vv = weighted_residuals(chain, node)
    uu, vv = max(uu, 0.0) + 1e-9 * chain.weight[node, 0], max(vv, 0.0) + 1e-9 * chain.weight[node, 1]
    inverse = 1 / max(uu * vv - uv * uv, 1e-9 * uu * vv)
    along_u, along_v = (vv * u - uv * v) * inverse, (uu * v - uv * u) * inverse
    return along_u, along_v, vv * inverse, uu * inverse, u * along_u + v * along_v


@jitted(inline=False, unroll=True, fuse=True)
def explained(chain: Chain, nodes: int, changes: np.ndarray, carried: np.ndarray, rows: np.ndarray) -> None:
    """Find what the kinks and the start absorb of changes [2 * (node - 1) + axis, column] in the residuals.

    With `rows` [2 * nodes + STATE, column], the chi2's Hessian is changes' * weights * changes - rows' * rows.
    `carried` is [2 * STATE, column] of working memory.
    """
    columns, here, before = changes.shape[1], carried[:STATE], carried[STATE:]
    here[:] = 0.0
    for node in range(nodes - 1, -1, -1):
        for kick in range(2):
            pull, (own, other, lever) = chain.pulls[node, kick], kick_direction(chain, node, kick)
            row, root = rows[2 * node + kick], math.sqrt(max(pull[GAIN], 0.0))
            for column in range(columns):
                row[column] = root * (here[own, column] + lever * here[other, column])
            for state in range(STATE):
                for column in range(columns):
                    here[state, column] -= root * pull[state] * row[column]
        if node:
            for axis in range(2):
                for state in range(2):
                    factor = chain.weight[node, axis] * chain.projection[node, axis, state]
                    for column in range(columns):
                        here[state, column] += factor * changes[2 * node - 2 + axis, column]
            _mix(chain.jacobian[node], here, before)
            for column in range(columns):
                before[Q_OVER_P, column] += here[Q_OVER_P, column]
            here, before = before, here
    _factorise(chain.form, chain.spare)
    _mix(chain.spare[:STATE, :STATE], here, rows[2 * nodes :])


@jitted(unroll=True, fuse=True)
def _mix(matrix: np.ndarray, source: np.ndarray, target: np.ndarray) -> None:
    for row in range(len(matrix)):
        target[row, :] = 0.0
        for entry in range(matrix.shape[1]):
            factor = matrix[row, entry]
            for column in range(source.shape[1]):
                target[row, column] += factor * source[entry, column]


@jitted
def _factorise(covariance: np.ndarray, upper: np.ndarray) -> None:
    """Cholesky's: covariance = upper' * upper."""
    for row in range(STATE):
        for entry in range(STATE):
            rest = covariance[row, entry]
            for earlier in range(row):
                rest -= upper[earlier, row] * upper[earlier, entry]
            if entry == row:
                upper[row, row] = math.sqrt(max(rest, 1e-300))
            else:
                upper[row, entry] = rest / upper[row, row] if entry > row else 0.0
