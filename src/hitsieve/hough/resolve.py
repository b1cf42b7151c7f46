"""Choosing among candidates that share hits: best score first.

A score is the odds for one track expected in the event. The tracks already accepted say how many to expect, so a
crowded event accepts weaker candidates than one that is all background.
"""

import numpy as np

from hitsieve.hough.calling import called, entry
from hitsieve.hough.cells import bin_of
from hitsieve.hough.fetching import fetch_item
from hitsieve.hough.measuring import BEYOND, Measured, piece_size
from hitsieve.hough.memory import CANDIDATES
from hitsieve.hough.sieve import Candidates
from hitsieve.support.jit import kernel

_LAYERS_PER_SHARED_HIT = 5  # close tracks do share hits, but a short track that does is seldom real


@called
def _choose(candidates: Candidates, order: np.ndarray, min_odds: float, taken: np.ndarray, chosen: np.ndarray) -> int:
    count = 0
    for candidate in order:
        layers, hits, shared = candidates.layer_count[candidate], candidates.hits[candidate], 0
        for hit in hits[:layers]:
            shared += taken[hit]
        if shared * _LAYERS_PER_SHARED_HIT > layers:
            continue
        score = candidates.score[candidate]
        if score - shared * (abs(score) / layers + 4) + np.log(count + 1) < min_odds:
            continue
        kept = layers
        for hit in hits[layers : candidates.hit_count[candidate]]:
            hits[kept] = hit
            kept += not taken[hit]
        candidates.hit_count[candidate] = kept
        for hit in hits[:kept]:
            taken[hit] = True
        chosen[count] = candidate
        count += 1
    return count


@kernel
def _stable_order(values: np.ndarray) -> np.ndarray:
    """Dealing the values into buckets first leaves the merge sort few branches to guess wrong."""
    dealt, start = np.empty(len(values), np.int64), np.zeros(len(values) + 2, np.int64)
    low, high = (values.min(), values.max()) if len(values) else (0.0, 0.0)
    scale = len(values) / (high - low + 1)
    for value in values:
        start[bin_of(value, low, scale, len(values)) + 2] += 1
    start = start.cumsum()
    for index, value in enumerate(values):
        bucket = bin_of(value, low, scale, len(values)) + 1
        dealt[start[bucket]] = index
        start[bucket] += 1
    return dealt[np.argsort(values[dealt], kind="mergesort")]


@kernel
def resolve(candidates: Candidates, tallies: np.ndarray, min_odds: float, hits: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows of the candidates in all chunks' shares, and of the accepted ones, both best first.

    Those lose the overlap hits that a better one took.
    """
    room, counts, count = len(candidates.score) // len(tallies), tallies[:, CANDIDATES], 0
    listed, doubts, chosen = np.empty(counts.sum(), np.int64), np.empty(counts.sum()), np.empty(counts.sum(), np.int64)
    for chunk in range(len(tallies)):
        for row in range(chunk * room, chunk * room + counts[chunk]):
            listed[count], doubts[count], count = row, -candidates.score[row], count + 1
            fetch_item(candidates.hits, row)
            fetch_item(candidates.layer_count, row)
            fetch_item(candidates.hit_count, row)
    listed = listed[_stable_order(doubts)]
    return listed, chosen[: _choose(candidates, listed, min_odds, np.zeros(hits, np.bool_), chosen)]


@entry
def withdraw(candidates: Candidates, accepted: np.ndarray, row_of_hit: np.ndarray, measured: Measured) -> None:
    """Take the tracks' hits out of use."""
    for track in accepted:
        for hit in candidates.hits[track, : candidates.hit_count[track]]:
            row = row_of_hit[hit]
            if measured.layer[row] >= 0:
                measured.counts[row // piece_size(measured), measured.layer[row]] -= 1
            measured.layer[row] = BEYOND
