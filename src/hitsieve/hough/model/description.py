"""A model in words."""

import numpy as np

from hitsieve.compiled.vectors import vector_of
from hitsieve.fitting.field import field_at
from hitsieve.fitting.model import FitModel
from hitsieve.hough.model.array import cell_count
from hitsieve.hough.model.contents import ModelContents
from hitsieve.hough.model.layers import T, V


def _layers(model: ModelContents) -> list[str]:
    layers, names = model.all_layers or model.layers, model.coordinates.names
    frame, parts = "cylindrical" if layers.cylindrical else "Cartesian", model.placement.parts.keys
    measured = ", ".join(names).replace("x, y", "phi, z or r", layers.cylindrical)
    thinned = len(layers.middle) - len(model.layers.middle) > (model.under_test is not None)
    tested = [] if model.under_test is None else [layers.keys[model.under_test.key]]
    blank = (~model.layers.measures).sum(0)
    return [
        f"frame: {frame}, {'symmetric' if model.symmetric else 'no symmetry'} in phi"
        + f", with the beam along {model.placement.axes[2]}" * (model.placement.beam_axis != 2),
        f"layers: {layers.barrel.sum()} barrels and {np.sum(~layers.barrel)} planes"
        + f", {len(parts)} of them told apart from others with their id" * (len(parts) > 0)
        + f"; {len(model.layers.middle)} are searched, and the rest add their hits" * thinned,
        *(
            f"under test: layer {f'{volume}:' * bool(volume)}{layer}, neither searched nor fitted"
            for volume, layer in tested
        ),
        f"measured: {measured}"
        + ", and cluster sizes where an event has them" * model.coordinates.sized
        + f"; {blank[V]} layers are strips" * bool(blank[V])
        + f"; {blank[T]} layers have no clock" * bool(blank[T]),
    ]


def _named(axes: str, values: np.ndarray, unit: str) -> str:
    return (
        ", ".join(f"{axis} {value + 0.0:.3f}" for axis, value in zip(axes, values.round(3), strict=False)) + f" {unit}"
    )


def _field(fit: FitModel, axes: str) -> str:
    if not fit.particle.bends or not fit.scaled:
        return "field: not known, as the sample has no momenta" if fit.particle.bends else "field: none"
    if fit.cylindrical or not len(fit.field.edges):
        central = np.array(field_at(fit.field, vector_of(fit.beam.centre)))
        return f"field: {_named(axes, central, 'T')}" + (
            " at the beam, and not uniform" if len(fit.field.edges) else ", uniform"
        )
    lengths = np.diff(fit.field.edges) / 1000
    total = np.sum(
        [
            np.multiply(field_at(fit.field, (0, 0, z)), n)
            for z, n in zip(fit.field.edges[1:] - 500 * lengths, lengths, strict=True)
        ],
        0,
    )
    return f"field: not uniform, with the integrals {_named(axes[:2], total, 'T m')}"


def _beam(fit: FitModel, axes: str) -> str:
    spot = fit.beam.covariance
    slope = spot[:2, 2] / spot[2, 2] * (spot[2, 2] > 1) * fit.cylindrical
    widths = np.sqrt((spot.diagonal()[:3] - np.append(slope**2 * spot[2, 2], 0)).clip(0))
    slanting = f"; slopes {_named(axes[:2], 1000 * slope, 'mrad')}" * bool(abs(slope).max() > 1e-4)
    return f"beam: at {_named(axes, fit.beam.centre, 'mm')}; widths {_named(axes, widths, 'mm')}{slanting}"


def description(model: ModelContents) -> str:
    lines, made = _layers(model), model.provenance
    if model.fit is not None:
        modules = len(model.fit.modules.ids) - len(model.layers.keys)
        lines += [_field(model.fit, model.placement.axes), _beam(model.fit, model.placement.axes)]
        lines += [f"modules: {modules:,} with planes of their own"] * bool(modules)
    for family in model.families:
        lines.append(
            f"{family.name} tracks: {family.tracks.sum():,} in {np.sum(family.track_model.slot_count > 0)} sectors"
        )
        lines += [f"  {name}: {low:.4g} to {high:.4g}" for name, (low, high) in family.ranges.items()]
        lines += [f"  {name}: fixed at {value:.4g}" for name, value in family.fixed.items()]
    lines += [f"pass {n}, {each.name}: {cell_count(each.cells):,} cells" for n, each in enumerate(model.passes, 1)]
    for layout in model.layouts:
        size = f"from {layout.fewest:,} hits" if layout.fewest else f"of under {layout.most:,} hits"
        lines.append(f"for events {size}: {sum(cell_count(each.cells) for each in layout.passes):,} cells")
    lines += made.get("summary", [])
    return "\n".join([*lines, *(f"warning: {text}" for text in made["warnings"])])
