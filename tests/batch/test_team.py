"""Threads that share one event."""

import multiprocessing
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hitsieve.support.team import Team


@given(st.lists(st.integers(0, 1000), min_size=1), st.integers(1, 5))
def test_shares_cover_the_work_once_and_in_order(costs, size):
    team = Team(size)
    edges = team.shares(np.array(costs))
    assert team.between(edges, lambda first, stop: (first, stop)) == list(pairwise(edges))
    assert [cost for first, stop in pairwise(edges) for cost in costs[first:stop]] == costs
    assert max(sum(costs[first:stop]) for first, stop in pairwise(edges)) <= sum(costs) / size + max(costs)


@pytest.mark.parametrize("bad", [0, 9])
def test_an_error_in_any_thread_reaches_the_caller(bad):
    with pytest.raises(ZeroDivisionError):
        Team(3).between(range(11), lambda first, stop: 1 / (first - bad))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_finishes_its_work():
    Team(2).between(range(3), max)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(Team(2).between, (range(4), max)).get(60) == [1, 2, 3]
