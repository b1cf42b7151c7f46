"""The work of `cover` on one event, wedge file or block of small events."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from hitsieve.data import Hits
from hitsieve.data.block import Block
from hitsieve.data.columns import Ids
from hitsieve.data.patches import Patches
from hitsieve.io.source import Pending, PendingBlock
from hitsieve.io.wedges import WedgeFile
from hitsieve.patches.barrel import barrel_of, barrels_of, hits_and_sizes
from hitsieve.patches.beam import locate_beam
from hitsieve.patches.cover import Cover, cover_wedges
from hitsieve.patches.event import Wedged, patches_of
from hitsieve.patches.settings import PAPER_FIELD, Settings
from hitsieve.patches.superpoints import Features
from hitsieve.patches.wedges import FEWEST_LAYERS, Layout, ideal_layout
from hitsieve.support.errors import InputError
from hitsieve.support.stopwatch import Stopwatch
from hitsieve.support.table import reading

Z0_BINS = 30  # of the loss in `--stats`
_COUNTED = "wedges", "patches", "trial_patches", "crowded"
_MOST_WEDGES = 1 << 20  # in a block, whose patches are all in memory


class Job(NamedTuple):
    origin: str
    event_id: int | None
    load: Callable[[], Hits | WedgeFile]

    @classmethod
    def of(cls, pending: Pending) -> "Job":
        return cls(pending.origin, pending.event_id, partial(_hits, pending))


def _hits(pending: Pending) -> Hits:
    return pending.load().hits


@dataclass(frozen=True)
class Covered:
    """Events' patches, and the entry of each in `--stats`. A bad event has no patches, and an `error` in its entry."""

    patches: Patches | None
    entries: list[dict[str, Any]]

    def __len__(self) -> int:
        return len(self.entries)


class Cut(NamedTuple):
    """Some events' hits in wedges. `hit_id` is indexed by the features' ids."""

    features: Features
    radii: np.ndarray
    layout: Layout
    hit_id: Ids
    events: Ids  # their places in the block


@dataclass(frozen=True)
class Plan:
    settings: Settings
    method: str
    margin_for_wedge_files: bool

    def cuts(self, loaded: Hits | Block | WedgeFile, watch: Stopwatch) -> Iterator[Cut]:
        """An event on fewer than two layers is in none."""
        if isinstance(loaded, WedgeFile):
            settings = self.settings if self.margin_for_wedge_files else replace(self.settings, margin=0)
            settings = replace(settings, field=PAPER_FIELD) if settings.field is None else settings
            shape = loaded.wedges, len(loaded.radii)
            features = Features.sorted(loaded.wedge, loaded.layer, loaded.z, np.arange(len(loaded.z)), shape)
            layout = ideal_layout(loaded.radii, loaded.half_length, settings)
            yield Cut(features, loaded.radii[None], layout, loaded.hit_id, np.arange(1))
            return
        settings = self.settings.for_event(hits_and_sizes(loaded)[0])
        for barrel in barrels_of(loaded, settings.wedges):
            watch.lap("wedges")
            if barrel.layers >= 2:
                centred = barrel.about(settings.beam or locate_beam(barrel, settings))
                watch.lap("beam")
                wedged = Wedged.of(centred, settings)
                yield Cut(wedged.features, barrel.radii, wedged.layout, barrel.hit_id, barrel.events)

    def cover(self, cut: Cut, threads: int) -> Cover:
        field, size, margin = cut.layout.field, self.settings.size, cut.layout.z_margin
        return cover_wedges(
            cut.features, cut.radii, field, size=size, method=self.method, margin=margin, threads=threads
        )

    def run(self, job: Job | PendingBlock, threads: int) -> list[Covered]:
        """A block in which anything is wrong goes one event at a time, which names those that are bad."""
        if isinstance(job, Job):
            return [self._alone(job, threads)]
        if len(job) * self.settings.wedges <= _MOST_WEDGES and (loaded := job.load()):
            with suppress(InputError):
                block = loaded.block
                patches, entries = self._covered(block, block.event_ids, np.diff(block.offsets), threads)
                return [Covered(replace(patches, hit_ids=block.hit_id[patches.hit_ids]), entries)]
        return [self._alone(Job.of(pending), threads) for pending in job]

    def _alone(self, job: Job, threads: int) -> Covered:
        try:
            with reading(job.origin):
                loaded = job.load()
                return Covered(*self._covered(loaded, np.array([loaded.event_id]), np.array([len(loaded.z)]), threads))
        except InputError as error:
            return Covered(None, [{"event_id": job.event_id, "error": str(error)}])

    def _covered(
        self, loaded: Hits | Block | WedgeFile, event_ids: Ids, sizes: Ids, threads: int
    ) -> tuple[Patches, list[dict[str, Any]]]:
        counts, loss = np.zeros((len(sizes), len(_COUNTED)), np.int64), np.zeros((len(sizes), Z0_BINS))
        watch, parts = Stopwatch(), []
        for cut in self.cuts(loaded, watch):
            watch.lap("wedges")
            covered = self.cover(cut, threads)
            watch.lap("cover")
            parts.append(patches_of(covered, cut.events, cut.hit_id))
            watch.lap("list")
            patches, trials = (own.reshape(len(cut.events), -1) for own in (covered.counts, covered.trials))
            wedges = np.full(len(patches), patches.shape[1])
            counts[cut.events] = np.transpose([wedges, patches.sum(1), trials.sum(1), covered.strips.crowded])
            loss[cut.events] = 1e6 * covered.loss(Z0_BINS).reshape(*patches.shape, Z0_BINS).mean(1)
            watch.lap("loss")
        joined = parts[0] if len(parts) == 1 else Patches.concatenate(parts)
        if len(parts) > 1:
            joined = joined.take(np.argsort(joined.event_id, kind="stable"))
        stages = {name: seconds for name, seconds in watch.stages.items() if name != "loss"}
        return replace(joined, event_id=event_ids[joined.event_id]), _entries(event_ids, sizes, stages, counts, loss)

    def warm_up(self, for_hits: bool) -> None:
        """Compile or load the kernels, so that no event's time includes that."""
        layers = np.arange(FEWEST_LAYERS)
        barrel = barrel_of(Hits(50 + 50 * layers, 0 * layers, 0 * layers, layers))
        Wedged.of(barrel, Settings(PAPER_FIELD, wedges=1)).cover(2, self.method)
        if for_hits and self.settings.beam is None:
            locate_beam(barrel, Settings(PAPER_FIELD))


def _entries(
    event_ids: Ids, sizes: Ids, stages: dict[str, float], counts: Ids, loss: np.ndarray
) -> list[dict[str, Any]]:
    """A block's time is shared out in proportion to the hits."""
    shares, entries = sizes / sizes.sum() if len(sizes) > 1 else np.ones(1), []
    columns = (column.tolist() for column in (event_ids, sizes, shares, counts, loss.mean(1), loss))
    for event_id, hits, share, counted, mean, by_z0 in zip(*columns, strict=True):
        own = {name: seconds * share for name, seconds in stages.items()}
        entry = {"event_id": event_id, "hits": hits, "tracks": 0, "seconds": sum(own.values()), "stages": own}
        entries.append(entry | dict(zip(_COUNTED, counted, strict=True)) | {"loss_ppm": mean, "loss_ppm_by_z0": by_z0})
    return entries
