import numpy as np
import pytest

import hitsieve

BARREL = """
[field]
bz = 2.0

[beam]
sigma_xy = 0.01
sigma_z = 30

[[barrel]]
radius = [40, 80, 130, 190, 260, 340, 430, 530]
half_length = 900
resolution = [0.015, 0.05]
x0 = 0.01

[sample]
particles = "pion"
pt = [0.4, 2, inf]
eta = [-1, 1]

[event]
tracks = 200
"""


@pytest.fixture(scope="session")
def solenoid(detector):
    return detector(BARREL)


@pytest.fixture(scope="session")
def model(solenoid):
    return hitsieve.train(hitsieve.simulate(solenoid, sample=20_000), hits=2_000)


@pytest.fixture(scope="session")
def event(solenoid):
    return hitsieve.simulate(solenoid, events=1, seed=1)[0]


@pytest.fixture(scope="session")
def assert_honest():
    """Find 2,000 new tracks. Their pulls must be unit Gaussians, and their chi2 probabilities flat."""
    from scipy.stats import chi2

    def check(model, path, names, change=lambda hits: hits, **options):
        events = hitsieve.simulate(path, events=10, seed=2)
        tracks = hitsieve.find([change(event.hits) for event in events], model, **options)
        result = hitsieve.evaluate(tracks, events)
        assert result["all"] > 0.95
        for figure, expected in (("width", 1), ("median", 0)):
            pulls = {name: result["pulls"][name][figure] for name in names}
            assert pulls == pytest.approx(dict.fromkeys(names, expected), abs=0.12), figure
        fifths = np.histogram(chi2.sf(tracks["chi2"], tracks["ndf"]), 5, (0, 1))[0] / len(tracks)
        assert fifths == pytest.approx(0.2, abs=0.05)
        return result

    return check
