"""All of a pass's seed tables. The CPU fills each when it is first used; on the device, threads would race for it."""

from hitsieve.compiled.jit import kernel
from hitsieve.compiled.structs import by_address
from hitsieve.hough.finding.seed_tables import Tables, table_for
from hitsieve.hough.finding.workspace import Workspace
from hitsieve.hough.model.array import MAX_MISSES
from hitsieve.hough.model.constants import PassConstants


@kernel
def _fill(whole: PassConstants, workspace: Workspace) -> None:
    constants, work, cells = by_address(whole), by_address(workspace), whole.cells
    for slice_, voters in enumerate(cells.voter_count):
        misses = MAX_MISSES if len(constants.dead.tiles) else voters - cells.threshold[slice_]
        for later in range(1, min(misses + 2, voters)):
            for earlier in range(later):
                table_for(constants, slice_, (earlier, later), work.state, work.seed)


def filled_tables(constants: PassConstants) -> Tables:
    tables = Tables.sized_for(constants, most_bytes=1 << 62)
    _fill(constants, Workspace.sized_for(constants.track_model, tables, 0))
    return tables
