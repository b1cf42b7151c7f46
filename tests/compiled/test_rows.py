"""The vector forms of the operations on rows against their plain ones, and the checking of bounds."""

import os
import subprocess
import sys

import numba
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hitsieve.compiled.rows import add_squares, clear_row, combine, near, sums_within_one
from hitsieve.compiled.simd import LANES, NEAR_AT_ONCE


def every_operation(targets, rows, weights, width, points, count):
    combine(targets[0], targets[0], rows, weights, width, 0.5)
    add_squares(targets[1], rows[0], -1.0, width)
    clear_row(targets[2], width)
    inside = near(points, 3, count, (0.1, -0.2, 0.0), (1.0, 1.5, 2.0))
    return inside, sums_within_one(rows[:4, :LANES].copy(), (0.1, 0.2, weights[0], -0.1, 9.0, 9.0))


compiled = numba.njit(every_operation)


@given(st.integers(0, 2**32), st.integers(1, 9), st.integers(1, 12), st.integers(0, NEAR_AT_ONCE))
def test_vectors_give_the_plain_result(seed, vectors, used, count):
    random = np.random.default_rng(seed)
    targets, rows = random.normal(size=(3, 9 * LANES)), random.normal(size=(12, 9 * LANES))
    given = rows, random.normal(size=used), vectors * LANES, random.normal(size=(11, 4)).astype(np.float32), count
    expected = targets.copy()
    assert compiled(targets, *given) == every_operation(expected, *given)
    np.testing.assert_allclose(targets, expected, atol=1e-12)


PROGRAM = """
import numba, numpy as np, pytest
from hitsieve.compiled.jit import jitted
from hitsieve.compiled.simd import flat, load, store

@jitted
def touch(array, index, start):
    flat(array)[index] = 1
    store(array, start, load(array, 0))

run = numba.njit(lambda index, start: touch(np.zeros((2, 8)), index, start))
run(15, 8)
for arguments in (16, 0), (-1, 0), (0, 9), (0, -1):
    with pytest.raises(IndexError):
        run(*arguments)
"""


def test_bounds_are_checked_on_request():
    result = subprocess.run([sys.executable, "-c", PROGRAM], env=os.environ | {"NUMBA_BOUNDSCHECK": "1"})
    assert result.returncode == 0
