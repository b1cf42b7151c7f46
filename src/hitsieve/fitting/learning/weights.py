"""What is left of tracks' residuals once each track's own parameters and kinks are fitted, as in Millepede.

If the hits move by x, the chi2 of all tracks is (r + x)' W (r + x), with a block of W for each track.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from hitsieve.compiled.jit import kernel
from hitsieve.compiled.structs import Pinned, by_address
from hitsieve.compiled.vectors import put_vector, vector_of
from hitsieve.fitting.helix import STATE, U
from hitsieve.fitting.itinerary import AXIS_U, AXIS_V, look_up, vector_at
from hitsieve.fitting.kalman import ONE, explained, run_filter
from hitsieve.fitting.learning.sample import Measured, workspace_for
from hitsieve.fitting.measuring import put_in_order
from hitsieve.fitting.model import FitModel
from hitsieve.fitting.parameters import start_of
from hitsieve.fitting.reference import trace
from hitsieve.fitting.track import LOOSE, Workspace, likeliest_scattering, set_prior


class _Filled(NamedTuple):
    blocks: np.ndarray  # one after another
    columns: np.ndarray
    residuals: np.ndarray
    frames: np.ndarray
    chi2: np.ndarray


class Weighted(NamedTuple):
    weights: sparse.csr_array  # [2 * hit + axis, likewise]
    residuals: np.ndarray  # [2 * hit + axis]
    frames: np.ndarray  # [hit, (its u, its v, the track's direction), 3]
    chi2: np.ndarray  # [track]


@kernel
def _fill(
    pinned: Pinned[FitModel], whole: Measured, d0_sigma: np.ndarray, memory: Workspace, spare: tuple, out: _Filled
) -> None:
    model, sample, work, (identity, carried, rows), place = (
        by_address(pinned[0]),
        by_address(whole),
        by_address(memory),
        spare,
        0,
    )
    for track in range(len(sample.seeds)):
        start, first, chain = (
            start_of(model, sample.seeds[track], vector_of(sample.centre)),
            sample.hits.offsets[track],
            work.chain,
        )
        put_in_order(sample.hits, track, start[0].point)
        nodes = look_up(model, sample.columns, sample.hits, track, start, (work.table, work.places, 0))
        trace(model.particle, work.table[:, :, 0], nodes, chain, work.path)
        set_prior(chain, LOOSE)
        chain.prior[U] += 1 / d0_sigma[track] ** 2
        run_filter(chain, nodes, likeliest_scattering(model.particle, chain, nodes), False)
        size, out.chi2[track] = 2 * nodes - 2, chain.form[ONE, ONE]
        explained(chain, nodes, identity[:, :size], carried[:, :size], rows[:, :size])
        for one in range(size):
            block, node = out.blocks[place : place + size], one // 2 + 1
            for other in range(size):
                carried[0, other], out.columns[place + other] = (
                    chain.weight[node, one % 2] * (one == other),
                    2 * first + other,
                )
            for row in range(2 * nodes + STATE):
                for other in range(size):
                    carried[0, other] -= rows[row, one] * rows[row, other]
            for other in range(size):
                block[other] = carried[0, other]
            out.residuals[2 * first + one], place = chain.projection[node, one % 2, 2], place + size
        for node in range(1, nodes):
            frame = out.frames[first + node - 1]
            put_vector(frame[0], vector_at(work.table[:, :, 0], node, AXIS_U))
            put_vector(frame[1], vector_at(work.table[:, :, 0], node, AXIS_V))
            put_vector(frame[2], vector_of(work.path.frame[node, 1]))


def weighted(model: FitModel, sample: Measured, d0_sigma: np.ndarray) -> Weighted:
    """Linearise about the seeds, which must be fitted ones. A track keeps to its seed's d0 within `d0_sigma`."""
    sizes = 2 * np.diff(sample.hits.offsets)
    most, total, entries = int(sizes.max()), int(sizes.sum()), int((sizes**2).sum())
    out = _Filled(
        np.empty(entries),
        np.empty(entries, np.int32),
        np.empty(total),
        np.empty((total // 2, 3, 3)),
        np.empty(len(sizes)),
    )
    spare = np.eye(most), np.zeros((2 * STATE, most)), np.zeros((most + 2 + STATE, most))
    _fill(Pinned([model]), sample, d0_sigma, workspace_for(sample), spare, out)
    starts = np.r_[0, sizes.repeat(sizes).cumsum()].astype(np.int32)
    return Weighted(sparse.csr_array((out.blocks, out.columns, starts), (total, total)), *out[2:])
