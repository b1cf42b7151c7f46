"""Random numbers for many events at once, each from the generator of its own event.

Where NumPy takes a size, these take `events`: for each item, the place of its event. An event gets the numbers that it
would get alone, as long as its own items keep their order.
"""

from collections.abc import Sequence
from copy import copy
from functools import partial

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hitsieve.compiled.generators import address_of, generator_at
from hitsieve.compiled.jit import jitted, kernel
from hitsieve.data.columns import Floats, Ids

Events = NDArray[np.int16]
_METHODS = "random", "standard_normal", "standard_exponential", "standard_gamma", "poisson", "integers"
_FLAT, _NORMAL, _EXPONENTIAL, _GAMMA, _POISSON, _BELOW = range(len(_METHODS))


class Streams:
    def __init__(self, generators: Sequence[np.random.Generator]) -> None:
        self._generators, self.addresses = generators, np.array([address_of(each) for each in generators])
        self._wasted = np.zeros(len(generators), np.int64)

    def __len__(self) -> int:
        return len(self._generators)

    def each(self, counts: int | Ids) -> Events:
        """Return so many items of each event."""
        return np.arange(len(self), dtype=np.int16).repeat(counts)

    def counted(self, events: Events) -> Ids:
        return np.bincount(events, minlength=len(self)) if len(self) > 1 else np.array([len(events)])

    def wasting(self, counts: Ids) -> "Streams":
        """Return the same streams, for flat or normal numbers. Each draw is followed by so many that are not used."""
        streams = copy(self)
        streams._wasted = counts
        return streams

    def _drawn(self, kind: int, events: Events, *parameter: ArrayLike) -> np.ndarray:
        if len(self) == 1:
            draw = partial(getattr(self._generators[0], _METHODS[kind]), *parameter)
            values = draw(size=len(events))
            if self._wasted[0]:
                draw(size=self._wasted[0])
            return values
        values = np.full(len(events), parameter[0] if parameter else 0, float)
        _draw(self.addresses, kind, events, self._wasted, values)
        return values if kind < _POISSON else values.astype(np.int64)

    def random(self, events: Events) -> Floats:
        return self._drawn(_FLAT, events)

    def uniform(self, low: float | Floats, high: float | Floats, events: Events) -> Floats:
        return low + (high - low) * self.random(events)

    def normal(self, events: Events) -> Floats:
        return self._drawn(_NORMAL, events)

    def normal_vectors(self, events: Events) -> Floats:
        return self.normal(np.tile(events, 3)).reshape(3, -1)

    def exponential(self, events: Events) -> Floats:
        return self._drawn(_EXPONENTIAL, events)

    def gamma(self, shape: float, scale: float, events: Events) -> Floats:
        return scale * self._drawn(_GAMMA, events, shape)

    def poisson(self, mean: float | Floats, events: Events) -> Ids:
        return self._drawn(_POISSON, events, mean)

    def below(self, limit: int | Ids, events: Events) -> Ids:
        return self._drawn(_BELOW, events, limit)

    def choice(self, shares: ArrayLike, events: Events) -> Ids:
        """Return places in `shares`."""
        reached = np.cumsum(shares)
        return (reached / reached[-1]).searchsorted(self.random(events), "right")

    def shuffled(self, events: Events) -> Ids:
        """Return the items' places, by event and at random within each."""
        counts = self.counted(events)
        orders = [each.permutation(count) for each, count in zip(self._generators, counts.tolist(), strict=True)]
        if len(self) == 1:
            return orders[0]
        return events.argsort(kind="stable")[np.concatenate(orders) + (counts.cumsum() - counts).repeat(counts)]


@kernel(allocates=True)
def _draw(addresses: Ids, kind: int, events: Events, wasted: Ids, values: Floats) -> None:
    """Replace each parameter by a number that is drawn with it."""
    for item in range(len(events)):
        rng, given = generator_at(addresses[events[item]]), values[item]
        if kind == _EXPONENTIAL:
            values[item] = rng.standard_exponential()
        elif kind == _GAMMA:
            values[item] = rng.standard_gamma(given)
        elif kind == _POISSON:
            values[item] = rng.poisson(given)
        elif kind == _BELOW:
            values[item] = rng.integers(0, int(given))
        else:
            values[item] = _flat_or_normal(rng, kind)
    for event in range(len(wasted)):
        rng = generator_at(addresses[event])
        for _ in range(wasted[event]):
            _flat_or_normal(rng, kind)


@jitted
def _flat_or_normal(rng: np.random.Generator, kind: int) -> float:
    return rng.random() if kind == _FLAT else rng.standard_normal()
