"""Threads that share one event."""

import multiprocessing
import threading

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hitsieve.hough.atomics import atomic_add, atomic_read
from hitsieve.hough.calling import called
from hitsieve.hough.team import MAX_SIZE, _helpers, share, team_of


@called
def mark(piece, member, done, step):
    done[member, step, piece] += 1


@numba.njit(nogil=True)
def run_steps(team, done, pieces):
    for step in range(len(pieces)):
        share(team, mark, pieces[step], (done, step))


def times_done(pieces, threads):
    done = np.zeros((MAX_SIZE, len(pieces), max(pieces)), int)
    with team_of(threads) as team:
        run_steps(team, done, np.array(pieces))
    return done.sum(0).tolist()


@given(st.lists(st.integers(0, 3000), min_size=1, max_size=30), st.sampled_from([1, 2, 5, 100]))
def test_every_piece_is_done_once(pieces, threads):
    assert times_done(pieces, threads) == (np.arange(max(pieces)) < np.array(pieces)[:, None]).tolist()


@called
def meet(piece, member, arrived):
    atomic_add(arrived, 0, 1)
    for _ in range(10**10):
        if atomic_read(arrived, 0) == 2:
            arrived[1 + piece] = 1 + member
            return


@called
def fail_at(piece, member, failing):
    if piece == failing:
        raise IndexError


@numba.njit(nogil=True)
def run_meeting(team, arrived):
    share(team, meet, 2, (arrived,))


@numba.njit(nogil=True)
def run_failing(team, failing):
    share(team, fail_at, 100, (failing,))


def test_two_threads_work_at_the_same_time():
    arrived = np.zeros(3, np.int64)
    with team_of(2) as team:
        run_meeting(team, arrived)
    assert sorted(arrived[1:]) == [1, 2]


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("failing", [0, 99])
def test_an_exception_in_any_thread_is_raised(threads, failing):
    with team_of(threads) as team:
        with pytest.raises(RuntimeError, match="raised an exception"):
            run_failing(team, failing)
        run_failing(team, -1)


def test_work_does_not_wait_for_a_helper_that_is_busy_elsewhere():
    with team_of(2):
        assert times_done([3], 2) == [[1, 1, 1]]


def test_an_error_frees_the_helpers():
    with pytest.raises(ZeroDivisionError), team_of(2):
        raise ZeroDivisionError
    pool = _helpers(1, multiprocessing.current_process().pid)
    assert pool.submit(threading.get_ident).result(60) != threading.get_ident()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_finishes_its_work():
    times_done([3], 2)
    _helpers(1, multiprocessing.current_process().pid).submit(int).result(60)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(times_done, ([3], 2)).get(60) == [[1, 1, 1]]
