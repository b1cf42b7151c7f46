"""Why a particle was lost. This reads truth, so the finder never calls it."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from hitsieve.data import Event, Tracks
from hitsieve.data.columns import rows_of
from hitsieve.hough.finder import HoughFinder
from hitsieve.hough.hits.sorting import build_grid
from hitsieve.hough.model.array import limits_of, quantise
from hitsieve.hough.model.contents import Family
from hitsieve.hough.model.locate import row_at
from hitsieve.hough.model.placement import original_volume
from hitsieve.hough.training.sample import kinematics
from hitsieve.hough.training.sample.frame import centred, turned
from hitsieve.hough.training.sample.kinematics import kinematics_of
from hitsieve.hough.training.sample.merging import merge_events
from hitsieve.hough.voting import reference
from hitsieve.support.stopwatch import Stopwatch

OUT_OF_RANGE, FEW_LAYERS, OUTSIDE_LIMIT = "outside the trained range", "too few layers", "outside a limit"
BAD_FIT, TAKEN = "bad fit", "lost to another track"


class Reason(NamedTuple):
    reason: str
    detail: str


class LossDiagnosis:
    """One event, with the tracks that `finder` found in it."""

    def __init__(self, finder: HoughFinder, event: Event, tracks: Tracks) -> None:
        assert event.labels is not None
        finder = finder.for_event(event.hits)
        self.finder, self.model, self.event, self.labels = finder, finder.model, event, event.labels
        self.local = finder.placer(event.hits)[1]
        self.track_of_hit = np.full(len(event.hits), -1)
        rows = rows_of(tracks.hit_ids, event.hits.hit_id)
        self.track_of_hit[rows] = np.repeat(tracks.track_id, np.diff(tracks.offsets))

    @cached_property
    def _truth(self) -> tuple[np.ndarray, kinematics.Kinematics]:
        merged, particles, names = merge_events([self.event]), self.event.particles, self.model.families[0].parameters
        merged = centred(turned(merged, self.model.placement), self.model.layers.origin)
        with np.errstate(all="ignore"):
            named = all(name in merged.truth for name in names) and not self.model.layers.cylindrical
            known = kinematics_of(merged, names if named else (), self.model.layers.cylindrical, False)
        owners = self.labels.particle_id
        return (particles.particle_id if particles else np.unique(owners[owners != 0])), known

    @cached_property
    def _candidates(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each pass, its candidates' scores, and their hits as rows of the event or -1."""
        found, local = [], self.finder.placer(self.event.hits)[1]
        for grid, (candidates, listed, *_) in self.finder.run(local, Stopwatch()):
            used = np.arange(candidates.hits.shape[1]) < candidates.layer_count[listed, None]
            rows = grid.row[np.where(used, candidates.hits[listed], 0)].astype(np.int64)
            found.append((candidates.score[listed], np.where(used, rows, -1)))
        return found

    def _values(self, particle_id: int, family: Family) -> tuple[np.ndarray, str]:
        """Return the particle's parameters, and what puts it outside the family's range, if anything does."""
        ids, known = self._truth
        row, values, outside = np.flatnonzero(ids == particle_id), [], ""
        for name, (low, high) in family.ranges.items():
            value = known.values[name][row[0]] if len(row) and name in known.values else np.nan
            values.append(value if np.isfinite(value) else (low + high) / 2)
            if value < low or value > high:
                outside = outside or f"{name} is {value:.4g}, and the range is {low:.4g} to {high:.4g}"
        if family.name == "prompt" and len(row) and not known.prompt[row[0]]:
            outside = outside or "it was born away from the beam line"
        return np.array(values), outside

    def _fires(self, rows: np.ndarray) -> bool:
        """Return whether these hits alone fire a cell."""
        grid = build_grid(self.model.layers, self.local.take(rows))
        return any(len(each.fired_cells(grid).row) for each in self.finder.passes)

    def _in_own_cell(self, rows: np.ndarray, family: Family, values: np.ndarray) -> Reason:
        """Say what the particle lacks in the best of the cells at its true parameters."""
        for each in reversed(self.model.passes):
            cells = each.cells
            if self.model.families[each.family] is not family or (row := row_at(family, cells, values[None])[0]) < 0:
                continue
            limits, layers = limits_of(cells, row * cells.phi_bins + np.arange(cells.phi_bins)), self.local.layer[rows]
            voters, needed = limits.layer[0], limits.threshold[0]
            crossed = np.isin(voters, layers) & (voters >= 0)
            if crossed.sum() < needed:
                return Reason(FEW_LAYERS, f"it has hits in {crossed.sum()} of its cell's layers, and {needed} must")
            attached = reference.attached(limits, quantise(cells, self.local.points[rows], layers), layers).max(-1)
            missed = voters[crossed & ~attached[attached.sum(1).argmax()]]
            keys = self.model.layers.keys[np.isin(self.model.layers.key_layer, missed)]
            places = "; ".join(f"volume {original_volume(volume)}, layer {layer}" for volume, layer in keys)
            return Reason(OUTSIDE_LIMIT, f"its hits miss its cell's limits in {places}")
        return Reason(OUT_OF_RANGE, "the model has no cells there: the sample was thin, or they would cost too much")

    def why_lost(self, particle_id: int) -> Reason:
        own = rows_of(self.labels.hit_id[self.labels.particle_id == particle_id], self.event.hits.hit_id)
        own = own[own >= 0]
        verdicts = [(family, *self._values(particle_id, family)) for family in self.model.families]
        family, values, outside = min(verdicts[::-1], key=lambda each: (bool(each[2]), each[0].name != "prompt"))
        if outside:
            return Reason(OUT_OF_RANGE, verdicts[-1][2])
        rows = own[self.local.layer[own] >= 0]
        if (layers := len(np.unique(self.local.layer[rows]))) < 3:
            return Reason(FEW_LAYERS, f"it has hits in {layers} of the model's layers, and a track needs 3")
        if not self._fires(rows):
            return self._in_own_cell(rows, family, values)
        tracks, counts = np.unique(self.track_of_hit[own][self.track_of_hit[own] >= 0], return_counts=True)
        mostly_own = (odds[2 * np.isin(hits, rows).sum(1) > (hits >= 0).sum(1)] for odds, hits in self._candidates)
        scores = np.concatenate(list(mostly_own)).tolist()
        if len(tracks) and (counts.sum() > 1 or scores):
            return Reason(TAKEN, f"track {tracks[counts.argmax()]} has {counts.max()} of its {len(own)} hits")
        if scores:
            return Reason(BAD_FIT, f"its best candidate has log odds of {max(scores):.1f} against chance: too weak")
        return Reason(BAD_FIT, "its hits fire a cell, but lie too far from any fitted track")
