"""Dividing a sample into prompt and displaced tracks, and choosing the range of each."""

import numpy as np

from hitsieve.hough.model.contents import Family
from hitsieve.hough.model.layers import V
from hitsieve.hough.model.parameters import ORDER
from hitsieve.hough.model.track_model import TrackModel, sector_of
from hitsieve.hough.training.options import TrainOptions
from hitsieve.hough.training.sample.table import Sample
from hitsieve.hough.training.track_model.sectors import MIN_TRACKS, learn_track_model, trained_range
from hitsieve.hough.training.track_model.widening import widened
from hitsieve.support.errors import InputError

_MIN_DISPLACED = 0.03  # of the sample, for passes of their own
_SPREAD_BINS, _SPREAD_PRIOR = 16, 0.5  # across a sector, and the tracks that each has besides its own
_OF_SPREAD = 0.7  # of the d0 that a slanting beam gives, whose tails are longer than the track model takes them to be
_MAX_D0 = 3.0  # radii of the innermost hits; z0 is kept within the innermost barrel


def _range(sample: Sample, parameter: str, prompt: Family | None) -> tuple[float, float]:
    """Displaced tracks have tails that would spread the sample too thin, and that hold few findable tracks."""
    low, high = trained_range(sample.values[parameter])
    if prompt is None:
        return low, high
    layers = sample.layers
    if parameter == "d0":
        most = _MAX_D0 * np.where(layers.barrel, layers.middle, layers.low[:, V]).min()
        return max(low, -most), min(high, most)
    if parameter in ("z0", "t0"):
        first = np.argmin(np.where(layers.barrel, layers.middle, np.inf))
        bounded = layers.barrel.any() and parameter == "z0"
        ends = (layers.low[first, V], layers.high[first, V]) if bounded else (low, high)
        return max(low, ends[0]), min(high, ends[1])
    least, most = prompt.ranges.get(parameter, (low, high))
    return max(low, least), min(high, most)


def _spread(sample: Sample, track_model: TrackModel, names: tuple[str, ...]) -> np.ndarray:
    values = np.stack([sample.values[name] for name in names], 1)
    sector = sector_of(track_model, values)
    counts = np.full((*track_model.low.shape, _SPREAD_BINS), _SPREAD_PRIOR, np.float32)
    box = np.maximum(track_model.high - track_model.low, 1e-12)
    place = (values - track_model.low[sector]) / box[sector] * _SPREAD_BINS
    track, parameter = np.nonzero((place >= 0) & (place < _SPREAD_BINS))
    np.add.at(counts, (sector[track], parameter, place[track, parameter].astype(int)), 1)
    return counts / counts.sum(-1, keepdims=True)


def _family(
    sample: Sample, name: str, symmetric: bool, mass: float | None, options: TrainOptions, prompt: Family | None = None
) -> Family:
    ranges, fixed = {}, {} if mass is None else {"mass": mass}
    for parameter in options.parameters or [name for name in ORDER if name in sample.values]:
        low, high = options.ranges.get(parameter) or _range(sample, parameter, prompt)
        if parameter == "phi" and sample.layers.cylindrical and high - low > 6:
            low, high = -np.pi, np.pi
        if high - low > 1e-6 * max(1, abs(low), abs(high)) and (name, parameter) != ("prompt", "d0"):
            ranges[parameter] = low, high
        elif (name, parameter) != ("prompt", "d0"):
            fixed[parameter] = float(np.median(sample.values[parameter]))
    if not ranges or (sample.layers.cylindrical and "phi" not in ranges):
        raise InputError("all of the sample's tracks go the same way: spread them over the range that you want found")
    near = [abs(sample.values[n] - (low + high) / 2) < 0.55 * (high - low) for n, (low, high) in ranges.items()]
    sample = sample.take(np.flatnonzero(np.all(near, 0)))
    if len(sample) < MIN_TRACKS:
        raise InputError(f"only {len(sample)} {name} tracks lie within the ranges: widen those, or simulate more")
    coverage = prompt.track_model.coverage if prompt else None
    learned = learn_track_model(sample, ranges, symmetric, prompt is None, coverage)
    spread = _spread(sample, learned.track_model, tuple(ranges))
    return Family(name, tuple(ranges), fixed, learned.track_model, learned.tracks, spread, learned.cluster_sizes)


def _has_prompt(sample: Sample) -> bool:
    return sample.layers.cylindrical and sample.prompt.mean() >= 0.3


def wants_displaced(sample: Sample, options: TrainOptions) -> bool:
    """Return whether displaced tracks get a family of their own."""
    if not _has_prompt(sample):
        return False
    displaced = int(np.sum(~sample.prompt))
    if options.displaced and displaced < MIN_TRACKS:
        raise InputError(f"the sample has {displaced} displaced tracks, and needs {MIN_TRACKS} for passes of their own")
    enough = displaced >= max(_MIN_DISPLACED * len(sample), MIN_TRACKS)
    return enough if options.displaced is None else options.displaced


def learn_families(sample: Sample, symmetric: bool, mass: float | None, options: TrainOptions) -> list[Family]:
    if unknown := set(options.ranges) - set(sample.values):
        raise InputError(
            f"there is no parameter '{min(unknown)}' to give a range: there are {', '.join(sample.values)}"
        )
    if not _has_prompt(sample):
        return [_family(sample, "all", symmetric, mass, options)]
    families = [_family(sample.take(np.flatnonzero(sample.prompt)), "prompt", symmetric, mass, options)]
    if wants_displaced(sample, options):
        others = sample.take(np.flatnonzero(~sample.prompt))
        families.append(_family(others, "displaced", symmetric, mass, options, families[0]))
    elif options.impact and options.method == "smooth":
        spread = np.quantile(abs(sample.values["d0"][sample.prompt]), 0.99) if "d0" in sample.values else 0
        families = [widened(sample.layers, families[0], max(options.impact, _OF_SPREAD * spread))]
    return families


def thin_places(family: Family) -> list[str]:
    thin = family.tracks < MIN_TRACKS
    if not thin.any():
        return []
    worst = int(np.argmin(family.tracks))
    box = zip(
        family.parameters,
        family.track_model.low[worst],
        family.track_model.high[worst],
        family.track_model.splits,
        strict=True,
    )
    where = ", ".join(f"{name} {low:.3g} to {high:.3g}" for name, low, high, splits in box if splits > 1)
    return [
        f"{thin.sum()} of {len(thin)} sectors have under {MIN_TRACKS} {family.name} tracks, so they find "
        f"fewer tracks and fit them less well. The thinnest has {family.tracks[worst]}, at {where}"
    ]
