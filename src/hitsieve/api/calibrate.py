"""A Model and recorded events to a Model of the detector as it really is."""

from collections.abc import Iterable
from dataclasses import replace

from hitsieve.api.outputs import require_outputs
from hitsieve.api.read import EventSource, as_events, items_of
from hitsieve.calibration import calibrate as calibration
from hitsieve.data import Event, Hits
from hitsieve.hough.model import Model
from hitsieve.io.options import DEFAULTS, ReadOptions
from hitsieve.presets import load_model
from hitsieve.support.errors import InputError
from hitsieve.support.files import PathLike
from hitsieve.support.kinds import Kind

MOST_HITS, MOST_EVENTS = 12_000_000, 30_000  # that are read; more would add nothing but memory


def first_events(events: Iterable[Event]) -> list[Hits]:
    kept, hits = list[Hits](), 0
    for event in events:
        kept += [event.hits] * bool(len(event.hits))
        hits += len(event.hits)
        if hits >= MOST_HITS or len(kept) >= MOST_EVENTS:
            break
    if not kept:
        raise InputError("the events have no hits")
    return kept


def calibrate(
    model: Model | PathLike,
    source: EventSource,
    output: PathLike | None = None,
    *,
    field: float | None = None,
    options: ReadOptions = DEFAULTS,
    overwrite: bool = False,
) -> Model:
    """Return a model of the detector that recorded the events in `source`, and save it if `output` is given.

    It needs no truth. It finds the beam, shifts and rotations of layers and modules, dead and noisy ones, clock offsets
    and resolutions; `describe` says what it found. `field` restates the field at the beam, in tesla.
    """
    items = items_of(source, options)
    require_outputs([(Kind.MODEL, output)], items, model, overwrite=overwrite)
    given = load_model(model)
    events = first_events(
        as_events(items, truth=False, options=replace(options, clusters=given.uses_clusters), distinct=False)
    )
    result = calibration.calibrate(given, events, field)
    if output is not None:
        result.model.save(output, overwrite=overwrite)
    return result.model
