"""Choosing among candidates that share hits: best score first.

A score is the odds for one track expected in the event. The tracks already accepted say how many to expect, so a
crowded event accepts weaker candidates than one that is all background.
"""

import numpy as np

from hitsieve.compiled.jit import jitted, kernel
from hitsieve.compiled.memory import fetch_item
from hitsieve.hough.finding.workspace import IN_A_CORE, Candidates
from hitsieve.hough.hits.local import LocalHits, block_size
from hitsieve.hough.model.layers import BEYOND

_LAYERS_PER_SHARED_HIT = 5  # close tracks do share hits, but a short track that does is seldom real
_IN_A_CORE_PER_SHARED_HIT = 3  # there the innermost hits cannot be told apart


@jitted(inline=False)
def choose(candidates: Candidates, order: np.ndarray, min_odds: float, taken: np.ndarray, chosen: np.ndarray) -> int:
    count = 0
    for candidate in order:
        layers, hits, shared = candidates.layer_count[candidate], candidates.hits[candidate], 0
        for hit in hits[:layers]:
            shared += taken[hit]
        in_a_core = candidates.contested[candidate] >= IN_A_CORE
        if shared * (_IN_A_CORE_PER_SHARED_HIT if in_a_core else _LAYERS_PER_SHARED_HIT) > layers:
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


@kernel(allocates=True)
def resolve(candidates: Candidates, counts: np.ndarray, min_odds: float, hits: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows of the candidates in all chunks, and of the accepted ones, both best first.

    Chunks have equal room. The accepted lose the overlap hits that a better one took.
    """
    room, count = len(candidates.score) // len(counts), 0
    listed, doubts, chosen = np.empty(counts.sum(), np.int64), np.empty(counts.sum()), np.empty(counts.sum(), np.int64)
    for chunk in range(len(counts)):
        for row in range(chunk * room, chunk * room + counts[chunk]):
            listed[count], doubts[count], count = row, -candidates.score[row], count + 1
            fetch_item(candidates.hits, row)
            fetch_item(candidates.layer_count, row)
            fetch_item(candidates.hit_count, row)
    listed = listed[np.argsort(doubts, kind="mergesort")]
    return listed, chosen[: choose(candidates, listed, min_odds, np.zeros(hits, np.bool_), chosen)]


@kernel
def withdraw(candidates: Candidates, accepted: np.ndarray, row_of_hit: np.ndarray, local: LocalHits) -> None:
    """Take the tracks' hits out of use."""
    size = np.uint32(block_size(local))
    for track in accepted:
        for hit in candidates.hits[track, : candidates.hit_count[track]]:
            row = row_of_hit[hit]
            if local.layer[row] >= 0:
                local.counts[row // size, local.layer[row]] -= 1
            local.layer[row] = BEYOND
