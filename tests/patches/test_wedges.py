"""Real tracks lie whole in a wedge and in a patch."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hitsieve
from hitsieve.patches.barrel import barrel_of
from hitsieve.patches.event import Wedged
from hitsieve.patches.settings import Settings
from hitsieve.simulation import load_detector, simulate_event


def whole_tracks(groups, count, layers=5):
    """Return how many of the first tracks have all their hits in one of the groups of hit ids."""
    whole = np.zeros(count, bool)
    for ids in groups:
        whole |= np.bincount(ids[ids < count * layers] // layers, minlength=count) == layers
    return whole.sum()


def groups_of(patches):
    return np.split(patches.hit_ids, patches.offsets[patches.layer_offsets[1:-1]])


@given(st.sampled_from([1, 2, 3, 7, 128, 1000]), st.floats(0.5, 100), st.sampled_from([-4, -2, 0, 0.5, 2]))
def test_tracks_at_the_threshold_lie_whole_in_a_wedge(make_hits, wedges, min_pt, field):
    edges = [0, np.pi, -np.pi, np.pi / 2, 2 * np.pi / wedges, *np.linspace(-3.2, 3.2, 40)]
    tracks = [(sign / min_pt, phi, 0.3, 0) for phi in edges for sign in (-1, 0, 1)]
    wedged = Wedged.of(barrel_of(make_hits(tracks, field=field)), Settings(field, min_pt, wedges, margin=0))
    ids = wedged.barrel.hit_id[wedged.features.ids]
    assert whole_tracks(np.split(ids, wedged.features.end[:-1, -1]), len(tracks)) == len(tracks)


def test_the_paper_s_wedge_grows_by_one_and_a_half_mrad_a_layer(make_hits):
    wedged = Wedged.of(barrel_of(make_hits([(0.1, 1, 0, 0)])), Settings(2, margin=0))
    assert wedged.layout.growth[0] == pytest.approx(1.5e-3 * np.arange(5), abs=1e-5)


@pytest.mark.parametrize(("radii", "min_pt"), [((50, 100, 150, 200, 250), 10), ((200, 400, 600, 800, 1000), 1)])
def test_margins_keep_scattered_and_bent_tracks(make_hits, random_tracks, radii, min_pt):
    tracks = random_tracks(4000, min_pt)
    tracks[:, 0] = np.sign(tracks[:, 0]) / min_pt
    hits = make_hits(tracks, radii, seed=1)
    kept, bare = (groups_of(hitsieve.cover(hits, min_pt=min_pt, margin=margin)) for margin in (None, 0))
    assert whole_tracks(bare, 4000) < whole_tracks(kept, 4000) == 4000


def test_pixel_barrel_has_the_authors_hits_per_wedge():
    detector, inside = load_detector("pixel-barrel"), []
    for number in range(6):
        wedged = Wedged.of(barrel_of(simulate_event(detector, number, 0).hits), Settings(2, margin=0))
        r, z = wedged.barrel.r[wedged.features.ids], wedged.features.coordinate
        inside.append(np.bincount(np.rint(r[abs(z) < 150 + 1.4 * r] / 50).astype(int))[1:] / 128)
    assert np.mean(inside, axis=0) == pytest.approx([66, 55, 48, 46, 44], rel=0.17)
