"""The vote of an array that is symmetric in phi, 512 cells at a time.

For a slice, the image's lines within a voter's limits are ORed and widened by its u interval, unless the slice before
had the same. A row then reads each voter's line at its own shift, and folds it into masks for "no voter missing",
"at most one", and so on. The cost is linear in hits, plus a constant.
"""

from typing import NamedTuple

import numpy as np

from hitsieve.compiled.instructions import lowest_bit, signed
from hitsieve.compiled.jit import jitted
from hitsieve.compiled.memory import aligned
from hitsieve.compiled.simd import BYTES, any_bits, bit_plane, flat, load, spread, store
from hitsieve.hough.model.array import MAX_U_SPAN, MAX_VOTERS, Fired, HoughArray
from hitsieve.hough.model.layers import T, U, V
from hitsieve.hough.voting.image import ImageLayout, any_of, widen

_FIRED_AT_ONCE = 1 << 16


class Lines(NamedTuple):
    """One thread's working memory."""

    lines: np.ndarray  # [layer + 1, byte]: whether a cell whose u limits start there has a hit. The last is all ones
    starts: np.ndarray  # [voter]: of its line
    folded: np.ndarray
    fired: Fired  # with room for any one slice's cells, and more

    @classmethod
    def sized_for(cls, cells: HoughArray, layout: ImageLayout) -> "Lines":
        longest = -(-(int(layout.size.max(initial=0)) + MAX_U_SPAN) // BYTES) * BYTES + BYTES
        lines = aligned((len(layout.pitch) + 1, longest), np.uint8)
        lines[-1] = 0xFF
        return cls(
            lines,
            starts=aligned(MAX_VOTERS, np.int64),
            folded=aligned(cells.phi_bins // 8, np.uint8),
            fired=Fired.empty(_FIRED_AT_ONCE + int(np.diff(cells.first_row).max()) * cells.phi_bins),
        )


@jitted
def _merge(
    cells: HoughArray, layout: ImageLayout, image: np.ndarray, slice_: int, voter: int, line: np.ndarray
) -> None:
    """OR the image's lines within a voter's limits, each with itself a little further round."""
    layer, low, high = cells.layer[slice_, voter], cells.low[slice_, voter], cells.high[slice_, voter]
    pitch, size = layout.pitch[layer], signed(layout.size[slice_, voter])
    width, height = layout.drawn[layer, U], layout.drawn[layer, V]
    beside, fresh = min(high[U] + 1 - width, width), True
    for time in range(low[T] - layout.times[layer, 0], high[T] + 1 - layout.times[layer, 0]):
        base = layout.start[layer] + time * cells.bins[layer, V] * pitch + layout.first[slice_, voter]
        start, last = base + low[V] * pitch, base + (high[V] + 1 - height) * pitch
        while start <= last:
            following = min(start + height * pitch, last)
            starts = start, start + beside, following, following + beside
            if fresh:
                for byte in range(0, size, BYTES):
                    store(line, byte, any_of(image, starts, byte))
            else:
                for byte in range(0, size, BYTES):
                    store(line, byte, any_of(image, starts, byte) | load(line, byte))
            start, fresh = last + 1 if following == last else min(following + height * pitch, last), False


@jitted
def _project(cells: HoughArray, layout: ImageLayout, image: np.ndarray, slice_: int, new: int, own: Lines) -> None:
    """Fill the lines of the `new` voters, a bit for each."""
    voters, layers, step = cells.voter_count[slice_], cells.layer[slice_], own.lines.shape[1]
    for voter in range(voters):
        own.starts[voter] = layers[voter] * step
        if new >> voter & 1:
            _merge(cells, layout, image, slice_, voter, own.lines[layers[voter]])
    for voter in range(voters):
        covered, wanted = 2 * layout.drawn[layers[voter], U], cells.high[slice_, voter, U] + 1
        widen(own.lines, own.starts[voter], layout.size[slice_, voter], 1, covered, wanted * (new >> voter & 1))
    for voter in range(voters, MAX_VOTERS):
        own.starts[voter] = (len(own.lines) - 1) * step


@jitted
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


@jitted
def _starts(own: Lines, shift: np.ndarray) -> tuple:
    line = own.starts
    return (
        line[0] + shift[0], line[1] + shift[1], line[2] + shift[2], line[3] + shift[3],
        line[4] + shift[4], line[5] + shift[5], line[6] + shift[6], line[7] + shift[7],
    )  # fmt: skip


@jitted
def _fold_row(lines: np.ndarray, starts: tuple, misses: int, folded: np.ndarray) -> int:
    """Each number of misses gets a loop of its own, with only the masks that it needs."""
    if misses == 0:
        return _fold(lines, starts, 0, folded)
    if misses == 1:
        return _fold(lines, starts, 1, folded)
    return _fold(lines, starts, misses, folded)


@jitted
def _list(own: Lines, row: int, pivot: int, starts: tuple, busy: tuple, count: int) -> int:
    """Append a row's fired cells in the order of their phi bins. `busy` has bits for the planes and blocks with any."""
    lines, folded, fired, eighth = flat(own.lines), own.folded, own.fired, len(own.folded)
    for lap in range(2):
        planes = busy[0]
        while planes:
            bit, planes, blocks = lowest_bit(planes), planes & planes - 1, busy[1]
            while blocks:
                start, blocks = lowest_bit(blocks) * BYTES, blocks & blocks - 1
                phi_bin, cells = bit * eighth + start - pivot, bit_plane(load(folded, start), bit)
                before = -1 if phi_bin <= -BYTES else (1 << max(-phi_bin, 0)) - 1
                cells &= before if lap else ~before
                while cells:
                    place, cells, voters = lowest_bit(cells), cells & cells - 1, 0
                    for voter in range(MAX_VOTERS):
                        voters |= (lines[starts[voter] + start + place] >> bit & 1) << voter
                    fired.row[count], fired.phi_bin[count] = row, phi_bin + place + lap * 8 * eighth
                    fired.voters[count], count = voters & busy[2], count + 1
    return count


@jitted(inline=False, unroll=True)
def vote(cells: HoughArray, layout: ImageLayout, image: np.ndarray, slices: tuple, own: Lines) -> tuple:
    """Fill `own.fired` from whole slices while there is room. Return its length, and the slice to go on from."""
    folded, count = own.folded, 0
    for slice_ in range(slices[0], slices[1]):
        first_row, stop_row = cells.first_row[slice_], cells.first_row[slice_ + 1]
        if count + (stop_row - first_row) * cells.phi_bins > len(own.fired.row):
            return count, slice_
        voters, misses = cells.voter_count[slice_], cells.voter_count[slice_] - cells.threshold[slice_]
        _project(cells, layout, image, slice_, signed(layout.new[slice_]) if slice_ > slices[0] else -1, own)
        for row in range(first_row, stop_row):
            starts = _starts(own, layout.shift[row])
            planes = _fold_row(own.lines, starts, misses, folded)
            if planes:
                blocks = 0
                for block in range(len(folded) // BYTES):
                    blocks |= (any_bits(load(folded, block * BYTES)) != 0) << block
                count = _list(own, row, layout.pivot[row], starts, (planes, blocks, (1 << voters) - 1), count)
    return count, slices[1]
