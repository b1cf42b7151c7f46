"""A telescope's tracks are compared along whichever axis its beam runs."""

import numpy as np
import pytest

from hitsieve import Event, Hits, Labels, Particles, Tracks, evaluate
from hitsieve.report.scene import Scene

COUNT, PLANES = 30, 4


@pytest.mark.parametrize("measured", [1, 2])
@pytest.mark.parametrize(("u", "v", "beam"), ["xyz", "yzx", "zxy"])
def test_a_perfect_fit_leaves_no_residual(u, v, beam, measured):
    random = np.random.default_rng(0)
    start = {u: random.normal(0, 5, COUNT), v: random.normal(0, 5, COUNT), beam: np.full(COUNT, -10.0)}
    slope = {u: random.normal(0, 0.01, COUNT), v: random.normal(0, 0.01, COUNT), beam: np.ones(COUNT)}
    hit = np.arange(COUNT * PLANES)
    track, plane = np.divmod(hit, PLANES)
    hits = Hits(*(start[axis][track] + slope[axis][track] * 100 * (plane + 1) for axis in "xyz"), plane)
    truth = {f"v{axis}": start[axis] for axis in "xyz"} | {f"p{axis}": 5 * slope[axis] for axis in "xyz"}
    event = Event(hits, Labels(hit, track + 1), Particles(np.arange(COUNT) + 1, truth | {"q": np.ones(COUNT)}))
    fitted = {"q_over_p": 0.2 / np.linalg.norm(list(slope.values()), axis=0)}
    for axis in (u, v)[:measured]:
        fitted |= {f"{axis}0": start[axis], f"t{axis}": slope[axis]}
    compared = evaluate(Tracks.of_event(0, np.arange(COUNT + 1) * PLANES, hit, fitted), event)["resolutions"]
    assert {name: each["count"] for name, each in compared.items()} == dict.fromkeys(fitted, COUNT)
    assert max(each["rms"] for each in compared.values()) < 1e-12
    assert [view.across for view in Scene(hits).views] == [beam, beam]
