"""Operations on whole rows of an array, in vector registers. hitsieve.hough.cuda.rows has the same for the device."""

import numpy as np

from hitsieve.hough.calling import inlined
from hitsieve.hough.lanes import LANES, load, multiply_add, spread, store, within_box, within_one


@inlined
def add_rows(total: np.ndarray, rows: np.ndarray, weights: np.ndarray, count: int, width: int) -> None:
    """Add `weights[:count] @ rows[:count, :width]` to `total`. `width` is a multiple of LANES."""
    stride = rows.shape[1]
    for start in range(0, width - LANES, 2 * LANES):  # two sums at a time hide the latency of each
        first, second = load(total, start), load(total, start + LANES)
        for row in range(count):
            weight = spread(weights[row])
            first = multiply_add(load(rows, row * stride + start), weight, first)
            second = multiply_add(load(rows, row * stride + start + LANES), weight, second)
        store(total, start, first)
        store(total, start + LANES, second)
    if width & LANES:
        last = load(total, width - LANES)
        for row in range(count):
            last = multiply_add(load(rows, row * stride + width - LANES), spread(weights[row]), last)
        store(total, width - LANES, last)


@inlined
def sums_within_one(rows: np.ndarray, weights: tuple) -> bool:
    """Return whether all of `weights @ rows` lies between -1 and 1, for two, four or six rows of LANES."""
    total = spread(-0.0)
    for row in range(len(weights) - 2, -1, -2):
        if row < len(rows):
            total = multiply_add(load(rows, row * LANES), spread(weights[row]), total)
            total = multiply_add(load(rows, (row + 1) * LANES), spread(weights[row + 1]), total)
    return within_one(total)


@inlined
def copy_row(target: np.ndarray, source: np.ndarray, width: int) -> None:
    for start in range(0, width, LANES):
        store(target, start, load(source, start))


@inlined
def clear_row(target: np.ndarray, width: int) -> None:
    for start in range(0, width, LANES):
        store(target, start, spread(0.0))


@inlined
def scale_row(target: np.ndarray, factor: float, width: int) -> None:
    for start in range(0, width, LANES):
        store(target, start, multiply_add(load(target, start), spread(factor), spread(-0.0)))


@inlined
def add_squares(target: np.ndarray, row: np.ndarray, sign: float, width: int) -> None:
    for start in range(0, width, LANES):
        lanes = load(row, start)
        signed = multiply_add(lanes, spread(sign), spread(-0.0))
        store(target, start, multiply_add(lanes, signed, load(target, start)))


@inlined
def near(points: np.ndarray, first: int, count: int, centre: tuple, reach: tuple) -> int:
    """Return a bit in every four for whether the next points, [point, 4] in single precision, lie within a box.

    It judges `count` of them, at most NEAR_AT_ONCE, and reads that many in any case.
    """
    inside = within_box(points, first, centre, reach)
    return inside & inside >> 1 & inside >> 2 & 0x11111111 & (1 << 4 * count) - 1
