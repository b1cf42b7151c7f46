"""An event as the model's frame has it: the beam along z, an id for each surface, and every module in its place."""

from collections.abc import Callable

import numpy as np

from hitsieve.compiled.jit import kernel
from hitsieve.compiled.memory import aligned
from hitsieve.compiled.structs import by_address
from hitsieve.compiled.threads import SERIAL, ThreadPool
from hitsieve.compiled.vectors import dot, vector_of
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
    """`moves` are [module, (matrix, offset, clock, noisy)]: a hit moves by matrix @ hit + offset."""
    columns, module, key = by_address(event), NO_MODULE, (0, 0, 0)
    for row in range(len(columns.x)):
        own = columns.volume_id[row], columns.layer_id[row], columns.module_id[row] if len(columns.module_id) else 0
        if row == 0 or (own[0] ^ key[0]) | (own[1] ^ key[1]) | (own[2] ^ key[2]):
            module, key = module_of(ids, table, columns, row), own
        move, point = moves[module + 1], (columns.x[row], columns.y[row], columns.z[row])
        for axis in range(3):
            moved[axis, row] = point[axis] + move[9 + axis] + dot(vector_of(move[3 * axis :]), point)
        noisy[row] = move[13] > 0
        if len(columns.t):
            moved[3, row] = columns.t[row] + move[12]


class Placer:
    def __init__(self, model: Model, measure: Callable[..., LocalHits] = to_local) -> None:
        self._model, self._measure, alignment, self._moves = model, measure, model.placement.alignment, None
        if model.fit is not None and len(alignment.shift):
            from scipy.spatial.transform import Rotation  # slow to import

            self._ids, self._table = model.fit.modules.ids, hash_table(model.fit.modules.ids)
            turn = Rotation.from_rotvec(alignment.rotation).as_matrix() - np.eye(3)
            offset = alignment.shift - (turn @ model.fit.modules.centre[..., None])[..., 0]
            moves = np.c_[turn.reshape(-1, 9), offset, alignment.clock, alignment.state == NOISY]
            self._moves = aligned((len(moves) + 1, 16), np.float32)
            self._moves[1:, : moves.shape[1]] = moves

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
        local = self._measure(model.layers, model.coordinates, hits, threads)
        if len(noisy := noisy[local.layer[noisy] >= 0]):
            np.subtract.at(local.counts, (noisy // block_size(local), local.layer[noisy]), 1)
            local.layer[noisy] = BEYOND
        return hits, local, check_event(model.layers, hits, local)
