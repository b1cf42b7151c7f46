"""From fired cells to fitted candidates.

For each cell, in order, every pair of hits that could start its track is tested as a seed, and a seed is followed, and
fitted again if it moved far. A track fires about ten cells, so a convincing candidate claims its hits, and pairs of
them are not tried again. Claims last for one chunk of the array, which is why threads cannot change the result.
"""

from typing import NamedTuple

import numpy as np

from hitsieve.hough import effort
from hitsieve.hough.calling import called, inlined, signed
from hitsieve.hough.cells import Cells, Fired, interval
from hitsieve.hough.filter import sector_at
from hitsieve.hough.fit import MAX_SLOTS, Fit
from hitsieve.hough.follow import REJECTED, follow, most_hits
from hitsieve.hough.grid import Grid, collect
from hitsieve.hough.lanes import bit_count, lowest_bit
from hitsieve.hough.layers import T, U, V, wrapped
from hitsieve.hough.memory import CANDIDATES, PAIRS, RECENT, SEARCH, SEEDS, THIRD, Memory
from hitsieve.hough.seed_tables import table_for
from hitsieve.hough.seeds import belongs, is_seed, offsets_of
from hitsieve.hough.sizes import within_limits
from hitsieve.hough.stage import Stage
from hitsieve.hough.twins import add_twins

_SEED_PRIOR = 2.0  # a slice's half-widths: the prior about a seed's parameters
_BEYOND_RANGE = 0.1  # of a parameter's trained range: how far outside it a track is still trusted
_SETTLED = 5  # layers that place a track well enough to linearise its final fit
_MAX_THIRDS = 4


class Candidates(NamedTuple):
    score: np.ndarray
    chi2: np.ndarray
    layer_count: np.ndarray
    hit_count: np.ndarray
    hits: np.ndarray  # [candidate, hit] in the grid; first one for each layer
    parameters: np.ndarray
    errors: np.ndarray

    @classmethod
    def empty(cls, capacity: int, fit: Fit) -> "Candidates":
        hits = np.empty((capacity, most_hits(fit)), np.uint32)
        parameters, errors = np.empty((2, capacity, len(fit.splits)))
        score, chi2 = np.empty((2, capacity))
        return cls(score, chi2, np.empty(capacity, np.int64), np.empty(capacity, np.int64), hits, parameters, errors)


@called
def grow(stage: Stage, grid: Grid, slice_: int, hits: tuple, memory: Memory, candidates: Candidates, row: int) -> bool:
    """Follow the seed last tested. Write its track at `row`, and return True, if it could pass.

    Where two hits are too few to fix the parameters, each hit that confirmed them first is tried as a third.
    """
    track, best = memory.track, stage.cuts.min_odds - np.log(len(grid.points))
    thirds = min(memory.sizes[THIRD], _MAX_THIRDS) if len(stage.fit.splits) > 2 * stage.fit.dimensions else 0
    grew = False
    for third in range(max(thirds, 1)):
        track.hits[0], track.hits[1], track.hits[2] = hits[0], hits[1], memory.found[THIRD, third]
        track.alone[0] = track.alone[1] = track.alone[2] = False
        if _fit(stage, grid, slice_, 3 if thirds else 2, best, memory, candidates, row):
            grew, best = True, candidates.score[row]
    return grew


@inlined
def _fit(
    stage: Stage, grid: Grid, slice_: int, size: int, least: float, memory: Memory, candidates: Candidates, row: int
) -> bool:
    """Follow a track from its first `size` hits, and refit it if need be. Write it if it scores more than `least`."""
    layers, fit, cells, cuts = stage.layers, stage.fit, stage.cells, stage.cuts
    track, state, found, count = memory.track, memory.state, memory.found[SEARCH], len(fit.splits)
    sector = signed(cells.sector[slice_])
    for parameter in range(count):
        track.parameters[parameter] = memory.seeding.predicted[0, parameter]
        track.prior[parameter] = _SEED_PRIOR * cells.half_width[sector, parameter]
    if grid.periodic:
        track.parameters[0] = wrapped(track.parameters[0])
    score, chi2 = REJECTED, 0.0
    for refit in range(2):
        nearest = sector_at(fit, track.parameters)
        sector = nearest if fit.slot_count[nearest] else sector
        score, size, chi2 = follow(stage, grid, sector, (size, MAX_SLOTS if refit else _SETTLED), state, track, found)
        if size < cuts.min_layers or not (score > least or (size == _SETTLED and not refit)):
            return False
        final = refit or size > _SETTLED
        for parameter in range(count):
            low, high = fit.edges[parameter, 0], fit.edges[parameter, fit.splits[parameter]]
            track.prior[parameter] = high - low
            outside = max(low - track.parameters[parameter], track.parameters[parameter] - high)
            if final and fit.splits[parameter] > 1 and outside > _BEYOND_RANGE * (high - low):
                return False
        if final:
            break
    candidates.score[row], candidates.chi2[row], candidates.layer_count[row] = score, chi2, size
    for parameter in range(count):
        candidates.parameters[row, parameter] = track.parameters[parameter]
        candidates.errors[row, parameter] = np.sqrt(max(state.variance[parameter], 1e-24))
    candidates.hit_count[row] = add_twins(layers, fit, grid, sector, size, state, track, found)
    for index in range(candidates.hit_count[row]):
        candidates.hits[row, index] = track.hits[index]
    return True


@called
def try_pair(
    stage: Stage, grid: Grid, slice_: int, pair: tuple, hits: tuple, absent: int, memory: Memory, candidates: Candidates
) -> None:
    """Add the track that two hits start, if they do, unless they are claimed or were followed just before.

    Past the end of `candidates` it only counts.
    """
    tally, claimed, (first, second) = memory.tally, memory.claimed, hits
    both, place = signed(first) << 32 | signed(second), signed(first) % RECENT
    if claimed[first] or claimed[second] or memory.followed[place] == both:
        return
    if not is_seed(stage, grid, slice_, pair, hits, absent, memory):
        return
    tally[SEEDS] += 1
    memory.followed[place], row = both, min(tally[CANDIDATES], len(candidates.score) - 1)
    if grow(stage, grid, slice_, hits, memory, candidates, row):
        tally[CANDIDATES] += 1
        if candidates.score[row] > stage.cuts.min_odds + stage.cuts.convincing:
            for hit in candidates.hits[row, : candidates.hit_count[row]]:
                claimed[hit] = True


@inlined
def _try_pairs(
    stage: Stage, grid: Grid, slice_: int, pair: tuple, absent: int, memory: Memory, candidates: Candidates
) -> bool:
    """Try the hits of two voters against each other. Return False if it ran out of budget."""
    cells, tally, budget = stage.cells, memory.tally, memory.track.budget
    head = table_for(stage, slice_, pair, memory.state, memory.seeding)[1]
    firsts, seconds = memory.found[pair[0], : memory.sizes[pair[0]]], memory.found[pair[1], : memory.sizes[pair[1]]]
    tally[PAIRS] += len(firsts) * len(seconds)
    budget[0] -= effort.PAIR * len(firsts) * len(seconds)
    if budget[0] < 0:
        return False
    for first in firsts:
        offsets = offsets_of(grid, head, 0, first)
        for second in seconds:
            if belongs(grid, cells, head, offsets, offsets_of(grid, head, 1, second)):
                if budget[0] < 0:
                    return False
                try_pair(stage, grid, slice_, pair, (first, second), absent, memory, candidates)
    return True


@inlined
def _hits_in_cells(
    grid: Grid, cells: Cells, slice_: int, voter: int, shifts: tuple, found: np.ndarray, budget: np.ndarray
) -> int:
    """Collect a voter's hits in a run of cells, whose u limits lie `shifts[0]` to `shifts[1]` beyond the slice's."""
    (u, u_reach), (v, v_reach) = interval(cells, slice_, voter, U), interval(cells, slice_, voter, V)
    t, t_reach = interval(cells, slice_, voter, T)
    half_bin = np.pi / cells.turns
    u, u_reach = u + (shifts[0] + shifts[1]) * half_bin, u_reach + (shifts[1] - shifts[0]) * half_bin
    centre = wrapped(u) if grid.periodic else u, v, t
    return collect(grid, signed(cells.layer[slice_, voter]), centre, (u_reach, v_reach, t_reach), found, budget)


@inlined
def _gather(stage: Stage, grid: Grid, slice_: int, voter: int, shifts: tuple, memory: Memory) -> None:
    """List a voter's unclaimed hits of the right size."""
    found, claimed, size = memory.found[voter], memory.claimed, 0
    count = _hits_in_cells(grid, stage.cells, slice_, voter, shifts, found, memory.track.budget)
    for index in range(count):
        hit = found[size] = found[index]
        size += within_limits(grid, stage.size_limits, slice_, voter, hit) & (not claimed[hit])
    memory.sizes[voter] = size


@called
def sieve(stage: Stage, grid: Grid, fired: Fired, slice_: int, memory: Memory, candidates: Candidates) -> bool:
    """Work through fired cells, which start at or after `slice_`. Return False if it had to stop."""
    cells, rows, turns, count, index = stage.cells, fired.row, fired.turn, len(fired.row), 0
    budget = memory.track.budget
    budget[0] -= effort.FIRED_CELL * count
    while index < count and budget[0] >= 0:
        row, start, present, run = rows[index], turns[index], 0, 0
        while cells.first_row[slice_ + 1] <= row:
            slice_ += 1
        longest = 2 * cells.high[slice_, 0, U] + 1  # a run of neighbouring cells mostly holds the same hits
        while index < count and run <= longest and rows[index] == row and turns[index] == start + run:
            present, index, run = present | fired.voters[index], index + 1, run + 1
        voters = cells.voter_count[slice_]
        misses, empty, gathered = voters - cells.threshold[slice_], ~present & ((1 << voters) - 1), 0
        for later in range(1, min(misses + 2, voters)):
            for earlier in range(later):
                members = 1 << earlier | 1 << later
                absent = empty | ((1 << later) - 1) & ~members
                if empty & members or bit_count(absent) > misses:
                    continue
                needed = members & ~gathered
                while needed:
                    voter = lowest_bit(needed)
                    shift = cells.shift[row, voter] + start
                    _gather(stage, grid, slice_, voter, (shift, shift + run - 1), memory)
                    needed, gathered = needed & needed - 1, gathered | 1 << voter
                    if memory.sizes[voter] == 0:
                        empty, needed = empty | 1 << voter, 0
                if not empty & members and not _try_pairs(
                    stage, grid, slice_, (earlier, later), absent, memory, candidates
                ):
                    return False
    return budget[0] >= 0
