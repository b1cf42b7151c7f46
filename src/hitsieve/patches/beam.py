"""Where an event's tracks come from, in x and y.

A track that leaves (x, y) at azimuth phi passes y cos(phi) - x sin(phi) to the left of the origin, so any two tracks
name a point. The beam is the point that most tracks agree on. A tenth of a mm matters: in `pixel-barrel` it moves q/pT
by up to a sixth of the threshold's.
"""

import math
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from hitsieve.compiled.jit import jitted, kernel
from hitsieve.data.columns import Floats, Ids
from hitsieve.patches.barrel import Barrel
from hitsieve.patches.event import Wedged
from hitsieve.patches.fit import fit_impacts
from hitsieve.patches.search import search
from hitsieve.patches.selection import SURE_DEVIATIONS, chi2_limit, distinct, log_chance
from hitsieve.patches.settings import PAPER_FIELD, WEAKEST_FIELD, Settings
from hitsieve.patches.wedges import FEWEST_LAYERS

_CHANCE = 1e-3  # as in `selection`; a free d0 and any pT let in about a thousand times as many random chains
_OUTLIER = 16.0  # the most chi2 that one track adds, so that a decay's few tracks cannot move the beam
_SIGNIFICANT = 2 * _OUTLIER + 1  # the fall in chi2 that moves it
_SPARSE = 1000  # hits: among fewer no chain is chance, so one track moves a beam that no other supports
_PAIRED = 16  # the best-measured tracks, whose crossings are tried
_PRIOR = 10.0  # mm: settles what the tracks leave open, such as the place along a single one
_KNOWN = 0.1  # mm: the error within which an ordinary search confirms the beam
_LOOSE_WIDTH = 1.0  # mm: with so wide a beam, the search reaches about 10 mm
_HITS_A_WEDGE = 300  # as at pile-up 200; a sparser event gets wider wedges, which hold tracks from further off
_ROUNDS = 3  # of fits, as the errors and the term d0 / r hold only near the beam


Point = tuple[float, float]
Sums = tuple[float, float, float, float, float]  # the normal equations: xx, xy, yy, x pull and y pull
_NO_SUMS = (0.0, 0.0, 0.0, 0.0, 0.0)


class _Tracks(NamedTuple):
    """How each track's d0 changes with the beam's x and y, and its d0, all in units of its error."""

    by_x: Floats
    by_y: Floats
    pull: Floats


class _Estimates(NamedTuple):
    """By event."""

    beam: Floats
    moved: np.ndarray  # significantly, from the barrel's beam
    weight: Floats  # per mm squared, in the worst direction; 0 for under three tracks


def starts_at_beam(barrel: Barrel, chains: Ids, settings: Settings) -> np.ndarray:
    """Say in which events the whole chains of an ordinary search show that the beam is where the barrel has it."""
    estimates = _estimates(barrel, chains, settings)
    return ~estimates.moved & (estimates.weight > _KNOWN**-2)


def locate_beam(barrel: Barrel, settings: Settings, threads: int = 1) -> Floats:
    """Search for tracks from anywhere near the axis. Return each event's beam: the barrel's, unless that is off."""
    beam, wedges = (
        barrel.beam.copy(),
        np.minimum(barrel.sizes // _HITS_A_WEDGE + 1, max(settings.wedges, Settings.wedges)),
    )
    for count in set(wedges.tolist()) if barrel.layers >= FEWEST_LAYERS else ():
        events, (tight, loose) = np.flatnonzero(wedges == count), _for_locating(settings, count)
        wedged = Wedged.of(own := barrel.take(events), tight)
        chains = search(wedged, wedged.cover(Settings.size), loose, threads)[0]
        first, moved, _ = _estimates(own, chains, tight)
        if moved.any():
            beam[events[moved]] = refined_beam(
                own.take(moved).about(first[moved]), chains[moved[own.events_of(chains)]], tight
            )
    return beam


@lru_cache(256)
def _for_locating(settings: Settings, wedges: int) -> tuple[Settings, Settings]:
    """Return the settings of the wedges and fits, and those of the search."""
    if abs(settings.field or 0) < WEAKEST_FIELD:
        settings = replace(settings, field=PAPER_FIELD)  # any will do to fit straight tracks
    settings = replace(
        settings, min_pt=max(settings.min_pt, Settings.min_pt), margin=0, every_layer=True, wedges=wedges
    )
    return settings, replace(settings, beam_width=_LOOSE_WIDTH)


def refined_beam(barrel: Barrel, chains: Ids, settings: Settings) -> Floats:
    for _ in range(_ROUNDS - 1):
        barrel = barrel.about(_estimates(barrel, chains, settings).beam)
    return barrel.beam


def _estimates(barrel: Barrel, chains: Ids, settings: Settings) -> _Estimates:
    count = len(barrel.events)
    estimates = _Estimates(barrel.beam.copy(), np.zeros(count, bool), np.zeros(count))
    if len(chains):
        reach = np.maximum(barrel.radii[:, 0] / 3, np.hypot(*barrel.beam.T))
        _estimate_each(*_tracks(barrel, distinct(chains), settings), reach, barrel.sizes < _SPARSE, estimates)
    return estimates


def _tracks(barrel: Barrel, chains: Ids, settings: Settings) -> tuple[_Tracks, Ids]:
    """Return the real tracks, by event and best measured first, and each event's offset."""
    fits, event = fit_impacts(barrel, chains, settings), barrel.events_of(chains)
    real = log_chance(barrel, chains, fits.chi2, settings) + fits.log_volume < math.log(_CHANCE)
    rows = np.flatnonzero(real & (fits.chi2 < chi2_limit(chains.shape[1], SURE_DEVIATIONS)))
    rows = rows[fits.chi2[rows].argsort(kind="stable")]
    rows = rows[: _drop_copies(chains, rows, np.zeros(len(barrel.z), bool))]
    rows = rows[np.lexsort((fits.d0_err[rows], event[rows]))]
    phi, error, offsets = fits.phi[rows], fits.d0_err[rows], event[rows].searchsorted(np.arange(len(barrel.events) + 1))
    return _Tracks(-np.sin(phi) / error, np.cos(phi) / error, fits.d0[rows] / error), offsets


@kernel
def _drop_copies(chains: Ids, rows: Ids, seen: np.ndarray) -> int:
    """A track counts once, however many of its copies hold a stranger. Move those rows to the front, and count them."""
    count = len(rows)
    for layer in (0, chains.shape[1] - 1):
        candidates, count = count, 0
        for row in rows[:candidates]:
            if not seen[chains[row, layer]]:
                seen[chains[row, layer]], rows[count], count = True, row, count + 1
    return count


@kernel
def _estimate_each(tracks: _Tracks, offsets: Ids, reach: Floats, sparse: np.ndarray, out: _Estimates) -> None:
    for event, beam in enumerate(out.beam):
        rows = slice(offsets[event], offsets[event + 1])
        own = _Tracks(tracks.by_x[rows], tracks.by_y[rows], tracks.pull[rows])
        beam[0], beam[1], out.moved[event], out.weight[event] = _most_agreed(
            own, (beam[0], beam[1]), reach[event], sparse[event]
        )


@jitted
def _most_agreed(tracks: _Tracks, beam: Point, reach: float, sparse: bool) -> tuple[float, float, bool, float]:
    """Return the beam's x and y, whether it has moved, and the weight of that in the worst direction."""
    count, here = len(tracks.pull), (0.0, 0.0)
    best, least = here, _chi2(tracks, here)
    for one in range(min(count, _PAIRED)):
        for other in range(one, min(count, _PAIRED)):
            shift = _solved(_added(_added(_NO_SUMS, tracks, one), tracks, other))
            if np.hypot(beam[0] + shift[0], beam[1] + shift[1]) <= reach and _chi2(tracks, shift) < least:
                best, least = shift, _chi2(tracks, shift)
    sums, agreeing, supporting = _NO_SUMS, 0, 0
    for track in range(count):
        supporting += _square(tracks, track, here) < _OUTLIER
        if _square(tracks, track, best) < _OUTLIER:
            sums, agreeing = _added(sums, tracks, track), agreeing + 1
    shift, (xx, xy, yy, _, _) = _solved(sums), sums
    moved = (sparse and agreeing > 0 and supporting == 0) or _chi2(tracks, here) - _chi2(tracks, shift) > _SIGNIFICANT
    weight = (xx + yy) / 2 - np.hypot((xx - yy) / 2, xy) if agreeing > 2 else 0.0
    return beam[0] + shift[0], beam[1] + shift[1], moved, weight


@jitted
def _square(tracks: _Tracks, track: int, shift: Point) -> float:
    return min((tracks.pull[track] - shift[0] * tracks.by_x[track] - shift[1] * tracks.by_y[track]) ** 2, _OUTLIER)


@jitted(inline=False)
def _chi2(tracks: _Tracks, shift: Point) -> float:
    total = 0.0
    for track in range(len(tracks.pull)):
        total += _square(tracks, track, shift)
    return total


@jitted
def _added(sums: Sums, tracks: _Tracks, track: int) -> Sums:
    x, y, pull = tracks.by_x[track], tracks.by_y[track], tracks.pull[track]
    return sums[0] + x * x, sums[1] + x * y, sums[2] + y * y, sums[3] + x * pull, sums[4] + y * pull


@jitted
def _solved(sums: Sums) -> Point:
    xx, xy, yy, x_pull, y_pull = sums
    xx, yy = xx + _PRIOR**-2, yy + _PRIOR**-2
    determinant = xx * yy - xy**2
    return (yy * x_pull - xy * y_pull) / determinant, (xx * y_pull - xy * x_pull) / determinant
