"""Finding one event's tracks with a Model."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hitsieve.data import Found, Hits, Tracks
from hitsieve.hough.admission import admit
from hitsieve.hough.backend import CpuPass
from hitsieve.hough.cuda import require_gpu
from hitsieve.hough.errors import ErrorScale
from hitsieve.hough.grid import Grid
from hitsieve.hough.measuring import measure
from hitsieve.hough.model import Family, Model
from hitsieve.hough.parameters import derived_columns
from hitsieve.hough.resolve import withdraw
from hitsieve.hough.sieve import Candidates
from hitsieve.hough.sorting import build_grid
from hitsieve.support.errors import InputError
from hitsieve.support.stopwatch import Stopwatch
from hitsieve.support.team import ALONE, Team

BACKENDS = ("cpu", "cuda", "reference")
# Once glibc has seen a block this large freed, it keeps smaller ones for the next event. Fresh pages cost a tenth more.
_KEPT_BYTES = 31 << 20


@dataclass(frozen=True)
class Outcome:
    """What one pass saw and did."""

    grid: Grid
    candidates: Candidates
    accepted: Candidates
    rows: np.ndarray  # in the event, of the accepted tracks' hits


class HoughFinder:
    def __init__(self, model: Model, backend: str = "cpu") -> None:
        if backend not in BACKENDS:
            raise InputError(f"backend is {backend!r}: choose {' or '.join(BACKENDS)}")
        self.model, self.backend = model, backend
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
    def _errors(self) -> dict[str, ErrorScale]:
        return {family.name: ErrorScale(family.fit, self.model.layers.cylindrical) for family in self.model.families}

    def run(self, hits: Hits, watch: Stopwatch, counts: Counter, team: Team = ALONE) -> Iterator[Outcome]:
        """Run each pass on the hits that the earlier ones left."""
        layers = self.model.layers
        measured = measure(layers, self.model.coordinates, hits, team)
        counts.update(admit(layers, hits, measured))
        for sieve in self.passes:
            grid = build_grid(layers, measured, team)
            watch.lap("sort")
            sieved = sieve(grid, team, watch)
            counts.update(sieved.counts)
            yield Outcome(grid, sieved.candidates, sieved.accepted, withdraw(sieved.accepted, grid, measured))
            watch.lap("resolve")

    def prepare(self, hits: Hits) -> None:
        self(hits.take(np.zeros(0, np.int64)))

    def __call__(self, hits: Hits, threads: int = 1) -> Found:
        watch, counts = Stopwatch(), Counter[str]()
        outcomes = zip(self.model.passes, self.run(hits, watch, counts, Team(threads)), strict=True)
        parts = [self._tracks(hits, self.model.families[each.family], outcome) for each, outcome in outcomes]
        joined = parts[0] if len(parts) == 1 else Tracks.concatenate(parts)
        tracks = Tracks.of_event(hits.event_id, joined.offsets, joined.hit_ids, derived_columns(joined.columns))
        watch.lap("resolve")
        return Found(tracks, watch.stages, dict(counts))

    def _tracks(self, hits: Hits, family: Family, outcome: Outcome) -> Tracks:
        accepted, fit = outcome.accepted, family.fit
        ndf = accepted.layer_count * fit.dimensions - len(family.parameters)
        errors = self._errors[family.name](accepted.parameters, accepted.errors, accepted.chi2, ndf)
        columns, none = {"chi2": accepted.chi2, "ndf": ndf}, np.zeros(len(ndf))
        for name in dict.fromkeys(name for each in self.model.families for name in (*each.parameters, *each.fixed)):
            if name in family.parameters:
                index = family.parameters.index(name)
                value, error = accepted.parameters[:, index].copy(), errors[:, index]
            else:
                value, error = none + family.fixed.get(name, 0.0), none
            columns |= {name: value, f"{name}_err": error}
        offsets = np.concatenate([[0], accepted.hit_count.cumsum()])
        return Tracks.of_event(hits.event_id, offsets, hits.hit_id[outcome.rows], columns)
