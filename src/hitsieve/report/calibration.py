"""The report of a calibration: one HTML page that needs no other file. `calibration.html` is its template."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import mplhep
import numpy as np
import pyarrow as pa

from hitsieve.evaluation.statistics import Distribution
from hitsieve.report.page import _PAGES
from hitsieve.report.plots import FINDER_COLOURS, _axes, _svg
from hitsieve.support.files import written_whole

Columns = dict[str, np.ndarray]
_STAGES = {"before": FINDER_COLOURS[1], "after": FINDER_COLOURS[0]}
_MARKS = {"dead": ("x", "#d6145f"), "noisy": ("+", "#e06c00")}
_MOST_DRAWN, _MOST_LISTED = 12, 300  # layers whose residuals are drawn, and faulty modules
_MOST_MAPS = 60
_BINS, _WIDTHS_SHOWN = 60, 4


class Residuals(NamedTuple):
    """Unbiased residuals, with a row for each hit."""

    volume_id: np.ndarray
    layer_id: np.ndarray
    values: np.ndarray  # [hit, (u, v)], in mm


def _name(volume: int, layer: int) -> str:
    return f"{volume}:{layer}" if volume else str(layer)


def _vectors(columns: Columns, name: str) -> np.ndarray:
    return np.stack([columns[f"{name}_{axis}"] for axis in "xyz"], 1)


def _distributions(stages: Sequence[np.ndarray], axis: int) -> list[Distribution]:
    distributions = [Distribution() for _ in stages]
    for distribution, values in zip(distributions, stages, strict=True):
        distribution.add(1000 * values[:, axis])
    return distributions


def _residual_plots(stages: Sequence[np.ndarray], where: str) -> list[str]:
    plots = []
    for axis, name in enumerate("uv"):
        distributions = _distributions(stages, axis)
        if not all(each.count for each in distributions):
            continue
        reach = max(abs(each.quantile(0.5)) + _WIDTHS_SHOWN * each.width for each in distributions) or 1
        axes, edges = (
            _axes(f"residual in {name}, {where} [um]", "fraction of hits"),
            np.linspace(-reach, reach, _BINS + 1),
        )
        for each, (stage, colour) in zip(distributions, _STAGES.items(), strict=True):
            label = f"{stage}: {each.width:.3g}"
            mplhep.histplot(each.histogram(edges) / each.count, edges, ax=axes, color=colour, yerr=False, label=label)
        axes.set(xlim=(-reach, reach), ylim=(0, 1.25 * axes.get_ylim()[1]))
        axes.legend(frameon=False, fontsize=8, ncols=2, loc="upper center")
        plots.append(_svg(axes))
    return plots


def _layer_row(layers: Columns, row: int, stages: Sequence[np.ndarray]) -> list[str]:
    moves = (1000 * _vectors(layers, name)[row] for name in ("shift", "rotation"))
    cells = [
        ", ".join(f"{value + 0.0:.{digits}f}" for value in own.round(digits)) for digits, own in enumerate(moves, 1)
    ]
    for axis in range(2):
        cells += [f"{d.quantile(0.5):.1f} ± {d.width:.1f}" if d.count else "" for d in _distributions(stages, axis)]
    return [*cells, f"{layers['clock'][row]:.3f}", layers["state"][row]]


def _layer_map(layers: Columns, names: Sequence[str]) -> list[str]:
    """Draw the layers' shifts across the beam, and along it."""
    axes, shifts = _axes("layer", "shift [um]"), 1000 * _vectors(layers, "shift")
    for axis, marker, values in zip("xyz", "os^", shifts.T, strict=True):
        axes.plot(values, marker, markersize=4, label=axis)
    ticks = range(0, len(names), len(names) // 8 + 1)
    axes.set_xticks(ticks, [names[tick] for tick in ticks])
    axes.legend(frameon=False, fontsize=8, ncols=3, loc="lower center", bbox_to_anchor=(0.5, 0.96))
    return [_svg(axes)]


def _module_map(modules: Columns, shift: np.ndarray, name: str, axes_names: str) -> str:
    """A barrel is unrolled. The colour is how far each module has moved beyond its layer's `shift`."""
    x, y, z = (modules[f"centre_{axis}"] for axis in axes_names)
    if np.ptp(z) > np.ptp(np.hypot(x, y)):
        axes, places = _axes(f"{axes_names[2]} [mm], layer {name}", "phi [rad]"), np.array([z, np.arctan2(y, x)])
    else:
        axes, places = _axes(f"{axes_names[0]} [mm], layer {name}", f"{axes_names[1]} [mm]"), np.array([x, y])
    moved, size = 1000 * np.linalg.norm(_vectors(modules, "shift") - shift, axis=1), np.clip(2_000 / len(x), 2, 30)
    used = modules["state"] == "in use"
    dots = axes.scatter(
        places[0, used],
        places[1, used],
        s=size,
        c=moved[used],
        marker="s",
        vmin=0,
        vmax=max(moved.max(), 1),
        rasterized=len(x) > 200,
    )
    for state, (marker, colour) in _MARKS.items():
        axes.plot(*places[:, modules["state"] == state], marker, color=colour, markersize=8, markeredgewidth=2)
    axes.figure.colorbar(dots, ax=axes, fraction=0.2, label="shift [um]").ax.tick_params(labelsize=8)
    return _svg(axes)


def write_calibration_report(
    summary: Sequence[str], constants: pa.Table, residuals: Sequence[Residuals], axes_names: str, path: Path
) -> None:
    """`constants` are the model's alignment, and `residuals` those before and after. The last axis is the beam's."""
    columns = {name: constants[name].to_numpy() for name in constants.column_names}
    whole, keys = columns["module_id"] == -1, np.c_[columns["volume_id"], columns["layer_id"]]
    layers, names = {name: own[whole] for name, own in columns.items()}, [_name(*key) for key in keys[whole].tolist()]
    rows, by_layer, maps = [], [], list[str]()
    for row, (name, (volume, layer)) in enumerate(zip(names, keys[whole], strict=True)):
        stages = [each.values[(each.volume_id == volume) & (each.layer_id == layer)] for each in residuals]
        rows.append([name, *_layer_row(layers, row, stages)])
        by_layer += _residual_plots(stages, f"layer {name}") if row < _MOST_DRAWN else []
        if (own := ~whole & (keys == (volume, layer)).all(1)).any() and len(maps) < _MOST_MAPS:
            modules = {column: values[own] for column, values in columns.items()}
            maps.append(_module_map(modules, _vectors(layers, "shift")[row], name, axes_names))
    faulty = np.flatnonzero(columns["state"] != "in use")
    page = _PAGES.get_template("calibration.html").render(
        summary=summary,
        residuals=_residual_plots([each.values for each in residuals], "all layers"),
        by_layer=by_layer,
        rows=rows,
        maps=_layer_map(layers, names) + maps,
        faulty=[
            (_name(*keys[row].tolist()), "all" if whole[row] else columns["module_id"][row], columns["state"][row])
            for row in faulty[:_MOST_LISTED]
        ],
        faults=len(faulty),
    )
    with written_whole(path) as partial:
        partial.write_text(page, encoding="utf-8")
