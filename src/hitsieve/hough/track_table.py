"""From the accepted candidates of an event's passes to its Tracks."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hitsieve.compiled.jit import jitted, kernel
from hitsieve.compiled.structs import by_address
from hitsieve.compiled.threads import ThreadPool, parallel_for
from hitsieve.data import Tracks
from hitsieve.hough.finding.workspace import Candidates
from hitsieve.hough.fitting.uncertainties import place_factor, scatter_factor, trend_of
from hitsieve.hough.model import Model
from hitsieve.hough.model.parameters import derived_columns
from hitsieve.hough.model.track_model import TrackModel, sector_at

_TRACKS_PER_TASK = 64


class Chosen(NamedTuple):
    """One pass's tracks."""

    candidates: Candidates
    accepted: np.ndarray
    row_of_hit: np.ndarray


class _Form(NamedTuple):
    """How a family fills the table, which has a value and an error for each parameter of any family."""

    track_model: TrackModel
    trend: np.ndarray
    parameter: np.ndarray  # [name], or -1
    fixed: np.ndarray  # [name]: the value where it has no such parameter


class _Table(NamedTuple):
    chi2: np.ndarray
    ndf: np.ndarray
    values: np.ndarray  # [name, (value, error), track]
    offsets: np.ndarray
    hit_ids: np.ndarray


@jitted
def _fill_parameters(form: _Form, candidates: Candidates, row: int, table: _Table, track: int) -> None:
    track_model, parameters, chi2 = form.track_model, candidates.parameters[row], candidates.chi2[row]
    ndf = candidates.layer_count[row] * track_model.dimensions - len(track_model.splits)
    sector, scatter = sector_at(track_model, parameters), scatter_factor(track_model, chi2, ndf)
    table.chi2[track], table.ndf[track] = chi2, ndf
    for name, parameter in enumerate(form.parameter):
        value, error = form.fixed[name], 0.0
        if parameter >= 0:
            factor = place_factor(track_model, form.trend, sector, parameters, parameter) * scatter
            value, error = parameters[parameter], candidates.errors[row, parameter] * factor
        table.values[name, 0, track], table.values[name, 1, track] = value, error


@jitted(inline=False)
def _fill_tracks(task: int, _: int, form: _Form, chosen: Chosen, hit_id: np.ndarray, table: _Table, start: int) -> None:
    candidates, first = chosen.candidates, task * _TRACKS_PER_TASK
    stop = min(first + _TRACKS_PER_TASK, len(chosen.accepted))
    for index in range(first, stop):
        row, track = chosen.accepted[index], start + index
        _fill_parameters(form, candidates, row, table, track)
        for place in range(candidates.hit_count[row]):
            table.hit_ids[table.offsets[track] + place] = candidates.hits[row, place]
    own = table.hit_ids[table.offsets[start + first] : table.offsets[start + stop]]
    for place in range(len(own)):  # a loop for each look-up, so that many wait for memory at once
        own[place] = chosen.row_of_hit[own[place]]
    for place in range(len(own)):
        own[place] = hit_id[own[place]]


@kernel
def _fill(threads: ThreadPool, form: _Form, chosen: Chosen, hit_id: np.ndarray, table: _Table, start: int) -> None:
    shared = by_address(form), by_address(chosen), hit_id, by_address(table), start
    parallel_for(threads, _fill_tracks, -(-len(chosen.accepted) // _TRACKS_PER_TASK), shared)


class TrackTableBuilder:
    def __init__(self, model: Model) -> None:
        families = model.families
        self._names = list(dict.fromkeys(name for each in families for name in (*each.parameters, *each.fixed)))
        forms = [
            _Form(
                family.track_model,
                trend_of(family.track_model, model.layers.cylindrical),
                np.array([family.parameters.index(name) if name in family.parameters else -1 for name in self._names]),
                np.array([family.fixed.get(name, 0.0) for name in self._names], np.float64),
            )
            for family in families
        ]
        self._passes = [forms[each.family] for each in model.passes]

    def __call__(self, event_id: int, hit_id: np.ndarray, parts: Sequence[Chosen], threads: ThreadPool) -> Tracks:
        offsets = np.concatenate([[0], *(part.candidates.hit_count[part.accepted] for part in parts)]).cumsum()
        count, before = len(offsets) - 1, 0
        values = np.empty((len(self._names), 2, count))
        table = _Table(np.empty(count), np.empty(count, np.int64), values, offsets, np.empty(offsets[-1], np.int64))
        for form, part in zip(self._passes, parts, strict=True):
            _fill(threads, form, part, hit_id, table, before)
            before += len(part.accepted)
        columns = {"chi2": table.chi2, "ndf": table.ndf}
        for name, (value, error) in zip(self._names, values, strict=True):
            columns |= {name: value, f"{name}_err": error}
        return Tracks.of_event(event_id, offsets, table.hit_ids, derived_columns(columns))
