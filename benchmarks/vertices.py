"""Primary vertices against the true collisions, and against another finder's.

    python benchmarks/vertices.py TRACKS EVENTS [--peer VERTICES.parquet]

EVENTS is a folder with truth. A collision is a point within 1 mm of the z axis from which particles start. It can be
reconstructed if two of them are charged, above 1 GeV and within |eta| < 3. It is found by a vertex within 0.1 mm in z,
which finds no other. A vertex is stray if no collision lies within 0.3 mm. Last, events are overlaid to show the cost.
"""

import argparse
import time
from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
from scipy.optimize import linear_sum_assignment

import hitsieve
from hitsieve.io import read_tracks

FEWEST = 2  # particles at one point. Within 1 mm of the axis, a few such points are the decays of heavy hadrons


def collisions_of(particles):
    """Return [collision, x y z], and which can be reconstructed."""
    birth, pt = np.c_[particles["vx"], particles["vy"], particles["vz"]], np.hypot(particles["px"], particles["py"])
    near = (np.hypot(*birth.T[:2]) < 1) & (particles["q"] != 0)
    stiff = (pt > 1) & (abs(particles["pz"]) < pt * np.sinh(3))
    points, which, counts = np.unique(birth[near], axis=0, return_inverse=True, return_counts=True)
    return points[counts >= FEWEST], np.bincount(which, stiff[near])[counts >= FEWEST] >= 2


def judge(name, vertices, truth):
    found, total, stray, pulls = 0, 0, [], []
    for event_id, (points, possible) in truth.items():
        own = {
            column: vertices[column].to_numpy()[vertices["event_id"].to_numpy() == event_id]
            for column in vertices.column_names
        }
        gaps = abs(own["z"][:, None] - points[:, 2])
        near = gaps[:, possible] < 0.1
        found, total = found + near[linear_sum_assignment(near, maximize=True)].sum(), total + possible.sum()
        stray += list(gaps.min(axis=1) > 0.3)
        if "z_err" in own:
            nearest = points[gaps.argmin(axis=1)].T
            pulls.append([(own[axis] - true) / own[f"{axis}_err"] for axis, true in zip("xyz", nearest, strict=True)])
    print(
        f"{name}: {found / total:.1%} of {total} collisions found, {np.mean(stray):.1%} of {len(stray)} vertices stray"
    )
    if pulls:
        low, high = np.percentile(np.hstack(pulls), [15.87, 84.13], axis=1)
        print(f"  widths of the pulls in x, y and z: {np.round((high - low) / 2, 2)}")


def cpu_seconds(tracks):
    start = time.process_time()
    for _ in range(5):
        hitsieve.vertex(tracks)
    return (time.process_time() - start) / 5


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tracks", type=read_tracks)
    parser.add_argument("events")
    parser.add_argument("--peer", type=pq.read_table, help="with event_id and z")
    arguments = parser.parse_args()
    tracks = arguments.tracks
    truth = {event.event_id: collisions_of(event.particles) for event in hitsieve.read(arguments.events)}
    judge("hitsieve", hitsieve.vertex(tracks).to_arrow(), truth)
    if arguments.peer is not None:
        judge("peer", arguments.peer, truth)
    print(f"{len(tracks) / len(truth):,.0f} tracks an event: {1000 * cpu_seconds(tracks) / len(truth):.2f} ms of CPU")
    for count in (2**power for power in range(1, len(truth).bit_length())):
        some = tracks.take(np.isin(tracks.event_id, list(truth)[:count]))
        overlaid = replace(some, event_id=0 * some.event_id, track_id=np.arange(len(some)))
        print(f"{len(some):,} tracks of {count} events overlaid: {1000 * cpu_seconds(overlaid):.2f} ms of CPU")


if __name__ == "__main__":
    main()
