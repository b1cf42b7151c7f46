"""Where a pass's tables and an event's arrays lie in device memory, and which steps work on them."""

from typing import Any

import numpy as np

from hitsieve.hough.backends.cuda import growing, runtime, seeding, sorting, voting
from hitsieve.hough.backends.cuda.counting import (
    CANDIDATES,
    COUNTED,
    FIRED,
    HITS,
    LIMITED,
    NEIGHBOURS,
    PAIRS,
    SEEDS,
    summing,
    tally_for,
    word_of,
)
from hitsieve.hough.backends.cuda.job import Arenas, Layout, Step
from hitsieve.hough.backends.cuda.records import WORD, Arena, Array, Record
from hitsieve.hough.backends.cuda.tables import filled_tables
from hitsieve.hough.finding.growing import MAX_THIRDS
from hitsieve.hough.finding.workspace import LISTS, RECENT, Candidates, Workspace
from hitsieve.hough.model.array import Fired
from hitsieve.hough.model.constants import PassConstants

_SCANNING_THREADS, _GROWING_TEAMS = 1 << 15, 1 << 12  # about twice what an H100 runs at once
_FOR_GROWING = "state", "track"  # the parts of a Workspace that a thread that only tests seeds does without


def _candidates(arena: Arena, like: Candidates, room: int) -> Record:
    """The columns with one word to a candidate are also the rows of `numbers`."""
    columns = like._asdict()
    numbers = arena.take(np.int64, len(names := [name for name in columns if columns[name].ndim == 1]), room)
    record = {name: numbers.row(index)._replace(dtype=columns[name].dtype) for index, name in enumerate(names)}
    record |= {name: arena.take(each.dtype, room, *each.shape[1:]) for name, each in columns.items() if each.ndim > 1}
    return record | {"numbers": numbers}


class Plan:
    """The program of one pass, with its tables on the device."""

    def __init__(self, constants: PassConstants) -> None:
        self.constants, cells, tables = constants, constants.cells, filled_tables(constants)
        self._vote = (voting.Symmetric if cells.phi_bins > 1 else voting.Indexed)(cells, constants.dead)
        like = Workspace.sized_for(constants.track_model, tables, 0)
        common = {"kept": tables, "lowered": like.state.lowered, "raised": like.state.raised}
        parts = {"constants": constants, "common": common, "vote": self._vote.tables}
        parts |= {"slices": np.array([len(cells.sector)]), "guesses": np.array(growing.GUESSES)}
        (needed := Arena()).put(parts)
        self._memory, image = runtime.device().allocate(needed.used), np.empty(needed.used, np.uint8)
        self._placed = Arena(self._memory.address, needed.used, image).put(parts)
        runtime.device().write(self._memory, image)
        self._like = like._replace(seed=like.seed._replace(kept=None))  # type: ignore[arg-type]

    def _workspace(self, arenas: Arenas, room: np.ndarray) -> tuple[Record, int, int]:
        """Also return a worker's bytes for testing seeds, and for growing them too. None needs to start as zeros."""
        own = Arena(own=True)
        given = self._placed["common"] | dict.fromkeys(("own", "gains", "followed"), 0)
        given |= {
            "found": own.take(np.uint32, LISTS, room[NEIGHBOURS]),
            "claimed": arenas.zeroed.take(bool, room[HITS]),
        }

        def placed(name: str, value: Any) -> Any:
            if name in given:
                return given[name]
            if isinstance(value, tuple):
                return {part: placed(part, each) for part, each in value._asdict().items()}  # type: ignore[attr-defined]
            return own.take(value.dtype, *value.shape)

        parts = self._like._asdict()
        record = {name: placed(name, value) for name, value in parts.items() if name not in _FOR_GROWING}
        testing = own.used
        return record | {name: placed(name, parts[name]) for name in _FOR_GROWING}, testing, own.used

    def lay_out_vote(self, arenas: Arenas, room: np.ndarray, into: Arena) -> Layout:
        """Sort and vote, and list the fired cells `into` an arena."""
        (upload, _, zeroed, work), constants, cells = arenas, self.constants, room[FIRED]
        record, steps = sorting.lay_out(arenas, constants.layers, constants.cluster_sizes.sigma.size > 0, room[HITS])
        vote, own_steps = self._vote.lay_out(arenas, room[HITS])
        record |= {
            "constants": self._placed["constants"],
            "ledger": {"needs": zeroed.take(np.int64, COUNTED), "room": upload.take(np.int64, LIMITED)},
            "unplaced": work.take(np.int32, cells, voting.CELL_COLUMNS),
            "fired_counts": tally_for(zeroed, len(constants.cells.sector), self._placed["slices"]),
            "fired": {name: into.take(like.dtype, cells) for name, like in Fired.empty(0)._asdict().items()},
            "slice_of_fired": work.take(np.int32, cells),
        }
        placing = summing(record, "fired_counts", "vote"), Step(voting.place_fired, cells, stage="vote")
        steps += [*(step._replace(stage="vote", varying=True) for step in own_steps), *placing]
        return Layout(record | {"vote": self._placed["vote"] | vote}, steps, record["ledger"]["needs"])

    def lay_out(self, arenas: Arenas, room: np.ndarray, voting_only: bool = False) -> Layout:
        (_, pinned, zeroed, work), chunks = arenas, len(self.constants.cells.chunks) - 1
        record, steps, needs = self.lay_out_vote(arenas, room, pinned if voting_only else work)
        (workspace, testing_bytes, growing_bytes), (pairs, seeds) = self._workspace(arenas, room), room[[PAIRS, SEEDS]]
        own, like = Arena(own=True), Candidates.empty(0, self.constants.track_model)
        claims = {"followed": own.take(np.int64, RECENT), "claimed": own.take(bool, room[HITS])}
        lists = {name: work.take(np.uint32, seeds) for name in ("pair", "wanted", "kept")}
        lists["effort"] = work.take(np.int64, seeds)
        record |= {
            "work": workspace,
            "pairs": work.take(np.uint32, pairs, seeding.PAIR_COLUMNS),
            "pair_counts": tally_for(zeroed, room[FIRED], word_of(needs, FIRED)),
            "seed_counts": tally_for(zeroed, pairs, word_of(needs, PAIRS)),
            "seeds": lists | {"hits": work.take(np.uint32, seeds, 2), "outcome": zeroed.take(np.uint8, seeds)},
            "starts": {
                "of_pair": work.take(np.uint32, pairs),
                "parameters": work.take(np.float64, seeds, len(self.constants.track_model.splits)),
                "effort": work.take(np.int64, seeds),
                "thirds": work.take(np.uint32, seeds, MAX_THIRDS + 1),
            },
            "grown": _candidates(work, like, seeds),
            "claims": claims | {"words": Array(0, np.dtype(np.int64), (own.used // WORD,), own=True)},
            "chunks": zeroed.take(np.int64, chunks, growing.CHUNK_COLUMNS),
            "guesses": self._placed["guesses"],
            "delivered": _candidates(pinned, like, room[CANDIDATES]),
        }
        record["vote"] = record.pop("vote")  # last, so that both kinds of array share the other kernels
        replaying = Step(growing.replay_chunks, chunks, team=True, own_bytes=own.used)
        grow = Step(growing.grow_seeds, min(seeds, _GROWING_TEAMS), team=True, own_bytes=growing_bytes, registers=128)
        finding = [
            Step(seeding.list_pairs, min(room[FIRED], _SCANNING_THREADS), own_bytes=testing_bytes, registers=128),
            summing(record, "pair_counts", "fit"),
            Step(seeding.test_pairs, min(pairs, _SCANNING_THREADS), own_bytes=testing_bytes, registers=128),
            summing(record, "seed_counts", "fit"),
            Step(seeding.list_seeds, pairs),
            *[replaying, grow] * len(growing.GUESSES),
            replaying,
            Step(growing.deliver, room[CANDIDATES] * like.hits.shape[1] // 2),
        ]
        return Layout(record, steps if voting_only else steps + finding, needs)
