"""Each surface's resolution in time, and how late it is."""

import numpy as np

from hitsieve.compiled.jit import kernel
from hitsieve.compiled.structs import Pinned, by_address
from hitsieve.data.units import LIGHT_SPEED
from hitsieve.fitting.learning.sample import FitSample, Measured, fit_whole, measured, workspace_for
from hitsieve.fitting.model import FitModel
from hitsieve.fitting.track import Workspace

_LEAST_HITS = 10
_TAIL = 6.0  # standard deviations
_FINEST = 1e-4  # ns


@kernel
def _paths(
    pinned: Pinned[FitModel], whole: Measured, memory: Workspace, paths: np.ndarray, q_over_p: np.ndarray
) -> None:
    model, sample, work = by_address(pinned[0]), by_address(whole), by_address(memory)
    for track in range(len(sample.seeds)):
        for node in range(1, fit_whole(model, sample, track, work).nodes):
            paths[sample.hits.offsets[track] + node - 1] = work.path.length[node]
        q_over_p[track] = work.path.q_over_p[0]


def learn_clocks(model: FitModel, sample: FitSample) -> tuple[FitModel, np.ndarray, float]:
    """Also return each track's t0, and the fraction of times in a tail.

    Where the truth has no t0, a hit is compared with the others of its track.
    """
    own, paths, q_over_p = measured(model, sample), np.zeros(len(sample.rows)), np.zeros(len(sample))
    _paths(Pinned([model]), own, workspace_for(own), paths, q_over_p)
    track, surface = np.repeat(np.arange(len(sample)), np.diff(sample.offsets)), model.modules.surface[own.hits.module]
    delay = np.where(np.isnan(sample.delay), np.hypot(1, model.particle.mass * q_over_p) - 1, sample.delay)
    late = own.columns.t[own.hits.row] - paths * (1 + delay[track]) / LIGHT_SPEED
    timed = np.isfinite(late)
    track, surface, late = track[timed], surface[timed], late[timed]
    count = np.bincount(track, minlength=len(sample))
    t0 = np.where(
        np.isnan(sample.t0), np.bincount(track, late, len(sample)) / np.where(count, count, np.nan), sample.t0
    )
    if (
        np.isnan(sample.t0).all() and np.median(count[track]) < 2
    ):  # nothing tells a clock's error from the collisions' spread
        late -= np.median(late)
    else:
        shrunk = np.where(np.isnan(sample.t0), 1 - 1 / count.clip(1), 1)[track]
        late = (late - t0[track]) / np.sqrt(np.where(shrunk > 0, shrunk, np.nan))
    sigma, offset = np.zeros((2, len(model.noise.eta)))
    for each in np.flatnonzero(np.bincount(surface[np.isfinite(late)]) >= _LEAST_HITS):
        early, offset[each], later = np.nanquantile(late[surface == each], [0.1587, 0.5, 0.8413])
        sigma[each] = max((later - early) / 2, _FINEST)
    tails = float(np.mean(abs(late - offset[surface]) > _TAIL * sigma[surface]))
    return model._replace(noise=model.noise._replace(time_sigma=sigma, time_offset=offset)), t0, tails
