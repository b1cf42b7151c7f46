"""Calibration in rounds. Each finds tracks with a model just loose enough, and learns from them how to tighten it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from hitsieve.calibration import adapting, alignment, conditions
from hitsieve.calibration.alignment import Solution
from hitsieve.calibration.dead_map import with_dead_regions
from hitsieve.calibration.evidence import Evidence, collect, fitted_again, joined
from hitsieve.calibration.mismatch import wrong_time_unit
from hitsieve.calibration.occupancy import hits_by_module, module_states, named
from hitsieve.compiled.vectors import vector_of
from hitsieve.data import Hits
from hitsieve.fitting.field import field_at
from hitsieve.fitting.learning.modules import learn_modules
from hitsieve.fitting.learning.sample import FitSample, measured
from hitsieve.fitting.learning.weights import weighted
from hitsieve.fitting.model import FitModel
from hitsieve.hough.hits.placing import in_frame
from hitsieve.hough.model import Model
from hitsieve.hough.model.dead_regions import NONE_DEAD
from hitsieve.hough.model.placement import DEAD, NOISY, Alignment
from hitsieve.hough.training.passes.layouts import laid_out_again, with_layouts
from hitsieve.support.errors import InputError
from hitsieve.support.progress import progress

_LADDER = (0.0, 0.0), (0.1, 1.0), (0.3, 2.5), (1.0, 6.0)  # mm: the rms by which hits may be off, and how far the beam
_TRIAL_HITS = 150_000  # on which its steps are compared
_GAIN = 1.1  # in tracks, for which a looser step is taken
_FEWEST_TRACKS, _PER_LAYER = 150, 8
_ROUNDS = (4_000, 20_000, np.inf, np.inf)  # the tracks that are enough for each
_BEAM_MOVED = 0.05  # mm, from which the finder's frame follows
_NUMBERED_ALIKE = 0.5  # of the hits must lie on the modules that they name
_PARALLEL = 0.003  # the spread of slopes, below which tracks do not show a plane's place along the beam
_SIGNIFICANT = 5.0  # standard deviations
_WORST = 1.0  # mm added to the resolution, at which the solution has not converged


@dataclass(frozen=True)
class Calibration:
    """The calibrated `model`, and tracks of the same events as it and the given one fit them."""

    model: Model
    given: Model
    evidence: Evidence

    def __str__(self) -> str:
        return "\n".join(self.model.provenance["summary"])


def _fit(model: Model) -> FitModel:
    assert model.fit is not None
    return model.fit


def _restated(model: Model, field: float) -> Model:
    """Scale the whole field, so that it has this strength at the beam."""
    fit = _fit(model)
    central = np.array(field_at(fit.field, vector_of(fit.beam.centre)))
    if not (fit.particle.bends and fit.scaled and abs(central).max() > 0.01):
        raise InputError("--field restates the field at the beam, and this model has none there, or no momenta")
    if not 0.1 <= abs(ratio := field / float(central[np.argmax(abs(central))])) <= 10:
        raise InputError(
            f"--field is {field:g} T, and the model has {field / (ratio or 1):.3g} T: "
            "for so large a change, train again"
        )
    scaled = fit.field._replace(uniform=fit.field.uniform * ratio, profiles=fit.field.profiles * ratio)
    softer = max(ratio**-2, 1.0)  # the same curvature then scatters more
    families = (
        replace(f, track_model=f.track_model._replace(covariance=f.track_model.covariance * np.float32(softer)))
        for f in model.families
    )
    placement = model.placement._replace(field_ratio=model.placement.field_ratio * ratio)
    return replace(model, fit=fit._replace(field=scaled), families=tuple(families), placement=placement)


def _with_the_events_modules(model: Model, events: Sequence[Hits]) -> Model:
    """If the sample had no modules, or numbered them otherwise, learn them from the events."""
    fit, keys = _fit(model), model.layers.keys
    if len(model.placement.alignment.shift) or any(event.module_id is None for event in events):
        return model
    hits = in_frame(model.placement, joined(_first(events, 3_000_000)))
    known = np.flatnonzero(np.any([(hits.volume_id == volume) & (hits.layer_id == layer) for volume, layer in keys], 0))
    rows, nothing = known[:: len(known) // 50_000 + 1], np.zeros(0)
    some = FitSample(hits, np.zeros(1, np.int64), rows, nothing, np.zeros(3), False, nothing, nothing, nothing, nothing)
    if not len(rows) or np.mean(measured(fit, some).hits.module >= len(keys)) > _NUMBERED_ALIKE:
        return model
    learned = learn_modules(hits, known, keys, fit.cylindrical)
    modules = (
        np.concatenate([old[: len(keys)], new[len(keys) :]]) for old, new in zip(fit.modules, learned, strict=True)
    )
    variance = fit.noise.variance[:, :, [1, 1]] if len(fit.modules.ids) == len(keys) else fit.noise.variance
    return replace(
        model, fit=fit._replace(modules=type(learned)(*modules), noise=fit.noise._replace(variance=variance.copy()))
    )


def _first(events: Sequence[Hits], hits: int) -> Sequence[Hits]:
    return events[: int(np.searchsorted(np.cumsum([len(event) for event in events]), hits)) + 1]


def _searching(model: Model, sigma: float, impact: float, events: Sequence[Hits]) -> Model:
    loose = adapting.loosened(adapting.without_clocks(model), sigma, impact)
    return laid_out_again(loose, hits=max(max(map(len, events)), 100))


def _loose_enough(model: Model, events: Sequence[Hits]) -> tuple[Model, float]:
    """Return the model that finds clearly the most tracks, and by how much it allows hits to be off."""
    trial, best, error = _first(events, _TRIAL_HITS), None, None
    for sigma, impact in _LADDER:
        try:
            count = len(collect(searching := _searching(model, sigma, impact, trial), trial).seeds)
        except InputError as refusal:
            error = error or refusal
            continue
        if best is not None and count <= _GAIN * best[0] and best[0] >= _FEWEST_TRACKS:
            break
        if best is None or count / _GAIN > best[0]:
            best = count, searching, sigma
    if best is None:
        raise error or InputError("there are no events")
    return best[1:]


def _require_enough(model: Model, evidence: Evidence) -> None:
    found, needed = len(evidence.seeds), max(_FEWEST_TRACKS, _PER_LAYER * len(model.layers.keys))
    if found < needed:
        more = (
            f"give about {-(-2 * needed * evidence.events // found):,} such events"
            if found
            else "check that they are this detector's, and have tracks"
        )
        raise InputError(
            f"{evidence.events:,} events have {found:,} good tracks, and calibration needs {needed:,}: {more}"
        )


def _aligned(model: Model, start: Alignment, solution: Solution) -> Model:
    moves, now = solution.total(_fit(model).modules), model.placement.alignment
    now = now._replace(shift=start.shift + moves[:, :3], rotation=start.rotation + moves[:, 3:])
    return replace(model, placement=model.placement._replace(alignment=now))


def _with_conditions(
    model: Model, evidence: Evidence, solution: Solution, given: np.ndarray
) -> tuple[Model, FitSample]:
    """Take a step in the resolutions and the beam. Also return the tracks as they were fitted for it."""
    sample, _ = fitted_again(model, evidence)
    fit = conditions.resolutions_from(_fit(model), sample, given)
    if solution.modules.any():  # modules that have moved towards their hits make those seem better than they are
        fit = fit._replace(noise=fit.noise._replace(variance=np.maximum(fit.noise.variance, given)))
    fit = fit._replace(beam=conditions.beam_from(fit.beam, sample.seeds)) if fit.cylindrical else fit
    return replace(model, fit=fit), sample


def _tied_to_the_beam(fit: FitModel, sample: FitSample) -> np.ndarray:
    """Move the seeds of prompt tracks on to the beam. Return how far each track may miss it."""
    d0_sigma = np.full(len(sample), np.inf)
    if fit.cylindrical:
        apart = sample.seeds[:, 0] - conditions.expected_d0(fit.beam, sample.seeds)
        prompt = abs(apart) < 5 * np.median(abs(apart))
        sample.seeds[prompt, 0] -= apart[prompt]
        across = fit.beam.covariance.diagonal()[:2] - conditions.slope_of(fit.beam) ** 2 * fit.beam.covariance[2, 2]
        d0_sigma[prompt] = np.sqrt(max(across.max(), 0) + (0.2 * np.median(abs(apart))) ** 2)
    return d0_sigma


def _learn(
    model: Model, evidence: Evidence, start: Alignment, solution: Solution, given: np.ndarray, by_module: bool
) -> Model:
    """Take one step in the alignment, between two in the resolutions and the beam."""
    model, sample = _with_conditions(model, evidence, solution, given)
    fit, slopes = _fit(model), sample.seeds[:, 2:4]
    d0_sigma, tracks = _tied_to_the_beam(fit, sample), measured(fit, sample)
    parallel = not fit.cylindrical and bool(np.median(abs(slopes - np.median(slopes, 0))) < _PARALLEL)
    if not alignment.improve(solution, fit.modules, tracks, weighted(fit, tracks, d0_sigma), by_module, parallel):
        return model
    return _with_conditions(_aligned(model, start, solution), evidence, solution, given)[0]


def _facing_the_source(model: Model, evidence: Evidence, start: Alignment) -> Alignment:
    """Move all planes alike, so that tracks from a point-like source come from where the finder expects them."""
    if model.layers.cylindrical:
        return start
    seeds, fixed = fitted_again(model, evidence)[0].seeds, [name in model.families[0].fixed for name in ("x0", "y0")]
    if not any(fixed):
        return start
    places, slopes = (seeds[:, :2] - _fit(model).beam.centre[:2])[:, fixed], seeds[:, 2:4][:, fixed]
    along = -slopes.reshape(-1, 1) * (slopes.std(0).max() > _PARALLEL)
    offset, errors = conditions.robust_fit(np.c_[np.tile(np.eye(2)[fixed], (len(seeds), 1)), along], places.ravel())
    return start._replace(shift=start.shift - offset * (abs(offset) > _SIGNIFICANT * errors))


def _with_clocks(model: Model, evidence: Evidence) -> Model:
    for _ in range(3):
        fit, now = _fit(model), model.placement.alignment
        late = conditions.clock_errors(fit, fitted_again(model, evidence)[0])
        model = replace(
            model,
            placement=model.placement._replace(alignment=now._replace(clock=now.clock - late[fit.modules.surface])),
        )
    sigma = conditions.time_resolutions(_fit(model), fitted_again(model, evidence)[0])
    return replace(model, fit=_fit(model)._replace(noise=_fit(model).noise._replace(time_sigma=sigma)))


def _excess(model: Model, given: np.ndarray) -> np.ndarray:
    """Return [searched layer, (u, v)]: the variance that the fit has beyond the `given` one."""
    fit, excess = _fit(model), np.zeros((len(model.layers.middle), 2))
    searched = model.layers.key_layer >= 0
    excess[model.layers.key_layer[searched]] = np.median(fit.noise.variance - given, 1).max(1).clip(0)[searched]
    return excess


def _following_the_beam(model: Model, before: FitModel) -> Model:
    beam, origin = _fit(model).beam, model.layers.origin
    if not model.layers.cylindrical:
        return model
    slants = [
        float(np.hypot(*conditions.slope_of(each)) * np.sqrt(each.covariance[2, 2])) for each in (beam, before.beam)
    ]
    model = (
        adapting.with_impact(model, 2 * np.sqrt(slants[0] ** 2 - slants[1] ** 2))
        if slants[0] > slants[1] + _BEAM_MOVED
        else model
    )
    return (
        adapting.about_beam(model, beam.centre[:2].copy())
        if np.hypot(*(beam.centre[:2] - origin)) > _BEAM_MOVED
        else model
    )


def _in_words(
    model: Model, given: np.ndarray, evidence: Evidence, solution: Solution, counts: tuple[int, int]
) -> list[str]:
    fit, now, surfaces = _fit(model), model.placement.alignment, len(model.layers.keys)
    lines = [
        f"calibrated on {len(evidence.seeds):,} tracks of {evidence.events:,} events; "
        f"the last few now give {counts[1]:,} good tracks, and gave {counts[0]:,}"
    ]
    for name, moves in {"layers": solution.layers, "modules": solution.modules[surfaces:]}.items():
        if moves.any():
            shift, turn = np.sqrt((moves[moves.any(1)] ** 2).reshape(-1, 2, 3).mean((0, 2)))
            lines.append(f"  {name}: shifted by {shift:.3g} mm and turned by {1000 * turn:.3g} mrad, rms on each axis")
    moved = solution.layers.any() or solution.modules.any()
    lines.append(
        f"  held fixed, as no track can see it: {alignment.UNSEEN}" if moved else "  no layer or module has moved"
    )
    if len(dead := np.flatnonzero(np.array(model.provenance["alive"]) <= adapting.LEAST_ALIVE)):
        lines.append(f"  dead layers: {named(model, dead)}")
    if len(now.state) > surfaces:
        lines.append(
            f"  modules: {np.sum(now.state[surfaces:] == DEAD):,} dead and {np.sum(now.state == NOISY):,} noisy"
        )
    if fit.timed:
        lines.append(f"  clocks: moved by {now.clock[:surfaces].min():.3f} to {now.clock[:surfaces].max():.3f} ns")
    ratio = np.sqrt(np.median(fit.noise.variance / given, 1))
    return lines + [f"  resolutions: {ratio.min():.2f} to {ratio.max():.2f} times the given model's"] * bool(
        np.ptp(ratio) > 0.01
    )


@threadpool_limits.wrap(limits=1)
def calibrate(given: Model, events: Sequence[Hits], field: float | None = None) -> Calibration:
    if given.fit is None:
        raise InputError(
            "this model has no final fit to calibrate: its tracks are not paths in space, or it must be trained again"
        )
    if unit := wrong_time_unit(given, _first(events, _TRIAL_HITS)):
        raise InputError(f"the events cannot be calibrated, as {unit}")
    given = given if field is None else _restated(given, field)
    model = _with_the_events_modules(given, events)
    fit = _fit(model)
    start, solution = model.placement.alignment, Solution.nominal(fit.modules)
    state, alive = module_states(model, fit.modules, hits_by_module(model, fit.modules, events))
    start = (start if len(start.shift) else Alignment.nominal(len(state)))._replace(state=state)
    model = adapting.with_efficiency(
        replace(model, placement=model.placement._replace(alignment=start), dead=NONE_DEAD), alive
    )
    searching, sigma = _loose_enough(model, events)
    model = replace(model, fit=fit._replace(noise=fit.noise._replace(variance=fit.noise.variance + sigma**2)))
    for number, enough in enumerate(progress(_ROUNDS, "Calibrating")):
        if number:
            sigma = float(np.sqrt(np.median(_excess(model, fit.noise.variance)[:, 0])))
            searching = _searching(_following_the_beam(model, fit), sigma, 0.0, events)
        evidence = collect(searching, events, enough)
        _require_enough(model, evidence)
        for _ in range(2 if number == 0 else 1):
            model = _learn(model, evidence, start, solution, fit.noise.variance, by_module=number > 0)
        start = _facing_the_source(model, evidence, start)
        model = _aligned(model, start, solution)
    if np.median(excess := _excess(model, fit.noise.variance)) > _WORST**2:
        raise InputError(
            f"the calibration does not converge on {evidence.events:,} events: "
            f"give {4 * evidence.events:,}, or check that they are this detector's"
        )
    model = _with_clocks(model, evidence) if fit.timed else model
    model = with_dead_regions(adapting.with_noise(_following_the_beam(model, fit), excess), events)
    model = with_layouts(laid_out_again(model))
    last = _first(events[::-1], 4 * _TRIAL_HITS)
    before, after = 0, len(collect(model, last).seeds)
    with suppress(InputError):  # the given model may refuse these events
        before = len(collect(given if field is None else laid_out_again(given), last).seeds)
    if after < 0.99 * before - 2:
        raise InputError(
            f"the calibrated model finds {after:,} good tracks where the given one finds {before:,}, "
            f"so it is not kept: give {4 * evidence.events:,} events, or go on with the given one"
        )
    summary = _in_words(model, fit.noise.variance, evidence, solution, (before, after))
    return Calibration(replace(model, provenance=model.provenance | {"summary": summary}), given, evidence)
