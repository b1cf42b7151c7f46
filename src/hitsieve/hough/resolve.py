"""Choosing among candidates that share hits: best score first.

A score is the odds for one track expected in the event. The tracks already accepted say how many to expect, so a
crowded event accepts weaker candidates than one that is all background.
"""

import numpy as np

from hitsieve.hough.calling import entry
from hitsieve.hough.grid import Grid
from hitsieve.hough.measuring import BEYOND, Measured
from hitsieve.hough.sieve import Candidates

_LAYERS_PER_SHARED_HIT = 5  # close tracks do share hits, but a short track that does is seldom real


@entry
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


def resolve(candidates: Candidates, min_odds: float, hit_count: int) -> Candidates:
    """Return the accepted candidates, best first, without the overlap hits that a better one took."""
    chosen = np.empty(len(candidates.score), np.int64)
    count = _choose(
        candidates, np.argsort(-candidates.score, kind="stable"), min_odds, np.zeros(hit_count, bool), chosen
    )
    return Candidates(*(column.take(chosen[:count], 0) for column in candidates))


@entry
def _withdraw(accepted: Candidates, row_of_hit: np.ndarray, measured: Measured, rows: np.ndarray) -> None:
    count = 0
    for track in range(len(accepted.hit_count)):
        for hit in accepted.hits[track, : accepted.hit_count[track]]:
            row = rows[count] = row_of_hit[hit]
            if measured.layer[row] >= 0:
                measured.counts[measured.layer[row]] -= 1
            measured.layer[row], count = BEYOND, count + 1


def withdraw(accepted: Candidates, grid: Grid, measured: Measured) -> np.ndarray:
    """Take the tracks' hits out of use. Return their rows in the event, track after track."""
    rows = np.empty(accepted.hit_count.sum(), np.int64)
    _withdraw(accepted, grid.row, measured, rows)
    return rows
