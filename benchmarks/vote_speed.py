"""The symmetric vote against the machine's limit, on a pile-up 200 event of the TrackML detector.

The limit is a loop that does only what no vote of this kind can avoid: for each voter of 512 cells, one aligned load
from the first-level cache and the three operations that count up to one miss.
"""

import argparse
from time import thread_time

import numba
import numpy as np

import hitsieve
from hitsieve.compiled.simd import LANES, load, spread, store
from hitsieve.hough.hits.placing import Placer
from hitsieve.hough.hits.sorting import build_grid
from hitsieve.hough.model.array import MAX_VOTERS, PHI_BIN_STEP, cell_count
from hitsieve.hough.voting.methods import Vote, fired_cells
from hitsieve.presets import load_model


@numba.njit
def fold_only(words: np.ndarray, blocks: int) -> None:
    for block in range(blocks):
        none = one = spread(-1)
        for voter in range(MAX_VOTERS):
            bits = load(words, (block % 32 * MAX_VOTERS + voter) * LANES)
            none, one = none & bits, none | (one & bits)
        store(words, len(words) - LANES, one)


def fastest(work) -> float:
    times = []
    for _ in range(6):
        began = thread_time()
        work()
        times.append(thread_time() - began)
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="trackml")
    model = load_model(parser.parse_args().model)
    cells, hits = model.passes[0].cells, hitsieve.simulate("trackml", events=1, pileup=200)[0].hits
    grid = build_grid(model.layers, Placer(model)(hits)[1])
    vote, words = Vote(cells), np.ones(33 * MAX_VOTERS * LANES, np.uint64)
    ours = fastest(lambda: fired_cells(vote, grid))
    limit = fastest(lambda: fold_only(words, cell_count(cells) // PHI_BIN_STEP))
    print(
        f"{cell_count(cells):,} cells: {1e3 * ours:.1f} ms, {ours / limit:.0f} times the limit of {1e3 * limit:.2f} ms"
    )


if __name__ == "__main__":
    main()
