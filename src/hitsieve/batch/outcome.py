"""The work on one event or one block of small events, from the file to the tracks."""

from collections.abc import Iterator
from dataclasses import dataclass
from time import perf_counter
from typing import Any

import numpy as np

from hitsieve.data import BlockFinder, Finder, Hits, Tracks
from hitsieve.data.block import SMALL_EVENT
from hitsieve.io import trackml
from hitsieve.io.source import Pending, PendingBlock, PendingFiles
from hitsieve.support.errors import InputError, UnfitMachineError
from hitsieve.support.table import FileError


@dataclass(frozen=True)
class Outcome:
    """An event's entry in `--stats`, and its tracks. A bad event has none, and an `error` in its entry.

    A block's entry has a list for each count, with a number for each event, and the times of the whole block.
    """

    stats: dict[str, Any]
    tracks: Tracks | None = None

    def __len__(self) -> int:
        return len(self.stats["event_id"]) if isinstance(self.stats["event_id"], list) else 1

    def total(self, name: str) -> int:
        return sum(self.stats[name]) if isinstance(self.stats[name], list) else self.stats[name]

    def entries(self) -> Iterator[dict[str, Any]]:
        """Yield each event's entry. A block's time is shared out in proportion to the hits."""
        stats = self.stats
        if not isinstance(stats["event_id"], list):
            yield stats
            return
        counts, total = {name: own for name, own in stats.items() if isinstance(own, list)}, self.total("hits")
        for index, hits in enumerate(stats["hits"]):
            stages = {name: round(seconds * hits / total, 9) for name, seconds in stats["stages"].items()}
            times = {"seconds": round(stats["seconds"] * hits / total, 9), "stages": stages}
            yield stats | {name: own[index] for name, own in counts.items()} | times


@dataclass
class EventJob:
    finder: Finder
    threads: int
    as_submission: bool
    _prepared: bool = False

    @property
    def largest_in_block(self) -> int:
        """The most hits of an event that may come in a block. A finder can lower that with a property of this name."""
        takes_blocks = isinstance(self.finder, BlockFinder) and not self.as_submission
        return getattr(self.finder, "largest_in_block", SMALL_EVENT) if takes_blocks else 0

    def __call__(self, pending: Pending | PendingBlock | PendingFiles) -> list[Outcome]:
        if isinstance(pending, Pending):
            return [self._alone(pending)]
        outcome = self._together(pending)
        return list(map(self._alone, pending)) if outcome is None else [outcome]

    def _prepare(self, hits: Hits) -> None:
        if not self._prepared:
            self.finder.prepare(hits)
            self._prepared = True

    def _together(self, pending: PendingBlock | PendingFiles) -> Outcome | None:
        if not isinstance(self.finder, BlockFinder) or (loaded := pending.load()) is None:
            return None
        block = loaded.block
        try:
            self._prepare(block.event(0))
            start = perf_counter()
            found = self.finder.find_block(block)
            seconds = perf_counter() - start
        except UnfitMachineError:
            raise
        except InputError:
            return None
        if found is None:
            return None
        sizes = {"event_id": block.event_ids, "hits": np.diff(block.offsets), "tracks": found.tracks_per_event}
        stats = _listed(sizes) | {"seconds": seconds} | _listed(found.counts) | {"stages": found.stages}
        return Outcome(stats, block.named(found.tracks, found.tracks_per_event))

    def _alone(self, pending: Pending) -> Outcome:
        try:
            hits = pending.load().hits
            self._prepare(hits)
            start = perf_counter()
            found = self.finder(hits, self.threads)
            seconds = perf_counter() - start
        except UnfitMachineError:
            raise
        except InputError as error:
            message = str(error) if isinstance(error, FileError) else f"{pending.origin}: {error}"
            return Outcome({"event_id": pending.event_id, "error": message})
        stats = {"event_id": hits.event_id, "hits": len(hits), "tracks": len(found.tracks), "seconds": seconds}
        stats |= {name: int(count) for name, count in found.counts.items()}
        tracks = trackml.partition(found.tracks, hits.event_id, hits.hit_id) if self.as_submission else found.tracks
        return Outcome({**stats, "stages": found.stages}, tracks)


def _listed(counts: dict[str, np.ndarray]) -> dict[str, Any]:
    return {name: own.astype(np.int64).tolist() for name, own in counts.items()}
