"""The track parameters that have a meaning to hitsieve."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hitsieve.data.units import GEV_PER_TESLA_MM
from hitsieve.fitting.parameters import NAMES
from hitsieve.support.errors import InputError

ORDER = ("phi", "q_over_pt", "q_over_p", "curvature", "eta", "z0", "d0", "x0", "y0", "tx", "ty", "t0", "delay")
BENDING = ("q_over_pt", "q_over_p", "curvature")
TIMING = ("t0", "delay")  # they move only times, and are fitted but not binned
NOMINAL_FIELD = 2.0  # tesla, in which the final fit takes curvatures for momenta if the sample has none
_OF_EVERY_TRACK = ("event_id", "track_id", "hit_ids", "chi2", "ndf", "covariance", "fit_status")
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


def seeds_of(values: Mapping[str, Any], cylindrical: bool, count: int) -> np.ndarray:
    """Return [track, 5], the final fit's parameters. Any that is not given is 0."""
    seeds = np.zeros((count, 5))
    for place, name in enumerate(NAMES[cylindrical]):
        seeds[:, place] = values.get(name, 0.0)
    if "curvature" in values:
        seeds[:, 4] = values["curvature"] / (-GEV_PER_TESLA_MM * NOMINAL_FIELD)
    return seeds
