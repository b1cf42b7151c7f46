"""Operations on whole rows of an array, in vector registers. hitsieve.hough.cuda.rows has the same for the device."""

from typing import Any

import numpy as np

from hitsieve.hough.calling import inlined
from hitsieve.hough.lanes import LANES, load, multiply_add, spread, store, within_box, within_one


@inlined
def _store_scaled(target: np.ndarray, start: int, lanes: Any, factor: float) -> None:
    store(target, start, multiply_add(lanes, spread(factor), spread(-0.0)))


@inlined
def combine(
    target: np.ndarray, base: np.ndarray, rows: np.ndarray, weights: np.ndarray, width: int, factor: float
) -> None:
    """Set `target` to `factor * (base + weights @ rows)`, in a multiple of LANES lanes. It may be `base`."""
    stride, start = rows.shape[1], 0
    while start + 4 * LANES <= width:  # several sums at a time hide the latency of each
        first, second = load(base, start), load(base, start + LANES)
        third, fourth = load(base, start + 2 * LANES), load(base, start + 3 * LANES)
        for row in range(len(weights)):
            weight, place = spread(weights[row]), row * stride + start
            first = multiply_add(load(rows, place), weight, first)
            second = multiply_add(load(rows, place + LANES), weight, second)
            third = multiply_add(load(rows, place + 2 * LANES), weight, third)
            fourth = multiply_add(load(rows, place + 3 * LANES), weight, fourth)
        _store_scaled(target, start, first, factor)
        _store_scaled(target, start + LANES, second, factor)
        _store_scaled(target, start + 2 * LANES, third, factor)
        _store_scaled(target, start + 3 * LANES, fourth, factor)
        start += 4 * LANES
    while start < width:
        lanes = load(base, start)
        for row in range(len(weights)):
            lanes = multiply_add(load(rows, row * stride + start), spread(weights[row]), lanes)
        _store_scaled(target, start, lanes, factor)
        start += LANES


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
def clear_row(target: np.ndarray, width: int) -> None:
    for start in range(0, width, LANES):
        store(target, start, spread(0.0))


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
