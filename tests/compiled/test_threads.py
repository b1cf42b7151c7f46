"""Threads that parallel_for one event."""

import multiprocessing
import threading

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hitsieve.compiled.instructions import atomic_add, atomic_read
from hitsieve.compiled.jit import jitted
from hitsieve.compiled.threads import MAX_THREADS, _others, parallel_for, thread_pool


@jitted(inline=False)
def mark(task, thread, done, step):
    done[thread, step, task] += 1


@numba.njit(nogil=True)
def run_steps(threads, done, tasks):
    for step in range(len(tasks)):
        parallel_for(threads, mark, tasks[step], (done, step))


def times_done(tasks, threads):
    done = np.zeros((MAX_THREADS, len(tasks), max(tasks)), int)
    with thread_pool(threads) as pool:
        run_steps(pool, done, np.array(tasks))
    return done.sum(0).tolist()


@given(st.lists(st.integers(0, 3000), min_size=1, max_size=30), st.sampled_from([1, 2, 5, 100]))
def test_every_task_is_done_once(tasks, threads):
    assert times_done(tasks, threads) == (np.arange(max(tasks)) < np.array(tasks)[:, None]).tolist()


@jitted(inline=False)
def meet(task, thread, arrived):
    atomic_add(arrived, 0, 1)
    for _ in range(10**10):
        if atomic_read(arrived, 0) == 2:
            arrived[1 + task] = 1 + thread
            return


@jitted(inline=False)
def fail_at(task, thread, failing):
    if task == failing:
        raise IndexError


@numba.njit(nogil=True)
def run_meeting(threads, arrived):
    parallel_for(threads, meet, 2, (arrived,))


@numba.njit(nogil=True)
def run_failing(threads, failing):
    parallel_for(threads, fail_at, 100, (failing,))


def test_two_threads_work_at_the_same_time():
    arrived = np.zeros(3, np.int64)
    with thread_pool(2) as threads:
        run_meeting(threads, arrived)
    assert sorted(arrived[1:]) == [1, 2]


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("failing", [0, 99])
def test_an_exception_in_any_thread_is_raised(threads, failing):
    with thread_pool(threads) as pool:
        with pytest.raises(RuntimeError, match="raised an exception"):
            run_failing(pool, failing)
        run_failing(pool, -1)


def test_work_does_not_wait_for_a_helper_that_is_busy_elsewhere():
    with thread_pool(2):
        assert times_done([3], 2) == [[1, 1, 1]]


def test_an_error_frees_the_others():
    with pytest.raises(ZeroDivisionError), thread_pool(2):
        raise ZeroDivisionError
    pool = _others(1, multiprocessing.current_process().pid)
    assert pool.submit(threading.get_ident).result(60) != threading.get_ident()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_finishes_its_work():
    times_done([3], 2)
    _others(1, multiprocessing.current_process().pid).submit(int).result(60)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(times_done, ([3], 2)).get(60) == [[1, 1, 1]]
