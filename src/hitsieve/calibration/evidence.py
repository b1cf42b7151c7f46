"""The tracks of some events, kept with their hits as recorded, so that they can be fitted again and again."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hitsieve.data import Hits, Tracks
from hitsieve.fitting.fitter import Fitted, Fitter, Seeds
from hitsieve.fitting.learning.sample import FitSample
from hitsieve.fitting.measuring import Measurements
from hitsieve.fitting.parameters import NAMES
from hitsieve.fitting.track import GOOD
from hitsieve.hough.finder import HoughFinder
from hitsieve.hough.hits.placing import Placer
from hitsieve.hough.model import Model
from hitsieve.hough.model.parameters import BENDING, seeds_of

_MOST_ENTRIES = 45_000_000  # of the tracks' weight matrices: about 70,000 tracks of twelve hits
_LONG = 0.6  # of the hits of a usual track
_WILD = 4.0  # times the median chi2/ndf


def joined(parts: Sequence[Hits]) -> Hits:
    """Return the hits of many events as one table, with the columns that all have."""
    names = [
        name
        for name in ("x", "y", "z", "layer_id", "volume_id", "module_id", "t")
        if all(getattr(part, name) is not None for part in parts)
    ]
    extras = set.intersection(*(set(part.extras) for part in parts))
    columns: dict[str, Any] = {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}
    return Hits(**columns, extras={name: np.concatenate([part.extras[name] for part in parts]) for name in extras})


@dataclass(frozen=True)
class Evidence:
    """Track i has the rows `offsets[i]:offsets[i + 1]` of the hits."""

    hits: Hits
    offsets: np.ndarray
    seeds: np.ndarray
    events: int  # in which they were found


def sound(model: Model, tracks: Tracks) -> np.ndarray:
    """Return a mask of the tracks that are long, well fitted and in the trained ranges: chance seldom makes those."""
    family = model.families[0]
    crossed = (family.track_model.survival * family.track_model.efficiency * (family.track_model.survival > 0.5)).sum(1)
    kept = (np.diff(tracks.offsets) >= max(_LONG * np.median(crossed[crossed > 0]), 3)) & (tracks["fit_status"] == GOOD)
    for name in set(BENDING) & set(family.parameters) & set(tracks.columns):
        kept &= abs(tracks[name] * model.placement.field_ratio) < max(np.abs(family.ranges[name]))
    return kept


def _seeds(model: Model, tracks: Tracks) -> np.ndarray:
    cylindrical, own = model.layers.cylindrical, tracks.parameters
    values = {ours: tracks[theirs] for ours, theirs in zip(NAMES[cylindrical][:4], own, strict=False)}
    return seeds_of(values | {name: tracks[name] for name in BENDING if name in own}, cylindrical, len(tracks))


def collect(model: Model, events: Iterable[Hits], enough: float = np.inf) -> Evidence:
    """Find sound tracks, until there are `enough` or as many as memory allows."""
    finder, hits, sizes, seeds, entries, count = HoughFinder(model), [], [], [], 0, 0
    for event in events:
        tracks = finder(event.changed(hit_id=np.arange(len(event)))).tracks
        tracks = tracks.take(sound(model, tracks))
        own = {name: column[tracks.hit_ids] for name, column in vars(event).items() if isinstance(column, np.ndarray)}
        hits.append(
            event.changed(**own, extras={name: column[tracks.hit_ids] for name, column in event.extras.items()})
        )
        sizes.append(np.diff(tracks.offsets))
        seeds.append(_seeds(model, tracks))
        entries, count = entries + int((4 * sizes[-1] ** 2).sum()), count + len(tracks)
        if count >= enough or entries > _MOST_ENTRIES:
            break
    return Evidence(joined(hits), np.r_[0, np.concatenate(sizes).cumsum()], np.concatenate(seeds), len(hits))


def fitted_again(model: Model, evidence: Evidence) -> tuple[FitSample, Fitted]:
    """Return the tracks that fit well as the model now places their hits, less outliers. Also return all fits."""
    assert model.fit is not None
    hits, count = Placer(model).placed(evidence.hits)[0], len(evidence.seeds)
    tracks = Measurements.empty(evidence.offsets, np.arange(len(hits)))
    untimed = model.fit._replace(timed=False)
    fitted = Fitter(untimed)(hits, tracks, Seeds(evidence.seeds, np.zeros(3), np.zeros(count, bool)))
    quality, unknown = fitted.chi2 / fitted.ndf.clip(1), np.full(count, np.nan)
    offsets, seeds = np.r_[0, fitted.kept.cumsum()][evidence.offsets], fitted.values[:, :5].copy()
    sample = FitSample(
        hits,
        offsets,
        tracks.row[fitted.kept],
        seeds,
        np.zeros(3),
        False,
        np.ones(count, bool),
        np.zeros((count, 3)),
        unknown,
        unknown,
    )
    return sample.take(np.flatnonzero((fitted.status == GOOD) & (quality < _WILD * max(np.median(quality), 1)))), fitted
