"""From the accepted candidates of an event's passes to its Tracks."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hitsieve.data import Tracks
from hitsieve.hough.calling import by_address, called, entry
from hitsieve.hough.errors import place_factor, scatter_factor, trend_of
from hitsieve.hough.filter import sector_at
from hitsieve.hough.fit import Fit
from hitsieve.hough.model import Model
from hitsieve.hough.parameters import derived_columns
from hitsieve.hough.sieve import Candidates
from hitsieve.hough.team import Team, share

_TRACKS_PER_PIECE = 64


class Chosen(NamedTuple):
    """One pass's tracks."""

    candidates: Candidates
    accepted: np.ndarray
    row_of_hit: np.ndarray


class _Form(NamedTuple):
    """How a family fills the table, which has a value and an error for each parameter of any family."""

    trend: np.ndarray
    parameter: np.ndarray  # [name], or -1
    fixed: np.ndarray  # [name]: the value where it has no such parameter


class _Table(NamedTuple):
    chi2: np.ndarray
    ndf: np.ndarray
    values: np.ndarray  # [name, (value, error), track]
    offsets: np.ndarray
    hit_ids: np.ndarray


@called
def _fill_piece(
    piece: int, member: int, fit: Fit, form: _Form, chosen: Chosen, hit_id: np.ndarray, before: int, table: _Table
) -> None:
    candidates, first = chosen.candidates, piece * _TRACKS_PER_PIECE
    stop = min(first + _TRACKS_PER_PIECE, len(chosen.accepted))
    for index in range(first, stop):
        row, track = chosen.accepted[index], before + index
        parameters, chi2 = candidates.parameters[row], candidates.chi2[row]
        sector, ndf = sector_at(fit, parameters), candidates.layer_count[row] * fit.dimensions - len(fit.splits)
        table.chi2[track], table.ndf[track] = chi2, ndf
        for name, parameter in enumerate(form.parameter):
            value, error = form.fixed[name], 0.0
            if parameter >= 0:
                factor = place_factor(fit, form.trend, sector, parameters, parameter) * scatter_factor(fit, chi2, ndf)
                value, error = parameters[parameter], candidates.errors[row, parameter] * factor
            table.values[name, 0, track], table.values[name, 1, track] = value, error
        for place in range(candidates.hit_count[row]):
            table.hit_ids[table.offsets[track] + place] = candidates.hits[row, place]
    own = table.hit_ids[table.offsets[before + first] : table.offsets[before + stop]]
    for place in range(len(own)):  # a loop for each look-up, so that many wait for memory at once
        own[place] = chosen.row_of_hit[own[place]]
    for place in range(len(own)):
        own[place] = hit_id[own[place]]


@entry
def _fill(team: Team, fit: Fit, form: _Form, chosen: Chosen, hit_id: np.ndarray, before: int, table: _Table) -> None:
    shared = by_address(fit), by_address(form), by_address(chosen), hit_id, before, by_address(table)
    share(team, _fill_piece, -(-len(chosen.accepted) // _TRACKS_PER_PIECE), shared)


class Reporter:
    def __init__(self, model: Model) -> None:
        families = model.families
        self._names = list(dict.fromkeys(name for each in families for name in (*each.parameters, *each.fixed)))
        forms = [
            _Form(
                trend_of(family.fit, model.layers.cylindrical),
                np.array([family.parameters.index(name) if name in family.parameters else -1 for name in self._names]),
                np.array([family.fixed.get(name, 0.0) for name in self._names], np.float64),
            )
            for family in families
        ]
        self._passes = [(families[each.family].fit, forms[each.family]) for each in model.passes]

    def __call__(self, event_id: int, hit_id: np.ndarray, parts: Sequence[Chosen], team: Team) -> Tracks:
        offsets = np.concatenate([[0], *(part.candidates.hit_count[part.accepted] for part in parts)]).cumsum()
        count, before = len(offsets) - 1, 0
        values = np.empty((len(self._names), 2, count))
        table = _Table(np.empty(count), np.empty(count, np.int64), values, offsets, np.empty(offsets[-1], np.int64))
        for (fit, form), part in zip(self._passes, parts, strict=True):
            _fill(team, fit, form, part, hit_id, before, table)
            before += len(part.accepted)
        columns = {"chi2": table.chi2, "ndf": table.ndf}
        for name, (value, error) in zip(self._names, values, strict=True):
            columns |= {name: value, f"{name}_err": error}
        return Tracks.of_event(event_id, offsets, table.hit_ids, derived_columns(columns))
