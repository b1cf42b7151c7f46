"""Threads that share the work on one event."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from typing import Any, Generic, TypeVar

import numpy as np

Item = TypeVar("Item")
Result = TypeVar("Result")


@cache
def _helpers(count: int, process: int) -> ThreadPoolExecutor:
    """They stay from event to event, as do their caches. A forked process needs its own."""
    return ThreadPoolExecutor(count, "hitsieve")


@dataclass(frozen=True)
class Team:
    """The calling thread and `size - 1` others.

    Half of them take pieces of work from the front and half from the back. So each keeps to the same part of an event.
    """

    size: int

    def between(self, edges: Sequence[int], work: Callable[[int, int], Result]) -> list[Result]:
        """Return `work(first, stop)` for each two neighbouring edges, in order."""
        results: list[Any] = [None] * (len(edges) - 1)
        pieces = deque(range(len(results)))

        def take_pieces(member: int) -> None:
            try:
                while (piece := next_piece(member)) is not None:
                    results[piece] = work(edges[piece], edges[piece + 1])
            finally:
                pieces.clear()  # after an error, the others stop too

        def next_piece(member: int) -> int | None:
            with suppress(IndexError):
                return pieces.pop() if member % 2 else pieces.popleft()
            return None

        members = range(1, min(self.size, len(results)))
        others = [_helpers(self.size - 1, os.getpid()).submit(take_pieces, member) for member in members]
        try:
            take_pieces(0)
        finally:
            started = wait([other for other in others if not other.cancel()]).done
        for other in started:
            other.result()
        return results

    def shares(self, costs: np.ndarray) -> list[int]:
        """Return the edges that cut a sequence into a piece for each thread, of about equal cost."""
        if self.size == 1:
            return [0, len(costs)]
        middles = costs.cumsum() - costs / 2
        return [0, *middles.searchsorted(np.arange(1, self.size) * (costs.sum() / self.size)).tolist(), len(costs)]


ALONE = Team(1)


class Shelf(Generic[Item]):
    """Lends working memory that no other thread is using, and keeps it from event to event."""

    def __init__(self, make: Callable[[], Item]) -> None:
        self._make, self._idle = make, list[Item]()

    @contextmanager
    def lent(self) -> Iterator[Item]:
        try:
            item = self._idle.pop()
        except IndexError:
            item = self._make()
        yield item
        self._idle.append(item)
