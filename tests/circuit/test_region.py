import re
import shlex

import numpy as np
import pytest

import hitsieve
from hitsieve.circuit.region import MAX_CELLS, Boxes, choose_pass, select
from hitsieve.circuit.shape import shape_for
from hitsieve.circuit.vectors import vote_on
from hitsieve.hough.model.array import limits_of


def region(model, numbers=None, **ranges):
    return select(Boxes.of(model, model.passes[0]), model.passes[0].cells, numbers, ranges)


def test_a_small_model_is_taken_whole(planes):
    assert list(region(planes)) == list(range(planes.cell_count))


def test_the_region_about_a_track_has_a_cell_that_it_fires(muon_collider):
    event = hitsieve.simulate("muon-collider", events=1, background=0, seed=4)[0]
    cells, particles, found = muon_collider.passes[0].cells, event.particles, []
    for index in range(40):
        px, py, pz, charge = (particles[name][index] for name in ("px", "py", "pz", "q"))
        pt = np.hypot(px, py)
        phi, eta, bending = np.arctan2(py, px), np.arcsinh(pz / pt), charge / pt
        numbers = region(muon_collider, phi=(phi - 0.01, phi + 0.01), eta=(eta, eta), q_over_pt=(bending, bending))
        own_ids = event.labels.hit_id[event.labels.particle_id == particles.particle_id[index]]
        own = event.hits.take(np.isin(event.hits.hit_id, own_ids))
        assert len(numbers) < 1000
        found.append(len(vote_on(muon_collider, cells, limits_of(cells, numbers), [own])[0].sizes) > 0)
    assert sum(found) >= 34


def test_a_range_of_phi_can_run_through_pi(muon_collider):
    others = {"eta": (0.5, 0.5), "q_over_pt": (0.1, 0.1)}
    through = region(muon_collider, phi=(3.1, -3.1), **others)
    phi = Boxes.of(muon_collider, muon_collider.passes[0]).centres(through)[:, 0]
    assert abs(phi).min() > 3.09
    assert np.sum(phi > 0) == np.sum(phi < 0) > 0
    assert list(region(muon_collider, PHI=(3.1, 2 * np.pi - 3.1), **others)) == list(through)


@pytest.mark.parametrize(
    ("name", "ranges"), [("telescope", {}), ("muon_collider", {}), ("muon_collider", {"eta": (1, 2)})]
)
def test_a_refusal_proposes_regions_that_work(request, name, ranges):
    model = request.getfixturevalue(name)
    with pytest.raises(hitsieve.InputError, match=f"the limit is {MAX_CELLS:,}") as refusal:
        region(model, **ranges)
    _, by_range, count, by_number = str(refusal.value).splitlines()
    proposed = dict(word.split("=") for word in shlex.split(by_range)[1::2])
    proposed = {name: tuple(map(float, ends.split(":"))) for name, ends in proposed.items()}
    assert f"which has {len(region(model, **proposed)):,} cells" in count
    assert all(low <= proposed[name][0] and proposed[name][1] <= high for name, (low, high) in ranges.items())
    assert len(region(model, tuple(map(int, re.findall(r"\d+", by_number))))) == 1024


@pytest.mark.parametrize(
    ("numbers", "ranges", "message"),
    [
        ((5, 5), {}, "FIRST below STOP"),
        ((-1, 5), {}, "within 0:"),
        ((0, 10**12), {}, "within 0:"),
        ((0, MAX_CELLS + 1), {}, "--cells 0:1024"),
        ((0, 5), {"eta": (0, 1)}, "leave out"),
        (None, {"pt": (3, 4)}, "no parameter 'pt'.*q_over_pt"),
        (None, {"eta": (1, 0)}, "the lower first"),
        (None, {"phi": (0, np.nan)}, "two numbers"),
        (None, {"eta": (7, 8)}, "no cell lies in --range eta=7:8"),
    ],
)
def test_bad_regions(muon_collider, numbers, ranges, message):
    with pytest.raises(hitsieve.InputError, match=message):
        region(muon_collider, numbers, **ranges)


def test_a_missing_pass(planes):
    with pytest.raises(hitsieve.InputError, match="no pass 0: choose among 1"):
        choose_pass(planes, 0)


def test_the_default_depth_holds_a_typical_event(planes):
    cells = planes.passes[0].cells
    limits = limits_of(cells, region(planes))
    votes = vote_on(planes, cells, limits, [event.hits for event in hitsieve.simulate("planes", events=10)])
    fullest = max(vote.sizes.max() for vote in votes)
    assert fullest <= shape_for(planes, cells, limits, 64, None, 0).depth < 8 * fullest
