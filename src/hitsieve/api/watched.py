"""A finder that notices when a run's events do not fit its model."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import takewhile
from typing import Any

from hitsieve.batch.run import Summary
from hitsieve.calibration.mismatch import Witness, mismatch
from hitsieve.data import Event, Found, FoundInBlock, Hits, Tracks
from hitsieve.data.block import Block
from hitsieve.hough.finder import HoughFinder
from hitsieve.support.errors import InputError


class MismatchError(InputError):
    """Tracks were lost. Those that were found are in the output file or, without one, in `tracks`."""

    def __init__(self, cause: str, result: Tracks | Summary) -> None:
        kept = (
            f"the {len(result):,} that were found are in this error's `tracks`"
            if isinstance(result, Tracks)
            else result
        )
        super().__init__(f"{cause}. Kept: {kept}")
        self.tracks = result if isinstance(result, Tracks) else None
        self.summary = None if isinstance(result, Tracks) else result


class Watched:
    """Serves one run."""

    def __init__(self, finder: HoughFinder) -> None:
        self.finder, self.witness = finder, Witness()

    def __reduce__(self) -> tuple:
        return Watched, (self.finder,)

    @property
    def fingerprint(self) -> str:
        return self.finder.fingerprint

    def prepare(self, hits: Hits) -> None:
        self.finder.prepare(hits)

    def __call__(self, hits: Hits, threads: int = 1) -> Found:
        found = self.finder(hits, threads)
        self.witness.see(hits, found.tracks)
        return found

    @property
    def largest_in_block(self) -> int:
        return self.finder.largest_in_block

    def find_block(self, block: Block) -> FoundInBlock | None:
        if (found := self.finder.find_block(block)) is not None:
            self.witness.see_block(block, found)
        return found

    def require_a_match(self, result: Any, events: Iterable[Event]) -> None:
        """If the work was done in other processes, the first of the run's `events` are found again."""
        if not self.witness.kept:
            finder = self.finder if self.finder.backend == "cpu" else HoughFinder(self.finder.model)
            with suppress(InputError):
                for event in takewhile(lambda _: self.witness.wants_one(), events):
                    self.witness.see(event.hits, finder(event.hits).tracks)
        if cause := mismatch(self.finder.model, self.finder.placer, self.witness.kept):
            raise MismatchError(cause, result)
