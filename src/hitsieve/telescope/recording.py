"""Recorded events as planes across a beam."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from hitsieve.calibration.evidence import joined
from hitsieve.data import Hits
from hitsieve.data.block import groups_of
from hitsieve.data.shapes import Clouds
from hitsieve.hough.hits.placing import in_frame
from hitsieve.hough.model.placement import Placement
from hitsieve.hough.training.sample.geometry import is_cylinder, survey
from hitsieve.support.errors import InputError

FEWEST_TRACKS = 100  # with a hit on every plane
_THICK = 0.3  # of its lesser width, from which a layer is no plane
_FACING = 0.4  # the least cosine between a plane's normal and the beam
_REPEATED = 0.15  # of the hits, at least, share a coordinate with another where there is a grid
_RARE = 0.3  # of those may lie between its lines, as the centres of clusters do
_NEIGHBOURS, _STUCK, _FEWEST_STUCK = 12, 10, 12  # a place is stuck with ten times its neighbours' hits, and 12 more


class Plane(NamedTuple):
    key: tuple[int, int]
    points: np.ndarray  # [hit, (x, y, z)]
    event: np.ndarray  # rising
    row: np.ndarray  # in that event
    stuck: int  # pixels, whose hits are left out
    finest: np.ndarray  # (x, y) in mm: the best resolution that its grid of pixels allows, or 0 if it shows none

    @property
    def name(self) -> str:
        return f"{self.key[0]}:{self.key[1]}" if self.key[0] else str(self.key[1])

    @property
    def z(self) -> float:
        return float(self.points[:, 2].mean())


class Recording(NamedTuple):
    planes: list[Plane]  # along the beam
    beam_axis: int
    events: int


def too_few(events: int, tracks: int) -> InputError:
    """`tracks` is how many there are at most."""
    wanted = -(-2 * FEWEST_TRACKS * events // max(tracks, 1))
    return InputError(
        f"{events:,} events have no more than {tracks:,} tracks through all planes, which is too few, as "
        f"{FEWEST_TRACKS} are needed: give about {wanted:,} such events or more"
    )


def _stuck_pixels(points: np.ndarray) -> tuple[np.ndarray, int]:
    """Return a mask of their hits, and their number."""
    places, place, counts = np.unique(points, axis=0, return_inverse=True, return_counts=True)
    busy, stuck = np.flatnonzero(counts > _FEWEST_STUCK), np.zeros(len(places), bool)
    if len(busy) and len(places) > _NEIGHBOURS:
        near = KDTree(places).query(places[busy], _NEIGHBOURS + 1)[1][:, 1:]
        stuck[busy] = counts[busy] > _STUCK * np.median(counts[near], 1) + _FEWEST_STUCK
    return stuck[place], int(stuck.sum())


def _pitch(values: np.ndarray) -> float:
    """Return the step of the grid that the values lie on, or 0."""
    places, counts = np.unique(values.round(6), return_counts=True)
    if counts[counts > 1].sum() < _REPEATED * len(values):
        return 0.0
    common = places[counts >= np.quantile(np.repeat(counts, counts * (counts > 1)), _RARE)]
    steps, times = np.unique(np.diff(common).round(4), return_counts=True)
    usual = steps[times >= max(times.max(initial=0) / 3, 3)]
    return float(usual[0]) if len(usual) else 0.0


def _beam_axis(layers: list[np.ndarray]) -> int:
    clouds = Clouds.of(np.concatenate(layers), groups_of(np.array([len(own) for own in layers])), len(layers))
    axis = int(np.argmax((clouds.normal**2).sum(0)))
    if clouds.linear.any():
        raise InputError("some planes measure one coordinate only, and all must measure two: train on a simulation")
    curved = any(is_cylinder(np.roll(own[:: len(own) // 3_000 + 1], 2 - axis, 1)) for own in layers)
    if (
        curved
        or (clouds.widths[:, 0] > _THICK * clouds.widths[:, 1]).any()
        or abs(clouds.normal[:, axis]).min() < _FACING
    ):
        raise InputError(
            "the layers are not planes across one beam, so these seem to be a collider's events: train on a "
            "simulation, and give these to `hitsieve calibrate`"
        )
    return axis


def recording_of(events: Sequence[Hits], layers: tuple[tuple[int, int], ...] | None) -> Recording:
    hits, sizes = joined(events), np.array([len(event) for event in events])
    if len(hits) < 3 * FEWEST_TRACKS:
        raise too_few(len(events), len(hits) // max(len(np.unique(hits.layer_id)), 3))
    surfaces = survey(hits, layers)
    axis = _beam_axis([np.c_[hits.x, hits.y, hits.z][surface.rows] for surface in surfaces])
    hits, event, planes = in_frame(Placement(axis), hits), groups_of(sizes), []
    points, row = np.c_[hits.x, hits.y, hits.z], np.arange(len(hits)) - (sizes.cumsum() - sizes)[event]
    for surface in surfaces:
        stuck, count = _stuck_pixels(points[surface.rows])
        rows = surface.rows[~stuck]
        finest = np.array([_pitch(values) for values in points[rows, :2].T]) / np.sqrt(12)
        planes.append(Plane(surface.key, points[rows], event[rows], row[rows], count, finest))
    if (fewest := min(len(plane.points) for plane in planes)) < FEWEST_TRACKS:
        raise too_few(len(events), fewest)
    return Recording(sorted(planes, key=lambda plane: plane.z), axis, len(events))
