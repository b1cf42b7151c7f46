"""The operations of hitsieve.hough.rows, for one thread that has no vector registers."""

import numpy as np


def combine(
    target: np.ndarray, base: np.ndarray, rows: np.ndarray, weights: np.ndarray, width: int, factor: float
) -> None:
    for lane in range(0, width, 4):  # four loads in flight hide the latency of each
        first, second = float(base[lane]), float(base[lane + 1])
        third, fourth = float(base[lane + 2]), float(base[lane + 3])
        for row in range(len(weights)):
            weight = weights[row]
            first += rows[row, lane] * weight
            second += rows[row, lane + 1] * weight
            third += rows[row, lane + 2] * weight
            fourth += rows[row, lane + 3] * weight
        target[lane], target[lane + 1] = factor * first, factor * second
        target[lane + 2], target[lane + 3] = factor * third, factor * fourth


def sums_within_one(rows: np.ndarray, weights: tuple) -> bool:
    for lane in range(rows.shape[1]):
        total = 0.0
        for row in range(len(rows)):
            total += rows[row, lane] * weights[row]
        if not abs(total) < 1:
            return False
    return True


def clear_row(target: np.ndarray, width: int) -> None:
    for lane in range(width):
        target[lane] = 0.0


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
