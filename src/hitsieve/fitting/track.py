"""Fitting one track: until the reference lies on it, then without its outliers, or as an electron that radiated."""

import math
from typing import NamedTuple

import numpy as np

from hitsieve.compiled.jit import jitted
from hitsieve.compiled.memory import aligned
from hitsieve.compiled.vectors import Vector, along, dot, vector_of
from hitsieve.fitting.helix import Q_OVER_P, SLOPE_U, SLOPE_V, STATE, Frame, U, V
from hitsieve.fitting.itinerary import ENTRIES, PLACES, look_up
from hitsieve.fitting.kalman import FORM, ONE, Chain, run_filter, smooth, unbiased_residuals
from hitsieve.fitting.measuring import Columns, Measurements
from hitsieve.fitting.model import FitModel, Particle
from hitsieve.fitting.parameters import frame_of, moved
from hitsieve.fitting.reference import Path, trace

GOOD, RADIATED, UNDETERMINED, FAILED = range(4)  # a track's fit_status
LOOSE = (100.0, 100.0, 1.0, 1.0, 10.0)  # the prior's widths, by which a fit to too few hits still has errors
_ROUNDS = 6
_SETTLED_SHIFT, _SETTLED_ANGLE, _SETTLED_SCATTERING = 2.0, 0.01, 0.25  # mm, rad, and of its variance
_STIFF = 0.005  # 1/GeV, below which no scattering shows
_OUTLIER = 13.0  # a hit's chi2 against the others, which one in 700 passes by chance
_HITS_PER_OUTLIER = 5
_SOFTNESS_STEP, _SOFTNESS_STEPS = 1.1, 2  # standard deviations, and how many of them are tried on each side


class Workspace(NamedTuple):
    chain: Chain
    path: Path
    table: np.ndarray  # its itinerary
    places: np.ndarray
    used: np.ndarray  # [node]
    derivatives: np.ndarray  # of its parameters

    @classmethod
    def sized_for(cls, hits: int) -> "Workspace":
        nodes = hits + 1
        itinerary = aligned((nodes, ENTRIES, 1)), aligned((nodes, PLACES), np.int64)
        return cls(Chain.sized_for(nodes), Path.sized_for(nodes), *itinerary, aligned(nodes, bool), aligned((STATE, 7)))


class Fit(NamedTuple):
    """The state and its covariance are in the chain's form."""

    frame: Frame
    q_over_p: float
    nodes: int
    ndf: int
    scattering: float
    status: int


@jitted
def state_in(form: np.ndarray) -> tuple:
    return form[ONE, U], form[ONE, V], form[ONE, SLOPE_U], form[ONE, SLOPE_V], form[ONE, Q_OVER_P]


@jitted
def _in_place(form: np.ndarray) -> bool:
    u, v, slope_u, slope_v, _ = state_in(form)
    return u * u + v * v < _SETTLED_SHIFT**2 and slope_u * slope_u + slope_v * slope_v < _SETTLED_ANGLE**2


@jitted
def is_settled(particle: Particle, form: np.ndarray, q_over_p: float, doubt: float) -> bool:
    """Return whether a fit lies near its reference, and scatters as was assumed: as q/p squared, plus its variance."""
    assumed, fitted = q_over_p**2 + doubt, (q_over_p + form[ONE, Q_OVER_P]) ** 2 + form[Q_OVER_P, Q_OVER_P]
    return _in_place(form) and not (particle.bends and abs(fitted - assumed) > _SETTLED_SCATTERING * fitted + _STIFF**2)


@jitted
def likeliest_scattering(particle: Particle, chain: Chain, nodes: int) -> float:
    """Where no field measures a track's momentum, its own kinks say how far that is from the usual."""
    total = mean = 0.0 * chain.kicks[0, 0]
    if particle.bends or particle.softness_spread == 0:
        return total + 1
    least = total + np.inf
    for step in range(-_SOFTNESS_STEPS, _SOFTNESS_STEPS + 1):
        sigmas = step * _SOFTNESS_STEP
        scattering = 0.0 * chain.kicks[0, 0] + math.exp(2 * particle.softness_spread * sigmas)
        cost = run_filter(chain, nodes, scattering, False) + sigmas * sigmas
        earlier, own = math.exp(min(cost - least, 0.0) / 2), math.exp(min(least - cost, 0.0) / 2)
        total, mean, least = total * earlier + own, mean * earlier + own * sigmas, min(least, cost)
    return math.exp(2 * particle.softness_spread * mean / total)


@jitted
def freedom_of(model: FitModel, hits: int) -> int:
    return 2 * hits - STATE + (not model.particle.bends)


@jitted
def set_prior(chain: Chain, widths: tuple) -> None:
    for state in range(STATE):
        chain.prior[state] = 1 / widths[state] ** 2


@jitted(inline=False)
def converge(
    model: FitModel, columns: Columns, hits: Measurements, track: int, start: tuple, radiating: bool, work: Workspace
) -> Fit:
    """Fit the hits that are `used`, starting from a frame and q/p."""
    (frame, q_over_p), chain, nodes, scattering, count = start, work.chain, 0, 1.0, 0
    status, doubt = FAILED, 0.0
    for round_ in range(_ROUNDS):
        if round_:
            point, direction = moved(frame, state_in(chain.form))
            frame, q_over_p = frame_of(point, direction), q_over_p + chain.form[ONE, Q_OVER_P]
            doubt = chain.form[Q_OVER_P, Q_OVER_P] * model.particle.bends
        nodes, count = look_up(model, columns, hits, track, (frame, q_over_p), (work.table, work.places, 0)), 0
        trace(model.particle, work.table[:, :, 0], nodes, chain, work.path)
        for node in range(1, nodes):
            chain.weight[node, 0] *= work.used[node]
            chain.weight[node, 1] *= work.used[node]
            count += work.used[node]
        scattering = likeliest_scattering(model.particle, chain, nodes) * (1 + doubt / (q_over_p**2 + 1e-30))
        if not math.isfinite(run_filter(chain, nodes, scattering, radiating)):
            break
        if is_settled(model.particle, chain.form, q_over_p, doubt) or (round_ == _ROUNDS - 1 and _in_place(chain.form)):
            status = RADIATED if radiating else GOOD
            break
    return Fit(frame, q_over_p, nodes, freedom_of(model, count), scattering, status)


@jitted
def is_likely(chi2: float, ndf: int) -> bool:
    """Return whether the chi2's probability is above about 1%."""
    return chi2 < ndf + 2.33 * math.sqrt(2.0 * max(ndf, 0)) + 2.9


@jitted
def _worst_hit(work: Workspace, nodes: int) -> tuple[int, float]:
    smooth(work.chain, nodes)
    worst, most = 0, 0.0
    for node in range(1, nodes):
        chi2 = unbiased_residuals(work.chain, node)[4] if work.used[node] else 0.0
        if chi2 > most:
            worst, most = node, chi2
    return worst, most


@jitted
def _radiated(model: FitModel, work: Workspace, fit: Fit) -> bool:
    """Return whether radiation explains a bad fit. If not, that fit is left as it was."""
    if not (model.particle.bends and model.scaled):
        return False
    without = run_filter(work.chain, fit.nodes, fit.scattering, False)
    gain = without - run_filter(work.chain, fit.nodes, fit.scattering, True)
    if gain > _OUTLIER and is_likely(work.chain.form[ONE, ONE] / 2, fit.ndf):
        return True
    run_filter(work.chain, fit.nodes, fit.scattering, False)
    return False


@jitted(inline=False)
def fit_track(model: FitModel, columns: Columns, hits: Measurements, track: int, start: tuple, work: Workspace) -> Fit:
    """Fit the hits that are `used`, and take the outliers out of those."""
    set_prior(work.chain, LOOSE)
    fit = converge(model, columns, hits, track, start, False, work)
    for dropped in range((fit.nodes - 1) // _HITS_PER_OUTLIER + 1):
        chi2 = work.chain.form[ONE, ONE]
        if fit.status == FAILED or is_likely(chi2, fit.ndf):
            break
        worst, most = _worst_hit(work, fit.nodes)
        if not is_likely(chi2 - most, fit.ndf - 2) and _radiated(model, work, fit):
            radiated = converge(model, columns, hits, track, (fit.frame, fit.q_over_p), True, work)
            return radiated if radiated.status != FAILED else converge(model, columns, hits, track, start, False, work)
        if most < _OUTLIER or fit.ndf < 4 or (dropped + 1) * _HITS_PER_OUTLIER >= fit.nodes:
            break
        work.used[worst] = False
        fit = converge(model, columns, hits, track, (fit.frame, fit.q_over_p), False, work)
    return fit


@jitted
def _spread(covariance: np.ndarray, one: Vector, other: Vector) -> float:
    rows = vector_of(covariance[0]), vector_of(covariance[1]), vector_of(covariance[2])
    return dot(one, (dot(rows[0], other), dot(rows[1], other), dot(rows[2], other)))


@jitted
def _update(form: np.ndarray, by_u: float, by_v: float, seen: float, variance: float, column: np.ndarray) -> None:
    """Add a measurement of the start's place to a solved form."""
    for row in range(STATE):
        column[row] = form[row, U] * by_u + form[row, V] * by_v
    column[ONE] = form[ONE, U] * by_u + form[ONE, V] * by_v - seen
    total = variance + column[U] * by_u + column[V] * by_v
    for row in range(FORM):
        for entry in range(FORM):
            form[row, entry] -= column[row] * column[entry] / total * (-1 if row == entry == ONE else 1)


@jitted
def constrain(model: FitModel, frame: Frame, chain: Chain) -> None:
    """Require a fitted track to come from the beam spot, as seen along the track."""
    spot, apart = model.beam.covariance, along(vector_of(model.beam.centre), frame.point, -1.0)
    uu, uv, vv = _spread(spot, frame.u, frame.u), _spread(spot, frame.u, frame.v), _spread(spot, frame.v, frame.v)
    u, v, share = dot(apart, frame.u), dot(apart, frame.v), uv / vv
    _update(chain.form, 1.0, -share, u - share * v, max(uu - share * uv, 1e-8), chain.spare[0])
    _update(chain.form, 0.0, 1.0, v, vv, chain.spare[0])
