"""Tracks to the decays of neutral particles."""

from typing import Any

import numpy as np
import pyarrow as pa

from hitsieve.analysis.decays import fit_decays, opposite_pairs
from hitsieve.analysis.trajectories import trajectories_of, vector_of
from hitsieve.api.read import as_tracks
from hitsieve.support.errors import InputError

_PION_MASS = 0.13957039  # GeV


def decays(
    tracks: Any,
    *,
    masses: tuple[float, float] = (_PION_MASS, _PION_MASS),
    max_chi2: float = 9.0,
    field: float | None = None,
) -> pa.Table:
    """Fit each pair of opposite charges in an event to a common point, and return those that meet.

    `tracks` is a path, a table or Tracks from a solenoid; the cost grows as the square of their number in an event.
    `masses` are those of the positive and the negative particle, and `field` is by default the tracks' own `bz`. A row
    has `event_id`, the two track ids as `positive` and `negative`, the point `x`, `y`, `z`, the parent's `px`, `py`,
    `pz` and `mass`, and `chi2`, with one degree of freedom.
    """
    tracks, both = as_tracks(tracks), vector_of("masses", masses, 2)
    if len(tracks) and not {"d0", "q_over_pt"} <= set(tracks.parameters):
        raise InputError("decays need tracks from a solenoid, with d0, q_over_pt and their errors: find them again")
    trajectories = trajectories_of(tracks, None if field is None else vector_of("field", field, 1)[0])
    if field == 0:
        raise InputError("field=0: decays need the solenoid's field, in tesla")
    parts = []
    for pairs in opposite_pairs(tracks.event_id, np.sign(trajectories.parameters[:, 4])):
        near, columns = fit_decays(trajectories, pairs, both)
        positive, negative = pairs[0][near], pairs[1][near]
        ids = {"positive": tracks.track_id[positive], "negative": tracks.track_id[negative]}
        parts.append(
            pa.table({"event_id": tracks.event_id[positive], **ids, **columns}).filter(columns["chi2"] <= max_chi2)
        )
    return pa.concat_tables(parts)
