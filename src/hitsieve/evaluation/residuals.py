"""Fitted parameters against true ones, for each found particle's best track."""

from typing import NamedTuple

import numpy as np

from hitsieve.data import Tracks
from hitsieve.data.angles import wrapped
from hitsieve.data.columns import Floats, Ids
from hitsieve.data.helix import curvature_through, perigee
from hitsieve.data.units import GEV_PER_TESLA_MM, LIGHT_SPEED
from hitsieve.evaluation.beam import BEAM_RADIUS
from hitsieve.evaluation.groups import quantiles
from hitsieve.evaluation.matching import Match
from hitsieve.evaluation.truth import Truth, column_of

UNITS = {
    "q_over_pt": "1/GeV", "phi": "rad", "eta": "", "z0": "mm", "d0": "mm",
    "q_over_p": "1/GeV", "x0": "mm", "y0": "mm", "tx": "", "ty": "", "tz": "", "t0": "ns", "mass": "GeV",
}  # fmt: skip
_AT_PERIGEE = {"q_over_pt", "phi", "eta", "z0", "d0"}
_SLOPES = {"tx", "ty", "tz"}
_GEV_PER_MEV = 1e-3


class Residuals(NamedTuple):
    """Fitted minus true, and that over the stated error. Either is NaN where it is not known."""

    particle_row: Ids
    residual: Floats
    pull: Floats


def residuals(match: Match) -> dict[str, Residuals]:
    """Return residuals by parameter. A track tied to the beam line counts only if its particle came from there."""
    fitted, truth = match.fitted, match.truth
    particle_row = np.flatnonzero(match.particles.found)
    track_row, has_slopes = match.particles.track_row[particle_row], bool(_SLOPES & set(fitted.columns))
    at_perigee = not has_slopes and bool(_AT_PERIGEE & set(fitted.columns))
    if at_perigee:
        compared = _has_free_d0(fitted)[track_row] | ~(truth.kinematics["radius"][particle_row] >= BEAM_RADIUS)
        particle_row, track_row = particle_row[compared], track_row[compared]
    result = {}
    with np.errstate(all="ignore"):
        true = _at_vertex(truth, _momentum_along_beam(truth, fitted))
        true |= {"mass": _true_mass(truth)} if {"mass", "t0"} & set(fitted.columns) else {}
        true |= _at_perigee(truth, true) if at_perigee else {}
        for name in (name for name in UNITS if name in fitted.columns and name in true):
            error = fitted.columns.get(f"{name}_err", np.full(len(fitted), np.nan))[track_row]
            residual = fitted[name][track_row] - true[name][particle_row]
            residual = wrapped(residual) if name == "phi" else residual
            result[name] = Residuals(particle_row, residual, residual / error)
    return result


def _has_free_d0(fitted: Tracks) -> np.ndarray:
    """A d0 with no error was held fixed, unless the finder states no errors at all."""
    if "d0_err" in fitted.columns:
        return fitted["d0_err"] > 0
    return np.full(len(fitted), "d0" in fitted.columns and not fitted.parameters)


def _momentum_along_beam(truth: Truth, fitted: Tracks) -> Floats:
    """Slopes are taken against an axis that has none itself, and of two, against the one nearer the event's beam."""
    axes, event = [axis for axis in "zxy" if f"t{axis}" not in fitted.columns] or ["z"], truth.events.of_particle
    momenta = [column_of(truth.particles, f"p{axis}") for axis in axes]
    nearest = np.argmax([truth.events.sums(event, np.nan_to_num(abs(along))) for along in momenta], axis=0)
    return np.choose(nearest[event], momenta)


def _at_vertex(truth: Truth, along: Floats) -> dict[str, Floats]:
    q, pz, vt = (column_of(truth.particles, name) for name in ("q", "pz", "vt"))
    pt, phi, eta = (truth.kinematics[name] for name in ("pt", "phi", "eta"))
    true = {"q_over_pt": q / pt, "q_over_p": q / np.hypot(pt, pz), "phi": phi, "eta": eta, "t0": vt}
    for axis in "xyz":
        true[f"{axis}0"] = column_of(truth.particles, f"v{axis}")
        true[f"t{axis}"] = column_of(truth.particles, f"p{axis}") / along
    return true


def _at_perigee(truth: Truth, born: dict[str, Floats]) -> dict[str, Floats]:
    """Carry each particle back along its helix. One without a vertex keeps its direction."""
    phi, eta = truth.kinematics["phi"], truth.kinematics["eta"]
    vertex = np.stack([column_of(truth.particles, name) for name in ("vx", "vy", "vz")], 1)
    curvature = np.nan_to_num(_bending(truth, vertex, born["q_over_pt"]) * born["q_over_pt"])
    values, path = perigee(vertex, phi, eta, curvature)
    slowness = np.hypot(1, np.nan_to_num(born.get("mass", 0) / (truth.kinematics["pt"] * np.cosh(eta)))) / LIGHT_SPEED
    t0 = born["t0"] - np.nan_to_num(path * slowness)
    return values | {"phi": np.where(np.isnan(values["phi"]), phi, values["phi"]), "t0": t0}


def _bending(truth: Truth, vertex: Floats, q_over_pt: Floats) -> Floats | float:
    """Return curvature over q/pT: from the recorded field, or else from how the hits nearer their vertices lie."""
    if truth.hits.field is not None:
        return -GEV_PER_TESLA_MM * truth.hits.field
    hit, particle = truth.hit_row[truth.particle_row >= 0], truth.particle_row[truth.particle_row >= 0]
    dx, dy = truth.hits.x[hit] - vertex[particle, 0], truth.hits.y[hit] - vertex[particle, 1]
    ratio = curvature_through(truth.kinematics["phi"][particle], dx, dy) / q_over_pt[particle]
    known, events = np.isfinite(ratio), len(truth.events.ids)
    ratio, distance, event = ratio[known], np.hypot(dx, dy)[known], truth.events.of_hit[hit[known]]
    near = distance <= quantiles(distance, event, events)[event]
    return np.nan_to_num(quantiles(ratio[near], event[near], events))[truth.events.of_particle]


def _true_mass(truth: Truth) -> Floats:
    if not truth.particles.has("pdg"):
        return np.full(len(truth.particles), np.nan)
    codes, which = np.unique(truth.particles["pdg"], return_inverse=True)
    return np.array([species(int(code))[1] for code in codes])[which]


def species(pdg: int) -> tuple[str, float]:
    """Return a name that a particle shares with its antiparticle, and its mass in GeV or NaN."""
    import particle  # slow to import, and needed only where masses or times are fitted

    try:
        entry = particle.Particle.from_pdgid(abs(pdg))
    except (particle.InvalidParticle, particle.ParticleNotFound):
        return str(abs(pdg)), np.nan
    return entry.pdg_name, np.nan if entry.mass is None else entry.mass * _GEV_PER_MEV
