"""What `find` and `trigger` share: a finder over any source, to memory or to a file."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from hitsieve.api.read import EventSource, as_sources, input_files, items_of
from hitsieve.batch import find_in_memory, find_to_file
from hitsieve.data import Finder
from hitsieve.io.naming import companion
from hitsieve.io.options import DEFAULTS, ReadOptions
from hitsieve.io.track_writer import require_writable
from hitsieve.support.errors import InputError
from hitsieve.support.files import PathLike, refuse_overwriting


def run_finder(
    finder: Finder,
    source: EventSource,
    output: PathLike | None = None,
    *,
    options: ReadOptions = DEFAULTS,
    threads: int | None = None,
    scheduler: str | None = None,
    stats: PathLike | None = None,
) -> Any:
    """Return the Tracks of all events or, with `output`, stream them there and return a Summary.

    If some events are bad, the others are finished and kept before BadEventsError names them.
    """
    items = items_of(source, options)
    output, stats = _path(output), _path(stats)
    require_safe_outputs(items, output, stats)
    sources = as_sources(items, truth=False, options=options)
    if output is None:
        return find_in_memory(finder, sources, threads=threads, scheduler=scheduler, stats=stats)
    fingerprint = _fingerprint(items, options)
    return find_to_file(finder, sources, output, fingerprint, threads=threads, scheduler=scheduler, stats=stats)


def require_safe_outputs(
    items: list[Any], output: PathLike | None, stats: PathLike | None, other_inputs: Iterable[Path] = ()
) -> None:
    output, stats = _path(output), _path(stats)
    if any(path is not None and path.exists() for path in (output, stats)):
        refuse_overwriting([output, stats], [*input_files(items), *other_inputs])
    if output is not None:
        require_writable(output)
    if stats is not None and (stats.is_dir() or (output is not None and stats.resolve() == output.resolve())):
        raise InputError(f"{stats} is a folder or the output itself: give the statistics a file of their own")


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
            for pending in source:
                try:
                    hits = pending.load().hits
                except InputError as error:
                    digest.update(str(error).encode())
                    continue
                digest.update(repr(hits).encode())
                columns = (hits.x, hits.y, hits.z, hits.t, hits.layer_id, hits.volume_id, hits.hit_id)
                for column in (*columns, *hits.extras.values()):
                    digest.update(b"" if column is None else column.data)
    return digest.hexdigest()
