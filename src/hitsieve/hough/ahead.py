"""Fetching what the sieve will read for cells that it has not come to yet."""

from typing import NamedTuple

import numpy as np

from hitsieve.hough.calling import called, inlined, signed
from hitsieve.hough.fetching import aligned, fetch, fetch_item
from hitsieve.hough.filter import lane_of
from hitsieve.hough.fit import Fit
from hitsieve.hough.grid import Grid, place_of
from hitsieve.hough.lanes import lowest_bit
from hitsieve.hough.layers import U, V
from hitsieve.hough.seed_tables import Seeding, entry_of
from hitsieve.hough.stage import Stage


class Fetched(NamedTuple):
    """What a thread has asked for since it last voted."""

    sectors: np.ndarray
    bands: np.ndarray  # [layer, (first, stop)], or zeros

    @classmethod
    def sized_for(cls, fit: Fit) -> "Fetched":
        return cls(aligned(len(fit.low), bool), aligned((fit.layer_slot.shape[1], 2), np.int64))


@inlined
def forget(fetched: Fetched) -> None:
    for sector in range(len(fetched.sectors)):
        fetched.sectors[sector] = False
    for layer in range(len(fetched.bands)):
        fetched.bands[layer, 0] = fetched.bands[layer, 1] = 0


@inlined
def _bands_crossed(fit: Fit, grid: Grid, sector: int, slot: int) -> tuple[int, int]:
    layer, lane, reach = fit.slot_layer[sector, slot], lane_of(fit, slot) + min(fit.dimensions - 1, V), 0.0
    for term in range(1, min(len(fit.splits) + 1, fit.mean.shape[1])):
        reach += abs(fit.mean[sector, term, lane])
    middle = fit.mean[sector, 0, lane]
    return place_of(grid, layer, V, middle - reach), place_of(grid, layer, V, middle + reach) + 1


@inlined
def _fetch_bands(grid: Grid, layer: int, first: int, stop: int, claimed: np.ndarray) -> None:
    if first < stop:
        box, columns = grid.first_box[layer], grid.shape[layer, U]
        first, stop = box + first * columns, box + stop * columns
        fetch(grid.box_start, first, stop)
        first, stop = signed(grid.box_start[first]), signed(grid.box_start[stop])
        fetch(grid.points, first, stop)
        fetch(grid.layer, first, stop)
        fetch(claimed, first, stop)


@called
def fetch_sector(fit: Fit, grid: Grid, sector: int, claimed: np.ndarray, fetched: Fetched) -> None:
    """Fetch a sector's fit, and the hits where its tracks cross each layer."""
    fetched.sectors[sector] = True
    for table in (fit.mean, fit.slope, fit.covariance):
        fetch(table, sector, sector + 1)
    for small in (fit.centre, fit.scale, fit.efficiency, fit.log_start, fit.log_stop, fit.twin_rate):
        fetch(small, sector, sector + 1)
    fetch(fit.twin_sigma, sector, sector + 1)
    fetch(fit.layer_slot, sector, sector + 1)
    for slot in range(fit.slot_count[sector]):
        layer, (first, stop) = fit.slot_layer[sector, slot], _bands_crossed(fit, grid, sector, slot)
        had = fetched.bands[layer]
        lowest, highest = (had[0], had[1]) if had[1] else (first, first)
        _fetch_bands(grid, layer, first, lowest, claimed)
        _fetch_bands(grid, layer, highest, stop, claimed)
        had[0], had[1] = min(first, lowest), max(stop, highest)


@inlined
def fetch_slice(stage: Stage, slice_: int, voters: int, seeding: Seeding) -> None:
    """Fetch a slice's limits, and the table of the first pair among `voters`."""
    cells, entry = stage.cells, entry_of(stage.cells, slice_, (lowest_bit(voters), lowest_bit(voters & voters - 1)))
    fetch_item(cells.low, slice_)
    fetch_item(cells.high, slice_)
    fetch_item(cells.layer, slice_)
    fetch(cells.shift, cells.first_row[slice_], cells.first_row[slice_ + 1])
    fetch_item(seeding.kept.tags, entry)
    fetch(seeding.kept.heads, entry, entry + 1)
    fetch(seeding.kept.tables, entry, entry + 1)
