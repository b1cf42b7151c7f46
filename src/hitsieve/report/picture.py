"""Still pictures: an event, and a slice of the Hough array."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import BoundaryNorm, ListedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from hitsieve.data.columns import Floats
from hitsieve.evaluation.residuals import UNITS
from hitsieve.report.scene import COLOURS, HIT_COLOUR, Paths, Scene, View
from hitsieve.support.errors import InputError
from hitsieve.support.files import written_whole
from hitsieve.support.kinds import PICTURE_MARK

FORMATS = ("png", "pdf", "svg")
_DOTS_PER_INCH = 130
_MOST_HITS = 500_000  # more would only darken pixels that are already drawn
_COMMON = ("tracks", "unjudged", "found")


@dataclass(frozen=True)
class ArraySlice(Protocol):
    """Two parameters' cells: `counts[y, x]` layers were hit, and a cell fires from `threshold` up."""

    counts: np.ndarray
    x_name: str
    y_name: str
    x_edges: Floats
    y_edges: Floats
    threshold: int
    title: str


def picture_format(path: Path) -> str:
    suffix = path.suffix.lower().removeprefix(".")
    if suffix not in FORMATS:
        raise InputError(f"{path}: a picture's name must end in .png, .pdf or .svg")
    return suffix


def save(figure: Figure, path: Path) -> None:
    kind = picture_format(path)
    with written_whole(path) as partial:
        figure.savefig(partial, format=kind, dpi=_DOTS_PER_INCH, metadata={"Creator": PICTURE_MARK})


def draw_event(scene: Scene, paths: dict[str, Paths]) -> Figure:
    figure = Figure(figsize=(13, 5.2))
    widths = [1 if view.equal else 1.75 for view in scene.views]
    margins = {"left": 0.06, "right": 0.985, "bottom": 0.1, "top": 0.9, "wspace": 0.15}
    panels = figure.subplots(1, len(widths), width_ratios=widths, gridspec_kw=margins, squeeze=False)[0]
    shown = {name: lines for name, lines in paths.items() if name != "other missed"}
    shown = {name: lines for name, lines in shown.items() if name != "unjudged" or len(lines.rows)}
    for axes, view in zip(panels, scene.views, strict=True):
        _draw_view(axes, scene, view, shown)
    title = f"Event {scene.hits.event_id}: {len(scene.hits):,} hits"
    figure.text(margins["left"], 0.945, title, fontsize=13, verticalalignment="center")
    keys = [Line2D([], [], color=COLOURS[name], label=f"{len(lines.rows):,} {name}") for name, lines in shown.items()]
    figure.legend(handles=keys, loc="center right", bbox_to_anchor=(0.99, 0.945), ncols=5, frameon=False, fontsize=11)
    return figure


def _draw_view(axes: Axes, scene: Scene, view: View, paths: dict[str, Paths]) -> None:
    points = np.column_stack([scene.coordinates[view.across], scene.coordinates[view.up]])
    dots = points[:: len(points) // _MOST_HITS + 1]
    size = np.clip(200 / np.sqrt(len(dots) + 1), 0.8, 4)
    axes.plot(*dots.T, "o", color=HIT_COLOUR, markersize=size, markeredgewidth=0, rasterized=True, zorder=1)
    for name, lines in paths.items():
        crowding = np.clip(12 / np.sqrt(len(lines.rows) + 1), 0.2, 1)
        width, alpha = (1.2 * crowding, max(crowding, 0.45)) if name in _COMMON else (1.3 * crowding, 1)
        segments = np.split(points[lines.hit_row], lines.offsets[1:-1])
        axes.add_collection(LineCollection(segments, colors=COLOURS[name], linewidths=width, alpha=alpha), False)
    axes.set(xlabel=f"{view.across} [mm]", ylabel=f"{view.up} [mm]")
    axes.margins(0.025)
    axes.locator_params(nbins=7)
    axes.spines[["top", "right"]].set_visible(False)
    if view.equal:
        axes.set_aspect("equal", adjustable="datalim")


def draw_array_slice(cells: ArraySlice) -> Figure:
    """Draw cells below the threshold in blues, and those that fire in reds."""
    figure = Figure(figsize=(10, 6), layout="constrained")
    axes = figure.subplots()
    levels = max(int(cells.counts.max(initial=0)), cells.threshold) + 1
    quiet = colormaps["Blues"](np.linspace(0, 0.8, cells.threshold) ** 2)
    fired = colormaps["Reds"](np.linspace(0.6, 0.95, levels - cells.threshold))
    colours, norm = ListedColormap(np.vstack([quiet, fired])), BoundaryNorm(np.arange(levels + 1) - 0.5, levels)
    mesh = axes.pcolormesh(cells.x_edges, cells.y_edges, cells.counts, cmap=colours, norm=norm, rasterized=True)
    figure.colorbar(mesh, ticks=range(levels), label=f"layers hit; a cell fires at {cells.threshold}")
    axes.set_xlabel(with_unit(cells.x_name), parse_math=False)
    axes.set_ylabel(with_unit(cells.y_name), parse_math=False)
    axes.set_title(cells.title, parse_math=False)
    return figure


def with_unit(parameter: str) -> str:
    return f"{parameter} [{UNITS[parameter]}]" if UNITS.get(parameter) else parameter
