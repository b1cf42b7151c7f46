"""The track parameters that have a meaning to hitsieve, and the columns that follow from them."""

import re
from collections.abc import Sequence

import numpy as np

from hitsieve.support.errors import InputError

ORDER = ("phi", "q_over_pt", "q_over_p", "curvature", "eta", "z0", "d0", "x0", "y0", "tx", "ty", "t0", "delay")
BENDING = ("q_over_pt", "q_over_p", "curvature")
TIMING = ("t0", "delay")  # they move only times, and are fitted but not binned
_STRAIGHT = 1e-9  # 1/GeV
_OF_EVERY_TRACK = ("event_id", "track_id", "hit_ids", "chi2", "ndf")
_DERIVED = {"q_over_pt": ("pt", "charge"), "q_over_p": ("p", "charge"), "delay": ("mass", "mass_err")}


def require_column_names(parameters: Sequence[str]) -> None:
    """Refuse a parameter whose name could not head a column of its own, in any format and any letter case."""
    taken = {*_OF_EVERY_TRACK, *(column for name in parameters for column in _DERIVED.get(name, ()))}
    for name in parameters:
        if not (isinstance(name, str) and re.fullmatch(r"\w([\w .()/*^+-]*[\w)])?", name)):
            raise InputError(f"a parameter cannot be called {name!r}: name it with letters, digits and underscores")
        own = {name.lower(), f"{name.lower()}_err"}
        if own & taken:
            raise InputError(f"a parameter cannot be called {name!r}, as tracks have a column {min(own & taken)!r} too")
        taken |= own


def row_parameter(names: tuple[str, ...], symmetric: bool) -> int:
    """Return the parameter along which a slice has rows: one that moves u and little else. 0 if there is none."""
    return next((names.index(name) for name in (*BENDING, "d0") if symmetric and name in names), 0)


def derived_columns(columns: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Return `columns` with momentum and charge added, and with `delay`, which is 1/beta - 1, turned into a mass."""
    columns = dict(columns)
    name = next((name for name in ("q_over_pt", "q_over_p") if name in columns), None)
    if name is None:
        return columns
    size = np.maximum(abs(columns[name]), _STRAIGHT)
    columns[name.removeprefix("q_over_")] = 1 / size
    columns["charge"] = np.where(columns[name] < 0, -1, 1)
    if "delay" in columns:
        momentum = np.cosh(columns.get("eta", 0.0)) / size
        delay, error = columns.pop("delay"), columns.pop("delay_err")
        least, mass, most = (
            momentum * np.sqrt((1 + np.maximum(delay + step * error, 0)) ** 2 - 1) for step in (-1, 0, 1)
        )
        upper = np.maximum(most, momentum * np.sqrt(2 * error))
        columns["mass"], columns["mass_err"] = mass, np.hypot((upper - least) / 2, mass * columns[f"{name}_err"] / size)
    return columns
