"""Tracks to a surface."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hitsieve.analysis.extrapolation import Crossings, to_cylinder, to_plane
from hitsieve.analysis.trajectories import Field, trajectories_of, vector_of
from hitsieve.api.read import as_tracks
from hitsieve.support.errors import InputError


def extrapolate(
    tracks: Any,
    *,
    radius: float | None = None,
    z: float | None = None,
    point: Sequence[float] | None = None,
    normal: Sequence[float] | None = None,
    field: Field = None,
) -> Crossings:
    """Carry tracks and their covariance to where they first cross a surface, in a uniform field with no material.

    `tracks` is a path, a table or Tracks. The surface is the cylinder of `radius` about the z axis, the plane at `z`,
    or that through `point` with `normal`. `field` is along z or (bx, by, bz), and by default the tracks' own `bz`.
    """
    if sum(each is not None for each in (radius, z, point)) != 1 or (point is None) != (normal is None):
        raise InputError("give one surface: radius, z, or point with normal")
    trajectories = trajectories_of(as_tracks(tracks), field)
    if radius is not None:
        if (size := vector_of("radius", radius, 1)[0]) <= 0:
            raise InputError(f"radius={radius}: give one above 0, in mm")
        return to_cylinder(trajectories, size)
    if z is not None:
        point, normal = (0, 0, vector_of("z", z, 1)[0]), (0, 0, 1)
    across = vector_of("normal", normal)
    if not across.any():
        raise InputError(f"normal={normal}: give a direction across the plane")
    return to_plane(trajectories, vector_of("point", point), across / np.linalg.norm(across))
