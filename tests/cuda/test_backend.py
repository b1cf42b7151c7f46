"""What needs more speed than the simulator has. The device is a GPU, or else the stand-in."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hitsieve
from hitsieve.data import Tracks
from hitsieve.hough.finder import HoughFinder
from hitsieve.hough.model.array import MAX_MISSES, MAX_U_SPAN
from hitsieve.hough.model.layers import U
from hitsieve.hough.voting.methods import Vote, fired_cells
from hitsieve.support.errors import InputError


@pytest.fixture(scope="module")
def backend(stand_in):
    from hitsieve.hough.backends.cuda import backend

    return backend


def test_every_kernel_compiles_for_sm_90(case, stand_in):
    if stand_in is None:
        pytest.skip("a GPU compiles them for itself")
    model, events = case
    finder = HoughFinder(model, "cuda")
    finder(events[0])
    code = {step.__name__: stand_in.PTX[step.__name__] for step in finder.passes[0].plan.kernels}
    assert len(code) >= 13
    assert all(".target sm_90" in ptx and ".extern" not in ptx for ptx in code.values())
    quantising = code["draw" if model.symmetric else "attach"]
    assert "mul.f64" in quantising
    assert "fma." not in quantising
    assert "add.f64" not in quantising  # which the assembler could still fuse with the product


def test_a_crowded_event_gives_the_cpu_tracks(stand_in, assert_same_tracks):
    model = hitsieve.train(hitsieve.simulate("trackml", sample=20_000), cells=5_000_000)
    events = hitsieve.simulate("trackml", events=2, pileup=10, seed=4)
    expected = hitsieve.find(events, model)
    assert len(expected) > 50
    assert_same_tracks(hitsieve.find(events, model, backend="cuda"), expected)


def test_any_limits_fire_the_reference_cells(timed, backend, grid_of):
    model, hits = timed[0], hitsieve.simulate("velo-timed", events=1, pileup=10)[0].hits
    constants, grid = model.constants[0], grid_of(model, hits)

    @settings(max_examples=12)
    @given(seed=st.integers(0, 2**32), widest=st.sampled_from([1, 34, 70, MAX_U_SPAN]))
    def check(seed, widest):
        cells, high, random = constants.cells, constants.cells.high.copy(), np.random.default_rng(seed)
        high[..., U] = random.integers(0, widest, high.shape[:2])
        misses = random.integers(0, np.minimum(MAX_MISSES, cells.voter_count - 2) + 1)
        shift = random.integers(0, cells.phi_bins, cells.shift.shape).astype(cells.shift.dtype)
        cells = cells._replace(high=high, shift=shift, threshold=(cells.voter_count - misses).astype(np.int8))
        expected = fired_cells(Vote(cells, literal=True), grid)
        sizes.append(len(expected.row))
        np.testing.assert_equal(backend.CudaPass(constants._replace(cells=cells)).fired_cells(grid), expected)

    sizes = []
    check()
    assert np.median(sizes) > 50


@pytest.mark.parametrize("short", range(4), ids=["fired cells", "seeds", "hits in a window", "tracks"])
def test_a_full_buffer_loses_nothing(timed, backend, monkeypatch, assert_same_tracks, short):
    model, events = timed
    monkeypatch.setattr(backend, "_LEAST_ROOM", tuple(1 if what == short else 20_000 for what in range(4)))
    batches = _spy_on_batches(backend, monkeypatch)
    found = HoughFinder(replace(model), "cuda")(events[0])
    assert len(batches) > len(model.passes)
    assert_same_tracks(found.tracks, HoughFinder(model)(events[0]).tracks)


def _spy_on_batches(backend, monkeypatch):
    sizes, run = [], backend._Stream.run
    monkeypatch.setattr(backend._Stream, "run", lambda *given: sizes.append(len(given[2])) or run(*given))
    return sizes


def _all_at_once(backend, finder, events):
    """Keep the streams busy until every event waits for the first pass."""
    with ThreadPoolExecutor(len(events)) as pool, backend._borrowed(), backend._borrowed():
        futures = [pool.submit(finder, hits) for hits in events]
        while len(finder.passes[0]._waiting) < len(events) and not any(future.done() for future in futures):
            time.sleep(0.01)
    return futures


def test_waiting_events_share_a_batch(case, backend, monkeypatch, assert_same_tracks):
    model, events = case
    finder = HoughFinder(model, "cuda")
    finder(events[0])
    batches = _spy_on_batches(backend, monkeypatch)
    futures = _all_at_once(backend, finder, events)
    assert batches[0] == len(events)
    assert_same_tracks(Tracks.concatenate([f.result().tracks for f in futures]), hitsieve.find(events, model))


def test_too_dense_an_event_costs_only_itself(barrel, backend, monkeypatch, assert_same_tracks):
    model, events = barrel
    finder = HoughFinder(model, "cuda")
    finder(events[0])
    monkeypatch.setattr("hitsieve.hough.finder.effort_allowed", lambda hits: 20_000_000)
    dense = hitsieve.simulate("pixel-barrel", events=1, pileup=200)[0].hits
    before, refused, after = _all_at_once(backend, finder, [events[0], dense, events[1]])
    with pytest.raises(InputError, match="too dense"):
        refused.result()
    assert_same_tracks(before.result().tracks, HoughFinder(model)(events[0]).tracks)
    assert_same_tracks(after.result().tracks, HoughFinder(model)(events[1]).tracks)


def test_a_failing_device_leaves_no_thread_waiting(barrel, backend, monkeypatch):
    model, events = barrel
    finder = HoughFinder(model, "cuda")
    finder(events[0])
    monkeypatch.setattr(backend._Stream, "run", lambda *_: 1 / 0)
    assert [type(future.exception()) for future in _all_at_once(backend, finder, events)] == [ZeroDivisionError] * 6
    assert len(backend._idle()) == backend.STREAMS
