import pytest

import hitsieve

SIX_PLANES = """
[[plane]]
z = [50, 100, 150, 200, 250, 300]
size = [20, 10]
resolution = 0.005
efficiency = 0.95
x0 = 0.001

[sample]
particles = "pion"
p = [5, 5]
x = [-11, 11]
y = [-6, 6]
slope_x = [-0.002, 0.002]
slope_y = [-0.002, 0.002]

[event]
tracks = 4
noise = 6

[faults]
layers = [{ sigma_shift = [1, 1, 0], sigma_turn = [0, 0, 0.03] }]
"""


@pytest.fixture(scope="session")
def simulated(detector):
    """Simulate a misaligned telescope, with these changes to its file."""
    six_planes = detector(SIX_PLANES)
    return lambda changes="", **options: hitsieve.simulate(detector(changes, six_planes), **options)


@pytest.fixture(scope="session")
def events(simulated):
    return simulated(events=400)
