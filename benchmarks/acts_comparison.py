"""Run hitsieve and ACTS's quickest chain on the same events, and print both.

    python benchmarks/acts_comparison.py                               pile-up 200
    python benchmarks/acts_comparison.py --pileup 50 200 400 1000      also plots time against hits
    python benchmarks/acts_comparison.py --whole-event                 soft, forward and displaced tracks too

ACTS simulates the sample and the events, which are kept for the next run. Training and both finders run every time.
ACTS's time is the CPU time of its reconstruction algorithms, with hits in memory. Ours is the CPU cost of one more
event to the whole `hitsieve find --threads 1` process, reading and writing included. Run it on an idle machine.
"""

import argparse
import json
import math
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from acts_tools import common, costs
from acts_tools.common import percent, print_table
from acts_tools.generators import Collisions
from acts_tools.workspace import in_own_process, reconstruct, simulated

FIGURES = ("prompt", "primary", "all", "fakes", "duplicates", "hit_efficiency")
TYPICAL, DENSE = 200, 400  # pile-ups beyond which fewer copies, and then fewer events and ACTS's triplets, are taken
TIMED_HITS = 60_000_000  # in the long run, by default: enough that the spread of start-up times does not matter


class Result(NamedTuple):
    figures: dict[str, Any]
    seconds: float  # of CPU, an event


class Comparison(NamedTuple):
    pileup: int
    hits: float  # an event
    finders: dict[str, Result]
    peak_bytes: int
    speedups: tuple[float, ...]  # with two threads: on many events, on one, and the limit of that


def compare(pileup: int, model: Path, arguments: argparse.Namespace) -> Comparison:
    count = max(arguments.events * min(pileup, DENSE) // pileup, 1)
    collisions = Collisions(count, pileup, arguments.seed)
    events, output = simulated(collisions, arguments.work), arguments.work / f"results-{pileup}"
    print(f"Finding at pile-up {pileup}", flush=True)
    chain = "whole" if arguments.whole_event else "prompt" if pileup <= DENSE else "triplets"
    peer = reconstruct(collisions, arguments.work, output / "acts.parquet", chain)
    tracks, stats = output / "hitsieve.parquet", output / "stats.json"
    costs.run("find", events, "--model", model, "--threads", 1, "-o", tracks, "--stats", stats)  # compiles, too
    hits = sum(event["hits"] for event in json.loads(stats.read_text())["events"])
    copies = arguments.copies or math.ceil(TIMED_HITS / hits * min(TYPICAL / pileup, 1) ** 2)
    rounds = [[costs.one_more_event(events, model, n, copies) for n in (1, 2)] for _ in range(arguments.rounds)]
    cpu, peak_bytes = median(one.cpu for one, _ in rounds), max(one.peak_bytes for one, _ in rounds)
    finders = {
        "ACTS": Result(costs.evaluate(peer.tracks, events), sum(peer.seconds.values())),
        "hitsieve": Result(costs.evaluate(tracks, events), cpu),
    }
    many = median(one.wall / two.wall for one, two in rounds) if count > 1 else math.nan  # a lone one would be split
    split = in_own_process(costs.split_event_speedup, events, model, arguments.rounds)
    return Comparison(pileup, hits / count, finders, peak_bytes, (many, *split))


def print_comparisons(comparisons: list[Comparison]) -> None:
    quality, cost = [], []
    for pileup, hits, finders, peak_bytes, speedups in comparisons:
        for name, (figures, seconds) in finders.items():
            times = f"{seconds * 1e3:,.1f}", f"{seconds / hits * 1e6:.3f}"
            quality.append([pileup, f"{hits:,.0f}", name, *(percent(figures[key]) for key in FIGURES), *times])
        ratio = finders["ACTS"].seconds / finders["hitsieve"].seconds
        pulls = ", ".join(f"{name} {pull['width']:.2f}" for name, pull in finders["hitsieve"].figures["pulls"].items())
        cost.append([pileup, f"{ratio:.1f}", f"{peak_bytes / 1e6:,.0f}", *(f"{gain:.2f}" for gain in speedups), pulls])
    print_table(["pile-up", "hits", "finder", *FIGURES, "CPU ms an event", "us a hit"], quality)
    threaded = "2 threads: many events", "one event", "its limit"
    print_table(["pile-up", "ACTS's time over ours", "peak MB", *threaded, "pull widths"], cost)


def print_efficiency_curves(comparison: Comparison) -> None:
    for axis, title in {"pt": "pT, GeV", "radius": "production radius, mm"}.items():
        curves = [result.figures["efficiency_against"]["all"][axis] for result in comparison.finders.values()]
        print_table(
            [title, f"particles at pile-up {comparison.pileup}", *comparison.finders],
            (
                [
                    "{from:g} to {to:g}".format_map(bins[0]),
                    f"{bins[0]['total']:,}",
                    *(percent(b["value"]) for b in bins),
                ]
                for bins in zip(*curves, strict=True)
            ),
        )


def plot_time_against_hits(comparisons: list[Comparison], path: Path) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import LogLocator

    from hitsieve.report.picture import save

    figure = Figure(figsize=(6.4, 4.2), layout="constrained")
    axes = figure.add_subplot(xscale="log", yscale="log", xlabel="hits an event", ylabel="CPU time an event [ms]")
    hits = [c.hits for c in comparisons]
    for name, colour in {"ACTS": "#e06c00", "hitsieve": "#1868b7"}.items():
        times = [c.finders[name].seconds * 1e3 for c in comparisons]
        axes.plot(hits, times, "o-", color=colour, label=name)
        (linear,) = axes.plot(hits, [times[0] * count / hits[0] for count in hits], ":", color="#57606a")
    linear.set_label("in proportion to hits")
    axes.set_xticks(hits, [f"{c.hits:,.0f}\npile-up {c.pileup}" for c in comparisons], fontsize=8)
    axes.minorticks_off()
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.yaxis.set_major_formatter("{x:,g}")
    axes.legend(frameon=False)
    save(figure, path)
    print(f"\nTime against hits is in {path}")


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--pileup", type=common.positive, nargs="+", default=[200], help="one or several (200)")
    parser.add_argument("--whole-event", action="store_true", help="train from 150 MeV, to |eta| 4, 30%% displaced")
    parser.add_argument("--rounds", type=common.positive, default=3, help="of each timing; the median counts (3)")
    parser.add_argument("--copies", type=common.positive, help="of the events in the long run (60 million hits)")
    arguments = parser.parse_args()
    model = common.trained_model(arguments, arguments.whole_event)
    comparisons = [compare(pileup, model, arguments) for pileup in sorted(set(arguments.pileup))]
    print_comparisons(comparisons)
    if arguments.whole_event:
        for comparison in comparisons:
            print_efficiency_curves(comparison)
    if len(comparisons) > 1:
        plot_time_against_hits(comparisons, arguments.work / "time-against-hits.png")


if __name__ == "__main__":
    main()
