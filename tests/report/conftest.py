import numpy as np
import pytest

from hitsieve import Event, Hits, Labels, Particles, Tracks

PARTICLES, LAYERS = 40, 8


@pytest.fixture(scope="session")
def barrel():
    """Straight tracks in a barrel, and what a finder made of them: 37 found, 3 missed, 2 fake and a duplicate."""
    random = np.random.default_rng(3)
    phi, slope = np.linspace(-3, 3, PARTICLES), random.uniform(-1, 1, PARTICLES)
    direction = np.array([np.cos(phi), np.sin(phi), slope])
    owner, layer = np.divmod(np.arange(PARTICLES * LAYERS), LAYERS)
    hits = Hits(*(direction[:, owner] * 50 * (layer + 1)), layer, hit_id=np.arange(len(layer)) + 100, event_id=7)
    columns = dict(zip(("px", "py", "pz"), 2 * direction, strict=True))
    columns |= dict.fromkeys(("vx", "vy", "vz"), 0 * phi) | {"q": 0 * phi + 1, "pdg": np.resize([211, 2212], PARTICLES)}
    event = Event(hits, Labels(hits.hit_id, owner + 1), Particles(np.arange(PARTICLES) + 1, columns))
    true = hits.hit_id.reshape(PARTICLES, LAYERS)
    lists = [*true[3:], true[5, :4], true[10:15].diagonal(), true[20:25].diagonal()]
    fitted = {
        "q_over_pt": random.normal(0.5, 0.01, len(lists)),
        "q_over_pt_err": np.full(len(lists), 0.01),
        "pt": np.full(len(lists), 2.0),
        "mass": np.resize([0.94, 0.14], len(lists)),
    }
    fitted |= {"covariance": fitted["q_over_pt_err"][:, None] ** 2, "fit_status": np.zeros(len(lists), np.int64)}
    return event, Tracks.of_event(7, np.cumsum([0, *map(len, lists)]), np.concatenate(lists), fitted)
