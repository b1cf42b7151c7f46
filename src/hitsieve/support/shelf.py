"""Working memory for threads."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Generic, TypeVar

Item = TypeVar("Item")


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
