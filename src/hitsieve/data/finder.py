"""What a batch run needs of a track finder."""

from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

from hitsieve.data.block import Block
from hitsieve.data.columns import Ids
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


@dataclass(frozen=True)
class FoundInBlock:
    """The tracks of a block's events: first those of event 0, in their own order, then those of event 1, and so on.

    Their `hit_ids` are rows of `block.hits`, which is what `block.hits.hit_id` holds. Their `event_id` and `track_id`
    are not read: the run fills in all three with `Block.named`. `tracks_per_event` and each of `counts` have a number
    for each event. `stages` are the seconds of the whole block, which `--stats` shares out in proportion to the hits.
    """

    tracks: Tracks
    tracks_per_event: Ids
    stages: dict[str, float]
    counts: dict[str, Ids] = field(default_factory=dict)


@runtime_checkable
class BlockFinder(Protocol):
    """What a `Finder` may have besides. It is then given a table's runs of small events as blocks."""

    def find_block(self, block: Block) -> FoundInBlock | None:
        """Find on one thread, for every `i`, exactly what `self(block.event(i))` finds. `prepare` has been called.

        To decline, return None or raise InputError, as for a block with any event that would be refused. Nothing of
        this call is then used or reported, and each of the block's events is given to the finder alone.
        """
