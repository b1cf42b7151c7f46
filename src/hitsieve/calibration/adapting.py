"""Changes to a model's track models. After any of them, its cells must be laid out again."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from hitsieve.hough.model import Model
from hitsieve.hough.model.contents import Family
from hitsieve.hough.model.layers import DEPTH, UNMEASURED, Layers, T, U, V
from hitsieve.hough.model.track_model import FIRST_COORDINATE, TrackModel, evaluate, terms_at
from hitsieve.hough.training.track_model.widening import widened

LEAST_ALIVE = 1e-3  # the share of its hits that a dead layer is taken to keep
_BLANK_ENDS = {"low": -0.5, "high": 0.5, "accepted_low": -0.6, "accepted_high": 0.6}  # of a time that is not measured
_DRAWN = 200  # tracks of a sector, to which slopes are fitted


def _components(track_model: TrackModel, axis: int) -> np.ndarray:
    return FIRST_COORDINATE + axis + track_model.dimensions * np.arange(track_model.slot_layer.shape[1])


def _changed(family: Family, **fields: Any) -> Family:
    return replace(family, track_model=family.track_model._replace(**fields))


def _with_layers(model: Model, change: Callable[[Layers], Layers]) -> Model:
    return replace(model, layers=change(model.layers), all_layers=model.all_layers and change(model.all_layers))


def with_noise(model: Model, variance: np.ndarray) -> Model:
    """Add [layer, (u, v)] in mm^2 to the variance of every hit."""
    layers, families = model.layers, []
    for family in model.families:
        track_model = family.track_model
        covariance, layer = track_model.covariance.copy(), track_model.slot_layer
        used = np.arange(layer.shape[1]) < track_model.slot_count[:, None]
        lever = np.where(
            layers.barrel[layer], layers.middle[layer], track_model.mean[:, 0, _components(track_model, V)]
        ).clip(2)
        for axis in (U, V):
            own, scale = _components(track_model, axis), lever**-2 if axis == U and layers.cylindrical else 1
            covariance[:, own, own] += variance[layer, axis] * scale * used * layers.measures[layer, axis]
        families.append(_changed(family, covariance=covariance))
    return replace(model, families=tuple(families))


def with_room(model: Model, distance: float) -> Model:
    """Accept hits up to this much further from their layers."""

    def roomy(layers: Layers) -> Layers:
        more = distance * np.array([not layers.cylindrical, 1, 0, 1])
        return layers._replace(accepted_low=layers.accepted_low - more, accepted_high=layers.accepted_high + more)

    return _with_layers(model, roomy)


def with_impact(model: Model, impact: float) -> Model:
    """Allow for tracks that miss the beam by this much more."""
    if not (model.layers.cylindrical and impact):
        return model
    return replace(model, families=(widened(model.layers, model.families[0], impact, False), *model.families[1:]))


def without_clocks(model: Model) -> Model:
    """Leave times out of finding and fitting."""
    fit, layers = (
        model.fit and model.fit._replace(timed=False, particle=model.fit.particle._replace(weighed=False)),
        model.layers,
    )
    if layers.dimensions <= T:
        return replace(model, fit=fit)
    families = []
    for family in model.families:
        track_model, own = family.track_model, _components(family.track_model, T)
        mean, slope, covariance = track_model.mean.copy(), track_model.slope.copy(), track_model.covariance.copy()
        mean[..., own] = slope[..., own] = covariance[:, own] = covariance[..., own] = 0
        covariance[:, own, own] = UNMEASURED**2
        families.append(_changed(family, mean=mean, slope=slope, covariance=covariance))
    timed = np.arange(4) == T
    ends: dict[str, Any] = {name: np.where(timed, sign, getattr(layers, name)) for name, sign in _BLANK_ENDS.items()}
    layers = layers._replace(measures=layers.measures & ~timed[:3], **ends)
    return replace(model, layers=layers, families=tuple(families), fit=fit)


def with_efficiency(model: Model, alive: np.ndarray) -> Model:
    """Let each layer give this share of the hits that it gave in the sample. One that is dead then has no vote."""
    before, alive = np.array(model.provenance.get("alive", np.ones(len(alive)))), alive.clip(LEAST_ALIVE)
    ratio = alive / before
    families = (
        _changed(f, efficiency=f.track_model.efficiency * ratio[f.track_model.slot_layer]) for f in model.families
    )
    return replace(model, families=tuple(families), provenance=model.provenance | {"alive": alive.tolist()})


def _with_slopes(layers: Layers, family: Family, flat: np.ndarray) -> Family:
    """Give the `flat` barrels the slopes of a helix. The sample could not show them, as all its hits had one depth."""
    track_model, names = family.track_model, family.parameters
    slope, count = track_model.slope.copy(), track_model.slope.shape[1]
    for sector in np.flatnonzero(track_model.slot_count).tolist():
        low, high, layer = track_model.low[sector], track_model.high[sector], track_model.slot_layer[sector]
        tracks = np.random.default_rng(0).uniform(low, high, (_DRAWN, len(low)))
        slots = np.flatnonzero(flat[layer[: track_model.slot_count[sector]]])
        places, radius = evaluate(track_model, track_model.mean, sector, tracks)[:, slots], layers.middle[layer[slots]]
        rise = np.sinh(tracks[:, [names.index("eta")]] if "eta" in names else family.fixed.get("eta", 0.0))
        bearing = places[..., U].clip(-1.2, 1.2)
        wanted = np.tan(bearing) / radius, rise / np.cos(bearing) - places[..., V] * layers.projection[layer[slots]]
        for axis, values in enumerate(wanted):
            fitted = np.linalg.lstsq(terms_at(track_model, sector, tracks, count), values)[0]
            slope[sector][:, _components(track_model, axis)[slots]] = fitted
    return _changed(family, slope=slope)


def about_beam(model: Model, origin: np.ndarray) -> Model:
    """Count phi and r from this (x, y). The layers then lie off centre, which makes barrels deeper and disks wider."""
    shift, layers = float(np.hypot(*(origin - model.layers.origin))), model.layers
    flat = layers.barrel & ((layers.high - layers.low)[:, DEPTH] < shift) & ~layers.tilt.any(1)

    def moved(layers: Layers) -> Layers:
        more = shift * np.where(layers.barrel[:, None], [0, 0, 0, 1], [0, 1, 0, 0])
        reach = shift * abs(layers.projection) * layers.barrel * np.maximum(-layers.low, layers.high)[:, V]
        room = more + np.outer(reach, [0, 1, 0, 0])
        ends = {"low": layers.low - more, "high": layers.high + more}
        ends |= {"accepted_low": layers.accepted_low - room, "accepted_high": layers.accepted_high + room}
        return layers._replace(origin=origin, **ends)

    return replace(
        _with_layers(model, moved), families=tuple(_with_slopes(layers, each, flat) for each in model.families)
    )


def loosened(model: Model, sigma: float, impact: float) -> Model:
    """Return a model for a detector whose hits are off by `sigma` mm rms, and whose beam by up to `impact`."""
    variance = np.full((len(model.layers.middle), 2), sigma**2)
    model = with_room(with_impact(with_noise(model, variance), impact), 4 * sigma + impact)
    if model.fit is None:
        return model
    return replace(
        model, fit=model.fit._replace(noise=model.fit.noise._replace(variance=model.fit.noise.variance + sigma**2))
    )
