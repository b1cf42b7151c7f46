"""Time and peak memory of `hitsieve trigger --threads 1` against pile-up. Run it on an idle machine.

Times are the mean of `--stats`, from hits in memory to tracks in memory. The peer is the published finder in plain
NumPy, timed on a few patches of the same events; it shows what compiling gains, not what a circuit does.

With --against, the peer is another version of hitsieve. The two take turns on each event, and CPU times are compared.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from supertracking_tools.common import markdown_table
from supertracking_tools.pruning import pruned_chains

import hitsieve
from hitsieve.data import Hits
from hitsieve.io import write_event
from hitsieve.patches.barrel import barrel_of
from hitsieve.patches.event import Wedged
from hitsieve.patches.settings import PAPER_FIELD, Settings
from hitsieve.patches.trigger import Trigger
from hitsieve.simulation import load_detector, simulate_event

STAGES = ("sort", "wedges", "cover", "search", "beam", "fit")
HEADER = ["pile-up", "hits", "patches", "ms an event", *STAGES, "us a patch", "peer's", "peak MB"]
PEER_PATCHES = 100
# A child starts with its parent's peak memory, so a small process in between does the measuring.
MEASURE = """import resource, subprocess, sys
subprocess.run([sys.executable, "-m", "hitsieve", *sys.argv[1:]], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024))"""
# Answers each path on its input with the CPU time of that event.
TAKE_TURNS = """import sys, time, hitsieve
from hitsieve.patches.trigger import MAX_Z0, Settings, Trigger
trigger = Trigger(Settings(2, max_z0=MAX_Z0))
for path in sys.stdin:
    hits = next(iter(hitsieve.read(path.strip()))).hits
    start = time.thread_time()
    trigger(hits)
    print(time.thread_time() - start, flush=True)"""


def peer_microseconds(hits: Hits) -> float:
    barrel = barrel_of(hits)
    cover = Wedged.of(barrel, Settings(PAPER_FIELD)).cover(Settings.size)
    patches = [members for members in map(cover.members, range(PEER_PATCHES)) if all(map(len, members))]
    start = time.process_time()
    for members in patches:
        pruned_chains([barrel.phi[rows] for rows in members], [barrel.z[rows] for rows in members])
    return 1e6 * (time.process_time() - start) / len(patches)


def write_events(pileup: float, count: int, folder: Path) -> Hits:
    """Return the last one's hits."""
    detector = load_detector("pixel-barrel")
    for number in range(count):
        event = simulate_event(detector, number, 2026, pileup)
        write_event(event, folder, f"event{number}")
    return event.hits


def compare(pileup: float, count: int, folder: Path, other: Path) -> list[str]:
    """Each event counts with the better of two turns, so that loading the kernels does not."""
    write_events(pileup, count, folder)
    line, pipes = (
        [sys.executable, "-c", TAKE_TURNS],
        {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True},
    )
    sources = Path(hitsieve.__file__).parents[1], other
    versions = [subprocess.Popen(line, env={**os.environ, "PYTHONPATH": str(src)}, **pipes) for src in sources]
    seconds = np.zeros((2, count, len(versions)))
    for turn, number, version in np.ndindex(seconds.shape):
        print(folder / f"event{number}-hits.parquet", file=versions[version].stdin, flush=True)
        seconds[turn, number, version] = versions[version].stdout.readline()
    for version in versions:
        version.communicate()
    ours, theirs = 1e3 * seconds.min(axis=0).mean(axis=0)
    return [f"{pileup:g}", f"{ours:.1f}", f"{theirs:.1f}", f"{ours / theirs:.2f}"]


def measure(pileup: float, count: int, folder: Path) -> list[float]:
    last, stats = write_events(pileup, count, folder), folder / "stats.json"
    line = ["trigger", folder, "-o", folder / "tracks.parquet", "--threads", "1", "--stats", stats]
    peak = float(subprocess.run([sys.executable, "-c", MEASURE, *line], check=True, stdout=subprocess.PIPE).stdout)
    events = json.loads(stats.read_text())["events"]
    hits, patches, seconds = (np.mean([one[name] for one in events]) for name in ("hits", "patches", "seconds"))
    stages = {name: 1e3 * np.mean([one["stages"][name] for one in events]) for name in STAGES}
    per_patch = 1e3 * stages["search"] / patches
    return [pileup, hits, patches, 1e3 * seconds, *stages.values(), per_patch, peer_microseconds(last), peak]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pileup", type=float, nargs="+", default=[50, 100, 200, 400, 800], help="(50 to 800)")
    parser.add_argument("--events", type=int, default=30, help="(30)")
    parser.add_argument("--against", type=Path, metavar="SRC", help="the src folder of another version")
    given, rows = parser.parse_args(), []
    Trigger(Settings()).warm_up()
    for pileup in given.pileup:
        with tempfile.TemporaryDirectory() as folder:
            row = partial(compare, other=given.against) if given.against else measure
            rows.append(row(pileup, given.events, Path(folder)))
    if given.against:
        print(markdown_table(["pile-up", "CPU ms an event", "the other's", "ratio"], rows))
        return
    print(markdown_table(HEADER, [[f"{value:,.{int(value < 50)}f}" for value in row] for row in rows]))
    if len(rows) > 1:
        pileups, times = np.array(rows)[-3:, [HEADER.index("pile-up"), HEADER.index("ms an event")]].T
        power = np.polyfit(np.log(pileups), np.log(times), 1)[0]
        print(f"From pile-up {pileups[0]:g} to {pileups[-1]:g}, time grows as its power {power:.2f}.")


if __name__ == "__main__":
    main()
