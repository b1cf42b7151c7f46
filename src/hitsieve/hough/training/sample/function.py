"""A training sample from a user's function that simulates one track."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from hitsieve.data import Event, Hits, Labels, Particles
from hitsieve.support.errors import InputError
from hitsieve.support.progress import progress


def sample_of_function(
    simulate: Callable[..., Any], ranges: Mapping[str, tuple[float, float]], tracks: int, seed: int
) -> tuple[Event, tuple[str, ...]]:
    """Return the sample, with layers numbered from 0, and the names of its coordinates."""
    if not ranges or tracks < 1:
        raise InputError("a function needs tracks to simulate, and a range for each argument: ranges={'a': (0, 1)}")
    random = np.random.default_rng(seed)
    drawn = {name: random.uniform(low, high, tracks) for name, (low, high) in ranges.items()}
    results = [simulate(**{name: drawn[name][n] for name in drawn}) for n in progress(range(tracks), "Simulating")]
    results = [result if isinstance(result, Mapping) else {"x": result} for result in results]
    try:
        values = np.array([[result[name] for name in results[0]] for result in results], float)
        track, layer = np.nonzero(np.isfinite(values).all(1))
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(
            "the function must return the same coordinates each time, with a value for every layer"
        ) from error
    columns, zeros = dict(zip(results[0], values[track, :, layer].T, strict=True)), np.zeros(len(track))
    x, y, z = (columns.pop(name, zeros) for name in "xyz")
    hits = Hits(x, y, z, layer, t=columns.pop("t", None), extras=columns)
    event = Event(hits, Labels(hits.hit_id, track + 1), Particles(np.arange(1, tracks + 1), drawn))
    return event, tuple(name for name in results[0] if name != "z")
