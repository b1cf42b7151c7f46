"""The report's plots, as SVG. Each draws every finder in its own colour, and is None if there is nothing to draw."""

import io
from collections.abc import Sequence
from operator import itemgetter

import mplhep
import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullFormatter

from hitsieve.evaluation.statistics import Curve, Distribution, Profile

FINDER_COLOURS = ("#1868b7", "#e06c00")
AXIS_LABELS = {"pt": "pT [GeV]", "eta": "eta", "phi": "phi [rad]", "radius": "production radius [mm]"}
_LINEAR_BELOW = {"pt": 0.1, "radius": 1.0}  # above it, the axis is logarithmic
_SPECIES_COLOURS = ("#1868b7", "#009e73", "#d6145f", "#f29100", "#7b52ab", "#57606a")
_BINS = 50
_WIDTHS_SHOWN = 5


def _axes(across: str, up: str) -> Axes:
    figure = Figure(figsize=(4, 2.9))
    axes = figure.add_axes((0.19, 0.17, 0.76, 0.77), xlabel=across, ylabel=up)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", color="#e6e8eb")
    axes.set_axisbelow(True)
    axes.tick_params(labelsize=9)
    return axes


def _svg(axes: Axes) -> str:
    text = io.StringIO()
    figure = axes.get_figure()
    assert isinstance(figure, Figure)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "hitsieve"}):
        figure.savefig(text, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    return text.getvalue()[text.getvalue().index("<svg") :]


def _binned(finders: Sequence[list[tuple]], variable: str, name: str) -> Axes:
    """Draw each finder's bins, which are (from, to, value, low, high)."""
    axes = _axes(AXIS_LABELS[variable], name)
    places = (0.5,) if len(finders) == 1 else (0.33, 0.67)  # in the bin, so that neither finder hides the other
    for bins, place, colour, marker in zip(finders, places, FINDER_COLOURS, "os", strict=False):
        start, end, value, low, high = np.array(bins).reshape(-1, 5).T
        centre = start + place * (end - start)
        if variable in _LINEAR_BELOW:
            centre = np.where(start > 0, start ** (1 - place) * end**place, centre)
        across, up = [centre - start, end - centre], [value - low, high - value]
        axes.errorbar(centre, value, up, across, fmt=marker, color=colour, markersize=3, elinewidth=0.9, alpha=0.9)
    if variable in _LINEAR_BELOW:
        axes.set_xscale("symlog", linthresh=_LINEAR_BELOW[variable], linscale=0.4, subs=range(2, 10))
        edges = [edge for bins in finders for each in bins for edge in each[:2]]
        axes.set_xlim(min(edges), max(edges))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter(NullFormatter())
    return axes


def fraction_plot(curves: Sequence[Curve], variable: str, name: str) -> str | None:
    finders = [[*map(itemgetter("from", "to", "value", "low", "high"), curve.rows())] for curve in curves]
    if not any(finders):
        return None
    axes = _binned(finders, variable, name)
    axes.yaxis.set_major_formatter(lambda value, _: f"{100 * value:g}%")
    return _svg(axes)


def width_plot(profiles: Sequence[Profile], variable: str, label: str, pull: bool) -> str | None:
    """Draw widths from zero up; for pulls, beside a line at 1."""
    rows = [map(itemgetter("from", "to", "width", "error"), profile.rows()) for profile in profiles]
    finders = [[(*edges, width, width - error, width + error) for *edges, width, error in own] for own in rows]
    if not any(finders):
        return None
    axes = _binned(finders, variable, label)
    if pull:
        axes.axhline(1, linestyle="--", color="#57606a", linewidth=1)
    axes.set_ylim(0, 1.1 * axes.get_ylim()[1])
    axes.ticklabel_format(axis="y", scilimits=(-2, 4))
    return _svg(axes)


def residual_plot(distributions: Sequence[Distribution], label: str, pull: bool) -> str | None:
    """Draw fractions per bin; for pulls, beside the unit Gaussian."""
    filled = [(d, colour) for d, colour in zip(distributions, FINDER_COLOURS, strict=False) if d.count]
    if not filled:
        return None
    reach = _WIDTHS_SHOWN if pull else max(abs(d.quantile(0.5)) + _WIDTHS_SHOWN * d.width for d, _ in filled) or 1
    edges = np.linspace(-reach, reach, _BINS + 1)
    axes = _axes(label, "fraction of tracks")
    for line, (distribution, colour) in enumerate(filled):
        mplhep.histplot(distribution.histogram(edges) / distribution.count, edges, ax=axes, color=colour, yerr=False)
        note = f"width\n{distribution.width:.3g}"
        axes.text(1, 0.97 - 0.2 * line, note, color=colour, transform=axes.transAxes, ha="right", va="top", size=9)
    if pull:
        gaussian = np.exp(-(edges**2) / 2) / np.sqrt(2 * np.pi) * (edges[1] - edges[0])
        axes.plot(edges, gaussian, "--", color="#57606a", linewidth=1)
    axes.set(xlim=(-reach, reach), ylim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator(4, symmetric=True))
    axes.xaxis.set_major_formatter("{x:g}")
    return _svg(axes)


def mass_plot(masses: dict[str, Distribution]) -> str | None:
    """Draw the fitted mass of the commonest true species."""
    common = sorted((name for name in masses if masses[name].count), key=lambda name: -masses[name].count)
    common = common[: len(_SPECIES_COLOURS)]
    if not common:
        return None
    low = min(0, *(masses[name].quantile(0.1) for name in common))
    high = max(0.2, *(1.5 * masses[name].quantile(0.8) for name in common))
    edges = np.linspace(low, high, _BINS + 1)
    axes = _axes("fitted mass [GeV]", "tracks")
    for name, colour in zip(common, _SPECIES_COLOURS, strict=False):
        label = f"{name}: median {masses[name].quantile(0.5):.3f}"
        mplhep.histplot(masses[name].histogram(edges), edges, ax=axes, color=colour, label=label, yerr=False)
    axes.legend(frameon=False, fontsize=8)
    return _svg(axes)
