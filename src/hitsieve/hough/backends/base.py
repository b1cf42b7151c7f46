"""What the finder asks of a backend."""

from typing import NamedTuple, Protocol

import numpy as np

from hitsieve.compiled.threads import ThreadPool
from hitsieve.hough.finding.workspace import Candidates
from hitsieve.hough.hits.grid import Grid
from hitsieve.hough.model.array import Fired
from hitsieve.support.stopwatch import Stopwatch


class PassResult(NamedTuple):
    candidates: Candidates
    listed: np.ndarray  # the rows of `candidates` that are filled
    accepted: np.ndarray  # and those that are tracks, best first
    counts: dict[str, int]  # for `--stats`, with the `effort` spent


class PassRunner(Protocol):
    """One pass of a model. It is safe to call from several threads at once."""

    def __call__(self, grid: Grid, threads: ThreadPool, watch: Stopwatch, allowed: int) -> PassResult:
        """Vote, find candidates and choose among them. Raise TooDenseError past the `allowed` effort."""

    def fired_cells(self, grid: Grid) -> Fired:
        """Only vote."""
