"""An event as a picture, for the vote of an array that is symmetric in phi.

Each hit sets bits in its layer's part of the image, which has a line for every bin of (t, v). A line is the circle of u
folded in eight: bit b of byte k stands for the bin k + b * turns / 8. So a shift in u is a step in memory, and a line
runs on past its eighth for as far as the layer's voters shift it.
"""

from math import prod
from typing import Any, NamedTuple

import numpy as np

from hitsieve.hough.calling import entry, inlined, signed
from hitsieve.hough.cells import MAX_U_SPAN, MAX_VOTERS, Cells, bin_of, slice_of
from hitsieve.hough.grid import Grid
from hitsieve.hough.lanes import BYTES, load, or_word, spread, store
from hitsieve.hough.layers import T, U, V
from hitsieve.support.team import Team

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
def any_of(source: np.ndarray, starts: tuple, byte: int) -> Any:
    first, second, third, fourth = starts
    bits = load(source, first + byte) | load(source, second + byte)
    return bits | load(source, third + byte) | load(source, fourth + byte)


@inlined
def widen(line: np.ndarray, start: int, size: int, step: int, covered: int, wanted: int) -> None:
    """Let each of `size` bytes that covers `covered` steps cover `wanted`, if that many follow it."""
    while covered < wanted:
        more = wanted - covered
        furthest = min(3 * covered, more) * step
        starts = start, start + min(covered, more) * step, start + min(2 * covered, more) * step, start + furthest
        size, covered = size - furthest, 4 * covered
        for byte in range(0, size, BYTES):
            store(line, start + byte, any_of(line, starts, byte))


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
        widen(image, start, size, pitch, 1, layout.drawn[layer, V])


def aligned(*shape: int) -> np.ndarray:
    size = prod(shape)
    spare = np.empty(size + BYTES, np.uint8)
    return spare[-spare.ctypes.data % BYTES :][:size].reshape(shape)


def draw(cells: Cells, layout: Layout, grid: Grid, team: Team) -> np.ndarray:
    image = aligned(layout.start[-1] + MAX_U_SPAN)
    costs = np.diff(layout.start) + _BYTES_PER_HIT * np.diff(grid.box_start[grid.first_box]) * (layout.pitch > 0)
    team.between(team.shares(costs), lambda first, stop: _draw(cells, layout, grid, (first, stop), image))
    return image
