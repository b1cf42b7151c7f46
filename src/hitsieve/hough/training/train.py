"""From labelled events to a Model."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace

import numpy as np
from threadpoolctl import threadpool_limits

from hitsieve.data import Event
from hitsieve.hough.hits.local import to_local
from hitsieve.hough.model import Model
from hitsieve.hough.model.array import MAX_CELLS, PHI_BIN_STEP
from hitsieve.hough.model.cluster_sizes import NO_LIMITS
from hitsieve.hough.model.constants import Cuts
from hitsieve.hough.model.contents import Family, Pass
from hitsieve.hough.model.layers import Coordinates, Layers, V
from hitsieve.hough.training.array.binning import ArrayConfig, hit_density
from hitsieve.hough.training.array.extremes import TRACKS_PER_CELL, with_extremes
from hitsieve.hough.training.array.limits import lay_out
from hitsieve.hough.training.array.passes import plan_passes
from hitsieve.hough.training.final_fit import has_trajectories, learn_final_fit
from hitsieve.hough.training.options import TrainOptions
from hitsieve.hough.training.sample import kinematics
from hitsieve.hough.training.sample.geometry import MIN_HITS, Surface, learn_layers, survey
from hitsieve.hough.training.sample.kinematics import kinematics_of
from hitsieve.hough.training.sample.merging import MergedEvents, merge_events
from hitsieve.hough.training.sample.table import Sample, is_symmetric, tabulate
from hitsieve.hough.training.track_model.cluster_sizes import size_limits
from hitsieve.hough.training.track_model.families import learn_families, thin_places, wants_displaced
from hitsieve.support.errors import InputError

MIN_SAMPLE = 1_000  # tracks
_HITS_PER_METRE = 12_000  # at a collider, times the root of the layers' area: 150,000 for the LHC's trackers
_PLANAR_HITS, _LINEAR_HITS = 40_000, 1_000  # elsewhere, with two coordinates and with one
_CELLS_PER_HIT, _HITS_PER_SLICE, _MAX_SLICES = 6_000, 25, 500_000  # the limits for events of millions of hits
_MAX_LISTED_CELLS = 250_000  # in an array with no symmetry, which stores every cell
_MAX_PLANAR_CELLS = 4_096  # with one coordinate, so that the whole array can be a circuit


def _coordinates(merged: MergedEvents, surfaces: list[Surface], options: TrainOptions) -> Coordinates:
    if options.coordinates:
        return Coordinates(tuple(options.coordinates), False)
    has_times = merged.hits.t is not None and bool(np.ptp(merged.hits.t))
    if options.time and not has_times:
        raise InputError("the sample's hits have no times: add a column 't', or train without time")
    time = ("t",) if has_times and options.time is not False else ()
    inferred = not options.parameters and (any(s.barrel for s in surfaces) or kinematics.comes_from_a_beam_line(merged))
    if options.frame == "cylindrical" or (options.frame is None and inferred):
        return Coordinates(("x", "y", *time), True)
    return Coordinates((*(name for name in "xy" if np.ptp(getattr(merged.hits, name))), *time), False)


def _learns_sizes(sample: Sample, sizes: np.ndarray, options: TrainOptions) -> bool:
    """Reading cluster sizes takes longer than finding prompt tracks, which do not need them."""
    if options.clusters and not sizes.any():
        raise InputError(
            "the sample has no cluster sizes: add the columns cluster_u and cluster_v or a cells file, or train without"
        )
    return bool(sizes.any()) and wants_displaced(sample, options) if options.clusters is None else options.clusters


def _typical_hits(merged: MergedEvents, sample: Sample, symmetric: bool) -> int:
    """Return the hits in one of the sample's events or, if it holds single tracks, a guess."""
    layers = sample.layers
    if merged.events > 1 and 10 < len(sample) / merged.events < 30_000:
        return len(merged.hits) // merged.events
    if not symmetric:
        return _PLANAR_HITS if layers.dimensions > 1 else _LINEAR_HITS
    low, high = layers.low[:, V], layers.high[:, V]
    area = np.sum(np.pi * (high - low) * np.where(layers.barrel, 2 * layers.middle, high + low)) / 1e6
    return int(min(_HITS_PER_METRE * np.sqrt(area), 150_000)) + 1


def base_config(layers: Layers, hits: float, symmetric: bool, options: TrainOptions) -> ArrayConfig:
    listed = _MAX_LISTED_CELLS if layers.dimensions > 1 else _MAX_PLANAR_CELLS
    cells = options.cells or (
        min(max(_CELLS_PER_HIT * hits, ArrayConfig.max_cells), MAX_CELLS) if symmetric else listed
    )
    slices = max(ArrayConfig.max_slices, min(hits / _HITS_PER_SLICE, _MAX_SLICES)) if symmetric else cells
    return ArrayConfig(hits, width=options.width, misses=options.misses, max_cells=cells, max_slices=slices)


def passes_for(
    layers: Layers, families: Sequence[Family], symmetric: bool, density: np.ndarray, base: ArrayConfig
) -> tuple[Pass, ...]:
    passes = []
    for plan in plan_passes(families, base):
        family = families[plan.family]
        cells = lay_out(layers, family, symmetric, plan.sectors, density, plan.config)
        if len(cells.sector):
            limited = len(family.cluster_sizes.mean) and plan.config.size_gate
            limits = size_limits(family, cells, plan.config.size_gate) if limited else NO_LIMITS
            passes.append(Pass(plan.name, plan.family, cells, plan.cuts, limits))
    return tuple(passes)


def _passes_of_extremes(
    sample: Sample, families: Sequence[Family], symmetric: bool, density: np.ndarray, base: ArrayConfig
) -> tuple[Pass, ...]:
    passes = []
    for index, family in enumerate(families):
        own = sample if family.name == "all" else sample.take(np.flatnonzero(sample.prompt == (index == 0)))
        slices = min(len(own) / TRACKS_PER_CELL, base.max_slices)
        config = replace(base, max_slices=slices, max_rows=1, max_cells=min(base.max_cells, slices * PHI_BIN_STEP))
        sectors = np.flatnonzero(family.track_model.slot_count)
        cells = lay_out(sample.layers, family, symmetric, sectors, density, config)
        passes.append(Pass(family.name, index, with_extremes(cells, family, own), Cuts()))
    return tuple(passes)


@threadpool_limits.wrap(limits=1)  # the matrices are small, and idle BLAS threads spin on a shared machine
def train(events: Iterable[Event], options: TrainOptions) -> Model:
    merged = merge_events(events, options)
    surfaces = survey(merged.hits, options.layers, shapes_matter=not options.coordinates)
    with np.errstate(all="ignore"):  # tracks with no direction or too few hits get NaN, and are dropped
        coordinates = _coordinates(merged, surfaces, options)
        timed = "t" in coordinates.names
        known = kinematics_of(merged, tuple(options.parameters or ()), coordinates.cylindrical, timed)
        layers = learn_layers(merged.hits, surfaces, coordinates, projective=coordinates.names[:2] == ("x", "y"))
        local = to_local(layers, coordinates, merged.hits)
        sample = tabulate(merged, layers, local, known)
    if len(sample) < MIN_SAMPLE:
        raise InputError(
            f"the sample has {len(sample):,} tracks that cross three layers, and needs at least {MIN_SAMPLE:,}: "
            "simulate more; 250,000 suit a collider detector"
        )
    if options.symmetric and not layers.cylindrical:
        raise InputError("only a cylindrical frame can be symmetric in phi: leave that option out, or set the frame")
    symmetric = layers.cylindrical and (is_symmetric(sample) if options.symmetric is None else options.symmetric)
    if _learns_sizes(sample, sizes := replace(coordinates, sized=True).cluster_sizes(merged.hits), options):
        coordinates, sample = replace(coordinates, sized=True), replace(sample, cluster_sizes=sizes)
    families = learn_families(sample, symmetric, known.mass, options)
    density = hit_density(layers, local.points, local.layer)
    hits = options.hits or _typical_hits(merged, sample, symmetric)
    config = base_config(layers, hits, symmetric, options)
    if options.method == "extremes":
        passes = _passes_of_extremes(sample, families, symmetric, density, config)
    else:
        passes = passes_for(layers, families, symmetric, density, config)
    warnings = [text for family in families for text in thin_places(family)]
    if unplaced := len(merged.hits) - sum(len(surface.rows) for surface in surfaces) if options.layers is None else 0:
        warnings.append(f"{unplaced} hits are in layers with under {MIN_HITS} hits, which are left out")
    provenance = {"tracks": len(sample), "hits": hits, "options": asdict(options), "warnings": warnings}
    fit = None
    if has_trajectories(coordinates, known) and not options.coordinates:
        fit = learn_final_fit(merged, sample, known, timed, weighed="delay" in families[0].parameters)
    return Model(coordinates, layers, density, tuple(families), passes, provenance, fit)
