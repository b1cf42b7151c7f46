"""Deciding a model's passes from what its sample holds.

Each pass removes the hits of its tracks, so the easy tracks go first and thin the event out for the hard ones: stiff
before soft, long before short, prompt before displaced.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hitsieve.hough.model.constants import Cuts
from hitsieve.hough.model.contents import Family
from hitsieve.hough.model.layers import V
from hitsieve.hough.model.parameters import TIMING
from hitsieve.hough.model.track_model import FIRST_COORDINATE, MAX_SLOTS
from hitsieve.hough.training.array.binning import ArrayConfig
from hitsieve.hough.training.track_model.acceptance import MIN_STOP

_STIFF = 1.1  # 1/GeV: the range of curvature is halved as long as the first pass keeps this much
_FIRM, _TIGHT, _TIGHTEST = 0.78, 0.55, 0.5  # the more parameters, the more neighbours can catch a track
_TIGHT_SIGMAS = 4.5  # but fewer catch one that scattered
_COVERING = 0.68  # and with no scatter to widen them, windows that tight would lose tracks at the cells' corners
_HEADROOM = 1.1  # in hits: bins that are too coarse for an event cost far more than bins that are too fine
_LOSS = 0.012  # of tracks, to holes among a cell's voters; its neighbours make most of that up
_STOPPING = 0.04  # of the sample's tracks, from which those that stop early get a pass
_CROWDED = 50_000  # hits, from which a pass that allows a miss costs ten times one that does not
_LIKELY = 0.7  # the chance of a hit that a voter needs where no miss is allowed
_SIZE_GATE = 3.0
_FINE_ENOUGH = 5_000  # hits, below which the cheapest slices would be too wide to be linear
_LONG_STRIP = 8.0  # mm of error in v
_SHORT = 4  # layers, up to which a detector has none to spare for passes that ask for more or less
_BUDGET_PER_HIT, _LEAST_BUDGET = 4_000.0, 1e8  # ns, for a later pass of weight 1
_TOLERANT = Cuts(seed_gate=7.0, gate=7.0, give_up=10.0, retry=True)  # long tracks can afford it, and electrons need it
# Where tracks cross this many layers, neighbouring cells have other voters, and a seed is near enough to its track.
_LONG, _LESS_COVERING = 12, 0.6
_BUSY = 20_000  # hits, below which cells are too coarse for that
_BRISK = _TOLERANT._replace(seed_gate=6.5, gate=6.5, slice_margin=1.25, settled=MAX_SLOTS)
_IN_A_BEAM = Cuts(seed_gate=5.5, gate=6.0, min_odds=4.5)  # its tracks are few and long, so a weak one is seldom real
_ROOMY = Cuts(seed_gate=5.0, gate=6.0, slice_margin=2.0, slack=0.025, give_up=10.0)  # affordable where hits are few
# The log odds that the last passes accept, as no later one could use the hits better. A crowded event has so many sure
# tracks that it can afford weaker ones.
_WEAK, _WEAK_IN_A_CROWD = 0.0, -4.5
_DISPLACED = Cuts(seed_gate=3.0, slice_margin=1.8, give_up=5.0, min_layers=4, min_odds=_WEAK_IN_A_CROWD)

Groups = list[tuple[str, np.ndarray]]  # sectors, by name


@dataclass(frozen=True)
class Plan:
    name: str
    family: int
    sectors: np.ndarray
    config: ArrayConfig
    cuts: Cuts


def _by_stiffness(family: Family) -> Groups:
    """Return the family's sectors in groups, each scattering about twice as much as the one before."""
    filled, track_model = np.flatnonzero(family.track_model.slot_count), family.track_model
    if "q_over_pt" not in family.parameters:
        return [(family.name, filled)]
    axis = family.parameters.index("q_over_pt")
    softness = abs(track_model.low + track_model.high)[filled, axis] / 2
    softest = np.maximum(-track_model.low, track_model.high)[filled, axis]
    halvings = max(int(np.log2(softest.max() / _STIFF)), 0)
    group = np.searchsorted(softest.max() / 2.0 ** np.arange(halvings, 0, -1), softness)
    return [
        (f"{family.name}, pT > {1 / softest[group == n].max():.2g} GeV", filled[group == n]) for n in np.unique(group)
    ]


def _is_short(layers: np.ndarray, base: ArrayConfig) -> bool:
    """Small events can afford the roomy cuts of a short detector with one layer more."""
    return bool(np.median(layers) <= _SHORT + (base.hits <= _FINE_ENOUGH))


def _one_range(family: Family, sectors: np.ndarray, base: ArrayConfig) -> list[Plan]:
    """One pass, and a second on the inner layers if many of the sample's tracks stop early."""
    if _is_short(family.track_model.slot_count[sectors], base):  # no neighbouring cell makes up for a lost hit
        return [
            Plan(
                family.name,
                0,
                sectors,
                replace(base, sigmas=_TIGHT_SIGMAS, hits=max(base.hits, _FINE_ENOUGH)),
                _ROOMY._replace(min_odds=_WEAK, retry=True),
            )
        ]
    if family.parameters[0] != "phi" and family.track_model.dimensions > 1:
        return [Plan(family.name, 0, sectors, base, _IN_A_BEAM)]
    if family.parameters[0] != "phi" or len(set(family.parameters) - set(TIMING)) < 4:
        return [Plan(family.name, 0, sectors, base, Cuts())]
    track_model, hits = family.track_model, _HEADROOM * base.hits
    config = replace(base, hits=hits, tightness=_TIGHT, sigmas=_TIGHT_SIGMAS, covering=_COVERING, loss=_LOSS)
    cuts = _TOLERANT
    long = np.median(track_model.slot_count[sectors]) >= _LONG and not base.thinned
    if long and track_model.dimensions == V + 1 and base.hits > _BUSY:
        config, cuts = replace(config, tightness=_TIGHTEST, covering=_LESS_COVERING), _BRISK
    stopping = np.where(track_model.survival > 0, np.exp(track_model.log_stop) - MIN_STOP, 0)[sectors].sum(1)
    if np.median(stopping) < _STOPPING:
        return [Plan(family.name, 0, sectors, config, cuts)]
    inner = replace(base, hits=hits, depth=5, survival=0.01, misses=base.misses or 0, tightness=_FIRM)
    return [
        Plan(family.name, 0, sectors, replace(config, survival=0.8), cuts),
        Plan(f"{family.name}, layers 1 to 5", 0, sectors, inner, Cuts(min_layers=4)),
    ]


class _Planner:
    def __init__(self, families: Sequence[Family], base: ArrayConfig, left: Sequence[float]) -> None:
        """`left` is the fraction of an event's hits before each pass, and the last goes on. It only steers the bins."""
        self.families, self.base, self.left, self.plans = families, base, left, list[Plan]()

    def add(self, name: str, family: int, sectors: np.ndarray, cuts: Cuts, weight: float, **changes: Any) -> None:
        base, own = self.base, self.families[family]
        hits = base.hits * self.left[min(len(self.plans), len(self.left) - 1)]
        budget = weight * max(_BUDGET_PER_HIT * base.hits, _LEAST_BUDGET)
        config = replace(base, hits=hits, budget=budget, **changes)
        sectors = sectors[own.track_model.slot_count[sectors] >= max(config.first, 0) + 3]
        if share := own.tracks[sectors].sum() / own.tracks.sum():
            self.plans.append(Plan(name, family, sectors, config, cuts._replace(log_share=float(np.log(share)))))

    def add_window(self, family: int, first: int, depth: int, cuts: Cuts, weight: float, **changes: Any) -> None:
        """Add a pass in which consecutive layers vote, for tracks that start late, stop early or have a hole."""
        if family < len(self.families):
            layers = f"last {depth} layers" if first < 0 else f"layers {first + 1} to {first + depth}"
            name, sectors = f"{self.families[family].name}, {layers}", np.arange(len(self.families[family].tracks))
            self.add(name, family, sectors, cuts, weight, first=first, depth=depth, survival=0.01, **changes)


def _for_a_crowd(families: Sequence[Family], base: ArrayConfig, groups: Groups) -> list[Plan]:
    """Few passes allow a miss. A track with a hole is found by one whose voters leave that layer out."""
    planner, long = _Planner(families, base, (0.9, 0.67, 0.43, 0.32, 0.3)), Cuts(min_layers=4)
    strict: dict[str, Any] = {"misses": 0, "least": _LIKELY}
    for name, sectors in groups:
        planner.add(name, 0, sectors, long, np.inf, threshold=4, tightness=_FIRM, **strict)
    planner.add_window(0, 0, 4, long, 0.22, size_gate=_SIZE_GATE, **strict)
    name, sectors = groups[0]
    planner.add(f"{name}, with a hole", 0, sectors, long, np.inf, threshold=4, depth=6, survival=0.01, tightness=_FIRM)
    if len(families) == 1:
        planner.add_window(0, 2, 4, long, 0.1, **strict)
    displaced = strict | {"tightness": _TIGHTEST, "size_gate": _SIZE_GATE, "max_slices": 3 * base.max_slices}
    for first, weight in ((1, 0.32), (3, 0.19), (0, 0.06)):
        planner.add_window(1, first, 4, _DISPLACED, weight, **displaced)
    planner.add_window(0, 0, 3, Cuts(min_odds=_WEAK_IN_A_CROWD), 0.22, misses=0, size_gate=_SIZE_GATE)
    return planner.plans


def _for_few_hits(families: Sequence[Family], base: ArrayConfig, groups: Groups) -> list[Plan]:
    planner, weak = _Planner(families, base, (1, 0.33)), _ROOMY._replace(min_odds=_WEAK)
    for name, sectors in groups:
        planner.add(name, 0, sectors, _ROOMY._replace(min_layers=4), np.inf, threshold=4)
    for first in (1, -4):
        planner.add_window(1, first, 4, weak._replace(min_layers=4), 1.0)
    planner.add_window(0, 0, 4, weak, 0.3)
    for first in (0, -4):
        planner.add_window(1, first, 4, weak, 1.0)
    return planner.plans


def _has_long_strips(family: Family) -> bool:
    track_model = family.track_model
    if track_model.dimensions <= V:
        return False
    variance = track_model.covariance[track_model.slot_count > 0].diagonal(0, 1, 2)
    return bool(np.quantile(variance[:, FIRST_COORDINATE + V :: track_model.dimensions].max(1), 0.1) > _LONG_STRIP**2)


def plan_passes(families: Sequence[Family], base: ArrayConfig) -> list[Plan]:
    branch = _has_long_strips(families[0])
    return [replace(plan, cuts=plan.cuts._replace(branch=branch)) for plan in _plans(families, base)]


def _plans(families: Sequence[Family], base: ArrayConfig) -> list[Plan]:
    groups = _by_stiffness(families[0])
    if len(groups) == 1 and len(families) == 1:
        return _one_range(families[0], groups[0][1], base)
    if len(families) == 1 and _is_short(families[0].track_model.slot_count, base):
        return _one_range(families[0], np.concatenate([sectors for _, sectors in groups]), base)
    return (_for_a_crowd if base.hits > _CROWDED else _for_few_hits)(families, base, groups)
