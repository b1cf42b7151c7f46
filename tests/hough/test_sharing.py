"""Slices that share their windows."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hitsieve.hough.training.array.binning import Binning
from hitsieve.hough.training.array.sharing import shared_bins, unite_windows


def united(low, high, layer, saving):
    low, high = np.array(low, float), np.array(high, float)
    unite_windows(low, high, layer, layer >= 0, np.ones(len(layer)), saving)
    return low, high


@given(st.integers(0, 2**32), st.integers(1, 30), st.floats(0, 20))
def test_a_window_never_shrinks_and_an_idle_voter_keeps_its_own(seed, slices, saving):
    random = np.random.default_rng(seed)
    layer = random.permuted(np.tile(np.arange(-1, 4), (slices, 1)), axis=1)[:, :3]
    low = random.integers(0, 4, (slices, 3, 3))
    high = low + random.integers(0, 9, low.shape)
    lower, higher = united(low, high, layer, saving)
    assert (lower <= low).all()
    assert (higher >= high).all()
    assert np.array_equal((higher - lower)[layer < 0], (high - low)[layer < 0])


def test_only_neighbours_that_are_alike_and_on_one_layer_unite():
    low = np.array([[[0, v, 0]] for v in (10, 11, 500, 501)])
    lower, higher = united(low, low + 20, np.array([[0], [0], [0], [1]]), saving=1.0)
    assert lower[:, 0, 1].tolist() == [10, 10, 500, 501]
    assert higher[:, 0, 1].tolist() == [31, 31, 520, 521]


def test_a_costly_group_takes_its_neighbours_slices_only_if_they_are_cheaper():
    searched = {"fine": (48, 1.0), "stuck": (14, 60.0), "dense": (20, 9.0)}
    borrowed = {"stuck": 1.1, "dense": 10.0, "kin": 1.0}

    def choose(sector, like=None):
        slices, cost = searched[sector] if like is None else (like.slices, borrowed[sector])
        return Binning(slices, 1, None, None, cost)

    chosen = shared_bins([[first, "kin"] for first in searched], choose)
    assert [binning.slices for _, binning in chosen] == [48, 48, 48, 48, 20, 20]
