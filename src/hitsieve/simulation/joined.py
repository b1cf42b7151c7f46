"""Events that were simulated side by side."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from hitsieve.data import Event
from hitsieve.data.block import places_in_groups
from hitsieve.data.columns import Ids

Table = TypeVar("Table")


@dataclass(frozen=True)
class Joined:
    """`merged` has their hits and particles, event after event, and numbers both through all events."""

    merged: Event
    event_ids: range
    hits: Ids  # by event
    particles: Ids

    def own_ids(self) -> dict[str, dict[str, Ids]]:
        """Return, for the hits and for the particles, the ids that they have in their own events."""
        assert self.merged.labels is not None
        owner, before = self.merged.labels.particle_id, self.particles.cumsum() - self.particles
        of_hits, of_particles = (np.repeat(self.event_ids, counts) for counts in (self.hits, self.particles))
        owner = np.where(owner > 0, owner - before.repeat(self.hits), 0)
        return {
            "hits": {"hit_id": places_in_groups(self.hits), "particle_id": owner, "event_id": of_hits},
            "particles": {"particle_id": places_in_groups(self.particles) + 1, "event_id": of_particles},
        }

    def __iter__(self) -> Iterator[Event]:
        """The columns were checked together, and are not checked again."""
        if len(self.event_ids) == 1:
            yield self.merged
            return
        hits, labels, particles, ids = self.merged.hits, self.merged.labels, self.merged.particles, self.own_ids()
        assert particles is not None
        columns = {name: own for name, own in vars(hits).items() if isinstance(own, np.ndarray)}
        columns["hit_id"] = ids["hits"]["hit_id"]
        for event_id, rows, born in zip(self.event_ids, _slices(self.hits), _slices(self.particles), strict=True):
            own = _with(hits, **_cut(columns, rows), extras=_cut(hits.extras, rows), event_id=event_id)
            if own.t is not None and len(own) and np.isnan(own.t).all():
                own.t = None
            yield Event(
                own,
                _with(labels, hit_id=own.hit_id, particle_id=ids["hits"]["particle_id"][rows]),
                _with(
                    particles, particle_id=ids["particles"]["particle_id"][born], columns=_cut(particles.columns, born)
                ),
            )


def _slices(counts: Ids) -> list[slice]:
    return [slice(*ends) for ends in pairwise([0, *counts.cumsum().tolist()])]


def _cut(columns: dict[str, np.ndarray], rows: slice) -> dict[str, np.ndarray]:
    return {name: column[rows] for name, column in columns.items()}


def _with(table: Table, **members: Any) -> Table:
    changed = copy(table)
    vars(changed).update(members)
    return changed
