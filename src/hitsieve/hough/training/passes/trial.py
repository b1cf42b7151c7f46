"""Trying passes on events that are made from the sample, and weighing the tracks that they gain against their time.

Time is counted as effort, and never measured, so that a sample gives the same model on every machine.
"""

from typing import NamedTuple

import numpy as np

from hitsieve.compiled.threads import SERIAL
from hitsieve.hough.ambiguity import withdraw
from hitsieve.hough.backends.base import PassResult
from hitsieve.hough.backends.cpu.backend import CpuPass
from hitsieve.hough.hits.local import LocalHits, to_local
from hitsieve.hough.hits.sorting import build_grid
from hitsieve.hough.model import Model
from hitsieve.hough.model.array import cell_count
from hitsieve.hough.model.contents import Pass
from hitsieve.hough.model.track_model import sector_of
from hitsieve.hough.training.passes.recipes import Plan, by_stiffness
from hitsieve.hough.training.sample.merging import MergedEvents
from hitsieve.hough.training.sample.overlay import as_hits, overlay
from hitsieve.hough.training.sample.table import Sample
from hitsieve.support.errors import InputError
from hitsieve.support.stopwatch import Stopwatch

# For one more track in a hundred, an event may take so many percent longer. Analyses want long, stiff tracks most.
_STIFF_AND_LONG, _OTHER_PROMPT, _DISPLACED, _WRONG = 150.0, 25.0, 10.0, 70.0
_OF_A_PIECE = 0.2  # of a fake, for a track that has only a part of a particle's hits
_LONG = 6  # layers
_DISPLACED_SHARE = 0.15  # of the tracks, at most
_TRACKS = 5_000  # for each family, in all events together, unless one holds more
_PER_HIT, _PER_TRACK = 80.0, 4_000.0  # ns to read, fit and write, whatever the passes
_PER_EVENT = 5e7  # ns: well below this, time is not worth a track
_PER_PASS, _PER_SORTED, _PER_SLICE, _PER_CELL = 1e5, 18.0, 60.0, 0.02  # and for a pass, beyond its effort
_PATIENCE = 2.5e9  # the effort for all events, after which a pass is given up


class State(NamedTuple):
    """The events after some passes."""

    events: list[LocalHits]
    found: np.ndarray  # [track]
    wrong: float  # fakes, and pieces of tracks
    time: float  # ns an event


class Trial:
    def __init__(self, model: Model, merged: MergedEvents, sample: Sample, size: int, share: float) -> None:
        """Make events of this size, with this share of their hits on the sample's tracks."""
        self.model, hits_each = model, np.sum(merged.track >= 0) / merged.track_count
        wanted = min(max(_TRACKS * len(model.families), round(share * size / hits_each)), len(sample) // 2)
        sample = sample.take(_drawn(sample, len(model.families) > 1)[:wanted])
        wanted = len(sample)
        place = np.full(merged.track_count + 1, -1)
        place[sample.track] = np.arange(wanted)
        events = overlay(merged, sample.track, size, share)
        events = events[: max(len(events) - 1, 1)]  # the last has too few tracks
        self._owners = [place[merged.track[rows]] for rows in events]
        hits = (as_hits(merged, rows, own < 0, model.symmetric) for rows, own in zip(events, self._owners, strict=True))
        local = [to_local(model.layers, model.coordinates, each) for each in hits]
        pairs = zip(self._owners, local, strict=True)
        owners = np.concatenate([own[(own >= 0) & (each.layer >= 0)] for own, each in pairs])
        self._hits, self._size = np.bincount(owners, minlength=wanted), size
        self._family, self._sector, worth = _places(model, sample)
        self._tracks = max(int(np.count_nonzero(self._hits)), 1)
        self._thorough = model.provenance["options"]["thorough"]
        self._worth = worth * (self._hits > 0) / self._tracks
        time = _PER_EVENT + _PER_HIT * size + _PER_TRACK * self._tracks / len(events)
        self.start = State(local, np.zeros(wanted, bool), 0, time)

    def left(self, state: State) -> float:
        """Return the fraction of the hits that are on no track yet."""
        return float(sum(each.counts.sum() for each in state.events) / len(state.events) / self._size)

    def lost(self, state: State) -> float:
        """Return the fraction of the tracks that is not found, each counted by its worth."""
        return float(self._worth[~state.found].sum() / max(self._worth.sum(), 1e-9))

    def merit(self, state: State | None) -> float:
        if state is None:
            return -np.inf
        gain = self._worth[state.found].sum() - _WRONG * state.wrong / self._tracks
        return float(self._thorough * gain - np.log(state.time))

    def could_pay(self, state: State, plan: Plan) -> bool:
        """Return whether the plan's lost tracks, all of them, are worth what the least pass costs."""
        own = (self._family == plan.family) & np.isin(self._sector, plan.sectors) & ~state.found
        return (
            self._thorough * self._worth[own].sum() > 0.03 + (_PER_PASS + _PER_SORTED * plan.config.hits) / state.time
        )

    def _matched(self, result: PassResult, owner: np.ndarray) -> tuple[np.ndarray, float]:
        """Return the sample's tracks that were found, by a double majority, and how many are wrong."""
        hits, counts = result.candidates.hits[result.accepted], result.candidates.hit_count[result.accepted]
        track, place = np.nonzero(np.arange(hits.shape[1]) < counts[:, None])
        pairs, shared = np.unique(track * (len(self._hits) + 1) + owner[hits[track, place]] + 1, return_counts=True)
        track, particle = np.divmod(pairs, len(self._hits) + 1)
        pure = (particle > 0) & (2 * shared > counts[track])
        good = pure & (2 * shared > self._hits[particle - 1])
        return particle[good] - 1, len(counts) - pure.sum() + _OF_A_PIECE * (pure.sum() - good.sum())

    def after(self, state: State | None, each: Pass) -> State | None:
        """Run a pass on the hits that are left. Return None if they are too dense for it."""
        if state is None:
            return None
        cells, run = each.cells, CpuPass(self.model.constants_of(each), literal=False)
        events, found, wrong, time = [], state.found.copy(), state.wrong, 0.0
        for before, owner in zip(state.events, self._owners, strict=True):
            events.append(local := before._replace(layer=before.layer.copy(), counts=before.counts.copy()))
            try:
                grid = build_grid(self.model.layers, local)
                result = run(grid, SERIAL, Stopwatch(), int(_PATIENCE - time))
            except InputError:
                return None
            particles, fakes = self._matched(result, owner[grid.row])
            found[particles], wrong = True, wrong + fakes
            time += result.counts["effort"] + _PER_SORTED * len(grid.layer)
            withdraw(result.candidates, result.accepted, grid.row, local)
        vote = _PER_PASS + (_PER_SLICE * len(cells.sector) + _PER_CELL * cell_count(cells)) * (cells.phi_bins > 1)
        return State(events, found, wrong, state.time + vote + time / len(events))


def _drawn(sample: Sample, displaced_too: bool) -> np.ndarray:
    """Return tracks in a random order. A sample has more displaced ones than an event, so some are left out."""
    random, share = np.random.default_rng(1), 1 - sample.prompt.mean()
    order, odds = random.permutation(len(sample)), _DISPLACED_SHARE / (1 - _DISPLACED_SHARE)
    return order[sample.prompt[order] | (random.random(len(sample)) * share * displaced_too <= odds * (1 - share))]


def _places(model: Model, sample: Sample) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each track's family, its sector there, and its worth."""
    family, sector = (~sample.prompt).astype(int) * (len(model.families) - 1), np.zeros(len(sample), np.int64)
    for number, each in enumerate(model.families):
        values = np.stack([sample.values[name] for name in each.parameters], 1).astype(np.float64)
        sector[family == number] = sector_of(each.track_model, values[family == number])
    layers = (sample.first >= 0).sum(1)
    best = np.isin(sector, by_stiffness(model.families[0])[0][1]) & (layers >= min(_LONG, np.median(layers)))
    return family, sector, np.where(family > 0, _DISPLACED, np.where(best, _STIFF_AND_LONG, _OTHER_PROMPT))
