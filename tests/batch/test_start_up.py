"""The commands leave out imports that they do not need, and nothing stays hidden."""

import subprocess
import sys

import pandas as pd

_WATCHED = """
import atexit, gc, sys
from hitsieve.cli import main

@atexit.register
def report():
    print(sorted({"awkward", "pandas", "scipy.linalg"} & set(sys.modules)), gc.isenabled())
    import scipy.linalg

main()
"""


def test_trigger_starts_without_pandas_awkward_or_blas(tmp_path):
    hits = pd.DataFrame({"x": [50.0, 100, 150], "y": 0, "z": [5, 10, 15], "layer_id": range(3)})
    hits.to_parquet(tmp_path / "hits.parquet")
    arguments = ["trigger", tmp_path / "hits.parquet", "-o", tmp_path / "tracks.parquet", "--field", "2"]
    result = subprocess.run([sys.executable, "-c", _WATCHED, *arguments], capture_output=True, text=True)
    assert (result.returncode, result.stderr, result.stdout.splitlines()[-1]) == (0, "", "[] True")
    assert len(pd.read_parquet(tmp_path / "tracks.parquet")) == 1
