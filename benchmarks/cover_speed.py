"""Time the three covers on one core, with hits sorted already, against the published method, `superpatch`.

The wedges are a wedge file's, repeated, or else simulated. Times are the CPU time of the best of several calls, and
include making the strips.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from supertracking_tools.common import FIELD, RADII, markdown_table, simulated_wedges

from hitsieve.io.wedges import read_wedges
from hitsieve.patches.cover import cover_wedges
from hitsieve.patches.settings import PAPER_FIELD, Settings
from hitsieve.patches.superpoints import Features

WEDGES = 6400
RUNS = {"exact": (WEDGES, 7), "superpatch": (WEDGES, 7), "fewest": (63, 2)}  # wedges, calls
HEADER = ["method", "patches", "ppm lost", "us a wedge", "times as fast as superpatch"]


def repeated(path: Path) -> Features:
    file = read_wedges(path)
    own = Features.sorted(file.wedge, file.layer, file.z, file.hit_id, (file.wedges, len(file.radii)))
    copies = -(-WEDGES // file.wedges)
    counts = np.tile(own.end - own.begin, (copies, 1))
    return Features.grouped(np.tile(own.coordinate, copies), np.tile(own.ids, copies), counts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, nargs="?", help="a wedge file of the authors' barrel")
    parser.add_argument("--size", type=int, default=16, help="(16)")
    given, results = parser.parse_args(), {}
    features = (
        repeated(given.file) if given.file else simulated_wedges(WEDGES, Settings(PAPER_FIELD, margin=0), seed=2026)
    )
    for method, (wedges, calls) in RUNS.items():
        some, seconds = features._replace(begin=features.begin[:wedges], end=features.end[:wedges]), []
        for _ in range(calls):
            start = time.process_time()
            cover = cover_wedges(some, RADII, FIELD, size=given.size, method=method)
            seconds.append(time.process_time() - start)
        results[method] = cover.counts.mean(), 1e6 * cover.loss().mean(), 1e6 * min(seconds) / wedges
    published = results["superpatch"][-1]
    rows = [
        [name, f"{count:.2f}", f"{ppm:.1f}", f"{us:,.2f}", f"{published / us:.3g}"]
        for name, (count, ppm, us) in results.items()
    ]
    print(markdown_table(HEADER, rows))


if __name__ == "__main__":
    main()
