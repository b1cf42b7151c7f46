"""The fast votes against the paper's literal one."""

from dataclasses import replace

import numba
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import hitsieve
from hitsieve.data.angles import wrapped
from hitsieve.hough.finder import HoughFinder
from hitsieve.hough.hits.grid import ANY_TIME, Window, collect
from hitsieve.hough.hits.local import azimuth, to_local
from hitsieve.hough.hits.sorting import build_grid
from hitsieve.hough.model.array import MAX_U_SPAN, V_SPAN, quantise
from hitsieve.hough.model.dead_regions import DeadRegions
from hitsieve.hough.model.layers import T, U, V
from hitsieve.hough.voting import reference
from hitsieve.hough.voting.methods import Vote, fired_cells


def fired_both_ways(model, cells, hits):
    grid = build_grid(model.layers, to_local(model.layers, model.coordinates, hits))
    literal = reference.vote(cells, quantise(cells, grid.points, grid.layer), grid.layer, 0, len(cells.sector))
    return np.stack(fired_cells(Vote(cells), grid)), np.stack(literal)


@pytest.mark.parametrize(
    ("timed", "options"),
    [(False, {}), (True, {}), (False, {"symmetric": False}), (False, {"method": "extremes"}), (False, {"misses": 3})],
)
def test_a_barrel_fires_the_same_cells_and_finds_its_tracks(barrel_file, timed, options):
    detector = barrel_file(timed=timed, tracks=40, noise=300)
    cells = 400_000 if options.get("symmetric", True) else 20_000
    model = hitsieve.train(hitsieve.simulate(detector, sample=12_000), cells=cells, **options)
    (event,) = hitsieve.simulate(detector, events=1, seed=3)
    fast, literal = fired_both_ways(model, model.passes[0].cells, event.hits)
    assert 40 <= literal.shape[1] < model.cell_count
    np.testing.assert_array_equal(fast, literal)
    tracks = hitsieve.find(event, model)
    assert hitsieve.evaluate(tracks, event)["all"] >= 0.95
    assert tracks.to_arrow() == hitsieve.find(event, model, backend="reference").to_arrow()


@pytest.mark.parametrize("name", ["planes", "telescope"])
@pytest.mark.parametrize("method", ["smooth", "extremes"])
def test_an_index_loses_nothing(name, method):
    model = hitsieve.train(hitsieve.simulate(name, sample=20_000), cells=3_000, method=method)
    (event,) = hitsieve.simulate(name, events=1, background=100)
    fast, literal = fired_both_ways(model, model.passes[0].cells, event.hits)
    assert literal.shape[1] >= 10
    np.testing.assert_array_equal(fast, literal)


@pytest.fixture(scope="module")
def small(barrel_sample):
    return hitsieve.train(barrel_sample, cells=30_000)


@given(seed=st.integers(0, 2**32), widest=st.sampled_from([1, 63, 64, 65, 200, MAX_U_SPAN]), misses=st.integers(0, 3))
def test_any_limits_fire_the_same_cells(small, barrel_event, seed, widest, misses):
    random, cells = np.random.default_rng(seed), small.passes[0].cells
    high = cells.high.copy()
    high[..., 0] = random.integers(0, widest, high.shape[:2])
    shift = random.integers(0, cells.phi_bins, cells.shift.shape, np.int16)
    cells = cells._replace(high=high, shift=shift, threshold=(cells.voter_count - misses).astype(np.int8))
    for fraction in (0.05, 0.3, 1):  # the fewest hits that fire some
        hits = barrel_event.hits.take(random.random(len(barrel_event.hits)) < fraction)
        fast, literal = fired_both_ways(small, cells, hits)
        np.testing.assert_array_equal(fast, literal)
        if literal.shape[1]:
            break
    assume(literal.shape[1])


@given(st.floats(-np.pi + 1e-6, np.pi), st.floats(1e-3, 1e4))
def test_azimuth_is_finer_than_single_precision(phi, radius):
    assert azimuth(radius * np.cos(phi), radius * np.sin(phi)) == pytest.approx(phi, abs=2e-8)


@pytest.fixture(scope="module")
def timed(barrel_file):
    detector = barrel_file(timed=True, tracks=400, noise=0)
    model = hitsieve.train(hitsieve.simulate(detector, sample=12_000), cells=10_000)
    return model, hitsieve.simulate(detector, events=1)


@given(seed=st.integers(0, 2**32), unused=st.integers(0, 1))
def test_any_limits_in_v_and_time_fire_the_same_cells(timed, seed, unused):
    (model, (event,)), random = timed, np.random.default_rng(seed)
    cells = model.passes[0].cells
    bins, low, high = cells.bins[cells.layer], cells.low.copy(), cells.high.copy()
    low[..., V] = random.integers(0, bins[..., V] - V_SPAN + 1)
    high[..., V] = random.integers(low[..., V] + V_SPAN - 1, bins[..., V])
    times = random.integers(np.minimum(unused, bins[..., T] - 1), bins[..., T], (4, *bins.shape[:2]))
    low[..., T], high[..., T] = times.min(0), times.max(0)
    high[..., U] = 100
    cells = cells._replace(low=low, high=high, threshold=(cells.voter_count - 3).astype(np.int8))
    fast, literal = fired_both_ways(model, cells, event.hits)
    np.testing.assert_array_equal(fast, literal)
    assume(literal.shape[1])  # only examples with fired cells count


@given(seed=st.integers(0, 2**32), half=st.sampled_from([(0.01, 5.0), (0.3, 100.0), (3.0, 2000.0)]))
def test_a_window_holds_just_the_hits_within_it(barrel, barrel_event, seed, half):
    grid = build_grid(barrel.layers, to_local(barrel.layers, barrel.coordinates, barrel_event.hits))
    random, found = np.random.default_rng(seed), np.empty(len(grid.row) + 1, np.uint32)
    layer, u, v = random.integers(8), random.choice([-3.14, 3.13, random.uniform(-3, 3)]), random.normal(0, 100)
    inside = (abs(wrapped(grid.points[: len(grid.row), U] - u)) <= half[0]) & (
        abs(grid.points[: len(grid.row), V] - v) <= half[1]
    )
    count = collected(grid, layer, Window((u, v, 0.0), (*half, ANY_TIME)), found, np.zeros(2, int))
    assert sorted(found[:count]) == np.flatnonzero(inside & (grid.layer == layer)).tolist()


@numba.njit
def collected(grid, layer, window, found, usage):
    return collect(grid, layer, window, found, usage)


@pytest.mark.parametrize(("timed", "symmetric"), [(False, True), (True, True), (False, False)])
def test_dead_regions_vote_alike_everywhere_and_lose_no_track(barrel_file, timed, symmetric):
    detector = barrel_file(timed=timed, tracks=60, noise=100)
    sample, cells = hitsieve.simulate(detector, sample=12_000), 30_000 if symmetric else 8_000
    whole = hitsieve.train(sample, cells=cells, symmetric=symmetric, misses=0)
    layer, u, v = np.meshgrid([1, 2, 5], np.linspace(-0.5, 2.5, 1000), np.linspace(-2000, 2000, 1000), indexing="ij")
    dead = DeadRegions.around(whole.layers, layer.ravel(), np.c_[u.ravel(), v.ravel()])
    model, (event,) = replace(whole, dead=dead), hitsieve.simulate(detector, events=1, seed=3)
    local = to_local(model.layers, model.coordinates, event.hits)
    hits = event.hits.take(~(np.isin(local.layer, [1, 2, 5]) & (abs(local.points[:, U] - 1) < 1.5)))
    before, after = len(HoughFinder(whole)(hits).tracks), len(HoughFinder(model)(hits).tracks)
    assert before < 40 < after == pytest.approx(len(HoughFinder(whole)(event.hits).tracks), abs=1)

    cells, grid = model.passes[0].cells, build_grid(model.layers, to_local(model.layers, model.coordinates, hits))
    fast, literal = (fired_cells(Vote(cells, each, dead), grid) for each in (False, True))
    np.testing.assert_array_equal(fast, literal)
    limits = reference.live_limits(cells, dead, np.arange(model.cell_count))
    votes = np.bitwise_count(reference.voters_hit(limits, quantise(cells, grid.points, grid.layer), grid.layer))
    np.testing.assert_array_equal(np.flatnonzero(votes >= limits.threshold), fast.row * cells.phi_bins + fast.phi_bin)
