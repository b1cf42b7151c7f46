"""Tracks and truth to figures of merit."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hitsieve.api.outputs import require_outputs
from hitsieve.api.read import EventSource, as_sources, items_of
from hitsieve.api.tracks_by_event import TracksByEvent
from hitsieve.evaluation import Match, Tally, match, truth_of
from hitsieve.io.options import DEFAULTS, ReadOptions
from hitsieve.report.timing import read_timing
from hitsieve.support.errors import InputError
from hitsieve.support.files import PathLike
from hitsieve.support.kinds import Kind
from hitsieve.support.progress import progress
from hitsieve.support.table import reading


def evaluate(
    tracks: Any,
    source: EventSource,
    *,
    compare: Any = None,
    report: PathLike | None = None,
    stats: PathLike | Sequence[PathLike] = (),
    options: ReadOptions = DEFAULTS,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Judge `tracks`, which are Tracks, a table or a file, against the truth of the events in `source`.

    Returns what `hitsieve evaluate --json` prints: `prompt`, `primary`, `all`, `fakes`, `duplicates`, `resolutions`,
    `pulls` and more. A second finder's tracks, given as `compare`, get the same under `compared`. `report` names an
    HTML page to write; it shows time by stage from `stats`, the files that `find` wrote for each set of tracks.
    """
    items = items_of(source, options)
    finders = [TracksByEvent(given) for given in ([tracks] if compare is None else [tracks, compare])]
    stats_files = [Path(path) for path in ([stats] if isinstance(stats, str | os.PathLike) else stats)]
    if stats_files and (report is None or len(stats_files) > len(finders)):
        raise InputError("--stats goes with --report: give at most one file for each set of tracks")
    timings = [*map(read_timing, stats_files), None, None]
    if report is not None:
        if Path(report).suffix.lower() not in (".html", ".htm"):
            raise InputError(f"{report}: a report's name must end in .html")
        require_outputs([(Kind.REPORT, report)], items, tracks, compare, *stats_files, overwrite=overwrite)
    tallies, examples = _tally(finders, items, options)
    if report is not None:
        from hitsieve.report.page import Entry, write_report  # Matplotlib is slow to import

        write_report(list(map(Entry, _names(finders), tallies, examples, timings)), Path(report))
    return tallies[0].summary() | ({} if compare is None else {"compared": tallies[1].summary()})


def _names(finders: list[TracksByEvent]) -> list[str]:
    """Name each finder by its file, with its folder only where that tells them apart."""
    paths = [finder.path or Path(name) for finder, name in zip(finders, ("tracks", "compared"), strict=False)]
    distinct = len({path.name for path in paths}) == len(paths)
    return [path.name if distinct else str(Path(*path.parts[-2:])) for path in paths]


def _tally(finders: list[TracksByEvent], items: list[Any], options: ReadOptions) -> tuple[list[Tally], list[Match]]:
    """Return each finder's tally, and its match of the first event that has hits."""
    sources = as_sources(items, truth=True, options=options)
    event_ids = [event_id for source in sources for event_id in source.event_ids]
    if not event_ids:
        raise InputError("there are no events to evaluate: give the files in which the tracks were found")
    for finder in finders:
        finder.require_some_of(event_ids)
    tallies = [Tally() for _ in finders]
    examples: list[Match] = []
    for pending in progress((pending for source in sources for pending in source), "Evaluating", len(event_ids)):
        event = pending.load()
        with reading(pending.origin):
            truth = truth_of(event)
            matches = [match(finder[event.event_id], truth) for finder in finders]
        for tally, result in zip(tallies, matches, strict=True):
            tally.add(result)
        if not examples or not len(examples[0].truth.hits):
            examples = matches
    return tallies, examples
