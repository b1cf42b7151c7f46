"""Primary vertices, of one event or of many."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from hitsieve.data.columns import Ids
from hitsieve.data.tracks import FORMAT_KEY

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Vertices:
    """A row per vertex. Vertex i has the tracks `track_ids[offsets[i]:offsets[i + 1]]` of its event.

    `columns` holds `x`, `y`, `z` and perhaps `t`, each with its `_err`, then `chi2`, `ndf` and perhaps `sum_pt2`.
    """

    event_id: Ids
    vertex_id: Ids
    offsets: Ids
    track_ids: Ids
    columns: dict[str, np.ndarray]

    @classmethod
    def concatenate(cls, parts: Sequence["Vertices"]) -> "Vertices":
        """Join one or more sets of vertices with the same columns."""
        return cls(
            np.concatenate([part.event_id for part in parts]),
            np.concatenate([part.vertex_id for part in parts]),
            np.concatenate([[0], *(np.diff(part.offsets) for part in parts)]).cumsum(),
            np.concatenate([part.track_ids for part in parts]),
            {name: np.concatenate([part[name] for part in parts]) for name in parts[0].columns},
        )

    def __len__(self) -> int:
        return len(self.vertex_id)

    def __getitem__(self, name: str) -> np.ndarray:
        return self.columns[name]

    def __repr__(self) -> str:
        return f"Vertices({len(self)} vertices; {', '.join(self.columns)})"

    def tracks_of(self, row: int) -> Ids:
        return self.track_ids[self.offsets[row] : self.offsets[row + 1]]

    def to_arrow(self) -> pa.Table:
        """Return the VERTICES table; its `to_pandas()` gives a DataFrame."""
        track_ids = pa.ListArray.from_arrays(pa.array(self.offsets, pa.int32()), pa.array(self.track_ids, pa.int64()))
        table = {"event_id": self.event_id, "vertex_id": self.vertex_id, "track_ids": track_ids, **self.columns}
        return pa.table(table, metadata={FORMAT_KEY: str(FORMAT_VERSION)})
