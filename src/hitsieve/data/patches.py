"""Supertracking patches, of one event or of many."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from hitsieve.data.columns import Ids, chosen_spans
from hitsieve.data.tracks import FORMAT_KEY

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Patches:
    """A row per patch; `patch_id` counts within a wedge.

    Patch i has the superpoints `layer_offsets[i]:layer_offsets[i + 1]`, innermost first, and superpoint s has the hits
    `hit_ids[offsets[s]:offsets[s + 1]]`, in the order of z.
    """

    event_id: Ids
    wedge_id: Ids
    patch_id: Ids
    layer_offsets: Ids
    offsets: Ids
    hit_ids: Ids

    @classmethod
    def concatenate(cls, parts: Sequence["Patches"]) -> "Patches":
        def joined(columns: list[Ids]) -> Ids:
            return np.concatenate([np.zeros(0, np.int64), *columns])

        return cls(
            joined([part.event_id for part in parts]),
            joined([part.wedge_id for part in parts]),
            joined([part.patch_id for part in parts]),
            np.append(0, joined([np.diff(part.layer_offsets) for part in parts]).cumsum()),
            np.append(0, joined([np.diff(part.offsets) for part in parts]).cumsum()),
            joined([part.hit_ids for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.patch_id)

    def __repr__(self) -> str:
        return f"Patches({len(self)} patches)"

    def take(self, rows: Ids) -> "Patches":
        layer_offsets, superpoints = chosen_spans(self.layer_offsets, rows)
        offsets, hits = chosen_spans(self.offsets, superpoints)
        ids = self.event_id[rows], self.wedge_id[rows], self.patch_id[rows]
        return Patches(*ids, layer_offsets, offsets, self.hit_ids[hits])

    def hits_of(self, row: int) -> list[Ids]:
        """Return a patch's hits, layer by layer."""
        superpoints = range(self.layer_offsets[row], self.layer_offsets[row + 1])
        return [self.hit_ids[self.offsets[point] : self.offsets[point + 1]] for point in superpoints]

    def to_arrow(self) -> pa.Table:
        """Return the PATCHES table; its `to_pandas()` gives a DataFrame."""
        superpoints = pa.ListArray.from_arrays(pa.array(self.offsets, pa.int32()), pa.array(self.hit_ids, pa.int64()))
        hit_ids = pa.ListArray.from_arrays(pa.array(self.layer_offsets, pa.int32()), superpoints)
        table = {"event_id": self.event_id, "wedge_id": self.wedge_id, "patch_id": self.patch_id, "hit_ids": hit_ids}
        return pa.table(table, metadata={FORMAT_KEY: str(FORMAT_VERSION)})
