"""Choosing as much of an array and its events as Amaranth's simulator, which runs every cell in Python, can follow.

Cells do not affect each other, and a fired cell is not affected by hits that it does not take. So the reference's
result holds for any choice of cells, and for any choice of hits that has all of those in its fired cells.
"""

from collections.abc import Sequence

import numpy as np

from hitsieve.circuit.vectors import Vote

MOST_CELLS = 32
MOST_HITS = 2000  # in fired cells, and as many others
_NEIGHBOURS = 4  # cells that are chosen together, so that they compete for their block's output


def _thinned(vote: Vote, positions: Sequence[int], step: int) -> Vote:
    """Return the vote of these cells, on the hits of those that fire and on one in `step` of the rest."""
    own = np.isin(vote.positions, positions)
    kept = np.union1d(vote.members[own], np.arange(0, len(vote.tags), step))
    hits = vote.tags[kept], vote.layers[kept], vote.codes[kept]
    return Vote(vote.event_id, *hits, vote.positions[own], np.searchsorted(kept, vote.members[own]))


def choose(cells: int, votes: list[Vote]) -> tuple[list[int], list[Vote]]:
    """Return all, if it is little. Otherwise return cells spread over the fired ones, and events that fire them."""
    fired = np.unique(np.concatenate([vote.positions for vote in votes]))
    for count in (MOST_CELLS, MOST_CELLS // 2, _NEIGHBOURS):
        positions = np.arange(min(cells, count))
        if cells > count and len(fired):
            groups = fired[np.linspace(0, len(fired) - 1, count // _NEIGHBOURS).astype(int)] // _NEIGHBOURS
            positions = np.flatnonzero(np.isin(np.arange(cells) // _NEIGHBOURS, groups))
        beats = np.array([np.isin(vote.positions, positions).sum() + 1 for vote in votes])
        order = np.argsort(beats == 1, kind="stable")
        if fitting := np.count_nonzero(np.cumsum(beats[order]) <= MOST_HITS):
            break
    events = [votes[event] for event in sorted(order[: max(fitting, 1)])]
    step = sum(len(vote.tags) for vote in events) // MOST_HITS + 1
    return positions.tolist(), [_thinned(vote, positions.tolist(), step) for vote in events]
