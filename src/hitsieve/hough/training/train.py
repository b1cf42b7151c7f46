"""From labelled events to a Model."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from hitsieve.data.hits import MAX_HITS
from hitsieve.fitting.model import FitModel
from hitsieve.hough.hits.local import LocalHits, to_local
from hitsieve.hough.model import Model
from hitsieve.hough.model.array import MAX_CELLS, PHI_BIN_STEP
from hitsieve.hough.model.cluster_sizes import NO_LIMITS
from hitsieve.hough.model.constants import Cuts
from hitsieve.hough.model.contents import Family, Layout, Pass
from hitsieve.hough.model.layers import Coordinates, Layers, T, V, without_time
from hitsieve.hough.model.placement import Placement
from hitsieve.hough.model.track_model import FIRST_COORDINATE, TrackModel
from hitsieve.hough.training.array.binning import ArrayConfig, hit_density
from hitsieve.hough.training.array.extremes import TRACKS_PER_CELL, with_extremes
from hitsieve.hough.training.array.limits import lay_out
from hitsieve.hough.training.array.passes import plan_passes
from hitsieve.hough.training.final_fit import has_trajectories, learn_final_fit
from hitsieve.hough.training.options import TrainOptions
from hitsieve.hough.training.sample import kinematics
from hitsieve.hough.training.sample.frame import beam_origin, centred, placement_of, turned
from hitsieve.hough.training.sample.geometry import MIN_HITS, Surface, learn_layers, survey
from hitsieve.hough.training.sample.kinematics import Kinematics, kinematics_of
from hitsieve.hough.training.sample.merging import MergedEvents
from hitsieve.hough.training.sample.table import Sample, is_symmetric, tabulate
from hitsieve.hough.training.sample.thinning import has_too_many, thinned
from hitsieve.hough.training.track_model.cluster_sizes import size_limits
from hitsieve.hough.training.track_model.families import learn_families, thin_places, wants_displaced
from hitsieve.hough.training.track_model.widening import with_strips_apart
from hitsieve.hough.training.under_test import plane_under_test, without_plane
from hitsieve.hough.training.usage import Usage, usage_of
from hitsieve.support.errors import InputError

MIN_SAMPLE = 1_000  # tracks
_LATE = 0.005  # of times in a tail, from which cutting on them loses more tracks than it saves
_LONG_STRIP = 5.0  # mm: the resolution along one
_NO_TRACKS = np.zeros(0, np.int64)
_HITS_PER_METRE = 12_000  # at a collider, times the root of the layers' area: 150,000 for the LHC's trackers
_PLANAR_HITS, _LINEAR_HITS = 40_000, 1_000  # elsewhere, with two coordinates and with one
_OCCUPIED, _FEWEST_HITS = 0.005, 100  # but there no more than fill this fraction of the windows, nor fewer than this
_CELLS_PER_HIT, _HITS_PER_SLICE, _MAX_SLICES = 6_000, 25, 500_000  # the limits for events of millions of hits
_WORTH_LAYOUTS = 50_000  # hits in a usual event, from which other sizes get cells of their own
_SPARSE, _SPARSE_UP_TO, _DENSE, _DENSE_FROM = 1 / 48, 1 / 16, 5.0, 2.5  # times those hits
_MAX_LISTED_CELLS = 250_000  # in an array with no symmetry, which stores every cell
_MAX_PLANAR_CELLS = 4_096  # with one coordinate, so that the whole array can be a circuit


def _coordinates(merged: MergedEvents, surfaces: list[Surface], options: TrainOptions) -> Coordinates:
    if options.coordinates:
        return Coordinates(tuple(options.coordinates), False)
    has_times = merged.hits.t is not None and bool(np.nanmax(merged.hits.t) > np.nanmin(merged.hits.t))
    if options.time and not has_times:
        raise InputError("the sample's hits have no times: add a column 't', or train without time")
    time = ("t",) if has_times and options.time is not False else ()
    inferred = not options.parameters and (
        any(s.cylinder for s in surfaces) or kinematics.comes_from_a_beam_line(merged)
    )
    if options.frame == "cylindrical" or (options.frame is None and inferred):
        return Coordinates(("x", "y", *time), True)
    return Coordinates((*(name for name in "xy" if np.ptp(getattr(merged.hits, name))), *time), False)


class _Read(NamedTuple):
    """A sample, as the finder sees it with these coordinates."""

    coordinates: Coordinates
    known: Kinematics
    local: LocalHits
    sample: Sample


def _straightened(merged: MergedEvents, known: Kinematics) -> Kinematics:
    """Put each parabola's chord in its place. Pixels that are long in x make straight tracks seem to bend."""
    values, (first, _, last) = (
        dict(known.values),
        merged.hits.z[kinematics.three_hits(merged, merged.hits.z)] - known.z_ref,
    )
    half = values.pop("curvature") / 2
    values |= {"x0": values["x0"] - half * first * last, "tx": values["tx"] + half * (first + last)}
    return replace(known, values=values)


def _read(merged: MergedEvents, surfaces: list[Surface], coordinates: Coordinates, options: TrainOptions) -> _Read:
    known = kinematics_of(merged, tuple(options.parameters or ()), coordinates.cylindrical, "t" in coordinates.names)
    if options.straight and {"curvature", "tx"} <= set(known.values) and not known.named:
        known = _straightened(merged, known)
    layers = learn_layers(merged.hits, surfaces, coordinates, projective=coordinates.names[:2] == ("x", "y"))
    return _on_layers(merged, coordinates, known, layers)


def _on_layers(merged: MergedEvents, coordinates: Coordinates, known: Kinematics, layers: Layers) -> _Read:
    local = to_local(layers, coordinates, merged.hits)
    return _Read(coordinates, known, local, tabulate(merged, layers, local, known))


def _learns_sizes(sample: Sample, sizes: np.ndarray, options: TrainOptions) -> bool:
    """Reading cluster sizes takes longer than finding prompt tracks, which do not need them."""
    if options.clusters and not sizes.any():
        raise InputError(
            "the sample has no cluster sizes: add the columns cluster_u and cluster_v or a cells file, or train without"
        )
    return bool(sizes.any()) and wants_displaced(sample, options) if options.clusters is None else options.clusters


def _resolvable(layers: Layers, track_model: TrackModel) -> int:
    """Return the hits with which a window about a track's own would still seldom hold another."""
    sector, axes = np.argmax(track_model.slot_count), min(layers.dimensions, T)
    layer, variance = (
        track_model.slot_layer[sector, : track_model.slot_count[sector]],
        track_model.covariance[sector].diagonal(),
    )
    sigma = np.sqrt(variance[FIRST_COORDINATE:][: len(layer) * layers.dimensions].reshape(len(layer), -1)[:, :axes])
    windows = np.where(layers.measures[layer, :axes], (layers.high - layers.low)[layer, :axes] / (8 * sigma), 1).prod(1)
    return int(_OCCUPIED * np.median(windows) * len(layers.middle)) + _FEWEST_HITS


def _likely_hits(layers: Layers, family: Family, symmetric: bool) -> int:
    """Guess the hits in an event, for a sample of single tracks."""
    if not symmetric:
        return min(_PLANAR_HITS, _resolvable(layers, family.track_model)) if layers.dimensions > 1 else _LINEAR_HITS
    low, high = layers.low[:, V], layers.high[:, V]
    area = np.sum(np.pi * (high - low) * np.where(layers.barrel, 2 * layers.middle, high + low)) / 1e6
    return int(min(_HITS_PER_METRE * np.sqrt(area), 150_000)) + 1


def base_config(layers: Layers, hits: float, symmetric: bool, options: TrainOptions) -> ArrayConfig:
    listed = _MAX_LISTED_CELLS if layers.dimensions > 1 else _MAX_PLANAR_CELLS
    cells = options.cells or (
        min(max(_CELLS_PER_HIT * hits, ArrayConfig.max_cells), MAX_CELLS) if symmetric else listed
    )
    slices = max(ArrayConfig.max_slices, min(hits / _HITS_PER_SLICE, _MAX_SLICES)) if symmetric else cells
    config = ArrayConfig(hits, width=options.width, misses=options.misses, max_cells=cells, max_slices=slices)
    return replace(config, thinned=bool((layers.key_layer < 0).any()))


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


def laid_out_again(model: Model, **changes: Any) -> Model:
    """Return the model with cells for its track models as they now are, and for these changes of its options."""
    given = model.provenance["options"] | {"method": "smooth"} | changes
    try:
        options = TrainOptions(**given)
    except (TypeError, AttributeError, ValueError) as error:
        raise InputError(f"the options stored in the model are damaged ({error}): copy or train it again") from None
    config = base_config(model.layers, options.hits or model.provenance["hits"], model.symmetric, options)
    passes = passes_for(model.layers, model.families, model.symmetric, model.density, config)
    odds = model.provenance.get("odds", 0.0)
    passes = tuple(replace(each, cuts=each.cuts._replace(min_odds=each.cuts.min_odds + odds)) for each in passes)
    return replace(model, passes=passes, layouts=(), provenance=model.provenance | {"options": given})


def with_layouts(model: Model) -> Model:
    """Add coarse cells for sparse events and fine ones for dense events.

    A symmetric vote costs the same whatever the event, and chance cells grow as a high power of the hits.
    """
    hits, options = model.provenance["hits"], model.provenance["options"]
    one_range = len(model.families) == 1 and len(model.passes) <= 2  # more passes would take too long to lay out again
    if (
        not (model.symmetric and one_range and hits >= _WORTH_LAYOUTS)
        or options["cells"]
        or options["method"] != "smooth"
    ):
        return model
    sparse = Layout(0, int(_SPARSE_UP_TO * hits), laid_out_again(model, hits=int(_SPARSE * hits)).passes)
    dense = Layout(int(_DENSE_FROM * hits), MAX_HITS + 1, laid_out_again(model, hits=int(_DENSE * hits)).passes)
    return replace(model, layouts=(sparse, dense))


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


def _require_enough(usable: int, merged: MergedEvents, options: TrainOptions) -> None:
    if usable >= MIN_SAMPLE:
        return
    long = np.sum(np.bincount(merged.track[merged.track >= 0]) >= 3)
    if long >= max(MIN_SAMPLE, 3 * usable) and options.layers is None:
        raise InputError(
            f"only {usable:,} of the sample's {long:,} tracks with three hits run outwards through three layers, and "
            f"training needs {MIN_SAMPLE:,}: check that the truth belongs to the hits, and that tracks come from a beam"
        )
    raise InputError(
        f"the sample has {usable:,} tracks that cross three layers, and needs at least {MIN_SAMPLE:,}: "
        "simulate more; 250,000 suit a collider detector"
    )


def _model(merged: MergedEvents, read: _Read, fit: FitModel | None, options: TrainOptions, held_back: int) -> Model:
    """Learn the finder."""
    (coordinates, known, local, sample), layers = read, read.sample.layers
    if options.symmetric and not layers.cylindrical:
        raise InputError("only a cylindrical frame can be symmetric in phi: leave that option out, or set the frame")
    symmetric = layers.cylindrical and (is_symmetric(sample) if options.symmetric is None else options.symmetric)
    if _learns_sizes(sample, sizes := replace(coordinates, sized=True).cluster_sizes(merged.hits), options):
        coordinates, sample = replace(coordinates, sized=True), replace(sample, cluster_sizes=sizes)
    families = learn_families(sample, symmetric, known.mass, options)
    if fit is not None:
        coarse, searched = np.zeros(len(layers.middle), bool), layers.key_layer >= 0
        coarse[layers.key_layer[searched]] = np.median(fit.noise.variance[searched, :, 1, V], 1) > _LONG_STRIP**2
        families = [with_strips_apart(family, coarse & layers.measures[:, V]) for family in families]
    density = hit_density(layers, local.points, local.layer)
    of_events = merged.events > 1 and 10 < (len(sample) + held_back) / merged.events < 30_000
    hits = options.hits or (
        len(merged.hits) // merged.events if of_events else _likely_hits(layers, families[0], symmetric)
    )
    config = base_config(layers, hits, symmetric, options)
    if options.method == "extremes":
        passes = _passes_of_extremes(sample, families, symmetric, density, config)
    else:
        passes = passes_for(layers, families, symmetric, density, config)
    if not passes:
        raise InputError("the sample's tracks share no three layers from which cells could be made: check its layer_id")
    provenance: dict[str, Any] = {"tracks": len(sample), "hits": hits, "guessed_hits": not (options.hits or of_events)}
    provenance |= {"options": asdict(options), "warnings": [text for each in families for text in thin_places(each)]}
    return Model(coordinates, layers, density, tuple(families), passes, provenance)


@threadpool_limits.wrap(limits=1)  # the matrices are small, and idle BLAS threads spin on a shared machine
@np.errstate(all="ignore")  # tracks with no direction or too few hits get NaN, and are dropped
def train(merged: MergedEvents, options: TrainOptions, held_back: np.ndarray = _NO_TRACKS) -> tuple[Model, Usage]:
    """Learn from all tracks but those `held_back`. Also return what became of each track."""
    placement = Placement() if options.coordinates or options.parameters else placement_of(merged)
    placed = turned(merged, placement)
    surfaces = survey(placed.hits, options.layers)
    coordinates = _coordinates(placed, surfaces, options)
    origin = beam_origin(placed) if coordinates.cylindrical else np.zeros(2)
    merged = centred(placed, origin)
    surfaces = survey(merged.hits, options.layers) if origin.any() else surfaces

    def without_held_back(read: _Read) -> _Read:
        return read._replace(sample=read.sample.take(np.flatnonzero(~np.isin(read.sample.track, held_back))))

    read, fit, all_layers, notes = _read(merged, surfaces, coordinates, options), None, None, []
    usable, read = read.sample.track, without_held_back(read)
    _require_enough(len(usable), merged, options)
    if has_trajectories(coordinates, read.known) and not options.coordinates:
        fit, tails = learn_final_fit(placed, read.sample, read.known, origin, timed="t" in coordinates.names)
        if tails > _LATE and options.time is None:
            read = without_held_back(_read(merged, surfaces, replace(coordinates, names=("x", "y")), options))
            notes.append(f"{tails:.1%} of times lie far out in a tail, so times are fitted but not used for finding")
        if has_too_many(read.sample):
            all_layers = without_time(read.sample.layers)._replace(origin=origin)
            read = without_held_back(_on_layers(merged, read.coordinates, read.known, thinned(read.sample)))
    plane = None
    if (key := options.key_under_test) is not None:
        if fit is None or coordinates.cylindrical:
            raise InputError("a layer can be under test only among planes across a beam, which measure both x and y")
        all_layers = all_layers or without_time(read.sample.layers)
        plane = plane_under_test(all_layers, merged.hits, key)
        searched = without_plane(read.sample.layers, plane)
        read = without_held_back(_on_layers(merged, read.coordinates, read.known, searched))
    model = _model(merged, read, fit, options, len(held_back))
    if unplaced := len(merged.hits) - sum(len(surface.rows) for surface in surfaces) if options.layers is None else 0:
        notes.append(f"{unplaced} hits are in layers with under {MIN_HITS} hits, which are left out")
    model.provenance["warnings"] += notes
    model = replace(
        model,
        layers=model.layers._replace(origin=origin),
        fit=fit,
        placement=placement,
        all_layers=all_layers,
        under_test=plane,
    )
    return with_layouts(model), usage_of(merged, read.known, usable, model, options)
