"""What a thread keeps while it scans fired cells, and the candidates that it writes."""

from typing import NamedTuple

import numpy as np

from hitsieve.compiled.memory import aligned
from hitsieve.hough.finding.seed_tables import SeedState, Tables
from hitsieve.hough.fitting.kalman import KalmanState
from hitsieve.hough.model.array import MAX_MISSES
from hitsieve.hough.model.track_model import MAX_PARAMETERS, TrackModel

HITS_PER_LAYER = 4  # where the corners of four modules overlap
PAIRS, SEEDS, CANDIDATES, COUNTS = range(4)  # what a workspace counts
THIRD, SEARCH, LISTS = range(MAX_MISSES + 2, MAX_MISSES + 5)  # after a list for each voter that can be in a pair
RECENT = 4096
IN_A_CORE = 3  # contested layers, from which a candidate is taken to lie in the core of a jet


class Candidates(NamedTuple):
    score: np.ndarray
    chi2: np.ndarray
    pattern: np.ndarray  # the log chance of its holes, or REJECTED if it has fewer layers than it skipped as crowded
    layer_count: np.ndarray
    hit_count: np.ndarray
    contested: np.ndarray  # its layers whose window had a second hit on the same sensor
    hits: np.ndarray  # [candidate, hit] in the grid; first one for each layer
    parameters: np.ndarray

    @classmethod
    def empty(cls, capacity: int, track_model: TrackModel) -> "Candidates":
        hits = np.empty((capacity, HITS_PER_LAYER * track_model.slot_layer.shape[1]), np.uint32)
        parameters = np.empty((capacity, len(track_model.splits)))
        score, chi2, pattern = np.empty((3, capacity))
        layer_count, hit_count, contested = np.empty((3, capacity), np.int64)
        return cls(score, chi2, pattern, layer_count, hit_count, contested, hits, parameters)


class Track(NamedTuple):
    """One track being followed."""

    hits: np.ndarray  # one for each layer, in the order taken, and then the overlap hits
    alone: np.ndarray  # [hit]: whether its layer was searched and had no other nearby
    contested: np.ndarray  # one word, with a bit for each slot whose window had a second hit on the same sensor
    pattern: np.ndarray  # one number, as a candidate has it
    parameters: np.ndarray
    prior: np.ndarray  # the widths of the Gaussian prior about them
    log_hole: np.ndarray  # [slot]
    crowding: np.ndarray  # [slot]: the squared mean density of hits

    @classmethod
    def sized_for(cls, track_model: TrackModel) -> "Track":
        slots = track_model.slot_layer.shape[1]
        (parameters, prior), (log_hole, crowding) = aligned((2, MAX_PARAMETERS)), aligned((2, slots))
        hits, alone = aligned(HITS_PER_LAYER * slots, np.uint32), aligned(slots, bool)
        return cls(hits, alone, aligned(1, np.int64), aligned(1), parameters, prior, log_hole, crowding)


class Workspace(NamedTuple):
    state: KalmanState
    seed: SeedState
    track: Track
    found: np.ndarray  # [list, hit]
    lengths: np.ndarray  # [list]
    claimed: np.ndarray  # [hit]: by a candidate of this chunk of the array
    followed: np.ndarray  # [RECENT]: pairs of hits as one number, by a hash of it
    counts: np.ndarray
    usage: np.ndarray  # see hitsieve.hough.effort

    @classmethod
    def sized_for(cls, track_model: TrackModel, tables: Tables, hits: int) -> "Workspace":
        return cls(
            KalmanState.sized_for(track_model),
            SeedState.sized_for(track_model, tables),
            Track.sized_for(track_model),
            found=np.empty((LISTS, hits + 1), np.uint32),
            lengths=aligned(LISTS, np.int64),
            claimed=aligned(hits, bool),
            followed=aligned(RECENT, np.int64),
            counts=aligned(COUNTS, np.int64),
            usage=aligned(2, np.int64),
        )
