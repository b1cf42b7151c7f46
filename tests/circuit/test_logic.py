"""The cell and the controller against the reference, on limits and hits that no model would give."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hitsieve.circuit.image import write_image
from hitsieve.circuit.shape import Shape
from hitsieve.circuit.vectors import Vectors, Vote, fired_hits
from hitsieve.hough.model.array import MAX_VOTERS, Limits

pytest.importorskip("amaranth")

from hitsieve.circuit.builtin import Simulator

# As wide as any model's.
SHAPE = Shape({"u": 15, "v": 15, "t": 8}, layer_bits=8, voters=8, tag_bits=26, depth=4, block=4, blocks=3, cell_bits=36)
LAYERS = np.array([0, 1, 2, 3, 64, 127, 128, 129, 255])
VALUES = np.array([[0, 1, 2**bits // 2, 2**bits - 2, 2**bits - 1] for bits in SHAPE.coordinates.values()])


def coordinates(rng, *shape):
    return VALUES[np.arange(3), rng.integers(0, VALUES.shape[1], (*shape, 3))]


def random_limits(rng, count):
    voters = rng.integers(1, MAX_VOTERS + 1, count)
    layer = np.array([rng.permutation(LAYERS)[:MAX_VOTERS] for _ in range(count)])
    low, high = coordinates(rng, count, MAX_VOTERS), coordinates(rng, count, MAX_VOTERS)
    low[..., 1:], high[..., 1:] = np.sort([low[..., 1:], high[..., 1:]], 0)  # u alone may wrap round
    return Limits(np.where(np.arange(MAX_VOTERS) < voters[:, None], layer, -1), low, high, rng.integers(1, voters + 1))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("limits")


@settings(max_examples=6)
@given(
    seed=st.integers(0, 2**32),
    count=st.integers(1, SHAPE.positions),
    sizes=st.lists(st.sampled_from([0, 1, 2, 30]), max_size=4),
    stall=st.booleans(),
)
def test_any_limits_give_the_references_cells(folder, planes, seed, count, sizes, stall):
    rng, votes = np.random.default_rng(seed), []
    limits, cells = random_limits(rng, count), planes.passes[0].cells._replace(bins=np.ones((256, 3)))
    used = limits.layer >= 0
    events = [(rng.choice(LAYERS, size), coordinates(rng, size)) for size in [*sizes, 150]]
    for layers, codes in [*events, (limits.layer[used], limits.low[used]), (limits.layer[used], limits.high[used])]:
        pairs = fired_hits(cells, limits, codes, layers, lambda _: None)
        votes.append(Vote(0, rng.integers(0, 2**SHAPE.tag_bits, len(layers)), layers, codes, *pairs))
    vectors = Vectors.of(SHAPE, votes)
    write_image(folder, SHAPE, limits)
    simulator = Simulator(folder, SHAPE, range(count))
    assert len(votes[-1].sizes) == count
    assert np.array_equal(simulator.run(vectors, stall).outputs, vectors.expected)
