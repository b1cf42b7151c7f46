"""One event's work, from its file to its tracks."""

from dataclasses import dataclass
from time import perf_counter
from typing import Any

from hitsieve.data import Finder, Tracks
from hitsieve.io import trackml
from hitsieve.io.source import Pending
from hitsieve.support.errors import InputError, UnfitMachineError
from hitsieve.support.table import FileError


@dataclass(frozen=True)
class Outcome:
    """An event's entry in `--stats`, and its tracks. A bad event has none, and an `error` in its entry."""

    stats: dict[str, Any]
    tracks: Tracks | None = None


@dataclass
class EventJob:
    finder: Finder
    threads: int
    as_submission: bool
    _prepared: bool = False

    def __call__(self, pending: Pending) -> Outcome:
        try:
            hits = pending.load().hits
            if not self._prepared:
                self.finder.prepare(hits)
                self._prepared = True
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
