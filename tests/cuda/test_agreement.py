"""The device against the reference and the CPU. The device is a GPU, the simulator, or else the stand-in."""

from dataclasses import replace

import numpy as np

from hitsieve.hough.finder import HoughFinder
from hitsieve.hough.voting.methods import Vote, fired_cells


def test_fires_the_reference_cells(case, grid_of):
    model, events = case
    from hitsieve.hough.backends.cuda.backend import passes_for

    grid = grid_of(model, events[0])
    expected = fired_cells(Vote(model.passes[0].cells, literal=True), grid)
    assert len(expected.row) > 5
    np.testing.assert_equal(passes_for(model)[0].fired_cells(grid), expected)


def test_finds_the_cpu_tracks(case, assert_same_tracks):
    model, events = case
    found, expected = HoughFinder(model, "cuda")(events[1]), HoughFinder(model)(events[1])
    assert_same_tracks(found.tracks, expected.tracks)
    for name in ("fired_cells", "seeds", "candidates"):
        assert found.counts[name] == expected.counts[name]


def test_dead_regions_vote_and_count_as_no_miss(partly_dead, grid_of, assert_same_tracks):
    model, whole, hits = partly_dead
    finder, grid, cells = HoughFinder(model, "cuda"), grid_of(model, hits), model.passes[0].cells
    expected = fired_cells(Vote(cells, literal=True, dead=model.dead), grid)
    assert len(expected.row) > len(fired_cells(Vote(cells), grid).row)
    np.testing.assert_equal(finder.passes[0].fired_cells(grid), expected)
    found = finder(hits).tracks
    assert len(found) > len(HoughFinder(whole)(hits).tracks)
    assert_same_tracks(found, HoughFinder(model)(hits).tracks)


def test_an_event_without_hits_has_no_tracks(barrel):
    model, events = barrel
    assert len(HoughFinder(replace(model), "cuda")(events[0].take(np.arange(0))).tracks) == 0
