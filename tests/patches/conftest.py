"""Events from a few lines of geometry, so that these tests share no physics with the package."""

import numpy as np
import pytest

from hitsieve import Hits

RADII = (50.0, 100.0, 150.0, 200.0, 250.0)


def helix_points(tracks, radii, field, rng=None):
    """Step tracks (q/pT, phi, eta, z0) from cylinder to cylinder. With `rng`, they scatter and are smeared."""
    q_over_pt, heading, eta, z = np.array(tracks, float).reshape(-1, 4).T
    curvature = -0.299792458e-3 * field * np.where(q_over_pt == 0, 1e-12, q_over_pt)
    place, slope, points = np.zeros(len(z), complex), np.sinh(eta), []
    if rng is not None:
        place += 0.01j * np.exp(1j * heading) * rng.normal(size=len(z))
    for radius in radii:
        length = radius - abs(place)
        for _ in range(12):
            half_turn = curvature * length / 2
            reached = place + length * np.sinc(half_turn / np.pi) * np.exp(1j * (heading + half_turn))
            arc, length = length, length + radius - abs(reached)
        place, z, heading = reached, z + slope * arc, heading + curvature * arc
        blur, kinks = np.zeros((2, 2, len(z))) if rng is None else rng.normal(size=(2, 2, len(z)))
        seen = place * np.exp(0.0144j * blur[0] / radius)
        points.append([seen.real, seen.imag, z + 0.0144 * blur[1]])
        angle = 0.0136 * abs(q_over_pt) * np.sqrt(0.04 * np.hypot(1, slope))
        heading, slope = heading + angle * kinks[0], slope + angle * np.hypot(1, slope) * kinks[1]
    return np.transpose(points, (2, 0, 1))


@pytest.fixture(scope="session")
def make_hits():
    """Track t has the hits t * layers + layer; `noise` hits a layer follow."""

    def make(tracks, radii=RADII, field=2.0, noise=0, seed=None, event_id=0):
        rng = None if seed is None else np.random.default_rng(seed)
        points = helix_points(tracks, radii, field, rng).reshape(-1, 3)
        layer = np.arange(len(points) + noise * len(radii)) % len(radii)
        if noise:
            r = np.array(radii)[layer[len(points) :]]
            phi, z = rng.uniform(-np.pi, np.pi, len(r)), rng.uniform(-1, 1, len(r)) * (150 + 1.4 * r)
            points = np.vstack([points, np.column_stack([r * np.cos(phi), r * np.sin(phi), z])])
        return Hits(*points.T, layer, event_id=event_id, field=field)

    return make


@pytest.fixture(scope="session")
def random_tracks():
    def draw(count, min_pt=10.0, seed=0):
        high = np.array([1 / min_pt, np.pi, 1.1, 150])
        return np.random.default_rng(seed).uniform(-high, high, (count, 4))

    return draw
