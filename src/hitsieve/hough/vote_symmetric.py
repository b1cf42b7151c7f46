"""The vote of an array that is symmetric in phi, 512 cells at a time.

Each hit sets bits in an image of its layer, which has a line for every bin of (t, v). A line is the circle of u folded
in eight: bit b of byte k stands for the bin k + b * turns / 8. So a shift in u is a step in memory, and a line runs on
past its eighth for as far as the layer's voters shift it.

For a slice, the lines within a voter's limits are ORed and widened by its u interval. A row then reads each voter's
line at its own shift, and folds it into masks for "no voter missing", "at most one", and so on. The cost is linear in
hits, plus a constant.
"""

from math import prod
from typing import Any, NamedTuple

import numpy as np

from hitsieve.hough.calling import entry, inlined, signed
from hitsieve.hough.cells import MAX_U_SPAN, MAX_VOTERS, Cells, Fired, bin_of, slice_of
from hitsieve.hough.grid import Grid
from hitsieve.hough.lanes import BYTES, any_bits, bit_plane, load, lowest_bit, or_word, spread, store
from hitsieve.hough.layers import T, U, V
from hitsieve.support.team import ALONE, Shelf, Team

_BYTES_PER_HIT = 40  # of the image, that take as long to draw as a hit does
_WORD = 8  # bytes that a hit can set at once; as many at the start of each line are not read


class Layout(NamedTuple):
    """Where an array's lines lie in an image. Shifts count from each row's pivot, which keeps the lines short."""

    start: np.ndarray  # [layer + 1], in bytes
    pitch: np.ndarray  # [layer]: a line's bytes, or 0 if it never votes
    origin: np.ndarray  # the shift at a line's first byte
    drawn: np.ndarray  # [layer, (u, v)]: the bins that a bit of the image covers; no voter has fewer
    times: np.ndarray  # [layer, (first, stop)]: the bins of t that its voters use, which alone have lines
    first: np.ndarray  # [slice, voter]: the byte of a line at which its least shift lies
    size: np.ndarray  # and how many it reads from there
    pivot: np.ndarray  # [row]
    shift: np.ndarray  # [row, voter], from that least one


def layout_of(cells: Cells) -> Layout:
    def signed_shift(bins: np.ndarray) -> np.ndarray:
        return (bins + cells.turns // 2) % cells.turns - cells.turns // 2

    voting, starts = np.arange(MAX_VOTERS) < cells.voter_count[:, None], cells.first_row[:-1]
    shift = signed_shift(cells.shift.astype(np.int32))
    shift = np.where(voting[slice_of(cells, np.arange(len(shift)))], shift, shift[:, :1])
    pivot = (shift.min(1) + shift.max(1)) // 2
    shift -= pivot[:, None]
    least, spans = np.minimum.reduceat(shift, starts), cells.high[..., :T].astype(np.int32) - cells.low[..., :T] + 1
    size = np.maximum.reduceat(shift, starts) - least + spans[..., U] - 1 + cells.turns // 8
    origin, pitch, drawn = *np.zeros((2, len(cells.bins)), np.int64), np.ones((len(cells.bins), T), np.int64)
    times = np.zeros((len(cells.bins), 2), np.int64)
    for layer in np.unique(cells.layer[voting]):
        own = voting & (cells.layer == layer)
        origin[layer], drawn[layer] = least[own].min() - _WORD, np.minimum(spans[own].min(0), [_WORD, np.inf])
        pitch[layer] = (least + size)[own].max() - origin[layer]
        times[layer] = cells.low[..., T][own].min(), cells.high[..., T][own].max() + 1
    blocks = -(-pitch * cells.bins[:, V] * (times[:, 1] - times[:, 0]) // BYTES) + 1
    return Layout(
        np.concatenate([[0], blocks.cumsum()]) * BYTES,
        pitch,
        origin,
        drawn,
        times,
        (least - origin[cells.layer]).astype(np.int32),
        size.astype(np.int32),
        pivot % cells.turns,
        (shift - np.repeat(least, np.diff(cells.first_row), 0)).astype(np.uint16),
    )


@inlined
def _any_of(source: np.ndarray, starts: tuple, byte: int) -> Any:
    first, second, third, fourth = starts
    bits = load(source, first + byte) | load(source, second + byte)
    return bits | load(source, third + byte) | load(source, fourth + byte)


@inlined
def _widen(line: np.ndarray, start: int, size: int, step: int, covered: int, wanted: int) -> None:
    """Let each of `size` bytes that covers `covered` steps cover `wanted`, if that many follow it."""
    while covered < wanted:
        more = wanted - covered
        furthest = min(3 * covered, more) * step
        starts = start, start + min(covered, more) * step, start + min(2 * covered, more) * step, start + furthest
        size, covered = size - furthest, 4 * covered
        for byte in range(0, size, BYTES):
            store(line, start + byte, _any_of(line, starts, byte))


@entry
def _draw(cells: Cells, layout: Layout, grid: Grid, layers: tuple[int, int], image: np.ndarray) -> None:
    eighth, points = cells.turns // 8, grid.points
    for layer in range(layers[0], layers[1]):
        start, pitch, width = layout.start[layer], layout.pitch[layer], layout.drawn[layer, U]
        if not pitch:
            continue
        origin, scale, bins = cells.origin[layer], cells.scale[layer], cells.bins[layer]
        earliest, times = layout.times[layer, 0], layout.times[layer, 1] - layout.times[layer, 0]
        size, turned = pitch * bins[V] * times, -(layout.origin[layer] + width - 1) % cells.turns
        ones = 0x0101010101010101 >> 8 * (_WORD - width)
        for byte in range(start, start + size, BYTES):
            store(image, byte, spread(0))
        for hit in range(grid.box_start[grid.first_box[layer]], grid.box_start[grid.first_box[layer + 1]]):
            time = bin_of(points[hit, T], origin[T], scale[T], bins[T]) - earliest
            if not 0 <= time < times:
                continue
            line = start + (time * bins[V] + bin_of(points[hit, V], origin[V], scale[V], bins[V])) * pitch
            u = bin_of(points[hit, U], origin[U], scale[U], bins[U]) + turned
            bit = signed(np.uint32(u) // np.uint32(eighth))
            byte = u - bit * eighth
            while byte < pitch:
                or_word(image, line + byte, ones << (bit & 7))
                byte, bit = byte + eighth, bit - 1
        _widen(image, start, size, pitch, 1, layout.drawn[layer, V])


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
                        store(lines, to + byte, _any_of(image, starts, byte))
                else:
                    for byte in range(0, size, BYTES):
                        store(lines, to + byte, _any_of(image, starts, byte) | load(lines, to + byte))
                line, fresh = last + 1 if following == last else min(following + height * pitch, last), False
    for voter in range(cells.voter_count[slice_]):
        covered, wanted = 2 * layout.drawn[cells.layer[slice_, voter], U], cells.high[slice_, voter, U] + 1
        _widen(lines, voter * lines.shape[1], layout.size[slice_, voter], 1, covered, wanted)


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


def _aligned(*shape: int) -> np.ndarray:
    size = prod(shape)
    spare = np.empty(size + BYTES, np.uint8)
    return spare[-spare.ctypes.data % BYTES :][:size].reshape(shape)


class SymmetricVote:
    """Built once for an array, prepared once for each event; the result votes on any range of slices."""

    def __init__(self, cells: Cells) -> None:
        self.cells, self.layout = cells, layout_of(cells)
        longest = -(-(int(self.layout.size.max()) + MAX_U_SPAN) // BYTES) * BYTES + BYTES
        self._scratch = Shelf(lambda: (_aligned(MAX_VOTERS, longest), _aligned(cells.turns // 8)))

    def prepare(self, grid: Grid, team: Team = ALONE) -> np.ndarray:
        image, layout = _aligned(self.layout.start[-1] + MAX_U_SPAN), self.layout
        costs = np.diff(layout.start) + _BYTES_PER_HIT * np.diff(grid.box_start[grid.first_box]) * (layout.pitch > 0)
        team.between(team.shares(costs), lambda first, stop: _draw(self.cells, layout, grid, (first, stop), image))
        return image

    def vote(self, image: np.ndarray, first: int, stop: int, fired: Fired) -> tuple[int, int]:
        """Fill `fired` from whole slices while there is room. Return its length, and the slice to go on from."""
        with self._scratch.lent() as scratch:
            return _vote(self.cells, self.layout, image, (first, stop), fired, *scratch)
