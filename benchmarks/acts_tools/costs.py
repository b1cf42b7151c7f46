"""What the `hitsieve` command costs, measured from outside its process."""

import json
import os
import statistics
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from time import perf_counter
from typing import Any, NamedTuple

_ONE_THREAD = dict.fromkeys(["OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"], "1")
_SPLIT_HITS = 3_000_000  # a round
_BYTES_PER_MAXRSS = 1 if sys.platform == "darwin" else 1024


class Cost(NamedTuple):
    cpu: float  # seconds, user and system, of all threads
    wall: float
    peak_bytes: int
    printed: str = ""


def run(*arguments: object, **environment: str) -> Cost:
    return run_python("-m", "hitsieve", *arguments, **environment)


def run_python(*arguments: object, **environment: str) -> Cost:
    """The caller must stay small, because a child's peak memory starts at its parent's."""
    with TemporaryFile("w+") as printed:
        start, line = perf_counter(), [sys.executable, *map(str, arguments)]
        process = subprocess.Popen(line, stdout=printed, env=os.environ | _ONE_THREAD | environment)
        _, status, usage = os.wait4(process.pid, 0)
        wall, process.returncode = perf_counter() - start, os.waitstatus_to_exitcode(status)
        if process.returncode:
            sys.exit(f"python {' '.join(line[1:])} failed with status {process.returncode}")
        printed.seek(0)
        return Cost(usage.ru_utime + usage.ru_stime, wall, usage.ru_maxrss * _BYTES_PER_MAXRSS, printed.read())


def evaluate(tracks: Path, events: Path) -> dict[str, Any]:
    return json.loads(run("evaluate", tracks, events, "--json").printed)


def one_more_event(events: Path, model: Path, threads: int, copies: int) -> Cost:
    """Return the difference between finding many events and few, per further event.

    The many are the few and `copies` more of each, linked under new ids. Every one is read, found and written.
    """
    files = sorted(events.glob("*-hits.parquet"))
    with TemporaryDirectory() as scratch:
        links = [Path(scratch, f"event{number}-hits.parquet") for number in range(len(files) * (copies + 1))]
        for number, link in enumerate(links):
            link.symlink_to(files[number % len(files)].resolve())

        def find(inputs: list[Path]) -> Cost:
            with TemporaryDirectory() as output:
                return run("find", *inputs, "--model", model, "--threads", threads, "-o", f"{output}/tracks.parquet")

        few, many = find(links[: len(files)]), find(links)
    further = len(files) * copies
    return Cost((many.cpu - few.cpu) / further, (many.wall - few.wall) / further, many.peak_bytes)


def split_event_speedup(events: Path, model: Path, rounds: int) -> tuple[float, float]:
    """Return how much sooner two threads finish one event in memory than one thread does: the median of many tries.

    Also return the machine's limit on that, which is the gain when each thread has a whole event to itself.
    """

    import hitsieve
    from hitsieve.hough.finder import HoughFinder
    from hitsieve.presets import load_model

    finder, hits = HoughFinder(load_model(model)), next(hitsieve.read(events, truth=False)).hits

    def seconds(work: Callable[[], object]) -> float:
        start = perf_counter()
        work()
        return perf_counter() - start

    with ThreadPoolExecutor(2) as pool:
        ways = lambda: finder(hits), lambda: finder(hits, 2), lambda: list(pool.map(finder, [hits, hits]))
        tries = [[seconds(way) for way in ways] for _ in range(max(rounds * _SPLIT_HITS // len(hits), 3))]
    split, apart = (statistics.median(times[0] / times[way] for times in tries) for way in (1, 2))
    return split, 2 * apart
