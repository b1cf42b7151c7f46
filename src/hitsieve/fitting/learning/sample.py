"""The tracks that a fit is learned from."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hitsieve.compiled.jit import jitted, kernel
from hitsieve.compiled.vectors import vector_of
from hitsieve.data import Hits
from hitsieve.fitting.measuring import Columns, Measurements, gather, hash_table, put_in_order
from hitsieve.fitting.model import FitModel, Modules
from hitsieve.fitting.parameters import start_of
from hitsieve.fitting.track import LOOSE, Fit, Workspace, converge, set_prior

_EXACT = (1e-3, 1e-3, 2e-6, 2e-6, 1e-7)  # how well a state is known from the truth


@dataclass(frozen=True)
class FitSample:
    """Track i has the hits at `rows[offsets[i]:offsets[i + 1]]`."""

    hits: Hits
    offsets: np.ndarray
    rows: np.ndarray
    seeds: np.ndarray  # [track, 5]
    centre: np.ndarray  # (x, y, z), from which those count
    true: bool  # whether those are the truth, or only estimates from the hits
    prompt: np.ndarray
    origin: np.ndarray  # [track, (x, y, z)]: where it was born
    t0: np.ndarray  # NaN where the truth has none
    delay: np.ndarray  # likewise

    def __len__(self) -> int:
        return len(self.seeds)

    def take(self, tracks: np.ndarray) -> "FitSample":
        sizes = np.diff(self.offsets)[tracks]
        offsets = np.r_[0, sizes.cumsum()]
        rows = self.rows[np.repeat(self.offsets[tracks] - offsets[:-1], sizes) + np.arange(offsets[-1])]
        own = {name: getattr(self, name)[tracks] for name in ("seeds", "prompt", "origin", "t0", "delay")}
        return replace(self, offsets=offsets, rows=rows, **own)

    def thinned(self, hits: int) -> "FitSample":
        """Return tracks from all over the sample that have about this many hits."""
        count = int(len(self) * min(hits / max(len(self.rows), 1), 1))
        return self.take(np.sort(np.random.default_rng(0).permutation(len(self))[:count]))


class Measured(NamedTuple):
    """A sample as kernels take it."""

    columns: Columns
    hits: Measurements
    seeds: np.ndarray
    centre: np.ndarray
    true: bool


@kernel
def _gather(modules: Modules, table: np.ndarray, columns: Columns, hits: Measurements) -> None:
    gather(modules, table, columns, 0, len(hits.row), hits)


def measured(model: FitModel, sample: FitSample, modules: bool = True) -> Measured:
    """Hits' own errors are left out, as it is the model's that are learned."""
    columns, hits = Columns.of(sample.hits), Measurements.empty(sample.offsets, sample.rows)
    columns = columns._replace(
        u_err=columns.x[:0], v_err=columns.x[:0], module_id=columns.module_id[: None if modules else 0]
    )
    _gather(model.modules, hash_table(model.modules.ids), columns, hits)
    return Measured(columns, hits, sample.seeds, sample.centre, sample.true)


def workspace_for(sample: Measured) -> Workspace:
    return Workspace.sized_for(int(np.diff(sample.hits.offsets).max()))


@jitted
def fit_whole(model: FitModel, sample: Measured, track: int, work: Workspace) -> Fit:
    """Fit all of a track's hits, from its true start if that is known."""
    start = start_of(model, sample.seeds[track], vector_of(sample.centre))
    put_in_order(sample.hits, track, start[0].point)
    set_prior(work.chain, _EXACT if sample.true else LOOSE)
    work.used[:] = True
    return converge(model, sample.columns, sample.hits, track, start, False, work)
