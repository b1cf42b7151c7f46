"""Threads that share the work on one event."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, TypeVar

import numpy as np

Result = TypeVar("Result")


class Team:
    """The calling thread and `size - 1` others. Each takes the next piece of work as soon as it is free."""

    def __init__(self, size: int) -> None:
        self.size, self._pool = size, ThreadPoolExecutor(max(size - 1, 1))

    def dismiss(self) -> None:
        self._pool.shutdown(wait=False)

    def between(self, edges: Sequence[int], work: Callable[[int, int], Result]) -> list[Result]:
        """Return `work(first, stop)` for each two neighbouring edges, in order."""
        results: list[Any] = [None] * (len(edges) - 1)
        pieces = iter(range(len(results)))

        def take_pieces() -> None:
            try:
                for piece in pieces:
                    results[piece] = work(edges[piece], edges[piece + 1])
            finally:
                list(pieces)  # after an error, the others stop too

        others = [self._pool.submit(take_pieces) for _ in range(min(self.size, len(results)) - 1)]
        try:
            take_pieces()
        finally:
            wait(others)
        for other in others:
            other.result()
        return results

    def shares(self, costs: np.ndarray) -> list[int]:
        """Return the edges that cut a sequence into a piece for each thread, of about equal cost."""
        if self.size == 1:
            return [0, len(costs)]
        middles = costs.cumsum() - costs / 2
        return [0, *middles.searchsorted(np.arange(1, self.size) * (costs.sum() / self.size)).tolist(), len(costs)]


ALONE = Team(1)
