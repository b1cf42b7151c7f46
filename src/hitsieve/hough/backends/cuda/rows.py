"""The operations of hitsieve.compiled.rows, for one thread that has no vector registers."""

import numpy as np

from hitsieve.compiled.rows import add_squares, clear_row, combine, near, sums_within_one
from hitsieve.hough.backends.cuda.runtime import on_device


@on_device(combine)
def _combine(
    target: np.ndarray, base: np.ndarray, rows: np.ndarray, weights: np.ndarray, width: int, factor: float
) -> None:
    for column in range(0, width, 4):  # four loads in flight hide the latency of each
        first, second = float(base[column]), float(base[column + 1])
        third, fourth = float(base[column + 2]), float(base[column + 3])
        for row in range(len(weights)):
            weight = weights[row]
            first += rows[row, column] * weight
            second += rows[row, column + 1] * weight
            third += rows[row, column + 2] * weight
            fourth += rows[row, column + 3] * weight
        target[column], target[column + 1] = factor * first, factor * second
        target[column + 2], target[column + 3] = factor * third, factor * fourth


for _plain in (add_squares, clear_row, near, sums_within_one):
    on_device(_plain)(_plain)
