"""Hits and a model to tracks."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

from hitsieve.api.read import EventSource, as_events, items_of
from hitsieve.api.run import require_safe_outputs, run_checked
from hitsieve.api.watched import Watched
from hitsieve.data import Event
from hitsieve.hough.backends.cuda import require_gpu
from hitsieve.hough.finder import HoughFinder
from hitsieve.hough.model import Model
from hitsieve.hough.track_table import Wanted
from hitsieve.io.options import DEFAULTS, ReadOptions
from hitsieve.presets import load_model
from hitsieve.support.files import PathLike

_FINDERS = WeakKeyDictionary[Model, dict[tuple, HoughFinder]]()


def _finder_for(model: Model, backend: str, wanted: Wanted) -> HoughFinder:
    """A finder's tables cost several events to fill, so it lasts as long as its model, of which it has a copy."""
    finders = _FINDERS.setdefault(model, {})
    if (backend, wanted) not in finders:
        finders[backend, wanted] = HoughFinder(replace(model), backend, wanted)
    return finders[backend, wanted]


def _lazily(items: list[Any], options: ReadOptions) -> Iterator[Event]:
    yield from as_events(items, truth=False, options=options)


def find(
    source: EventSource,
    model: Model | PathLike,
    output: PathLike | None = None,
    *,
    beam_constraint: bool = False,
    residuals: PathLike | bool | None = None,
    backend: str = "cpu",
    threads: int | None = None,
    scheduler: str | None = None,
    stats: PathLike | None = None,
    options: ReadOptions = DEFAULTS,
    overwrite: bool = False,
) -> Any:
    """Find and fit the tracks of every event in `source`, which is anything that `read` takes.

    `model` is a Model, its file, or a preset's name. Returns Tracks. With `output` they stream to that file instead,
    an interrupted run resumes, and a Summary is returned. `threads` defaults to the usable cores; `scheduler` is the
    address of a Dask cluster to use instead. If some events are bad, the others are finished and kept before
    BadEventsError, an InputError, names them. A Model keeps its working memory from call to call.

    If the events fit the model so badly that over 5% of their tracks are likely lost, those that were found are kept in
    the same way, and MismatchError, also an InputError, names the cause.

    With `beam_constraint`, prompt tracks are fitted as coming from the sample's beam spot. `residuals` names a file for
    each hit's unbiased residual. If it is True, they are only kept, for `Tracks.residuals()`.
    """
    # Mistakes in the arguments come first: a preset may take a minute to train.
    if backend == "cuda" and scheduler is None:
        require_gpu()
    items = items_of(source, options)
    file = None if isinstance(residuals, bool) else residuals
    require_safe_outputs(items, output, stats, model, residuals=file, overwrite=overwrite)
    loaded = load_model(model)
    options = replace(options, clusters=loaded.uses_clusters)
    finder = Watched(_finder_for(loaded, backend, Wanted(beam_constraint, bool(residuals))))
    result = run_checked(
        finder, items, output, options=options, threads=threads, scheduler=scheduler, stats=stats, residuals=file
    )
    finder.require_a_match(result, _lazily(items, options))
    return result
