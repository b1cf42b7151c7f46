"""Events that are known by id and not read yet."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from hitsieve.data import Event
from hitsieve.support.errors import InputError
from hitsieve.support.table import FileError, reading

Loader = Callable[[], Event]


@dataclass(frozen=True)
class Pending:
    """One event. It can be sent to a worker, which reads and checks it by calling `load`."""

    origin: str
    event_id: int | None  # None if its file cannot even be opened
    loader: Loader

    def load(self) -> Event:
        with reading(self.origin):
            return self.loader()


@dataclass(frozen=True)
class Source:
    """A file or table. `loaders` gives a loader for each of its events, in order."""

    origin: str
    event_ids: Sequence[int | None]
    loaders: Callable[[], Iterable[Loader]]

    @classmethod
    def of_one(cls, origin: str, event_id: int | None, loader: Loader) -> "Source":
        return cls(origin, [event_id], lambda: [loader])

    @classmethod
    def unreadable(cls, origin: str, error: InputError) -> "Source":
        """A source whose error waits for its turn, so that the other files are still read."""
        return cls.of_one(origin, None, partial(_fail, str(error)))

    def __iter__(self) -> Iterator[Pending]:
        """If a stream breaks, each event that it still owed fails with that error."""
        loaders, failure = iter(self.loaders()), None
        for event_id in self.event_ids:
            origin = self.origin if len(self.event_ids) == 1 else f"{self.origin}, event {event_id}"
            if failure is None:
                try:
                    with reading(self.origin):
                        loader = next(loaders)
                except InputError as error:
                    failure = error
            if failure is not None:
                loader = partial(_fail, f"event {event_id} of {failure}")
            yield Pending(origin, event_id, loader)


def _fail(message: str) -> Event:
    raise FileError(message)


def require_distinct_events(sources: Iterable[Source]) -> None:
    origins: dict[int, str] = {}
    for source in sources:
        for event_id in source.event_ids:
            if event_id in origins:
                raise InputError(
                    f"{origins[event_id]} and {source.origin} both hold event {event_id}: give each event its own "
                    "event_id, or its own last number in the file's name"
                )
            if event_id is not None:
                origins[event_id] = source.origin


def events_of(sources: Iterable[Source]) -> Iterator[Event]:
    for source in sources:
        for pending in source:
            yield replace(pending.load(), origin=pending.origin)
