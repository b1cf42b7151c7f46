"""Three-vectors as tuples, for kernels."""

import math

import numpy as np

from hitsieve.compiled.jit import jitted

Vector = tuple[float, float, float]


@jitted
def vector_of(row: np.ndarray) -> Vector:
    return row[0], row[1], row[2]


@jitted
def put_vector(row: np.ndarray, vector: Vector) -> None:
    row[0], row[1], row[2] = vector


@jitted
def along(start: Vector, direction: Vector, distance: float) -> Vector:
    return start[0] + direction[0] * distance, start[1] + direction[1] * distance, start[2] + direction[2] * distance


@jitted
def scaled(vector: Vector, factor: float) -> Vector:
    return vector[0] * factor, vector[1] * factor, vector[2] * factor


@jitted
def dot(one: Vector, other: Vector) -> float:
    return one[0] * other[0] + one[1] * other[1] + one[2] * other[2]


@jitted
def cross(one: Vector, other: Vector) -> Vector:
    return (
        one[1] * other[2] - one[2] * other[1],
        one[2] * other[0] - one[0] * other[2],
        one[0] * other[1] - one[1] * other[0],
    )


@jitted
def unit(vector: Vector) -> Vector:
    return scaled(vector, 1 / math.sqrt(dot(vector, vector)))


@jitted
def radius(point: Vector) -> float:
    return math.sqrt(point[0] * point[0] + point[1] * point[1])
