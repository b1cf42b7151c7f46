"""From hits to a K-short mass peak, and to the significance of d0.

    python examples/k_shorts.py [PICTURE.png]

The detector is k_shorts.toml. Tracks that miss the beam are paired, and a pair counts if it meets away from a primary
vertex and points back to it.
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import hitsieve

DETECTOR = Path(__file__).with_suffix(".toml")
K_SHORT = 0.497611  # GeV
DISPLACED = 3  # standard deviations of d0
FLIGHT = 2.0  # mm, at least
POINTING = 0.999  # the least cosine between the flight and the momentum


def reconstruct(events=150):
    """Return each track's significance of d0, and the masses of the pairs."""
    model = hitsieve.train(hitsieve.simulate(DETECTOR, sample=30_000))
    tracks = hitsieve.find(hitsieve.simulate(DETECTOR, events=events, seed=1), model)
    significance = tracks["d0"] / tracks["d0_err"]

    pairs = hitsieve.decays(tracks.take(abs(significance) > DISPLACED))
    primaries = hitsieve.vertex(tracks)
    masses = []
    for pair in pairs.to_pylist():
        own = primaries.event_id == pair["event_id"]
        flight = np.array([pair[axis] - primaries[axis][own] for axis in "xyz"])
        momentum, length = np.array([pair["px"], pair["py"], pair["pz"]]), np.linalg.norm(flight, axis=0)
        if ((length > FLIGHT) & (momentum @ flight > POINTING * length * np.linalg.norm(momentum))).any():
            masses.append(pair["mass"])
    return significance, np.array(masses)


def draw(significance, masses, path):
    figure = Figure(figsize=(10, 4), layout="constrained")
    left, right = figure.subplots(1, 2)
    counts, edges, _ = left.hist(significance, np.linspace(-20, 20, 81), histtype="step", log=True, label="tracks")
    left.plot(fine := np.linspace(-4, 4), counts.max() * np.exp(-(fine**2) / 2), ":", label="unit Gaussian")
    left.set(xlabel="d0 / error", ylabel=f"tracks / {edges[1] - edges[0]:g}")
    left.legend()
    right.hist(masses, np.linspace(0.4, 0.6, 101), histtype="step")
    right.axvline(K_SHORT, color="gray", linestyle=":")
    right.set(xlabel="mass of two pions [GeV]", ylabel="pairs / 2 MeV")
    figure.savefig(path)


if __name__ == "__main__":
    significance, masses = reconstruct()
    peak = masses[abs(masses - K_SHORT) < 0.03]
    print(f"{len(peak)} of {len(masses)} pairs lie in the peak, at {1000 * np.median(peak):.1f} MeV")
    draw(significance, masses, sys.argv[1] if len(sys.argv) > 1 else "k_shorts.png")
