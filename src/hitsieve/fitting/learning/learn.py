"""From a sample to a FitModel."""

from dataclasses import dataclass

import numpy as np

from hitsieve.fitting.fitter import Fitter, Seeds
from hitsieve.fitting.learning.clocks import learn_clocks
from hitsieve.fitting.learning.field import Basis, dipole_basis, improve_field, solenoid_basis
from hitsieve.fitting.learning.modules import learn_modules
from hitsieve.fitting.learning.noise import improve_noise
from hitsieve.fitting.learning.sample import FitSample, Measured, measured
from hitsieve.fitting.measuring import Measurements
from hitsieve.fitting.model import ETA_BINS, PROFILES, Beam, Field, FitModel, Noise, Particle
from hitsieve.support.progress import progress

_FEW, _SOME, _MANY, _FOR_MODULES = 500, 2_500, 12_000, 3_000_000  # hits for each surface in a step, and in all
_MOST_SURFACES = 60  # for which hits are taken; a detector with more has more on each track
_SETTLED = 4  # steps, after which field and material are near enough to learn the details
_FIRST_SIGMA, _FIRST_THICKNESS = 0.2, 0.003  # mm, and radiation lengths
_STRIP, _STRIP_STEPS = 2.0, 5  # mm in v, from which a surface starts with the width that so many steps give it
_UNKNOWN_SPREAD = 0.5  # of log(p), at a collider whose sample has no momenta
_CORES = (0.5, 0.8, 1.4)  # factors on the first kinks that are tried
_FINEST = 1e-3  # mm or ns: the least width of a beam spot


@dataclass(frozen=True)
class Setting:
    """What the finder's training has inferred."""

    keys: np.ndarray  # [surface, (volume_id, layer_id)], sorted
    cylindrical: bool
    z_ref: float
    heading: float
    bends: bool
    bz: float  # a first guess; without momenta, the field that turns the seeds' q/pT into curvatures
    mass: float
    timed: bool
    weighed: bool


def _etas(setting: Setting, seeds: np.ndarray) -> np.ndarray:
    return seeds[:, 3] if setting.cylindrical else np.arcsinh(1 / np.hypot(seeds[:, 2], seeds[:, 3]).clip(1e-6))


def _first_guess(sample: FitSample, setting: Setting) -> FitModel:
    count = len(setting.keys)
    modules = learn_modules(sample.hits, sample.thinned(_FOR_MODULES).rows, setting.keys, setting.cylindrical)
    variance, thickness = (
        np.full((count, ETA_BINS, 2, 2), _FIRST_SIGMA**2),
        np.full((count, ETA_BINS, 3), _FIRST_THICKNESS),
    )
    noise = Noise(np.tile([-1.0, 1.0], (count, 1)), variance, thickness, np.zeros(count), np.zeros(count))
    field = Field(np.array([0, 0, setting.bz]), np.zeros(0), np.zeros((0, 2, PROFILES)))
    particle = Particle(setting.mass, 0.0, setting.bends or sample.true, 0.0, 0.0, 0.0, setting.weighed)
    beam = Beam(np.zeros(4), np.eye(4))
    model = FitModel(
        setting.cylindrical,
        setting.z_ref,
        setting.heading,
        setting.timed,
        sample.true,
        modules,
        field,
        noise,
        particle,
        beam,
    )
    some = sample.thinned(_SOME * min(count, _MOST_SURFACES))
    surface, eta = (
        modules.surface[measured(model, some).hits.module],
        _etas(setting, some.seeds).repeat(np.diff(some.offsets)),
    )
    for each in np.unique(surface):
        noise.eta[each] = np.quantile(eta[surface == each], [0.003, 0.997]) + np.array([-1e-3, 1e-3])
    return model


def _with_strips(model: FitModel, tracks: Measured) -> FitModel:
    """A strip's centre lies far from its track. Unless that is known from the start, the field is blamed for it."""
    trial = model
    for _ in range(_STRIP_STEPS):
        trial = improve_noise(trial, tracks, by_eta=False, material=False)._replace(modules=model.modules)
    variance, along = model.noise.variance.copy(), trial.noise.variance[..., 1].max((1, 2), keepdims=True)
    variance[..., 1] = np.where(along > _STRIP**2, along, variance[..., 1])
    return model._replace(noise=model.noise._replace(variance=variance))


def _basis(model: FitModel, sample: FitSample) -> Basis:
    hits = measured(model, sample).hits
    z, surface = hits.point[:, 2], model.modules.surface[hits.module]
    if model.cylindrical:
        return solenoid_basis(z.min(), z.max())
    return dipole_basis(np.r_[model.z_ref, [np.median(z[surface == each]) for each in np.unique(surface)]])


def _without_momentum(model: FitModel, sample: FitSample, setting: Setting) -> Particle:
    """Return how the sample's momenta are spread, for tracks that do not show theirs."""
    if not sample.true:
        return model.particle._replace(softness_spread=_UNKNOWN_SPREAD * setting.cylindrical)
    log_sine = -np.log(np.cosh(_etas(setting, sample.seeds))).clip(max=-np.log(1e-3))
    softness = np.log(abs(sample.seeds[:, 4]).clip(1e-9)) + log_sine * setting.cylindrical
    slope = float(np.cov(log_sine, softness)[0, 1] / (log_sine.var() + 1e-3)) * setting.cylindrical
    rest = softness - slope * log_sine
    spread = float(rest.std()) if rest.std() > 0.05 else 0.0
    return model.particle._replace(
        bends=False, softness=float(rest.mean()), softness_slope=slope, softness_spread=spread
    )


def beam_spot(births: np.ndarray) -> Beam:
    """Return the core of the places and times [track, (x, y, z, t)] at which tracks start."""
    births = np.where(np.isfinite(births).any(0), births, 0)
    births = births[np.isfinite(births).all(1)]
    apart = abs(births - np.median(births, 0))
    core = births[(apart <= 7 * np.median(apart, 0) + _FINEST).all(1)]
    return Beam(core.mean(0), np.cov(core.T, ddof=0) + _FINEST**2 * np.eye(4))


def _with_true_cores(model: FitModel, sample: FitSample) -> FitModel:
    """Scattering has tails, so its core is narrower than its variance says. Make errors describe that core.

    The first kinks rule the errors of place and direction, and do not enter the chi2.
    """
    seeds, widths = Seeds(sample.seeds, np.zeros(3), np.zeros(len(sample), bool)), []
    hits = sample.hits.changed(x=sample.hits.x - sample.centre[0], y=sample.hits.y - sample.centre[1])
    modules = model.modules._replace(centre=model.modules.centre - sample.centre)
    for factor in _CORES:
        trial = model._replace(modules=modules, particle=model.particle._replace(first_kinks=factor))
        fitted = Fitter(trial)(hits, Measurements.empty(sample.offsets, sample.rows), seeds)
        pulls = (fitted.values[:, :4] - sample.seeds[:, :4]) / np.sqrt(fitted.covariance.diagonal(0, 1, 2)[:, :4])
        widths.append(np.quantile(abs(pulls), 0.6827, 0).mean())
    costs = np.interp(factors := np.linspace(min(_CORES), max(_CORES), 91), _CORES, np.subtract(widths, 1)) ** 2
    best = factors[np.argmin(costs + (0.01 * (factors - 1)) ** 2)]
    return model._replace(particle=model.particle._replace(first_kinks=float(best)))


def learn_fit(sample: FitSample, setting: Setting) -> tuple[FitModel, float]:
    """Also return the fraction of times that lie in a tail."""
    model, surfaces = _first_guess(sample, setting), min(max(len(setting.keys), 12), _MOST_SURFACES)
    few, some, many = (sample.thinned(hits * surfaces) for hits in (_FEW, _SOME, _MANY))
    prompt = sample.take(np.flatnonzero(sample.prompt)) if sample.prompt.mean() > 0.1 else sample
    basis = _basis(model, some) if sample.true and setting.bends else None
    rough, fine = (measured(model, prompt.thinned(hits * surfaces)) for hits in (_FEW, _SOME))
    steps: list[tuple[Measured, int, Measured | None]] = [(measured(model, few), n, rough) for n in (1, 2, 2, 3)]
    steps += [(measured(model, some), 2, fine), (measured(model, some), 3, None), (measured(model, many), 3, None)]
    if basis is not None:
        model = improve_field(_with_strips(model, rough), rough, basis.only_plain(), loss=False)
    for number, (tracks, count, for_field) in enumerate(progress(steps, "Learning the fit")):
        for _ in range(count):
            model = improve_noise(model, tracks, by_eta=number >= _SETTLED)
        if basis is not None and for_field is not None:
            model = improve_field(model, for_field, basis, loss=number >= _SETTLED - 1)
    known = np.bincount(model.modules.surface) > 1
    if known.any():  # events may come without their modules
        model.noise.variance[known, :, 1] = 2 * model.noise.variance[known, :, 0]
        bare = measured(model, some, modules=False)
        for step_number in range(5):
            model = improve_noise(model, bare, by_eta=step_number > 2, material=False)
    t0, tails = np.zeros(len(some)), 0.0
    if setting.timed:
        model, t0, tails = learn_clocks(model, some)
    born = some.prompt if some.prompt.any() else slice(None)
    model = model._replace(beam=beam_spot(np.c_[some.origin, t0][born]))
    model = model if setting.bends else model._replace(particle=_without_momentum(model, some, setting))
    return _with_true_cores(model, prompt.thinned(_SOME * surfaces)) if sample.true else model, tails
