"""What an event's cluster sizes say: of a hit in a cell, of a hit on a track, and of themselves."""

import numpy as np

from hitsieve.compiled.jit import jitted
from hitsieve.hough.finding.workspace import Candidates
from hitsieve.hough.hits.grid import Grid, zone_of
from hitsieve.hough.model.cluster_sizes import ClusterSizeModel
from hitsieve.hough.model.constants import PassConstants
from hitsieve.hough.model.track_model import sector_of, terms_at

_STRAY = 0.03  # of clusters are merged or cut by a sensor's edge, and look like any other
_JUDGED = 200  # tracks of an event
_GATE = 3.0  # standard deviations
_USUAL = 0.1  # of a layer's sizes may lie beyond the gate
_SIGNIFICANT = 4.0  # standard deviations of that count


@jitted
def within_limits(grid: Grid, limits: np.ndarray, slice_: int, voter: int, hit: int) -> bool:
    """`limits` are [slice, voter, (u, v), (least, most)]. A size of 0 is unknown."""
    inside = True
    for axis in range(2 if len(limits) and len(grid.cluster_sizes) else 0):
        size = grid.cluster_sizes[hit, axis]
        inside &= (size == 0) | (limits[slice_, voter, axis, 0] <= size) & (size <= limits[slice_, voter, axis, 1])
    return inside


@jitted
def size_odds(learned: ClusterSizeModel, grid: Grid, sector: int, slot: int, terms: np.ndarray, hit: int) -> float:
    """Return how much likelier a hit's sizes are on this track than on the hits around it."""
    odds, share = 1.0, grid.size_share[grid.layer[hit], zone_of(grid, hit)]
    for axis in range(2):
        size, sigma, expected = grid.cluster_sizes[hit, axis], learned.sigma[sector, slot, axis], 0.0
        if size and sigma:
            for term in range(learned.mean.shape[3]):
                expected += learned.mean[sector, slot, axis, term] * terms[term]
            chance = np.exp(-0.5 * ((size - max(expected, 1.0)) / sigma) ** 2) / (np.sqrt(2 * np.pi) * sigma)
            odds *= (1 - _STRAY) * chance / share[axis, size] + _STRAY
    return odds


def sizes_disagree(constants: PassConstants, grid: Grid, candidates: Candidates, accepted: np.ndarray) -> bool:
    """Return whether an event counts its sizes in another way than the model's sample did.

    Noise may have sizes of any kind, so only the hits of tracks can tell. Those of the first pass serve: it rules out
    no hit by its size, and sizes cannot veto its long tracks.
    """
    if not len(grid.cluster_sizes):
        return False
    track_model, rows = constants.track_model, accepted[:: len(accepted) // _JUDGED + 1]
    sector = sector_of(track_model, candidates.parameters[rows])
    terms = terms_at(track_model, sector, candidates.parameters[rows], track_model.slope.shape[1])
    track, place = np.nonzero(np.arange(candidates.hits.shape[1]) < candidates.layer_count[rows, None])
    hit = candidates.hits[rows[track], place]
    layer, size = grid.layer[hit], grid.cluster_sizes[hit]
    slot = track_model.layer_slot[sector[track], layer]
    mean, sigma = (table[sector[track], slot] for table in constants.cluster_sizes)
    known = (size > 0) & (sigma > 0) & (slot >= 0)[:, None]
    astray = known & (abs(size - np.maximum((mean @ terms[track, :, None])[..., 0], 1)) > _GATE * sigma)
    groups = np.vstack([layer == np.unique(layer)[:, None], layer >= 0]).astype(float)  # each layer, and all
    excess, variance = groups @ (astray - _USUAL * known), _USUAL * (1 - _USUAL) * groups @ known
    return bool(np.any(excess > _SIGNIFICANT * np.sqrt(variance)))
