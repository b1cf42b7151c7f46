"""What a pass can be: which tracks it covers, which layers vote, and how much it forgives.

A model stores its recipes, so that its cells can be laid out again without the sample.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from hitsieve.hough.model.constants import Cuts
from hitsieve.hough.model.contents import Family
from hitsieve.hough.model.layers import V
from hitsieve.hough.model.parameters import TIMING
from hitsieve.hough.model.track_model import FIRST_COORDINATE, MAX_SLOTS
from hitsieve.hough.training.array.binning import ArrayConfig
from hitsieve.hough.training.track_model.acceptance import MIN_STOP

# A recipe's style. The first two are for a model's only range of momentum, and the next for its inner layers.
USUAL, NARROW, INNER, STRICT, LENIENT, HOLED = STYLES = "usual", "narrow", "inner", "strict", "lenient", "holed"
EVERY = -1  # in place of a group
TIGHTER_GATE = 0.65
LAST = -1  # in place of the first layer that votes

_STIFF = 1.1  # 1/GeV: the range of curvature is halved as long as the first group keeps this much
_FIRM, _TIGHT, _TIGHTEST = 0.78, 0.55, 0.5  # the more parameters, the more neighbours can catch a track
_TIGHT_SIGMAS = 4.5  # but fewer catch one that scattered
_COVERING = 0.68  # and with no scatter to widen them, windows that tight would lose tracks at the cells' corners
_NARROWER = 0.88
_HEADROOM = 1.1  # in hits: bins that are too coarse for an event cost far more than bins that are too fine
_LOSS = 0.012  # of tracks, to holes among a cell's voters; its neighbours make most of that up
_STOPPING = 0.04  # of the sample's tracks, from which those that stop early may get a pass
_LIKELY = 0.7  # the chance of a hit that a voter needs where no miss is allowed
_SIZE_GATE = 3.0
_FINE_ENOUGH = 5_000  # hits, below which the cheapest slices would be too wide to be linear
_LONG_STRIP = 8.0  # mm of error in v
_SHORT = 4  # layers, up to which a detector has none to spare for passes that ask for more or less
_TOLERANT = Cuts(seed_gate=7.0, gate=7.0, give_up=10.0, retry=True)  # long tracks can afford it, and electrons need it
# Where tracks cross this many layers, neighbouring cells have other voters, and a seed is near enough to its track.
_LONG, _LESS_COVERING = 12, 0.6
_BUSY = 20_000  # hits, below which cells are too coarse for that
_BRISK = _TOLERANT._replace(seed_gate=6.5, gate=6.5, slice_margin=1.25, settled=MAX_SLOTS)
_IN_A_BEAM = Cuts(seed_gate=5.5, gate=6.0, min_odds=4.5)  # its tracks are few and long, so a weak one is seldom real
_ROOMY = Cuts(seed_gate=5.0, gate=6.0, slice_margin=2.0, slack=0.025, give_up=10.0)  # affordable where hits are few
# The log odds that the last passes accept, as no later one could use the hits better. From some size on, an event has
# so many sure tracks that it can afford weaker ones.
_WEAK, _WEAKER_FROM, _MOST_WEAKER = 0.0, 1_300, 4.5
_DISPLACED = Cuts(seed_gate=3.0, slice_margin=1.8, give_up=5.0)
_LEAST_GATE = 3.0


class Recipe(NamedTuple):
    style: str = USUAL
    family: int = 0
    group: int = EVERY  # of the prompt sectors, by stiffness
    layers: int = 0  # if only a few consecutive layers vote, the fewest that a track then needs
    first: int = 0  # of those, among the layers that it crosses
    left: float = 1.0  # the fraction of an event's hits that earlier passes leave. More gives finer bins
    budget: float = 0.0  # ns for each hit of the whole event, or 0 for no limit
    gate: float = 1.0  # a factor on the gates of seeding and following
    odds: float = 0.0  # added to the least log odds


@dataclass(frozen=True)
class Plan:
    """A recipe, worked out for one model and size of event."""

    name: str
    family: int
    sectors: np.ndarray
    config: ArrayConfig
    cuts: Cuts


def _is_short(layers: np.ndarray, base: ArrayConfig) -> bool:
    """Small events can afford the roomy cuts of a short detector with one layer more."""
    return bool(np.median(layers) <= _SHORT + (base.hits <= _FINE_ENOUGH))


def by_stiffness(family: Family) -> list[tuple[str, np.ndarray]]:
    """Return the family's sectors in named groups, each scattering about twice as much as the one before."""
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


def has_one_range(families: Sequence[Family], base: ArrayConfig) -> bool:
    """Return whether one pass can cover all of a model's tracks."""
    prompt = families[0]
    return len(families) == 1 and (len(by_stiffness(prompt)) == 1 or _is_short(prompt.track_model.slot_count, base))


def has_helices(family: Family, base: ArrayConfig) -> bool:
    """Return whether its tracks are long, and have enough parameters for neighbouring cells to catch each other's."""
    counts, parameters = family.track_model.slot_count, family.parameters
    return (
        parameters[0] == "phi" and len(set(parameters) - set(TIMING)) >= 4 and not _is_short(counts[counts > 0], base)
    )


def often_stops(family: Family) -> bool:
    track_model = family.track_model
    stopping = np.where(track_model.survival > 0, np.exp(track_model.log_stop) - MIN_STOP, 0).sum(1)
    return bool(np.median(stopping[track_model.slot_count > 0]) >= _STOPPING)


def _for_one_range(family: Family, base: ArrayConfig) -> tuple[ArrayConfig, Cuts]:
    track_model = family.track_model
    counts = track_model.slot_count[track_model.slot_count > 0]
    if _is_short(counts, base):  # no neighbouring cell makes up for a lost hit
        config = replace(base, sigmas=_TIGHT_SIGMAS, hits=max(base.hits, _FINE_ENOUGH))
        return config, _ROOMY._replace(min_odds=_WEAK, retry=True)
    if not has_helices(family, base):
        return base, _IN_A_BEAM if family.parameters[0] != "phi" and track_model.dimensions > 1 else Cuts()
    config = replace(base, tightness=_TIGHT, sigmas=_TIGHT_SIGMAS, covering=_COVERING, loss=_LOSS)
    config = replace(config, hits=_HEADROOM * base.hits, survival=0.8 if often_stops(family) else base.survival)
    if np.median(counts) >= _LONG and not base.thinned and track_model.dimensions == V + 1 and base.hits > _BUSY:
        return replace(config, tightness=_TIGHTEST, covering=_LESS_COVERING), _BRISK
    return config, _TOLERANT


def _for_a_window(recipe: Recipe, base: ArrayConfig) -> tuple[ArrayConfig, Cuts]:
    """A few consecutive layers vote, for tracks that start late, stop early or have a hole."""
    depth = 4 if recipe.style == LENIENT else recipe.layers
    config = replace(base, first=-depth if recipe.first == LAST else recipe.first, depth=depth, survival=0.01)
    if recipe.style == LENIENT:
        return config, _ROOMY._replace(min_odds=_WEAK, min_layers=recipe.layers)
    if recipe.style == INNER:
        return replace(config, hits=_HEADROOM * base.hits, misses=base.misses or 0, tightness=_FIRM), Cuts(min_layers=4)
    config = replace(config, misses=0, size_gate=_SIZE_GATE, least=_LIKELY if recipe.layers > 3 else base.least)
    weaker = _WEAK - float(np.log(base.hits / recipe.left / _WEAKER_FROM).clip(0, _MOST_WEAKER))
    if recipe.family:
        config = replace(config, tightness=_TIGHTEST, max_slices=3 * base.max_slices)
        return config, _DISPLACED._replace(min_layers=recipe.layers, min_odds=weaker)
    return config, Cuts(min_layers=4) if recipe.layers > 3 else Cuts(min_odds=weaker)


def _for_a_group(style: str, base: ArrayConfig) -> tuple[ArrayConfig, Cuts]:
    if style == LENIENT:
        return replace(base, threshold=4), _ROOMY._replace(min_layers=4)
    own: dict[str, Any] = {"depth": 6, "survival": 0.01} if style == HOLED else {"misses": 0, "least": _LIKELY}
    return replace(base, threshold=4, tightness=_FIRM, **own), Cuts(min_layers=4)


def _has_long_strips(family: Family) -> bool:
    track_model = family.track_model
    if track_model.dimensions <= V:
        return False
    variance = track_model.covariance[track_model.slot_count > 0].diagonal(0, 1, 2)
    return bool(np.quantile(variance[:, FIRST_COORDINATE + V :: track_model.dimensions].max(1), 0.1) > _LONG_STRIP**2)


def plan_of(recipe: Recipe, families: Sequence[Family], base: ArrayConfig) -> Plan:
    family, whole = families[recipe.family], recipe.style in (USUAL, NARROW)
    counts, own = family.track_model.slot_count, replace(base, hits=base.hits * recipe.left)
    name, sectors = (
        (family.name, np.flatnonzero(counts)) if recipe.group == EVERY else by_stiffness(family)[recipe.group]
    )
    if whole:
        config, cuts = _for_one_range(family, own)
        name = by_stiffness(family)[0][0] if len(by_stiffness(family)) == 1 else name
    elif recipe.layers:
        config, cuts = _for_a_window(recipe, own)
        last = f"last {config.depth} layers"
        name += f", {last}" if config.first < 0 else f", layers {config.first + 1} to {config.first + config.depth}"
    else:
        (config, cuts), name = _for_a_group(recipe.style, own), name + ", with a hole" * (recipe.style == HOLED)
    if recipe.style == NARROW:
        narrower = {"tightness": _NARROWER * config.tightness, "covering": _NARROWER * config.covering}
        config = replace(config, sigmas=base.sigmas, **narrower)  # type: ignore[arg-type]
    sectors = sectors[counts[sectors] >= max(config.first, 0) + 3]
    share = 1.0 if whole else max(family.tracks[sectors].sum(), 1) / family.tracks.sum()
    cuts = cuts._replace(
        seed_gate=max(recipe.gate * cuts.seed_gate, _LEAST_GATE),
        gate=max(recipe.gate * cuts.gate, Cuts().gate),
        give_up=max(recipe.gate * cuts.give_up, min(cuts.give_up, Cuts().give_up)),
        retry=cuts.retry and recipe.gate == 1,
        min_odds=cuts.min_odds + recipe.odds,
        log_share=float(np.log(share)),
        branch=_has_long_strips(families[0]),
    )
    return Plan(name, recipe.family, sectors, replace(config, budget=recipe.budget * base.hits or np.inf), cuts)


def further_recipes(families: Sequence[Family]) -> list[Recipe]:
    """Return what may follow a pass for each group: long tracks before short, and prompt before displaced."""
    holed = [Recipe(HOLED, group=group) for group in range(len(by_stiffness(families[0])))]
    windows = (0, 4, 0), (0, 4, 2), (1, 4, 1), (1, 4, 3), (1, 4, LAST), (1, 4, 0), (0, 3, 0), (1, 3, 0), (1, 3, LAST)
    return holed + [Recipe(STRICT, family, EVERY, *window) for family, *window in windows if family < len(families)]
