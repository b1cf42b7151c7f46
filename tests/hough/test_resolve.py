"""The order in which candidates are judged."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hitsieve.hough.resolve import _stable_order


@given(st.lists(st.floats(-1e9, 1e9) | st.sampled_from([-3.5, 0.0, 40.0]), max_size=200))
def test_scores_are_sorted_and_ties_keep_their_order(scores):
    assert _stable_order(np.array(scores, float)).tolist() == np.argsort(scores, kind="stable").tolist()
