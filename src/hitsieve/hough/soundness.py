"""Checking a loaded Model's types, shapes and indices. Kernels check no bounds, so nothing unsound may reach them."""

from typing import Any

import numpy as np

from hitsieve.hough.cells import MAX_CELLS, MAX_MISSES, MAX_U_SPAN, MAX_VOTERS, TURN_STEP, V_SPAN, Cells, cell_count
from hitsieve.hough.cuts import Cuts
from hitsieve.hough.fit import COVERAGE_BINS, FIRST_LANE, MAX_PARAMETERS, MAX_POWER, MAX_SLOTS, PRIOR_BINS, Fit
from hitsieve.hough.image import layout_of
from hitsieve.hough.lanes import LANES
from hitsieve.hough.layers import Layers, T, U, V
from hitsieve.hough.model import DENSITY_BINS, Model
from hitsieve.support.errors import InputError

_MAX_IMAGE_BYTES, _MAX_TURNS = 2**31, 64 * TURN_STEP


def _require(condition: Any, what: str) -> None:
    if not np.all(condition):
        raise ValueError(f"inconsistent {what}")


def _require_arrays(table: Any, layout: dict[str, tuple]) -> None:
    """`layout` gives (type, *shape) for space-separated field names."""
    for names, (kind, *shape) in layout.items():
        for name in names.split():
            array = getattr(table, name)
            _require(array.dtype == kind and array.shape == tuple(shape) and np.isfinite(array).all(), name)


def _within(values: np.ndarray, low: Any, stop: Any) -> np.ndarray:
    return (low <= values) & (values < stop)


def _check_layers(layers: Layers, dimensions: int) -> None:
    count, keys = len(layers.middle), len(layers.keys)
    layout = {
        "keys": ("i8", keys, 2),
        "key_layer": ("i8", keys),
        "barrel": ("?", count),
        "middle lean": ("f8", count),
        "low high accepted_low accepted_high": ("f8", count, 4),
    }
    _require_arrays(layers, layout)
    _require(_within(layers.key_layer, 0, count).all() and 0 < count < 2**15, "layer numbers")
    _require(layers.dimensions == dimensions and 1 + layers.cylindrical <= dimensions <= 3, "coordinates")
    _require(keys > 0 and type(layers.cylindrical) is bool and type(layers.dimensions) is int, "layers")
    _require(layers.low <= layers.high, "extents")
    _require(layers.accepted_low < layers.accepted_high, "extents")


def _check_fit(fit: Fit, layers: Layers, parameters: int) -> None:
    (sectors, slots), (terms, lanes), slopes = fit.slot_layer.shape, fit.mean.shape[1:], fit.slope.shape[1]
    layout = {
        "splits": ("i8", parameters),
        "edges": ("f8", parameters, fit.splits.max() + 1),
        "log_prior": ("f8", parameters, PRIOR_BINS),
        "powers": ("u1", terms, parameters),
        "low high centre scale": ("f8", sectors, parameters),
        "slot_count": ("i8", sectors),
        "slot_layer": ("i2", sectors, slots),
        "layer_slot": ("i2", sectors, len(layers.middle)),
        "mean": ("f4", sectors, terms, lanes),
        "slope": ("f4", sectors, slopes, lanes),
        "covariance": ("f4", sectors, lanes, lanes),
        "efficiency reach log_start log_stop twin_rate": ("f8", sectors, slots),
        "twin_sigma": ("f8", sectors, slots, 2),
        "twin_gap": ("f8", len(layers.middle)),
        "coverage": ("f8", len(layers.middle), COVERAGE_BINS),
    }
    _require_arrays(fit, layout)
    _require(fit.dimensions == layers.dimensions and parameters <= MAX_PARAMETERS and slots <= MAX_SLOTS, "fit")
    _require(lanes % LANES == 0 and lanes >= FIRST_LANE + slots * fit.dimensions and slopes <= terms, "lanes")
    _require((fit.splits > 0).all() and fit.splits.prod() == sectors and (fit.powers <= MAX_POWER).all(), "sectors")
    _require(
        _within(fit.slot_count, 0, slots + 1).all() and _within(fit.slot_layer, 0, len(layers.middle)).all(), "slots"
    )
    _require(type(fit.dimensions) is int and type(fit.tails) is float and 1 < fit.tails < np.inf, "tails")
    _require((fit.scale > 0).all() and (np.diff(fit.edges) >= 0).all() and (np.ptp(fit.edges, 1) > 0).all(), "sectors")
    for parameter in np.flatnonzero(fit.splits > 1):
        place, edges = np.unravel_index(np.arange(sectors), fit.splits)[parameter], fit.edges[parameter]
        low, high = fit.low[:, parameter], fit.high[:, parameter]
        _require((low == edges[place]) & (high == edges[place + 1]) & (low < high), "sectors")
    _require(slots >= 3 and slopes > 0 and not fit.powers[0].any(), "terms")
    for covariance, used in zip(fit.covariance, FIRST_LANE + fit.slot_count * fit.dimensions, strict=True):
        own = covariance[FIRST_LANE:used, FIRST_LANE:used].astype(np.float64)
        _require((own.diagonal() > 0).all() and np.linalg.slogdet(own).sign != 0, "covariance")
    expected = np.full(fit.layer_slot.shape, -1)
    sector, slot = np.nonzero(np.arange(slots) < fit.slot_count[:, None])
    expected[sector, fit.slot_layer[sector, slot]] = slot
    _require((expected == fit.layer_slot).all() and np.sum(expected >= 0) == len(slot), "slots")


def _check_cells(cells: Cells, fit: Fit) -> None:
    count, (sectors, layers), parameters = len(cells.sector), fit.layer_slot.shape, len(fit.splits)
    layout = {
        "origin scale": ("f8", layers, 3),
        "bins": ("i8", layers, 3),
        "sector": ("i4", count),
        "centre": ("f4", count, parameters),
        "half_width": ("f8", sectors, parameters),
        "voter_count threshold": ("i1", count),
        "layer": ("i2", count, MAX_VOTERS),
        "low high": ("i2", count, MAX_VOTERS, 3),
        "first_row": ("i8", count + 1),
        "shift": ("i2", cells.first_row[-1], MAX_VOTERS),
        "chunks": ("i8", len(cells.chunks)),
    }
    _require_arrays(cells, layout)
    _require(type(cells.turns) is int and cells.turns > 0, "turns")
    if cell_count(cells) > MAX_CELLS:
        raise InputError(f"a pass has {cell_count(cells):,} cells, and the limit is {MAX_CELLS:,}")
    _require(_within(cells.sector, 0, sectors).all() and _within(cells.layer, 0, layers).all(), "cells")
    _require(fit.layer_slot[cells.sector[:, None], cells.layer] >= 0, "voters")
    _require(
        _within(cells.voter_count, 3, MAX_VOTERS + 1) & _within(cells.voter_count - cells.threshold, 0, MAX_MISSES + 1),
        "thresholds",
    )
    _require(_within(cells.bins, 1, 2**15).all() and (cells.scale > 0).all() and (cells.half_width > 0).all(), "bins")
    _require(_within(cells.low, 0, cells.bins[cells.layer]) & _within(cells.high, 0, cells.bins[cells.layer]), "limits")
    _require(cells.first_row[0] == 0 and (np.diff(cells.first_row) > 0).all(), "rows")
    _require(cells.chunks[0] == 0 and cells.chunks[-1] == count > 0 and (np.diff(cells.chunks) > 0).all(), "chunks")
    _require(_within(cells.shift, 0, cells.turns), "shifts")
    if cells.turns == 1:
        _require(cells.first_row[-1] == count, "rows")
    else:
        _require(cells.turns % TURN_STEP == 0 and (cells.bins[:, U] == cells.turns).all(), "turns")
        spans = cells.high.astype(np.int64) - cells.low + 1
        _require((spans[..., V] >= V_SPAN) & (spans[..., T] > 0) & (cells.high[..., U] < MAX_U_SPAN), "limits")
        _require(cells.turns <= _MAX_TURNS and layout_of(cells).start[-1] < _MAX_IMAGE_BYTES, "bins")


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 2**62


def _check_header(model: Model) -> None:
    made, families = model.provenance, model.families
    _require(len(model.passes) > 0 and type(made["warnings"]) is list and type(made["options"]) is dict, "header")
    names = [name for each in families for name in (each.name, *each.parameters, *each.fixed)]
    texts = *model.coordinates.names, *names, *(each.name for each in model.passes), *made["warnings"]
    _require([type(text) is str for text in texts], "names")
    numbers = [value for each in families for value in each.fixed.values()]
    _require([*map(_is_number, (*numbers, made["hits"], made.get("odds", 0))), made["hits"] > 0], "header")
    for each in model.passes:
        _require(type(each.family) is int and 0 <= each.family < len(families), "passes")
        same = [type(value) is type(default) for value, default in zip(each.cuts, Cuts(), strict=True)]
        _require([*same, *map(_is_number, each.cuts)], "cuts")


def require_sound(model: Model) -> None:
    _check_header(model)
    _require_arrays(model, {"density": ("f8", len(model.layers.middle), DENSITY_BINS)})
    _check_layers(model.layers, len(model.coordinates.names))
    for family in model.families:
        _check_fit(family.fit, model.layers, len(family.parameters))
        shape = *family.fit.low.shape, family.spread.shape[-1]
        _require_arrays(family, {"spread": ("f4", *shape), "tracks": ("i8", len(family.fit.low))})
        if model.coordinates.sized:
            shape = *family.fit.slot_layer.shape, 2
            _require_arrays(family.sizes, {"mean": ("f4", *shape, family.fit.slope.shape[1]), "sigma": ("f4", *shape)})
    for each in model.passes:
        _check_cells(each.cells, model.families[each.family].fit)
        _require(each.size_limits.ndim == 4 and each.size_limits.dtype == "u1", "size_limits")
        if len(each.size_limits):
            _require_arrays(each, {"size_limits": ("u1", len(each.cells.sector), MAX_VOTERS, 2, 2)})
