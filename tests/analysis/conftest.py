import numpy as np
import pytest

from hitsieve import Tracks
from hitsieve.data.helix import perigee
from hitsieve.data.units import GEV_PER_TESLA_MM, LIGHT_SPEED


@pytest.fixture(scope="session")
def as_tracks():
    def make(values, covariance, event_id=0, **others):
        """Return Tracks with these parameters, which have a [track, parameter, parameter] covariance."""
        count, columns = len(covariance), {}
        for index, (name, column) in enumerate(values.items()):
            columns |= {name: np.full(count, column, float), f"{name}_err": covariance[:, index, index] ** 0.5}
        columns["covariance"] = covariance[:, *np.tril_indices(len(values))]
        columns |= {name: np.full(count, value) for name, value in others.items()}
        return Tracks.of_event(event_id, np.arange(count + 1), np.arange(count), columns)

    return make


@pytest.fixture(scope="session")
def measured(as_tracks):
    def make(birth, momentum, charge, rng, *, bz=2.0, time=None, event_id=0):
        """Return the tracks of particles, with errors as from scattering at a radius of 30 mm."""
        pt = np.hypot(*momentum.T[:2])
        phi, eta = np.arctan2(momentum[:, 1], momentum[:, 0]), np.arcsinh(momentum[:, 2] / pt)
        with np.errstate(invalid="ignore"):
            true, path = perigee(birth, phi, eta, -GEV_PER_TESLA_MM * bz * charge / pt)
        values = {name: true[name] for name in ("d0", "z0", "phi", "eta")} | {"q_over_pt": charge / pt}
        values |= {"t0": 0 * pt if time is None else time - path / LIGHT_SPEED}
        kick, root = 0.0012 / pt * np.cosh(eta) ** 0.5, np.zeros((len(pt), 6, 6))
        root[:, range(6), range(6)] = 0.012, 0.02, 0, 0, 0.005, 0.03
        root[:, 2, 2], root[:, 0, 2], root[:, 3, 3], root[:, 1, 3] = kick, -30 * kick, kick, -30 * kick * np.cosh(eta)
        errors = dict(zip(values, (root @ rng.normal(size=(len(pt), 6, 1)))[..., 0].T, strict=True))
        kept = [0, 1, 2, 3] + [4] * (bz != 0) + [5] * (time is not None)
        values = {name: values[name] + errors[name] for name in np.array(list(values))[kept].tolist()}
        return as_tracks(values, (root @ root.mT)[:, kept][:, :, kept], event_id, bz=bz)

    return make


@pytest.fixture(scope="session")
def collisions(measured):
    def make(count, seed, *, size=12, beam=(0, 0, 0, 0), width=0.015, timed=False, eta=(-2.5, 2.5), bz=2.0):
        """Return the tracks of one event, the true [collision, x y z t], and each track's collision."""
        rng = np.random.default_rng(seed)
        true = rng.normal(size=(count, 4)) * (width, width, 50, 0.18)
        true[:, :2] += np.add(beam[:2], np.outer(true[:, 2], beam[2:]))
        source = np.repeat(np.arange(count), 2 + rng.poisson(size - 2, count))
        phi, eta = rng.uniform(-np.pi, np.pi, len(source)), rng.uniform(*eta, len(source))
        momentum = (np.array([np.cos(phi), np.sin(phi), np.sinh(eta)]) * (0.7 + rng.exponential(1, len(source)))).T
        charge, time = rng.choice([-1, 1], len(source)), true[source, 3] if timed else None
        return measured(true[source, :3], momentum, charge, rng, bz=bz, time=time, event_id=seed), true, source

    return make
