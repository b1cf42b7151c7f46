"""Operations on rows of numbers: what each computes, and then its form for the CPU's vector registers.

A `width` is a multiple of LANES. The CUDA backend has forms of its own.
"""

from typing import Any

import numpy as np

from hitsieve.compiled.jit import jitted
from hitsieve.compiled.simd import LANES, load, multiply_add, spread, store, within_box, within_one


def any_order(count: int) -> range:
    """Return the turns of a loop that do not depend on each other, and never break. A GPU shares them among threads."""
    return range(count)


def combine(
    target: np.ndarray, base: np.ndarray, rows: np.ndarray, weights: np.ndarray, width: int, factor: float
) -> None:
    target[:width] = factor * (base[:width] + weights @ rows[: len(weights), :width])


def sums_within_one(rows: np.ndarray, weights: tuple) -> bool:
    """Return whether all of `weights @ rows` lies between -1 and 1, for two, four or six rows of LANES."""
    for column in range(rows.shape[1]):
        total = 0.0
        for row in range(len(rows)):
            total += rows[row, column] * weights[row]
        if not abs(total) < 1:
            return False
    return True


def clear_row(target: np.ndarray, width: int) -> None:
    for column in range(width):
        target[column] = 0.0


def add_squares(target: np.ndarray, row: np.ndarray, sign: float, width: int) -> None:
    for column in range(width):
        target[column] += sign * row[column] * row[column]


def near(points: np.ndarray, first: int, count: int, centre: tuple, half: tuple) -> int:
    """Return a bit in every four for whether `count` points, [point, 4] in single precision, lie within a box.

    There are at most NEAR_AT_ONCE, and that many may be read in any case.
    """
    bits = 0
    for index in range(count):
        inside = True
        for axis in range(3):
            inside &= abs(points[first + index, axis] - np.float32(centre[axis])) <= np.float32(half[axis])
        bits |= int(inside) << 4 * index
    return bits


jitted(implements=any_order)(lambda count: range(count))


@jitted
def _store_scaled(target: np.ndarray, start: int, lanes: Any, factor: float) -> None:
    store(target, start, multiply_add(lanes, spread(factor), spread(-0.0)))


@jitted(implements=combine)
def _combine(
    target: np.ndarray, base: np.ndarray, rows: np.ndarray, weights: np.ndarray, width: int, factor: float
) -> None:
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


@jitted(implements=sums_within_one)
def _sums_within_one(rows: np.ndarray, weights: tuple) -> bool:
    total = spread(-0.0)
    for row in range(len(weights) - 2, -1, -2):
        if row < len(rows):
            total = multiply_add(load(rows, row * LANES), spread(weights[row]), total)
            total = multiply_add(load(rows, (row + 1) * LANES), spread(weights[row + 1]), total)
    return within_one(total)


@jitted(implements=clear_row)
def _clear_row(target: np.ndarray, width: int) -> None:
    for start in range(0, width, LANES):
        store(target, start, spread(0.0))


@jitted(implements=add_squares)
def _add_squares(target: np.ndarray, row: np.ndarray, sign: float, width: int) -> None:
    for start in range(0, width, LANES):
        lanes = load(row, start)
        signed = multiply_add(lanes, spread(sign), spread(-0.0))
        store(target, start, multiply_add(lanes, signed, load(target, start)))


@jitted(implements=near)
def _near(points: np.ndarray, first: int, count: int, centre: tuple, half: tuple) -> int:
    inside = within_box(points, first, centre, half)
    return inside & inside >> 1 & inside >> 2 & 0x11111111 & (1 << 4 * count) - 1
