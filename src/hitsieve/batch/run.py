"""Run a finder over many events. A bad event costs only itself, and an interruption only the events in progress."""

import json
import sys
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any

from hitsieve.batch.journal import journal_for
from hitsieve.batch.mapping import ordered_map, thread_count
from hitsieve.batch.outcome import EventJob, Outcome
from hitsieve.data import Finder, Tracks
from hitsieve.io.source import Pending, PendingBlock, PendingFiles, Source, gathered, with_progress
from hitsieve.io.track_writer import is_submission, write_parts, write_residuals
from hitsieve.support.errors import InputError
from hitsieve.support.files import written_whole

_NAMED_IF_ALL_BAD = 5  # when every event is bad, they usually share one cause


@dataclass
class Summary:
    """Totals over the good events, and the message of each bad one."""

    output: Path | None = None
    events: int = 0
    hits: int = 0
    tracks: int = 0
    errors: list[str] = field(default_factory=list)

    def counted(self, outcomes: Iterable[Outcome]) -> Iterator[Outcome]:
        for outcome in outcomes:
            if "error" in outcome.stats:
                self.errors.append(outcome.stats["error"])
            else:
                self.events += len(outcome)
                self.hits += outcome.total("hits")
                self.tracks += outcome.total("tracks")
            yield outcome

    def __str__(self) -> str:
        where = "" if self.output is None else f", written to {self.output}"
        return f"{self.tracks:,} tracks in {self.events:,} event{'s' * (self.events != 1)}{where}"


class BadEventsError(InputError):
    """Some events were bad. The tracks of the others are in the output file or, without one, in `tracks`."""

    def __init__(self, summary: Summary, tracks: Tracks | None = None) -> None:
        bad = len(summary.errors)
        heading = f"{bad:,} bad event{'s' * (bad != 1)} left out; the rest are kept: {summary}"
        super().__init__("\n  ".join([heading, *summary.errors]))
        self.summary, self.tracks = summary, tracks


def find_in_memory(
    finder: Finder,
    sources: Sequence[Source],
    *,
    threads: int | None,
    scheduler: str | None,
    stats: Path | None,
    residuals: Path | None = None,
) -> Tracks:
    summary = Summary()
    with closing(_outcomes(finder, sources, 0, threads, scheduler, as_submission=False)) as running:
        outcomes = list(summary.counted(running))
    _require_a_good_event(summary)
    write_stats(_entries(outcomes), stats)
    if residuals is not None:
        write_residuals(_tracks(outcomes), residuals)
    tracks = Tracks.concatenate(list(_tracks(outcomes)))
    if summary.errors:
        raise BadEventsError(summary, tracks)
    return tracks


def find_to_file(
    finder: Finder,
    sources: Sequence[Source],
    output: Path,
    inputs_fingerprint: str,
    *,
    threads: int | None,
    scheduler: str | None,
    stats: Path | None,
    residuals: Path | None = None,
) -> Summary:
    """Write the tracks of all events, resuming an interrupted run that had the same finder and inputs.

    They are written while later events are found, to a file that takes the output's place when it is whole. The
    statistics and the residuals then come from the journal.
    """
    summary = Summary(output)
    identity = {"model or settings": finder.fingerprint, "inputs": inputs_fingerprint}
    with journal_for(output, identity | {"request for residuals": str(residuals is not None)}) as journal:
        if journal.events:
            print(f"hitsieve: resuming after {journal.events:,} finished events", file=sys.stderr)
        with closing(_outcomes(finder, sources, journal.events, threads, scheduler, is_submission(output))) as running:
            parts = _tracks(summary.counted(chain(journal, journal.keeping(running))))
            if (first := next(parts, None)) is not None:
                write_parts(chain([first], parts), output)
        if summary.events:
            write_stats(_entries(journal), stats)
            if residuals is not None:
                write_residuals(_tracks(journal), residuals)
    _require_a_good_event(summary)
    if summary.errors:
        raise BadEventsError(summary)
    return summary


def _outcomes(
    finder: Finder,
    sources: Sequence[Source],
    done: int,
    threads: int | None,
    scheduler: str | None,
    as_submission: bool,
) -> Generator[Outcome, None, None]:
    """Threads share out the events or, if there is only one, its work."""
    remaining, threads = sum(len(source.event_ids) for source in sources) - done, thread_count(threads)
    alone = remaining == 1 and scheduler is None
    job = EventJob(finder, threads if alone else 1, as_submission)
    pending = _after(sources, done, job.largest_in_block)
    with closing(ordered_map(job, pending, threads=1 if alone else threads, scheduler=scheduler)) as results:
        outcomes = chain.from_iterable(results)
        yield from outcomes if alone else with_progress(outcomes, "Finding tracks", remaining)


def _after(sources: Sequence[Source], done: int, largest: int) -> Iterator[Pending | PendingBlock | PendingFiles]:
    """Yield all but the first `done` events. Those of up to `largest` hits come in blocks."""
    finished = 0
    while finished < len(sources) and done >= len(sources[finished].event_ids):
        finished, done = finished + 1, done - len(sources[finished].event_ids)
    for source in gathered(sources[finished:], largest):
        if isinstance(source, PendingFiles):
            yield source
        else:
            yield from source.in_blocks(done) if largest else islice(source, done, None)
        done = 0


def _entries(outcomes: Iterable[Outcome]) -> Iterator[dict[str, Any]]:
    return (entry for outcome in outcomes for entry in outcome.entries())


def _tracks(outcomes: Iterable[Outcome]) -> Iterator[Tracks]:
    return (outcome.tracks for outcome in outcomes if outcome.tracks is not None)


def _require_a_good_event(summary: Summary) -> None:
    errors = summary.errors
    if summary.events:
        return
    if len(errors) <= 1:
        raise InputError(errors[0] if errors else "the input holds no events")
    more = [f"and {len(errors) - _NAMED_IF_ALL_BAD:,} more"] * (len(errors) > _NAMED_IF_ALL_BAD)
    raise InputError("\n  ".join([f"all {len(errors):,} events are bad", *errors[:_NAMED_IF_ALL_BAD], *more]))


def write_stats(entries: Iterable[dict[str, Any]], path: Path | None) -> None:
    if path is None:
        return
    bad, separator = [], "\n"
    with written_whole(path) as partial, partial.open("w") as file:
        file.write('{"format": 1, "events": [')
        for entry in entries:
            if "error" in entry:
                bad.append(entry)
            else:
                file.write(separator + json.dumps(entry))
                separator = ",\n"
        file.write(f'\n], "bad_events": {json.dumps(bad)}}}\n')
