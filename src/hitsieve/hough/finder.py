"""Finding one event's tracks with a Model."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np

from hitsieve.compiled.threads import SERIAL, ThreadPool, load_thread_kernel, thread_pool
from hitsieve.data import Found, FoundInBlock, Hits
from hitsieve.data.block import SMALL_EVENT, Block
from hitsieve.data.columns import read_only
from hitsieve.hough.ambiguity import withdraw
from hitsieve.hough.backends.base import PassResult, PassRunner
from hitsieve.hough.backends.cpu.backend import CpuPass
from hitsieve.hough.backends.cuda import require_gpu
from hitsieve.hough.effort import effort_allowed
from hitsieve.hough.finding.cluster_sizes import sizes_disagree
from hitsieve.hough.hits.checks import check_events
from hitsieve.hough.hits.grid import Grid
from hitsieve.hough.hits.local import LocalHits, to_local
from hitsieve.hough.hits.placing import Placer
from hitsieve.hough.hits.sorting import build_grid
from hitsieve.hough.model import Model
from hitsieve.hough.model.constants import PassConstants
from hitsieve.hough.track_table import Chosen, FinalFit, TrackModelFit, Wanted, table_builder
from hitsieve.support.errors import InputError
from hitsieve.support.stopwatch import Stopwatch

BACKENDS = ("cpu", "cuda", "reference")
# Once glibc has seen a block this large freed, it keeps smaller ones for the next event. Fresh pages cost a tenth more.
_KEPT_BYTES = 31 << 20
_PLAIN = Wanted()


class HoughFinder:
    def __init__(self, model: Model, backend: str = "cpu", wanted: Wanted = _PLAIN) -> None:
        if backend not in BACKENDS:
            raise InputError(f"backend is {backend!r}: choose {' or '.join(BACKENDS)}")
        self.model, self.backend, self.wanted, self._prepared = model, backend, wanted, False
        np.empty(_KEPT_BYTES, np.uint8)

    def __reduce__(self) -> tuple:
        return HoughFinder, (self.model, self.backend, self.wanted)

    @property
    def fingerprint(self) -> str:
        return f"hough-{self.backend}-{self.wanted}-{self.model.fingerprint}"

    @cached_property
    def passes(self) -> Sequence[PassRunner]:
        if self.backend == "cuda":
            require_gpu()
            from hitsieve.hough.backends.cuda.backend import passes_for

            return passes_for(self.model)
        return [CpuPass(constants, literal=self.backend == "reference") for constants in self._constants]

    @cached_property
    def placer(self) -> Placer:
        return Placer(self.model, self._preparation[0])

    @cached_property
    def _preparation(self) -> tuple[Callable[..., LocalHits], Callable[..., Grid]]:
        """How hits get their local coordinates, and become a pass's Grid."""
        if self.backend != "cuda":
            return to_local, build_grid
        require_gpu()
        from hitsieve.hough.backends.cuda.measuring import Measuring
        from hitsieve.hough.backends.cuda.sorting import unsorted_grid

        return Measuring(self.model.layers), unsorted_grid

    @cached_property
    def _constants(self) -> list[PassConstants]:
        return self.model.constants

    @cached_property
    def _table_builder(self) -> FinalFit | TrackModelFit:
        return table_builder(self.model, self.wanted)

    @cached_property
    def _for_layouts(self) -> list["HoughFinder"]:
        return [HoughFinder(self.model.with_layout(each), self.backend, self.wanted) for each in self.model.layouts]

    def for_event(self, hits: Hits) -> "HoughFinder":
        """Return the finder whose cells suit an event of this size."""
        return self._for_size(len(hits))

    def _for_size(self, hits: int) -> "HoughFinder":
        pairs = zip(self.model.layouts, self._for_layouts, strict=True)
        return next((finder for layout, finder in pairs if layout.fewest <= hits < layout.most), self)

    def run(
        self, local: LocalHits, watch: Stopwatch, threads: ThreadPool = SERIAL
    ) -> Iterator[tuple[Grid, PassResult]]:
        """Run each pass on the hits that the earlier ones left. Yield those hits, and its result.

        If the first shows that the cluster sizes are unlike the sample's, all passes go without them.
        """
        allowed = effort_allowed(self.model.provenance["hits"])
        for number, run_pass in enumerate(self.passes):
            grid = self._preparation[1](self.model.layers, local, threads)
            watch.lap("sort")
            result = run_pass(grid, threads, watch, allowed)
            if number == 0 and sizes_disagree(self._constants[0], grid, result.candidates, result.accepted):
                local = local._replace(cluster_sizes=local.cluster_sizes[:0])
                allowed -= result.counts["effort"]
                result = run_pass(grid._replace(cluster_sizes=local.cluster_sizes), threads, watch, allowed)
                result.counts["ignored_cluster_sizes"] = int(local.counts.sum())
            allowed -= result.counts["effort"]
            if number + 1 < len(self.passes):
                withdraw(result.candidates, result.accepted, grid.row, local)
            yield grid, result
            watch.lap("resolve")

    def prepare(self, hits: Hits) -> None:
        if not (finder := self.for_event(hits))._prepared:
            load_thread_kernel()
            finder._find(hits.take(np.zeros(0, np.int64)), 1)
            finder._prepared = True

    def __call__(self, hits: Hits, threads: int = 1) -> Found:
        return self.for_event(hits)._find(hits, threads)

    def _find(self, hits: Hits, threads: int) -> Found:
        watch, parts = Stopwatch(), []
        with thread_pool(threads) as pool:
            placed, local, counts = self.placer(hits, pool)
            for grid, result in self.run(local, watch, pool):
                parts.append(Chosen(result.candidates, result.accepted, grid.row, grid))
                counts |= {name: counts.get(name, 0) + count for name, count in result.counts.items()}
            tracks = self._table_builder(hits, placed, parts, pool)
        watch.lap("final fit")
        return Found(tracks, watch.stages, counts)

    @cached_property
    def largest_in_block(self) -> int:
        """The most hits of an event that `find_block` takes. It needs the final fit, and no second look at an event."""
        model = self.model
        if self.backend != "cpu" or model.fit is None or model.all_layers or model.coordinates.sized:
            return 0
        return min([SMALL_EVENT, *(layout.most - 1 for layout in model.layouts)])

    def find_block(self, block: Block) -> FoundInBlock | None:
        """Find many small events, with one call for each pass."""
        if np.diff(block.offsets).max() > self.largest_in_block:
            return None
        finder, watch, parts = self._for_size(1), Stopwatch(), []
        placed, local, _ = self.placer(block.hits)
        if (counts := check_events(local, block.offsets)) is None:
            return None
        local, rows = local._replace(hit_id=read_only(block.hit_id)), np.arange(len(placed), dtype=np.uint32)
        allowed = effort_allowed(self.model.provenance["hits"])
        for run_pass in finder.passes:
            assert isinstance(run_pass, CpuPass)
            if (result := run_pass.in_events(local, block.offsets, allowed)) is None:
                return None
            found, total, more = result
            counts |= {name: counts.get(name, 0) + count for name, count in more.items()}
            parts.append(Chosen(found.tracks, np.arange(total), rows))
            withdraw(found.tracks, parts[-1].accepted, rows, local)
        if counts["effort"].max() > allowed:
            return None
        watch.lap("fit")
        assert isinstance(finder._table_builder, FinalFit)
        tracks = finder._table_builder(block.hits, placed, parts, SERIAL, block.offsets)
        event = np.searchsorted(block.offsets, tracks.hit_ids[tracks.offsets[:-1]], "right") - 1
        tracks = tracks.take(np.argsort(event, kind="stable")) if len(parts) > 1 else tracks
        watch.lap("final fit")
        return FoundInBlock(tracks, np.bincount(event, minlength=len(block)), watch.stages, counts)
