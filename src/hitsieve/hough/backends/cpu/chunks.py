"""The kernel that votes on a pass's chunks and scans them, each by whichever thread is free."""

from typing import NamedTuple

import numpy as np

from hitsieve.compiled.instructions import ticks
from hitsieve.compiled.jit import jitted, kernel
from hitsieve.compiled.structs import Pinned, by_address
from hitsieve.compiled.threads import ThreadPool, parallel_for
from hitsieve.hough.backends.cpu.prefetching import Fetched, fetch_next, forget
from hitsieve.hough.effort import BUDGET
from hitsieve.hough.finding.growing import try_pair
from hitsieve.hough.finding.scan import scan_cells
from hitsieve.hough.finding.seed_tables import Tables, table_for
from hitsieve.hough.finding.workspace import CANDIDATES, COUNTS, Candidates, Workspace
from hitsieve.hough.hits.grid import Grid
from hitsieve.hough.model.array import Fired, HoughArray, fired_between
from hitsieve.hough.model.constants import PassConstants
from hitsieve.hough.voting.image import ImageLayout
from hitsieve.hough.voting.methods import VoteInput
from hitsieve.hough.voting.symmetric import Lines, vote

# A chunk's counts go on after a workspace's, with times in ticks. They fill two cache lines.
FIRED, VOTING, WORKING, SPENT = range(COUNTS, COUNTS + 4)
COUNT_WORDS = 16


class ThreadMemory(NamedTuple):
    """No hit is claimed between chunks."""

    work: Workspace
    lines: Lines
    fetched: Fetched

    @classmethod
    def sized_for(cls, constants: PassConstants, layout: ImageLayout, tables: Tables, hits: int) -> "ThreadMemory":
        work = Workspace.sized_for(constants.track_model, tables, hits)
        return cls(work, Lines.sized_for(constants.cells, layout), Fetched.sized_for(constants.track_model))


class ChunkResults(NamedTuple):
    candidates: Candidates  # with equal room for each chunk
    counts: np.ndarray  # [chunk, COUNT_WORDS]
    allowed: int  # the effort after which no chunk goes on


@jitted
def _cells_before(fired: Fired, row: int) -> int:
    low, high = 0, len(fired.row)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if fired.row[middle] < row else (low, middle)
    return low


@jitted
def _fired_from(cells: HoughArray, vote_input: VoteInput, first: int, stop: int, lines: Lines) -> tuple[Fired, int]:
    """Return the fired cells of the slices from `first` on, as far as there is room, and the slice to go on from."""
    if len(vote_input.image):
        count, resume = vote(cells, vote_input.layout, vote_input.image, (first, stop), lines)
        return fired_between(lines.fired, 0, count), resume
    fired, rows = vote_input.fired, cells.first_row
    return fired_between(fired, _cells_before(fired, rows[first]), _cells_before(fired, rows[stop])), stop


@jitted
def _scan(
    constants: PassConstants, grid: Grid, fired: Fired, slice_: int, memory: ThreadMemory, into: Candidates
) -> None:
    """Scan a few cells at a time, while the next few are fetched."""
    first = stop = 0
    last = slice_
    forget(memory.fetched)
    while first < len(fired.row) and memory.work.usage[BUDGET] >= 0:
        further, furthest = fetch_next(constants, grid, fired, stop, last, memory.work, memory.fetched)
        scan_cells(constants, grid, fired_between(fired, first, stop), slice_, memory.work, (table_for, try_pair, into))
        first, stop, slice_, last = stop, further, last, furthest


@jitted
def _rows(candidates: Candidates, first: int, stop: int) -> Candidates:
    rows = slice(first, stop)
    return Candidates(
        candidates.score[rows], candidates.chi2[rows], candidates.pattern[rows], candidates.layer_count[rows],
        candidates.hit_count[rows], candidates.contested[rows], candidates.hits[rows], candidates.parameters[rows],
    )  # fmt: skip


@jitted
def _reset(work: Workspace, candidates: Candidates, counts: np.ndarray) -> None:
    """Move a chunk's counts out of the workspace, and undo its claims."""
    if work.counts[CANDIDATES] < len(candidates.score):
        for row in range(work.counts[CANDIDATES]):
            for hit in candidates.hits[row, : candidates.hit_count[row]]:
                work.claimed[hit] = False
    else:
        work.claimed[:] = False
    for what in range(COUNTS):
        counts[what], work.counts[what] = work.counts[what], 0
    work.followed[:] = 0


@jitted(inline=False)
def run_chunk(
    chunk: int,
    thread: int,
    constants: PassConstants,
    grid: Grid,
    vote_input: VoteInput,
    memories: Pinned[ThreadMemory],
    results: ChunkResults,
) -> None:
    memory, counts, allowed = by_address(memories[thread]), results.counts[chunk], results.allowed
    for other in range(len(results.counts)):
        allowed -= results.counts[other, SPENT]
    room, usage, began = len(results.candidates.score) // len(results.counts), memory.work.usage, ticks()
    own, usage[BUDGET] = by_address(_rows(results.candidates, chunk * room, (chunk + 1) * room)), allowed
    first, stop = constants.cells.chunks[chunk], constants.cells.chunks[chunk + 1]
    while first < stop and usage[BUDGET] >= 0:
        counts[VOTING] -= ticks()
        fired, resume = _fired_from(constants.cells, vote_input, first, stop, memory.lines)
        counts[VOTING] += ticks()
        counts[FIRED] += len(fired.row)
        _scan(constants, grid, fired, first, memory, own)
        first = resume
    _reset(memory.work, own, counts)
    counts[SPENT], counts[WORKING] = allowed - usage[BUDGET], ticks() - began


@kernel
def find_candidates(
    threads: ThreadPool,
    constants: Pinned[PassConstants],
    grid: Grid,
    vote_input: VoteInput,
    memories: Pinned[ThreadMemory],
    results: ChunkResults,
) -> None:
    """Fill `results`. There is one set of constants, and memory for each thread."""
    event = by_address(constants[0]), by_address(grid), by_address(vote_input)
    parallel_for(threads, run_chunk, len(results.counts), (*event, memories, by_address(results)))
