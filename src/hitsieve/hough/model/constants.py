"""All that a pass knows before it sees an event, as kernels take it."""

from typing import NamedTuple

import numpy as np

from hitsieve.hough.model.array import HoughArray
from hitsieve.hough.model.cluster_sizes import ClusterSizeModel
from hitsieve.hough.model.dead_regions import DeadRegions
from hitsieve.hough.model.layers import Layers
from hitsieve.hough.model.track_model import TrackModel


class Cuts(NamedTuple):
    """None has a unit of length: all are relative to what training learned."""

    seed_gate: float = 4.0  # standard deviations within which a voter's hit confirms a seed
    gate: float = 4.5  # standard deviations within which a hit is considered for a track
    slice_margin: float = 1.4  # half-widths of a slice, within which a pair's parameters belong to it
    slack: float = 0.015  # the error of linearising over a slice, as a fraction of a cell's window
    min_layers: int = 3  # two hits fit any track
    min_odds: float = 2.0  # log of the odds, track against chance, that a track needs
    convincing: float = 3.0  # how far above that a candidate claims its hits
    give_up: float = 7.0  # how far the log odds may fall below a seed's before it is dropped
    log_share: float = 0.0  # log of the fraction of the family's tracks that this pass covers
    retry: bool = False  # whether a pair that grew no candidate is tried again in other slices
    branch: bool = False  # whether a pair of hits says so little that each third is tried
    settled: int = 5  # layers after which a track is linearised anew, if it has moved far from its seed


class PassConstants(NamedTuple):
    layers: Layers
    track_model: TrackModel
    cells: HoughArray
    cuts: Cuts
    cluster_sizes: ClusterSizeModel
    size_limits: np.ndarray
    dead: DeadRegions
