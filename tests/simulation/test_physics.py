"""The simulation against closed formulas."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from particle import Particle
from scipy.integrate import solve_ivp

from hitsieve.data.units import GEV_PER_TESLA_MM, LIGHT_SPEED
from hitsieve.simulation import simulate_event, simulate_sample
from hitsieve.simulation.description import Solenoid
from hitsieve.simulation.field import solenoid_field
from hitsieve.simulation.generators import Births
from hitsieve.simulation.propagation import propagate
from hitsieve.simulation.species import SPECIES, charge_of
from hitsieve.simulation.streams import Streams

RADII = np.array([30.0, 100.0, 400.0, 900.0])
BARREL = f"[[barrel]]\nradius = {RADII.tolist()}\nhalf_length = 20000\nresolution = 0\ntime_resolution = 0\n"
PLANES = "[[plane]]\nz = [100, 1100]\nsize = 4000\nresolution = 0\n"


def truth(event, *names):
    """Return these columns of each hit's particle."""
    return [event.particles[name][event.labels.particle_id - 1] for name in names]


def flown_from(detector, pdg, vertex, momentum, seed=0):
    rng = Streams([np.random.default_rng(seed)])
    return propagate(detector, Births(pdg, vertex, np.zeros(len(pdg)), momentum, rng.each(len(pdg))), rng)


def fly(detector, vertex, momentum, pdg=-13):
    return flown_from(detector, np.array([pdg]), np.array([vertex], float).T, np.array([momentum], float).T).hits


@pytest.mark.parametrize("bz", [2.0, -3.5])
def test_hits_lie_on_the_helix_at_the_right_time_and_loopers_stop_at_their_apex(detector_from, bz):
    detector = detector_from(f"field.bz = {bz}\n{BARREL}[sample]\nparticles = 'proton'\npt = [0.02, inf]")
    event = simulate_sample(detector, 5000, 1)
    q, px, py, pz = truth(event, "q", "px", "py", "pz")
    hits, pt = event.hits, np.hypot(px, py)
    rho = pt / (GEV_PER_TESLA_MM * abs(bz))
    half_turn = np.arcsin(RADII[hits.layer_id] / (2 * rho))
    steep = half_turn < 1.4
    expected = RADII[hits.layer_id] * np.exp(1j * (np.arctan2(py, px) - q * np.sign(bz) * half_turn))
    assert hits.x[steep] + 1j * hits.y[steep] == pytest.approx(expected[steep], rel=1e-4)
    assert abs(hits.x + 1j * hits.y - expected)[pt > 3].max() < 5e-3
    assert hits.z[steep] == pytest.approx((2 * rho * half_turn * pz / pt)[steep], rel=1e-4)
    energy = np.sqrt(pt**2 + pz**2 + 0.9382721**2)
    assert hits.t[steep] == pytest.approx((2 * rho * half_turn * energy / pt / LIGHT_SPEED)[steep], rel=1e-4)

    apex = 2 * np.hypot(event.particles["px"], event.particles["py"]) / (GEV_PER_TESLA_MM * abs(bz))
    counts = np.bincount(event.labels.particle_id, minlength=5001)[1:]
    assert set(counts) >= {1, 2, 3, 4}
    assert (counts == np.searchsorted(RADII, apex)).mean() > 0.998


@pytest.fixture(scope="module")
def fieldless(detector_from):
    return detector_from(BARREL)


@given(st.floats(-800, 800), st.floats(-800, 800), st.floats(-np.pi, np.pi), st.floats(-2, 2))
def test_a_straight_line_from_anywhere_meets_each_cylinder_in_its_way(fieldless, x, y, phi, slope):
    hits = fly(fieldless, (x, y, 0), (np.cos(phi), np.sin(phi), slope))
    ahead, miss = -(x * np.cos(phi) + y * np.sin(phi)), abs(x * np.sin(phi) - y * np.cos(phi))
    if abs(RADII - miss).min() > 0.1 and abs(RADII - np.hypot(x, y)).min() > 0.1:
        chords = np.sqrt(RADII[miss < RADII] ** 2 - miss**2)
        distances = np.sort(np.concatenate([ahead - chords, ahead + chords]))
        assert hits["z"] == pytest.approx(slope * distances[distances > 0], abs=1e-4)


def test_a_track_in_a_displaced_solenoid_agrees_with_a_plain_integration(detector_from):
    detector = detector_from(
        "[field]\nbz = 2\nsolenoid = { radius = 1200, length = 3000, centre = [100, -50, 200] }\n"
        "[[disk]]\nz = [1000, 2500]\nr_max = 1000\nresolution = 0"
    )
    coil, momentum = Solenoid(radius=1200, length=3000), np.array([0.4, 0.3, 2.0])

    def motion(_, state):
        x, y, z = state[:3] - (100, -50, 200)
        radial, axial = solenoid_field(coil, np.hypot(x, y), z)
        field = 2 * np.array([radial * x / np.hypot(x, y), radial * y / np.hypot(x, y), axial])
        change = [*state[3:], *np.cross(state[3:], field) * GEV_PER_TESLA_MM / np.linalg.norm(momentum)]
        return np.array(change) / state[5]

    path = solve_ivp(motion, (0, 2500), [0, 0, 0, *momentum / np.linalg.norm(momentum)], t_eval=[1000, 2500], rtol=1e-8)
    hits = fly(detector, (0, 0, 0), momentum)
    assert np.array([hits["x"], hits["y"]]) == pytest.approx(path.y[:2], abs=0.03)


def test_the_solenoid_has_the_known_field_on_its_axis_and_no_divergence():
    coil, z = Solenoid(radius=1000, length=4000), np.linspace(-3000, 3000, 13)
    on_axis = sum(end / np.hypot(end, 1000) for end in (2000 - z, 2000 + z))
    assert solenoid_field(coil, np.zeros(1), z)[1] == pytest.approx(on_axis / on_axis[6])
    flux = [r * solenoid_field(coil, np.array(r), z)[0] for r in (599.5, 600.5)]
    axial = [solenoid_field(coil, np.array(600.0), z + step)[1] for step in (-0.5, 0.5)]
    assert (flux[1] - flux[0]) / 600 == pytest.approx(axial[0] - axial[1], abs=1e-8)


@pytest.mark.parametrize(
    ("settings", "width"),
    [
        ("x0 = 0.04", 0.0136 / 2 * np.sqrt(0.05) * (1 + 0.038 * np.log(0.05))),
        ("x0 = 0.04\n[physics]\nslant = false", 0.0136 / 2 * 0.2 * (1 + 0.038 * np.log(0.04))),
        ("kick = 0.003", 0.003 / 2),
        ("x0 = 0.04\n[physics]\nscattering = false", 0),
    ],
)
def test_scattering_has_highlands_width(detector_from, settings, width):
    detector = detector_from(f"{PLANES}{settings}\n[sample]\np = [2, 2]\nslope_x = [0.75, 0.75]")
    hits = simulate_sample(detector, 20_000, 2).hits
    assert len(hits) == 40_000
    assert hits.y[hits.layer_id == 1].std() / 1250 == pytest.approx(width, rel=0.02)


def test_energy_loss_is_silicons_and_grows_for_slow_particles(detector_from):
    detector = detector_from(f"{PLANES}x0 = 0.005")

    def loss(p):
        flown = flown_from(detector, np.full(5000, 2212), np.zeros((3, 5000)), np.tile([[0], [0], [p]], 5000), seed=3)
        after = np.linalg.norm(flown.ends.momentum, axis=0)
        return np.median(np.hypot(p, 0.93827) - np.hypot(after, 0.93827))

    assert loss(10.0) == pytest.approx(0.29e-3 * 0.937, rel=0.1)  # 0.29 MeV in a millimetre
    assert loss(0.938) / loss(10.0) == pytest.approx(2, rel=0.05)


def test_resolution_and_holes(detector_from):
    detector = detector_from(
        "[[barrel]]\nradius = 100\nhalf_length = 900\nresolution = [0.01, 0.2]\ntime_resolution = 0.03\n"
        "efficiency = 0.9\n[sample]\npt = [100, 100]"
    )
    event = simulate_sample(detector, 20_000, 4)
    hits, (px, py, pz) = event.hits, truth(event, "px", "py", "pz")
    assert len(hits) == pytest.approx(18_000, abs=150)
    assert np.hypot(hits.x, hits.y) == pytest.approx(100)
    assert ((hits.x * py - hits.y * px) / 100).std() == pytest.approx(0.01, rel=0.03)
    assert (hits.z - pz).std() == pytest.approx(0.2, rel=0.03)
    assert (hits.t - np.hypot(100, pz) / LIGHT_SPEED).std() == pytest.approx(0.03, rel=0.03)


def test_cluster_sizes_follow_the_path_in_the_sensor(detector_from):
    detector = detector_from(
        "[[plane]]\nz = 10\nsize = 500\npitch = [0.05, 0.1]\nthickness = 0.3\n"
        "[sample]\np = [1, 1]\nx = [-9, 9]\ny = [-9, 9]\nslope_x = [0.9, 0.9]\nslope_y = [0, 0]"
    )
    event = simulate_sample(detector, 10_000, 5)
    hits, (vx, vy) = event.hits, truth(event, "vx", "vy")
    assert set(hits.extras["cluster_u"]) == {6, 7}
    assert hits.extras["cluster_u"].mean() == pytest.approx(1 + 0.3 * 0.9 / 0.05, abs=0.02)
    assert set(hits.extras["cluster_v"]) == {1}
    assert abs(hits.x - vx - 9).max() < 0.002
    assert (hits.y - vy).std() == pytest.approx(0.1 / np.sqrt(12), rel=0.03)


def test_kaons_decay_in_flight_to_a_muon_of_their_charge(detector_from):
    text = f"physics.decays = true\n{PLANES}[sample]\nparticles = 'kaon+'\np = [1, 1]\nslope_x = [0, 0]\n"
    event = simulate_sample(detector_from(text), 20_000, 6)
    assert len(event.particles) == 20_000
    assert (event.hits.layer_id == 1).sum() / 20_000 == pytest.approx(np.exp(-1100 * 0.493677 / 3711), abs=0.008)

    particles = simulate_sample(detector_from(text + "secondaries = true"), 2000, 6).particles
    muons = particles.take(np.arange(2000, len(particles)))
    assert len(muons) > 150
    assert set(muons["pdg"]) == {-13}
    assert set(muons["q"]) == {1}
    across = np.hypot(muons["px"], muons["py"])
    energy = np.sqrt(across**2 + muons["pz"] ** 2 + 0.1056584**2)
    assert np.hypot(1, 0.493677) - energy == pytest.approx(np.hypot(across, 1 - muons["pz"]))  # a massless neutrino


def test_a_neutral_kaon_is_seen_only_by_its_two_pions(detector_from):
    event = simulate_event(detector_from(f"{BARREL}[event]\ntracks = 1\nparticles = 'k-short'\npt = [2, 2]"), 0, 7)
    assert sorted(event.particles["pdg"]) == [-211, 211]
    momenta = np.array([event.particles[name] for name in ("px", "py", "pz")])
    energy = np.hypot(np.linalg.norm(momenta, axis=0), 0.1395704).sum()
    assert energy**2 - (momenta.sum(axis=1) ** 2).sum() == pytest.approx(0.497611**2)


@pytest.mark.parametrize(("particle", "survivors"), [("pion", np.exp(-0.2)), ("muon", 1)])
def test_only_hadrons_interact_and_their_products_start_in_the_material(detector_from, particle, survivors):
    detector = detector_from(
        f"physics.interactions = true\n{PLANES}l0 = [0.2, 0]\n"
        f"[event]\ntracks = 10000\nparticles = '{particle}'\np = [5, 5]\nslope_x = [0, 0]"
    )
    event = simulate_event(detector, 0, 8)
    primary = event.labels.particle_id <= 10_000
    assert (primary & (event.hits.layer_id == 1)).sum() / 10_000 == pytest.approx(survivors, abs=0.012)
    assert (len(event.particles) > 10_500) == (particle == "pion")
    assert event.particles["vz"][10_000:] == pytest.approx(100, abs=0.01)


@pytest.mark.parametrize("species", SPECIES, ids=lambda species: species.name)
def test_species_agree_with_the_particle_data_group(species):
    listed = Particle.from_pdgid(species.pdg)
    assert species.mass == pytest.approx(listed.mass / 1000, rel=1e-4)
    assert charge_of(np.array([species.pdg, -species.pdg])).tolist() == [listed.charge, -listed.charge]
    if species.products:
        assert species.decay_length == pytest.approx(listed.ctau, rel=0.01)


def test_electrons_alone_radiate_and_keep_one_part_in_e_over_a_radiation_length(detector_from):
    detector, count = detector_from(f"{PLANES}x0 = 0.25\n[physics]\nscattering = false"), 20_000
    pdg, momentum = np.resize([11, -11, 13, 211], count), np.outer([0, 0, 1000.0], np.ones(count))
    flown = flown_from(detector, pdg, 0 * momentum, momentum)
    kept, electron = flown.ends.momentum[2] / 1000, abs(pdg) == 11
    assert kept[electron].mean() == pytest.approx(np.exp(-0.5), abs=0.01)
    assert np.mean(kept[electron] ** 2) == pytest.approx(3 ** (-0.5 / np.log(2)), abs=0.01)
    assert kept[~electron].min() > 0.999
