"""The picture of a plane under test: its residuals, and a map of its efficiency."""

import mplhep
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import chdtrc

from hitsieve.data import Tracks
from hitsieve.evaluation.statistics import Curve, Distribution
from hitsieve.report.plots import FINDER_COLOURS
from hitsieve.support.errors import InputError

_LEAST_PROBABILITY = 0.01  # of a track's chi2, which the plane has no part in
_PER_CELL, _MOST_CELLS = 25, 2_500  # tracks, and cells of the map
_BINS, _WIDTHS_SHOWN = 50, 5


def _probes(tracks: Tracks) -> Tracks:
    """Return the well fitted tracks that cross the plane within its extent."""
    if "test_inside" not in tracks.columns:
        raise InputError(
            "these tracks know no plane under test: find them with a model from `train --under-test LAYER`"
        )
    fitted = (tracks["fit_status"] == 0) & (chdtrc(tracks["ndf"], tracks["chi2"]) > _LEAST_PROBABILITY)
    if not len(probes := tracks.take(fitted & (tracks["test_inside"] == 1))):
        raise InputError(f"none of {len(tracks):,} tracks fits well and crosses the plane under test: give more events")
    return probes


def _efficiency_in_words(hit: np.ndarray) -> str:
    curve = Curve(np.array([0.0, 1.0]))
    curve.add(np.zeros(len(hit)), hit)
    (row,) = curve.rows()
    value, above, below = (100 * part for part in (row["value"], row["high"] - row["value"], row["value"] - row["low"]))
    return f"efficiency {value:.2f} +{above:.2f} -{below:.2f} %: {hit.sum():,} of {len(hit):,} tracks have a hit"


def _draw_residuals(axes: Axes, residuals: np.ndarray, name: str) -> str:
    """`residuals` are in micrometres. Return their width in words."""
    axes.set(xlabel=f"hit less track, along {name} [um]", ylabel="tracks")
    axes.spines[["top", "right"]].set_visible(False)
    if not len(residuals):
        return f"none along {name}"
    (distribution := Distribution()).add(residuals)
    reach = abs(distribution.quantile(0.5)) + _WIDTHS_SHOWN * distribution.width or 1
    mplhep.histplot(np.histogram(residuals, _BINS, (-reach, reach)), ax=axes, color=FINDER_COLOURS[0], yerr=False)
    axes.set(xlim=(-reach, reach), ylim=(0, None))
    axes.set_title(f"mean {residuals.mean():.1f} um, width {distribution.width:.1f} um", size=10)
    return f"{distribution.width:.1f} um along {name}"


def _draw_map(figure: Figure, axes: Axes, probes: Tracks) -> None:
    names = [name for name in ("x", "y", "z") if f"test_{name}" in probes.columns]
    across, up = (probes[f"test_{name}"] for name in names)
    sizes = np.array([np.ptp(across), np.ptp(up)]).clip(1e-3)
    side = np.sqrt(sizes.prod() / np.clip(len(probes) / _PER_CELL, 1, _MOST_CELLS))
    total, *edges = np.histogram2d(across, up, (sizes / side).round().clip(1, _MOST_CELLS).astype(int))
    passed = np.histogram2d(across, up, edges, weights=probes["test_hit"])[0]
    share = 100 * passed / np.where(total > 0, total, np.nan)
    mesh = axes.pcolormesh(*edges, share.T, vmin=min(np.nanmin(share), 90), vmax=100, rasterized=True)
    figure.colorbar(mesh, ax=axes, label="efficiency [%]")
    axes.set(xlabel=f"{names[0]} [mm]", ylabel=f"{names[1]} [mm]")
    axes.set_title("where tracks cross, as the plane records it", size=10)


def draw_plane_under_test(tracks: Tracks) -> Figure:
    """The title gives the efficiency with its 68% Clopper-Pearson interval, and the residuals' widths."""
    probes, figure = _probes(tracks), Figure(figsize=(13, 4.4), layout="constrained")
    hit, (*panels, of_map) = probes["test_hit"] == 1, figure.subplots(1, 3, width_ratios=[1, 1, 1.4])
    widths = [
        _draw_residuals(axes, 1000 * probes[f"test_residual_{name}"][hit], name)
        for axes, name in zip(panels, "uv", strict=True)
    ]
    _draw_map(figure, of_map, probes)
    figure.suptitle(f"{_efficiency_in_words(hit)}\nwidths of the unbiased residuals: {' and '.join(widths)}")
    return figure
