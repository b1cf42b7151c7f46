"""Finding one event's tracks with a Model."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from hitsieve.data import Found, Hits
from hitsieve.hough.admission import admit
from hitsieve.hough.backend import CpuPass, Sieved
from hitsieve.hough.cuda import require_gpu
from hitsieve.hough.effort import effort_allowed
from hitsieve.hough.measuring import Measured, measure
from hitsieve.hough.model import Model
from hitsieve.hough.resolve import withdraw
from hitsieve.hough.results import Chosen, Reporter
from hitsieve.hough.size_check import sizes_disagree
from hitsieve.hough.sorting import build_grid
from hitsieve.hough.team import ALONE, Team, load_helpers, team_of
from hitsieve.support.errors import InputError
from hitsieve.support.stopwatch import Stopwatch

BACKENDS = ("cpu", "cuda", "reference")
# Once glibc has seen a block this large freed, it keeps smaller ones for the next event. Fresh pages cost a tenth more.
_KEPT_BYTES = 31 << 20


class HoughFinder:
    def __init__(self, model: Model, backend: str = "cpu") -> None:
        if backend not in BACKENDS:
            raise InputError(f"backend is {backend!r}: choose {' or '.join(BACKENDS)}")
        self.model, self.backend, self._prepared = model, backend, False
        np.empty(_KEPT_BYTES, np.uint8)

    def __reduce__(self) -> tuple:
        return HoughFinder, (self.model, self.backend)

    @property
    def fingerprint(self) -> str:
        return f"hough-{self.backend}-{self.model.fingerprint}"

    @cached_property
    def passes(self) -> list[Any]:
        if self.backend == "cuda":
            require_gpu()
            from hitsieve.hough.cuda.backend import passes_for

            return passes_for(self.model)
        return [CpuPass(stage, literal=self.backend == "reference") for stage in self.model.stages]

    @cached_property
    def _reporter(self) -> Reporter:
        return Reporter(self.model)

    def run(self, measured: Measured, watch: Stopwatch, team: Team = ALONE) -> Iterator[tuple[np.ndarray, Sieved]]:
        """Run each pass on the hits that the earlier ones left. Yield its hits' rows in the event, and its result.

        If the first shows that the cluster sizes are unlike the sample's, all passes go without them.
        """
        model, allowed = self.model, effort_allowed(self.model.provenance["hits"])
        for sieve in self.passes:
            grid = build_grid(model.layers, measured, team)
            watch.lap("sort")
            sieved = sieve(grid, team, watch, allowed)
            if sieve is self.passes[0] and sizes_disagree(model.families[model.passes[0].family], grid, sieved):
                measured, grid = measured._replace(sizes=measured.sizes[:0]), grid._replace(sizes=grid.sizes[:0])
                allowed -= sieved.counts["effort"]
                sieved = sieve(grid, team, watch, allowed)
                sieved.counts["ignored_cluster_sizes"] = len(grid.points)
            allowed -= sieved.counts["effort"]
            if sieve is not self.passes[-1]:
                withdraw(sieved.candidates, sieved.accepted, grid.row, measured)
            yield grid.row, sieved
            watch.lap("resolve")

    def prepare(self, hits: Hits) -> None:
        if not self._prepared:
            load_helpers()
            self(hits.take(np.zeros(0, np.int64)))
            self._prepared = True

    def __call__(self, hits: Hits, threads: int = 1) -> Found:
        watch, layers, parts = Stopwatch(), self.model.layers, []
        with team_of(threads) as team:
            measured = measure(layers, self.model.coordinates, hits, team)
            counts = admit(layers, hits, measured)
            for rows, sieved in self.run(measured, watch, team):
                parts.append(Chosen(sieved.candidates, sieved.accepted, rows))
                counts |= {name: counts.get(name, 0) + count for name, count in sieved.counts.items()}
            tracks = self._reporter(hits.event_id, measured.hit_id, parts, team)
        watch.lap("resolve")
        return Found(tracks, watch.stages, counts)
