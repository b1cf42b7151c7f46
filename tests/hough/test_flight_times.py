import pytest

import hitsieve

FORWARD = """
[beam]
sigma_z = 30
sigma_t = 0.2

[[disk]]
z = [200, 260, 320, 380, 440, 500]
r_min = 5
r_max = 200
resolution = 0.01
time_resolution = 0.001
x0 = 0.01

[sample]
particles = "pion"
pt = [0.2, 3]
eta = [2, 3.5]

[event]
tracks = 300
"""


def test_without_a_field_the_speed_is_fitted_and_t0_has_the_error_of_its_place(detector):
    path = detector(FORWARD)
    model, events = (
        hitsieve.train(hitsieve.simulate(path, sample=20_000), hits=2000),
        hitsieve.simulate(path, events=3, seed=1),
    )
    tracks = hitsieve.find(events, model)
    assert "delay" in tracks.parameters
    assert hitsieve.evaluate(tracks, events)["pulls"]["t0"]["width"] == pytest.approx(1, abs=0.2)
