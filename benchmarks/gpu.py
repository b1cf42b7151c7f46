"""Check the GPU path against the reference and the CPU, and time it beside the CPU. It takes a few minutes.

python benchmarks/gpu.py [--detector trackml] [--model MODEL] [--pileup 200 | --hits EVENTS] [--threads 1 12]

A time runs from hits in host memory to tracks in host memory, so it includes both transfers and the final fit. The exit
status is 1 if a check fails.
"""

import argparse
import sys
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from itertools import cycle, islice
from time import perf_counter

import numpy as np

import hitsieve
from hitsieve.data import Found, Hits, Tracks
from hitsieve.hough.backends.cuda import require_gpu
from hitsieve.hough.finder import HoughFinder
from hitsieve.hough.hits.placing import Placer
from hitsieve.hough.hits.sorting import build_grid
from hitsieve.hough.model import Model
from hitsieve.hough.model.array import quantise
from hitsieve.hough.model.dead_regions import stand_ins
from hitsieve.hough.voting import reference
from hitsieve.hough.voting.methods import Vote, fired_cells
from hitsieve.presets import load_model
from hitsieve.support.errors import InputError
from hitsieve.support.stopwatch import Stopwatch
from hitsieve.support.threads import usable_cores

TARGET_MS = 1.0  # on an H100, for the default detector and pile-up
REFERENCE_CELLS = 500_000  # in all passes together: the reference compares each with every hit
MAX_DIFFERING = 0.002  # of the tracks, which ties in rounding may change
MAX_SHIFT = 0.05  # standard deviations, by which rounding may move the parameters of all the other tracks


def same_cells(model: Model, hits: Hits) -> bool:
    """Compare the whole array with the CPU's vote, and randomly drawn slices with the reference."""
    from hitsieve.hough.backends.cuda.backend import passes_for

    grid = build_grid(model.layers, Placer(model)(hits)[1])
    verdicts = []
    for each, device in zip(model.passes, passes_for(model), strict=True):
        cells, fired = each.cells, device.fired_cells(grid)
        as_cpu = all(map(np.array_equal, fired, fired_cells(Vote(cells, dead=model.dead), grid)))
        slices = np.random.default_rng(0).permutation(len(cells.sector))
        sizes = (np.diff(cells.first_row)[slices] * cells.phi_bins).cumsum()
        slices = slices[: np.searchsorted(sizes, REFERENCE_CELLS / len(model.passes)) + 1]
        dead, as_reference, compared = stand_ins(model.dead, cells), True, 0
        layers = np.concatenate([dead.layer, grid.layer])
        codes = quantise(cells, np.concatenate([dead.points, grid.points]), layers)
        for slice_ in slices:
            own = slice(*np.searchsorted(fired.row, cells.first_row[slice_ : slice_ + 2]))
            expected = reference.vote(cells, codes, layers, slice_, slice_ + 1)
            as_reference &= all(np.array_equal(a[own], b) for a, b in zip(fired, expected, strict=True))
            compared += len(expected.row)
        print(f"{each.name}: {len(fired.row):,} cells fire. Same as the CPU: {as_cpu}")
        print(f"  {compared:,} in {len(slices):,} of {len(sizes):,} slices. Same as the reference: {as_reference}")
        verdicts += [as_cpu, as_reference]
    return all(verdicts)


def same_tracks(found: Tracks, expected: Tracks) -> bool:
    ours, theirs = (
        {(tracks.event_id[row], *sorted(tracks.hits_of(row))): row for row in range(len(tracks))}
        for tracks in (found, expected)
    )
    common = ours.keys() & theirs.keys()
    found = found.take(np.array([ours[key] for key in common], int))
    expected = expected.take(np.array([theirs[key] for key in common], int))
    names = [name for name in expected.columns if f"{name}_err" in expected.columns]
    moved = np.any([abs(found[name] - expected[name]) > MAX_SHIFT * expected[f"{name}_err"] for name in names], 0)
    total = max(len(ours), len(theirs))
    print(f"tracks: {len(ours):,} on the GPU, {len(theirs):,} on the CPU, {len(common):,} with the same hits")
    print(f"  of those, {moved.sum():,} differ by over {MAX_SHIFT} standard deviations in some parameter")
    return total > 0 and total - len(common) + moved.sum() <= MAX_DIFFERING * total


def candidates_only(finder: HoughFinder, hits: Hits) -> Stopwatch:
    own, watch = finder.for_event(hits), Stopwatch()
    list(own.run(own.placer(hits)[1], watch))
    return watch


def timed(
    finder: Callable[[Hits], Found | Stopwatch], events: list[Hits], threads: int, calls: int
) -> tuple[float, Counter]:
    """Return the ms of wall time for each event, and the mean ms that an event's thread spends in each stage."""
    stages: Counter = Counter()
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(finder, islice(cycle(events), min(2 * threads, calls))))  # the buffers grow to their size
        start = perf_counter()
        for found in pool.map(finder, islice(cycle(events), calls)):
            stages.update({name: 1000 * seconds / calls for name, seconds in found.stages.items()})
        return 1000 * (perf_counter() - start) / calls, stages


def on_device(finder: HoughFinder, events: list[Hits], calls: int) -> tuple[Counter, float]:
    """Run the graphs of measuring and of the first pass again and again, with no work on the host in between.

    Return the ms of each step for an event alone on the device, and the ms an event when all streams are busy.
    """
    from hitsieve.hough.backends.cuda.job import STREAMS, lent_stream

    with ExitStack() as held, ThreadPoolExecutor(STREAMS) as pool:
        jobs, kept, steps, busy = [], [], Counter(), 0.0
        for hits in islice(cycle(events), min(STREAMS, calls)):
            own = finder.for_event(hits)
            for _ in range(2):  # a stream forgets its jobs when its memory grows
                kept.append(own.placer(hits)[1])
                next(own.run(kept[-1], Stopwatch()))
            stream = held.enter_context(lent_stream())  # the one that has just run both
            jobs.append([stream.jobs[program] for program in (own.passes[0].plan, own._preparation[0])])
        for alike in zip(*jobs, strict=True):  # measuring comes last, as it overwrites what a pass reads
            repeats, start = calls // len(alike), perf_counter()
            list(pool.map(lambda job, repeats=repeats: [job.run() for _ in range(repeats)], alike))
            busy += 1000 * (perf_counter() - start) / (repeats * len(alike))
            for job in alike:
                job.run()
                for step, time in job.times():
                    steps[step.function.__name__] += time / 1e6 / len(alike)
        return steps, busy


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--detector", default="trackml")
    parser.add_argument("--model", help="a file or a preset; by default the detector's preset")
    parser.add_argument("--pileup", type=float, default=200)
    parser.add_argument("--hits", help="events to read, in the place of simulated ones")
    parser.add_argument("--events", type=int, default=16, help="different ones")
    parser.add_argument("--calls", type=int, default=512, help="for each timing; a single thread makes an eighth")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 8, 12, 16], help="that feed the GPU")
    options = parser.parse_args()
    require_gpu()
    from hitsieve.hough.backends.cuda.runtime import device

    model = load_model(options.model or options.detector)
    if options.hits:
        source = hitsieve.read(options.hits, truth=False)
    else:
        source = hitsieve.simulate(options.detector, events=options.events, pileup=options.pileup, seed=77)
    events = [event.hits for event in islice(source, options.events)]
    cpu, gpu = HoughFinder(model), HoughFinder(model, "cuda")
    print(f"{device().name}, {usable_cores()} cores; {model}; {np.mean([len(hits) for hits in events]):,.0f} hits")
    start = perf_counter()
    gpu(events[0])
    print(f"the first event, with compiling: {perf_counter() - start:.0f} s")

    cells_agree = same_cells(model, events[-1])
    batched = hitsieve.find(events, model, backend="cuda", threads=len(events))
    passed = same_tracks(batched, hitsieve.find(events, model)) and cells_agree
    print("CHECKS PASSED" if passed else "CHECKS FAILED")

    print(f"{'backend':8}{'threads':>8}{'ms an event':>13}{'speed-up':>10}  ms in a thread, waiting included")
    one_core = 0.0
    for finder, threads in [(cpu, 1), (cpu, usable_cores()), *((gpu, threads) for threads in options.threads)]:
        milliseconds, stages = timed(finder, events, threads, options.calls if threads > 1 else options.calls // 8 + 1)
        one_core, spent = one_core or milliseconds, ", ".join(f"{name} {ms:.1f}" for name, ms in stages.items())
        print(f"{finder.backend:8}{threads:8}{milliseconds:13.2f}{one_core / milliseconds:10.1f}  {spent}")
    hurried, _ = timed(partial(candidates_only, gpu), events, max(options.threads), options.calls)
    print(f"Without the final fit, on {max(options.threads)} threads: {hurried:.2f} ms an event")
    steps, busy = on_device(gpu, events, options.calls)
    print(f"The device's ms for measuring and the first pass: {busy:.2f} when busy, {steps.total():.2f} for one event:")
    print("  " + ", ".join(f"{name} {milliseconds:.3f}" for name, milliseconds in steps.items()))
    print(f"The target on an H100, at pile-up 200, is {TARGET_MS:g} ms an event.")
    return int(not passed)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except InputError as error:
        sys.exit(str(error))
