"""Dead and noisy modules and layers, from how many hits they give."""

from collections.abc import Iterable, Sequence

import numpy as np

from hitsieve.compiled.jit import kernel
from hitsieve.data import Hits
from hitsieve.fitting.measuring import Columns, hash_table, module_of
from hitsieve.fitting.model import Modules
from hitsieve.hough.hits.placing import in_frame
from hitsieve.hough.model import Model
from hitsieve.hough.model.placement import DEAD, IN_USE, NOISY, original_volume

_SURE = 14.0  # expected hits, from which none is no chance: it happens once in a million
_DEAD, _NOISY = 0.02, 8.0  # of the hits that are expected
_ZONES = 12  # along a layer, within which modules are compared


@kernel
def _count(ids: np.ndarray, table: np.ndarray, columns: Columns, counts: np.ndarray) -> None:
    for row in range(len(columns.x)):
        counts[module_of(ids, table, columns, row) + 1] += 1


def hits_by_module(model: Model, modules: Modules, events: Iterable[Hits]) -> np.ndarray:
    counts, table = np.zeros(len(modules.ids) + 1, np.int64), hash_table(modules.ids)
    for event in events:
        _count(modules.ids, table, Columns.of(in_frame(model.placement, event)), counts)
    return counts[1:]


def dead_layers(model: Model, hits: np.ndarray) -> np.ndarray:
    """Return a mask of the searched layers, given the hits on each. Events light them unlike a sample does."""
    layers = model.layers
    share = model.density.sum(1) * (layers.high - layers.low)[:, : layers.dimensions].prod(1)
    expected = share * np.median((hits / share)[hits > 0]) if hits.any() else 0 * share
    return (expected > 4 * _SURE) & (hits < _DEAD * expected / 4)


def module_states(model: Model, modules: Modules, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each module's state, and the share of each searched layer that is in use."""
    layers, surfaces = model.layers, len(model.layers.keys)
    state, expected = np.full(len(counts), IN_USE, np.int8), np.zeros(len(counts))
    for surface in np.unique(modules.surface[surfaces:]):
        own = surfaces + np.flatnonzero(modules.surface[surfaces:] == surface)
        places = np.c_[np.hypot(*modules.centre[own, :2].T), modules.centre[own, 2]]
        along = places[:, places.std(0).argmax()]
        zone = ((along - along.min()) / (np.ptp(along) + 1e-9) * min(_ZONES, len(own) // 16)).astype(int)
        for each in np.unique(zone):
            alike = own[zone == each]
            expected[alike] = modules.hits[alike] * np.median(counts[alike] / modules.hits[alike])
    surely = expected * (1 - 2 / np.sqrt(modules.hits.clip(4)))  # the sample's own count fluctuates
    state[(surely > _SURE) & (counts < _DEAD * expected)] = DEAD
    state[(expected > 0) & (counts > _NOISY * expected * (1 + 8 / modules.hits.clip(1)) + 4 * _SURE)] = NOISY
    layer, searched = layers.key_layer[modules.surface], layers.key_layer[modules.surface] >= 0
    hits, lost, whole = (
        np.bincount(layer[searched], values[searched], len(layers.middle))
        for values in (counts, expected * (state != IN_USE), expected)
    )
    dead = dead_layers(model, hits)
    state[searched & dead[layer.clip(0)]] = DEAD
    return state, np.where(dead, 0, 1 - lost / np.maximum(whole, 1e-9))


def named(model: Model, layers: Sequence[int] | np.ndarray) -> str:
    """Return searched layers in words."""
    keys = model.layers.keys[np.isin(model.layers.key_layer, layers)]
    return ", ".join(
        f"{volume}:{layer}" if volume else str(layer)
        for volume, layer in zip(original_volume(keys[:, 0]), keys[:, 1], strict=True)
    )
