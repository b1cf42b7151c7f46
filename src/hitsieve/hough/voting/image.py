"""An event as a picture, for the vote of an array that is symmetric in phi.

Each hit sets bits in its layer's part of the image, which has a line for every bin of (t, v). A line is the circle of u
folded in eight: bit b of byte k stands for the bin k + b * phi_bins / 8. So a shift in u is a step in memory, and a
line runs on past its eighth for as far as the layer's voters shift it.
"""

from typing import Any, NamedTuple

import numpy as np

from hitsieve.compiled.instructions import signed
from hitsieve.compiled.jit import jitted, kernel
from hitsieve.compiled.simd import BYTES, load, or_word, spread, store
from hitsieve.compiled.structs import by_address
from hitsieve.compiled.threads import SERIAL, ThreadPool, parallel_for
from hitsieve.hough.hits.grid import Grid
from hitsieve.hough.model.array import MAX_U_SPAN, MAX_VOTERS, HoughArray, bin_of, slice_of
from hitsieve.hough.model.layers import T, U, V
from hitsieve.support.errors import InputError

_MAX_BYTES = 2**31
_WORD = 8  # bytes that a hit can set at once; as many at the start of each line are not read


class ImageLayout(NamedTuple):
    """Where an array's lines lie in an image. Shifts count from each row's pivot, which keeps the lines short.

    A *run* is the voters of one layer in consecutive slices that have the same limits.
    """

    start: np.ndarray  # [layer + 1], in bytes
    pitch: np.ndarray  # [layer]: a line's bytes, or 0 if it never votes
    origin: np.ndarray  # the shift at a line's first byte
    drawn: np.ndarray  # [layer, (u, v)]: the bins that a bit of the image covers; no voter has fewer
    times: np.ndarray  # [layer, (first, stop)]: the bins of t that its voters use, which alone have lines
    new: np.ndarray  # [slice]: a bit for each voter that starts a run
    first: np.ndarray  # [slice, voter]: the byte of a line at which its run's least shift lies
    size: np.ndarray  # and how many the run reads from there
    pivot: np.ndarray  # [row]
    shift: np.ndarray  # [row, voter], from that least one
    blank: np.ndarray  # the image of an event with no hits, before it is widened in v; empty if that is all zeros

    @classmethod
    def empty(cls, layers: int = 0, slices: int = 0, rows: int = 0) -> "ImageLayout":
        return cls(
            start=np.zeros(layers + 1, np.int64),
            pitch=np.zeros(layers, np.int64),
            origin=np.zeros(layers, np.int64),
            drawn=np.ones((layers, T), np.int64),
            times=np.zeros((layers, 2), np.int64),
            new=np.zeros(slices, np.uint8),
            first=np.zeros((slices, MAX_VOTERS), np.int32),
            size=np.zeros((slices, MAX_VOTERS), np.int32),
            pivot=np.zeros(rows, np.int32),
            shift=np.zeros((rows, MAX_VOTERS), np.uint16),
            blank=np.zeros(0, np.uint8),
        )


def require_image_size(size: int) -> None:
    if size > _MAX_BYTES:
        raise InputError(f"the model's bins need an image of {size >> 20:,} MB, over the limit of 2 GB: train it again")


def layout_of(cells: HoughArray) -> ImageLayout:
    layout, starts = ImageLayout.empty(len(cells.bins), len(cells.sector), len(cells.shift)), cells.first_row[:-1]
    voting, slices = np.arange(MAX_VOTERS) < cells.voter_count[:, None], slice_of(cells, np.arange(len(cells.shift)))
    shift = (cells.shift.astype(np.int32) + cells.phi_bins // 2) % cells.phi_bins - cells.phi_bins // 2
    shift = np.where(voting[slices], shift, shift[:, :1])
    pivot = (shift.min(1) + shift.max(1)) // 2
    shift -= pivot[:, None]
    least, most = np.minimum.reduceat(shift, starts), np.maximum.reduceat(shift, starts)
    for layer in np.unique(cells.layer[voting]):
        own = np.nonzero(voting & (cells.layer == layer))
        low, high = cells.low[own].astype(np.int32), cells.high[own].astype(np.int32)
        begins = np.r_[True, (np.diff(low, axis=0) | np.diff(high, axis=0)).any(1) | (np.diff(own[0]) != 1)]
        firsts, run, spans = np.flatnonzero(begins), begins.cumsum() - 1, (high - low + 1)[:, :T]
        least[own] = lowest = np.minimum.reduceat(least[own], firsts)[run]
        size = np.maximum.reduceat(most[own], firsts)[run] - lowest + spans[:, U] - 1 + cells.phi_bins // 8
        layout.origin[layer] = origin = lowest.min() - _WORD
        layout.first[own], layout.size[own] = lowest - origin, size
        layout.new[own[0]] |= (begins << own[1]).astype(np.uint8)
        layout.pitch[layer], layout.drawn[layer] = (lowest + size).max() - origin, spans.min(0).clip(1, [_WORD, 2**15])
        layout.times[layer] = low[:, T].min(), high[:, T].max() + 1
    lines = cells.bins[:, V] * (layout.times[:, 1] - layout.times[:, 0])
    layout.start[1:] = (-(-layout.pitch * lines // BYTES) + 1).cumsum() * BYTES
    layout.pivot[:], layout.shift[:] = pivot % cells.phi_bins, (shift - least[slices]) * voting[slices]
    require_image_size(int(layout.start[-1]))
    return layout


@jitted
def any_of(source: np.ndarray, starts: tuple, byte: int) -> Any:
    first, second, third, fourth = starts
    bits = load(source, first + byte) | load(source, second + byte)
    return bits | load(source, third + byte) | load(source, fourth + byte)


@jitted
def widen(line: np.ndarray, start: int, size: int, step: int, covered: int, wanted: int) -> None:
    """Let each of `size` bytes that covers `covered` steps cover `wanted`, if that many follow it."""
    while covered < wanted:
        more = wanted - covered
        furthest = min(3 * covered, more) * step
        starts = start, start + min(covered, more) * step, start + min(2 * covered, more) * step, start + furthest
        size, covered = size - furthest, 4 * covered
        for byte in range(0, size, BYTES):
            store(line, start + byte, any_of(line, starts, byte))


@jitted
def _triple(row: np.ndarray) -> tuple:
    """Return values that stay in registers, where any byte that is written might have changed the array."""
    return row[U], row[V], row[T]


@jitted(inline=False, unroll=True)
def _draw_layer(layer: int, thread: int, cells: HoughArray, layout: ImageLayout, grid: Grid, image: np.ndarray) -> None:
    start, pitch, width = layout.start[layer], layout.pitch[layer], layout.drawn[layer, U]
    if not pitch:
        return
    origin, scale, bins = _triple(cells.origin[layer]), _triple(cells.scale[layer]), _triple(cells.bins[layer])
    eighth, points, timed = cells.phi_bins // 8, grid.points, bins[T] > 1
    earliest, times = layout.times[layer, 0], layout.times[layer, 1] - layout.times[layer, 0]
    size, rotation = pitch * bins[V] * times, -(layout.origin[layer] + width - 1) % cells.phi_bins
    ones = 0x0101010101010101 >> 8 * (_WORD - width)
    for byte in range(start, start + size, BYTES):
        store(image, byte, load(layout.blank, byte) if len(layout.blank) else spread(0))
    for hit in range(grid.box_start[grid.first_box[layer]], grid.box_start[grid.first_box[layer + 1]]):
        time = bin_of(points[hit, T], origin[T], scale[T], bins[T]) - earliest if timed else 0
        if not 0 <= time < times:
            continue
        line = start + (time * bins[V] + bin_of(points[hit, V], origin[V], scale[V], bins[V])) * pitch
        u = bin_of(points[hit, U], origin[U], scale[U], bins[U]) + rotation
        bit = signed(np.uint32(u) // np.uint32(eighth))
        byte = u - bit * eighth
        while byte < pitch:
            or_word(image, line + byte, ones << (bit & 7))
            byte, bit = byte + eighth, bit - 1
    widen(image, start, size, pitch, 1, layout.drawn[layer, V])


@jitted
def draw_into(threads: ThreadPool, cells: HoughArray, layout: ImageLayout, grid: Grid, image: np.ndarray) -> None:
    parallel_for(threads, _draw_layer, len(layout.pitch), (cells, layout, grid, image))


@kernel
def _draw(threads: ThreadPool, cells: HoughArray, layout: ImageLayout, grid: Grid, image: np.ndarray) -> None:
    draw_into(threads, by_address(cells), by_address(layout), by_address(grid), image)


def room_for_image(layout: ImageLayout) -> np.ndarray:
    """Return bytes that start on a cache line."""
    spare = np.empty(layout.start[-1] + MAX_U_SPAN + BYTES, np.uint8)
    return spare[-spare.ctypes.data % BYTES :]


def draw(cells: HoughArray, layout: ImageLayout, grid: Grid, threads: ThreadPool) -> np.ndarray:
    _draw(threads, cells, layout, grid, image := room_for_image(layout))
    return image


def with_stand_ins(cells: HoughArray, layout: ImageLayout, grid: Grid) -> ImageLayout:
    """Return a layout in whose every image these hits are drawn."""
    unwidened = layout._replace(drawn=np.minimum(layout.drawn, [_WORD, 1]))
    return layout._replace(blank=draw(cells, unwidened, grid, SERIAL))
