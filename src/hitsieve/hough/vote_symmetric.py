"""The vote of an array that is symmetric in phi, 512 cells at a time.

For a slice, the image's lines within a voter's limits are ORed and widened by its u interval. A row then reads each
voter's line at its own shift, and folds it into masks for "no voter missing", "at most one", and so on. The cost is
linear in hits, plus a constant.
"""

import numpy as np

from hitsieve.hough.calling import entry, inlined, signed
from hitsieve.hough.cells import MAX_U_SPAN, MAX_VOTERS, Cells, Fired
from hitsieve.hough.grid import Grid
from hitsieve.hough.image import Layout, aligned, any_of, draw, layout_of, widen
from hitsieve.hough.lanes import BYTES, any_bits, bit_plane, load, lowest_bit, spread, store
from hitsieve.hough.layers import T, U, V
from hitsieve.support.team import ALONE, Shelf, Team


@inlined
def _project(cells: Cells, layout: Layout, image: np.ndarray, slice_: int, lines: np.ndarray) -> None:
    """Fill each voter's line with whether a cell whose u limits start there has a hit."""
    for voter in range(cells.voter_count[slice_]):
        layer, low, high = cells.layer[slice_, voter], cells.low[slice_, voter], cells.high[slice_, voter]
        pitch, size = layout.pitch[layer], signed(layout.size[slice_, voter])
        width, height = layout.drawn[layer, U], layout.drawn[layer, V]
        to, beside, fresh = voter * lines.shape[1], min(high[U] + 1 - width, width), True
        for time in range(low[T] - layout.times[layer, 0], high[T] + 1 - layout.times[layer, 0]):
            base = layout.start[layer] + time * cells.bins[layer, V] * pitch + layout.first[slice_, voter]
            line, last = base + low[V] * pitch, base + (high[V] + 1 - height) * pitch
            while line <= last:
                following = min(line + height * pitch, last)
                starts = line, line + beside, following, following + beside
                if fresh:
                    for byte in range(0, size, BYTES):
                        store(lines, to + byte, any_of(image, starts, byte))
                else:
                    for byte in range(0, size, BYTES):
                        store(lines, to + byte, any_of(image, starts, byte) | load(lines, to + byte))
                line, fresh = last + 1 if following == last else min(following + height * pitch, last), False
    for voter in range(cells.voter_count[slice_]):
        covered, wanted = 2 * layout.drawn[cells.layer[slice_, voter], U], cells.high[slice_, voter, U] + 1
        widen(lines, voter * lines.shape[1], layout.size[slice_, voter], 1, covered, wanted)


@inlined
def _fold(lines: np.ndarray, starts: tuple, misses: int, folded: np.ndarray) -> int:
    """Write which of a row's cells have at most `misses` voters without a hit. Return the planes that have any."""
    anywhere = spread(0)
    for byte in range(0, len(folded), BYTES):
        none = one = two = three = spread(-1)
        for voter in range(MAX_VOTERS):
            bits = load(lines, starts[voter] + byte)
            none, one, two, three = none & bits, none | (one & bits), one | (two & bits), two | (three & bits)
        bits = none if misses == 0 else one if misses == 1 else two if misses == 2 else three
        store(folded, byte, bits)
        anywhere = anywhere | bits
    return any_bits(anywhere)


@inlined
def _fold_row(lines: np.ndarray, shift: np.ndarray, misses: int, folded: np.ndarray) -> int:
    """Each number of misses gets a loop of its own, with only the masks that it needs."""
    step = lines.shape[1]
    starts = (
        signed(shift[0]), step + shift[1], 2 * step + shift[2], 3 * step + shift[3],
        4 * step + shift[4], 5 * step + shift[5], 6 * step + shift[6], 7 * step + shift[7],
    )  # fmt: skip
    if misses == 0:
        return _fold(lines, starts, 0, folded)
    if misses == 1:
        return _fold(lines, starts, 1, folded)
    return _fold(lines, starts, misses, folded)


@inlined
def _list(
    layout: Layout, row: int, lines: np.ndarray, folded: np.ndarray, busy: tuple, fired: Fired, count: int
) -> int:
    """Append a row's fired cells in the order of their turns. `busy` has bits for the planes and blocks with any."""
    eighth, pivot, shift = len(folded), layout.pivot[row], layout.shift[row]
    for lap in range(2):
        planes = busy[0]
        while planes:
            bit, planes, blocks = lowest_bit(planes), planes & planes - 1, busy[1]
            while blocks:
                start, blocks = lowest_bit(blocks) * BYTES, blocks & blocks - 1
                turn, cells = bit * eighth + start - pivot, bit_plane(load(folded, start), bit)
                before = -1 if turn <= -BYTES else (1 << max(-turn, 0)) - 1
                cells &= before if lap else ~before
                while cells:
                    place, cells, voters = lowest_bit(cells), cells & cells - 1, 0
                    for voter in range(MAX_VOTERS):
                        voters |= (lines[voter, shift[voter] + start + place] >> bit & 1) << voter
                    fired.row[count], fired.turn[count] = row, turn + place + lap * 8 * eighth
                    fired.voters[count], count = voters & busy[2], count + 1
    return count


@entry
def _vote(
    cells: Cells, layout: Layout, image: np.ndarray, slices: tuple, fired: Fired, lines: np.ndarray, folded: np.ndarray
) -> tuple[int, int]:
    count, written = 0, MAX_VOTERS
    for slice_ in range(slices[0], slices[1]):
        first_row, stop_row = cells.first_row[slice_], cells.first_row[slice_ + 1]
        if count + (stop_row - first_row) * cells.turns > len(fired.row):
            return count, slice_
        voters, misses = cells.voter_count[slice_], cells.voter_count[slice_] - cells.threshold[slice_]
        for byte in range(voters * lines.shape[1], written * lines.shape[1], BYTES):
            store(lines, byte, spread(-1))
        written = voters
        _project(cells, layout, image, slice_, lines)
        for row in range(first_row, stop_row):
            planes = _fold_row(lines, layout.shift[row], misses, folded)
            if planes:
                blocks = 0
                for block in range(len(folded) // BYTES):
                    blocks |= (any_bits(load(folded, block * BYTES)) != 0) << block
                count = _list(layout, row, lines, folded, (planes, blocks, (1 << voters) - 1), fired, count)
    return count, slices[1]


class SymmetricVote:
    """Built once for an array, prepared once for each event; the result votes on any range of slices."""

    def __init__(self, cells: Cells) -> None:
        self.cells, self.layout = cells, layout_of(cells)
        longest = -(-(int(self.layout.size.max()) + MAX_U_SPAN) // BYTES) * BYTES + BYTES
        self._scratch = Shelf(lambda: (aligned(MAX_VOTERS, longest), aligned(cells.turns // 8)))

    def prepare(self, grid: Grid, team: Team = ALONE) -> np.ndarray:
        return draw(self.cells, self.layout, grid, team)

    def vote(self, image: np.ndarray, first: int, stop: int, fired: Fired) -> tuple[int, int]:
        """Fill `fired` from whole slices while there is room. Return its length, and the slice to go on from."""
        with self._scratch.lent() as scratch:
            return _vote(self.cells, self.layout, image, (first, stop), fired, *scratch)
