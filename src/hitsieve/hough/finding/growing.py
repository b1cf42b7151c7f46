"""From a seed to a candidate: it is followed, and fitted again if it moved far.

A track fires about ten cells, so a convincing candidate claims its hits, and pairs of them are not tried again. Claims
last for one chunk of the array, which is why threads cannot change the result. In a jet's core the first candidate is
seldom right, so there it claims nothing, and all of them compete.
"""

import numpy as np

from hitsieve.compiled.instructions import bit_count, signed
from hitsieve.compiled.jit import jitted
from hitsieve.compiled.rows import any_order
from hitsieve.data.angles import wrapped
from hitsieve.hough.finding.following import follow
from hitsieve.hough.finding.overlap_hits import add_overlap_hits
from hitsieve.hough.finding.scoring import REJECTED
from hitsieve.hough.finding.seeding import Pairing, is_seed
from hitsieve.hough.finding.workspace import CANDIDATES, IN_A_CORE, RECENT, SEEDS, THIRD, Candidates, Track, Workspace
from hitsieve.hough.hits.grid import Grid
from hitsieve.hough.model.constants import Cuts, PassConstants
from hitsieve.hough.model.track_model import MAX_SLOTS, TrackModel, sector_at

_SEED_PRIOR = 2.0  # a slice's half-widths: the prior about a seed's parameters
_BEYOND_RANGE = 0.1  # of a parameter's trained range: how far outside it a track is still trusted
_SHORT = 5  # layers, up to which a track is always fitted again
MAX_THIRDS = 4
_FULL_OF_HOLES = -13.0  # the log chance of its holes, below which a candidate may join the strips of two tracks


@jitted
def _in_range(track_model: TrackModel, track: Track, variance: np.ndarray) -> bool:
    """Widen the prior to each parameter's whole range, and return whether the track lies near enough to that."""
    inside = True
    for parameter, splits in enumerate(track_model.splits):
        low, high = track_model.edges[parameter, 0], track_model.edges[parameter, splits]
        track.prior[parameter] = high - low
        outside = max(low - track.parameters[parameter], track.parameters[parameter] - high)
        inside &= not (splits > 1 and outside > _BEYOND_RANGE * (high - low) + 3 * np.sqrt(variance[parameter]))
    return inside


@jitted
def _fit(constants: PassConstants, grid: Grid, sector: int, size: int, least: float, work: Workspace) -> tuple:
    """Follow a track from its first `size` hits. Return its sector, its score or REJECTED, its layers and chi2."""
    track_model, track, score, chi2 = constants.track_model, work.track, REJECTED, 0.0
    for parameter in range(len(track_model.splits)):
        track.parameters[parameter] = work.seed.predicted[0, parameter]
        track.prior[parameter] = _SEED_PRIOR * constants.cells.half_width[sector, parameter]
    if grid.periodic:
        track.parameters[0] = wrapped(track.parameters[0])
    for refit in range(2):
        settled = MAX_SLOTS if refit else constants.cuts.settled
        nearest = sector_at(track_model, track.parameters)
        sector = nearest if track_model.slot_count[nearest] else sector
        score, size, chi2 = follow(constants, grid, sector, size, settled, work)
        if size < constants.cuts.min_layers or not (score > least or size == settled):
            break
        inside = _in_range(track_model, track, work.state.variance)
        if refit or (size > _SHORT and size != settled):
            return sector, score if inside else REJECTED, size, chi2
    return sector, REJECTED, size, chi2


@jitted(inline=False)
def grow(
    constants: PassConstants, grid: Grid, slice_: int, hits: tuple, work: Workspace, into: Candidates, row: int
) -> bool:
    """Follow the seed last tested. Write its track at `row`, and return True, if it could pass.

    Where two hits are too few to fix the parameters, each hit that confirmed them first is tried as a third.
    """
    track, count, home = work.track, len(constants.track_model.splits), signed(constants.cells.sector[slice_])
    thirds = (
        min(work.lengths[THIRD], MAX_THIRDS) if constants.cuts.branch or count > 2 * constants.layers.dimensions else 0
    )
    grew, best = False, constants.cuts.min_odds - np.log(float(len(grid.layer)))
    for third in range(max(thirds, 1)):
        track.hits[0], track.hits[1], track.hits[2] = hits[0], hits[1], work.found[THIRD, third]
        track.alone[0] = track.alone[1] = track.alone[2] = False
        track.contested[0] = 0
        sector, score, size, chi2 = _fit(constants, grid, home, 3 if thirds else 2, best, work)
        if score > REJECTED:
            grew, best, into.score[row], into.chi2[row], into.layer_count[row] = True, score, score, chi2, size
            for parameter in range(count):
                into.parameters[row, parameter] = track.parameters[parameter]
            into.contested[row], into.pattern[row] = bit_count(track.contested[0]), track.pattern[0]
            into.hit_count[row] = add_overlap_hits(constants, grid, sector, size, work)
            for index in any_order(into.hit_count[row]):
                into.hits[row, index] = track.hits[index]
    return grew


@jitted
def _as_one(hits: tuple) -> int:
    return signed(hits[0]) << 32 | signed(hits[1])


@jitted
def _slot(hits: tuple) -> int:
    return (signed(hits[0]) * 61 + signed(hits[1])) % RECENT


@jitted
def is_spared(hits: tuple, claimed: np.ndarray, followed: np.ndarray) -> bool:
    """Return whether a pair need not be tried, as one of its hits is claimed or both were followed just before."""
    return claimed[hits[0]] or claimed[hits[1]] or followed[_slot(hits)] == _as_one(hits)


@jitted
def note_followed(cuts: Cuts, hits: tuple, grew: bool, followed: np.ndarray) -> None:
    if grew or not cuts.retry:
        followed[_slot(hits)] = _as_one(hits)


@jitted
def claim(cuts: Cuts, candidates: Candidates, row: int, claimed: np.ndarray) -> None:
    doubtful = candidates.contested[row] >= IN_A_CORE or candidates.pattern[row] < _FULL_OF_HOLES
    if candidates.score[row] > cuts.min_odds + cuts.convincing and not doubtful:
        for index in any_order(candidates.hit_count[row]):
            claimed[candidates.hits[row, index]] = True


@jitted
def try_pair(
    constants: PassConstants, grid: Grid, pairing: Pairing, hits: tuple, work: Workspace, into: Candidates
) -> None:
    """Add the track that two hits start, if they do. Past the end of the candidates it only counts."""
    if not is_spared(hits, work.claimed, work.followed) and is_seed(constants, grid, pairing, hits, work):
        work.counts[SEEDS] += 1
        row = min(work.counts[CANDIDATES], len(into.score) - 1)
        grew = grow(constants, grid, pairing.slice_, hits, work, into, row)
        note_followed(constants.cuts, hits, grew, work.followed)
        if grew:
            work.counts[CANDIDATES] += 1
            claim(constants.cuts, into, row, work.claimed)
