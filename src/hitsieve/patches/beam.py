"""Where an event's tracks come from, in x and y.

A track that leaves (x, y) at azimuth phi passes y cos(phi) - x sin(phi) to the left of the origin, so any two tracks
name a point. The beam is the point that most tracks agree on. A tenth of a mm matters: in `pixel-barrel` it moves q/pT
by up to a sixth of the threshold's.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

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


class _Estimate(NamedTuple):
    beam: tuple[float, float]
    moved: bool  # significantly, from the barrel's beam
    error: float  # mm, in the worst direction; infinite for under three tracks


def starts_at_beam(barrel: Barrel, chains: Ids, settings: Settings) -> bool:
    """Say whether the whole chains of an ordinary search show that the beam is where the barrel has it."""
    estimate = _estimate(barrel, chains, settings)
    return not estimate.moved and estimate.error < _KNOWN


def locate_beam(barrel: Barrel, settings: Settings, threads: int = 1) -> tuple[float, float] | None:
    """Search for tracks from anywhere near the axis. Return their beam, or None if nothing shows that it is off."""
    if len(barrel.radii) < FEWEST_LAYERS:
        return None
    if abs(settings.field or 0) < WEAKEST_FIELD:
        settings = replace(settings, field=PAPER_FIELD)  # any will do to fit straight tracks
    settings = replace(settings, min_pt=max(settings.min_pt, Settings.min_pt), margin=0, every_layer=True)
    wedges = min(len(barrel.z) // _HITS_A_WEDGE + 1, max(settings.wedges, Settings.wedges))
    wedged = Wedged.of(barrel, replace(settings, wedges=wedges))
    chains = search(wedged, wedged.cover(Settings.size), replace(settings, beam_width=_LOOSE_WIDTH), threads)[0]
    estimate = _estimate(barrel, chains, settings)
    return refined_beam(barrel.about(estimate.beam), chains, settings) if estimate.moved else None


def refined_beam(barrel: Barrel, chains: Ids, settings: Settings) -> tuple[float, float]:
    for _ in range(_ROUNDS - 1):
        barrel = barrel.about(_estimate(barrel, chains, settings).beam)
    return barrel.beam


def _estimate(barrel: Barrel, chains: Ids, settings: Settings) -> _Estimate:
    design, pulls = _tracks(barrel, distinct(chains), settings)
    one, other = np.triu_indices(min(len(pulls), _PAIRED))
    pairs = np.column_stack([one, other])
    shifts = np.vstack([[0, 0], _least_squares(design[pairs], pulls[pairs])])
    shifts = shifts[np.hypot(*(shifts + barrel.beam).T) <= max(barrel.radii[0] / 3, math.hypot(*barrel.beam))]

    def squares(shift: Floats) -> Floats:
        return np.minimum((pulls - shift @ design.T) ** 2, _OUTLIER)

    agree = squares(shifts[np.argmin(squares(shifts).sum(axis=1))]) < _OUTLIER
    shift, before = _least_squares(design[agree], pulls[agree]), squares(shifts[0])
    alone = len(barrel.z) < _SPARSE and agree.any() and (before == _OUTLIER).all()
    weight = np.linalg.eigvalsh(design[agree].T @ design[agree])[0] if agree.sum() > 2 else 0
    x, y = (shift + barrel.beam).tolist()
    return _Estimate(
        (x, y), bool(alone or (before - squares(shift)).sum() > _SIGNIFICANT), weight**-0.5 if weight > 0 else math.inf
    )


def _tracks(barrel: Barrel, chains: Ids, settings: Settings) -> tuple[Floats, Floats]:
    """Return, for the real tracks, best measured first: d0 by the beam's x and y, and d0, all in units of its error."""
    fits = fit_impacts(barrel, chains, settings)
    real = log_chance(barrel, chains, fits.chi2, settings) + fits.log_volume < math.log(_CHANCE)
    rows = np.flatnonzero(real & (fits.chi2 < chi2_limit(chains.shape[1], SURE_DEVIATIONS)))
    rows = rows[np.argsort(fits.chi2[rows], kind="stable")]
    for layer in (0, -1):  # a track counts once, however many of its copies hold a stranger
        rows = rows[np.sort(np.unique(chains[rows, layer], return_index=True)[1])]
    rows = rows[np.argsort(fits.d0_err[rows], kind="stable")]
    phi, error = fits.phi[rows], fits.d0_err[rows]
    return np.column_stack([-np.sin(phi), np.cos(phi)]) / error[:, None], fits.d0[rows] / error


def _least_squares(design: Floats, pulls: Floats) -> np.ndarray:
    return np.linalg.solve(design.mT @ design + np.eye(2) / _PRIOR**2, design.mT @ pulls[..., None])[..., 0]
