"""Where a pass's tables and a batch's buffers lie in device memory, and which steps work on them."""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any, NamedTuple, TypeVar

import numpy as np

from hitsieve.hough.cells import slice_of
from hitsieve.hough.cuda import runtime, sieve, vote
from hitsieve.hough.cuda.counting import COUNTED, FIRED, NEIGHBOURS, SEEDS, TRACKS, clear, tally_fields
from hitsieve.hough.cuda.records import WORD, Arena, Array, Record, strides_of
from hitsieve.hough.cuda.runtime import Buffer, threads_for
from hitsieve.hough.cuda.tables import filled_seeding
from hitsieve.hough.filter import Filter
from hitsieve.hough.follow import Track
from hitsieve.hough.grid import Grid
from hitsieve.hough.memory import LISTS, RECENT, SPENT
from hitsieve.hough.sieve import Candidates
from hitsieve.hough.stage import Stage

Result = TypeVar("Result")
_MAX_WORKERS = 1 << 15  # threads that fit at once: about as many as an H100 keeps running, with the registers they need
_WORKER_BYTES = 1 << 30  # for all of them


class Arenas(NamedTuple):
    upload: Arena
    zeroed: Arena
    work: Arena
    download: Arena


class Batch(NamedTuple):
    jobs: list[Record]
    vote_steps: list[tuple[Any, int]]  # each with the threads that it can use for one event
    fit_steps: list[tuple[Any, int]]


def laid_out(buffers: Sequence[Buffer], build: Callable[..., Result]) -> tuple[Result, list[Arena]]:
    """Call `build` with an arena in each buffer, and once more if any had to be enlarged."""
    while True:
        arenas = [buffer.arena() for buffer in buffers]
        result = build(*arenas)
        if all(arena.used <= arena.size for arena in arenas):
            return result, arenas
        for buffer, arena in zip(buffers, arenas, strict=True):
            if arena.used > arena.size:
                buffer.enlarge(arena.used + arena.used // 8)


def _row_type(stage: Stage) -> np.dtype:
    """A candidate's columns side by side, as a thread writes them, with what the replay needs of its seed."""
    columns = Candidates.empty(0, stage.fit)._asdict().items()
    fields = [(name, column.dtype, column.shape[1:]) for name, column in columns]
    return np.dtype([*fields, ("seed_hits", np.uint32, (2,)), ("grew", bool, ())], align=True)


def _in_words(array: np.ndarray) -> np.ndarray:
    words = np.zeros(array.size, np.int64)
    words.view(array.dtype)[:: WORD // array.itemsize] = array.ravel()
    return words


class Plan:
    """One pass, with its tables on the device."""

    def __init__(self, stage: Stage, stream: Any) -> None:
        cells, seeding = stage.cells, filled_seeding(stage)
        self.stage, self.row_type = stage, _row_type(stage)
        self.vote = vote.Symmetric(cells) if cells.turns > 1 else vote.Indexed(cells)
        self.kernels: dict[Any, Any] = {}  # by step, from the first batch on
        state, track = Filter.sized_for(stage.fit), Track.sized_for(stage.fit)
        common = {"kept": seeding.kept, "own": 0, "lowered": state.lowered, "raised": state.raised}
        parts: dict[str, Any] = {"state": state, "seeding": seeding, "track": track}
        self._rows = state.rows.shape
        self._own = {
            part: {name: array for name, array in value._asdict().items() if name not in (*common, "rows")}
            for part, value in parts.items()
        }
        fresh = np.concatenate([_in_words(array) for part in self._own.values() for array in part.values()])
        slice_of_row = slice_of(cells, np.arange(len(cells.shift))).astype(np.int32)

        def build(arena: Arena) -> dict[str, Any]:
            groups = {"common": arena.record(**common), "vote": arena.record(**self.vote.tables)}
            return arena.record(stage=stage, fresh=fresh, slice_of_row=slice_of_row, **groups).fields

        self._buffer = Buffer(mirrored=True)
        self._placed, (arena,) = laid_out([self._buffer], build)
        self._buffer.upload(arena.used, stream)
        runtime.wait_for(stream)
        self._buffer.host = None

    def _memory(self, arenas: Arenas, workers: int, neighbours: int, no_claims: dict[str, Array]) -> Record:
        """Return the CPU's Memory for each of many threads. Filter, seeding and track start as `fresh`."""
        upload, _, work, _ = arenas
        words = work.take_each(workers, np.int64, *self._placed["fresh"].shape)
        address, pitch, parts = words.address, words.strides[0], {}
        for part, arrays in self._own.items():
            fields = dict(self._placed["common"].fields)
            if part == "state":  # the bulk of it, and always written before it is read
                fields["rows"] = work.take_each(workers, np.float64, *self._rows)
            for name, array in arrays.items():
                fields[name] = Array(address, array.dtype, array.shape, strides_of(array.shape, pitch), WORD)
                address += array.size * pitch
            parts[part] = upload.record(**fields)
        return upload.record(
            **parts,
            **no_claims,
            found=work.take_each(workers, np.uint32, LISTS, neighbours),
            sizes=work.take_each(workers, np.int64, LISTS),
            tally=work.take_each(workers, np.int64, SPENT),
            row=work.take_each(workers, np.int64, 1),
            words=words,
            fresh=self._placed["fresh"],
        )

    def _claims(self, arenas: Arenas, hits: int) -> Record:
        """Return what the replay needs of a Memory, for each chunk."""
        chunks, zeroed = len(self.stage.cells.chunks) - 1, arenas.zeroed
        return arenas.upload.record(
            claimed=zeroed.take_each(chunks, bool, hits),
            followed=zeroed.take_each(chunks, np.int64, RECENT),
            tally=zeroed.take_each(chunks, np.int64, SPENT),
        )

    def _grown(self, arenas: Arenas, seeds: int) -> Record:
        size, columns = self.row_type.itemsize, {}
        words = arenas.work.take(np.int64, seeds, size // WORD)
        for name, (column, offset, *_) in (self.row_type.fields or {}).items():
            strides = size, *strides_of(column.shape, column.base.itemsize)
            columns[name] = Array(words.address + offset, column.base, (seeds, *column.shape), strides)
        return arenas.upload.record(**columns, words=words)

    def _job(self, arenas: Arenas, grid: Grid, room: np.ndarray, before: int, **memory: Any) -> Record:
        """Return one event's job, which clears the zeroed arena from `before` on."""
        upload, zeroed, work, download = arenas
        hits, rows, (fired, seeds) = len(grid.points), len(self.stage.cells.shift), room[[FIRED, SEEDS]].tolist()
        ledger = upload.record(
            needs=zeroed.take(np.int64, COUNTED),
            room=room,
            seeds=work.take(np.uint32, seeds, sieve.SEED_COLUMNS),
            seed_counts=upload.record(**tally_fields(zeroed, rows)),
        )
        return upload.record(
            **memory,
            stage=self._placed["stage"],
            slice_of_row=self._placed["slice_of_row"],
            grid=upload.record(**grid._replace(row=grid.row[:0])._asdict(), ledger=ledger),
            codes=work.take(np.int32, hits, 3),
            vote=upload.record(**self._placed["vote"].fields, **self.vote.buffers(zeroed, work)),
            fired_counts=upload.record(**tally_fields(zeroed, rows)),
            fired=upload.record(
                row=work.take(np.int32, fired), turn=work.take(np.int32, fired), voters=work.take(np.uint8, fired)
            ),
            grown=self._grown(arenas, seeds),
            claims=self._claims(arenas, hits),
            kept=work.take(np.int64, seeds),
            kept_score=work.take(np.float64, seeds),
            order=work.take(np.int64, seeds),
            taken=zeroed.take(bool, hits),
            needed=download.take(np.int64, COUNTED),
            accepted=download.take(np.int64, room[TRACKS], self.row_type.itemsize // WORD),
            zeroed=Array(zeroed.address + before, np.dtype(np.int64), ((zeroed.used - before) // WORD,)),
        )

    def batch(self, arenas: Arenas, grids: Sequence[Grid], rooms: Sequence[np.ndarray]) -> Batch:
        """Lay out the events. The upload starts with the addresses of their jobs."""
        hits, room = max(len(grid.points) for grid in grids), np.max(rooms, 0)
        size = WORD * (self._placed["fresh"].shape[0] + prod(self._rows)) + 4 * LISTS * room[NEIGHBOURS]
        workers = threads_for(min(min(_MAX_WORKERS, _WORKER_BYTES // size) // len(grids), room[FIRED]))
        addresses = arenas.upload.take(np.int64, len(grids))
        no_claims = {"claimed": arenas.zeroed.take(bool, hits), "followed": arenas.zeroed.take(np.int64, RECENT)}
        memory = self._memory(arenas, workers * len(grids), int(room[NEIGHBOURS]), no_claims)
        jobs = []
        for index, (grid, own_room) in enumerate(zip(grids, rooms, strict=True)):
            start = arenas.zeroed.used if index else 0  # the first job also clears `no_claims`
            jobs.append(self._job(arenas, grid, own_room, start, memory=memory, first_worker=index * workers))
        if arenas.upload.used <= arenas.upload.size:
            arenas.upload.on_host(addresses)[:] = [job.address for job in jobs]
        tiles = jobs[0].fields["fired_counts"].fields["tiles"].shape[0]
        fit_steps = [
            (sieve.prepare_workers, workers),
            (sieve.list_seeds, workers),
            (sieve.place_seeds, tiles),
            (sieve.grow_seeds, workers),
            (sieve.replay_claims, len(self.stage.cells.chunks) - 1),
            (sieve.rank, room[SEEDS]),
            (sieve.choose, 1),
            (sieve.deliver, room[TRACKS]),
        ]
        return Batch(jobs, [(clear, arenas.zeroed.used // WORD), *self.vote.steps(hits, tiles)], fit_steps)
