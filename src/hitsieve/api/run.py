"""What `find` and `trigger` share: a finder over any source, to memory or to a file."""

import hashlib
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from hitsieve.api.outputs import require_outputs
from hitsieve.api.read import EventSource, as_sources, items_of
from hitsieve.batch import find_in_memory, find_to_file
from hitsieve.data import Finder
from hitsieve.io.naming import companion
from hitsieve.io.options import DEFAULTS, ReadOptions
from hitsieve.io.source import Pending, PendingBlock
from hitsieve.io.track_writer import is_submission, require_writable
from hitsieve.support.errors import InputError
from hitsieve.support.files import PathLike
from hitsieve.support.kinds import Kind


def run_finder(
    finder: Finder,
    source: EventSource,
    output: PathLike | None = None,
    *,
    options: ReadOptions = DEFAULTS,
    threads: int | None = None,
    scheduler: str | None = None,
    stats: PathLike | None = None,
    residuals: PathLike | None = None,
    overwrite: bool = False,
) -> Any:
    """Return the Tracks of all events or, with `output`, stream them there and return a Summary.

    If some events are bad, the others are finished and kept before BadEventsError names them.
    """
    items = items_of(source, options)
    require_safe_outputs(items, output, stats, residuals=residuals, overwrite=overwrite)
    return run_checked(
        finder, items, output, options=options, threads=threads, scheduler=scheduler, stats=stats, residuals=residuals
    )


def run_checked(
    finder: Finder,
    items: list[Any],
    output: PathLike | None,
    *,
    options: ReadOptions,
    threads: int | None,
    scheduler: str | None,
    stats: PathLike | None,
    residuals: PathLike | None = None,
) -> Any:
    """As `run_finder`, for a caller that has passed `require_safe_outputs` before it made its finder."""
    sources = as_sources(items, truth=False, options=options)
    beside = {"stats": _path(stats), "residuals": _path(residuals)}
    if output is None:
        return find_in_memory(finder, sources, threads=threads, scheduler=scheduler, **beside)
    identity = _fingerprint(items, options)
    return find_to_file(finder, sources, Path(output), identity, threads=threads, scheduler=scheduler, **beside)


def require_safe_outputs(
    items: list[Any],
    output: PathLike | None,
    stats: PathLike | None,
    *other_inputs: Any,
    residuals: PathLike | None = None,
    overwrite: bool = False,
) -> None:
    """Check a run's tracks file, statistics and residuals."""
    outputs = [(Kind.TRACKS, output), (Kind.STATS, stats), (Kind.RESIDUALS, residuals)]
    require_outputs(outputs, items, *other_inputs, overwrite=overwrite)
    for path in (output, residuals):
        if path is not None:
            require_writable(Path(path))
    if residuals is not None and output is not None and is_submission(Path(output)):
        raise InputError(f"{output} is a TrackML submission, which holds no fits: for residuals, choose another name")


def _path(path: PathLike | None) -> Path | None:
    return None if path is None else Path(path)


def _fingerprint(items: list[Any], options: ReadOptions) -> str:
    """A file is known by its place, size and time of change; hits in memory by their values."""
    digest = hashlib.sha256(repr((sorted(options.columns.items()), options.units, options.clusters)).encode())
    for item in items:
        if isinstance(item, Path):
            for path in filter(None, [item, companion(item, "cells") if options.clusters else None]):
                status = path.stat()
                digest.update(repr((str(path.resolve()), status.st_size, status.st_mtime_ns)).encode())
            continue
        for source in as_sources(item, truth=False, options=options):
            for values in chain.from_iterable(map(_values, source.in_blocks())):
                digest.update(values)
    return digest.hexdigest()


def _values(pending: Pending | PendingBlock) -> Iterator[Any]:
    """Yield buffers that together hold all that a finder sees."""
    if isinstance(pending, Pending):
        try:
            hits = pending.load().hits
        except InputError as error:
            yield str(error).encode()
            return
    elif (loaded := pending.load()) is None:
        yield from chain.from_iterable(map(_values, pending))
        return
    else:
        hits = loaded.block.hits
        yield from (loaded.block.event_ids, loaded.block.offsets, loaded.block.hit_id)
    yield repr((hits, hits.field, list(hits.extras))).encode()
    columns = (hits.x, hits.y, hits.z, hits.t, hits.layer_id, hits.volume_id, hits.module_id, hits.hit_id)
    yield from (column for column in (*columns, *hits.extras.values()) if column is not None)
