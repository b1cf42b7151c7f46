"""Which way a sample's beam runs, and where: the frame in which the rest is learned."""

from dataclasses import replace

import numpy as np

from hitsieve.data.shapes import Clouds, grouped
from hitsieve.hough.hits.placing import in_frame
from hitsieve.hough.model.placement import Placement
from hitsieve.hough.training.sample import kinematics
from hitsieve.hough.training.sample.geometry import MIN_HITS, is_cylinder
from hitsieve.hough.training.sample.merging import MergedEvents
from hitsieve.hough.training.sample.parts import find_parts

_JUDGED = 200_000  # hits
_IN_ONE_DIRECTION = 0.8  # the mean squared cosine between the tracks and an axis
_CENTRED = 0.02  # mm from the axis, within which a beam counts as on it


def beam_axis(merged: MergedEvents) -> int:
    """Return the axis that layers are cylinders about, or else the one that tracks run along. By default it is z."""
    hits = merged.hits
    rows = np.flatnonzero((merged.track >= 0) & (merged.track % (len(hits) // _JUDGED + 1) == 0))
    points, (_, layer) = (
        np.c_[hits.x[rows], hits.y[rows], hits.z[rows]],
        grouped(hits.volume_id[rows], hits.layer_id[rows]),
    )
    layers = [points[layer == each] for each in np.flatnonzero(np.bincount(layer) >= MIN_HITS)[:50]]
    cylinders = [sum(is_cylinder(np.roll(own, 2 - axis, 1)) for own in layers) for axis in range(3)]
    if max(cylinders):
        return 2 - int(np.argmax(cylinders[::-1]))
    _, track = np.unique(merged.track[rows], return_inverse=True)
    tracks = Clouds.of(points, track, track.max(initial=0) + 1)
    shares = (tracks.longest[tracks.count >= 3] ** 2).mean(0)
    return int(np.argmax(shares)) if shares.max() > _IN_ONE_DIRECTION else 2


def turned(merged: MergedEvents, placement: Placement) -> MergedEvents:
    """Return the hits and the truth with the placement's axes and parts."""
    names = {kind + ours: kind + theirs for kind in "pv" for ours, theirs in zip("xyz", placement.axes, strict=True)}
    truth = {ours: merged.truth[theirs] for ours, theirs in names.items() if theirs in merged.truth}
    others = {name: column for name, column in merged.truth.items() if name not in names}
    return replace(merged, hits=in_frame(placement, merged.hits), truth=others | truth)


def placement_of(merged: MergedEvents) -> Placement:
    placement = Placement(beam_axis(merged))
    return placement._replace(parts=find_parts(in_frame(placement, merged.hits)))


def beam_origin(merged: MergedEvents) -> np.ndarray:
    """Return the (x, y) that tracks come from."""
    if kinematics.has_vertices(merged):
        centre = np.median([merged.truth["vx"], merged.truth["vy"]], 1)
        spread = np.median(np.hypot(merged.truth["vx"] - centre[0], merged.truth["vy"] - centre[1]))
    else:
        values = kinematics.from_hits(merged, cylindrical=True, timed=False).values
        known = np.isfinite(values["d0"] + values["phi"])
        centre, spread = centre_of(values["d0"][known], values["phi"][known])
    return centre * (np.hypot(*centre) > max(_CENTRED, 0.2 * spread))


def centre_of(d0: np.ndarray, phi: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the point that most tracks pass near, and their median distance from it."""
    design, core = np.c_[-np.sin(phi), np.cos(phi)], np.ones(len(d0), bool)
    for _ in range(5):
        centre = np.linalg.lstsq(design[core], d0[core], rcond=0.05)[0]
        apart = abs(d0 - design @ centre)
        core = apart <= 3 * np.median(apart)
    return centre, float(np.median(apart))


def centred(merged: MergedEvents, origin: np.ndarray) -> MergedEvents:
    if not origin.any():
        return merged
    truth = {
        name: merged.truth[name] - shift
        for name, shift in zip(("vx", "vy"), origin, strict=True)
        if name in merged.truth
    }
    hits = merged.hits.changed(x=merged.hits.x - origin[0], y=merged.hits.y - origin[1])
    return replace(merged, hits=hits, truth=merged.truth | truth)
