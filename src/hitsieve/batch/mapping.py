"""A map over a stream, in order and in bounded memory."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future
from typing import TypeVar

from hitsieve.support.errors import InputError
from hitsieve.support.threads import DaemonPool, usable_cores

Item = TypeVar("Item")
Result = TypeVar("Result")
_AHEAD_PER_THREAD = 2


def thread_count(threads: int | None) -> int:
    if threads is not None and threads < 1:
        raise InputError(f"threads is {threads}: it must be at least 1")
    return threads or usable_cores()


def ordered_map(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    *,
    threads: int | None = None,
    scheduler: str | None = None,
) -> Generator[Result, None, None]:
    """Yield `function(item)` for each item in order, taking only a few items ahead.

    The work is done by `threads` threads (default: the usable cores) or, with `scheduler`, by that Dask cluster.
    """
    threads = thread_count(threads)
    if scheduler is not None:
        from hitsieve.batch.cluster import cluster_map

        return cluster_map(function, items, scheduler)
    return _threaded_map(function, items, threads)


def _threaded_map(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Generator[Result, None, None]:
    """Even one thread is not the caller's, which must stay free for Ctrl-C. The two take turns, and so use one core."""
    running, ahead = deque[Future[Result]](), 1 if threads == 1 else _AHEAD_PER_THREAD * threads
    with DaemonPool(threads) as pool:
        for item in items:
            running.append(pool.submit(function, item))
            if len(running) >= ahead:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
