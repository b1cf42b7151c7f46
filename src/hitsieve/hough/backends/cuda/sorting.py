"""Sorting hits into the CPU's Grid, with a thread for each: by box, and then by counting those before it in its box.

The host keeps the hits in the event's order, and a pass gives back its candidates' hits in that numbering.
"""

from typing import Any, NamedTuple

import numpy as np

from hitsieve.compiled.instructions import signed
from hitsieve.compiled.jit import jitted, kernel
from hitsieve.compiled.memory import copy_bytes
from hitsieve.compiled.threads import SERIAL, ThreadPool
from hitsieve.hough.backends.cuda.counting import CROWDED, fits, summing, tally, tally_for, word_of
from hitsieve.hough.backends.cuda.job import Arenas, Job, Step
from hitsieve.hough.backends.cuda.measuring import Resident
from hitsieve.hough.backends.cuda.records import Array, Record
from hitsieve.hough.backends.cuda.runtime.teams import atomic_add, atomic_max
from hitsieve.hough.hits.grid import TIME_BINS, ZONES, Grid, place_of, zone_of
from hitsieve.hough.hits.local import LocalHits
from hitsieve.hough.hits.sorting import MAX_CROWD, SIZE_PRIOR, all_boxes, precedes, shape_layer
from hitsieve.hough.model.cluster_sizes import MAX_SIZE
from hitsieve.hough.model.layers import Layers, T, U, V

_UNUSED = -1  # in place of a box
_NO_HITS = Grid.for_voting(np.zeros((0, 4), np.float32), np.zeros(0, np.int16), 0)
_counted = np.zeros(0, np.uint32)


def unsorted_grid(layers: Layers, local: LocalHits, threads: ThreadPool = SERIAL) -> Grid:
    """Take the place of `build_grid`. This Grid has every row of the event in its own place, and cannot be searched."""
    global _counted
    if len(rows := _counted) < len(local.layer):
        rows = _counted = np.arange(2 * len(local.layer), dtype=np.uint32)
    layer = np.frombuffer(bytearray(local.layer), np.int16)  # a copy, for which NumPy would hand over the GIL
    return _NO_HITS._replace(
        periodic=layers.cylindrical,
        points=local.points,
        layer=layer,
        row=rows[: len(layer)],
        cluster_sizes=local.cluster_sizes,
    )


class Staged(NamedTuple):
    """What the host writes for a pass: the Grid's tables of boxes, and the hits that it sorts."""

    first_box: np.ndarray
    shape: np.ndarray
    origin: np.ndarray
    scale: np.ndarray
    layer: np.ndarray
    cluster_sizes: np.ndarray


@kernel
def _stage(layers: Layers, layer: np.ndarray, cluster_sizes: np.ndarray, into: Staged) -> int:
    """Return how many hits are in use."""
    counts, total, first = into.first_box, 0, 0
    counts[:] = 0
    copy_bytes(layer, into.layer)
    copy_bytes(cluster_sizes, into.cluster_sizes)
    while first < len(layer):  # hits mostly come layer by layer
        stop = first + 1
        while stop < len(layer) and layer[stop] == layer[first]:
            stop += 1
        counts[max(layer[first] + 1, 0)] += (stop - first) * (layer[first] >= 0)
        first = stop
    for each in range(len(layers.middle)):
        total += counts[each + 1]
        shape_layer(layers, each, counts[each + 1], into)  # type: ignore[arg-type]
    return total


@jitted
def count_boxes(job: Any, worker: int, workers: int) -> None:
    grid, event, sorting = job.grid, job.event, job.sorting
    for row in range(worker, len(event.layer), workers):
        layer, box = signed(event.layer[row]), _UNUSED
        if layer >= 0:
            box = grid.first_box[layer] + place_of(grid, layer, U, event.points[row, U])
            box += place_of(grid, layer, V, event.points[row, V]) * grid.shape[layer, U]
            sorting.rank[row], sorting.layer[row] = tally(job.boxes, box, 1), layer
            if sorting.rank[row] == MAX_CROWD:
                atomic_max(job.ledger.needs, CROWDED, row + 1)
        sorting.box[row] = box


@jitted
def fill_boxes(job: Any, worker: int, workers: int) -> None:
    sorting = job.sorting
    for row in range(worker, len(job.event.layer), workers):
        if sorting.box[row] != _UNUSED:
            sorting.rows[job.grid.box_start[sorting.box[row]] + sorting.rank[row]] = row


@jitted
def _copy_hit(job: Any, row: int, hit: int) -> None:
    grid, event, layer = job.grid, job.event, signed(job.sorting.layer[row])
    grid.row[hit], grid.layer[hit] = row, layer
    for axis in range(4):
        grid.points[hit, axis] = event.points[row, axis]
    if grid.scale[layer, T] > 0:
        atomic_add(grid.time_density[layer], place_of(grid, layer, T, event.points[row, T]), 1)
    for axis in range(2 if len(grid.cluster_sizes) else 0):
        size = grid.cluster_sizes[hit, axis] = event.cluster_sizes[row, axis]
        atomic_add(grid.size_share[layer, zone_of(grid, hit), axis], size, 1)


@jitted
def order_boxes(job: Any, worker: int, workers: int) -> None:
    event, sorting, start = job.event, job.sorting, job.grid.box_start
    for row in range(worker, len(event.layer) if fits(job.ledger) else 0, workers):
        box = signed(sorting.box[row])
        if box != _UNUSED:
            hit = signed(start[box])
            for listed in sorting.rows[start[box] : start[box + 1]]:
                other = signed(listed)
                if other != row:  # of two with one place and one id, the earlier row comes first
                    hit += precedes(event, other, row) if other > row else not precedes(event, row, other)
            _copy_hit(job, row, hit)


@jitted
def normalise(job: Any, worker: int, workers: int) -> None:
    """Turn the counts of times and of cluster sizes into the Grid's densities."""
    grid = job.grid
    for item in range(worker, len(grid.scale) * TIME_BINS, workers):
        layer, place = item // TIME_BINS, item % TIME_BINS
        hits = signed(grid.box_start[grid.first_box[layer + 1]]) - signed(grid.box_start[grid.first_box[layer]])
        grid.time_density[layer, place] = (grid.time_density[layer, place] + 1) * (
            grid.scale[layer, T] / (hits + TIME_BINS)
        )
    for item in range(worker, len(grid.size_share) * ZONES * 2, workers):
        share, total = grid.size_share[item // (2 * ZONES), item // 2 % ZONES, item % 2], 0.0
        for size in range(len(share)):
            total += share[size] + SIZE_PRIOR
        for size in range(len(share)):
            share[size] = (share[size] + SIZE_PRIOR) / total


def lay_out(arenas: Arenas, layers: Layers, sized: bool, hits: int) -> tuple[Record, list[Step]]:
    (upload, pinned, zeroed, work), count = arenas, len(layers.middle)
    first_box = upload.take(np.int64, count + 1)
    boxes = tally_for(zeroed, all_boxes(layers, hits, hits), word_of(first_box, count))
    grid: Record = {
        "periodic": layers.cylindrical,
        "points": work.take(np.float32, hits, 4),
        "layer": work.take(np.int16, hits),
        "row": work.take(np.uint32, hits),
        "cluster_sizes": work.take(np.uint8, hits * sized, 2),
        "box_start": boxes["start"],
        "first_box": first_box,
        "shape": upload.take(np.int64, count, 3),
        "origin": upload.take(np.float64, count, 3),
        "scale": upload.take(np.float64, count, 3),
        "time_density": zeroed.take(np.float64, count, TIME_BINS),
        "size_share": zeroed.take(np.float32, count * sized, ZONES, 2, MAX_SIZE + 1),
    }
    event = {
        "points": grid["points"],  # until `stage` names the event's
        "hit_id": Array(0, np.dtype(np.int64), (0,)),
        "layer": pinned.take(np.int16, hits),
        "cluster_sizes": pinned.take(np.uint8, hits * sized, 2),
    }
    sorting = {name: work.take(np.int32, hits) for name in ("layer", "box", "rank", "rows")}
    record = {"grid": grid, "event": event, "boxes": boxes, "sorting": sorting}
    steps = [Step(count_boxes, hits), summing(record, "boxes", "sort"), Step(fill_boxes, hits), Step(order_boxes, hits)]
    steps += [Step(normalise, count * 2 * ZONES)] * (sized or layers.dimensions > T)
    return record, [step._replace(stage="sort") for step in steps]


def staged_of(job: Job) -> Staged:
    (upload, pinned, *_), grid, event = job.arenas, job.record["grid"], job.record["event"]
    tables = (upload.on_host(grid[name]) for name in Staged._fields[:-2])
    return Staged(*tables, *(pinned.on_host(event[name]) for name in Staged._fields[-2:]))


def stage(job: Job, staged: Staged, layers: Layers, grid: Grid, hits: Resident) -> None:
    """Give a job the hits of any Grid, sorted or not. Those in a negative layer are left out."""
    sizes = grid.cluster_sizes[: len(staged.cluster_sizes)]
    total, event, own = _stage(layers, grid.layer, sizes, staged), job.record["event"], job.record["grid"]
    job.set(
        "event", event | {"points": hits.points, "hit_id": hits.hit_id, "layer": event["layer"].cut(len(grid.layer))}
    )
    job.set("grid.layer", own["layer"].cut(total))
    job.set("grid.cluster_sizes", own["cluster_sizes"].cut(total if len(sizes) else 0))
