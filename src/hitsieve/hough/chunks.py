"""The kernel that votes on a pass's chunks and sieves them, each by whichever thread is free."""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from hitsieve.hough.ahead import Fetched, fetch_sector, fetch_slice, forget
from hitsieve.hough.calling import by_address, called, entry, inlined, intrinsic, signed
from hitsieve.hough.cells import Fired
from hitsieve.hough.fetching import aligned
from hitsieve.hough.filter import Filter
from hitsieve.hough.follow import Track
from hitsieve.hough.grid import Grid
from hitsieve.hough.image import Layout
from hitsieve.hough.memory import CANDIDATES, LISTS, RECENT, SPENT, Memory
from hitsieve.hough.pinning import Pinned, item_of
from hitsieve.hough.seed_tables import Seeding, Tables
from hitsieve.hough.sieve import Candidates, sieve
from hitsieve.hough.stage import Stage
from hitsieve.hough.team import Team, share
from hitsieve.hough.vote_symmetric import Lines, vote
from hitsieve.hough.votes import Ballot

# A chunk's tally goes on after the sieve's counts, with times in ticks. It fills two cache lines.
FIRED, VOTING, WORKING = range(SPENT + 1, SPENT + 4)
TALLY_WORDS = 16
_CELLS_AHEAD = 16  # fired cells that are sieved while the next as many are fetched


class Desk(NamedTuple):
    """One thread's working memory. No hit is claimed between chunks."""

    state: Filter
    seeding: Seeding
    track: Track
    found: np.ndarray
    sizes: np.ndarray
    claimed: np.ndarray
    followed: np.ndarray
    lines: Lines
    fetched: Fetched

    @classmethod
    def sized_for(cls, stage: Stage, layout: Layout, tables: Tables, hits: int) -> "Desk":
        return cls(
            Filter.sized_for(stage.fit),
            Seeding.sized_for(stage.fit, tables),
            Track.sized_for(stage.fit),
            found=np.empty((LISTS, hits + 1), np.uint32),
            sizes=aligned(LISTS, np.int64),
            claimed=aligned(hits, bool),
            followed=aligned(RECENT, np.int64),
            lines=Lines.sized_for(stage.cells, layout),
            fetched=Fetched.sized_for(stage.fit),
        )


@intrinsic
def _ticks(_: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(ir.IntType(64), [])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.readcyclecounter"), [])

    return types.int64(), build


@inlined
def _part(fired: Fired, first: int, stop: int) -> Fired:
    return Fired(fired.row[first:stop], fired.turn[first:stop], fired.voters[first:stop])


@inlined
def _cells_before(fired: Fired, row: int) -> int:
    low, high = 0, len(fired.row)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if fired.row[middle] < row else (low, middle)
    return low


@inlined
def _fetch_next(stage: Stage, grid: Grid, fired: Fired, first: int, slice_: int, desk: Desk, work: Seeding) -> tuple:
    """Fetch for a few whole slices' cells, from `first` on. Return where they stop, and the last one's slice."""
    cells, stop = stage.cells, first
    while stop < min(first + _CELLS_AHEAD, len(fired.row)):
        while cells.first_row[slice_ + 1] <= fired.row[stop]:
            slice_ += 1
        if not desk.fetched.sectors[cells.sector[slice_]]:
            fetch_sector(stage.fit, grid, cells.sector[slice_], desk.claimed, desk.fetched)
        fetch_slice(stage, slice_, signed(fired.voters[stop]), work)
        while stop < len(fired.row) and fired.row[stop] < cells.first_row[slice_ + 1]:
            stop += 1
    return stop, slice_


@inlined
def _sieve_all(
    stage: Stage, grid: Grid, fired: Fired, slice_: int, desk: Desk, memory: Memory, into: Candidates
) -> bool:
    first = stop = 0
    last = slice_
    while first < len(fired.row):
        further, furthest = _fetch_next(stage, grid, fired, stop, last, desk, memory.seeding)
        if not sieve(stage, grid, _part(fired, first, stop), slice_, memory, into):
            return False
        first, stop, slice_, last = stop, further, last, furthest
    return True


@called
def _work_through(
    stage: Stage, grid: Grid, ballot: Ballot, chunk: int, desk: Desk, memory: Memory, into: Candidates
) -> bool:
    cells, tally = stage.cells, memory.tally
    first, stop = cells.chunks[chunk], cells.chunks[chunk + 1]
    while first < stop:
        tally[VOTING] -= _ticks()
        if len(ballot.image):
            count, resume = vote(cells, ballot.layout, ballot.image, (first, stop), desk.lines)
            fired = _part(desk.lines.fired, 0, count)
        else:
            ends = (
                _cells_before(ballot.fired, cells.first_row[first]),
                _cells_before(ballot.fired, cells.first_row[stop]),
            )
            fired, resume = _part(ballot.fired, ends[0], ends[1]), stop
        tally[VOTING] += _ticks()
        tally[FIRED] += len(fired.row)
        forget(desk.fetched)
        if not _sieve_all(stage, grid, fired, first, desk, memory, into):
            return False
        first = resume
    return True


@inlined
def _rows(candidates: Candidates, first: int, stop: int) -> Candidates:
    score, chi2, layer_count, hit_count, hits, parameters, errors = candidates
    rows = slice(first, stop)
    return Candidates(
        score[rows], chi2[rows], layer_count[rows], hit_count[rows], hits[rows], parameters[rows], errors[rows]
    )


@called
def _chunk(
    chunk: int, member: int, stage: Stage, grid: Grid, ballot: Ballot, desks: Pinned[Desk], allowed: int, results: tuple
) -> None:
    desk, (candidates, tallies) = item_of(desks, member), results
    for other in range(len(tallies)):
        allowed -= tallies[other, SPENT]
    if allowed < 0:
        return
    tally, room, began = tallies[chunk], len(candidates.score) // len(tallies), _ticks()
    own, desk.track.budget[0] = by_address(_rows(candidates, chunk * room, (chunk + 1) * room)), allowed
    for place in range(RECENT):
        desk.followed[place] = 0
    memory = Memory(desk.state, desk.seeding, desk.track, desk.found, desk.sizes, desk.claimed, desk.followed, tally)
    _work_through(stage, grid, ballot, chunk, by_address(desk), by_address(memory), own)
    if tally[CANDIDATES] >= room:
        for hit in range(len(grid.points)):
            desk.claimed[hit] = False
    for row in range(tally[CANDIDATES] if tally[CANDIDATES] < room else 0):
        for hit in own.hits[row, : own.hit_count[row]]:
            desk.claimed[hit] = False
    tally[SPENT], tally[WORKING] = allowed - desk.track.budget[0], _ticks() - began


@entry
def sieve_chunks(
    team: Team,
    stages: Pinned[Stage],
    grid: Grid,
    ballot: Ballot,
    desks: Pinned[Desk],
    allowed: int,
    candidates: Candidates,
    tallies: np.ndarray,
) -> None:
    """Fill each chunk's equal share of `candidates`, and its tally. Stop once they have spent more than is `allowed`.

    There is one stage, and a desk for each member. The last tally is the sum of the others.
    """
    chunks = len(tallies) - 1
    event = by_address(item_of(stages, 0)), by_address(grid), by_address(ballot)
    share(team, _chunk, chunks, (*event, desks, allowed, (candidates, tallies[:chunks])))
    for chunk in range(chunks):
        for word in range(TALLY_WORDS):
            tallies[chunks, word] += tallies[chunk, word]
