"""Compare the Hough finder with that of another checkout: its time, and whether the tracks are the same bit for bit.

python benchmarks/against_source.py OTHER/src [MODEL...] [--events 2] [--rounds 5]

A MODEL is a preset, which each side trains for itself, or a file named after one, which both load. The two sides take
turns on the same events, with hits in memory and one thread, and each counts with its best round.
"""

import argparse
import hashlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from time import thread_time

import hitsieve
from hitsieve.hough.finder import HoughFinder
from hitsieve.io import ReadOptions
from hitsieve.presets import load_model, preset_names


def serve(model: str, folder: str) -> None:
    """For each line of input, find the events and print the seconds and a hash of the tracks."""
    finder = HoughFinder(load_model(model))
    events = [event.hits for event in hitsieve.read(folder, options=ReadOptions(clusters=True))]
    for _ in sys.stdin:
        began, digest = thread_time(), hashlib.sha256()
        found = [finder(hits).tracks for hits in events]
        seconds = (thread_time() - began) / len(events)
        for tracks in found:
            digest.update(
                b"".join(each.tobytes() for each in (tracks.offsets, tracks.hit_ids, *tracks.columns.values()))
            )
        print(seconds, sum(map(len, found)), digest.hexdigest(), flush=True)


def compare(other: str, model: str, folder: str, rounds: int) -> None:
    line, pipes = (
        [sys.executable, __file__, "--serve", model, folder],
        {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE},
    )
    sides = [
        subprocess.Popen(line, text=True, env=os.environ | extra, **pipes) for extra in ({}, {"PYTHONPATH": other})
    ]
    answers = [], []
    for _ in range(rounds + 1):  # the first compiles, and fills the tables
        for side, own in zip(sides, answers, strict=True):
            print(file=side.stdin, flush=True)
            own.append(side.stdout.readline().split())
    for side in sides:
        side.communicate()
    ours, theirs = (1000 * min(float(answer[0]) for answer in own[1:]) for own in answers)
    (_, count, digest), (_, their_count, their_digest) = answers[0][-1], answers[1][-1]
    tracks = (
        f"the same {count} tracks" if digest == their_digest else f"{count} tracks that differ from its {their_count}"
    )
    print(f"{Path(model).stem:14}{ours:8.1f} ms against {theirs:6.1f}, ratio {ours / theirs:.3f}, {tracks}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("other")
    parser.add_argument("models", nargs="*", default=preset_names())
    parser.add_argument("--events", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    for model in options.models:
        with tempfile.TemporaryDirectory() as folder:
            for event in hitsieve.simulate(Path(model).stem, events=options.events, seed=2468):
                hitsieve.write(event.hits, Path(folder, f"event{event.event_id}-hits.parquet"))
            compare(options.other, model, folder, options.rounds)


if __name__ == "__main__":
    serve(*sys.argv[2:]) if sys.argv[1:2] == ["--serve"] else main()
