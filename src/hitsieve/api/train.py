"""Simulated tracks to a Model."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from hitsieve import __version__
from hitsieve.api.outputs import require_outputs
from hitsieve.api.read import EventSource, as_events, items_of
from hitsieve.hough.model import Model
from hitsieve.hough.training.options import TrainOptions
from hitsieve.hough.training.sample.function import sample_of_function
from hitsieve.io.options import DEFAULTS, ReadOptions
from hitsieve.self_check import train_checked
from hitsieve.support.errors import InputError
from hitsieve.support.kinds import Kind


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

    `overrides` are the fields of TrainOptions, such as `ranges={"eta": (-2.5, 2.5)}` or `time=False`.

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
        model = train_checked(
            as_events(items, truth=True, options=options, distinct=False), TrainOptions(**overrides), force
        )
        model.provenance["sample"] = ", ".join(item.name for item in items if isinstance(item, Path)) or "tables"
    model.provenance["hitsieve"] = __version__
    if output is not None:
        model.save(output, overwrite=overwrite)
    return model
