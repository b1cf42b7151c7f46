"""ACTS's track parameters at the perigee, (d0, z0, phi, theta, q/p, c*t), as ours. ColliderML's are the same."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from hitsieve.data import Tracks
from hitsieve.data.columns import rows_of
from hitsieve.data.units import LIGHT_SPEED
from hitsieve.io.columns import select
from hitsieve.io.formats import open_table
from hitsieve.support.table import reading

Columns = dict[str, np.ndarray]
_PERIGEE = ("d0", "z0", "phi", "theta", "qop")
_SPREADS = (*(f"var_{name}" for name in _PERIGEE), "cov_thetaqop")
_SAME_PHI = 1e-4  # rad: the tracks' CSV has six digits


def in_our_terms(columns: Columns) -> Columns:
    """Add our parameters to columns that have ACTS's, and our errors where they have its variances."""
    if not columns.keys() >= set(_PERIGEE):
        return columns
    theta, qop = (columns[name].astype(np.float64) for name in ("theta", "qop"))
    with np.errstate(all="ignore"):
        sine = np.sin(theta)
        ours = {"eta": np.arcsinh(1 / np.tan(theta)), "q_over_pt": qop / sine, "pt": abs(sine / qop)}
        ours |= {"charge": np.sign(qop)} | ({"t0": columns["t"] / LIGHT_SPEED} if "t" in columns else {})
        if columns.keys() >= set(_SPREADS):
            slope = -qop * np.cos(theta) / sine  # of q/pT against theta, in units of its slope against q/p
            variance = columns["var_qop"] + slope * (2 * columns["cov_thetaqop"] + slope * columns["var_theta"])
            ours |= {f"{name}_err": np.sqrt(columns[f"var_{name}"]) for name in ("d0", "z0", "phi")}
            ours |= {"eta_err": np.sqrt(columns["var_theta"]) / sine, "q_over_pt_err": np.sqrt(variance) / sine}
    return ours | columns


def with_parameters_beside(tracks: Tracks, path: Path) -> Tracks:
    """Add the fit from `eventN-track_parameters_NAME.csv` to the tracks of `eventN-tracks_NAME.csv`."""
    beside = path.with_name(path.name.replace("-tracks_", "-track_parameters_"))
    if beside == path or "phi" not in tracks.columns or not beside.is_file():
        return tracks
    with reading(beside):
        fits = select(open_table(beside), ("track_id", *_PERIGEE), _SPREADS).read()
        rows = rows_of(tracks.track_id, fits.ids("track_id"))
        if (rows < 0).any() or (abs(fits.numbers("phi")[rows] - tracks["phi"]) > _SAME_PHI).any():
            return tracks  # it is of another selection of tracks
        columns = in_our_terms({name: fits.numbers(name)[rows] for name in fits.arrays if name != "track_id"})
    return replace(tracks, columns=tracks.columns | columns)
