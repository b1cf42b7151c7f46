"""Keeping an event on the device from its hits to its candidates, although the sizes in between are not known.

A step counts all that it has to write in `needs`, and writes only what there is `room` for. If anything did not fit,
the later steps do nothing, and the host runs the pass again with the room that it needs.

Workers finish in any order. To give their output the CPU's order, they `tally` it by what it came from, and a running
sum then gives each of those its place.
"""

from typing import Any

import numpy as np

from hitsieve.compiled.instructions import signed
from hitsieve.compiled.jit import jitted
from hitsieve.compiled.rows import any_order
from hitsieve.hough.backends.cuda.job import Step
from hitsieve.hough.backends.cuda.records import WORD, Arena, Array, Record
from hitsieve.hough.backends.cuda.runtime.teams import atomic_add, lane, lanes, running_sum

# What `needs` counts. A job's arrays are sized by the first six, and two more are limited by `room`.
HITS, FIRED, PAIRS, SEEDS, NEIGHBOURS, CANDIDATES, EFFORT, CROWDED, TRIED, GROWN, FOLLOWED, COUNTED = range(12)
SIZED, LIMITED = EFFORT, TRIED
_TILE = 256  # entries that one team sums


@jitted
def fits(ledger: Any) -> bool:
    within = True
    for what in range(LIMITED):
        within &= ledger.needs[what] <= ledger.room[what]
    return within


@jitted
def count_of(ledger: Any, what: int) -> int:
    """Return how many there are to work on, which is none once anything has not fitted."""
    return ledger.needs[what] if fits(ledger) else 0


def word_of(words: Array, index: int) -> Array:
    return Array(words.address + WORD * index, words.dtype, (1,))


def tally_for(zeroed: Arena, room: int, used: Array) -> Record:
    """`start` holds each entry's count until `sum_up` makes it the count of all earlier ones. `used` is one word."""
    return {"start": zeroed.take(np.uint32, room + 1), "tiles": zeroed.take(np.uint32, room // _TILE + 1), "used": used}


@jitted
def tally(counts: Any, entry: int, number: int) -> int:
    """Add to an entry's count, and return what it was."""
    atomic_add(counts.tiles, entry // _TILE, number)
    return signed(atomic_add(counts.start, entry, number))


@jitted
def sum_up(counts: Any, team: int, teams: int) -> None:
    start, tiles = counts.start, counts.tiles
    length = min(counts.used[0] + 1, len(start))
    for tile in range(team, (length - 1) // _TILE + 1, teams):
        total = 0
        for earlier in any_order(tile):
            total += signed(tiles[earlier])
        total = running_sum(total)[1]
        for first in range(tile * _TILE, min((tile + 1) * _TILE, length), lanes()):
            entry = first + lane()
            before, count = running_sum(signed(start[entry]) if entry < length else 0)
            if entry < length:
                start[entry] = total + before
            total += count


def summing(record: Record, name: str, stage: str) -> Step:
    return Step(sum_up, record[name]["tiles"].shape[0], team=True, part=name, stage=stage)
