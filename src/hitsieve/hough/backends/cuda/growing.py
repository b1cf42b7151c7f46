"""From seeds to the CPU's candidates, by the CPU's own functions, with a team for each seed.

The CPU follows a seed only if no earlier candidate of its chunk has claimed one of its hits, which spares it most of
them. What a seed grows into depends on the seed alone. So two steps take turns. A team for each chunk *replays* the
CPU's walk through the seeds, and where it meets one that has not been grown, it asks for it and guesses what it will
claim. Then all that were asked for grow at once. A replay that had nothing to guess has found the CPU's candidates.
"""

from typing import Any

from hitsieve.compiled.instructions import lowest_bit, signed
from hitsieve.compiled.jit import jitted
from hitsieve.compiled.rows import any_order
from hitsieve.hough.backends.cuda.counting import CANDIDATES, EFFORT, FOLLOWED, GROWN, count_of, fits
from hitsieve.hough.backends.cuda.runtime.teams import add_once, atomic_add, lane, lanes, lanes_with, meet, prefetch
from hitsieve.hough.backends.cuda.seeding import (
    ADVANCE,
    SLICE,
    begin_work,
    effort_spent,
    end_work,
    restore_start,
    seeds_before,
)
from hitsieve.hough.finding.growing import claim, grow, is_spared, note_followed

UNGROWN, FAILED, GREW = range(3)  # a seed's outcome
FIRST, KEPT, REPLAYS, SETTLED, CHUNK_COLUMNS = range(5)  # FIRST: of its seeds
# A replay's guess: that a seed claims its own two hits, or nothing; or it asks for every later seed, which ends it all.
ITS_PAIR, NOTHING, ALL_THE_REST = range(3)
GUESSES = ITS_PAIR, NOTHING, NOTHING, ALL_THE_REST


@jitted
def grow_seeds(job: Any, team: int, teams: int) -> None:
    seeds = job.seeds
    for index in range(team, count_of(job.ledger, GROWN), teams):
        seed = signed(seeds.wanted[index])
        if seeds.outcome[seed] == UNGROWN:
            pair, hits = signed(seeds.pair[seed]), (seeds.hits[seed, 0], seeds.hits[seed, 1])
            begin_work(job)
            tested = restore_start(job, pair)
            grew = grow(job.constants, job.grid, signed(job.pairs[pair, SLICE]), hits, job.work, job.grown, seed)
            seeds.outcome[seed] = GREW if grew else FAILED
            seeds.effort[seed] = tested + effort_spent(job)
            if not end_work(job, ADVANCE):
                break


@jitted
def _ask_for(job: Any, seed: int, wanted: bool) -> None:
    if wanted:
        job.seeds.wanted[atomic_add(job.ledger.needs, GROWN, 1)] = seed
    meet()


@jitted
def _ask_for_all(job: Any, first: int, stop: int) -> None:
    for done in range(first, stop, lanes()):
        seed = done + lane()
        _ask_for(job, seed, seed < stop and job.seeds.outcome[seed] == UNGROWN)


@jitted
def _look_ahead(job: Any, seed: int) -> None:
    """Ask for what `claim` reads. The replay is a chain of steps that each wait for memory."""
    prefetch(job.seeds.effort, seed)
    if job.seeds.outcome[seed] == GREW:
        prefetch(job.grown.hits, seed)
        for column in range(len(job.grown.numbers)):
            prefetch(job.grown.numbers[column], seed)
    meet()


@jitted
def _replay(job: Any, first: int, stop: int, guess: int) -> tuple[int, bool]:
    """Return how many seeds were kept, and whether that is sure. Each lane looks ahead at one seed."""
    cuts, seeds, claimed, recent = job.constants.cuts, job.seeds, job.claims.claimed, job.claims.followed
    kept, followed, effort, sure = 0, 0, 0, True
    for done in range(first, stop, lanes()):
        own, ahead, guessed = min(done + lane(), stop - 1), (1 << min(stop - done, lanes())) - 1, 0
        own_hits = seeds.hits[own, 0], seeds.hits[own, 1]
        _look_ahead(job, min(own + lanes(), stop - 1))
        while True:
            unspared = ahead & lanes_with(not is_spared(own_hits, claimed, recent))
            if not unspared:
                break
            step = lowest_bit(unspared)
            seed, ahead = done + step, ahead >> step + 1 << step + 1
            hits, outcome = (seeds.hits[seed, 0], seeds.hits[seed, 1]), seeds.outcome[seed]
            if outcome != UNGROWN:
                note_followed(cuts, hits, outcome == GREW, recent)
                followed, effort = followed + 1, effort + seeds.effort[seed]
                if outcome == GREW:
                    claim(cuts, job.grown, seed, claimed)
                    seeds.kept[first + kept], kept = seed, kept + 1
            elif guess == ALL_THE_REST:
                _ask_for_all(job, seed, stop)
                return 0, False
            else:
                guessed, sure = guessed | 1 << step, False
                claimed[hits[0]] = claimed[hits[1]] = guess == ITS_PAIR
        _ask_for(job, own, guessed >> lane() & 1 != 0)
    if sure:
        add_once(job.ledger.needs, CANDIDATES, kept)
        add_once(job.ledger.needs, FOLLOWED, followed)
        add_once(job.ledger.needs, EFFORT, effort - effort // ADVANCE)
    return kept, sure


@jitted
def replay_chunks(job: Any, team: int, teams: int) -> None:
    chunks, words = job.constants.cells.chunks, job.claims.words
    for chunk in range(team, len(job.chunks) if fits(job.ledger) else 0, teams):
        own = job.chunks[chunk]
        if not own[SETTLED]:
            for word in any_order(len(words)):
                words[word] = 0
            first, stop = seeds_before(job, chunks[chunk]), seeds_before(job, chunks[chunk + 1])
            kept, sure = _replay(job, first, stop, job.guesses[min(own[REPLAYS], len(job.guesses) - 1)])
            own[FIRST], own[KEPT], own[REPLAYS], own[SETTLED] = first, kept, own[REPLAYS] + 1, sure


@jitted
def _seed_of(job: Any, candidate: int) -> int:
    chunk = 0
    while candidate >= job.chunks[chunk, KEPT]:
        candidate, chunk = candidate - job.chunks[chunk, KEPT], chunk + 1
    return signed(job.seeds.kept[job.chunks[chunk, FIRST] + candidate])


@jitted
def deliver(job: Any, worker: int, workers: int) -> None:
    """Write the candidates to the host, in the CPU's order, and with their hits as the host numbers them."""
    source, target, count = job.grown, job.delivered, count_of(job.ledger, CANDIDATES)
    for candidate in range(worker, count, workers):
        seed = _seed_of(job, candidate)
        for column in range(len(source.numbers)):
            target.numbers[column, candidate] = source.numbers[column, seed]
        for parameter in range(source.parameters.shape[1]):
            target.parameters[candidate, parameter] = source.parameters[seed, parameter]
    width = source.hits.shape[1]
    for item in range(worker, count * width, workers):
        seed, index = _seed_of(job, item // width), item % width
        if index < source.hit_count[seed]:
            target.hits[item // width, index] = job.grid.row[source.hits[seed, index]]
