"""The vote on the device. It lists the reference's cells, in the reference's order.

An array that is symmetric in phi votes on an image with a bit for each bin: a team takes a slice, and each lane 32
cells at a time. Any other has a thread for each hit, in the CPU's index. Both quantise with the CPU's function, which
subtracts and then multiplies, and so has nothing that a compiler could fuse.
"""

from typing import Any

import numpy as np

from hitsieve.compiled.instructions import bit_count, lowest_bit, signed
from hitsieve.compiled.jit import jitted
from hitsieve.compiled.rows import any_order
from hitsieve.hough.backends.cuda.counting import FIRED, count_of, fits, tally
from hitsieve.hough.backends.cuda.job import Arenas, Step
from hitsieve.hough.backends.cuda.records import Arena, Record
from hitsieve.hough.backends.cuda.runtime.teams import atomic_add, atomic_or, lane, lanes, lanes_with, meet, running_sum
from hitsieve.hough.model.array import MAX_VOTERS, V_SPAN, HoughArray, code_of
from hitsieve.hough.model.dead_regions import DeadRegions, stand_ins
from hitsieve.hough.model.layers import T, U, V
from hitsieve.hough.voting.image import require_image_size
from hitsieve.hough.voting.indexed import attach_hit
from hitsieve.hough.voting.methods import Vote

SLICE, RANK, ROW, PHI_BIN, VOTERS, CELL_COLUMNS = range(6)  # of a fired cell that has no place yet. RANK: in the slice
_ALL = 0xFFFFFFFF  # a word holds 32 cells, so that two of them shift as one signed integer


@jitted
def _note_fired(job: Any, cell: tuple) -> None:
    index = atomic_add(job.ledger.needs, FIRED, 1)
    if index < len(job.unplaced):
        own = job.unplaced[index]
        own[SLICE], own[RANK], own[ROW], own[PHI_BIN], own[VOTERS] = cell


@jitted
def place_fired(job: Any, worker: int, workers: int) -> None:
    fired = job.fired
    for index in range(worker, count_of(job.ledger, FIRED), workers):
        cell = job.unplaced[index]
        place = signed(job.fired_counts.start[cell[SLICE]]) + cell[RANK]
        fired.row[place], fired.phi_bin[place], fired.voters[place] = cell[ROW], cell[PHI_BIN], cell[VOTERS]
        job.slice_of_fired[place] = cell[SLICE]


@jitted
def _draw_hits(job: Any, hits: Any, worker: int, workers: int) -> None:
    cells, image = job.constants.cells, job.vote.image
    for hit in range(worker, len(hits.layer), workers):
        layer, point = hits.layer[hit], hits.points[hit]
        u, v = code_of(cells, layer, U, point[U]), code_of(cells, layer, V, point[V])
        base = job.vote.first_line[layer] + code_of(cells, layer, T, point[T]) * cells.bins[layer, V]
        for line in range(base + max(v - V_SPAN + 1, 0), base + v + 1):
            atomic_or(image[line], u >> 5, 1 << (u & 31))


@jitted
def draw(job: Any, worker: int, workers: int) -> None:
    if fits(job.ledger):
        _draw_hits(job, job.grid, worker, workers)
        _draw_hits(job, job.vote.stand_ins, worker, workers)


@jitted
def _merge(job: Any, slice_: int, voter: int, into: np.ndarray) -> None:
    """Mark the bins in u that have a hit within a voter's limits in v and t."""
    cells, image, layer = job.constants.cells, job.vote.image, job.constants.cells.layer[slice_, voter]
    low, high, step = cells.low[slice_, voter], cells.high[slice_, voter], cells.bins[layer, V]
    first, span = job.vote.first_line[layer] + low[T] * step + low[V], high[V] - low[V] - V_SPAN + 1
    stop = first + (high[T] - low[T]) * step + 1
    for word in any_order(image.shape[1]):
        bits = 0
        for base in range(first, stop, step):
            bits |= signed(image[base + span, word]) | signed(image[base, word])
            for line in range(base + V_SPAN, base + span, V_SPAN):
                bits |= signed(image[line, word])
        into[word] = bits


@jitted
def _widen(merged: np.ndarray, width: int, into: np.ndarray) -> None:
    """Mark the bins from which the next `width` have a hit. The line ends with its first word again."""
    for word in any_order(len(merged)):
        bits, at = 0, word
        for done in range(0, width, 32):
            window, at = signed(merged[at]), min(at + 1 & _ALL, at + 1 - len(merged) & _ALL)
            window, covered, wanted = window | signed(merged[at]) << 32, 1, min(width - done, 32)
            while np.int32(2 * covered) < np.int32(wanted):
                window, covered = window | window >> covered, 2 * covered
            bits |= window | window >> wanted - covered
        into[word] = bits & _ALL
    into[len(merged)] = into[0]


@jitted
def _voter_bits(job: Any, row: int, voter: int, word: int) -> int:
    lines, shift, words = job.vote.widened, signed(job.constants.cells.shift[row, voter]), len(job.vote.merged)
    at = word + (shift >> 5)
    at = min(at & _ALL, at - words & _ALL)  # modulo the words
    return (signed(lines[voter, at]) | signed(lines[voter, at + 1]) << 32) >> (shift & 31) & _ALL


@jitted
def _fired_bits(job: Any, row: int, word: int, voters: int, misses: int) -> int:
    none = one = two = three = _ALL
    for voter in range(voters):
        bits = _voter_bits(job, row, voter, word)
        none, one, two, three = none & bits, none | (one & bits), one | (two & bits), two | (three & bits)
    return none if misses == 0 else one if misses == 1 else two if misses == 2 else three


@jitted
def _list_word(job: Any, slice_: int, row: int, word: int, bits: int, rank: int) -> None:
    while bits:
        bit, voters = lowest_bit(bits), 0
        for voter in range(job.constants.cells.voter_count[slice_]):
            voters |= (_voter_bits(job, row, voter, word) >> bit & 1) << voter
        _note_fired(job, (slice_, rank, row, 32 * word + bit, voters))
        bits, rank = bits & bits - 1, rank + 1


@jitted
def vote_slices(job: Any, team: int, teams: int) -> None:
    cells, merged = job.constants.cells, job.vote.merged
    for slice_ in range(team, len(cells.sector), teams):
        voters, total = signed(cells.voter_count[slice_]), 0
        for voter in range(voters):
            _merge(job, slice_, voter, merged)
            _widen(merged, cells.high[slice_, voter, U] + 1, job.vote.widened[voter])
        misses = voters - cells.threshold[slice_]
        for row in range(cells.first_row[slice_], cells.first_row[slice_ + 1]):
            for done in range(0, len(merged), lanes()):
                word = done + lane()
                bits = _fired_bits(job, row, min(word, len(merged) - 1), voters, misses) * (word < len(merged))
                if lanes_with(bits != 0):
                    before, count = running_sum(bit_count(bits))
                    _list_word(job, slice_, row, word, bits, total + before)
                    total += count
                    meet()
        if total and lane() == 0:
            tally(job.fired_counts, slice_, total)
        meet()


@jitted
def _mark(voters: np.ndarray, cell: int, bits: int) -> None:
    if bits:
        atomic_or(voters, cell, bits)


@jitted
def attach(job: Any, worker: int, workers: int) -> None:
    cells, grid = job.constants.cells, job.grid
    for hit in range(worker, len(grid.layer) if fits(job.ledger) else 0, workers):
        attach_hit(cells, job.vote.index, grid.layer[hit], grid.points[hit], _mark, job.vote.voters)


@jitted
def vote_cells(job: Any, worker: int, workers: int) -> None:
    for cell in range(worker, len(job.vote.voters), workers):
        voters = signed(job.vote.voters[cell]) | job.vote.index.blank[cell]
        if bit_count(voters) >= job.constants.cells.threshold[cell]:
            _note_fired(job, (cell, tally(job.fired_counts, cell, 1), cell, 0, voters))


class Symmetric:
    """`tables` go to the device once, and `lay_out` gives a job's arrays and steps."""

    def __init__(self, cells: HoughArray, dead: DeadRegions) -> None:
        first_line = np.concatenate([[0], (cells.bins[:, V] * cells.bins[:, T]).cumsum()])
        require_image_size(first_line[-1] * cells.phi_bins // 8)
        self.tables, self._slices = {"first_line": first_line, "stand_ins": stand_ins(dead, cells)}, len(cells.sector)
        self._lines, self._words = first_line[-1], cells.phi_bins // 32

    def lay_out(self, arenas: Arenas, hits: int) -> tuple[Record, list[Step]]:
        own = Arena(own=True)
        record = {
            "image": arenas.zeroed.take(np.uint32, self._lines, self._words),
            "merged": own.take(np.uint32, self._words),
            "widened": own.take(np.uint32, MAX_VOTERS, self._words + 1),
        }
        return record, [Step(draw, hits), Step(vote_slices, self._slices, team=True, own_bytes=own.used, on_chip=True)]


class Indexed:
    def __init__(self, cells: HoughArray, dead: DeadRegions) -> None:
        self.tables, self._cells = {"index": Vote(cells, dead=dead).index}, len(cells.sector)

    def lay_out(self, arenas: Arenas, hits: int) -> tuple[Record, list[Step]]:
        return {"voters": arenas.zeroed.take(np.uint32, self._cells)}, [
            Step(attach, hits),
            Step(vote_cells, self._cells),
        ]
