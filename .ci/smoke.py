"""Use each dependency once, as a user would. It runs in one process and in an empty folder."""

import shlex
from pathlib import Path

import awkward
import distributed
import numpy as np
import uproot

import hitsieve
from hitsieve.cli import COMMANDS, app
from hitsieve.io import read_tracks


def run(line: str) -> None:
    print("hitsieve", line, flush=True)
    assert not app(shlex.split(line), standalone_mode=False)


for command in ("", *COMMANDS):
    run(f"{command} --help")
run("simulate planes --sample 3000 -o sample")
run("train sample -o planes.model")
run("simulate planes --events 2 --seed 1 -o events")
for suffix in ("parquet", "csv", "root"):
    run(f"find events --model planes.model -o tracks.{suffix}")
    assert np.array_equal(read_tracks(Path(f"tracks.{suffix}")).hit_ids, read_tracks(Path("tracks.parquet")).hit_ids)
tracks = read_tracks(Path("tracks.parquet"))
assert len(tracks) >= 36  # of 40 particles
run("evaluate tracks.parquet events --report report.html")
run("show events --tracks tracks.parquet -o event.png")
run("hardware planes.model -o circuit --cells 0:8 --no-synthesis")

hits = next(hitsieve.read("events")).hits
columns = {name: getattr(hits, name) for name in ("x", "y", "z", "layer_id")}
for name, table in [("flat", columns), ("jagged", {key: awkward.Array([list(row)]) for key, row in columns.items()})]:
    with uproot.recreate(f"{name}.root") as file:
        file.mkrntuple("hits", table)
np.savetxt("hits.csv", np.transpose([*columns.values()]), "%.9g", ",", header=",".join(columns), comments="")
for name in ("flat.root", "jagged.root", "hits.csv"):
    assert np.allclose(next(hitsieve.read(name)).hits.x, hits.x), name

with distributed.LocalCluster(1, processes=False, host="127.0.0.1", protocol="tcp", dashboard_address=None) as cluster:
    found = hitsieve.find("events", "planes.model", scheduler=cluster.scheduler_address)
assert np.array_equal(found.hit_ids, tracks.hit_ids)
