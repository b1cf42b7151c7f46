"""Small events are simulated side by side, and nothing but the time tells."""

from pathlib import Path

import numpy as np
import pytest

import hitsieve
from hitsieve.api.simulate import plan, simulate_to_folder
from hitsieve.simulation import events as simulation
from hitsieve.simulation import simulate_event

EXAMPLES = Path(__file__).parents[2] / "examples"
FAULTS = "[[faults.modules]]\nshare = 0.05\ndead = true\n[[faults.layers]]\nsigma_shift = [0.1, 0.1, 0.1]\nnoise = 0.3"
# Between them they have collisions, decays, interactions, modules, strips, clocks, a time window, faults, a sloping
# beam, more hits than there is room for at first, and events with no hits.
CASES = {
    "telescope": ("based_on = 'telescope'\nevent.tracks = 3\nbeam.slope = [0.01, -0.02]", 0, 6),
    "trackml": (f"based_on = 'trackml'\n{FAULTS}", 0.7, 10),
    "muon-collider": ("based_on = 'muon-collider'\nevent.tracks = 2", 0, 30),
    "velo-timed": ("based_on = 'velo-timed'", 0.3, 0),
    "strips": ((EXAMPLES / "stereo_barrel.toml").read_text(), 0.5, 5),
    "chamber": ((EXAMPLES / "tpc.toml").read_text(), 0.5, 0),
}


def contents(event):
    columns = vars(event.hits) | event.hits.extras | event.particles.columns
    return columns | {"labels": vars(event.labels), "ids": event.particles.particle_id}


@pytest.mark.parametrize("case", CASES)
def test_events_are_those_that_they_are_alone(detector_from, case):
    text, pileup, background = CASES[case]
    detector = detector_from(text)
    assert simulation.events_at_once(detector, pileup, background) > 10
    together = hitsieve.simulate(detector, events=55, pileup=pileup, background=background, seed=3)
    assert sum(len(event.hits) for event in together) > 1000
    alone = [simulate_event(detector, event_id, 3, pileup, background) for event_id in range(55)]
    np.testing.assert_equal(list(map(contents, together)), list(map(contents, alone)))


def test_packed_files_hold_the_same_events_whatever_the_threads(detector_from, tmp_path, monkeypatch):
    monkeypatch.setattr(simulation, "_MOST_AT_ONCE", 25)
    job = plan(detector_from(CASES["telescope"][0]), None, 51, None, 6, 5)
    counts = {simulate_to_folder(job, tmp_path / f"{n}", n, None, packed=n > 1) for n in (1, 2, 3)}
    assert len(counts) == 1
    assert sorted(path.name for path in (tmp_path / "2").glob("*-hits*")) == [
        f"event{n}-hits.parquet" for n in (0, 25, 50)
    ]
    assert all(path.read_bytes() == (tmp_path / "3" / path.name).read_bytes() for path in (tmp_path / "2").iterdir())
    single, packed = (sorted(hitsieve.read(tmp_path / n), key=lambda event: event.event_id) for n in "12")
    assert len(packed) == 51
    np.testing.assert_equal(list(map(contents, packed)), list(map(contents, single)))
    with pytest.raises(hitsieve.InputError, match="event 1, which would be there twice"):
        simulate_to_folder(job, tmp_path / "1", 1, None, packed=True, overwrite=True)
