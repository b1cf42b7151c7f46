"""Fitted parameters against true ones, for each found particle's best track."""

from typing import NamedTuple

import numpy as np

from hitsieve.data.angles import wrapped
from hitsieve.data.columns import Floats, Ids
from hitsieve.evaluation.matching import Match
from hitsieve.evaluation.truth import BEAM_RADIUS, Truth

UNITS = {
    "q_over_pt": "1/GeV", "phi": "rad", "eta": "", "z0": "mm", "d0": "mm",
    "q_over_p": "1/GeV", "x0": "mm", "y0": "mm", "tx": "", "ty": "", "t0": "ns", "mass": "GeV",
}  # fmt: skip
_AT_PERIGEE = {"q_over_pt", "phi", "eta", "z0", "d0"}
_GEV_PER_MEV = 1e-3


class Residuals(NamedTuple):
    """Fitted minus true, and that over the stated error. Either is NaN where it is not known."""

    particle_row: Ids
    residual: Floats
    pull: Floats


def residuals(match: Match) -> dict[str, Residuals]:
    """Return residuals by parameter. Where these are at the perigee, only particles from the beam line count."""
    fitted, truth = match.fitted, match.truth
    compared = match.particles.found
    if _AT_PERIGEE & set(fitted.columns):
        compared = compared & ~(truth.kinematics["radius"] >= BEAM_RADIUS)
    particle_row = np.flatnonzero(compared)
    track_row = match.particles.track_row[particle_row]
    true = _true_parameters(truth) | ({"mass": _true_mass(truth)} if "mass" in fitted.columns else {})
    result = {}
    for name in (name for name in UNITS if name in fitted.columns):
        error = fitted.columns.get(f"{name}_err", np.full(len(fitted), np.nan))[track_row]
        with np.errstate(all="ignore"):
            residual = fitted[name][track_row] - true[name][particle_row]
            if name == "phi":
                residual = wrapped(residual)
            result[name] = Residuals(particle_row, residual, residual / error)
    return result


def _true_parameters(truth: Truth) -> dict[str, Floats]:
    unknown = np.full(len(truth.particles), np.nan)
    q, px, py, pz, vx, vy, vz, vt = (
        truth.particles.columns.get(name, unknown) for name in ("q", "px", "py", "pz", "vx", "vy", "vz", "vt")
    )
    pt, phi = truth.kinematics["pt"], truth.kinematics["phi"]
    with np.errstate(all="ignore"):
        return {
            "q_over_pt": q / pt,
            "phi": phi,
            "eta": truth.kinematics["eta"],
            "z0": vz,
            "d0": vy * np.cos(phi) - vx * np.sin(phi),
            "q_over_p": q / np.hypot(pt, pz),
            "x0": vx,
            "y0": vy,
            "tx": px / pz,
            "ty": py / pz,
            "t0": vt,
        }


def _true_mass(truth: Truth) -> Floats:
    if not truth.particles.has("pdg"):
        return np.full(len(truth.particles), np.nan)
    codes, which = np.unique(truth.particles["pdg"], return_inverse=True)
    return np.array([species(int(code))[1] for code in codes])[which]


def species(pdg: int) -> tuple[str, float]:
    """Return a name that a particle shares with its antiparticle, and its mass in GeV or NaN."""
    import particle  # slow to import, and needed only where masses are fitted

    try:
        entry = particle.Particle.from_pdgid(abs(pdg))
    except (particle.InvalidParticle, particle.ParticleNotFound):
        return str(abs(pdg)), np.nan
    return entry.pdg_name, np.nan if entry.mass is None else entry.mass * _GEV_PER_MEV
