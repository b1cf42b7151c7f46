"""An event as the model's frame has it: the beam along z, an id for each surface, and every module in its place."""

import numpy as np

from hitsieve.compiled.jit import kernel
from hitsieve.compiled.structs import by_address
from hitsieve.compiled.threads import SERIAL, ThreadPool
from hitsieve.data import Hits
from hitsieve.fitting.measuring import NO_MODULE, Columns, hash_table, module_of
from hitsieve.hough.hits.checks import check_event
from hitsieve.hough.hits.local import LocalHits, block_size, to_local
from hitsieve.hough.model import Model
from hitsieve.hough.model.layers import BEYOND
from hitsieve.hough.model.placement import NOISY, Parts, Placement


@kernel
def _tell_apart(parts: Parts, columns: Columns, volume_id: np.ndarray) -> None:
    for part in range(len(parts.keys)):
        (volume, layer, new), (near, far), (low, high) = parts.keys[part], parts.boxes[part, 0], parts.boxes[part, 1]
        for row in range(len(volume_id)):
            if columns.layer_id[row] == layer and columns.volume_id[row] == volume and low <= columns.z[row] < high:
                inside = near <= np.sqrt(columns.x[row] ** 2 + columns.y[row] ** 2) < far
                volume_id[row] = new if inside else volume_id[row]


def in_frame(placement: Placement, hits: Hits) -> Hits:
    """Rename the axes and number the parts."""
    if placement.beam_axis != 2:
        hits = hits.changed(**{ours: getattr(hits, theirs) for ours, theirs in zip("xyz", placement.axes, strict=True)})
    if len(placement.parts.keys):
        _tell_apart(placement.parts, Columns.of(hits), volume_id := hits.volume_id.copy())
        hits = hits.changed(volume_id=volume_id)
    return hits


@kernel
def _align(
    ids: np.ndarray, table: np.ndarray, moves: np.ndarray, event: Columns, moved: np.ndarray, noisy: np.ndarray
) -> None:
    """`moves` are [module, (offset, rotation, clock, noisy)]: a hit moves by offset + rotation x hit."""
    columns, module, key = by_address(event), NO_MODULE, (0, 0, 0)
    for row in range(len(columns.x)):
        own = columns.volume_id[row], columns.layer_id[row], columns.module_id[row] if len(columns.module_id) else 0
        if row == 0 or (own[0] ^ key[0]) | (own[1] ^ key[1]) | (own[2] ^ key[2]):
            module, key = module_of(ids, table, columns, row), own
        move, x, y, z = moves[module + 1], columns.x[row], columns.y[row], columns.z[row]
        moved[0, row] = x + move[0] + move[4] * z - move[5] * y
        moved[1, row] = y + move[1] + move[5] * x - move[3] * z
        moved[2, row] = z + move[2] + move[3] * y - move[4] * x
        noisy[row] = move[7] > 0
        if len(columns.t):
            moved[3, row] = columns.t[row] + move[6]


class Placer:
    def __init__(self, model: Model) -> None:
        self._model, alignment, self._moves = model, model.placement.alignment, None
        if model.fit is not None and len(alignment.shift):
            self._ids, self._table = model.fit.modules.ids, hash_table(model.fit.modules.ids)
            offset = alignment.shift - np.cross(alignment.rotation, model.fit.modules.centre)
            moves = np.c_[offset, alignment.rotation, alignment.clock, alignment.state == NOISY]
            self._moves = np.vstack([np.zeros(8), moves]).astype(np.float32)

    def placed(self, hits: Hits) -> tuple[Hits, np.ndarray]:
        """Also return the rows of noisy modules."""
        hits = in_frame(self._model.placement, hits)
        if self._moves is None:
            return hits, np.zeros(0, np.int64)
        moved, noisy = np.empty((3 + (hits.t is not None), len(hits))), np.empty(len(hits), bool)
        _align(self._ids, self._table, self._moves, Columns.of(hits), moved, noisy)
        return hits.changed(**dict(zip("xyzt", moved, strict=False))), np.flatnonzero(noisy)

    def __call__(self, hits: Hits, threads: ThreadPool = SERIAL) -> tuple[Hits, LocalHits, dict[str, int]]:
        """Return the placed hits, their local coordinates, and counts of those ignored. Refuse another detector's."""
        (hits, noisy), model = self.placed(hits), self._model
        local = to_local(model.layers, model.coordinates, hits, threads)
        if len(noisy := noisy[local.layer[noisy] >= 0]):
            np.subtract.at(local.counts, (noisy // block_size(local), local.layer[noisy]), 1)
            local.layer[noisy] = BEYOND
        return hits, local, check_event(model.layers, hits, local)
