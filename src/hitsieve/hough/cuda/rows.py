"""The operations of hitsieve.hough.rows, for one thread that has no vector registers."""

import numpy as np


def add_rows(total: np.ndarray, rows: np.ndarray, weights: np.ndarray, count: int, width: int) -> None:
    for lane in range(0, width, 4):  # four loads in flight hide the latency of each
        first, second, third, fourth = total[lane], total[lane + 1], total[lane + 2], total[lane + 3]
        for row in range(count):
            weight = weights[row]
            first += rows[row, lane] * weight
            second += rows[row, lane + 1] * weight
            third += rows[row, lane + 2] * weight
            fourth += rows[row, lane + 3] * weight
        total[lane], total[lane + 1], total[lane + 2], total[lane + 3] = first, second, third, fourth


def sums_within_one(rows: np.ndarray, weights: tuple) -> bool:
    for lane in range(rows.shape[1]):
        total = 0.0
        for row in range(len(rows)):
            total += rows[row, lane] * weights[row]
        if not abs(total) < 1:
            return False
    return True


def copy_row(target: np.ndarray, source: np.ndarray, width: int) -> None:
    for lane in range(width):
        target[lane] = source[lane]


def clear_row(target: np.ndarray, width: int) -> None:
    for lane in range(width):
        target[lane] = 0.0


def scale_row(target: np.ndarray, factor: float, width: int) -> None:
    for lane in range(width):
        target[lane] *= factor


def add_squares(target: np.ndarray, row: np.ndarray, sign: float, width: int) -> None:
    for lane in range(width):
        target[lane] += sign * row[lane] * row[lane]


def near(points: np.ndarray, first: int, count: int, centre: tuple, reach: tuple) -> int:
    bits = 0
    for index in range(count):
        inside = True
        for axis in range(3):
            inside &= abs(points[first + index, axis] - np.float32(centre[axis])) <= np.float32(reach[axis])
        bits |= inside * (1 << 4 * index)
    return bits
