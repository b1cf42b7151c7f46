"""A Model and recorded events to a Model of the detector as it really is."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from hitsieve.api.outputs import require_outputs
from hitsieve.api.read import EventSource, as_events, items_of
from hitsieve.calibration import calibrate as calibration
from hitsieve.calibration.evidence import Evidence
from hitsieve.data import Event, Hits
from hitsieve.fitting.fitter import Fitter, Seeds
from hitsieve.fitting.measuring import Measurements
from hitsieve.hough.hits.placing import Placer
from hitsieve.hough.model import Model
from hitsieve.hough.model.constants_table import CONSTANTS_VERSION
from hitsieve.io.options import DEFAULTS, ReadOptions
from hitsieve.io.track_writer import write_tables
from hitsieve.presets import load_model
from hitsieve.support.errors import InputError
from hitsieve.support.files import PathLike
from hitsieve.support.kinds import Kind

MOST_HITS, MOST_EVENTS = 12_000_000, 30_000  # that are read; more would add nothing but memory
_REPORTED = 20_000  # tracks


def first_events(events: Iterable[Event], most_hits: int = MOST_HITS, most_events: int = MOST_EVENTS) -> list[Hits]:
    kept, hits = list[Hits](), 0
    for event in events:
        kept += [event.hits] * bool(len(event.hits))
        hits += len(event.hits)
        if hits >= most_hits or len(kept) >= most_events:
            break
    if not kept:
        raise InputError("the events have no hits")
    return kept


def _residuals(model: Model, evidence: Evidence) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the volume_id, layer_id and unbiased residuals of the first tracks' hits."""
    assert model.fit is not None
    offsets, seeds, hits = evidence.offsets[: _REPORTED + 1], evidence.seeds[:_REPORTED], evidence.hits
    tracks = Measurements.empty(offsets, np.arange(offsets[-1]))
    start, fitter = Seeds(seeds, np.zeros(3), np.zeros(len(seeds), bool)), Fitter(model.fit._replace(timed=False))
    fitted = fitter(Placer(model).placed(hits)[0], tracks, start, residuals=True)
    return hits.volume_id[tracks.row], hits.layer_id[tracks.row], fitted.residuals[..., 0]


def _write_report(result: calibration.Calibration, path: Path) -> None:
    from hitsieve.report.calibration import Residuals, write_calibration_report  # Matplotlib is slow to import

    model = result.model
    residuals = [Residuals(*_residuals(each, result.evidence)) for each in (result.given, model)]
    write_calibration_report(model.provenance["summary"], model.alignment(), residuals, model.placement.axes, path)


def calibrate(
    model: Model | PathLike,
    source: EventSource,
    output: PathLike | None = None,
    *,
    field: float | None = None,
    report: PathLike | None = None,
    constants: PathLike | None = None,
    options: ReadOptions = DEFAULTS,
    overwrite: bool = False,
) -> Model:
    """Return a model of the detector that recorded the events in `source`, and save it if `output` is given.

    It needs no truth. It finds the beam, shifts and rotations of layers and modules, dead and noisy ones, clock offsets
    and resolutions; `describe` says what it found. `field` restates the field at the beam, in tesla.

    `report` names an HTML page of the residuals before and after, the shifts and the dead modules. `constants` names a
    Parquet or CSV file for the table that the model's `alignment()` returns.
    """
    items = items_of(source, options)
    outputs = [(Kind.MODEL, output), (Kind.REPORT, report), (Kind.CONSTANTS, constants)]
    require_outputs(outputs, items, model, overwrite=overwrite)
    if constants is not None and not str(constants).lower().endswith((".parquet", ".pq", ".csv", ".csv.gz")):
        raise InputError(f"{constants}: end the name of the constants in .parquet, .csv or .csv.gz")
    given = load_model(model)
    events = first_events(
        as_events(items, truth=False, options=replace(options, clusters=given.uses_clusters), distinct=False)
    )
    result = calibration.calibrate(given, events, field)
    if output is not None:
        result.model.save(output, overwrite=overwrite)
    if constants is not None:
        write_tables([result.model.alignment()], Path(constants), Kind.CONSTANTS, CONSTANTS_VERSION)
    if report is not None:
        _write_report(result, Path(report))
    return result.model
