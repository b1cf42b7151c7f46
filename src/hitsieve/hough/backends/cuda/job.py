"""Where a pass's tables and a batch's buffers lie in device memory, and which steps work on them."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from hitsieve.hough.backends.cuda import finding, runtime, voting
from hitsieve.hough.backends.cuda.counting import COUNTED, FIRED, NEIGHBOURS, SEEDS, TRACKS, clear, tally_fields
from hitsieve.hough.backends.cuda.records import WORD, Arena, Array, Record, strides_of
from hitsieve.hough.backends.cuda.runtime import Buffer, threads_for
from hitsieve.hough.backends.cuda.tables import filled_tables
from hitsieve.hough.finding.workspace import LISTS, RECENT, Candidates, Workspace
from hitsieve.hough.hits.grid import Grid
from hitsieve.hough.model.array import slice_of
from hitsieve.hough.model.constants import PassConstants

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


def _row_type(constants: PassConstants) -> np.dtype:
    """A candidate's columns side by side, as a thread writes them, with what the replay needs of its seed."""
    columns = Candidates.empty(0, constants.track_model)._asdict().items()
    fields = [(name, column.dtype, column.shape[1:]) for name, column in columns]
    return np.dtype([*fields, ("seed_hits", np.uint32, (2,)), ("grew", bool, ())], align=True)


class Plan:
    """One pass, with its tables on the device."""

    def __init__(self, constants: PassConstants, stream: Any) -> None:
        cells, tables = constants.cells, filled_tables(constants)
        self.constants, self.row_type = constants, _row_type(constants)
        self.vote = voting.Symmetric(cells) if cells.phi_bins > 1 else voting.Indexed(cells)
        self.kernels: dict[Any, Any] = {}  # by step, from the first batch on
        self._like = like = Workspace.sized_for(constants.track_model, tables, 0)
        slice_of_row = slice_of(cells, np.arange(len(cells.shift))).astype(np.int32)

        def build(arena: Arena) -> dict[str, Any]:
            common = arena.record(kept=tables, own=0, lowered=like.state.lowered, raised=like.state.raised)
            vote = arena.record(**self.vote.tables)
            return arena.record(constants=constants, slice_of_row=slice_of_row, common=common, vote=vote).fields

        self._buffer = Buffer(mirrored=True)
        self._placed, (arena,) = laid_out([self._buffer], build)
        self._buffer.upload(arena.used, stream)
        runtime.wait_for(stream)
        self._buffer.host, self._like = None, like._replace(seed=like.seed._replace(kept=None))  # type: ignore[arg-type]

    def _workspace(self, arenas: Arenas, workers: int, neighbours: int, hits: int) -> Record:
        """Return a Workspace for each of many threads. Its small arrays lie in `words`, which start as zeros."""
        upload, zeroed, work, _ = arenas
        given = self._placed["common"].fields | {
            "rows": work.take_each(workers, np.float64, *self._like.state.rows.shape),
            "found": work.take_each(workers, np.uint32, LISTS, neighbours),
            "claimed": zeroed.take(bool, hits),
            "followed": 0,
        }
        first, pitch, words = work.address + work.used, workers * WORD, 0

        def placed(name: str, value: Any) -> Any:
            nonlocal words
            if name in given:
                return given[name]
            if isinstance(value, tuple):
                return upload.record(**{part: placed(part, each) for part, each in value._asdict().items()})  # type: ignore[attr-defined]
            address, words = first + words * pitch, words + value.size
            return Array(address, value.dtype, value.shape, strides_of(value.shape, pitch), WORD)

        fields = {name: placed(name, value) for name, value in self._like._asdict().items()}
        return upload.record(**fields, words=work.take_each(workers, np.int64, words))

    def _claims(self, arenas: Arenas, hits: int) -> Record:
        chunks, zeroed = len(self.constants.cells.chunks) - 1, arenas.zeroed
        return arenas.upload.record(
            claimed=zeroed.take_each(chunks, bool, hits), followed=zeroed.take_each(chunks, np.int64, RECENT)
        )

    def _grown(self, arenas: Arenas, seeds: int) -> Record:
        size, columns = self.row_type.itemsize, {}
        words = arenas.work.take(np.int64, seeds, size // WORD)
        for name, (column, offset, *_) in (self.row_type.fields or {}).items():
            strides = size, *strides_of(column.shape, column.base.itemsize)
            columns[name] = Array(words.address + offset, column.base, (seeds, *column.shape), strides)
        return arenas.upload.record(**columns, words=words)

    def _job(self, arenas: Arenas, grid: Grid, room: np.ndarray, before: int, **own: Any) -> Record:
        """Return one event's job, which clears the zeroed arena from `before` on."""
        upload, zeroed, work, download = arenas
        hits, rows, (fired, seeds) = len(grid.layer), len(self.constants.cells.shift), room[[FIRED, SEEDS]].tolist()
        ledger = upload.record(
            needs=zeroed.take(np.int64, COUNTED),
            room=room,
            seeds=work.take(np.uint32, seeds, finding.SEED_COLUMNS),
            seed_counts=upload.record(**tally_fields(zeroed, rows)),
        )
        return upload.record(
            **own,
            constants=self._placed["constants"],
            slice_of_row=self._placed["slice_of_row"],
            grid=upload.record(**grid._replace(row=grid.row[:0])._asdict()),
            ledger=ledger,
            vote=upload.record(**self._placed["vote"].fields, **self.vote.buffers(zeroed, work)),
            fired_counts=upload.record(**tally_fields(zeroed, rows)),
            fired=upload.record(
                row=work.take(np.int32, fired), phi_bin=work.take(np.int32, fired), voters=work.take(np.uint8, fired)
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
        hits, room = max(len(grid.layer) for grid in grids), np.max(rooms, 0)
        size = 2 * self._like.state.rows.nbytes + 4 * LISTS * room[NEIGHBOURS]
        workers = threads_for(min(min(_MAX_WORKERS, _WORKER_BYTES // size) // len(grids), room[FIRED]))
        addresses = arenas.upload.take(np.int64, len(grids))
        workspace = self._workspace(arenas, workers * len(grids), int(room[NEIGHBOURS]), hits)
        jobs = []
        for index, (grid, own_room) in enumerate(zip(grids, rooms, strict=True)):
            start = arenas.zeroed.used if index else 0  # the first job also clears the workspace's `claimed`
            jobs.append(self._job(arenas, grid, own_room, start, work=workspace, first_worker=index * workers))
        if arenas.upload.used <= arenas.upload.size:
            arenas.upload.on_host(addresses)[:] = [job.address for job in jobs]
        tiles = jobs[0].fields["fired_counts"].fields["tiles"].shape[0]
        fit_steps = [
            (finding.prepare_workers, workers),
            (finding.list_seeds, workers),
            (finding.place_seeds, tiles),
            (finding.grow_seeds, workers),
            (finding.replay_claims, len(self.constants.cells.chunks) - 1),
            (finding.rank, room[SEEDS]),
            (finding.resolve, 1),
            (finding.deliver, room[TRACKS]),
        ]
        return Batch(jobs, [(clear, arenas.zeroed.used // WORD), *self.vote.steps(hits, tiles)], fit_steps)
