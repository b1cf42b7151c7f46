"""Repeat the supertracking paper's study for `superpatch` and `exact`: Table 1 and Figures 3 to 6.

The wedges are those of simulated `pixel-barrel` events at pile-up 200, with no margins, as in the paper.
"""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from supertracking_tools.common import FIELD, RADII, markdown_table, simulated_wedges

from hitsieve.api.cover import view_of
from hitsieve.patches.cover import Cover, cover_wedges
from hitsieve.patches.settings import PAPER_FIELD, Settings
from hitsieve.report.cover import plot_hits, plot_patches
from hitsieve.report.picture import save

METHODS = ("superpatch", "exact")
BENCHMARK = (128, 10, 16)
# By wedges, threshold and N: patches, trials and ppm lost, from the paper's text and its authors' figure legends.
PAPER = {
    (128, 5, 16): "22.2, 98.7, 6",
    BENCHMARK: "16.7, 69.7, 3",
    (128, 20, 16): "14.2, 56.5, 1",
    (64, 5, 16): "52.2, 269.5, 18",
    (256, 20, 16): "5.8, 16.8, 47",
    (128, 10, 8): "-, -, 432",
    (128, 10, 32): "-, -, 0",
}
HEADER = ["wedges", "GeV", "N", "paper: patches, trials, ppm", "superpatch", "its trials", "ppm", "exact", "ppm"]
Z0_BINS = 30


def spread(counts: np.ndarray) -> str:
    return f"{counts.mean():.1f} ± {counts.std():.1f}"


def examples(covers: dict[str, Cover], wedges: list[int]) -> Figure:
    """Figures 3 and 4: the same wedges, a row for each method."""
    figure = Figure(figsize=(3.6 * len(wedges), 7), layout="constrained")
    for row, (method, cover) in zip(figure.subplots(len(covers), len(wedges)), covers.items(), strict=True):
        for axes, wedge in zip(row, wedges, strict=True):
            plot_patches(axes, view_of(cover, wedge, ""))
            axes.set_title(f"wedge {wedge}, {method}: {cover.counts[wedge]} patches")
    return figure


def hits_figure(cover: Cover) -> Figure:
    """Figure 5: hits inside the trapezoid by layer, and the wedge that took the most trials."""
    figure = Figure(figsize=(12, 4.5), layout="constrained")
    counts, wedge = figure.subplots(1, 2)
    features, hardest = cover.features, int(cover.trials.argmax())
    for layer, limit in enumerate(np.interp(RADII, [0, RADII[-1]], [FIELD.near.high, FIELD.far.high])):
        running = np.append(0, (abs(features.coordinate) < limit).cumsum())
        inside = running[features.end[:, layer]] - running[features.begin[:, layer]]
        counts.hist(inside, np.arange(0, 121, 2), histtype="step", label=f"layer {layer + 1}: {inside.mean():.1f}")
    counts.set(xlabel="hits of a wedge inside the trapezoid", ylabel="wedges")
    counts.legend(frameon=False)
    plot_hits(wedge, view_of(cover, hardest, ""))
    wedge.set_title(f"wedge {hardest}: {cover.counts[hardest]} patches from {cover.trials[hardest]} trials")
    return figure


def metrics_figure(covers: dict[str, Cover]) -> Figure:
    """Figure 6: trials, patches, their correlation, and the loss against z0."""
    figure = Figure(figsize=(11, 8), layout="constrained")
    (trials, patches), (both, loss) = figure.subplots(2, 2)
    published = covers["superpatch"]
    bins = np.arange(0, published.trials.max() + 6, 5) - 0.5, np.arange(published.counts.max() + 2) - 0.5
    for method, cover in covers.items():
        trials.hist(cover.trials, bins[0], histtype="step", label=f"{method}: {spread(cover.trials)}")
        patches.hist(cover.counts, bins[1], histtype="step", label=f"{method}: {spread(cover.counts)}")
        ppm, edges = 1e6 * cover.loss(Z0_BINS).mean(axis=0), np.linspace(FIELD.near.low, FIELD.near.high, Z0_BINS + 1)
        loss.stairs(ppm, edges, label=f"{method}: {ppm.mean():.2g} ppm", linewidth=1.5)
    figure.colorbar(both.hist2d(published.trials, published.counts, bins, cmin=1)[-1], label="wedges")
    trials.set(xlabel="trial patches", ylabel="wedges")
    patches.set(xlabel="patches", ylabel="wedges")
    both.set(xlabel="trial patches of superpatch", ylabel="its patches")
    loss.set(xlabel="z0 [mm]", ylabel="lost acceptance [ppm]")
    for axes in (trials, patches, loss):
        axes.legend(frameon=False)
    return figure


def draw(covers: dict[str, Cover], folder: Path) -> None:
    counts = covers["superpatch"].counts
    order, typical = np.argsort(counts, kind="stable"), np.argsort(abs(counts - counts.mean()), kind="stable")
    save(examples(covers, typical[:3].tolist()), folder / "figure3.png")
    save(examples(covers, [*order[:2], *order[-2:]]), folder / "figure4.png")
    save(hits_figure(covers["superpatch"]), folder / "figure5.png")
    save(metrics_figure(covers), folder / "figure6.png")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, required=True, help="a folder for the table and the figures")
    parser.add_argument("--wedges", type=int, default=6400, help="for each row (6400)")
    parser.add_argument("--seed", type=int, default=2026, help="(2026)")
    given, rows = parser.parse_args(), []
    for (wedges, min_pt, size), paper in PAPER.items():
        features = simulated_wedges(
            given.wedges, Settings(PAPER_FIELD, min_pt=min_pt, wedges=wedges, margin=0), given.seed
        )
        covers = {method: cover_wedges(features, RADII, FIELD, size=size, method=method) for method in METHODS}
        counts = [spread(cover.counts) for cover in covers.values()]
        ppm = [f"{1e6 * cover.loss().mean():.1f}" for cover in covers.values()]
        trials = spread(covers["superpatch"].trials)
        rows.append([str(wedges), str(min_pt), str(size), paper, counts[0], trials, ppm[0], counts[1], ppm[1]])
        if (wedges, min_pt, size) == BENCHMARK:
            draw(covers, given.output)
    table = markdown_table(HEADER, rows)
    (given.output / "table1.md").write_text(table + "\n", "utf-8")
    print(table)


if __name__ == "__main__":
    main()
