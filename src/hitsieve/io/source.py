"""Events that are known by id and not read yet."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, groupby, islice, repeat
from typing import Protocol, TypeVar

from hitsieve.data import Event
from hitsieve.data.block import BLOCK_EVENTS, BLOCK_HITS, Block, EventBlock
from hitsieve.support.errors import InputError
from hitsieve.support.table import FileError, reading

Loader = Callable[[], Event]
Item = TypeVar("Item", bound=Sized)


@dataclass(frozen=True)
class Pending:
    """One event. It can be sent to a worker, which reads and checks it by calling `load`."""

    origin: str
    event_id: int | None  # None if its file cannot even be opened
    loader: Loader

    def __len__(self) -> int:
        return 1

    def load(self) -> Event:
        with reading(self.origin):
            return self.loader()


class Run(Protocol):
    """Events that follow one another in a table."""

    @property
    def event_ids(self) -> Sequence[int]: ...

    def loaders(self) -> Iterable[Loader]: ...

    def merged(self) -> EventBlock:
        """Raises InputError if an event is bad, or is unlike the others."""


@dataclass(frozen=True)
class PendingBlock:
    """Several small events. They can be sent to a worker, which loads them all at once or else goes through them."""

    origin: str
    run: Run

    def __len__(self) -> int:
        return len(self.run.event_ids)

    def __iter__(self) -> Iterator[Pending]:
        for event_id, loader in zip(self.run.event_ids, self.run.loaders(), strict=True):
            yield Pending(f"{self.origin}, event {event_id}", event_id, loader)

    def load(self) -> EventBlock | None:
        """Return None if the events must be loaded one at a time, which names those that are bad."""
        with suppress(InputError), reading(self.origin):
            return self.run.merged()
        return None


@dataclass(frozen=True)
class PendingFiles:
    """Small events that each have a source of their own, to be loaded as a block without truth."""

    events: list[Pending]

    def __len__(self) -> int:
        return len(self.events)

    def __iter__(self) -> Iterator[Pending]:
        return iter(self.events)

    def load(self) -> EventBlock | None:
        """As `PendingBlock.load`."""
        with suppress(InputError):
            block = Block.of([pending.load().hits for pending in self.events])
            return EventBlock(block, Event(block.hits), None)
        return None


@dataclass(frozen=True)
class Source:
    """A file or table. `loaders` gives a loader for each of its events, in order, and `runs` gives the same in runs."""

    origin: str
    event_ids: Sequence[int | None]
    loaders: Callable[[], Iterable[Loader]]
    runs: Callable[[], Iterable[Run]] | None = None
    size: int | None = None  # the most hits that its only event can have, where that is known without reading it

    @classmethod
    def of_one(cls, origin: str, event_id: int | None, loader: Loader, size: int | None = None) -> "Source":
        return cls(origin, [event_id], lambda: [loader], size=size)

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

    def in_blocks(self, skip: int = 0) -> Iterator[Pending | PendingBlock]:
        """Yield the events after the first `skip`, with small ones together.

        If the stream breaks, the rest are read one at a time, so that it costs the same events as it does then.
        """
        done = 0
        with suppress(InputError), reading(self.origin):
            for run in self.runs() if self.runs else ():
                block = PendingBlock(self.origin, run)
                if done >= skip and len(block) > 1:
                    yield block
                elif done + len(block) > skip:
                    yield from islice(block, max(skip - done, 0), None)
                done += len(block)
        if done < len(self.event_ids):
            yield from islice(self, max(done, skip), None)


def gathered(sources: Iterable[Source], largest: int) -> Iterator[Source | PendingFiles]:
    """Yield the sources, with those together that follow one another and have one event of up to `largest` hits."""
    for small, run in groupby(sources, lambda source: 0 < (source.size or 0) <= largest):
        group, hits = list[Source](), 0
        for source in run:
            if not small or hits + (source.size or 0) > BLOCK_HITS or len(group) == BLOCK_EVENTS:
                yield from _together(group)
                group, hits = [], 0
            group.append(source)
            hits += source.size or 0
        yield from _together(group)


def _together(group: list[Source]) -> Sequence[Source | PendingFiles]:
    return [PendingFiles(list(chain.from_iterable(group)))] if len(group) > 1 else group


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


def with_progress(items: Iterable[Item], description: str, total: int) -> Iterator[Item]:
    """Yield `items`, with a bar that counts events. An item's length is its number of them."""
    if not (sys.stderr and sys.stderr.isatty()):
        return iter(items)
    from hitsieve.support.progress import progress  # Rich is slow to import

    steps = chain.from_iterable(chain([item], repeat(None, len(item) - 1)) for item in items)
    return (item for item in progress(steps, description, total) if item is not None)
