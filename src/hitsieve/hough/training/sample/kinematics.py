"""Each training track's parameters: from its true momentum and vertex or, where the truth is hit lists, from its hits.

Cylindrical parameters are taken at the perigee, the point of closest approach to the z axis, which lies at
d0 * (-sin phi, cos phi). Cartesian ones are taken at the sample's median vertex z. `delay` is 1/beta - 1, which a hit's
time is linear in, as it is not in the mass.
"""

from dataclasses import dataclass, replace

import numpy as np

from hitsieve.data.helix import curvature_through, perigee
from hitsieve.data.units import LIGHT_SPEED
from hitsieve.hough.training.sample.merging import MOMENTUM_AND_VERTEX, MergedEvents
from hitsieve.support.errors import InputError

Columns = dict[str, np.ndarray]
BEAM_RADIUS = 1.0  # mm from the sample's beam line, within which a track is prompt
_BEAM_D0 = 0.4  # mm: the same where there is no vertex, and d0 is extrapolated from the hits


@dataclass(frozen=True)
class Kinematics:
    values: Columns  # NaN where a track has none
    prompt: np.ndarray
    origin: np.ndarray  # [track, (x, y, z)]: a point from which its hits recede
    mass: float | None = None  # GeV, if all have the same
    masses: np.ndarray | None = None
    q_over_p: np.ndarray | None = None  # from the truth, also where tracks do not bend
    bending: float = 0.0  # a track's curvature over its q/pT or q/p
    z_ref: float = 0.0  # of Cartesian parameters
    heading: float = 1.0  # the sign of their direction in z
    named: bool = False  # whether the parameters are the user's own


def has_vertices(merged: MergedEvents) -> bool:
    return all(name in merged.truth for name in MOMENTUM_AND_VERTEX)


def three_hits(merged: MergedEvents, along: np.ndarray) -> np.ndarray:
    """Return [(first, middle, last), track] as rows of hits, ordered by `along`. They coincide on short tracks."""
    labelled = np.flatnonzero(merged.track >= 0)
    order = labelled[np.lexsort((along[labelled], merged.track[labelled]))]
    edges = np.searchsorted(merged.track[order], np.arange(merged.track_count + 1))
    first, last = edges[:-1], np.maximum(edges[1:] - 1, edges[:-1])
    return order[np.minimum([first, (first + last) // 2, last], len(order) - 1)]


def _positions(merged: MergedEvents, rows: np.ndarray) -> np.ndarray:
    return np.stack([merged.hits.x[rows], merged.hits.y[rows], merged.hits.z[rows]], -1)


def _explains(bend: np.ndarray, deflection: np.ndarray) -> float:
    """Return deflection / bend if it is clearly the same for most tracks, and otherwise 0."""
    ratio = (deflection / bend)[abs(bend) >= np.nanmedian(abs(bend))]
    low, typical, high = np.nanquantile(ratio, [0.2, 0.5, 0.8]) if np.isfinite(ratio).any() else (0, 0, 0)
    return float(typical) if low * high > 0 else 0.0


def _from_the_beam(vertex: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Return each vertex's distance from the line that most lie on."""
    design, apart = (
        np.c_[np.ones(len(vertex)), vertex[:, 2]],
        np.hypot(*(vertex[:, :2] - np.median(vertex[seen, :2], 0)).T),
    )
    for _ in range(4):
        core = seen & (apart <= np.quantile(apart[seen], 0.3))
        apart = np.hypot(*(vertex[:, :2] - design @ np.linalg.lstsq(design[core], vertex[core, :2])[0]).T)
    return apart


def _masses(truth: Columns) -> np.ndarray | None:
    if "mass" in truth or "pdg" not in truth:
        return truth.get("mass")
    from particle import InvalidParticle, Particle, ParticleNotFound

    def mass_of(code: float) -> float:
        try:
            return (Particle.from_pdgid(int(code)).mass or np.nan) / 1000
        except (InvalidParticle, ParticleNotFound):
            return np.nan

    codes, kind = np.unique(truth["pdg"], return_inverse=True)
    return np.array([mass_of(code) for code in codes])[kind]


def _first_timed(merged: MergedEvents, along: np.ndarray) -> np.ndarray:
    assert merged.hits.t is not None
    return three_hits(merged, np.where(np.isnan(merged.hits.t), np.inf, along))[0]


def _first_time(merged: MergedEvents, first: np.ndarray, origin: np.ndarray, delay: np.ndarray | float) -> np.ndarray:
    assert merged.hits.t is not None
    return merged.hits.t[first] - np.linalg.norm(_positions(merged, first) - origin, axis=1) * (1 + delay) / LIGHT_SPEED


def from_truth(merged: MergedEvents, cylindrical: bool, timed: bool) -> Kinematics:
    truth = merged.truth
    charge, px, py, pz = (truth[name] for name in ("q", "px", "py", "pz"))
    vertex, pt = np.stack([truth["vx"], truth["vy"], truth["vz"]], 1), np.hypot(px, py)
    momentum, owner = np.hypot(pt, pz), merged.track
    columns = merged.hits.x, merged.hits.y, merged.hits.z
    distance = sum((hit - born[owner]) ** 2 for hit, born in zip(columns, vertex.T, strict=True))
    _, middle, last = three_hits(merged, np.asarray(distance))
    seen = np.bincount(owner[owner >= 0], minlength=merged.track_count) >= 3
    dx, dy, dz = np.where(seen, (_positions(merged, middle) - vertex).T, np.nan)
    z_ref = 0.0 if cylindrical else float(np.median(vertex[seen, 2]))
    if cylindrical:
        phi, q_over_pt = np.arctan2(py, px), charge / pt
        bending = _explains(q_over_pt, curvature_through(phi, dx, dy))
        values, path = perigee(vertex, phi, np.arcsinh(pz / pt), bending * q_over_pt)
        values |= {"q_over_pt": q_over_pt} if bending else {}
        prompt = _from_the_beam(vertex, seen) < BEAM_RADIUS
    else:
        tx, ty, q_over_p, ahead = px / pz, py / pz, charge / momentum, vertex[:, 2] - z_ref
        dx, dy, dz = np.where(seen, (_positions(merged, last) - vertex).T, np.nan)  # a magnet may stand anywhere
        bending = _explains(q_over_p, (dx - tx * dz) / dz**2) or _explains(q_over_p, (dy - ty * dz) / dz**2)
        values = {"x0": vertex[:, 0] - tx * ahead, "y0": vertex[:, 1] - ty * ahead, "tx": tx, "ty": ty}
        values |= {"q_over_p": q_over_p} if bending else {}
        path, prompt = ahead * momentum / pz, np.ones(merged.track_count, bool)
    masses = _masses(truth)
    known = Kinematics(
        values, prompt, vertex, None, masses, charge / momentum, bending, z_ref, float(np.sign(np.median(pz)) or 1)
    )
    if not timed:
        return known
    delay = 0.0 if masses is None else np.hypot(1, masses / momentum) - 1
    born = (
        truth["vt"] if "vt" in truth else _first_time(merged, _first_timed(merged, np.asarray(distance)), vertex, delay)
    )
    values["t0"] = born - path * (1 + delay) / LIGHT_SPEED
    if masses is None:
        return known
    lightest, heaviest = np.nanquantile(masses[seen], [0.002, 0.998])
    if lightest == heaviest and bending:  # its speed then follows from its momentum
        return replace(known, mass=float(lightest))
    return replace(known, values=values | {"delay": np.asarray(delay)})


def from_hits(merged: MergedEvents, cylindrical: bool, timed: bool) -> Kinematics:
    """Take a line, or a circle if tracks clearly bend, through each track's first, middle and last hits."""
    rows = three_hits(merged, np.hypot(merged.hits.x, merged.hits.y) if cylindrical else merged.hits.z)
    first, middle, last = _positions(merged, rows)
    chord, part = last - first, middle - first
    sagitta = part - chord * ((part * chord).sum(1) / (chord**2).sum(1))[:, None]
    sideways = np.stack([-chord[:, 1], chord[:, 0], 0 * chord[:, 2]], 1) if cylindrical else np.array([[1.0, 0, 0]])
    across = abs((sagitta * sideways).sum(1)) / np.linalg.norm(sideways, axis=1)
    scatter = np.nanmedian(np.sqrt(np.maximum((sagitta**2).sum(1) - across**2, 0)))
    bends = np.nanmedian(across) > 3 * scatter > 0
    # Parameters that went exactly through two hits would leave those with no residual to learn from.
    jitter = np.random.default_rng(0).normal(0, scatter or np.nanmedian(across), (2, *chord.shape)) * chord.any(0)
    first, last = first + jitter[0], last + jitter[1]
    chord, part = last - first, middle - first
    if cylindrical:
        length, rest = np.hypot(*chord.T[:2]), np.hypot(*(last - middle).T[:2])
        area = part[:, 0] * chord[:, 1] - part[:, 1] * chord[:, 0]
        curvature = bends * 2 * area / (length * rest * np.hypot(*part.T[:2]))
        half_turn = np.arcsin(np.clip(curvature * length / 2, -1, 1))
        eta = np.arcsinh(chord[:, 2] * np.sinc(half_turn / np.pi) / length)
        values, _ = perigee(first, np.arctan2(chord[:, 1], chord[:, 0]) - half_turn, eta, curvature)
        prompt = abs(values["d0"]) < max(_BEAM_D0, 4 * np.nanmedian(abs(values["d0"])))
        d0, phi = values["d0"], values["phi"]
        origin = np.stack([-d0 * np.sin(phi), d0 * np.cos(phi), values["z0"]], 1)
    else:
        slopes, ahead = chord / chord[:, 2:], first[:, 2] - merged.hits.z.min()
        curvature = bends * 2 * (slopes[:, 0] - part[:, 0] / part[:, 2]) / (chord[:, 2] - part[:, 2])
        tx = slopes[:, 0] - curvature * (chord[:, 2] / 2 + ahead)
        origin = first - slopes * ahead[:, None]
        origin[:, 0] = first[:, 0] - ahead * (tx + curvature * ahead / 2)
        values = {"x0": origin[:, 0], "y0": origin[:, 1], "tx": tx, "ty": slopes[:, 1]}
        prompt = np.ones(merged.track_count, bool)
    values |= {"curvature": curvature} if bends else {}
    if timed:
        along = np.hypot(merged.hits.x, merged.hits.y) if cylindrical else merged.hits.z
        early, late = (_first_time(merged, _first_timed(merged, sign * along), origin, 0.0) for sign in (1, -1))
        jitter = np.nanmedian(abs(late - early)) or np.nanmedian(abs(early - np.nanmedian(early)))
        values["t0"] = early + np.random.default_rng(1).normal(0, jitter, len(early))
    return Kinematics(values, prompt, origin, z_ref=0.0 if cylindrical else float(merged.hits.z.min()))


def from_columns(merged: MergedEvents, names: tuple[str, ...]) -> Kinematics:
    if missing := [name for name in names if name not in merged.truth]:
        raise InputError(f"the particles have no column '{missing[0]}': they have {', '.join(merged.truth) or 'none'}")
    count = merged.track_count
    values = {name: merged.truth[name] for name in names}
    return Kinematics(values, np.ones(count, bool), np.zeros((count, 3)), named=True)


def kinematics_of(merged: MergedEvents, named: tuple[str, ...], cylindrical: bool, timed: bool) -> Kinematics:
    if named:
        return from_columns(merged, named)
    return (from_truth if has_vertices(merged) else from_hits)(merged, cylindrical, timed)


def comes_from_a_beam_line(merged: MergedEvents) -> bool:
    """Return whether tracks leave a stretch of the z axis, or go both ways along it, as at a collider."""

    def spread(values: np.ndarray) -> float:
        return float(np.diff(np.nanquantile(values, [0.25, 0.75]))[0])

    if not np.ptp(merged.hits.y):
        return False
    if has_vertices(merged):
        truth = merged.truth
        both_ways = 0.05 < float(np.mean(truth["pz"] > 0)) < 0.95
        return both_ways or spread(truth["vz"]) > 1 + 5 * max(spread(truth["vx"]), spread(truth["vy"]))
    values = from_hits(merged, cylindrical=True, timed=False).values
    narrow = spread(values["d0"]) < 0.2 * np.median(np.hypot(merged.hits.x, merged.hits.y))  # a parallel beam is not
    return bool(narrow and spread(values["z0"]) > 1 + 30 * spread(values["d0"]))
