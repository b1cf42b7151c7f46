"""Hits in the order of their cylinders. Many small events go side by side, and each step then takes all at once."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hitsieve.compiled.jit import jitted, kernel
from hitsieve.data import Hits
from hitsieve.data.block import Block, places_in_groups
from hitsieve.data.columns import Floats, Ids
from hitsieve.patches.cylinders import cylinders_of, own, stable_order
from hitsieve.patches.superpoints import lowest_reaching
from hitsieve.support.errors import InputError

MAX_HITS = 5_000_000  # a hundred times an event at pile-up 200
_WEDGES_AT_ONCE = 1 << 17  # of all the events in a barrel, which bounds the memory
_LONGEST_TIE = 64


class Barrel(NamedTuple):
    """One or more events with equally many layers. Hits are in the order of event, layer, z and phi.

    Those of event e and layer l are the rows `offsets[e, l]:offsets[e, l + 1]`, and other rows may be of other events.
    x, y, r and phi are measured from the event's beam, and the layers' radii from the z axis.
    """

    x: Floats
    y: Floats
    z: Floats
    r: Floats
    phi: Floats
    hit_id: Ids
    offsets: Ids
    radii: Floats  # [event, layer]
    spread: Floats  # likewise: the farthest that a hit lies from the layer's radius
    beam: Floats  # [event, (x, y)]
    events: Ids  # their places in the block

    @property
    def layers(self) -> int:
        return self.radii.shape[1]

    @property
    def sizes(self) -> Ids:
        """The hits of each event."""
        return self.offsets[:, -1] - self.offsets[:, 0]

    def events_of(self, chains: Ids) -> Ids:
        return self.offsets[:, -1].searchsorted(chains[:, 0], "right")

    def take(self, events: np.ndarray) -> "Barrel":
        """Return some of the events. Their hits keep their rows."""
        names = "offsets", "radii", "spread", "beam", "events"
        return self._replace(**{name: getattr(self, name)[events] for name in names})

    def about(self, beam: ArrayLike | None) -> "Barrel":
        """Return the same rows as seen from another beam, or from one for each event, if that is given."""
        if beam is None or not (moved := np.not_equal(beam, self.beam).any(1)).any():
            return self
        beam = np.full(self.beam.shape, beam, float)
        if (far := np.hypot(*beam.T) > self.radii[:, 0] / 2).any():
            raise InputError(
                f"the beam at x = {beam[far][0, 0]:.4g}, y = {beam[far][0, 1]:.4g} mm is over half way to the first "
                f"layer, at {self.radii[far][0, 0]:.4g} mm: give --beam in mm, from the barrel's axis"
            )
        sizes = self.sizes[moved]
        shift = (beam - self.beam)[moved]
        if len(shift) == 1 and sizes[0] == len(self.z):
            x, y = self.x - shift[0, 0], self.y - shift[0, 1]
            return self._replace(x=x, y=y, r=np.hypot(x, y), phi=np.arctan2(y, x), beam=beam)
        rows = self.offsets[moved, 0].repeat(sizes) + places_in_groups(sizes)
        x, y, r, phi = columns = np.array([self.x, self.y, self.r, self.phi])
        columns[:2, rows] -= shift.T.repeat(sizes, 1)
        r[rows], phi[rows] = np.hypot(x[rows], y[rows]), np.arctan2(y[rows], x[rows])
        return self._replace(x=x, y=y, r=r, phi=phi, beam=beam)


@jitted
def event_of(barrel: Barrel, chain: Ids) -> int:
    return lowest_reaching(barrel.offsets[:, barrel.radii.shape[1]], 0, len(barrel.offsets) - 1, chain[0] + 1)


@jitted
def layer_of(barrel: Barrel, event: int, row: int) -> int:
    layer = 0
    while barrel.offsets[event, layer + 1] <= row:
        layer += 1
    return layer


def hits_and_sizes(source: Hits | Block) -> tuple[Hits, Ids]:
    return (source.hits, np.diff(source.offsets)) if isinstance(source, Block) else (source, np.array([len(source)]))


def barrel_of(hits: Hits) -> Barrel:
    return barrels_of(hits, 1)[0]


def barrels_of(source: Hits | Block, wedges: int) -> list[Barrel]:
    """Sort the hits into cylinders, in an order that does not depend on that of their rows. Leave out strays.

    Each event is in one barrel, which is small enough to be cut into so many wedges an event.
    """
    hits, sizes = hits_and_sizes(source)
    if len(hits) > MAX_HITS:
        raise InputError(f"event {hits.event_id} has {len(hits):,} hits, and supertracking takes {MAX_HITS:,} at most")
    r, phi = np.hypot(hits.x, hits.y), np.arctan2(hits.y, hits.x)
    layer, radii, spread, layers = cylinders_of(hits, r, sizes)
    order = np.argsort(hits.z)
    order = order[stable_order(layer[order], len(radii))]
    if not _break_ties(order, layer, own(hits.z), (phi, r, own(source.hit_id))):
        order = np.lexsort((source.hit_id, r, phi, hits.z, layer))
    offsets = np.searchsorted(layer[order], np.arange(len(radii) + 1, dtype=layer.dtype))
    order, first, most = order[: offsets[-1]], layers.cumsum() - layers, max(_WEDGES_AT_ONCE // wedges, 1)
    (x, y, z, r, phi), hit_id = (column[order] for column in (hits.x, hits.y, hits.z, r, phi)), hits.hit_id[order]
    barrels = []
    for count in sorted(set(layers.tolist())):
        alike = np.flatnonzero(layers == count)
        for start in range(0, len(alike), most):
            events = alike[start : start + most]
            edges = first[events, None] + np.arange(count + 1)
            shapes = offsets[edges], radii[edges[:, :-1]], spread[edges[:, :-1]]
            barrels.append(Barrel(x, y, z, r, phi, hit_id, *shapes, np.zeros((len(events), 2)), events))
    return barrels


@kernel
def _break_ties(order: Ids, layer: NDArray[np.int32], z: Floats, keys: tuple[Floats, Floats, Ids]) -> bool:
    """Sort each run of equal z by the keys. Give up on a long run, where insertion would be slow."""
    phi, r, hit_id = keys
    start = 0
    for end in range(1, len(order)):
        hit, place = order[end], end
        if z[hit] != z[order[start]] or layer[hit] != layer[order[start]]:
            start = end
        elif end - start > _LONGEST_TIE:
            return False
        while place > start:
            other = order[place - 1]
            if (phi[other], r[other], hit_id[other]) < (phi[hit], r[hit], hit_id[hit]):
                break
            order[place], place = other, place - 1
        order[place] = hit
    return True
