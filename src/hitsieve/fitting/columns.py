"""A fit's parameters and covariance as the columns of Tracks."""

from collections.abc import Sequence

import numpy as np

from hitsieve.data.units import GEV_PER_TESLA_MM, LIGHT_SPEED
from hitsieve.fitting.fitter import DELAY, PARAMETERS, T0, Fitted
from hitsieve.fitting.helix import Q_OVER_P
from hitsieve.fitting.model import FitModel
from hitsieve.fitting.parameters import NAMES

_STRAIGHT = 1e-9  # 1/GeV


def _weigh(momentum: np.ndarray, bend: int, delay: int, values: np.ndarray, covariance: np.ndarray) -> None:
    """Turn a delay, which is 1/beta - 1, into a mass. Near 0 its error is taken from an interval, not a derivative."""
    error = np.sqrt(covariance[:, delay, delay])
    least, mass, most = (
        momentum * np.sqrt((1 + np.maximum(values[:, delay] + n * error, 0)) ** 2 - 1) for n in (-1, 0, 1)
    )
    by_delay = (np.maximum(most, momentum * np.sqrt(2 * error)) - least) / 2 / error
    by_bend = -mass / np.copysign(np.maximum(abs(values[:, bend]), _STRAIGHT), values[:, bend])
    for matrix in (covariance, covariance.mT):
        matrix[:, delay] = by_delay[:, None] * matrix[:, delay] + by_bend[:, None] * matrix[:, bend]
    values[:, delay] = mass


def parameter_columns(names: Sequence[str], values: np.ndarray, covariance: np.ndarray) -> dict[str, np.ndarray]:
    """Return each parameter with its error, what follows from them, and the covariance. The arrays are used up."""
    names, derived = list(names), {}
    if bending := next((name for name in ("q_over_pt", "q_over_p") if name in names), None):
        bend = names.index(bending)
        size = 1 / np.maximum(abs(values[:, bend]), _STRAIGHT)
        derived = {bending.removeprefix("q_over_"): size, "charge": np.where(values[:, bend] < 0, -1, 1)}
        if "delay" in names:
            momentum = size * np.cosh(values[:, names.index("eta")]) if "eta" in names else size
            _weigh(momentum, bend, names.index("delay"), values, covariance)
            names[names.index("delay")] = "mass"
    columns: dict[str, np.ndarray] = {}
    errors = np.sqrt(covariance.diagonal(0, 1, 2).T, order="C")
    for name, value, error in zip(names, values.T.copy(), errors, strict=True):
        columns |= {name: value, f"{name}_err": error}
    lower = np.flatnonzero(np.tri(len(names), dtype=bool))
    return columns | derived | {"covariance": covariance.reshape(-1, len(names) ** 2).take(lower, 1)}


def _with_sliding_start(model: FitModel, fitted: Fitted) -> np.ndarray:
    """Return the covariance, with the error that t0 has because its place may lie further along the track."""
    values, along, covariance = fitted.values, np.zeros(fitted.values.shape), fitted.covariance.copy()
    if model.cylindrical:
        along[:, 1], along[:, 2] = np.tanh(values[:, 3]), -values[:, 0] / np.cosh(values[:, 3])
    else:
        along[:, :2] = model.heading * values[:, 2:4] / np.sqrt(1 + (values[:, 2:4] ** 2).sum(1, keepdims=True))
    along *= (1 + values[:, [DELAY]]) / LIGHT_SPEED
    for matrix in (covariance, covariance.mT):
        matrix[:, T0] += np.einsum("tp,tpq->tq", along, matrix)
    return covariance


def columns_of(model: FitModel, fitted: Fitted) -> dict[str, np.ndarray]:
    particle, names = model.particle, [*NAMES[model.cylindrical], "t0", "delay"]
    chosen = [*range(Q_OVER_P + particle.bends), *[T0] * model.timed, *[DELAY] * particle.weighed]
    covariance = _with_sliding_start(model, fitted) if model.timed else fitted.covariance
    entries = np.add.outer(np.multiply(chosen, PARAMETERS), chosen)
    values, covariance = fitted.values.take(chosen, 1), covariance.reshape(-1, PARAMETERS**2).take(entries, 1)
    place = {"bz": fitted.bz} if model.cylindrical else {"z_ref": np.full(len(values), model.z_ref)}
    if particle.bends and not model.scaled:
        names[Q_OVER_P], factor, place = "curvature", -GEV_PER_TESLA_MM * model.field.uniform[2], {}
        for table in (values, covariance, covariance.mT):
            table[:, Q_OVER_P] *= factor
    columns = parameter_columns([names[index] for index in chosen], values, covariance)
    assumed = (
        {"mass": np.full(len(values), particle.mass)}
        if model.timed and not particle.weighed and model.scaled and particle.bends
        else {}
    )
    return {"chi2": fitted.chi2, "ndf": fitted.ndf, **columns, **assumed, **place, "fit_status": fitted.status}
