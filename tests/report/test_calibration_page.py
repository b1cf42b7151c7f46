"""The report and the constants of a calibration, on a barrel with known faults."""

import re

import numpy as np
import pandas as pd
import pytest

import hitsieve
from hitsieve import InputError
from hitsieve.support.kinds import Kind, kinds_of

BARREL = """
[field]
bz = 2.0
[beam]
sigma_z = 20
[[barrel]]
radius = [40, 80, 120, 160, 200]
half_length = 150
staves = [8, 14, 22, 28, 34]
modules = { size = [40, 101], rows = 3, tilt = 0.1, stagger = 1 }
resolution = [0.015, 0.05]
x0 = 0.003
[sample]
pt = [3, inf]
eta = [-0.5, 0.5]
[event]
tracks = 100
noise = 20
[faults]
layers = [{ layer_id = 2, shift = [0.15, 0, 0] }]
modules = [{ layer_id = 3, module_id = 40, dead = true }]
"""


@pytest.fixture(scope="module")
def calibrated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("calibration")
    (folder / "barrel.toml").write_text(BARREL)
    given = hitsieve.train(hitsieve.simulate(folder / "barrel.toml", sample=12_000), hits=600)
    events = hitsieve.simulate(folder / "barrel.toml", events=30)
    outputs = {"report": folder / "report.html", "constants": folder / "constants.csv"}
    return folder, given, hitsieve.calibrate(given, events, **outputs)


def test_the_constants_hold_the_faults(calibrated):
    folder, given, model = calibrated
    table = model.alignment().to_pandas()
    pd.testing.assert_frame_equal(pd.read_csv(folder / "constants.csv")[table.columns], table, check_dtype=False)
    shift = table.query("module_id == -1").set_index("layer_id").shift_x
    assert shift[2] - (shift[1] + shift[3]) / 2 == pytest.approx(0.15, abs=0.01)
    assert table.query("state != 'in use'")[["layer_id", "module_id", "state"]].to_numpy().tolist() == [[3, 40, "dead"]]
    assert not np.any(given.alignment()["shift_x"])


def test_the_page_shows_them(calibrated):
    page = (calibrated[0] / "report.html").read_text()
    before, after = (float(re.search(rf"{stage}: ([\d.]+)", page)[1]) for stage in ("before", "after"))
    assert after < 0.6 * before
    assert "<td>3</td><td>40</td><td>dead</td>" in page
    assert not re.search(r'(src|href)="(?!#|data:)', page)


def test_the_rule_for_outputs(calibrated):
    folder, given, _ = calibrated
    assert kinds_of(folder / "report.html") + kinds_of(folder / "constants.csv") == (Kind.REPORT, Kind.CONSTANTS)
    for name in ("report", "constants"):
        with pytest.raises(InputError, match="not from hitsieve"):
            hitsieve.calibrate(given, [], **{name: folder / "barrel.toml"})
    with pytest.raises(InputError, match=r"\.parquet, \.csv"):
        hitsieve.calibrate(given, [], constants=folder / "constants.txt")
