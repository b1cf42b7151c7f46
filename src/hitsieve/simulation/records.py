"""The records in which the kernels read a detector."""

import numpy as np


def record(floats: str, integers: str = "", flags: str = "") -> np.dtype:
    kinds = ((floats, np.float64), (integers, np.int64), (flags, np.bool_))
    return np.dtype([(name, kind) for names, kind in kinds for name in names.split()], align=True)


def filled(kind: np.dtype, count: int, **columns: object) -> np.ndarray:
    records = np.zeros(count, kind)
    for name, column in columns.items():
        records[name] = column
    return records


# `position` is a cylinder's radius or a plane's z; `low` and `high` bound the other of the two. A cone is a cylinder
# whose radius grows by `flare` in a mm of z. A `free` surface is crossed piece by piece, and not by its position.
SURFACE = record(
    "position low high x0 l0 kick efficiency longest_path sigma_u sigma_v sigma_t pitch_u pitch_v thickness drift "
    "shift noise_share noise_delay flare x y turn_x turn_y strip_length stereo sigma_strip late_share late_delay",
    "volume_id layer_id first_ring end_ring first_module end_module first_piece first_module_id",
    "cylinder sensitive smeared binary measures_y timed free shared_id",
)
# Module k of a ring is centred on phi = -pi + (k + 1/2) 2 pi / count.
RING = record("position low high", "first_module count")
# A trapezoid about (x, y, z). u = (cos, sin, 0); v is z in a barrel and (-sin, cos, 0) elsewhere, before it leans.
MODULE = record("x y z cos sin half_width_low half_width_high half_length lean")
# A module, or a `round` surface: one whose radius is `radius` + v `dr` at the height v `dz` on its third axis.
PIECE = record("half_width_low half_width_high half_length radius dr dz", "surface module", "round")
MAGNET = record("low high bx by bz")
