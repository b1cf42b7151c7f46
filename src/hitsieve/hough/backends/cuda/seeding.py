"""From fired cells to all their seeds, in the CPU's order, by the CPU's own functions.

On the CPU a candidate claims its hits, and so spares later pairs their test. That is its only sequential state: whether
a pair is a seed depends on the pair alone. So here nothing is claimed yet. A thread for each stretch of neighbouring
cells lists its pairs, and then a thread for each pair tests it.
"""

from typing import Any

import numpy as np

from hitsieve.compiled.instructions import signed
from hitsieve.compiled.jit import jitted
from hitsieve.compiled.rows import any_order
from hitsieve.hough.backends.cuda.counting import EFFORT, FIRED, NEIGHBOURS, PAIRS, SEEDS, TRIED, count_of, tally
from hitsieve.hough.backends.cuda.runtime.teams import atomic_add, atomic_max, lane, meet
from hitsieve.hough.effort import BUDGET, LONGEST_LIST
from hitsieve.hough.finding import workspace
from hitsieve.hough.finding.growing import MAX_THIRDS
from hitsieve.hough.finding.scan import scan_cells
from hitsieve.hough.finding.seed_tables import entry_in, key_of
from hitsieve.hough.finding.seeding import Pairing, is_seed
from hitsieve.hough.finding.workspace import THIRD
from hitsieve.hough.model.array import fired_between

# A pair's columns. STRETCH is its first fired cell, and RANK counts within that.
STRETCH, RANK, SLICE, FIRST_VOTER, SECOND_VOTER, ABSENT, BLIND, FIRST_HIT, SECOND_HIT, PAIR_COLUMNS = range(10)
_SHARE = 256  # one stretch, pair or seed may spend this fraction of an event's effort, since one worker has to do it
ADVANCE = 8  # a seed is charged this fraction of its effort at once, and the rest if the CPU would have followed it


@jitted
def begin_work(job: Any) -> None:
    job.work.usage[BUDGET], job.work.usage[LONGEST_LIST] = job.ledger.room[EFFORT] // _SHARE, 0


@jitted
def effort_spent(job: Any) -> int:
    return job.ledger.room[EFFORT] // _SHARE - job.work.usage[BUDGET]


@jitted
def end_work(job: Any, divisor: int) -> bool:
    """Charge the event with a fraction of what was spent. Return whether it may go on."""
    needs, usage, allowed = job.ledger.needs, job.work.usage, job.ledger.room[EFFORT]
    if lane() == 0:
        atomic_add(needs, EFFORT, effort_spent(job) // divisor if usage[BUDGET] >= 0 else allowed + 1)
        if usage[LONGEST_LIST] > needs[NEIGHBOURS]:
            atomic_max(needs, NEIGHBOURS, usage[LONGEST_LIST])
    meet()
    return needs[EFFORT] <= allowed


@jitted
def _filled_table(constants: Any, slice_: int, voters: tuple, state: Any, seed: Any) -> tuple:
    """Every table was filled before the first event."""
    entry = entry_in(seed.kept.tags[key_of(constants.cells, slice_, voters)])
    return seed.kept.tables[entry], seed.kept.heads[entry]


@jitted
def _list_pair(constants: Any, grid: Any, pairing: Pairing, hits: tuple, work: Any, output: tuple) -> None:
    job, stretch = output
    index = atomic_add(job.ledger.needs, PAIRS, 1)
    if index < len(job.pairs):
        pair = job.pairs[index]
        pair[STRETCH], pair[RANK], pair[SLICE] = stretch, work.counts[workspace.SEEDS], pairing.slice_
        pair[FIRST_VOTER], pair[SECOND_VOTER] = pairing.voters
        pair[FIRST_HIT], pair[SECOND_HIT] = hits
        pair[ABSENT], pair[BLIND] = pairing.absent, pairing.blind
    work.counts[workspace.SEEDS] += 1


@jitted
def _continues(fired: Any, index: int) -> bool:
    return fired.row[index] == fired.row[index - 1] and fired.phi_bin[index] == fired.phi_bin[index - 1] + 1


@jitted
def list_pairs(job: Any, worker: int, workers: int) -> None:
    fired, work, count = job.fired, job.work, count_of(job.ledger, FIRED)
    for first in range(worker, count, workers):
        if first and _continues(fired, first):
            continue
        stop = first + 1
        while stop < count and _continues(fired, stop):
            stop += 1
        begin_work(job)
        work.counts[workspace.PAIRS] = work.counts[workspace.SEEDS] = 0
        cells, slice_ = fired_between(fired, first, stop), signed(job.slice_of_fired[first])
        scan_cells(job.constants, job.grid, cells, slice_, work, (_filled_table, _list_pair, (job, first)))
        tally(job.pair_counts, first, work.counts[workspace.SEEDS])
        atomic_add(job.ledger.needs, TRIED, work.counts[workspace.PAIRS])
        if not end_work(job, 1):
            break


@jitted
def _is_seed(job: Any, index: int) -> bool:
    pair, work = job.pairs[index], job.work
    slice_, voters = signed(pair[SLICE]), (signed(pair[FIRST_VOTER]), signed(pair[SECOND_VOTER]))
    table, head = _filled_table(job.constants, slice_, voters, work.state, work.seed)
    pairing = Pairing(slice_, voters, signed(pair[ABSENT]), signed(pair[BLIND]), table, head)
    return is_seed(job.constants, job.grid, pairing, (pair[FIRST_HIT], pair[SECOND_HIT]), work)


@jitted
def _keep_start(work: Any, parameters: np.ndarray, thirds: np.ndarray) -> None:
    """Keep what a seed's test leaves for `grow`: its parameters, and its third hits and their number."""
    for parameter in range(len(parameters)):
        parameters[parameter] = work.seed.predicted[0, parameter]
    thirds[MAX_THIRDS] = work.lengths[THIRD]
    for third in range(MAX_THIRDS):
        thirds[third] = work.found[THIRD, third]


@jitted
def restore_start(job: Any, pair: int) -> int:
    """Return the effort of the seed's test."""
    work, start = job.work, job.starts.of_pair[pair]
    for parameter in any_order(job.starts.parameters.shape[1]):
        work.seed.predicted[0, parameter] = job.starts.parameters[start, parameter]
    work.lengths[THIRD] = job.starts.thirds[start, MAX_THIRDS]
    for third in any_order(MAX_THIRDS):
        work.found[THIRD, third] = job.starts.thirds[start, third]
    return job.starts.effort[start]


@jitted
def _place_of(job: Any, index: int) -> int:
    return signed(job.pair_counts.start[job.pairs[index, STRETCH]]) + signed(job.pairs[index, RANK])


@jitted
def test_pairs(job: Any, worker: int, workers: int) -> None:
    for index in range(worker, count_of(job.ledger, PAIRS), workers):
        begin_work(job)
        seeded = _is_seed(job, index)
        if seeded:
            tally(job.seed_counts, _place_of(job, index), 1)
            start = job.starts.of_pair[index] = atomic_add(job.ledger.needs, SEEDS, 1)
            if start < len(job.starts.thirds):
                _keep_start(job.work, job.starts.parameters[start], job.starts.thirds[start])
                job.starts.effort[start] = effort_spent(job)
        if not end_work(job, ADVANCE if seeded else 1):
            break


@jitted
def list_seeds(job: Any, worker: int, workers: int) -> None:
    start, seeds = job.seed_counts.start, job.seeds
    for index in range(worker, count_of(job.ledger, PAIRS), workers):
        place, pair = _place_of(job, index), job.pairs[index]
        seed = start[place]
        if start[place + 1] > seed:
            seeds.pair[seed], seeds.hits[seed, 0], seeds.hits[seed, 1] = index, pair[FIRST_HIT], pair[SECOND_HIT]


@jitted
def seeds_before(job: Any, slice_: int) -> int:
    return signed(job.seed_counts.start[job.pair_counts.start[job.fired_counts.start[slice_]]])
