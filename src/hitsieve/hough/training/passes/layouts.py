"""From recipes to passes, for a model's usual size of event and for others."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from hitsieve.data.hits import MAX_HITS
from hitsieve.hough.model import Model
from hitsieve.hough.model.array import MAX_CELLS, cell_count
from hitsieve.hough.model.cluster_sizes import NO_LIMITS
from hitsieve.hough.model.contents import Layout, Pass
from hitsieve.hough.training.array.binning import ArrayConfig
from hitsieve.hough.training.array.limits import Draft
from hitsieve.hough.training.options import TrainOptions
from hitsieve.hough.training.passes import recipes
from hitsieve.hough.training.passes.recipes import HOLED, INNER, LENIENT, NARROW, STRICT, USUAL, Plan, Recipe, plan_of
from hitsieve.hough.training.track_model.cluster_sizes import size_limits
from hitsieve.support.errors import InputError

_CELLS_PER_HIT, _HITS_PER_SLICE, _MAX_SLICES = 6_000, 25, 500_000  # the limits for events of millions of hits
_MAX_LISTED_CELLS = 250_000  # in an array with no symmetry, which stores every cell
_MAX_PLANAR_CELLS = 4_096  # with one coordinate, so that the whole array can be a circuit
_WORTH_LAYOUTS = 50_000  # hits in a usual event, from which other sizes get cells of their own
_SPARSE, _SPARSE_UP_TO = 1 / 48, 1 / 16  # times those hits
_LARGER = (2.5, 1.5), (5.0, 3.2), (10.0, 6.0)  # likewise: what a layout is for, and from where it is used
_CROWDED = 3.0  # likewise, from which gates are narrowed
_MOSTLY_BACKGROUND = 500_000  # hits, from which a model has the last of those too
_LATER = 0.35, 800.0  # the hits left for a later pass of a version 1 model, and its budget


def base_config(model: Model, hits: float, options: TrainOptions) -> ArrayConfig:
    layers, symmetric = model.layers, model.symmetric
    listed = _MAX_LISTED_CELLS if layers.dimensions > 1 else _MAX_PLANAR_CELLS
    cells = options.cells or (
        min(max(_CELLS_PER_HIT * hits, ArrayConfig.max_cells), MAX_CELLS) if symmetric else listed
    )
    slices = max(ArrayConfig.max_slices, min(hits / _HITS_PER_SLICE, _MAX_SLICES)) if symmetric else cells
    config = ArrayConfig(hits, width=options.width, misses=options.misses, max_cells=cells, max_slices=slices)
    return replace(config, thinned=bool((layers.key_layer < 0).any()))


def draft_of(model: Model, plan: Plan) -> Draft:
    return Draft(model.layers, model.families[plan.family], model.symmetric, plan.sectors, model.density, plan.config)


def pass_of(model: Model, plan: Plan, draft: Draft) -> Pass | None:
    """Return None if no three layers can vote."""
    if not (len(plan.sectors) and len((cells := draft.cells(plan.config.budget)).sector)):
        return None
    family = model.families[plan.family]
    limited = len(family.cluster_sizes.mean) and plan.config.size_gate
    limits = size_limits(family, cells, plan.config.size_gate) if limited else NO_LIMITS
    return Pass(plan.name, plan.family, cells, plan.cuts, limits)


def _passes(model: Model, chosen: Sequence[Recipe], hits: float, options: TrainOptions) -> tuple[Pass, ...]:
    base, odds = base_config(model, hits, options), model.provenance.get("odds", 0.0)
    plans = (plan_of(each._replace(odds=each.odds + odds), model.families, base) for each in chosen)
    return tuple(filter(None, (pass_of(model, plan, draft_of(model, plan)) for plan in plans)))


def _recovered(model: Model, base: ArrayConfig) -> list[Recipe]:
    """Return recipes for a model that stores none: one of format version 1, or of the paper's own training."""
    families, groups = model.families, range(len(recipes.by_stiffness(model.families[0])))
    if recipes.has_one_range(families, base):
        return [Recipe(), Recipe(INNER, layers=5)][: len(model.passes)]
    cells, (left, budget) = model.passes[0].cells, _LATER
    style = STRICT if (cells.threshold == cells.voter_count).all() else LENIENT
    known = {(each.name, each.cuts.min_layers) for each in model.passes}
    further = [each._replace(style=style) if each.layers else each for each in recipes.further_recipes(families)]
    plans = [(each, plan_of(each, families, base)) for each in further]
    kept = [each for each, plan in plans if (plan.name, plan.cuts.min_layers) in known]
    covering = [Recipe(style, group=group, left=1 / (1 + group)) for group in groups]
    return covering + [each._replace(left=left, budget=budget * (style == STRICT)) for each in kept]


def _stored(model: Model, name: str, options: TrainOptions) -> list[Recipe]:
    if name not in model.provenance:
        return _recovered(model, base_config(model, model.provenance["hits"], options))
    chosen, groups = [Recipe(**each) for each in model.provenance[name]], len(recipes.by_stiffness(model.families[0]))
    for each in chosen:
        typed = all(type(value) is type(default) for value, default in zip(each, Recipe(), strict=True))
        known = each.style in recipes.STYLES and each.family in range(len(model.families)) and -1 <= each.group < groups
        if not (typed and known and each.left > 0 and np.isfinite(each[1:]).all()):
            raise ValueError(each)
    return chosen


def _settings(model: Model, name: str, given: dict[str, Any]) -> tuple[TrainOptions, list[Recipe]]:
    try:
        return (options := TrainOptions(**given)), _stored(model, name, options)
    except (TypeError, AttributeError, ValueError) as error:
        raise InputError(f"the options stored in the model are damaged ({error}): copy or train it again") from None


def for_size(chosen: Sequence[Recipe], factor: float) -> list[Recipe]:
    """Adapt recipes to another size. What was given up for speed is affordable again in much smaller events."""
    if factor > _SPARSE_UP_TO:
        return [each._replace(gate=recipes.TIGHTER_GATE) if factor > _CROWDED else each for each in chosen]
    styles = {NARROW: USUAL, STRICT: LENIENT}
    return [
        each._replace(style=styles.get(each.style, each.style), gate=1.0, odds=0.0, budget=each.budget / factor**0.5)
        for each in chosen
        if each.style != HOLED
    ]


def laid_out_again(model: Model, **changes: Any) -> Model:
    """Return the model with cells for its track models as they now are, and for these changes of its options."""
    given = model.provenance["options"] | {"method": "smooth"} | changes
    (options, chosen), usual = _settings(model, "recipes", given), model.provenance["hits"]
    hits = options.hits or usual
    passes = _passes(model, for_size(chosen, min(hits / usual, 1)), hits, options)
    made = model.provenance | {"options": given, "recipes": [each._asdict() for each in chosen]}
    return replace(model, passes=passes, layouts=(), provenance=made)


class Size(NamedTuple):
    """Of the events that get a layout of their own."""

    key: str  # of its recipes in the provenance
    hits: int  # that it is laid out for
    fewest: int
    most: int = MAX_HITS + 1


def other_sizes(model: Model, options: TrainOptions) -> list[Size]:
    """Return the sizes below and above the usual one, in order, if the model is to have any.

    A symmetric vote costs the same whatever the event, and chance cells grow as a high power of the hits.
    """
    hits = model.provenance["hits"]
    if not model.symmetric or hits < _WORTH_LAYOUTS or options.cells or options.method != "smooth":
        return []
    one_range = recipes.has_one_range(model.families, base_config(model, hits, options))
    larger = _LARGER[: 2 + (hits >= _MOSTLY_BACKGROUND) if one_range else 1]  # many passes take long to lay out
    sizes = [Size(f"recipes_x{factor:g}", int(factor * hits), int(fewest * hits)) for factor, fewest in larger]
    return [Size("recipes_sparse", int(_SPARSE * hits), 0, int(_SPARSE_UP_TO * hits)), *sizes]


def with_layouts(model: Model, ready: Mapping[str, Sequence[Pass]] = MappingProxyType({})) -> Model:
    """Add cells for each other size of event that the model has recipes for. Some may be `ready`, by their key.

    Where nearly all cells would fire, the cheapest are no finer than those before, and there the layouts end.
    """
    options, layouts = _settings(model, "recipes", model.provenance["options"])[0], list[Layout]()
    finest = cell_count(model.passes[0].cells)
    for key, hits, fewest, most in other_sizes(model, options):
        if key not in model.provenance:
            continue
        passes = ready.get(key) or _passes(model, _settings(model, key, asdict(options))[1], hits, options)
        if not passes or (fewest and cell_count(passes[0].cells) <= finest):
            break
        if fewest and layouts and layouts[-1].fewest:
            layouts[-1] = replace(layouts[-1], most=fewest)
        layouts.append(Layout(fewest, most, tuple(passes)))
        finest = max(finest, cell_count(passes[0].cells))
    return replace(model, layouts=tuple(layouts))
