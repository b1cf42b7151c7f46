"""From the accepted candidates of an event's passes to its Tracks, by the final fit or else by the track model's."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hitsieve.compiled.jit import kernel
from hitsieve.compiled.threads import ThreadPool
from hitsieve.data import Hits, Tracks
from hitsieve.fitting.columns import columns_of, parameter_columns
from hitsieve.fitting.fitter import Fitter, Seeds
from hitsieve.fitting.measuring import Measurements
from hitsieve.fitting.model import FitModel
from hitsieve.fitting.parameters import NAMES
from hitsieve.hough.finding.workspace import Candidates
from hitsieve.hough.fitting.kalman import KalmanState
from hitsieve.hough.fitting.refitting import Refitted, refit
from hitsieve.hough.fitting.uncertainties import trend_of
from hitsieve.hough.hits.grid import Grid
from hitsieve.hough.model import Model
from hitsieve.hough.model.parameters import seeds_of

_UNFITTED = 0.5  # the error of a parameter that only other families have: a prompt track's d0 is within 1 mm
_IN_ORDER = (*NAMES[True], *NAMES[False], "curvature", "t0", "delay")


class Chosen(NamedTuple):
    """One pass's tracks."""

    candidates: Candidates
    accepted: np.ndarray
    grid: Grid


class Wanted(NamedTuple):
    beam_constraint: bool = False
    residuals: bool = False


@kernel
def _list_rows(
    hits: np.ndarray, counts: np.ndarray, accepted: np.ndarray, row_of_hit: np.ndarray, rows: np.ndarray
) -> None:
    place = 0
    for candidate in accepted:
        for hit in hits[candidate, : counts[candidate]]:
            rows[place], place = row_of_hit[hit], place + 1


def _hit_rows(parts: Sequence[Chosen]) -> tuple[np.ndarray, np.ndarray]:
    """Return the tracks' offsets, and their hits as rows of the event."""
    offsets = np.concatenate([[0], *(part.candidates.hit_count[part.accepted] for part in parts)]).cumsum()
    rows, before = np.empty(offsets[-1], np.int64), 0
    for candidates, accepted, grid in parts:
        _list_rows(candidates.hits, candidates.hit_count, accepted, grid.row, rows[offsets[before] :])
        before += len(accepted)
    return offsets, rows


def _with_residuals(hits: Hits, rows: np.ndarray, names: Sequence[str], residuals: np.ndarray) -> dict[str, np.ndarray]:
    """`residuals` are [hit, coordinate, (value, error)]."""
    own = {name: getattr(hits, name) for name in ("volume_id", "layer_id", "module_id", "x", "y", "z")}
    columns = {name: np.full(len(rows), -1) if column is None else column[rows] for name, column in own.items()}
    for name, (value, error) in zip(names, residuals.transpose(1, 2, 0).copy(), strict=True):
        columns |= {f"residual_{name}": value, f"residual_{name}_err": error}
    return columns


class FinalFit:
    def __init__(self, model: Model, fit: FitModel, wanted: Wanted) -> None:
        self._fitter, self._wanted = Fitter(fit), wanted
        self._families = [model.families[each.family] for each in model.passes]

    def seeds(self, parts: Sequence[Chosen]) -> Seeds:
        parameters, constrained = [], []
        for family, (candidates, accepted, _) in zip(self._families, parts, strict=True):
            values = family.fixed | dict(zip(family.parameters, candidates.parameters[accepted].T, strict=True))
            parameters.append(seeds_of(values, self._fitter.model.cylindrical, len(accepted)))
            constrained.append(np.full(len(accepted), self._wanted.beam_constraint and family.name != "displaced"))
        return Seeds(np.concatenate(parameters), np.zeros(3), np.concatenate(constrained))

    def __call__(self, hits: Hits, parts: Sequence[Chosen], threads: ThreadPool) -> Tracks:
        tracks = Measurements.empty(*_hit_rows(parts))
        fitted = self._fitter(hits, tracks, self.seeds(parts), self._wanted.residuals, threads)
        rows, offsets = tracks.row[fitted.kept], np.concatenate([[0], fitted.kept.cumsum()])[tracks.offsets]
        found = Tracks.of_event(hits.event_id, offsets, hits.hit_id[rows], columns_of(self._fitter.model, fitted))
        if self._wanted.residuals:
            found.hit_columns.update(_with_residuals(hits, rows, "uv", fitted.residuals[fitted.kept]))
        return found


class TrackModelFit:
    def __init__(self, model: Model, wanted: Wanted) -> None:
        self._model, self._wanted = model, wanted
        self._trends = [trend_of(family.track_model, model.layers.cylindrical) for family in model.families]
        self._names = list(dict.fromkeys(name for family in model.families for name in family.parameters))
        if set(self._names) <= set(_IN_ORDER):
            self._names.sort(key=_IN_ORDER.index)
        fixed = {name: value for family in model.families for name, value in family.fixed.items()}
        self._fixed = {name: value for name, value in fixed.items() if name not in self._names}

    def _refitted(self, number: int, part: Chosen) -> tuple[np.ndarray, ...]:
        """Return a pass's values, covariance, chi2, ndf and residuals."""
        family, (candidates, accepted, grid) = self._model.families[number], part
        track_model, count, size = family.track_model, len(accepted), len(family.parameters)
        own = (
            getattr(candidates, name)[accepted] for name in ("hits", "layer_count", "hit_count", "parameters", "chi2")
        )
        shape = count * self._wanted.residuals, candidates.hits.shape[1], track_model.dimensions, 2
        tracks = Refitted(*own, np.empty((count, size, size)), np.full(shape, np.nan))  # type: ignore[call-arg]
        refit(track_model, self._trends[number], grid, tracks, np.ptp(track_model.edges, 1), self._state(number))
        places = np.array([self._names.index(name) for name in family.parameters])
        values = np.tile([family.fixed.get(name, 0.0) for name in self._names], (count, 1))
        covariance = np.tile(_UNFITTED**2 * np.eye(len(self._names)), (count, 1, 1))
        values[:, places], covariance[:, places[:, None], places] = tracks.parameters, tracks.covariance
        residuals = tracks.residuals[np.arange(shape[1]) < tracks.hit_count[: shape[0], None]]
        return values, covariance, tracks.chi2, tracks.layer_count * track_model.dimensions - size, residuals

    def _state(self, number: int) -> KalmanState:
        return KalmanState.sized_for(self._model.families[number].track_model)

    def __call__(self, hits: Hits, parts: Sequence[Chosen], threads: ThreadPool) -> Tracks:
        by_pass = (self._refitted(each.family, part) for each, part in zip(self._model.passes, parts, strict=True))
        (offsets, rows), (values, covariance, chi2, ndf, residuals) = (
            _hit_rows(parts),
            map(np.concatenate, zip(*by_pass, strict=True)),
        )
        columns = {"chi2": chi2, "ndf": ndf} | parameter_columns(self._names, values, covariance)
        columns |= {name: np.full(len(chi2), value) for name, value in self._fixed.items()}
        found = Tracks.of_event(hits.event_id, offsets, hits.hit_id[rows], columns | {"fit_status": 0 * ndf})
        if self._wanted.residuals:
            if self._model.layers.cylindrical:
                residuals[:, 0] *= np.hypot(hits.x[rows], hits.y[rows])[:, None]
            found.hit_columns.update(_with_residuals(hits, rows, "uvt"[: residuals.shape[1]], residuals))
        return found


def table_builder(model: Model, wanted: Wanted) -> FinalFit | TrackModelFit:
    return TrackModelFit(model, wanted) if model.fit is None else FinalFit(model, model.fit, wanted)
