"""The operations of hitsieve.compiled.rows, with a team's lanes in the place of vector registers."""

import numpy as np

from hitsieve.compiled.rows import add_squares, any_order, clear_row, combine, near, sums_within_one
from hitsieve.hough.backends.cuda.runtime.teams import lane, lanes, lanes_with, meet, on_device


@on_device(combine)
def _combine(
    target: np.ndarray, base: np.ndarray, rows: np.ndarray, weights: np.ndarray, width: int, factor: float
) -> None:
    for done in range(0, width, 2 * lanes()):  # two neighbouring columns to a lane. Lanes past the end repeat the last
        column = min(done + 2 * lane(), width - 2)
        first, second = float(base[column]), float(base[column + 1])
        for row in range(len(weights)):
            pair = rows[row, column:]
            first, second = first + pair[0] * weights[row], second + pair[1] * weights[row]
        target[column], target[column + 1] = factor * first, factor * second
    meet()


@on_device(clear_row)
def _clear_row(target: np.ndarray, width: int) -> None:
    for column in any_order(width):
        target[column] = 0.0


@on_device(add_squares)
def _add_squares(target: np.ndarray, row: np.ndarray, sign: float, width: int) -> None:
    for column in any_order(width):
        target[column] += sign * row[column] * row[column]


@on_device(sums_within_one)
def _sums_within_one(rows: np.ndarray, weights: tuple) -> bool:
    for column in range(rows.shape[1]):
        total = rows[0, column] * weights[0] + rows[1, column] * weights[1]
        if len(rows) > 2:
            total += rows[2, column] * weights[2] + rows[3, column] * weights[3]
        if len(rows) > 4:
            total += rows[4, column] * weights[4] + rows[5, column] * weights[5]
        if not abs(total) < 1:
            return False
    return True


@on_device(near)
def _near(points: np.ndarray, first: int, count: int, centre: tuple, half: tuple) -> int:
    bits = 0
    for done in range(0, count, lanes() // 4 + (lanes() == 1)):  # every fourth lane has the bit of a point
        index = done + (lane() >> 2)
        point, inside = points[first + min(index, count - 1)], (index < count) & (lane() & 3 == 0)
        inside &= abs(point[0] - np.float32(centre[0])) <= np.float32(half[0])
        inside &= abs(point[1] - np.float32(centre[1])) <= np.float32(half[1])
        inside &= abs(point[2] - np.float32(centre[2])) <= np.float32(half[2])
        bits |= lanes_with(inside) << 4 * done
    return bits
