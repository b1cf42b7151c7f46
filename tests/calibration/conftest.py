import pytest

import hitsieve

BARREL = """
[field]
bz = 2.0

[beam]
sigma_xy = 0.01
sigma_z = 30
sigma_t = 0.05

{barrels}
[sample]
particles = "pion"
pt = [1.5, inf]
eta = [-1, 1]

[event]
tracks = 300
noise = 500
"""
LAYER = """
[[barrel]]
radius = {radius}
half_length = {length}
staves = 16
modules = {{ size = [{width}, {length}], rows = 2, tilt = 0.1 }}
resolution = [0.015, 0.05]
time_resolution = 0.03
x0 = 0.003
"""


@pytest.fixture(scope="session")
def nominal(detector):
    radii = (40, 80, 130, 190, 260, 340, 430)
    barrels = "".join(LAYER.format(radius=r, length=150 + 1.3 * r, width=0.42 * r) for r in radii)
    return detector(BARREL.format(barrels=barrels))


@pytest.fixture(scope="session")
def model(nominal):
    return hitsieve.train(hitsieve.simulate(nominal, sample=30_000), hits=3_000)


@pytest.fixture(scope="session")
def recorded(detector, nominal):
    """Events of the detector with this text added to its file."""
    return lambda text, events, seed=1: hitsieve.simulate(detector(text, nominal), events=events, seed=seed)
