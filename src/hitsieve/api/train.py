"""Simulated tracks, or a test beam's recorded events, to a Model."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import chain, islice
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from hitsieve import __version__
from hitsieve.api.calibrate import first_events
from hitsieve.api.outputs import require_outputs
from hitsieve.api.read import EventSource, as_events, items_of
from hitsieve.data import Event
from hitsieve.hough.model import Model
from hitsieve.hough.training.options import TrainOptions
from hitsieve.hough.training.sample.function import sample_of_function
from hitsieve.io.options import DEFAULTS, ReadOptions
from hitsieve.rehearsal import compiling_ahead
from hitsieve.self_check import train_checked
from hitsieve.support.errors import InputError
from hitsieve.support.kinds import Kind
from hitsieve.telescope.train import train_on_recorded

_MOST_RECORDED_HITS, _MOST_RECORDED_EVENTS = 2_000_000, 200_000  # that are read


def _from_events(events: Iterator[Event], options: TrainOptions, seed: int, force: bool) -> Model:
    first = list(islice((event for event in events if len(event.hits)), 2))
    if not first or any(event.labels is not None for event in first):
        return train_checked(chain(first, events), options, force)
    if len(first) == 1:
        raise InputError(
            f"{first[0].origin} does not say which particle made each hit: training needs a particle_id column, a "
            "truth file beside the hits, or many recorded events of a test beam, told apart by an event_id column"
        )
    recorded = first_events(chain(first, events), _MOST_RECORDED_HITS, _MOST_RECORDED_EVENTS)
    try:
        return train_on_recorded(recorded, options, seed, force)
    except InputError as error:
        raise InputError(f"the hits have no particle_id, so they are taken as a test beam's, but {error}") from None


def train(
    source: EventSource | Callable[..., np.ndarray | Mapping[str, np.ndarray]],
    output: str | PathLike | None = None,
    *,
    tracks: int = 50_000,
    seed: int = 0,
    options: ReadOptions = DEFAULTS,
    overwrite: bool = False,
    force: bool = False,
    **overrides: Any,
) -> Model:
    """Learn a finder and a fit from labelled tracks, and save it if `output` is given.

    `source` is anything that `read` takes: a sample of single tracks, or labelled events. It can also be a function
    that simulates one track. That is called `tracks` times, with keywords drawn evenly from `ranges`, and returns each
    coordinate's value on every layer, as {"x": [...], "y": [...]}, with NaN where a layer is missed.

    Events with no truth are taken as a test beam's: straight tracks through planes, which it aligns.

    `overrides` are the fields of TrainOptions, such as `ranges={"eta": (-2.5, 2.5)}` or `time=False`.
    `under_test=LAYER` leaves a plane out of finding and fitting, and has each track say what it met there.

    The model is checked on tracks that were held back, and `describe` gives the result. One that finds under 80% of
    them, or makes over 25% fakes and duplicates, raises InputError unless `force` is given.
    """
    if unknown := set(overrides) - set(TrainOptions.__dataclass_fields__):
        raise InputError(f"train has no option '{min(unknown)}': it has {', '.join(TrainOptions.__dataclass_fields__)}")
    items = [] if callable(source) else items_of(source, options)
    require_outputs([(Kind.MODEL, output)], items, overwrite=overwrite)
    if callable(source):
        event, coordinates = sample_of_function(source, TrainOptions(**overrides).ranges, tracks, seed)
        overrides |= {"parameters": tuple(overrides["ranges"]), "coordinates": coordinates}
        model = train_checked([event], TrainOptions(**overrides), force)
        model.provenance["sample"] = f"the function {getattr(source, '__name__', type(source).__name__)}"
    else:
        options = replace(options, clusters=options.clusters or overrides.get("clusters") is not False)
        events = as_events(items, truth=True, options=options, distinct=False)
        with compiling_ahead():
            model = _from_events(events, TrainOptions(**overrides), seed, force)
        model.provenance["sample"] = ", ".join(item.name for item in items if isinstance(item, Path)) or "tables"
    model.provenance["hitsieve"] = __version__
    if output is not None:
        model.save(output, overwrite=overwrite)
    return model
