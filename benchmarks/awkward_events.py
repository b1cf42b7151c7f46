"""Time and memory on events of awkward shapes: very many small ones, and ones that are too dense for their model.

python benchmarks/awkward_events.py [training] [threads] [dense] [--model MODEL]

Each figure is that of a whole `hitsieve` process. The model must be one of the `telescope`.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import hitsieve

TRACKS_PER_EVENT = 6  # of eight hits each
# The peak that `wait4` gives would include this process's own, from before the fork.
COMMAND = """
import atexit, pathlib, hitsieve.cli
atexit.register(lambda: print(pathlib.Path("/proc/self/status").read_text()))
hitsieve.cli.main()
"""


def cost(*arguments: object) -> tuple[float, float, int]:
    """Return a command's CPU seconds, its most MB, and its exit status."""
    before = os.times()
    result = subprocess.run([sys.executable, "-c", COMMAND, *map(str, arguments)], capture_output=True, text=True)
    seconds = sum(os.times()[2:4]) - sum(before[2:4])
    return seconds, int(result.stdout.split("VmHWM:")[1].split()[0]) / 1024, result.returncode


def small_events(folder: Path, events: int) -> Path:
    sample = hitsieve.simulate("telescope", sample=TRACKS_PER_EVENT * events, seed=11)
    hits, particles, path = sample.hits, sample.particles, folder / f"small{events}-hits.parquet"
    for kind, ids, columns in (
        ("hits", sample.labels.particle_id, {name: getattr(hits, name) for name in ("x", "y", "z", "layer_id")}),
        ("particles", particles.particle_id, particles.columns),
    ):
        table = pa.table(columns | {"particle_id": ids, "event_id": (ids - 1) // TRACKS_PER_EVENT})
        pq.write_table(table.sort_by("event_id"), folder / f"small{events}-{kind}.parquet")
    return path


def training(folder: Path, model: str) -> None:
    runs = [cost("train", small_events(folder, count), "-o", folder / "model") for count in (1_000, 10_000, 100_000)]
    (few, _, _), (many, _, status) = runs[1:]  # the first only compiles
    print(f"train: 10,000 events {few:.1f} s, 100,000 {many:.1f} s, ratio {many / few:.1f}, status {status}")


def threads(folder: Path, model: str) -> None:
    line = "find", small_events(folder, 3_000), "--model", model, "-o", folder / "tracks.parquet", "--threads"
    (_, one, _), (_, sixteen, status) = [cost(*line, count) for count in (1, 1, 16)][1:]
    print(f"find: one thread {one:.0f} MB, sixteen {sixteen:.0f} MB, ratio {sixteen / one:.2f}, status {status}")


def dense(folder: Path, model: str) -> None:
    random, hits = np.random.default_rng(0), hitsieve.simulate("telescope", sample=TRACKS_PER_EVENT, seed=12).hits
    for copies, blur in ((1, 0), (300, 0), (1_500, 1), (20_000, 0), (20_000, 10), (100_000, 100)):
        rows = np.arange(len(hits)).repeat(copies)
        x, y = (column[rows] + random.normal(0, blur, len(rows)) for column in (hits.x, hits.y))
        hitsieve.write(hitsieve.Hits(x, y, hits.z[rows], hits.layer_id[rows]), folder / "dense-hits.parquet")
        seconds, _, status = cost("find", folder / "dense-hits.parquet", "--model", model, "-o", folder / "out.parquet")
        print(f"{len(hits)} hits, {copies:,} times, spread by {blur} mm: {seconds:.1f} s, status {status}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=["training", "threads", "dense"])
    parser.add_argument("--model", default="telescope")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for part in options.parts:
            {"training": training, "threads": threads, "dense": dense}[part](Path(scratch), options.model)
