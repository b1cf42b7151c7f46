"""Keeping a batch on the device from its hits to its tracks, although the sizes in between are not known.

A step counts all that it has to write in `needs`, and writes only what there is `room` for. If anything did not fit,
the later steps do nothing, and the host runs the event again with the room that it needs.

Threads finish in any order. To give their output the CPU's order, they `tally` it by row of the cell array, and a
running sum then gives each row its place.
"""

from math import isqrt
from typing import Any

import numpy as np

from hitsieve.compiled.jit import jitted
from hitsieve.hough.backends.cuda.records import Arena
from hitsieve.hough.backends.cuda.runtime import atomic_add

# What `needs` counts. The first five are limited by `room`.
FIRED, SEEDS, NEIGHBOURS, TRACKS, EFFORT, PAIRS, FOLLOWED, CANDIDATES = range(8)
LIMITED, COUNTED = 5, 8


@jitted
def fits(ledger: Any) -> bool:
    within = True
    for what in range(LIMITED):
        within &= ledger.needs[what] <= ledger.room[what]
    return within


def tally_fields(zeroed: Arena, rows: int) -> dict[str, Any]:
    """`start` holds each row's count until `sum_up` makes it the count of all earlier rows."""
    tile = isqrt(rows) + 1
    return {"start": zeroed.take(np.int64, rows + 1), "tiles": zeroed.take(np.int64, rows // tile + 1), "tile": tile}


@jitted
def tally(counts: Any, row: int, number: int) -> int:
    """Add to a row's count, and return what it was."""
    atomic_add(counts.tiles, row // counts.tile, number)
    return atomic_add(counts.start, row, number)


@jitted
def sum_up(counts: Any, thread: int, threads: int) -> None:
    start, tiles = counts.start, counts.tiles
    for tile in range(thread, len(tiles), threads):
        total = 0
        for earlier in range(tile):
            total += tiles[earlier]
        for row in range(tile * counts.tile, min((tile + 1) * counts.tile, len(start))):
            start[row], total = total, total + start[row]


@jitted
def clear(job: Any, thread: int, threads: int) -> None:
    zeroed = job.zeroed
    for word in range(thread, len(zeroed), threads):
        zeroed[word] = 0
