"""A fast, seeded simulator of tracking detectors that are described in TOML.

`description` lists the keys of a detector file, and `loading` reads one into a `Detector`. `generators` makes
particles, `propagation` carries them through the `field` and the `geometry`, `readout` turns crossings into hits,
`secondaries` makes the products of decays and interactions, and `events` puts these and the `noise` together. Small
events are simulated side by side: `streams` gives each its own random numbers, and `joined` takes them apart.

`layout` expands the tables of `layers` into `records`. What leans, is turned or has `faults` is made of `pieces`, which
`piece_crossing` finds on a track. `strips` moves hits to the centres of their strips.
"""

from hitsieve.simulation.events import simulate_event, simulate_sample
from hitsieve.simulation.loading import Detector, built_in_detectors, load_detector

__all__ = ["Detector", "built_in_detectors", "load_detector", "simulate_event", "simulate_sample"]
