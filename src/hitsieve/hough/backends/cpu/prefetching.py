"""Fetching what the scan will read for cells that it has not come to yet."""

from typing import NamedTuple

import numpy as np

from hitsieve.compiled.instructions import lowest_bit, signed
from hitsieve.compiled.jit import jitted
from hitsieve.compiled.memory import aligned, fetch, fetch_item
from hitsieve.hough.finding.seed_tables import SeedState, entry_in, key_of
from hitsieve.hough.finding.workspace import Workspace
from hitsieve.hough.hits.grid import Grid, place_of
from hitsieve.hough.model.array import Fired
from hitsieve.hough.model.constants import PassConstants
from hitsieve.hough.model.layers import U, V
from hitsieve.hough.model.track_model import TrackModel, component_of

_CELLS_AHEAD = 16


class Fetched(NamedTuple):
    """What a thread has asked for since it last voted."""

    sectors: np.ndarray
    bands: np.ndarray  # [layer, (first, stop)], or zeros

    @classmethod
    def sized_for(cls, track_model: TrackModel) -> "Fetched":
        return cls(aligned(len(track_model.low), bool), aligned((track_model.layer_slot.shape[1], 2), np.int64))


@jitted
def forget(fetched: Fetched) -> None:
    fetched.sectors[:], fetched.bands[:] = False, 0


@jitted
def _bands_crossed(track_model: TrackModel, grid: Grid, sector: int, slot: int) -> tuple[int, int]:
    layer = track_model.slot_layer[sector, slot]
    component, half = component_of(track_model, slot) + min(track_model.dimensions - 1, V), 0.0
    for term in range(1, min(len(track_model.splits) + 1, track_model.mean.shape[1])):
        half += abs(track_model.mean[sector, term, component])
    middle = track_model.mean[sector, 0, component]
    return place_of(grid, layer, V, middle - half), place_of(grid, layer, V, middle + half) + 1


@jitted
def _fetch_bands(grid: Grid, layer: int, first: int, stop: int, claimed: np.ndarray) -> None:
    if first < stop:
        box, columns = grid.first_box[layer], grid.shape[layer, U]
        first, stop = box + first * columns, box + stop * columns
        fetch(grid.box_start, first, stop)
        first, stop = signed(grid.box_start[first]), signed(grid.box_start[stop])
        fetch(grid.points, first, stop)
        fetch(grid.layer, first, stop)
        fetch(claimed, first, stop)


@jitted(inline=False)
def _fetch_sector(track_model: TrackModel, grid: Grid, sector: int, claimed: np.ndarray, fetched: Fetched) -> None:
    """Fetch a sector's track model, and the hits where its tracks cross each layer."""
    fetched.sectors[sector] = True
    for table in (track_model.mean, track_model.slope, track_model.covariance):
        fetch(table, sector, sector + 1)
    for small in (
        track_model.centre,
        track_model.scale,
        track_model.efficiency,
        track_model.log_start,
        track_model.log_stop,
        track_model.overlap_rate,
    ):
        fetch(small, sector, sector + 1)
    fetch(track_model.overlap_sigma, sector, sector + 1)
    fetch(track_model.layer_slot, sector, sector + 1)
    for slot in range(track_model.slot_count[sector]):
        layer, (first, stop) = track_model.slot_layer[sector, slot], _bands_crossed(track_model, grid, sector, slot)
        had = fetched.bands[layer]
        lowest, highest = (had[0], had[1]) if had[1] else (first, first)
        _fetch_bands(grid, layer, first, lowest, claimed)
        _fetch_bands(grid, layer, highest, stop, claimed)
        had[0], had[1] = min(first, lowest), max(stop, highest)


@jitted
def _fetch_slice(constants: PassConstants, slice_: int, voters: int, seed: SeedState) -> None:
    """Fetch a slice's limits, and the table of the first pair among `voters`."""
    cells, pair = constants.cells, (lowest_bit(voters), lowest_bit(voters & voters - 1))
    entry = entry_in(seed.kept.tags[key_of(cells, slice_, pair)])
    fetch_item(cells.low, slice_)
    fetch_item(cells.high, slice_)
    fetch_item(cells.layer, slice_)
    fetch(cells.shift, cells.first_row[slice_], cells.first_row[slice_ + 1])
    fetch(seed.kept.heads, entry, entry + 1)
    fetch(seed.kept.tables, entry, entry + 1)


@jitted
def fetch_next(
    constants: PassConstants, grid: Grid, fired: Fired, first: int, slice_: int, work: Workspace, fetched: Fetched
) -> tuple[int, int]:
    """Fetch for a few whole slices' cells, from `first` on. Return where they stop, and the last one's slice."""
    cells, stop = constants.cells, first
    while stop < min(first + _CELLS_AHEAD, len(fired.row)):
        while cells.first_row[slice_ + 1] <= fired.row[stop]:
            slice_ += 1
        if not fetched.sectors[cells.sector[slice_]]:
            _fetch_sector(constants.track_model, grid, cells.sector[slice_], work.claimed, fetched)
        _fetch_slice(constants, slice_, signed(fired.voters[stop]), work.seed)
        while stop < len(fired.row) and fired.row[stop] < cells.first_row[slice_ + 1]:
            stop += 1
    return stop, slice_
