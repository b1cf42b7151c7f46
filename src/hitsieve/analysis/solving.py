"""Small normal equations inside kernels."""

import numpy as np

from hitsieve.compiled.jit import jitted


@jitted(inline=False)
def solve(matrix: np.ndarray, vector: np.ndarray, solution: np.ndarray) -> None:
    """Invert a positive definite `matrix` in place, by Gauss and Jordan, and multiply `vector` by it."""
    size = len(vector)
    for pivot in range(size):
        scale = 1 / matrix[pivot, pivot]
        matrix[pivot, pivot] = 1.0
        for column in range(size):
            matrix[pivot, column] *= scale
        for row in range(size):
            if row != pivot:
                factor = matrix[row, pivot]
                matrix[row, pivot] = 0.0
                for column in range(size):
                    matrix[row, column] -= factor * matrix[pivot, column]
    for row in range(size):
        solution[row] = 0.0
        for column in range(size):
            solution[row] += matrix[row, column] * vector[column]


@jitted(unroll=True)
def add_measurement(
    matrix: np.ndarray, vector: np.ndarray, slopes: tuple[float, float, float, float], value: float, weight: float
) -> None:
    """Add a measurement of four unknowns, which it follows with these `slopes`, to their normal equations."""
    for row in range(4):
        vector[row] += weight * slopes[row] * value
        for column in range(4):
            matrix[row, column] += weight * slopes[row] * slopes[column]
