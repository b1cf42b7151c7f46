"""The vote on the device. It lists the reference's cells, in the reference's order.

An array that is symmetric in phi votes 32 cells to a thread, on an image with a bit for each bin. Any other has a
thread for each hit, in the CPU's index. Both quantise with the CPU's function, which subtracts and then multiplies, and
so has nothing that a compiler could fuse.
"""

from typing import Any

import numpy as np

from hitsieve.compiled.instructions import bit_count, lowest_bit, signed
from hitsieve.compiled.jit import jitted
from hitsieve.hough.backends.cuda.counting import FIRED, fits, sum_up, tally
from hitsieve.hough.backends.cuda.records import Arena
from hitsieve.hough.backends.cuda.runtime import atomic_or
from hitsieve.hough.model.array import V_SPAN, HoughArray, code_of
from hitsieve.hough.model.layers import T, U, V
from hitsieve.hough.voting.image import require_image_size
from hitsieve.hough.voting.indexed import attach_hit, index_of

_ALL = 0xFFFFFFFF  # a word holds 32 cells, so that two of them shift as one signed integer


@jitted
def draw(job: Any, thread: int, threads: int) -> None:
    cells, grid, image = job.constants.cells, job.grid, job.vote.image
    for hit in range(thread, len(grid.layer), threads):
        layer, point = grid.layer[hit], grid.points[hit]
        u, v = code_of(cells, layer, U, point[U]), code_of(cells, layer, V, point[V])
        base = job.vote.first_line[layer] + code_of(cells, layer, T, point[T]) * cells.bins[layer, V]
        for line in range(base + max(v - V_SPAN + 1, 0), base + v + 1):
            atomic_or(image[line], u >> 5, 1 << (u & 31))


@jitted
def _merged(job: Any, slice_: int, voter: int, word: int) -> int:
    """Return which of 32 bins in u have a hit within a voter's limits in v and t."""
    cells, image, bits = job.constants.cells, job.vote.image, 0
    layer, low, high = cells.layer[slice_, voter], cells.low[slice_, voter], cells.high[slice_, voter]
    for time in range(low[T], high[T] + 1):
        base = job.vote.first_line[layer] + time * cells.bins[layer, V]
        last = base + high[V] - V_SPAN + 1
        bits |= signed(image[last, word])
        for line in range(base + low[V], last, V_SPAN):
            bits |= signed(image[line, word])
    return bits


@jitted
def _following(word: int, words: int) -> int:
    return word + 1 if word + 1 < words else 0


@jitted
def project(job: Any, thread: int, threads: int) -> None:
    """Fill each voter's line with whether a cell whose u limits start there has a hit."""
    cells, widened = job.constants.cells, job.vote.widened
    words = widened.shape[2]
    for item in range(thread, len(widened) * words, threads):
        slice_, word = item // words, item % words
        for voter in range(cells.voter_count[slice_]):
            width, bits, at = signed(cells.high[slice_, voter, U]), 0, word
            upper = _merged(job, slice_, voter, at)
            for done in range(0, width + 1, 32):
                at = _following(at, words)
                lower, upper = upper, _merged(job, slice_, voter, at)
                window, covered, wanted = lower | upper << 32, 1, min(width + 1 - done, 32)
                while covered < wanted:
                    step = min(covered, wanted - covered)
                    window, covered = window | window >> step, covered + step
                bits |= window
            widened[slice_, voter, word] = bits & _ALL


@jitted
def _voter_bits(job: Any, slice_: int, row: int, voter: int, word: int) -> int:
    line, shift = job.vote.widened[slice_, voter], signed(job.constants.cells.shift[row, voter])
    at = word + (shift >> 5)
    at -= len(line) if at >= len(line) else 0
    return (signed(line[at]) | signed(line[_following(at, len(line))]) << 32) >> (shift & 31) & _ALL


@jitted
def _fired_bits(job: Any, slice_: int, row: int, word: int) -> int:
    cells = job.constants.cells
    misses = cells.voter_count[slice_] - cells.threshold[slice_]
    none = one = two = three = fired = _ALL
    for voter in range(cells.voter_count[slice_]):
        bits = _voter_bits(job, slice_, row, voter, word)
        none, one, two, three = none & bits, none | (one & bits), one | (two & bits), two | (three & bits)
        fired = none if misses == 0 else one if misses == 1 else two if misses == 2 else three
        if not fired:
            break
    return fired


@jitted
def count_fired(job: Any, thread: int, threads: int) -> None:
    first_row, words = job.constants.cells.first_row, job.vote.widened.shape[2]
    for item in range(thread, (len(first_row) - 1) * words, threads):
        slice_, word = item // words, item % words
        for row in range(first_row[slice_], first_row[slice_ + 1]):
            bits = _fired_bits(job, slice_, row, word)
            if bits:
                tally(job.fired_counts, row, bit_count(bits))
                atomic_or(job.vote.busy_words, row, 1 << (word & 31))


@jitted
def place_fired(job: Any, thread: int, threads: int) -> None:
    sum_up(job.fired_counts, thread, threads)
    if thread == 0:
        for count in job.fired_counts.tiles:
            job.ledger.needs[FIRED] += count


@jitted
def list_fired(job: Any, thread: int, threads: int) -> None:
    fired, busy_words = job.fired, job.vote.busy_words
    for row in range(thread, len(busy_words) if fits(job.ledger) else 0, threads):
        busy, slice_, place = signed(busy_words[row]), signed(job.slice_of_row[row]), job.fired_counts.start[row]
        for word in range(job.vote.widened.shape[2] if busy else 0):
            bits = _fired_bits(job, slice_, row, word) if busy >> (word & 31) & 1 else 0
            while bits:
                bit, voters = lowest_bit(bits), 0
                for voter in range(job.constants.cells.voter_count[slice_]):
                    voters |= (_voter_bits(job, slice_, row, voter, word) >> bit & 1) << voter
                fired.row[place], fired.phi_bin[place], fired.voters[place] = row, 32 * word + bit, voters
                bits, place = bits & bits - 1, place + 1


@jitted
def _mark(voters: np.ndarray, cell: int, bits: int) -> None:
    if bits:
        atomic_or(voters, cell, bits)


@jitted
def attach(job: Any, thread: int, threads: int) -> None:
    cells, grid = job.constants.cells, job.grid
    for hit in range(thread, len(grid.layer), threads):
        attach_hit(cells, job.vote.index, grid.layer[hit], grid.points[hit], _mark, job.vote.voters)


@jitted
def count_cells(job: Any, thread: int, threads: int) -> None:
    for cell in range(thread, len(job.vote.voters), threads):
        if bit_count(job.vote.voters[cell]) >= job.constants.cells.threshold[cell]:
            tally(job.fired_counts, cell, 1)


@jitted
def list_cells(job: Any, thread: int, threads: int) -> None:
    fired, start, voters = job.fired, job.fired_counts.start, job.vote.voters
    for cell in range(thread, len(voters) if fits(job.ledger) else 0, threads):
        place = start[cell]
        if start[cell + 1] > place:
            fired.row[place], fired.phi_bin[place], fired.voters[place] = cell, 0, voters[cell]


class Symmetric:
    """`tables` go to the device once, `buffers` are an event's, and `steps` come with the threads that they can use."""

    def __init__(self, cells: HoughArray) -> None:
        self.tables = {"first_line": np.concatenate([[0], (cells.bins[:, V] * cells.bins[:, T]).cumsum()])}
        require_image_size(self.tables["first_line"][-1] * cells.phi_bins // 8)
        self._rows = len(cells.shift)
        self._widened = len(cells.sector), int(cells.voter_count.max()), cells.phi_bins // 32

    def buffers(self, zeroed: Arena, work: Arena) -> dict[str, Any]:
        return {
            "image": zeroed.take(np.uint32, self.tables["first_line"][-1], self._widened[2]),
            "busy_words": zeroed.take(np.uint32, self._rows),  # a bit for each word with a fired cell, modulo 32
            "widened": work.take(np.uint32, *self._widened),
        }

    def steps(self, hits: int, tiles: int) -> list[tuple[Any, int]]:
        words = self._widened[0] * self._widened[2]
        return [(draw, hits), (project, words), (count_fired, words), (place_fired, tiles), (list_fired, self._rows)]


class Indexed:
    def __init__(self, cells: HoughArray) -> None:
        self.tables, self._cells = {"index": index_of(cells)}, len(cells.sector)

    def buffers(self, zeroed: Arena, work: Arena) -> dict[str, Any]:
        return {"voters": zeroed.take(np.uint32, self._cells)}

    def steps(self, hits: int, tiles: int) -> list[tuple[Any, int]]:
        return [(attach, hits), (count_cells, self._cells), (place_fired, tiles), (list_cells, self._cells)]
