"""A track's start time and speed from its hits' times: t = t0 + (1 + delay) * path / c, with delay = 1/beta - 1.

Late hits are common, so each is weighed down the more it disagrees with the rest.
"""

import math

from hitsieve.compiled.jit import jitted
from hitsieve.data.units import LIGHT_SPEED
from hitsieve.fitting.itinerary import SURFACE
from hitsieve.fitting.measuring import Columns, Measurements
from hitsieve.fitting.model import FitModel
from hitsieve.fitting.track import Workspace

_TAIL = 3.0  # standard deviations, beyond which a time counts for ever less
_ROUNDS = 6
_FREE = 100.0  # times the beam's variance in time: the prior of a track that has times enough to do without


@jitted
def lateness(model: FitModel, columns: Columns, row: int, surface: int, flight: float) -> tuple[float, float]:
    """Return by how much a hit is later than light, and its variance. That is 0 if it has no time."""
    sigma = model.noise.time_sigma[surface]
    if not (sigma and math.isfinite(columns.t[row])):
        return 0.0, 0.0
    sigma = columns.t_err[row] if len(columns.t_err) and columns.t_err[row] > 0 else sigma
    return columns.t[row] - model.noise.time_offset[surface] - flight, sigma * sigma


@jitted(inline=False)
def fit_times(
    model: FitModel, columns: Columns, hits: Measurements, track: int, work: Workspace, known: tuple
) -> tuple:
    """Return t0, the delay, their covariance (tt, td, dd), chi2 and ndf.

    `known` is the path from the parameters' place to the first node, the delay that is assumed, and whether the beam
    constrains t0. A delay that is not fitted has a variance of 1, so that `td` says how t0 depends on it.
    """
    (before, assumed, constrained), first, timed, path, used = known, hits.offsets[track], 0, work.path, work.used
    nodes, weighed, centre = hits.offsets[track + 1] - first + 1, model.particle.weighed, model.beam.centre[3]
    for node in range(1, nodes):
        timed += (
            used[node] and lateness(model, columns, hits.row[first + node - 1], work.places[node, SURFACE], 0.0)[1] > 0
        )
    tied = constrained or timed < 1 + 2 * weighed
    prior = 1 / (model.beam.covariance[3, 3] if tied else _FREE * max(model.beam.covariance[3, 3], 1.0))
    t0, delay, chi2, tt, td, dd = 0.0, 0.0, 0.0, 1.0, 0.0, 1.0
    for round_ in range(_ROUNDS):
        total, lever, square, late, moment, squares, worst = prior, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0
        for node in range(1, nodes):
            flight, row = (path.length[node] + before) / LIGHT_SPEED, hits.row[first + node - 1]
            time, variance = lateness(model, columns, row, work.places[node, SURFACE], centre + flight * (1 + assumed))
            if used[node] and variance:
                excess = (time - t0 - delay * flight) ** 2 / variance / _TAIL**2 if round_ else 0.0
                weight, worst = 1 / (variance * max(excess, 1.0)), max(worst, excess)
                total, lever, square = total + weight, lever + weight * flight, square + weight * flight * flight
                late, moment, squares = (
                    late + weight * time,
                    moment + weight * time * flight,
                    squares + weight * time**2,
                )
        if round_ == 1 and worst < 1:
            break
        if weighed:
            determinant = total * square - lever * lever
            tt, td, dd = square / determinant, -lever / determinant, total / determinant
            t0, delay = tt * late + td * moment, td * late + dd * moment
        else:
            t0, tt, td = late / total, 1 / total, -lever / total
        chi2 = max(squares - t0 * late - delay * moment, 0.0)
    return centre + t0, assumed + delay, tt, td, dd, chi2, max(timed + tied - 1 - weighed, 0)
