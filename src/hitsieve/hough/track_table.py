"""From the accepted candidates of an event's passes to its Tracks, by the final fit or else by the track model's."""

import re
from collections.abc import Sequence
from dataclasses import replace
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
from hitsieve.hough.completion import crossings, nearest_hits, with_hits
from hitsieve.hough.finding.workspace import Candidates
from hitsieve.hough.fitting.kalman import KalmanState
from hitsieve.hough.fitting.refitting import Refitted, refit
from hitsieve.hough.fitting.uncertainties import trend_of
from hitsieve.hough.hits.grid import Grid
from hitsieve.hough.loopers import first_turns
from hitsieve.hough.model import Model
from hitsieve.hough.model.layers import Layers, V
from hitsieve.hough.model.parameters import seeds_of
from hitsieve.hough.under_test import Probe

_BEYOND_THE_LAST = 1.2  # of the outermost radius, within which a track is taken to be able to curl back
_UNFITTED = 0.5  # the error of a parameter that only other families have: a prompt track's d0 is within 1 mm
_ONE_EVENT = np.zeros(1, np.int64)
_IN_ORDER = (*NAMES[True], *NAMES[False], "curvature", "t0", "delay")


class Chosen(NamedTuple):
    """One pass's tracks."""

    candidates: Candidates
    accepted: np.ndarray
    row_of_hit: np.ndarray
    grid: Grid | None = None  # which only the track model's fit needs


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
    for candidates, accepted, row_of_hit, _ in parts:
        _list_rows(candidates.hits, candidates.hit_count, accepted, row_of_hit, rows[offsets[before] :])
        before += len(accepted)
    return offsets, rows


def _with_residuals(hits: Hits, rows: np.ndarray, names: Sequence[str], residuals: np.ndarray) -> dict[str, np.ndarray]:
    """`residuals` are [hit, coordinate, (value, error)]."""
    own = {name: getattr(hits, name) for name in ("volume_id", "layer_id", "module_id", "x", "y", "z")}
    columns = {name: np.full(len(rows), -1) if column is None else column[rows] for name, column in own.items()}
    for name, (value, error) in zip(names, residuals.transpose(1, 2, 0).copy(), strict=True):
        columns |= {f"residual_{name}": value, f"residual_{name}_err": error}
    return columns


def _renamed(model: Model, columns: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Name a telescope's parameters after the event's own axes."""
    if model.placement.beam_axis == 2 or model.layers.cylindrical:
        return columns
    axes = str.maketrans("xyz", model.placement.axes)
    return {
        name.translate(axes) if re.match(r"[xy]0|t[xy]|z_ref", name) else name: column
        for name, column in columns.items()
    }


class FinalFit:
    def __init__(self, model: Model, fit: FitModel, wanted: Wanted) -> None:
        self.fitter, self._model, self._wanted = Fitter(fit), model, wanted
        self._families, layers = [model.families[each.family] for each in model.passes], model.layers
        across, along = layers.high[:, V], layers.middle
        ends = np.where(layers.barrel, [along, across], [across, abs(along)]).max(1)
        self._reach = (_BEYOND_THE_LAST * ends[0], 2 * ends[1]) if fit.cylindrical and fit.particle.bends else None
        self._probe = None if model.under_test is None else Probe(model, self.fitter)
        unsearched = np.flatnonzero(layers.key_layer < 0)
        self._unsearched = unsearched if model.under_test is None else unsearched[unsearched != model.under_test.key]

    def _seeds(self, parts: Sequence[Chosen]) -> Seeds:
        parameters, constrained = [], []
        for family, (candidates, accepted, *_) in zip(self._families, parts, strict=True):
            values = family.fixed | dict(zip(family.parameters, candidates.parameters[accepted].T, strict=True))
            parameters.append(seeds_of(values, self.fitter.model.cylindrical, len(accepted)))
            constrained.append(np.full(len(accepted), self._wanted.beam_constraint and family.name != "displaced"))
        seeds = np.concatenate(parameters)
        seeds[:, 4] /= self._model.placement.field_ratio
        return Seeds(seeds, np.append(self._model.layers.origin, 0), np.concatenate(constrained))

    def _completed(
        self, layers: Layers, hits: Hits, tracks: Measurements, seeds: Seeds, threads: ThreadPool
    ) -> Measurements:
        fitted = self.fitter(hits, tracks, seeds, threads)
        expected = crossings(layers, self._unsearched, self.fitter, hits, tracks, fitted)
        rows = nearest_hits(layers, hits, expected)
        return with_hits(tracks, fitted.kept, expected.track[rows >= 0], rows[rows >= 0])

    def __call__(
        self, event: Hits, hits: Hits, parts: Sequence[Chosen], threads: ThreadPool, starts: np.ndarray = _ONE_EVENT
    ) -> Tracks:
        """`hits` are the `event`'s, placed. If it is a block, its own events begin at the rows `starts`."""
        tracks, seeds, fit = Measurements.empty(*_hit_rows(parts)), self._seeds(parts), self.fitter.model
        if self._model.all_layers is not None and len(self._unsearched):
            tracks = self._completed(self._model.all_layers, hits, tracks, seeds, threads)
        fitted = self.fitter(hits, tracks, seeds, threads, residuals=self._wanted.residuals)
        tested = {}
        if self._probe is not None:
            probed = self._probe(hits, tracks, fitted)
            tracks = probed.tracks
            fitted = self.fitter(hits, tracks, seeds, threads, residuals=True, passive=probed.passive)
            tested = self._probe.columns(probed, fitted)
        rows, offsets = (
            tracks.row[fitted.kept],
            tracks.offsets - np.flatnonzero(~fitted.kept).searchsorted(tracks.offsets),
        )
        columns = _renamed(self._model, columns_of(fit, fitted)) | tested
        found = Tracks.of_event(hits.event_id, offsets, hits.hit_id.take(rows), columns)
        if self._wanted.residuals:
            found.hit_columns.update(_with_residuals(event, rows, "uv", fitted.residuals[fitted.kept]))
        if self._reach is None:
            return found
        first = first_turns(fit, fitted, self._reach, np.searchsorted(starts, rows[offsets[:-1]], "right"))
        return found if first.all() else replace(found.take(first), track_id=np.arange(first.sum()))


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
        family, (candidates, accepted, _, grid) = self._model.families[number], part
        assert grid is not None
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

    def __call__(self, event: Hits, hits: Hits, parts: Sequence[Chosen], threads: ThreadPool) -> Tracks:
        by_pass = (self._refitted(each.family, part) for each, part in zip(self._model.passes, parts, strict=True))
        (offsets, rows), (values, covariance, chi2, ndf, residuals) = (
            _hit_rows(parts),
            map(np.concatenate, zip(*by_pass, strict=True)),
        )
        columns = {"chi2": chi2, "ndf": ndf} | parameter_columns(self._names, values, covariance)
        columns |= {name: np.full(len(chi2), value) for name, value in self._fixed.items()}
        found = Tracks.of_event(
            hits.event_id, offsets, hits.hit_id[rows], _renamed(self._model, columns) | {"fit_status": 0 * ndf}
        )
        if self._wanted.residuals:
            if self._model.layers.cylindrical:
                residuals[:, 0] *= np.hypot(hits.x[rows], hits.y[rows])[:, None]
            found.hit_columns.update(_with_residuals(event, rows, "uvt"[: residuals.shape[1]], residuals))
        return found


def table_builder(model: Model, wanted: Wanted) -> FinalFit | TrackModelFit:
    return TrackModelFit(model, wanted) if model.fit is None else FinalFit(model, model.fit, wanted)
