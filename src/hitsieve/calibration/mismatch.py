"""Telling events that do not fit a model from events that have no tracks.

A run keeps a few of its events. If their tracks look well, that is all. If not, a looser model searches them again:
only where the detector differs from the model does that find many more.
"""

import threading
from collections.abc import Sequence
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from hitsieve.calibration.occupancy import dead_layers, named
from hitsieve.data import FoundInBlock, Hits, Tracks
from hitsieve.data.block import Block
from hitsieve.data.units import LIGHT_SPEED
from hitsieve.hough.finder import HoughFinder
from hitsieve.hough.hits.placing import Placer
from hitsieve.hough.model import Model
from hitsieve.hough.model.layers import T
from hitsieve.hough.model.track_model import sector_of
from hitsieve.support.errors import InputError

_LOST = 0.04  # of the tracks; a little under the promised 5%, as it is estimated from a few events
_KEPT_HITS, _KEPT_EVENTS = 20_000, 100  # of the first events; then one each time that their number has grown fourfold
_FEWEST_HITS, _FEWEST_TRACKS = 150, 10  # from which anything can be said
_BAD_CHI2 = 1.7  # the median of chi2/ndf
_MOVED = 0.25  # mm, of the beam
_ON_TRACKS = 0.03  # of the hits, at least, usually are
_MOSTLY_BACKGROUND, _FEW = 500_000, 2.0  # but in events of so many hits, only so many tracks need be
_LOOSE = (0.08, 1.0), (0.35, 2.5)  # mm: the rms by which hits may be off, and how far the beam
_TIME_UNITS = {"ps": 1000.0, "mm/c": LIGHT_SPEED, "us": 1e-3}
_LOOSE_FINDERS = WeakKeyDictionary[Model, dict[tuple, HoughFinder]]()


class Witness:
    """Keeps a few events of a run, with their tracks."""

    def __init__(self) -> None:
        self.kept: list[tuple[Hits, Tracks]] = []
        self._seen, self._hits, self._next, self._lock = 0, 0, 0, threading.Lock()

    def wants_one(self) -> bool:
        return (self._hits < _KEPT_HITS and len(self.kept) < _KEPT_EVENTS) or self._seen >= self._next

    def see(self, hits: Hits, tracks: Tracks) -> None:
        with self._lock:
            if self.wants_one() and len(hits):
                self.kept.append((hits, tracks))
                self._hits, self._next = self._hits + len(hits), 4 * self._seen + 4
            self._seen += 1

    def see_block(self, block: Block, found: FoundInBlock) -> None:
        index, starts = 0, np.r_[0, found.tracks_per_event.cumsum()]
        while index < len(block) and self.wants_one():
            own = found.tracks.take(np.arange(starts[index], starts[index + 1]))
            self.see(block.event(index), replace(own, hit_ids=block.hit_id[own.hit_ids]))
            index += 1
        with self._lock:
            self._seen += len(block) - index


def wrong_time_unit(model: Model, events: Sequence[Hits]) -> str | None:
    """Return what to say if times are spread far more, or far less, than the model's."""
    layers = model.layers
    times = np.concatenate([np.zeros(0), *(event.t for event in events if event.t is not None)])
    if layers.dimensions <= T or np.isfinite(times).sum() < _FEWEST_HITS:
        return None
    flight = (
        np.concatenate([np.sqrt(e.x**2 + e.y**2 + e.z**2) for e in events if e.t is not None])[np.isfinite(times)]
        / LIGHT_SPEED
    )
    usual = np.median((layers.high - layers.low)[layers.measures[:, T], T]) / 7
    ratio = np.ptp(np.nanquantile(times, [0.16, 0.84])) / np.hypot(np.ptp(np.quantile(flight, [0.16, 0.84])), 2 * usual)
    if 1 / 30 < ratio < 30:
        return None
    unit = min(_TIME_UNITS, key=lambda name: abs(np.log((ratio + 1e-30) / _TIME_UNITS[name])))
    return f"their times are spread {ratio:.3g} times as far as the model's: if they are in {unit}, give --units {unit}"


def _beam_offset(model: Model, tracks: Tracks) -> float:
    from hitsieve.hough.training.sample.frame import centre_of

    if model.fit is None or not model.fit.cylindrical or len(tracks) < 2 * _FEWEST_TRACKS:
        return 0.0
    centre, spread = centre_of(tracks["d0"], tracks["phi"])
    return max(float(np.hypot(*(centre - model.fit.beam.centre[:2]))) - 8 * spread / np.sqrt(len(tracks)), 0.0)


def _chi2(tracks: Tracks) -> float:
    return float(np.median(tracks["chi2"] / tracks["ndf"].clip(1))) if len(tracks) >= _FEWEST_TRACKS else 0.0


def _loose_finder(model: Model, dead: np.ndarray, hits: int, looseness: tuple[float, float]) -> HoughFinder:
    """Laying it out takes seconds, so it is kept with its model."""
    from hitsieve.calibration.adapting import loosened, with_efficiency, without_clocks
    from hitsieve.hough.training.passes.layouts import laid_out_again

    finders, key = (
        _LOOSE_FINDERS.setdefault(model, {}),
        (dead.tobytes(), size := 4 ** int(np.log2(hits) / 2 + 1), looseness),
    )
    if key not in finders:
        loose = with_efficiency(
            loosened(without_clocks(model), *looseness), np.where(dead, 0, model.provenance.get("alive", 1))
        )
        finders[key] = HoughFinder(laid_out_again(loose, hits=size))
    return finders[key]


def _hits_beyond(tracks: Tracks, others: Tracks) -> tuple[np.ndarray, np.ndarray]:
    """Return how many of each track's hits the others lack, and whether that is at least half."""
    lacking = np.diff(np.r_[0, (~np.isin(tracks.hit_ids, others.hit_ids)).cumsum()][tracks.offsets])
    return lacking, 2 * lacking >= np.diff(tracks.offsets)


def _crossing(model: Model, tracks: Tracks, layers: np.ndarray) -> np.ndarray:
    """Return a mask of the tracks whose sectors cross any of the layers under this mask."""
    family = model.families[0]
    values = [tracks.columns.get(name, np.full(len(tracks), np.mean(ends))) for name, ends in family.ranges.items()]
    sector = sector_of(family.track_model, np.stack(values, 1))
    return family.track_model.layer_slot[sector][:, layers].max(1, initial=-1) >= 0


def _search_again(
    model: Model, finder: HoughFinder, kept: Sequence[tuple[Hits, Tracks]], blamed: np.ndarray
) -> tuple[Tracks, int]:
    """Return the sound tracks that a finder has, and how many are new or, where fits are bad, had lost two hits.

    They count only if they cross a `blamed` layer. Those that it loses in turn are taken off: in the core of a jet,
    any other search finds other tracks.
    """
    from hitsieve.calibration.evidence import sound

    parts, new = [], 0
    strained = _chi2(Tracks.concatenate([found for _, found in kept])) > _BAD_CHI2
    for hits, found in kept:
        every = finder(hits).tracks
        parts.append(tracks := every.take(sound(model, every)))
        gained, is_new = _hits_beyond(tracks, found)
        new += int(np.sum((is_new | (strained & (gained > 1))) & _crossing(model, tracks, blamed)))
        new -= int(_hits_beyond(found.take(sound(model, found)), every)[1].sum())
    return Tracks.concatenate(parts), new


def _is_late(model: Model, tracks: Tracks) -> bool:
    if model.fit is None or "t0" not in tracks.columns or len(tracks) < _FEWEST_TRACKS:
        return False
    return bool(
        abs(np.median(tracks["t0"]) - model.fit.beam.centre[3]) > 1.5 * np.sqrt(model.fit.beam.covariance[3, 3]) + 0.02
    )


def _cause(model: Model, dead: np.ndarray, found: Tracks, loose: Tracks, ignored: float) -> str:
    remedy = "run `hitsieve calibrate` on these events, and find with the model that it writes"
    if dead.any():
        return f"the layers {named(model, np.flatnonzero(dead))} give no hits: {remedy}"
    if (offset := _beam_offset(model, loose)) > _MOVED:
        return f"the beam is {offset:.1f} mm from where the model has it: {remedy}"
    if model.layers.dimensions > T and (ignored > 0.2 or _is_late(model, found) or _chi2(found) < _BAD_CHI2):
        return f"their clock is shifted against the model's, or layers have moved: {remedy}"
    return f"layers or modules are not where the model has them, or measure less well: {remedy}"


def _is_suspect(model: Model, events: Sequence[Hits], found: Tracks) -> bool:
    on_tracks = len(found.hit_ids) / sum(map(len, events))
    few = len(found) < _FEW * len(events) if model.provenance["hits"] > _MOSTLY_BACKGROUND else on_tracks < _ON_TRACKS
    return few or _chi2(found) > _BAD_CHI2 or _beam_offset(model, found) > _MOVED or _is_late(model, found)


def mismatch(model: Model, placer: Placer, kept: Sequence[tuple[Hits, Tracks]]) -> str | None:
    """Return the cause and the remedy, if about 5% or more of these events' tracks are lost."""
    events = [hits for hits, _ in kept]
    if (hits := sum(map(len, events))) < _FEWEST_HITS or model.coordinates.names[:2] != ("x", "y"):
        return None
    found, counts = (
        Tracks.concatenate([tracks for _, tracks in kept]),
        np.sum([placer(own)[1].counts.sum(0) for own in events], 0),
    )
    dead = dead_layers(model, counts) & (np.array(model.provenance.get("alive", 1)) > 0.01)
    if not ((suspect := _is_suspect(model, events, found)) or dead.any()):
        return None
    if len(found) < _FEWEST_TRACKS and (unit := wrong_time_unit(model, events)):
        return f"these events do not fit the model, as {unit}"
    blamed = np.ones_like(dead) if suspect else dead  # a layer may be empty only because no track went there
    for looseness in _LOOSE:
        try:
            finder = _loose_finder(model, dead, max(map(len, events)), looseness)
            loose, new = _search_again(model, finder, kept, blamed)
        except InputError:  # too dense for so loose a model: nothing can be said
            return None
        if new >= _FEWEST_TRACKS and new > _LOST * len(loose):
            cause = _cause(model, dead, found, loose, 1 - counts.sum() / hits)
            lost = f"about {new / len(loose):.0%} of their tracks are lost"
            return f"these events do not fit the model, and {lost}, as {cause}"
    return None
