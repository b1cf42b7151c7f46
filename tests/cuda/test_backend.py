"""What needs more speed than the simulator has. The device is a GPU, or else the stand-in."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hitsieve
from hitsieve.data import Hits, Tracks
from hitsieve.hough.finder import HoughFinder
from hitsieve.hough.hits.local import to_local
from hitsieve.hough.model.array import MAX_MISSES, MAX_U_SPAN
from hitsieve.hough.model.contents import Layout
from hitsieve.hough.model.layers import U
from hitsieve.hough.training.passes.layouts import laid_out_again
from hitsieve.hough.voting.methods import Vote, fired_cells
from hitsieve.support.errors import InputError

PIXELS = """
field.bz = 2
barrel = [{ radius = [40, 70, 110, 160, 220], half_length = 700, pitch = [0.05, 0.05], thickness = 0.25, x0 = 0.02 }]
beam.sigma_z = 30
sample = { pt = [0.4, inf], eta = [-1.5, 1.5], displaced = { fraction = 0.4, radius = [2, 30], pt = [0.4, 2] } }
event = { tracks = 60, noise = 500 }
"""


@pytest.fixture(scope="module")
def backend(stand_in):
    from hitsieve.hough.backends.cuda import backend

    return backend


def test_every_kernel_compiles_for_sm_90(case, stand_in, runtime):
    if stand_in is None:
        pytest.skip("a GPU compiles them for itself")
    model, events = case
    HoughFinder(model, "cuda")(events[0])
    code = {kernel.step.__name__: stand_in.checked_ptx(kernel) for kernel in runtime.device().kernels}
    assert {"measure", "count_boxes", "draw" if model.symmetric else "attach", "grow_seeds"} <= code.keys()
    assert all(".target sm_90" in ptx and ".extern .func" not in ptx for ptx in code.values())
    for name in code.keys() & {"count_boxes", "draw", "attach"}:
        assert "mul.f64" in code[name]
        assert "fma." not in code[name]
        assert "add.f64" not in code[name]  # which the assembler could still fuse with the product


def test_machine_code_is_kept_on_disk(barrel, runtime, monkeypatch, tmp_path):
    from hitsieve.hough.backends.cuda.job import transfer
    from hitsieve.hough.backends.cuda.records import Arena, kind_of
    from hitsieve.hough.backends.cuda.runtime import base, compiler

    monkeypatch.setattr("hitsieve.compiled.cache._folder", lambda package: tmp_path)
    kind = kind_of(dict.fromkeys(("source", "target", "zeroed"), Arena().take(np.int64, 1)))
    kernel = base.Kernel(transfer, kind, False, False, 64)
    name, cubin = compiler.machine_code(kernel, (9, 0))
    assert name in cubin
    monkeypatch.setattr(compiler, "library", None)
    assert compiler.machine_code(kernel, (9, 0)) == (name, cubin)


def test_an_array_that_kernels_cannot_index_is_refused():
    from hitsieve.hough.backends.cuda.records import Arena

    with pytest.raises(InputError, match="--backend cpu"):
        Arena().take(np.float32, 1 << 20, 1 << 11)


def test_hits_are_measured_as_on_the_cpu(case):
    from hitsieve.hough.backends.cuda.measuring import Measuring

    model, (hits, *_) = case
    measure = Measuring(model.layers)

    @settings(max_examples=10)
    @given(seed=st.integers(0, 2**32), spread=st.sampled_from([0.01, 3, 300]))
    def check(seed, spread):
        random = np.random.default_rng(seed)
        moved = {name: getattr(hits, name) + random.normal(0, spread, len(hits)) for name in "xyz"}
        event = hits.changed(**moved, layer_id=hits.layer_id + 99 * (random.random(len(hits)) < 0.1))
        found, expected = (each(model.layers, model.coordinates, event) for each in (measure, to_local))
        np.testing.assert_array_equal(found.layer, expected.layer)
        np.testing.assert_array_equal(found.points[found.layer >= 0], expected.points[found.layer >= 0])
        np.testing.assert_array_equal(found.counts.sum(0), expected.counts.sum(0))
        np.testing.assert_array_equal(found.strays.sum(0), expected.strays.sum(0))

    check()


def test_an_events_points_outlast_later_events(barrel):
    model, events = barrel
    placer = HoughFinder(model, "cuda").placer
    view = placer(events[0])[1].points[:5]
    expected = view.copy()
    placer(events[1])
    np.testing.assert_array_equal(view, expected)


def _columns(hits, rows, **others):
    return Hits(hits.x[rows], hits.y[rows], hits.z[rows], hits.layer_id[rows], volume_id=hits.volume_id[rows], **others)


def test_repeated_hits_in_any_order_give_the_cpu_tracks(barrel, assert_same_tracks):
    model, events = barrel
    random = np.random.default_rng(0)
    rows = random.permutation(np.r_[: len(events[0]), : len(events[0]) : 3])
    hits = _columns(events[0], rows, hit_id=random.permutation(len(rows)))
    assert_same_tracks(HoughFinder(model, "cuda")(hits).tracks, HoughFinder(model)(hits).tracks)


def test_stuck_hits_are_refused(barrel):
    model, events = barrel
    used = np.argmax(to_local(model.layers, model.coordinates, events[0]).layer >= 0)
    with pytest.raises(InputError, match="hundreds of hits lie in one spot"):
        HoughFinder(model, "cuda")(_columns(events[0], np.full(2_100, used)))


def test_each_layout_gives_the_cpu_tracks(barrel, assert_same_tracks):
    usual, (sparse, _, middling, *_, dense) = barrel
    coarse, fine = (laid_out_again(usual, cells=cells).passes for cells in (20_000, 300_000))
    model = replace(usual, layouts=(Layout(0, len(sparse) + 1, coarse), Layout(len(dense), 10**6, fine)))
    finder, events = HoughFinder(model, "cuda"), (dense, sparse, middling, dense)
    assert len({finder.for_event(hits).model.cell_count for hits in events}) == 3
    for hits in events:
        found, expected = finder(hits), HoughFinder(model)(hits)
        assert found.counts["fired_cells"] == expected.counts["fired_cells"]
        assert_same_tracks(found.tracks, expected.tracks)


def test_the_track_models_own_fit_finds_its_hits(timed, assert_same_tracks):
    model, hits = replace(timed[0], fit=None), timed[1][-1]
    assert_same_tracks(HoughFinder(model, "cuda")(hits).tracks, HoughFinder(model)(hits).tracks)


def test_cluster_sizes_are_used_or_left_out_as_on_the_cpu(stand_in, detector, assert_same_tracks):
    pixels = detector(PIXELS)
    model = hitsieve.train(hitsieve.simulate(pixels, sample=20_000), cells=1_000_000)
    hits = hitsieve.simulate(pixels, events=1, seed=9)[0].hits
    miscounted = hits.changed(extras={name: sizes + 5 for name, sizes in hits.extras.items()})
    for event in (hits, miscounted, hits.changed(extras={})):
        found, expected = HoughFinder(model, "cuda")(event), HoughFinder(model)(event)
        assert ("ignored_cluster_sizes" in found.counts) == (event is miscounted)
        assert found.counts["candidates"] == expected.counts["candidates"]
        assert_same_tracks(found.tracks, expected.tracks)
    assert model.coordinates.sized


def test_a_crowded_event_gives_the_cpu_tracks(stand_in, assert_same_tracks):
    model = hitsieve.train(hitsieve.simulate("trackml", sample=20_000), cells=5_000_000)
    events = hitsieve.simulate("trackml", events=2, pileup=10, seed=4)
    expected = hitsieve.find(events, model)
    assert len(expected) > 50
    assert_same_tracks(hitsieve.find(events, model, backend="cuda"), expected)
    counts = HoughFinder(model, "cuda")(events[0].hits).counts
    assert 0.95 < counts["effort"] / HoughFinder(model)(events[0].hits).counts["effort"] < 1.5
    assert counts["seeds"] <= counts["grown_seeds"] < 2 * counts["seeds"]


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


@pytest.mark.parametrize("guesses", [(2,), (0, 2), (1, 2)])
def test_no_guess_of_the_replay_changes_a_track(barrel, backend, monkeypatch, assert_same_tracks, guesses):
    model, events = barrel
    monkeypatch.setattr("hitsieve.hough.backends.cuda.growing.GUESSES", guesses)
    found, expected = HoughFinder(replace(model), "cuda")(events[-1]), HoughFinder(model)(events[-1])
    assert found.counts["seeds"] == expected.counts["seeds"]
    assert_same_tracks(found.tracks, expected.tracks)


@pytest.mark.parametrize("short", range(1, 6), ids=["fired cells", "pairs", "seeds", "hits in a window", "candidates"])
def test_a_full_buffer_loses_nothing(timed, backend, monkeypatch, assert_same_tracks, short):
    (model, events), runs, stage = timed, [], backend.sorting.stage
    monkeypatch.setattr(backend, "_LEAST_ROOM", tuple(1 if what == short else 5_000 for what in range(6)))
    monkeypatch.setattr(backend.sorting, "stage", lambda *given: runs.append(stage(*given)))
    found = HoughFinder(replace(model), "cuda")(events[-1])
    assert len(runs) > len(model.passes)
    assert_same_tracks(found.tracks, HoughFinder(model)(events[-1]).tracks)


def _all_at_once(finder, events):
    with ThreadPoolExecutor(len(events)) as pool:
        return [pool.submit(finder, hits) for hits in events]


def test_threads_share_the_streams(case, assert_same_tracks):
    model, events = case
    found = [future.result().tracks for future in _all_at_once(HoughFinder(model, "cuda"), 2 * events)]
    for half in (found[: len(events)], found[len(events) :]):
        assert_same_tracks(Tracks.concatenate(half), hitsieve.find(events, model))


def test_too_dense_an_event_costs_only_itself(barrel, monkeypatch, assert_same_tracks):
    model, events = barrel
    monkeypatch.setattr("hitsieve.hough.finder.effort_allowed", lambda hits: 20_000_000)
    dense = hitsieve.simulate("pixel-barrel", events=1, pileup=200)[0].hits
    before, refused, after = _all_at_once(HoughFinder(model, "cuda"), [events[0], dense, events[1]])
    with pytest.raises(InputError, match="too dense"):
        refused.result()
    assert_same_tracks(before.result().tracks, HoughFinder(model)(events[0]).tracks)
    assert_same_tracks(after.result().tracks, HoughFinder(model)(events[1]).tracks)


def test_a_failing_device_leaves_no_thread_waiting(barrel, backend, monkeypatch):
    model, events = barrel
    finder = HoughFinder(model, "cuda")
    with monkeypatch.context() as patch:
        patch.setattr(backend.sorting, "stage", lambda *_: 1 / 0)
        assert [type(future.exception()) for future in _all_at_once(finder, 2 * events)] == [ZeroDivisionError] * 12
    assert len(finder(events[0]).tracks) > 0
