"""A training sample from recorded tracks. Each is moved on to other lines, and keeps its own kinks and errors."""

from collections.abc import Sequence

import numpy as np

from hitsieve.data import Hits
from hitsieve.hough.model.outline import beyond, outline_of
from hitsieve.hough.training.sample.merging import MergedEvents
from hitsieve.telescope.alignment import lines_through
from hitsieve.telescope.correlation import as_complex
from hitsieve.telescope.recording import Plane

_TRACKS = 24_000
_EFFICIENCY = 0.97  # the recorded tracks were chosen for having every hit
_MARGIN = 0.03  # of a plane's rms radius: other events reach a little further
_DITHER = 0.15  # of the residuals' rms, added so that those of a pixel grid do not coincide
_SLOPE_BLUR, _SLOPE_TAILS = 0.3, 4.0  # of the slopes' spread, added as a Student's t with these degrees of freedom


def _with_ones(place: np.ndarray) -> np.ndarray:
    return np.c_[np.ones(len(place)), place.real, place.imag]


def _blur(values: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """Scale draws [..., (x, y)] by the spread of these x + iy."""
    return as_complex(draws * [values.real.std(), values.imag.std()])


def multiplied(tracks: np.ndarray, planes: Sequence[Plane], seed: int) -> MergedEvents:
    """`tracks` [track, plane, (x, y, z)] and the planes are aligned. Lines start from hits, to cover each plane."""
    random, (slope, residuals) = np.random.default_rng(seed), lines_through(tracks)
    middle, z_middle = _with_ones(as_complex(tracks).mean(1)), tracks[..., 2].mean()
    divergence = np.linalg.lstsq(middle, slope)[0]
    own_slope = slope - middle @ divergence
    some = np.concatenate([random.choice(plane.points, _TRACKS // len(planes)) for plane in planes])
    some, model = random.permutation(some), random.integers(len(tracks), size=len(some))
    sign, start = random.choice([-1, 1], len(some)), as_complex(some)
    start += _MARGIN * _blur(start, random.normal(size=(len(some), 2)))
    slope = sign * own_slope[model] + _SLOPE_BLUR * _blur(own_slope, random.standard_t(_SLOPE_TAILS, (len(some), 2)))
    slope += _with_ones(start + slope * (z_middle - some[:, 2])) @ divergence
    parts = []
    for number, plane in enumerate(planes):
        surface = np.linalg.lstsq(_with_ones(as_complex(plane.points)), plane.points[:, 2] - plane.z)[0]
        error = sign * residuals[model, number]
        spread = np.array([error.real.var(), error.imag.var()])
        dither = np.sqrt(np.maximum(_DITHER**2 * spread, plane.finest**2 - spread / (1 - 2 / len(planes))))
        error += as_complex(random.normal(0, dither, (len(some), 2)))
        z = np.full(len(some), plane.z)
        for _ in range(3):  # a plane may lean
            place = start + slope * (z - some[:, 2]) + error
            z = plane.z + _with_ones(place) @ surface
        points = np.c_[place.real, place.imag, z]
        inside = beyond(outline_of(plane.points), points).max(1) < _MARGIN * as_complex(plane.points).std()
        track = np.flatnonzero(inside & (random.random(len(some)) < _EFFICIENCY))
        parts.append((points[track], np.tile(plane.key, (len(track), 1)), track))
    points, keys, track = map(np.concatenate, zip(*parts, strict=True))
    hits = Hits(points[:, 0], points[:, 1], points[:, 2], keys[:, 1], volume_id=keys[:, 0])
    return MergedEvents(hits, track, len(some), {}, 1)
