"""Truth at the closest approach, for any beam and any vertex."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hitsieve import Event, Hits, Labels, Particles, Tracks
from hitsieve.data.units import GEV_PER_TESLA_MM, LIGHT_SPEED
from hitsieve.evaluation import match
from hitsieve.evaluation.beam import distance_from_beam
from hitsieve.evaluation.residuals import residuals

COUNT, LAYERS, PROTON = 200, 7, 0.93827209


@given(st.integers(0, 2**32), st.sampled_from([2.0, -3.8]), st.booleans())
def test_a_perfect_fit_of_displaced_helices_leaves_no_residual(seed, field, recorded):
    ranges = {"d0": 30, "z0": 100, "phi": np.pi, "eta": 2, "q_over_pt": 1.5, "t0": 1}
    random = np.random.default_rng(seed)
    fitted = {name: random.uniform(-most, most, COUNT) for name, most in ranges.items()}
    d0, z0, phi, eta, q_over_pt, t0 = fitted.values()
    curvature, pt = -GEV_PER_TESLA_MM * field * q_over_pt, 1 / abs(q_over_pt)
    arc = random.uniform(0, 150, COUNT) + 50 * np.arange(LAYERS + 1)[:, None]  # the vertex, then the hits
    heading = np.exp(1j * (phi + curvature * arc))
    place = 1j * d0 * np.exp(1j * phi) + (heading - np.exp(1j * phi)) / (1j * curvature)
    z, flight = z0 + arc * np.sinh(eta), arc[0] * np.hypot(np.cosh(eta), PROTON / pt) / LIGHT_SPEED
    truth = {"q": np.sign(q_over_pt), "px": pt * heading[0].real, "py": pt * heading[0].imag, "pz": pt * np.sinh(eta)}
    truth |= {"vx": place[0].real, "vy": place[0].imag, "vz": z[0], "vt": t0 + flight, "pdg": np.full(COUNT, 2212)}
    hit, columns = np.arange(COUNT * LAYERS), (each[1:].T.ravel() for each in (place.real, place.imag, z))
    hits = Hits(*columns, hit % LAYERS, field=field if recorded else None)
    event = Event(hits, Labels(hit, hit // LAYERS + 1), Particles(np.arange(COUNT) + 1, truth))
    tracks = Tracks.of_event(0, np.arange(COUNT + 1) * LAYERS, hit, fitted)
    compared = residuals(match(tracks, event))
    assert {name: len(each.residual) for name, each in compared.items()} == dict.fromkeys(ranges, COUNT)
    assert max(abs(each.residual).max() for each in compared.values()) < 1e-5

    with_errors = fitted | {"z0_err": np.ones(COUNT)}
    free, fixed = (
        residuals(match(replace(tracks, columns=with_errors | own), event))["d0"].residual
        for own in ({"d0_err": np.ones(COUNT)}, {})
    )
    assert len(free) == COUNT
    assert len(fixed) < COUNT / 10  # tied to the beam line, which few of these particles come from


@pytest.mark.parametrize(("offset", "slope"), [(0, 0), (0.5, 0), (1.5, 0), (-20, 0), (2, 0.005)])
@pytest.mark.parametrize("secondaries", [0, 0.6])
def test_collisions_are_on_the_beam_line_wherever_it_is(offset, slope, secondaries):
    random = np.random.default_rng(0)
    z, late = random.normal(0, 50, 100).repeat(30), random.random(3000) < secondaries
    away = late * random.uniform(2, 300, 3000) * np.exp(2j * np.pi * random.random(3000))
    place = offset + slope * z + 0.3j * offset + away + random.normal(0, 0.015, 100).repeat(30)
    distance = distance_from_beam(place.real, place.imag, z + abs(away) * random.normal(0, 2, 3000))
    assert ((distance < 1) == ~late).all()


def test_one_vertex_far_from_the_axis_is_a_decay():
    assert distance_from_beam(*np.tile([[30.0], [40.0], [5.0]], 10)).tolist() == [50] * 10
    assert distance_from_beam(*np.tile([[1.5], [0.0], [5.0]], 10)).tolist() == [0] * 10
    assert len(distance_from_beam(*np.zeros((3, 0)))) == 0
