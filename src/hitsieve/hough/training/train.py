"""From labelled events to a Model."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from hitsieve.fitting.model import FitModel
from hitsieve.hough.hits.local import LocalHits, to_local
from hitsieve.hough.model import Model
from hitsieve.hough.model.array import PHI_BIN_STEP
from hitsieve.hough.model.constants import Cuts
from hitsieve.hough.model.contents import Family, Pass
from hitsieve.hough.model.layers import Coordinates, Layers, T, V, without_time
from hitsieve.hough.model.placement import Placement
from hitsieve.hough.model.track_model import FIRST_COORDINATE, TrackModel
from hitsieve.hough.training.array.binning import hit_density
from hitsieve.hough.training.array.extremes import TRACKS_PER_CELL, with_extremes
from hitsieve.hough.training.final_fit import has_trajectories, learn_final_fit
from hitsieve.hough.training.options import TrainOptions
from hitsieve.hough.training.passes.choosing import Choice, OverwhelmedError, choose_passes, copes
from hitsieve.hough.training.passes.layouts import (
    base_config,
    draft_of,
    for_size,
    laid_out_again,
    other_sizes,
    with_layouts,
)
from hitsieve.hough.training.passes.recipes import Plan, Recipe, has_one_range
from hitsieve.hough.training.passes.trial import Trial
from hitsieve.hough.training.sample import kinematics
from hitsieve.hough.training.sample.frame import beam_origin, centred, placement_of, turned
from hitsieve.hough.training.sample.geometry import MIN_HITS, Surface, learn_layers, survey
from hitsieve.hough.training.sample.kinematics import Kinematics, kinematics_of
from hitsieve.hough.training.sample.merging import MergedEvents
from hitsieve.hough.training.sample.table import Sample, is_symmetric, tabulate
from hitsieve.hough.training.sample.thinning import has_too_many, thinned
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
_LARGEST_TRIAL = 2_500_000  # hits
_SIGNAL = 0.1, 0.7, 0.9  # of a trial event's hits are on tracks: of one range of momentum, several, and displaced too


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


def _with_extremes(model: Model, sample: Sample, options: TrainOptions) -> Model:
    passes, base = [], base_config(model, model.provenance["hits"], options)
    for index, family in enumerate(model.families):
        own = sample if family.name == "all" else sample.take(np.flatnonzero(sample.prompt == (index == 0)))
        slices = min(len(own) / TRACKS_PER_CELL, base.max_slices)
        config = replace(base, max_slices=slices, max_rows=1, max_cells=min(base.max_cells, slices * PHI_BIN_STEP))
        plan = Plan(family.name, index, np.flatnonzero(family.track_model.slot_count), config, Cuts())
        passes.append(Pass(family.name, index, with_extremes(draft_of(model, plan).cells(), family, own), plan.cuts))
    return replace(model, passes=tuple(passes))


def _with_chosen_passes(model: Model, merged: MergedEvents, sample: Sample, options: TrainOptions) -> Model:
    hits = int(model.provenance["hits"])
    one_range = has_one_range(model.families, base_config(model, hits, options))

    def chosen(key: str, size: int, among: Sequence[Recipe] = ()) -> tuple[list[Choice], bool]:
        trial = Trial(model, merged, sample, size, _SIGNAL[0 if one_range else len(model.families)])
        choices = choose_passes(trial, base_config(model, size, options), among)
        model.provenance[key] = [each.recipe._asdict() for each in choices]
        return choices, bool(choices) and copes(trial, choices[0])

    try:
        usual, has_room = chosen("recipes", hits)
    except OverwhelmedError:  # a guess of the size was too large, or a given one is for the check to refuse
        smaller = _with_chosen_passes(
            replace(model, provenance=model.provenance | {"hits": hits // 4}), merged, sample, options
        )
        if model.provenance["guessed_hits"]:
            return smaller
        return laid_out_again(replace(smaller, provenance=smaller.provenance | {"hits": hits}))
    if not usual:
        raise InputError("the sample's tracks share no three layers from which cells could be made: check its layer_id")
    model, among = replace(model, passes=tuple(each.made for each in usual)), [each.recipe for each in usual]
    ready, sizes = {}, other_sizes(model, options)
    for size in sizes if has_room else sizes[:1]:
        # Of the sizes, a trial pays for the sparse one of a quick model, and for the largest that is not huge.
        if size.hits <= _LARGEST_TRIAL and (size is sizes[-1] or (size is sizes[0] and one_range)):
            ready[size.key] = [each.made for each in chosen(size.key, size.hits, among)[0]]
        else:
            model.provenance[size.key] = [each._asdict() for each in for_size(among, size.hits / hits)]
    return with_layouts(model, ready)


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
    provenance: dict[str, Any] = {"tracks": len(sample), "hits": hits, "guessed_hits": not (options.hits or of_events)}
    provenance |= {"options": asdict(options), "warnings": [text for each in families for text in thin_places(each)]}
    model = Model(coordinates, layers, density, tuple(families), (), provenance | {"symmetric": bool(symmetric)})
    if options.method == "extremes":
        return _with_extremes(model, sample, options)
    return _with_chosen_passes(model, merged, sample, options)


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
    return model, usage_of(merged, read.known, usable, model, options)
