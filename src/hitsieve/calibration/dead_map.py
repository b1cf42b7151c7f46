"""The regions that dead and noisy modules cover. Each module is taken to be as large as the live ones most like it."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from hitsieve.calibration.adapting import LEAST_ALIVE, with_efficiency
from hitsieve.compiled.jit import kernel
from hitsieve.compiled.vectors import along, dot, vector_of
from hitsieve.data import Hits
from hitsieve.fitting.measuring import Columns, hash_table, module_of
from hitsieve.fitting.model import Modules
from hitsieve.hough.hits.local import to_local
from hitsieve.hough.hits.placing import in_frame
from hitsieve.hough.model import Model
from hitsieve.hough.model.dead_regions import DeadRegions
from hitsieve.hough.model.layers import Coordinates, without_time
from hitsieve.hough.model.placement import IN_USE

_ALIKE = 7  # modules, whose median size is taken
_POINTS = 256, 64  # along a module's axes, so that none of its tiles is passed over
_AT_ONCE = 64  # modules
_INSET = 0.9  # a tile that holds any point is dead, which adds half a tile on each side


@kernel
def _extend(modules: Modules, table: np.ndarray, columns: Columns, ends: np.ndarray) -> None:
    """Widen `ends` [module, axis, (low, high)] to these hits."""
    for row in range(len(columns.x)):
        module = module_of(modules.ids, table, columns, row)
        if module >= 0:
            apart = along((columns.x[row], columns.y[row], columns.z[row]), vector_of(modules.centre[module]), -1.0)
            for axis in range(2):
                place, own = dot(apart, vector_of(modules.axes[module, axis])), ends[module, axis]
                own[0], own[1] = min(own[0], place), max(own[1], place)


def _half_sizes(model: Model, modules: Modules, events: Iterable[Hits], lost: np.ndarray) -> np.ndarray:
    """Return [lost module, axis]."""
    ends, table = np.zeros((len(modules.ids), 2, 2)), hash_table(modules.ids)
    for event in events:
        _extend(modules, table, Columns.of(in_frame(model.placement, event)), ends)
    half = np.ptp(ends, axis=2) / 2
    live = np.flatnonzero(half.any(1) & (np.arange(len(half)) >= len(model.layers.keys)))
    places = np.c_[1e6 * modules.surface, np.hypot(*modules.centre[:, :2].T), modules.centre[:, 2]]
    nearest = KDTree(places[live]).query(places[lost], range(1, min(_ALIKE, len(live)) + 1))[1]
    return np.median(half[live[nearest]], 1)


def with_dead_regions(model: Model, events: Iterable[Hits]) -> Model:
    """Mark where modules are out of use, and give their layers back the efficiency that stood for them."""
    assert model.fit is not None
    modules, layers, working = model.fit.modules, model.layers, np.array(model.provenance["alive"]) > LEAST_ALIVE
    layer = layers.key_layer[modules.surface]
    lost = np.flatnonzero((model.placement.alignment.state != IN_USE) & (layer >= 0) & working[layer.clip(0)])
    if not len(lost := lost[lost >= len(layers.keys)]):
        return model
    steps = np.stack(np.meshgrid(*(np.linspace(-_INSET, _INSET, count) for count in _POINTS)), -1).reshape(-1, 2)
    flat = without_time(layers) if layers.dimensions > 1 else layers
    half, parts = _half_sizes(model, modules, events, lost), []
    for first in range(0, len(lost), _AT_ONCE):
        own = lost[first : first + _AT_ONCE]
        points = modules.centre[own, None] + steps * half[first : first + _AT_ONCE, None] @ modules.axes[own]
        (x, y, z), (volume_id, layer_id, _) = points.reshape(-1, 3).T, modules.ids[own].repeat(len(steps), 0).T
        hits = Hits(x, y, z, layer_id, volume_id=volume_id)
        local = to_local(flat, Coordinates(("x", "y"), layers.cylindrical), hits)
        parts.append(DeadRegions.around(layers, local.layer[local.layer >= 0], local.points[local.layer >= 0]))
    dead = parts[0]._replace(tiles=np.bitwise_or.reduce([part.tiles for part in parts]))
    return replace(with_efficiency(model, working.astype(float)), dead=dead)
