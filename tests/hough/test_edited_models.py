"""Models that were edited and given a right checksum, so that only validation stands between them and the kernels."""

import json
import random
from contextlib import suppress
from itertools import product

import numpy as np
import pytest

import hitsieve
from hitsieve import InputError, Model

NUMBERS = [0, -1, 1, 3, 100, 30_000, 1e30, -1e30, np.nan]
RESHAPINGS = [
    lambda array: array[:0],
    lambda array: array[1:],
    lambda array: array[..., 1:],
    lambda array: array[::-1],
    lambda array: array[None],
    lambda array: array.flat[0],
    lambda array: array.astype(float),
    lambda array: array.astype(int),
    lambda array: array.astype(str),
]


@pytest.fixture(scope="module")
def members(barrel_sample, tmp_path_factory):
    path = tmp_path_factory.mktemp("edited") / "model.npz"
    hitsieve.train(barrel_sample, path, cells=30_000, ranges={"eta": (-0.2, 0.2)})
    with np.load(path) as archive:
        return dict(archive)


@pytest.fixture(scope="module")
def loaded(members, tmp_path_factory):
    path = tmp_path_factory.mktemp("edited") / "edited.npz"

    def load(changes):
        np.savez(path, **members | changes)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(Model, "fingerprint", json.loads(members["header"].tobytes())["fingerprint"])
            return Model.load(path)

    return load


def use(load, changes, event):
    with suppress(InputError), np.errstate(all="ignore"):
        model = load(changes)
        assert "frame" in model.describe()
        assert set(hitsieve.find(event.hits.take(np.arange(600)), model, threads=1).hit_ids) <= set(event.hits.hit_id)


def test_an_unchanged_copy_opens(loaded, barrel_event):
    assert len(hitsieve.find(barrel_event, loaded({}))) > 30


@pytest.mark.parametrize("name", ["pass0.layer", "pass0.shift", "pass0.high", "family0.slot_count", "layers.key_layer"])
def test_an_index_out_of_range_is_refused(members, loaded, name):
    with pytest.raises(InputError, match=r"damaged.*inconsistent"):
        loaded({name: np.full_like(members[name], 30_000)})


def test_any_edit_of_an_array_is_refused_or_harmless(members, loaded, barrel_event):
    edits = [*product(NUMBERS, [0, -1, slice(None)]), *((reshape, None) for reshape in RESHAPINGS)]
    cases = list(product(sorted(name for name, array in members.items() if array.size and name != "header"), edits))
    for name, (edit, place) in random.Random(0).sample(cases, 300):
        array = members[name].copy()
        if callable(edit):
            array = edit(np.atleast_1d(array))
        else:
            with np.errstate(all="ignore"):
                array.flat[place] = np.array(edit).astype(array.dtype)
        use(loaded, {name: array}, barrel_event)


def places(tree):
    for key in tree if isinstance(tree, dict) else range(len(tree)) if isinstance(tree, list) else ():
        yield tree, key
        yield from places(tree[key])


def test_any_edit_of_the_header_is_refused_or_harmless(members, loaded, barrel_event):
    text = members["header"].tobytes()
    values = [None, "text", -1, 7, 1e300, 10**400, float("nan"), [], [1], {}, {"a": "b"}]
    cases = list(product(range(len(list(places(json.loads(text))))), values))
    for place, value in random.Random(0).sample(cases, 200):
        header = json.loads(text)
        parent, key = list(places(header))[place]
        parent[key] = value
        use(loaded, {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)}, barrel_event)
