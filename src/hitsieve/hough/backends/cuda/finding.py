"""From fired cells to accepted tracks on the device, by the CPU's own functions.

On the CPU a candidate claims its hits, and so spares later pairs their test. That is its only sequential state: whether
a pair is a seed, and what it grows into, depend on the pair alone. So here a thread for each row first lists every
seed, with no claims, and these grow all at once. Then a thread for each chunk meets the seeds in the CPU's order, finds
them grown, and keeps those that the CPU would have followed.
"""

from typing import Any

from hitsieve.compiled.instructions import signed
from hitsieve.compiled.jit import jitted
from hitsieve.hough.ambiguity import choose
from hitsieve.hough.backends.cuda import counting
from hitsieve.hough.backends.cuda.counting import EFFORT, FIRED, SEEDS, TRACKS, fits, sum_up, tally
from hitsieve.hough.backends.cuda.runtime import atomic_add, atomic_max, of_worker
from hitsieve.hough.effort import BUDGET, LONGEST_LIST
from hitsieve.hough.finding.growing import claim, grow, is_spared, note_followed
from hitsieve.hough.finding.scan import scan_cells
from hitsieve.hough.finding.seed_tables import entry_in, key_of
from hitsieve.hough.finding.seeding import Pairing, is_seed
from hitsieve.hough.finding.workspace import PAIRS
from hitsieve.hough.model.array import fired_between

ROW, RANK, SLICE, FIRST_VOTER, SECOND_VOTER, FIRST_HIT, SECOND_HIT, ABSENT, SEED_COLUMNS = range(9)  # RANK: in the row
_ROW_SHARE = 256  # one row may spend this fraction of an event's effort, since one thread has to do it
_SEEDS_PER_TRACK = 8  # that grow here, where the CPU's claims spare it all but one


@jitted
def _filled_table(constants: Any, slice_: int, voters: tuple, state: Any, seed: Any) -> tuple:
    """Every table was filled before the first event."""
    entry = entry_in(seed.kept.tags[key_of(constants.cells, slice_, voters)])
    return seed.kept.tables[entry], seed.kept.heads[entry]


@jitted
def _list_if_seed(constants: Any, grid: Any, pairing: Pairing, hits: tuple, work: Any, output: tuple) -> None:
    if is_seed(constants, grid, pairing, hits, work):
        ledger, row = output
        index = atomic_add(ledger.needs, SEEDS, 1)
        if index < len(ledger.seeds):
            seed = ledger.seeds[index]
            seed[ROW], seed[RANK], seed[SLICE] = row, tally(ledger.seed_counts, row, 1), pairing.slice_
            seed[FIRST_VOTER], seed[SECOND_VOTER] = pairing.voters
            seed[FIRST_HIT], seed[SECOND_HIT] = hits
            seed[ABSENT] = pairing.absent | pairing.blind << 8


@jitted
def _note_longest_list(ledger: Any, work: Any) -> None:
    if work.usage[LONGEST_LIST] > ledger.needs[counting.NEIGHBOURS]:
        atomic_max(ledger.needs, counting.NEIGHBOURS, work.usage[LONGEST_LIST])


@jitted
def prepare_workers(job: Any, thread: int, threads: int) -> None:
    own = of_worker(job.work, job.first_worker + thread).words
    for word in range(len(own)):
        own[word] = 0


@jitted
def list_seeds(job: Any, thread: int, threads: int) -> None:
    ledger, fired, work = job.ledger, job.fired, of_worker(job.work, job.first_worker + thread)
    needs, start, allowance = ledger.needs, job.fired_counts.start, ledger.room[EFFORT] // _ROW_SHARE
    for first in range(thread, needs[FIRED] if needs[FIRED] <= ledger.room[FIRED] else 0, threads):
        row = signed(fired.row[first])
        if first != start[row]:
            continue
        cells, slice_ = fired_between(fired, first, start[row + 1]), signed(job.slice_of_row[row])
        work.usage[BUDGET] = allowance
        scan_cells(job.constants, job.grid, cells, slice_, work, (_filled_table, _list_if_seed, (ledger, row)))
        spent = allowance - work.usage[BUDGET] if work.usage[BUDGET] >= 0 else ledger.room[EFFORT] + 1
        if atomic_add(needs, EFFORT, spent) + spent > ledger.room[EFFORT]:
            break
    if work.counts[PAIRS]:
        atomic_add(needs, counting.PAIRS, work.counts[PAIRS])
    _note_longest_list(ledger, work)


@jitted
def place_seeds(job: Any, thread: int, threads: int) -> None:
    sum_up(job.ledger.seed_counts, thread, threads)


@jitted
def grow_seeds(job: Any, thread: int, threads: int) -> None:
    ledger, grown, work = job.ledger, job.grown, of_worker(job.work, job.first_worker + thread)
    for index in range(thread, ledger.needs[SEEDS], threads):
        if not fits(ledger):
            break
        seed, work.usage[BUDGET] = ledger.seeds[index], ledger.room[EFFORT]
        slice_, place = signed(seed[SLICE]), ledger.seed_counts.start[seed[ROW]] + signed(seed[RANK])
        voters, hits = (signed(seed[FIRST_VOTER]), signed(seed[SECOND_VOTER])), (seed[FIRST_HIT], seed[SECOND_HIT])
        table, head = _filled_table(job.constants, slice_, voters, work.state, work.seed)
        pairing = Pairing(slice_, voters, signed(seed[ABSENT]) & 255, signed(seed[ABSENT]) >> 8, table, head)
        is_seed(job.constants, job.grid, pairing, hits, work)  # leaves what `grow` needs
        grown.seed_hits[place, 0], grown.seed_hits[place, 1] = hits
        grown.grew[place] = grow(job.constants, job.grid, slice_, hits, work, grown, place)
        atomic_add(ledger.needs, EFFORT, (ledger.room[EFFORT] - work.usage[BUDGET]) // _SEEDS_PER_TRACK)
    _note_longest_list(ledger, work)


@jitted
def replay_claims(job: Any, thread: int, threads: int) -> None:
    ledger, cells, grown, start = job.ledger, job.constants.cells, job.grown, job.ledger.seed_counts.start
    for chunk in range(thread, len(cells.chunks) - 1 if fits(ledger) else 0, threads):
        own, followed = of_worker(job.claims, chunk), 0
        for place in range(
            start[cells.first_row[cells.chunks[chunk]]], start[cells.first_row[cells.chunks[chunk + 1]]]
        ):
            hits = grown.seed_hits[place, 0], grown.seed_hits[place, 1]
            if not is_spared(hits, own.claimed, own.followed):
                note_followed(job.constants.cuts, hits, grown.grew[place], own.followed)
                followed += 1
                if grown.grew[place]:
                    claim(job.constants.cuts, grown, place, own.claimed)
                    index = atomic_add(ledger.needs, counting.CANDIDATES, 1)
                    job.kept[index], job.kept_score[index] = place, grown.score[place]
        atomic_add(ledger.needs, counting.FOLLOWED, followed)


@jitted
def rank(job: Any, thread: int, threads: int) -> None:
    """Sort the candidates by score, then by their order on the CPU. Each counts those ahead of it."""
    kept, scores, count = job.kept, job.kept_score, job.ledger.needs[counting.CANDIDATES]
    for index in range(thread, count, threads):
        score, place, ahead = scores[index], kept[index], 0
        for other in range(count):
            if scores[other] > score or (scores[other] == score and kept[other] < place):
                ahead += 1
        job.order[ahead] = place


@jitted
def resolve(job: Any, thread: int, threads: int) -> None:
    if thread == 0:
        needs = job.ledger.needs
        order = job.order[: needs[counting.CANDIDATES]]
        needs[TRACKS] = choose(job.grown, order, job.constants.cuts.min_odds, job.taken, job.kept)


@jitted
def deliver(job: Any, thread: int, threads: int) -> None:
    ledger, source, target = job.ledger, job.grown.words, job.accepted
    for what in range(thread, counting.COUNTED, threads):
        job.needed[what] = ledger.needs[what]
    width = target.shape[1]
    for item in range(thread, ledger.needs[TRACKS] * width if fits(ledger) else 0, threads):
        target[item // width, item % width] = source[job.kept[item // width], item % width]
