"""From fired cells to accepted tracks on the device, by the CPU's own sieve.

On the CPU a candidate claims its hits, and so spares later pairs their test. That is its only sequential state: whether
a pair is a seed, and what it grows into, depend on the pair alone. So the sieve runs here twice. First, with a thread
for each row and no claims, it lists every seed, and these grow all at once. Then, with a thread for each chunk, it
meets the seeds in the CPU's order, finds them grown, and keeps those that the CPU would have followed.
"""

from typing import Any

import numpy as np

from hitsieve.hough import grid as grids
from hitsieve.hough.cells import Fired
from hitsieve.hough.cuda.counting import (
    CANDIDATES,
    COUNTED,
    EFFORT,
    FIRED,
    FOLLOWED,
    NEIGHBOURS,
    PAIRS,
    SEEDS,
    TRACKS,
    fits,
    sum_up,
    tally,
)
from hitsieve.hough.cuda.runtime import atomic_add, atomic_max, of_worker, signed, sink
from hitsieve.hough.cuda.sharing import Rebuilder, unswapped
from hitsieve.hough.memory import CANDIDATES as NEXT_CANDIDATE
from hitsieve.hough.memory import PAIRS as TRIED_PAIRS
from hitsieve.hough.memory import SEEDS as TRIED_SEEDS
from hitsieve.hough.resolve import _choose
from hitsieve.hough.seed_tables import entry_of, table_for
from hitsieve.hough.seeds import is_seed
from hitsieve.hough.sieve import grow, sieve, try_pair

ROW, RANK, SLICE, FIRST_VOTER, SECOND_VOTER, FIRST_HIT, SECOND_HIT, ABSENT, SEED_COLUMNS = range(9)  # RANK: in the row
_ROW_SHARE = 256  # one row may spend this fraction of an event's effort, since one thread has to do it
_SEEDS_PER_TRACK = 8  # that grow here, where the CPU's claims spare it all but one
_collect, _is_seed = unswapped(grids.collect), unswapped(is_seed)


def _write_within(array: np.ndarray, index: int, value: int) -> None:
    if index < len(array):
        array[index] = value


_Bounded = sink(_write_within)


def _collect_within_room(
    grid: Any, layer: int, centre: tuple, reach: tuple, found: np.ndarray, budget: np.ndarray
) -> int:
    """A thread's lists are far shorter than the event."""
    count = _collect(grid, layer, centre, reach, _Bounded(found), budget)
    if count > grid.ledger.needs[NEIGHBOURS]:
        atomic_max(grid.ledger.needs, NEIGHBOURS, count)
    return min(count, len(found))


def _list_if_seed(stage: Any, grid: Any, slice_: int, pair: tuple, hits: tuple, absent: int, memory: Any) -> bool:
    if _is_seed(stage, grid, slice_, pair, hits, absent, memory):
        ledger, row = grid.ledger, memory.row[0]
        index = atomic_add(ledger.needs, SEEDS, 1)
        if index < len(ledger.seeds):
            seed = ledger.seeds[index]
            seed[ROW], seed[RANK], seed[SLICE] = row, tally(ledger.seed_counts, row, 1), slice_
            seed[FIRST_VOTER], seed[SECOND_VOTER] = pair
            seed[FIRST_HIT], seed[SECOND_HIT] = hits
            seed[ABSENT] = absent
    return False


def _listed(stage: Any, grid: Any, slice_: int, pair: tuple, hits: tuple, absent: int, memory: Any) -> bool:
    return True


def _grown(stage: Any, grid: Any, slice_: int, hits: tuple, memory: Any, candidates: Any, row: int) -> bool:
    return candidates.grew[row]


def _filled(stage: Any, slice_: int, pair: tuple, state: Any, work: Any) -> tuple:
    """Every table was filled before the first event."""
    entry = entry_of(stage.cells, slice_, pair)
    return work.kept.tables[entry], work.kept.heads[entry]


def prepare_workers(job: Any, thread: int, threads: int) -> None:
    fresh, own = job.memory.fresh, of_worker(job.memory, job.first_worker + thread).words
    for word in range(len(fresh)):
        own[word] = fresh[word]


def list_seeds(job: Any, thread: int, threads: int) -> None:
    ledger, fired, memory = job.grid.ledger, job.fired, of_worker(job.memory, job.first_worker + thread)
    needs, start, allowance = ledger.needs, job.fired_counts.start, ledger.room[EFFORT] // _ROW_SHARE
    memory.tally[TRIED_PAIRS] = memory.tally[NEXT_CANDIDATE] = 0
    for first in range(thread, needs[FIRED] if needs[FIRED] <= ledger.room[FIRED] else 0, threads):
        row = signed(fired.row[first])
        if first != start[row]:
            continue
        stop, slice_ = start[row + 1], signed(job.slice_of_row[row])
        cells = Fired(fired.row[first:stop], fired.turn[first:stop], fired.voters[first:stop])
        memory.row[0], memory.track.budget[0] = row, allowance
        finished = sieve(job.stage, job.grid, cells, slice_, memory, job.grown)
        spent = allowance - memory.track.budget[0] if finished else ledger.room[EFFORT] + 1
        if atomic_add(needs, EFFORT, spent) + spent > ledger.room[EFFORT]:
            break
    atomic_add(needs, PAIRS, memory.tally[TRIED_PAIRS])


def place_seeds(job: Any, thread: int, threads: int) -> None:
    sum_up(job.grid.ledger.seed_counts, thread, threads)


def grow_seeds(job: Any, thread: int, threads: int) -> None:
    ledger, grown, memory = job.grid.ledger, job.grown, of_worker(job.memory, job.first_worker + thread)
    for index in range(thread, ledger.needs[SEEDS], threads):
        if not fits(ledger):
            return
        seed = ledger.seeds[index]
        slice_, place = signed(seed[SLICE]), ledger.seed_counts.start[seed[ROW]] + signed(seed[RANK])
        pair, hits = (signed(seed[FIRST_VOTER]), signed(seed[SECOND_VOTER])), (seed[FIRST_HIT], seed[SECOND_HIT])
        memory.track.budget[0] = ledger.room[EFFORT]
        _is_seed(job.stage, job.grid, slice_, pair, hits, signed(seed[ABSENT]), memory)  # leaves what `grow` needs
        grown.seed_hits[place, 0], grown.seed_hits[place, 1] = hits
        grown.grew[place] = grow(job.stage, job.grid, slice_, hits, memory, grown, place)
        atomic_add(ledger.needs, EFFORT, (ledger.room[EFFORT] - memory.track.budget[0]) // _SEEDS_PER_TRACK)


def replay_claims(job: Any, thread: int, threads: int) -> None:
    ledger, cells, grown = job.grid.ledger, job.stage.cells, job.grown
    for chunk in range(thread, len(cells.chunks) - 1 if fits(ledger) else 0, threads):
        memory, start = of_worker(job.claims, chunk), ledger.seed_counts.start
        for place in range(
            start[cells.first_row[cells.chunks[chunk]]], start[cells.first_row[cells.chunks[chunk + 1]]]
        ):
            hits = grown.seed_hits[place, 0], grown.seed_hits[place, 1]
            memory.tally[NEXT_CANDIDATE] = place
            try_pair(job.stage, job.grid, 0, (0, 1), hits, 0, memory, grown)
            if memory.tally[NEXT_CANDIDATE] > place:
                index = atomic_add(ledger.needs, CANDIDATES, 1)
                job.kept[index], job.kept_score[index] = place, grown.score[place]
        atomic_add(ledger.needs, FOLLOWED, memory.tally[TRIED_SEEDS])


def rank(job: Any, thread: int, threads: int) -> None:
    """Sort the candidates by score, then by their order on the CPU. Each counts those ahead of it."""
    kept, scores, count = job.kept, job.kept_score, job.grid.ledger.needs[CANDIDATES]
    for index in range(thread, count, threads):
        score, place, ahead = scores[index], kept[index], 0
        for other in range(count):
            if scores[other] > score or (scores[other] == score and kept[other] < place):
                ahead += 1
        job.order[ahead] = place


def choose(job: Any, thread: int, threads: int) -> None:
    if thread == 0:
        needs = job.grid.ledger.needs
        needs[TRACKS] = _choose(job.grown, job.order[: needs[CANDIDATES]], job.stage.cuts.min_odds, job.taken, job.kept)


def deliver(job: Any, thread: int, threads: int) -> None:
    ledger, source, target = job.grid.ledger, job.grown.words, job.accepted
    for what in range(thread, COUNTED, threads):
        job.needed[what] = ledger.needs[what]
    width = target.shape[1]
    for item in range(thread, ledger.needs[TRACKS] * width if fits(ledger) else 0, threads):
        target[item // width, item % width] = source[job.kept[item // width], item % width]


_SWAPS: dict[Any, Any] = {grids.collect: _collect_within_room, table_for: _filled}
_REBUILDERS = {
    list_seeds: Rebuilder(_SWAPS | {is_seed: _list_if_seed, grow: _grown}),
    replay_claims: Rebuilder({is_seed: _listed, grow: _grown}),
}
_USUAL = Rebuilder(_SWAPS)


def for_device(step: Any) -> Any:
    return _REBUILDERS.get(step, _USUAL)(step)
