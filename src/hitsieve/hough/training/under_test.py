"""Leaving a plane under test out of the search."""

import numpy as np

from hitsieve.data import Hits
from hitsieve.hough.model.layers import Layers, only_searching
from hitsieve.hough.model.outline import UnderTest, outline_of
from hitsieve.support.errors import InputError


def plane_under_test(layers: Layers, hits: Hits, key: tuple[int, int]) -> UnderTest:
    rows = np.flatnonzero((layers.keys == key).all(1))
    if not len(rows):
        known = ", ".join(f"{volume}:{layer}" if volume else str(layer) for volume, layer in layers.keys)
        raise InputError(f"volume {key[0]} has no layer {key[1]} with hits, to put under test: choose among {known}")
    own = (hits.volume_id == key[0]) & (hits.layer_id == key[1])
    return UnderTest(int(rows[0]), outline_of(np.c_[hits.x, hits.y, hits.z][own]))


def without_plane(layers: Layers, plane: UnderTest) -> Layers:
    kept = np.arange(len(layers.middle)) != layers.key_layer[plane.key]
    if kept.sum() < 3:
        raise InputError(f"a track needs 3 planes beside the one under test, and there are {kept.sum()}: test none")
    return only_searching(layers, kept)
