"""Fitting an event's tracks: eight at a time in vector registers, and once more alone any that needs more than that."""

import math
from typing import NamedTuple

import numpy as np

from hitsieve.compiled.jit import jitted, kernel
from hitsieve.compiled.lanes import as_lanes
from hitsieve.compiled.memory import aligned
from hitsieve.compiled.simd import LANES
from hitsieve.compiled.structs import Pinned, by_address
from hitsieve.compiled.threads import SERIAL, ThreadPool, parallel_for
from hitsieve.compiled.vectors import put_vector, vector_of
from hitsieve.data import Hits
from hitsieve.fitting.field import field_at
from hitsieve.fitting.helix import Q_OVER_P, STATE, Frame
from hitsieve.fitting.itinerary import (
    AXIS_U,
    AXIS_V,
    DIRECTION,
    ENTRIES,
    PLACES,
    POINT,
    START_Q_OVER_P,
    SURFACE,
    WEIGHT,
    look_up,
    pad,
    vector_at,
)
from hitsieve.fitting.kalman import FORM, ONE, Chain, chain_in_lanes, run_filter, smooth, unbiased_residuals
from hitsieve.fitting.measuring import Columns, Measurements, gather, hash_table, put_in_order
from hitsieve.fitting.model import FitModel
from hitsieve.fitting.parameters import fill_parameters, start_of
from hitsieve.fitting.reference import Path, path_in_lanes, trace
from hitsieve.fitting.timing import fit_times
from hitsieve.fitting.track import (
    FAILED,
    GOOD,
    LOOSE,
    UNDETERMINED,
    Fit,
    Workspace,
    constrain,
    fit_track,
    freedom_of,
    is_likely,
    is_settled,
    likeliest_scattering,
    set_prior,
    state_in,
)

T0, DELAY, PARAMETERS = range(STATE, STATE + 3)
_TRACKS_PER_TASK = 64
_NONE_PASSIVE = np.zeros(0, bool)


class Seeds(NamedTuple):
    parameters: np.ndarray  # [track, 5]
    origin: np.ndarray  # (x, y, z), from which those count
    constrained: np.ndarray  # [track]: whether it must come from the beam spot


class Fitted(NamedTuple):
    values: np.ndarray  # [track, PARAMETERS]
    covariance: np.ndarray  # [track, PARAMETERS, PARAMETERS]
    chi2: np.ndarray
    ndf: np.ndarray
    status: np.ndarray
    bz: np.ndarray
    kept: np.ndarray  # [hit]: False for an outlier
    residuals: np.ndarray  # [hit, (u, v), (unbiased residual, its error)], or no rows
    frames: np.ndarray  # [hit, (its u, its v, the track's direction), 3], likewise

    @classmethod
    def empty(cls, tracks: int, hits: int, residuals: bool) -> "Fitted":
        values, covariance = np.zeros((tracks, PARAMETERS)), np.zeros((tracks, PARAMETERS, PARAMETERS))
        (chi2, bz), (ndf, status) = np.empty((2, tracks)), np.empty((2, tracks), np.int64)
        return cls(
            values,
            covariance,
            chi2,
            ndf,
            status,
            bz,
            np.ones(hits, bool),
            np.empty((hits * residuals, 2, 2)),
            np.empty((hits * residuals, 3, 3)),
        )


class _Memory(NamedTuple):
    """One thread's: for a track alone, and for one in each lane."""

    alone: Workspace
    chain: Chain
    path: Path
    table: np.ndarray
    places: np.ndarray  # [lane, node, PLACES]
    order: np.ndarray  # a task's tracks, by length

    @classmethod
    def sized_for(cls, hits: int) -> "_Memory":
        nodes = hits + 1
        itineraries = aligned((nodes, ENTRIES, LANES)), aligned((LANES, nodes, PLACES), np.int64)
        lanes = Chain.sized_for(nodes, LANES), Path.sized_for(nodes, LANES)
        return cls(Workspace.sized_for(hits), *lanes, *itineraries, aligned(_TRACKS_PER_TASK, np.int64))


class _Job(NamedTuple):
    table: np.ndarray
    passive: np.ndarray  # [row of the event], or no rows
    columns: Columns
    hits: Measurements
    seeds: Seeds
    fitted: Fitted


@jitted(unroll=True, fuse=True)
def _convert(model: FitModel, fit: Fit, work: Workspace, out: Fitted, track: int) -> float:
    """Write the parameters and their covariance, and leave their covariance with the state in `smoothed`.

    Return the path from their place to the first node.
    """
    form, jacobian, mixed, bz = (
        work.chain.form,
        work.derivatives,
        work.chain.smoothed,
        field_at(model.field, fit.frame.point)[2],
    )
    u, v, slope_u, slope_v, bend = state_in(form)
    state = u, v, slope_u, slope_v, fit.q_over_p + bend
    before = fill_parameters(model, fit.frame, state, bz, out.values[track], jacobian)
    for row in range(STATE):
        for entry in range(STATE):
            mixed[row, entry] = 0.0
            for inner in range(STATE):
                mixed[row, entry] += jacobian[inner, row] * form[inner, entry]
        for other in range(row + 1):
            total = 0.0
            for inner in range(STATE):
                total += mixed[row, inner] * jacobian[inner, other]
            out.covariance[track, row, other] = out.covariance[track, other, row] = total
    out.bz[track] = bz
    return before


@jitted
def _add_times(model: FitModel, job: _Job, track: int, fit: Fit, before: float, work: Workspace) -> None:
    out, form, mass = job.fitted, work.chain.form, model.particle.mass
    q_over_p = fit.q_over_p + form[ONE, Q_OVER_P] if model.particle.bends else work.path.q_over_p[0]
    slowness = math.sqrt(1 + (mass * q_over_p) ** 2)
    known = before, slowness - 1, job.seeds.constrained[track]
    t0, delay, tt, td, dd, chi2, ndf = fit_times(model, job.columns, job.hits, track, work, known)
    covariance, out.values[track, T0], out.values[track, DELAY] = out.covariance[track], t0, delay
    if model.particle.bends and not model.particle.weighed:
        lever = td * mass * mass * q_over_p / slowness
        tt += lever * lever * form[Q_OVER_P, Q_OVER_P]
        for row in range(STATE):
            covariance[row, T0] = covariance[T0, row] = lever * work.chain.smoothed[row, Q_OVER_P]
    covariance[T0, T0], covariance[T0, DELAY], covariance[DELAY, T0], covariance[DELAY, DELAY] = tt, td, td, dd
    out.chi2[track], out.ndf[track] = out.chi2[track] + chi2, out.ndf[track] + ndf


@jitted
def _write_residuals(work: Workspace, nodes: int, residuals: np.ndarray, frames: np.ndarray) -> None:
    smooth(work.chain, nodes)
    for node in range(1, nodes):
        u, v, uu, _, vv = work.chain.residuals[node]
        uu, vv = uu + 1 / work.table[node, WEIGHT, 0], vv + 1 / work.table[node, WEIGHT + 1, 0]
        if work.used[node]:
            u, v, uu, vv, _ = unbiased_residuals(work.chain, node)
        own, table = residuals[node - 1], work.table[:, :, 0]
        put_vector(frames[node - 1, 0], vector_at(table, node, AXIS_U))
        put_vector(frames[node - 1, 1], vector_at(table, node, AXIS_V))
        put_vector(frames[node - 1, 2], vector_of(work.path.frame[node, 1]))
        own[0, 0], own[0, 1], own[1, 0], own[1, 1] = u, math.sqrt(uu), v, math.sqrt(vv)


@jitted
def _status(model: FitModel, fit: Fit, form: np.ndarray) -> int:
    status = fit.status
    for state in range(STATE - (not model.particle.bends)):
        if not (form[state, state] > 0 and math.isfinite(form[ONE, state])):
            return FAILED
        status = max(status, UNDETERMINED) if form[state, state] > LOOSE[state] ** 2 / 4 else status
    return status


@jitted
def _give_up(work: Workspace, nodes: int, start: tuple) -> Fit:
    """Return the seed, with errors that say nothing."""
    work.chain.form[:] = 0.0
    work.used[:nodes] = True
    for state in range(STATE):
        work.chain.form[state, state] = LOOSE[state] ** 2
    return Fit(start[0], start[1], nodes, 0, 1.0, FAILED)


@jitted(inline=False)
def _write(model: FitModel, job: _Job, track: int, fit: Fit, work: Workspace) -> None:
    out, constrained = job.fitted, job.seeds.constrained[track] and fit.status != FAILED
    if constrained:
        constrain(model, fit.frame, work.chain)
    out.chi2[track], out.ndf[track] = max(work.chain.form[ONE, ONE], 0.0), max(fit.ndf + 2 * constrained, 0)
    before = _convert(model, fit, work, out, track)
    if model.timed:
        _add_times(model, job, track, fit, before, work)


@jitted
def _is_passive(job: _Job, hit: int) -> bool:
    return len(job.passive) > 0 and job.passive[job.hits.row[hit]]


@jitted
def _start(model: FitModel, job: _Job, track: int) -> tuple:
    return start_of(model, job.seeds.parameters[track], vector_of(job.seeds.origin))


@jitted(inline=False)
def _fit_alone(model: FitModel, job: _Job, track: int, work: Workspace) -> None:
    hits, out, start = job.hits, job.fitted, _start(model, job, track)
    first, stop = hits.offsets[track], hits.offsets[track + 1]
    for hit in range(first, stop):
        work.used[hit - first + 1] = not _is_passive(job, hit)
    fit = fit_track(model, job.columns, hits, track, start, work)
    out.status[track] = _status(model, fit, work.chain.form)
    if len(out.residuals):
        _write_residuals(work, fit.nodes, out.residuals[first:stop], out.frames[first:stop])
    if out.status[track] == FAILED:
        fit, out.residuals[first:stop] = _give_up(work, fit.nodes, start), np.nan
    _write(model, job, track, fit, work)
    for hit in range(first, stop):
        out.kept[hit] = work.used[hit - first + 1] or _is_passive(job, hit)


@jitted
def _take_lane(model: FitModel, job: _Job, track: int, lane: int, memory: _Memory) -> bool:
    """Write a track as it was fitted in its lane, and return True, if that fit was good."""
    work, form, own, nodes = memory.alone, memory.alone.chain.form, memory.table[:, :, lane], _size(job, track) + 1
    for row in range(FORM):
        for entry in range(FORM):
            form[row, entry] = memory.chain.form[row, entry, lane]
    frame = Frame(
        vector_at(own, 0, POINT), vector_at(own, 0, DIRECTION), vector_at(own, 0, AXIS_U), vector_at(own, 0, AXIS_V)
    )
    fit = Fit(frame, own[0, START_Q_OVER_P], nodes, freedom_of(model, nodes - 1), 1.0, GOOD)
    if not (
        is_settled(model.particle, form, fit.q_over_p, 0.0)
        and is_likely(form[ONE, ONE], fit.ndf)
        and _status(model, fit, form) == GOOD
    ):
        return False
    for node in range(nodes * model.timed):
        work.path.length[node], work.path.q_over_p[node] = memory.path.length[node, lane], fit.q_over_p
        work.places[node, SURFACE], work.used[node] = memory.places[lane, node, SURFACE], True
    _write(model, job, track, fit, work)
    job.fitted.status[track] = GOOD
    return True


@jitted
def _size(job: _Job, track: int) -> int:
    return job.hits.offsets[track + 1] - job.hits.offsets[track]


@jitted
def _fit_together(model: FitModel, job: _Job, tracks: np.ndarray, memory: _Memory) -> None:
    """Fit up to LANES tracks, the longest last."""
    nodes, alone = _size(job, tracks[len(tracks) - 1]) + 1, len(job.fitted.residuals) > 0 or len(job.passive) > 0
    for lane, track in enumerate(tracks):
        start = _start(model, job, track)
        put_in_order(job.hits, track, start[0].point)
        own = look_up(model, job.columns, job.hits, track, start, (memory.table, memory.places[lane], lane))
        pad(memory.table, lane, own, nodes)
    if not alone:
        chain, path = by_address(chain_in_lanes(memory.chain)), by_address(path_in_lanes(memory.path))
        trace(model.particle, as_lanes(memory.table), nodes, chain, path)
        set_prior(chain, LOOSE)
        run_filter(chain, nodes, likeliest_scattering(model.particle, chain, nodes), False)
    for lane, track in enumerate(tracks):
        if alone or not _take_lane(model, job, track, lane, memory):
            _fit_alone(model, job, track, memory.alone)


@jitted(inline=False)
def _fit_some(task: int, thread: int, model: FitModel, job: _Job, memories: Pinned[_Memory]) -> None:
    first, offsets, memory = task * _TRACKS_PER_TASK, job.hits.offsets, by_address(memories[thread])
    stop = min(first + _TRACKS_PER_TASK, len(offsets) - 1)
    gather(model.modules, job.table, job.columns, offsets[first], offsets[stop], job.hits)
    order = memory.order[: stop - first]
    for track in range(first, stop):
        place = track - first
        while place and _size(job, order[place - 1]) > _size(job, track):
            order[place], place = order[place - 1], place - 1
        order[place] = track
    for lanes in range(0, len(order), LANES):
        _fit_together(model, job, order[lanes : lanes + LANES], memory)


@kernel
def _fit_all(threads: ThreadPool, model: Pinned[FitModel], job: _Job, memories: Pinned[_Memory]) -> None:
    tasks = -(-len(job.fitted.chi2) // _TRACKS_PER_TASK)
    parallel_for(threads, _fit_some, tasks, (by_address(model[0]), by_address(job), memories))


class Fitter:
    """Safe to call from several threads at once."""

    def __init__(self, model: FitModel) -> None:
        self.model, self.table, self._pinned = model, hash_table(model.modules.ids), Pinned([model])
        self._idle: list[Pinned[_Memory]] = []

    def _memory(self, threads: int, hits: int) -> Pinned[_Memory]:
        try:
            memory = self._idle.pop()
            if threads <= len(memory.values) and hits < len(memory[0].table):
                return memory
        except IndexError:
            pass
        return Pinned([_Memory.sized_for(2 * hits) for _ in range(threads)])

    def __call__(
        self,
        hits: Hits,
        tracks: Measurements,
        seeds: Seeds,
        threads: ThreadPool = SERIAL,
        *,
        residuals: bool = False,
        passive: np.ndarray = _NONE_PASSIVE,
    ) -> Fitted:
        """Fit tracks whose hits all lie on the model's surfaces. Each one's are put in order, in place.

        `passive` marks rows of the event that get residuals and are not fitted.
        """
        fitted = Fitted.empty(len(seeds.parameters), len(tracks.row), residuals)
        memory = self._memory(threads.size, int(np.diff(tracks.offsets).max(initial=8)))
        _fit_all(threads, self._pinned, _Job(self.table, passive, Columns.of(hits), tracks, seeds, fitted), memory)
        self._idle.append(memory)
        return fitted
