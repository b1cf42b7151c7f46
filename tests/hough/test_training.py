"""What training infers and refuses, and the model's file."""

import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hitsieve
from hitsieve import Event, InputError, Model


def test_it_says_what_it_inferred(barrel):
    text = barrel.describe()
    assert "cylindrical, symmetric in phi" in text
    assert "8 barrels and 0 planes" in text
    assert barrel.families[0].ranges["eta"] == pytest.approx((-1, 1), abs=0.01)


def test_a_parameter_with_no_spread_is_fixed():
    (family,) = hitsieve.train(hitsieve.simulate("telescope", sample=5_000), cells=1_000).families
    assert family.parameters == ("q_over_p", "tx", "ty")
    assert family.fixed == {"x0": 0, "y0": 0}


def test_a_thin_place_is_named(barrel_sample):
    model = hitsieve.train(barrel_sample, ranges={"eta": (-1, 3)}, hits=1000)
    assert "thinnest has 0" in model.describe()


def test_an_offset_beam_keeps_the_symmetry(barrel_file):
    path = barrel_file(tracks=50, noise=100)
    path.write_text(path.read_text().replace("[beam]", "[beam]\ncentre = [3, 0, 0]"))
    model, events = hitsieve.train(hitsieve.simulate(path, sample=20_000), hits=500), hitsieve.simulate(path, events=2)
    assert model.symmetric
    assert model.layers.origin == pytest.approx([3, 0], abs=0.01)
    assert hitsieve.evaluate(hitsieve.find(events, model), events)["all"] >= 0.97


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": True}, "no times"),
        ({"ranges": {"pt": (1, 2)}}, "no parameter 'pt'"),
        ({"ranges": {"eta": (5, 6)}}, "within the ranges"),
        ({"method": "minmax"}, "smooth or extremes"),
        ({"layers": ((9, 9),)}, "too few hits"),
        ({"bins": 3}, "no option 'bins'"),
    ],
)
def test_bad_options_are_named(barrel_sample, options, message):
    with pytest.raises(InputError, match=message):
        hitsieve.train(barrel_sample, **options)


def test_bad_samples_are_named(barrel_file, barrel_sample):
    with pytest.raises(InputError, match="at least 1,000: simulate more"):
        hitsieve.train(hitsieve.simulate(barrel_file(), sample=200))
    with pytest.raises(InputError, match="which particle"):
        hitsieve.train(Event(barrel_sample.hits))


@pytest.mark.parametrize("lacking", [0, 1])
def test_a_file_without_its_particles_is_named(barrel_file, tmp_path, lacking):
    for number in range(2):
        hitsieve.write(
            hitsieve.simulate(barrel_file(), sample=50, seed=number), tmp_path / f"part{number}-hits.parquet"
        )
    (tmp_path / f"part{lacking}-particles.parquet").unlink()
    with pytest.raises(InputError, match=rf"^\S*part{lacking}-hits.parquet has no particles"):
        hitsieve.train(tmp_path)


def test_a_sample_that_is_timed_in_part_is_refused(barrel_file):
    samples = [hitsieve.simulate(barrel_file(timed=timed), sample=1_000) for timed in (True, False)]
    with pytest.raises(InputError, match="input 1 has no hits with the column 't'"):
        hitsieve.train(samples)
    made = hitsieve.train(samples, time=False, cells=1_000).provenance
    assert made["tracks"] + made["held_back"] > 1_900


@pytest.mark.parametrize(
    "names", [["chi2"], ["NDF"], ["a,b"], ["=1+1"], ["-a"], [""], ["a", "a_err"], ["a", "A"], ["pt", "q_over_pt"]]
)
def test_a_parameter_needs_a_column_of_its_own(names):
    with pytest.raises(InputError, match="a parameter cannot be called"):
        hitsieve.train(lambda **_: np.arange(5.0), ranges=dict.fromkeys(names, (0, 1)), tracks=10)


@pytest.fixture(scope="module")
def saved(barrel, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "barrel.model"
    barrel.save(path)
    return path


def test_a_saved_model_finds_the_same(barrel, saved, barrel_event):
    expected = hitsieve.find(barrel_event, barrel)
    assert len(expected) > 250
    assert hitsieve.find(barrel_event, saved).to_arrow() == expected.to_arrow()
    assert Model.load(saved).describe() == barrel.describe()


@given(st.floats(0, 1, exclude_max=True), st.booleans())
def test_a_damaged_model_is_refused_or_unharmed(barrel, saved, place, truncated):
    data, path = bytearray(saved.read_bytes()), saved.with_name("damaged")
    data[int(place * len(data))] ^= 0x55
    path.write_bytes(data[: int(place * len(data))] if truncated else data)
    try:
        outcome = Model.load(path).fingerprint
    except InputError as error:
        outcome = "damaged" if "damaged" in str(error) else str(error)
    assert outcome in ("damaged", barrel.fingerprint)


def test_a_later_format_is_refused(saved):
    with np.load(saved) as archive:
        header = json.dumps(json.loads(archive["header"].tobytes()) | {"version": 3})
    np.savez(saved.with_name("later.npz"), header=np.frombuffer(header.encode(), np.uint8))
    with pytest.raises(InputError, match="version 3"):
        Model.load(saved.with_name("later.npz"))


def test_two_processes_train_one_preset_once(tmp_path):
    program = (
        "import sys, pathlib, hitsieve.presets as p; p.cache_folder = lambda: pathlib.Path(sys.argv[1]);"
        "print(p.load_model('planes').fingerprint)"
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    runs = [subprocess.Popen([sys.executable, "-c", program, tmp_path], **pipes) for _ in range(2)]
    outputs, errors = zip(*(run.communicate() for run in runs), strict=True)
    (path,) = tmp_path.glob("models/*.npz")
    assert set(outputs) == {Model.load(path).fingerprint + "\n"}
    assert "".join(errors).count("Training the preset") == 1
