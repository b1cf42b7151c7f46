"""The cover of whole events."""

from dataclasses import dataclass

import numpy as np

from hitsieve.data.columns import Ids
from hitsieve.data.patches import Patches
from hitsieve.patches.barrel import Barrel
from hitsieve.patches.cover import Cover, cover_wedges
from hitsieve.patches.settings import Settings
from hitsieve.patches.superpoints import Features
from hitsieve.patches.wedges import Layout, layout_for, sort_into_wedges
from hitsieve.support.errors import InputError

MAX_MEMBERS = 100_000_000  # hit ids in one event's patches


@dataclass(frozen=True)
class Wedged:
    """A barrel of two layers or more, cut into wedges."""

    barrel: Barrel
    layout: Layout
    features: Features

    @classmethod
    def of(cls, barrel: Barrel, settings: Settings) -> "Wedged":
        if settings.max_bend * (outermost := barrel.radii[:, -1].max()) >= 1:
            raise InputError(
                f"a track of {settings.min_pt:g} GeV in {settings.field:g} T does not reach the last layer, "
                f"at {outermost:.0f} mm: raise the pT threshold"
            )
        layout = layout_for(barrel, settings)
        return cls(barrel, layout, sort_into_wedges(barrel, layout.growth, settings.wedges))

    def cover(self, size: int, method: str = "exact", threads: int = 1) -> Cover:
        radii, field, margin = self.barrel.radii, self.layout.field, self.layout.z_margin
        return cover_wedges(self.features, radii, field, size=size, method=method, margin=margin, threads=threads)


def patches_of(cover: Cover, event_ids: Ids, hit_id: Ids) -> Patches:
    """List a cover's hits. `hit_id` is indexed by its features' ids."""
    start, length = (column.ravel() for column in cover.spans())
    offsets, wedge = np.append(0, length.cumsum()), cover.wedge
    if offsets[-1] > MAX_MEMBERS:
        raise InputError(f"the patches list {offsets[-1]:,} hits, over {MAX_MEMBERS:,}: use narrower wedges")
    rows = np.repeat(start - offsets[:-1], length) + np.arange(offsets[-1])
    event, wedge_id = np.divmod(wedge, len(cover.trials) // len(event_ids))
    return Patches(
        event_id=event_ids[event],
        wedge_id=wedge_id,
        patch_id=np.arange(len(cover)) - cover.offsets[wedge],
        layer_offsets=np.arange(len(cover) + 1) * cover.layers,
        offsets=offsets,
        hit_ids=hit_id[cover.features.ids][rows],
    )
