import runpy
from pathlib import Path

import numpy as np
import pytest


def test_the_peak_is_at_the_mass_of_the_k_short(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.argv", ["k_shorts.py", str(tmp_path / "peak.png")])
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "k_shorts.py"), run_name="__main__")
    assert len(example["peak"]) > max(200, 0.9 * len(example["masses"]))
    assert np.median(example["peak"]) == pytest.approx(0.497611, abs=0.001)
    assert np.median(abs(example["significance"])) == pytest.approx(0.75, abs=0.15)  # 0.67 with no decays
    assert (tmp_path / "peak.png").stat().st_size > 10_000
