"""The simulator is chosen when numba-cuda is imported, so it needs a process of its own."""

import os
import subprocess
import sys
from pathlib import Path

import hitsieve

HERE = Path(__file__).parent


def _simulated(*arguments):
    environment = os.environ | {"NUMBA_ENABLE_CUDASIM": "1"}
    result = subprocess.run([sys.executable, *map(str, arguments)], env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_the_simulator_agrees_with_the_reference_and_the_cpu(runtime):
    summary = _simulated("-m", "pytest", "-q", "-p", "no:cacheprovider", HERE / "test_agreement.py").splitlines()[-1]
    assert summary.startswith("11 passed in")


def test_the_benchmark_runs(runtime, tmp_path):
    hitsieve.train(hitsieve.simulate("pixel-barrel", sample=15_000), tmp_path / "model.npz", cells=30_000)
    options = ["--detector", "pixel-barrel", "--pileup", "1", "--events", "2", "--calls", "1", "--threads", "2"]
    printed = _simulated(HERE.parents[1] / "benchmarks" / "gpu.py", "--model", tmp_path / "model.npz", *options)
    assert "CHECKS PASSED" in printed
    assert "simulator" in printed
