"""Tracks and truth to figures of merit."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from hitsieve.api.outputs import require_outputs
from hitsieve.api.read import EventSource, as_sources, items_of
from hitsieve.api.tracks_by_event import TracksByEvent
from hitsieve.evaluation import Match, Tally, match, truth_of
from hitsieve.io.options import DEFAULTS, ReadOptions
from hitsieve.io.source import Pending, PendingBlock, with_progress
from hitsieve.report.timing import read_timing
from hitsieve.support.errors import InputError
from hitsieve.support.files import PathLike
from hitsieve.support.kinds import Kind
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
    in_blocks = all(finder.same_columns for finder in finders)
    work = (pending for source in sources for pending in (source.in_blocks() if in_blocks else source))
    for pending in with_progress(work, "Evaluating", len(event_ids)):
        for matches in _matches(finders, pending):
            for tally, result in zip(tallies, matches, strict=True):
                tally.add(result)
        if not examples or not len(examples[0].truth.hits):
            examples = matches if isinstance(pending, Pending) else _matches_alone(finders, next(iter(pending)))
    return tallies, examples


def _matches(finders: list[TracksByEvent], pending: Pending | PendingBlock) -> Iterable[list[Match]]:
    """Return each finder's match of a whole block or, so that what is wrong has its event's name, of each event."""
    if isinstance(pending, Pending):
        return [_matches_alone(finders, pending)]
    if (block := pending.load()) is not None:
        with suppress(InputError):
            truth = truth_of(block)
            return [[match(finder.of_events(pending.run.event_ids), truth) for finder in finders]]
    return (_matches_alone(finders, each) for each in pending)


def _matches_alone(finders: list[TracksByEvent], pending: Pending) -> list[Match]:
    event = pending.load()
    with reading(pending.origin):
        truth = truth_of(event)
        return [match(finder[event.event_id], truth) for finder in finders]
