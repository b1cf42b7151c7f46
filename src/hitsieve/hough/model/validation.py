"""Checking a loaded Model's types, shapes and indices. Kernels check no bounds, so nothing invalid may reach them."""

from typing import Any

import numpy as np

from hitsieve.fitting.model import WHOLE_SURFACE
from hitsieve.fitting.model import validate as validate_fit
from hitsieve.hough.model.array import (
    MAX_CELLS,
    MAX_MISSES,
    MAX_U_SPAN,
    MAX_VOTERS,
    PHI_BIN_STEP,
    V_SPAN,
    HoughArray,
    cell_count,
)
from hitsieve.hough.model.constants import Cuts
from hitsieve.hough.model.contents import DENSITY_BINS, ModelContents
from hitsieve.hough.model.dead_regions import COLUMNS
from hitsieve.hough.model.layers import BEYOND, Layers, T, U, V
from hitsieve.hough.model.track_model import (
    COVERAGE_BINS,
    FIRST_COORDINATE,
    MAX_PARAMETERS,
    MAX_POWER,
    MAX_SLOTS,
    PADDING,
    PRIOR_BINS,
    TrackModel,
)
from hitsieve.support.checks import require, require_arrays
from hitsieve.support.errors import InputError

_MAX_PHI_BINS = 64 * PHI_BIN_STEP


def _within(values: np.ndarray, low: Any, stop: Any) -> np.ndarray:
    return (low <= values) & (values < stop)


def _check_layers(layers: Layers, dimensions: int) -> None:
    count, keys = len(layers.middle), len(layers.keys)
    layout = {
        "keys": ("i8", keys, 2),
        "key_layer": ("i8", keys),
        "barrel": ("?", count),
        "middle projection": ("f8", count),
        "low high accepted_low accepted_high": ("f8", count, 4),
        "origin": ("f8", 2),
        "turn": ("f8", count, 2),
        "tilt": ("f8", count, 3),
        "measures": ("?", count, 3),
    }
    require_arrays(layers, layout)
    require(
        "layers",
        _within(layers.key_layer, 0, count) | (layers.key_layer == BEYOND),
        layers.measures[:, U],
        keys > 0,
        count < 2**15,
        type(layers.cylindrical) is bool,
    )
    require("coordinates", type(layers.dimensions) is int, layers.cylindrical < layers.dimensions == dimensions <= 3)
    require("extents", layers.low <= layers.high, layers.accepted_low < layers.accepted_high)


def _check_track_model(track_model: TrackModel, layers: Layers, parameters: int) -> None:
    (sectors, slots), (terms, components) = track_model.slot_layer.shape, track_model.mean.shape[1:]
    slopes = track_model.slope.shape[1]
    layout = {
        "splits": ("i8", parameters),
        "edges": ("f8", parameters, track_model.splits.max() + 1),
        "log_prior": ("f8", parameters, PRIOR_BINS),
        "powers": ("u1", terms, parameters),
        "low high centre scale": ("f8", sectors, parameters),
        "slot_count": ("i8", sectors),
        "slot_layer": ("i2", sectors, slots),
        "layer_slot": ("i2", sectors, len(layers.middle)),
        "mean": ("f4", sectors, terms, components),
        "slope": ("f4", sectors, slopes, components),
        "covariance": ("f4", sectors, components, components),
        "efficiency survival log_start log_stop overlap_rate": ("f8", sectors, slots),
        "overlap_sigma": ("f8", sectors, slots, 2),
        "overlap_gap": ("f8", len(layers.middle)),
        "coverage": ("f8", len(layers.middle), COVERAGE_BINS),
    }
    require_arrays(track_model, layout)
    dimensions, tails, powers = track_model.dimensions, track_model.tails, track_model.powers
    require("track model", type(dimensions) is int, dimensions == layers.dimensions, parameters <= MAX_PARAMETERS)
    require("components", components % PADDING == 0, components >= FIRST_COORDINATE + slots * dimensions)
    require("terms", 0 < slopes <= terms, powers <= MAX_POWER, powers[:1] == 0, 3 <= slots <= MAX_SLOTS)
    require("tails", type(tails) is float, 1 < tails < np.inf)
    counts, slot_layer = track_model.slot_count, track_model.slot_layer
    require("slots", _within(counts, 0, slots + 1), _within(slot_layer, 0, len(layers.middle)))
    expected, (sector, slot) = np.full(track_model.layer_slot.shape, -1), np.nonzero(np.arange(slots) < counts[:, None])
    expected[sector, slot_layer[sector, slot]] = slot
    require("slots", expected == track_model.layer_slot, np.sum(expected >= 0) == len(slot))
    for covariance, used in zip(track_model.covariance, FIRST_COORDINATE + counts * dimensions, strict=True):
        own = covariance[FIRST_COORDINATE:used, FIRST_COORDINATE:used].astype(np.float64)
        require("covariance", own.diagonal() > 0, np.linalg.slogdet(own).sign != 0)


def _check_sectors(track_model: TrackModel) -> None:
    splits, edges, sectors = track_model.splits, track_model.edges, len(track_model.low)
    require("sectors", splits > 0, splits.prod() == sectors, track_model.scale > 0)
    require("edges", np.diff(edges) >= 0, np.ptp(edges, 1) > 0)
    for axis in np.flatnonzero(splits > 1):
        place = np.unravel_index(np.arange(sectors), splits)[axis]
        low, high = track_model.low[:, axis], track_model.high[:, axis]
        require("edges", low == edges[axis, place], high == edges[axis, place + 1], low < high)


def _check_cells(cells: HoughArray, track_model: TrackModel) -> None:
    count, (sectors, layers), parameters = len(cells.sector), track_model.layer_slot.shape, len(track_model.splits)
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
    require_arrays(cells, layout)
    require("phi bins", type(cells.phi_bins) is int, 0 < cells.phi_bins <= _MAX_PHI_BINS)
    if cell_count(cells) > MAX_CELLS:
        raise InputError(f"a pass has {cell_count(cells):,} cells, and the limit is {MAX_CELLS:,}")
    require("cells", _within(cells.sector, 0, sectors), _within(cells.layer, 0, layers))
    require("voters", track_model.layer_slot[cells.sector[:, None], cells.layer] >= 0, cells.threshold >= 2)
    misses, bins = cells.voter_count - cells.threshold, cells.bins[cells.layer]
    require("thresholds", _within(cells.voter_count, 3, MAX_VOTERS + 1), _within(misses, 0, MAX_MISSES + 1))
    require("bins", _within(cells.bins, 1, 2**15), cells.scale > 0, cells.half_width > 0)
    require("limits", _within(cells.low, 0, bins), _within(cells.high, 0, bins))
    require("shifts", _within(cells.shift, 0, cells.phi_bins), cells.phi_bins > 1 or len(cells.shift) == count)
    require("rows", cells.first_row[0] == 0, np.diff(cells.first_row) > 0)
    require("chunks", cells.chunks[0] == 0, cells.chunks[-1] == count > 0, np.diff(cells.chunks) > 0)
    if cells.phi_bins > 1:
        require("phi bins", cells.phi_bins % PHI_BIN_STEP == 0, cells.bins[:, U] == cells.phi_bins)
        spans = cells.high.astype(np.int64) - cells.low + 1
        require("limits", spans[..., V] >= V_SPAN, spans[..., T] > 0, cells.high[..., U] < MAX_U_SPAN)


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 2**62


def _check_header(model: ModelContents) -> None:
    made, families = model.provenance, model.families
    require("header", len(model.passes) > 0 and type(made["warnings"]) is list and type(made["options"]) is dict)
    names = [name for each in families for name in (each.name, *each.parameters, *each.fixed)]
    texts = (
        *model.coordinates.names,
        *names,
        *(each.name for each in model.stored_passes),
        *made["warnings"],
        *made.get("summary", []),
    )
    for layout in model.layouts:
        require("layouts", _is_number(layout.fewest), _is_number(layout.most), len(layout.passes) > 0)
    require("summary", type(made.get("summary", [])) is list)
    require("names", [type(text) is str for text in texts])
    numbers = [value for each in families for value in each.fixed.values()]
    require("header", [*map(_is_number, (*numbers, made["hits"], made.get("odds", 0))), made["hits"] > 0])
    for each in model.stored_passes:
        require("passes", type(each.family) is int and 0 <= each.family < len(families))
        same = [type(value) is type(default) for value, default in zip(each.cuts, Cuts(), strict=True)]
        require("cuts", [*same, *(_is_number(value + 0) for value in each.cuts)])


def _check_placement(model: ModelContents) -> None:
    (axis, parts, alignment, ratio), modules = model.placement, 0 if model.fit is None else len(model.fit.modules.ids)
    require("field", type(ratio) is float and 0 < abs(ratio) < np.inf)
    require("placement", type(axis) is int and axis in range(3), len(alignment.shift) in (0, modules))
    require_arrays(parts, {"keys": ("i8", len(parts.keys), 3), "boxes": ("f8", len(parts.keys), 2, 2)})
    count = len(alignment.shift)
    require_arrays(alignment, {"shift rotation": ("f8", count, 3), "clock": ("f8", count), "state": ("i1", count)})
    rows = len(model.layers.middle) * bool(len(model.dead.tiles))
    require_arrays(model.dead, {"tiles": ("i8", rows, COLUMNS), "origin scale": ("f8", rows, 2)})
    require("dead regions", model.dead.scale > 0)
    if model.all_layers is not None:
        _check_layers(model.all_layers, model.all_layers.dimensions)
        require("layers", model.fit is not None, np.array_equal(model.all_layers.keys, model.layers.keys))
    if (plane := model.under_test) is not None:
        require_arrays(plane, {"outline": ("f8", len(plane.outline), 3)})
        require("under_test", model.all_layers is not None, type(plane.key) is int)
        require("under_test", plane.key in np.flatnonzero(model.layers.key_layer == BEYOND))


def validate(model: ModelContents) -> None:
    _check_header(model)
    require_arrays(model, {"density": ("f8", len(model.layers.middle), DENSITY_BINS)})
    _check_layers(model.layers, len(model.coordinates.names))
    _check_placement(model)
    if model.fit is not None:
        validate_fit(model.fit)
        whole = model.fit.modules.ids[model.fit.modules.ids[:, 2] == WHOLE_SURFACE, :2]
        require("surfaces", np.array_equal(whole, model.layers.keys), model.fit.cylindrical == model.layers.cylindrical)
    for family in model.families:
        track_model = family.track_model
        _check_track_model(track_model, model.layers, len(family.parameters))
        _check_sectors(track_model)
        spread = "f4", *track_model.low.shape, family.spread.shape[-1]
        sigma = "f4", *track_model.slot_layer.shape, 2
        require_arrays(family, {"spread": spread, "tracks": ("i8", len(track_model.low))})
        if model.coordinates.sized:
            require_arrays(family.cluster_sizes, {"mean": (*sigma, track_model.slope.shape[1]), "sigma": sigma})
    for each in model.stored_passes:
        _check_cells(each.cells, model.families[each.family].track_model)
        require("size_limits", each.size_limits.ndim == 4 and each.size_limits.dtype == "u1")
        if len(each.size_limits):
            require_arrays(each, {"size_limits": ("u1", len(each.cells.sector), MAX_VOTERS, 2, 2)})
