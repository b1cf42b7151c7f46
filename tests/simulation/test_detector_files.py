"""Reading detector files and field maps, and what their mistakes say."""

import itertools
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hitsieve import InputError
from hitsieve.simulation import load_detector, simulate_event, simulate_sample

BARREL = "[[barrel]]\nradius = [50, 100]\nhalf_length = 500\nresolution = 0.01\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "add a [[barrel]]"),
        ("[[barrel]\n", "not valid TOML"),
        (BARREL + "eficiency = 0.9", "barrel.eficiency is not a known key: did you mean 'efficiency'?"),
        (BARREL + "[feild]", "did you mean 'field'?"),
        (BARREL + "efficiency = 99", "barrel.efficiency is 99: make it a number from 0 to 1"),
        (BARREL + "x0 = '1%'", "barrel.x0 is '1%': make it a number"),
        (BARREL + "x0 = nan", "barrel.x0 is nan"),
        (BARREL + "x0 = [0.1, 0.1, 0.1]", "barrel.x0 has 3 values for 2 layers"),
        (BARREL + "pitch = 0.05", "pitch and thickness go together"),
        (BARREL + "layer_id = 1", "two layers have volume_id 0 and layer_id 1"),
        (BARREL + BARREL, "two layers overlap at radius = 50"),
        (BARREL + "[[barrel]]\nradius = -7", "barrel[2] lacks the key 'half_length'"),
        (BARREL + "[[disk]]\nz = 600\nr_min = 90\nr_max = 80\nresolution = 1", "make it less than r_max"),
        (BARREL + "[sample]\npt = [5, 1]", "sample.pt is [5, 1]: make it a rising list"),
        (BARREL + "[sample]\npt = [0, 1]", "sample.pt is 0"),
        (BARREL + "[sample]\nparticles = ['pions']", "did you mean 'pion'?"),
        (BARREL + "[sample]\nslope_x = [0, 1]", "sample.p is missing"),
        (BARREL + "[physics]\nscattering = 'no'", "true or false"),
        (BARREL + "[field]\nbz = 2\nsolenoid = { radius = 1.2, length = 5 }", "must enclose the layers"),
        (BARREL + "[field]\nmap = 'absent.csv'", "absent.csv, which is not a file"),
        ("[[plane]]\nz = [7, 7]\nsize = 9\nturn_x = 1\nresolution = 0", "two layers overlap at z = 7"),
        (BARREL + "shared_id = true", "shared_id needs layer_id"),
        (BARREL + "stereo = 0.02", "barrel.stereo needs strip_length"),
        (BARREL + "lean = 0.5", "lean needs staves"),
        (BARREL + "late = { share = 0.1, mean = 1 }", "late needs time_resolution"),
        (BARREL + "x0 = { first = 0, last = 1 }", "barrel.x0 lacks the key 'count'"),
        (BARREL + "x0 = { first = 0, last = 1, count = 1e6 }", "barrel.x0.count is 1000000.0: make it a whole number"),
        (BARREL + "x0 = { first = 0, last = 7, count = 2 }", "barrel.x0 is 7.0: make it a number from 0 to 1"),
        (BARREL + "[beam]\naxis = 'w'", "beam.axis is 'w': make it one of"),
        (BARREL + "[[magnet]]\nz = [5, 5]", "magnet.z must span a length"),
        (BARREL + "[[cone]]\nz_from = 1\nz_to = 1\nr_from = 1\nr_to = 2\npassive = true", "describe a [[disk]]"),
        (BARREL + "[[faults.layers]]\nlayer_id = 2", "faults.layers.layer_id is 2, which does not exist there"),
        (BARREL + "[[faults.layers]]\nmodule_id = 0", "faults.layers.module_id is not a known key"),
        (BARREL + "[[faults.modules]]\nclock = 1", "faults.modules sets a clock, and its layers have none"),
        ("field = 2\n" + BARREL, "field is 2: make it one table"),
        ("based_on = 'vello'", "did you mean 'velo'?"),
    ],
)
def test_a_mistake_is_named_with_its_file_and_remedy(detector_from, text, message):
    with pytest.raises(InputError, match=r"mine\d+\.toml: .*" + re.escape(message)):
        detector_from(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "events would be empty"),
        ("noise_share = 0\n[event]\nnoise = 5", "no place for noise"),
        ("time_resolution = 0.1\n[event]\nnoise = 5\ntime_window = [50, 60]", "holds almost no noise"),
    ],
)
def test_an_event_that_cannot_be_made_is_refused(detector_from, text, message):
    with pytest.raises(InputError, match=message):
        simulate_event(detector_from(BARREL + text), 0, 0)


@pytest.mark.parametrize(
    ("text", "message"),
    [("[sample]\neta = [8, 9]", "aim"), ("[sample.displaced]\nfraction = 0.5", "hardly a displaced track")],
)
def test_a_sample_that_misses_the_layers_is_refused(detector_from, text, message):
    with pytest.raises(InputError, match=message):
        simulate_sample(detector_from(BARREL + text), 100, 0)


KEYS = ["barrel.x0", "barrel.resolution", "barrel.kick", "barrel.layer_id", "barrel.modules", "beam.sigma_z", "beam"]
KEYS += [
    "field.bz",
    "field.by",
    "sample.pt",
    "sample.eta",
    "sample.particles",
    "event.tracks",
    "disk",
    "collisions.eta",
]
KEYS += ["barrel.strip_length", "disk.strip_length", "beam.slope", "physics.turns", "magnet.z", "faults.layers"]
VALUES = ["0", "1", "-1", "0.5", "inf", "true", "'pion'", "[]", "[0, 0]", "[1, 2]", "[1, inf]", "[[1]]", "{}", "[{}]"]


@given(st.dictionaries(st.sampled_from(KEYS), st.sampled_from(VALUES), min_size=1, max_size=2))
def test_any_value_is_refused_or_simulated_without_nan(detector_from, changes):
    text = "based_on = 'muon-collider'\n" + "".join(f"{name} = {value}\n" for name, value in changes.items())
    try:
        sample = simulate_sample(detector_from(text), 50, 0)
    except InputError as error:
        message = str(error)
    else:
        message = f"mine: {len(sample.hits)} finite hits"
    assert "mine" in message  # the refusal of a NaN hit would name a column, and not the file


def test_a_file_changes_the_one_that_it_is_based_on_key_by_key(detector_from):
    detector = detector_from("based_on = 'trackml'\nsample.p = [2, 3]\nbarrel.efficiency = 0.5\nevent.tracks = 7")
    assert (detector.sample.p, detector.sample.pt, detector.sample.eta) == ((2, 3), None, (-3.1, 3.1))
    assert (detector.event.p, detector.event.tracks) == ((2, 3), 7)
    assert [barrel.efficiency[0] for barrel in detector.barrel] == [0.5, 0.5, 0.5, 1, 1]
    assert np.array_equal(load_detector("trackml-all").geometry.modules, load_detector("trackml").geometry.modules)


def test_an_empty_list_removes_inherited_layers(detector_from):
    assert detector_from("based_on = 'trackml'\ndisk = []").disk == ()


def test_a_file_cannot_be_based_on_itself(tmp_path):
    (tmp_path / "a.toml").write_text("based_on = 'a.toml'")
    with pytest.raises(InputError, match="leads back"):
        load_detector(tmp_path / "a.toml")


def test_the_fingerprint_follows_values_and_not_their_spelling(detector_from):
    plain = detector_from(BARREL).fingerprint
    assert detector_from("\ufeff# mine\r\n" + BARREL.replace("500", "500.0")).fingerprint == plain
    assert plain not in {detector_from(BARREL + text).fingerprint for text in ("x0 = 0.01", "[field]\nbz = 1")}


AXIAL = "r,z,br,bz\n" + "".join(f"{r},{z},0,1.5\n" for z in (-500, 0, 500) for r in (0, 60, 120))
CUBE = "x,y,z,bx,by,bz\n" + "".join(f"{x},{y},{z},0,0,1.5\n" for x, y, z in itertools.product((-500, 500), repeat=3))


@pytest.fixture
def mapped(detector_from):
    def load(table, layers=BARREL):
        (detector_from.folder / "map.csv").write_bytes(table.encode())
        return detector_from("field.map = 'map.csv'\n" + layers)

    return load


@pytest.mark.parametrize(
    "table",
    [
        AXIAL,
        CUBE,
        AXIAL.replace(",", ";").replace(".", ","),
        "\ufeff" + AXIAL.upper().replace("\n", "\r\n") + "\r\n",
        "My magnet\n\n" + AXIAL + "  \n",
        "# " + AXIAL.replace(",", "\t") + "# the end\n",
    ],
    ids=["axial", "cube", "semicolons", "windows", "title", "savetxt"],
)
def test_a_map_of_a_uniform_field_gives_its_tracks(detector_from, mapped, table):
    expected = simulate_sample(detector_from("field.bz = 1.5\n" + BARREL), 100, 0).hits
    assert simulate_sample(mapped(table), 100, 0).hits.x == pytest.approx(expected.x, abs=1e-9)


def test_a_field_that_grows_along_each_axis_bends_by_its_integral(mapped):
    nodes = itertools.product((-200, 0, 200), (-200, 200), (0, 500, 1000))
    table = "x,y,z,bx,by,bz\n" + "".join(f"{x},{y},{z},0,{x / 100 + y / 50 + z / 1000},0\n" for x, y, z in nodes)
    layers = "[[plane]]\nz = 1000\nsize = 400\nresolution = 0\n[sample]\nparticles = 'muon+'\np = [1000, 1000]\n"
    hits = simulate_sample(mapped(table, layers + "slope_x = [0, 0]\nx = [50, 50]\ny = [100, 100]"), 1, 0).hits
    assert hits.x - 50 == pytest.approx([-0.299792e-6 * 1000**2 * (2.5 / 2 + 1 / 6)], rel=1e-3)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (AXIAL.replace("br", "b"), "needs r, z, br, bz"),
        (AXIAL.replace("60,0,0,1.5\n", ""), "give each node once"),
        (AXIAL.replace("60,0,0,1.5", "60,0,,1.5"), "'br' has a cell that is empty"),
        (AXIAL.replace("60,0,0,1.5", "60,0,none yet,1.5"), "'br' holds 'none yet' in row 4"),
        (AXIAL.replace("120", "200"), "evenly spaced"),
        (AXIAL.replace("500", "50"), "give the map in mm"),
        (AXIAL.replace("1.5", "15000"), "in tesla"),
        ("", "map.csv"),
    ],
)
def test_a_wrong_map_is_refused(mapped, table, message):
    with pytest.raises(InputError, match=message):
        mapped(table)
