"""A whole pass on many small events in one call. Each is found just as it is alone."""

from typing import NamedTuple

import numpy as np

from hitsieve.compiled.instructions import bit_count
from hitsieve.compiled.jit import jitted, kernel
from hitsieve.compiled.structs import Pinned, by_address
from hitsieve.compiled.threads import ThreadPool
from hitsieve.hough.ambiguity import choose
from hitsieve.hough.backends.cpu.chunks import COUNT_WORDS, SPENT, ChunkResults, ThreadMemory, run_chunk
from hitsieve.hough.finding.workspace import CANDIDATES, Candidates
from hitsieve.hough.hits.grid import Grid
from hitsieve.hough.hits.local import LocalHits
from hitsieve.hough.hits.sorting import SortMemory, sort_hits
from hitsieve.hough.model.array import Fired, HoughArray, fired_between
from hitsieve.hough.model.constants import PassConstants
from hitsieve.hough.voting.image import draw_into
from hitsieve.hough.voting.indexed import Index, attach_hits
from hitsieve.hough.voting.methods import VoteInput


class EventMemory(NamedTuple):
    """For the largest event."""

    grid: Grid
    sorting: SortMemory
    counts: np.ndarray  # [1, layer]
    voters: np.ndarray  # [cell], padded to whole words; for an array with no symmetry
    words: np.ndarray  # the same, eight at a time
    blank: np.ndarray  # what those are between events
    vote: VoteInput  # with room for an image, or else for every cell to fire
    results: ChunkResults
    order: np.ndarray
    chosen: np.ndarray
    taken: np.ndarray


class BlockResults(NamedTuple):
    tracks: Candidates  # of which `hit_count`, `hits` and `parameters` are filled. Hits are rows of the block
    tracks_per_event: np.ndarray
    counts: np.ndarray  # [event, COUNT_WORDS]


@jitted
def _event(local: LocalHits, first: int, stop: int, counts: np.ndarray) -> tuple[LocalHits, int]:
    """Also return the number of its hits that are in use."""
    counts[:], used = 0, 0
    for layer in local.layer[first:stop]:
        if layer >= 0:
            counts[0, layer], used = counts[0, layer] + 1, used + 1
    rows = slice(first, stop)
    return LocalHits(
        local.points[rows], local.layer[rows], local.hit_id[rows], local.cluster_sizes, counts, local.strays
    ), used


@jitted
def _shortened(grid: Grid, hits: int) -> Grid:
    return Grid(
        grid.periodic, grid.points, grid.layer[:hits], grid.row[:hits], grid.cluster_sizes, grid.box_start,
        grid.first_box, grid.shape, grid.origin, grid.scale, grid.time_density, grid.size_share,
    )  # fmt: skip


@jitted
def _fired(cells: HoughArray, memory: EventMemory) -> Fired:
    fired, voters, words, count = memory.vote.fired, memory.voters, memory.words, 0
    for word in range(len(words)):
        if words[word] & words[word] - 1:  # two bits at least
            for cell in range(8 * word, min(8 * word + 8, len(cells.threshold))):
                fired.row[count], fired.voters[count] = cell, voters[cell]
                count += bit_count(voters[cell]) >= cells.threshold[cell]
        words[word] = memory.blank[word]
    return fired_between(fired, 0, count)


@jitted
def _best_first(results: ChunkResults, order: np.ndarray) -> int:
    """Return the number of candidates, or -1 if they did not fit."""
    score, count = results.candidates.score, 0
    room = len(score) // len(results.counts)
    for chunk in range(len(results.counts)):
        if results.counts[chunk, CANDIDATES] >= room:
            return -1
        for row in range(chunk * room, chunk * room + results.counts[chunk, CANDIDATES]):
            place, count = count, count + 1
            while place and score[order[place - 1]] < score[row]:
                order[place], place = order[place - 1], place - 1
            order[place] = row
    return count


@jitted
def _copy(source: Candidates, row: int, grid: Grid, first: int, target: Candidates, track: int) -> None:
    target.hit_count[track] = source.hit_count[row]
    for place in range(source.hit_count[row]):
        target.hits[track, place] = first + grid.row[source.hits[row, place]]
    for parameter in range(source.parameters.shape[1]):
        target.parameters[track, parameter] = source.parameters[row, parameter]


@kernel
def find_in_events(
    serial: ThreadPool,
    pinned: Pinned[PassConstants],
    index: Index,
    block: tuple[LocalHits, np.ndarray],
    memory: EventMemory,
    memories: Pinned[ThreadMemory],
    out: BlockResults,
) -> int:
    """`block` is the hits and each event's offset. Return the number of tracks, or -1 if an event is not so simple."""
    (local, offsets), constants, results, total = block, by_address(pinned[0]), memory.results, 0
    layout = by_address(memory.vote.layout)
    for event in range(len(offsets) - 1):
        own, used = _event(local, offsets[event], offsets[event + 1], memory.counts)
        grid = _shortened(memory.grid, used)
        if sort_hits(serial, pinned[0].layers, own, grid, memory.sorting) >= 0:
            return -1
        if len(memory.vote.image):
            draw_into(serial, constants.cells, layout, by_address(grid), memory.vote.image)
        else:
            out.counts[event, SPENT] = attach_hits(constants.cells, index, grid, memory.voters, results.allowed)
        vote = by_address(VoteInput(memory.vote.layout, memory.vote.image, _fired(constants.cells, memory), 0))
        results.counts[:] = 0
        for chunk in range(len(results.counts)):
            run_chunk(chunk, 0, constants, by_address(grid), vote, memories, by_address(results))
            for what in range(COUNT_WORDS):
                out.counts[event, what] += results.counts[chunk, what]
        candidates, memory.taken[:used] = _best_first(results, memory.order), False
        if candidates < 0 or out.counts[event, SPENT] > results.allowed or total + candidates > len(out.tracks.score):
            return -1
        count = choose(
            results.candidates, memory.order[:candidates], constants.cuts.min_odds, memory.taken, memory.chosen
        )
        for row in memory.chosen[:count]:
            _copy(results.candidates, row, grid, offsets[event], out.tracks, total)
            total += 1
        out.tracks_per_event[event] = count
    return total
