"""Running one pass on the CPU."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np

from hitsieve.compiled.structs import Pinned
from hitsieve.compiled.threads import SERIAL, ThreadPool
from hitsieve.hough.ambiguity import resolve
from hitsieve.hough.backends.base import PassResult
from hitsieve.hough.backends.cpu import chunks
from hitsieve.hough.backends.cpu.blocks import BlockResults, EventMemory, find_in_events
from hitsieve.hough.backends.cpu.chunks import FIRED, SPENT, VOTING, WORKING, ChunkResults, ThreadMemory
from hitsieve.hough.effort import TooDenseError
from hitsieve.hough.finding.seed_tables import Tables
from hitsieve.hough.finding.workspace import CANDIDATES, PAIRS, SEEDS, Candidates
from hitsieve.hough.hits.grid import Grid
from hitsieve.hough.hits.local import LocalHits
from hitsieve.hough.hits.sorting import room_for
from hitsieve.hough.model.array import Fired
from hitsieve.hough.model.constants import PassConstants
from hitsieve.hough.voting.image import room_for_image
from hitsieve.hough.voting.indexed import Index
from hitsieve.hough.voting.methods import Vote, VoteInput, fired_cells
from hitsieve.support.stopwatch import Stopwatch

_FIRST_ROOM, _LEAST_ROOM = 1024, 32  # candidates of one chunk
_COUNTED = {"fired_cells": FIRED, "pairs": PAIRS, "seeds": SEEDS, "candidates": CANDIDATES}


class WorkspacePool:
    """Lends each event working memory for its threads, and keeps that from event to event."""

    def __init__(self, make: Callable[[int], ThreadMemory]) -> None:
        self._make, self._idle = make, list[Pinned[ThreadMemory]]()

    @contextmanager
    def lent(self, threads: int, hits: int) -> Iterator[Pinned[ThreadMemory]]:
        try:
            memory = self._idle.pop()
        except IndexError:
            memory = Pinned([self._make(0)])
        if threads > len(memory.values) or hits > len(memory[0].work.claimed):
            memory = Pinned([self._make(hits + hits // 4) for _ in range(threads)])
        yield memory
        self._idle.append(memory)


class CpuPass:
    def __init__(self, constants: PassConstants, literal: bool) -> None:
        self._constants, self._pinned, self._room = constants, Pinned([constants]), _FIRST_ROOM
        self._vote = Vote(constants.cells, literal, constants.dead)
        tables = Tables.sized_for(constants)
        self._pool = WorkspacePool(partial(ThreadMemory.sized_for, constants, self._vote.layout, tables))

    def fired_cells(self, grid: Grid) -> Fired:
        return fired_cells(self._vote, grid)

    def _candidates(self, grid: Grid, vote_input: VoteInput, threads: ThreadPool, allowed: int) -> ChunkResults:
        """If the candidates do not fit, their count says how much room a second run needs."""
        hits, count = len(grid.layer), len(self._constants.cells.chunks) - 1
        room = min(self._room, hits + _LEAST_ROOM)
        while True:
            candidates = Candidates.empty(count * room, self._constants.track_model)
            results = ChunkResults(candidates, np.zeros((count, chunks.COUNT_WORDS), np.int64), allowed)
            with self._pool.lent(threads.size, hits) as memory:
                chunks.find_candidates(threads, self._pinned, grid, vote_input, memory, results)
            if results.counts[:, SPENT].sum() > allowed:
                raise TooDenseError
            if (needed := int(results.counts[:, CANDIDATES].max())) < room:
                return results
            room = self._room = max(2 * needed, self._room)

    def in_events(
        self, local: LocalHits, offsets: np.ndarray, allowed: int
    ) -> tuple[BlockResults, int, dict[str, np.ndarray]] | None:
        """Find the tracks of many events, and count them and the work. Return None if an event is unfit."""
        constants, most, index = self._constants, int(np.diff(offsets).max()), self._vote.index or Index.empty()
        image = np.zeros(0, np.uint8) if self._vote.index else room_for_image(self._vote.layout)
        cells, track_model, count = len(index.blank), constants.track_model, len(constants.cells.chunks) - 1
        room, words, fired = count * (most + _LEAST_ROOM), np.zeros(cells // 8 + 1, np.int64), Fired.empty(cells + 1)
        fired.phi_bin[:], words.view(np.uint8)[:cells] = 0, index.blank
        memory = EventMemory(
            *room_for(constants.layers, local._replace(counts=local.counts[:1]), most, most, 1),
            counts=local.counts[:1].copy(),
            voters=words.view(np.uint8),
            words=words,
            blank=words.copy(),
            vote=VoteInput(self._vote.layout, image, fired, 0),
            results=ChunkResults(
                Candidates.empty(room, track_model), np.zeros((count, chunks.COUNT_WORDS), np.int64), allowed
            ),
            order=np.empty(room, np.int64),
            chosen=np.empty(room, np.int64),
            taken=np.empty(most, bool),
        )
        events, tracks = len(offsets) - 1, Candidates.empty(len(local.layer) // 2 + room, track_model)
        out = BlockResults(tracks, np.zeros(events, np.int64), np.zeros((events, chunks.COUNT_WORDS), np.int64))
        with self._pool.lent(1, most) as memories:
            total = find_in_events(SERIAL, self._pinned, index, (local, offsets), memory, memories, out)
        counts = {name: out.counts[:, what] for name, what in (_COUNTED | {"effort": SPENT}).items()}
        return None if total < 0 else (out, total, counts)

    def __call__(self, grid: Grid, threads: ThreadPool, watch: Stopwatch, allowed: int) -> PassResult:
        vote_input = self._vote.prepare(grid, threads, allowed)
        watch.lap("vote")
        candidates, counts, _ = self._candidates(grid, vote_input, threads, allowed - vote_input.effort)
        totals = counts.sum(0).tolist()
        voting = totals[VOTING] / max(totals[WORKING], 1)
        watch.lap_shared({"vote": voting, "fit": 1 - voting})
        min_odds = self._constants.cuts.min_odds
        listed, accepted = resolve(candidates, counts[:, CANDIDATES].copy(), min_odds, len(grid.layer))
        named = {name: totals[what] for name, what in _COUNTED.items()}
        return PassResult(candidates, listed, accepted, named | {"effort": totals[SPENT] + vote_input.effort})
