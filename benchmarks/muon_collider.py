"""Time against background hits at the muon collider, with and without the hits' times.

Both finders are one model each, trained as the preset is, and see the same events after the same time window. Times
are the CPU time of the finder on one thread, with hits in memory. Memory is the peak of `hitsieve find` with the
preset, on one of its own events.
"""

import argparse
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from time import thread_time

from acts_tools import costs
from matplotlib.figure import Figure

import hitsieve
from hitsieve.hough.finder import HoughFinder

USUAL_HITS = 1_000_000
FINDERS = {"with time": True, "without time": False}


@lru_cache(len(FINDERS))
def finder_for(time: bool) -> HoughFinder:
    sample = hitsieve.simulate("muon-collider", sample=250_000)
    return HoughFinder(hitsieve.train(sample, time=time, hits=USUAL_HITS, impact=0))


def peak_megabytes() -> float:
    with TemporaryDirectory() as folder:
        costs.run("simulate", "muon-collider", "--events", 1, "-o", folder)
        find = "find", folder, "--model", "muon-collider", "--threads", 1, "-o", f"{folder}/tracks.parquet"
        return min(costs.run(*find).peak_bytes for _ in range(2)) / 1e6  # the first may have to train


def measured(finder: HoughFinder, events: list[hitsieve.Event]) -> tuple[float, str]:
    try:
        finder(events[0].hits)  # loads the cells for this size
        began = thread_time()
        tracks = hitsieve.Tracks.concatenate([finder(event.hits).tracks for event in events])
    except hitsieve.InputError:
        return float("nan"), "refused as too dense | | "
    seconds, result = (thread_time() - began) / len(events), hitsieve.evaluate(tracks, events)
    return seconds, f"{seconds:.3f} | {result['prompt']:.1%} | {result['fake_tracks'] / len(events):.1f}"


def plot(times: dict[str, dict[int, float]], path: Path) -> None:
    figure = Figure(figsize=(6, 4), layout="constrained")
    axes = figure.add_subplot(xscale="log", yscale="log", xlabel="background hits", ylabel="CPU seconds an event")
    for name, seconds in times.items():
        axes.plot(list(seconds), list(seconds.values()), "o-", label=name)
    axes.legend(frameon=False)
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hits", type=int, nargs="+", default=[100_000, 300_000, 1_000_000, 3_000_000, 10_000_000])
    parser.add_argument("-o", "--output", type=Path, default=Path("muon-collider.png"))
    arguments = parser.parse_args()
    print(f"The preset takes {peak_megabytes():,.0f} MB on {USUAL_HITS:,} hits.\n")
    times: dict[str, dict[int, float]] = {name: {} for name in FINDERS}
    print("| background hits | finder | seconds | efficiency | fakes an event |\n|---|---|---|---|---|")
    for hits in arguments.hits:
        events = hitsieve.simulate("muon-collider", events=10 if hits <= USUAL_HITS else 1, background=hits, seed=41)
        for name, time in FINDERS.items():
            times[name][hits], row = measured(finder_for(time), events)
            print(f"| {hits:,} | {name} | {row} |", flush=True)
    plot(times, arguments.output)


if __name__ == "__main__":
    main()
