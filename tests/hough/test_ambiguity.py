"""Choosing among candidates that share hits."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hitsieve.hough.ambiguity import resolve
from hitsieve.hough.finding.workspace import IN_A_CORE, Candidates


def chosen(*given, contested=0):
    """Each is (score, a hit for each layer, overlap hits). Return the accepted ones' hits by their number."""
    count = len(given)
    hits = np.zeros((count, 20), np.uint32)
    for row, (_, own, further) in enumerate(given):
        hits[row, : len(own) + len(further)] = [*own, *further]
    scores, layers, further = np.array([(score, len(own), len(more)) for score, own, more in given]).T.copy()
    sizes = (layers.astype(int), (layers + further).astype(int))
    candidates = Candidates(
        1.0 * scores, *np.zeros((2, count)), *sizes, np.full(count, contested), hits, np.zeros((count, 1))
    )
    accepted = resolve(candidates, np.array([count]), 2.0, 100)[1]
    return {row: hits[row, : candidates.hit_count[row]].tolist() for row in accepted.tolist()}


def test_the_better_of_two_rivals_wins():
    assert chosen((20, [0, 1, 2, 3, 4], []), (30, [0, 1, 5, 6, 7], [])) == {1: [0, 1, 5, 6, 7]}


def test_only_a_long_and_strong_track_may_share_a_hit():
    best = 40, [0, 1, 2, 3, 4], []
    assert list(chosen(best, (30, [0, 5, 6, 7, 8], []))) == [0, 1]
    assert list(chosen(best, (30, [0, 5, 6, 7], []))) == [0]
    assert list(chosen(best, (5, [0, 5, 6, 7, 8], []))) == [0]


def test_tracks_in_the_core_of_a_jet_may_share_more():
    rivals = (60, [0, 1, 2, 3, 4, 5], []), (50, [0, 1, 6, 7, 8, 9], [])
    assert list(chosen(*rivals, contested=IN_A_CORE - 1)) == [0]
    assert list(chosen(*rivals, contested=IN_A_CORE)) == [0, 1]


def test_an_overlap_hit_goes_to_the_better_track():
    assert chosen((20, [0, 1, 2], [8, 9]), (30, [3, 4, 5], [8])) == {1: [3, 4, 5, 8], 0: [0, 1, 2, 9]}


def test_sure_tracks_let_a_weak_one_in():
    weak = 1, [0, 1, 2], []
    assert not chosen(weak)
    assert list(chosen(weak, (30, [3, 4, 5], []), (20, [6, 7, 8], []))) == [1, 2, 0]


@given(st.lists(st.floats(3, 1e9) | st.sampled_from([3.5, 40.0]), min_size=1, max_size=30))
def test_the_best_come_first_and_ties_keep_their_order(scores):
    separate = [(score, range(3 * row, 3 * row + 3), []) for row, score in enumerate(scores)]
    assert list(chosen(*separate)) == np.argsort(np.negative(scores), kind="stable").tolist()
