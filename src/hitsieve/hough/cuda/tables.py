"""All of a pass's seed tables. The CPU fills each when it is first used; on the device, threads would race for it."""

from hitsieve.hough.calling import by_address, entry
from hitsieve.hough.filter import Filter
from hitsieve.hough.seed_tables import Seeding, Tables, table_for
from hitsieve.hough.stage import Stage


@entry
def _fill(whole_stage: Stage, whole_state: Filter, whole_seeding: Seeding) -> None:
    stage, state, seeding = by_address(whole_stage), by_address(whole_state), by_address(whole_seeding)
    cells = stage.cells
    for slice_ in range(len(cells.sector)):
        voters = cells.voter_count[slice_]
        for later in range(1, min(voters - cells.threshold[slice_] + 2, voters)):
            for earlier in range(later):
                table_for(stage, slice_, (earlier, later), state, seeding)


def filled_seeding(stage: Stage) -> Seeding:
    seeding = Seeding.sized_for(stage.fit, Tables.sized_for(stage.fit, stage.cells, most_bytes=1 << 62))
    _fill(stage, Filter.sized_for(stage.fit), seeding)
    return seeding
