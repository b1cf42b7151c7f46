"""An event's primary vertices, from its tracks alone."""

import numpy as np

from hitsieve.analysis.beam import UNTIMED, Beam, Perigees, seen_from_beam
from hitsieve.analysis.clustering import TAILS, Points, Prices, cluster
from hitsieve.analysis.trajectories import has_failed, is_telescope
from hitsieve.analysis.vertex_fit import fit_vertices
from hitsieve.data import Tracks
from hitsieve.data.vertices import Vertices
from hitsieve.support.errors import InputError
from hitsieve.support.stopwatch import Stopwatch

_PROMPT = 16.0  # the largest chi2 of a track's distance from the beam
_VAGUEST = 30.0  # times the median error in z: vaguer tracks say nothing, and would meet every vertex
_LONE = 0.02  # the share of tracks that come from no vertex that can be found
_VERTEX_PRICE, _SPLIT_PRICE = 0.5, 2.5  # log-likelihoods, tuned at pile-up 200
_SHORTEST = 100.0  # mm: the luminous region of an event with too few collisions to show it
_ROOT_TWO_PI = np.sqrt(2 * np.pi)


def require_collider_tracks(tracks: Tracks) -> None:
    if is_telescope(tracks):
        raise InputError("these are a telescope's tracks: primary vertices need a collider's, with z0, phi and eta")
    missing = [name for name in ("z0", "z0_err", "phi", "eta") if name not in tracks.columns]
    missing += ["d0_err"] * ("d0" in tracks.columns and "d0_err" not in tracks.columns)
    if missing and len(tracks):
        raise InputError(
            f"the tracks have no {', '.join(missing)}: primary vertices need z0 and any d0 with their errors, phi and "
            "eta, so give fitted tracks from collisions that are spread along z"
        )


def warm_up() -> None:
    """Load the kernels, so that no event is charged for it."""
    columns = {name: np.ones(2) for name in ("d0", "d0_err", "z0", "z0_err", "phi", "eta")}
    primary_vertices(Tracks.of_event(0, np.zeros(3, np.int64), np.zeros(0, np.int64), columns), Stopwatch())


def primary_vertices(tracks: Tracks, watch: Stopwatch) -> Vertices:
    """Return the vertices of one event's tracks, the hardest first."""
    event_id, timed, has_d0 = tracks.event_id[:1], "t0" in tracks.parameters, "d0" in tracks.parameters
    tracks = tracks if (usable := _usable(tracks)).all() else tracks.take(usable)
    beam, perigees = seen_from_beam(tracks)
    rows, points, length = _on_beam(beam, perigees)
    perigees = Perigees(*(column[rows] for column in perigees))
    watch.lap("beam")

    z, t, shares = cluster(points, Prices(_VERTEX_PRICE, _SPLIT_PRICE, length))
    watch.lap("cluster")

    fit = fit_vertices(perigees, z, t, shares, beam.width)
    own = np.flatnonzero(shares.chance > 0.5)
    member, vertex = shares.track[own], shares.vertex[own]

    def summed(values: np.ndarray | None) -> np.ndarray:
        return np.bincount(vertex, values, len(z))

    sizes, clocks = summed(None), summed(perigees.var_t[member] < UNTIMED**2).astype(np.int64)
    position, variance = fit.position, np.diagonal(fit.covariance, axis1=1, axis2=2).copy()
    position[:, :2] += beam.line[:2] + np.outer(position[:, 2], beam.line[2:])
    if not has_d0:
        position[:, :2] = variance[:, :2] = 0
    position[clocks == 0, 3] = variance[clocks == 0, 3] = np.nan
    columns: dict[str, np.ndarray] = {}
    for axis, name in enumerate("xyzt" if timed else "xyz"):
        columns |= {name: position[:, axis], f"{name}_err": np.sqrt(variance[:, axis])}
    columns["chi2"] = summed(fit.chi2[own]).astype(float)
    columns["ndf"] = (2 * sizes - 3 if has_d0 else sizes - 1) + np.maximum(clocks - 1, 0)
    if "q_over_pt" in tracks.columns:
        inverse = np.maximum(abs(tracks["q_over_pt"]), tracks.columns.get("q_over_pt_err", 0))[rows[member]]
        columns["sum_pt2"] = summed(np.where(inverse > 0, inverse, np.inf) ** -2.0).astype(float)
    order = np.argsort(-columns.get("sum_pt2", sizes), kind="stable")
    order = order[sizes[order] >= 2]
    rank = np.full(len(z), len(z))
    rank[order] = np.arange(len(order))
    offsets, track_ids = np.r_[0, sizes[order].cumsum()], tracks.track_id[rows[member]]
    track_ids = track_ids[np.lexsort((track_ids, rank[vertex]))[: offsets[-1]]]
    watch.lap("fit")
    columns = {name: column[order] for name, column in columns.items()}
    return Vertices(event_id.repeat(len(order)), np.arange(len(order)), offsets, track_ids, columns)


def _usable(tracks: Tracks) -> np.ndarray:
    usable = ~has_failed(tracks)
    for name in ("d0", "d0_err", "z0", "z0_err", "phi", "eta"):
        usable &= np.abs(tracks.columns.get(name, 0)) < (20 if name == "eta" else 1e6)
    return usable & (tracks.columns.get("z0_err", 1) > 0)


@np.errstate(invalid="ignore")
def _on_beam(beam: Beam, perigees: Perigees) -> tuple[np.ndarray, Points, float]:
    """Return the rows of the prompt tracks, where they are if they come from the beam, and the beam's length."""
    slopes = np.array([perigees.cos, perigees.sin, perigees.z * perigees.cos, perigees.z * perigees.sin])
    along = beam.width**2 + (slopes * (beam.covariance @ slopes)).sum(axis=0)
    var_d = perigees.var_d + beam.width**2
    gain, chi2 = perigees.cov_dz / var_d, perigees.d**2 / var_d
    var_z = perigees.var_z - gain * perigees.cov_dz + along * perigees.cot**2
    var_z *= (TAILS + chi2) / (TAILS + 1)  # a track that was scattered far in d is likely to be so in z
    rows = np.flatnonzero(
        (chi2 < _PROMPT) & (perigees.var_d > 0) & (perigees.var_z * perigees.var_d > perigees.cov_dz**2)
    )
    if not len(rows):
        return rows, Points(*np.zeros((5, 0))), _SHORTEST
    rows = rows[var_z[rows] <= _VAGUEST**2 * np.median(var_z[rows])]
    z, t, var_z, var_t = (perigees.z - gain * perigees.d)[rows], perigees.t[rows], var_z[rows], perigees.var_t[rows]
    length = max(_ROOT_TWO_PI * z.std(), _SHORTEST)
    duration = np.average((t - np.average(t, weights=1 / var_t)) ** 2, weights=1 / var_t)
    background = _LONE * len(rows) / length * _ROOT_TWO_PI * np.sqrt(var_z * var_t / (var_t + duration))
    return rows, Points(z, t, 1 / var_z, 1 / var_t, background), length
