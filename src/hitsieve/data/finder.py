"""What a batch run needs of a track finder."""

from dataclasses import dataclass, field
from typing import Protocol

from hitsieve.data.hits import Hits
from hitsieve.data.tracks import Tracks


@dataclass(frozen=True)
class Found:
    """One event's tracks, with seconds by stage and any further counts for `--stats`."""

    tracks: Tracks
    stages: dict[str, float]
    counts: dict[str, int] = field(default_factory=dict)


class Finder(Protocol):
    """Safe to call from several threads at once, and to send to a Dask worker."""

    @property
    def fingerprint(self) -> str:
        """Changes with anything that changes the tracks."""

    def prepare(self, hits: Hits) -> None:
        """Load whatever events like this one need, so that the first is not charged for it."""

    def __call__(self, hits: Hits, threads: int = 1) -> Found:
        """Find one event's tracks. The result does not depend on `threads`."""
