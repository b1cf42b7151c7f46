"""Write the TRACKS and RESIDUALS tables in Parquet, CSV and ROOT, or tracks as a TrackML submission."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa

from hitsieve.data import Hits, Tracks
from hitsieve.data.tracks import FORMAT_VERSION, RESIDUALS_VERSION
from hitsieve.io import trackml
from hitsieve.io.list_cells import as_text
from hitsieve.io.naming import format_of
from hitsieve.io.writers import write_parquet, write_root, write_text
from hitsieve.support.errors import InputError, import_extra
from hitsieve.support.files import PathLike, written_whole
from hitsieve.support.kinds import Kind, receipt_for, receipt_path
from hitsieve.support.outputs import require_replaceable

_GROUP_HITS = 100_000  # a row group: large enough to be cheap, small enough that memory stays level


def is_submission(path: Path) -> bool:
    return format_of(path) == "text" and "submission" in path.name.lower()


def require_writable(path: Path) -> None:
    """Refuse an output's name before any work is done."""
    if not path.name.lower().endswith((".parquet", ".pq", ".csv", ".csv.gz", ".root")):
        raise InputError(f"{path}: end the name in .parquet, .csv, .csv.gz or .root")
    if format_of(path) == "root":
        import_extra("uproot", "root")


def write_tracks(
    tracks: Tracks, path: PathLike, hits: Iterable[Hits] | None = None, *, overwrite: bool = False
) -> None:
    """Write tracks in the format that the suffix names.

    A CSV with "submission" in its name is TrackML's. It has a row for every hit, so it needs the events' `hits`.
    """
    path = Path(path)
    require_replaceable([(Kind.TRACKS, path)], overwrite=overwrite)
    if not is_submission(path):
        return write_parts([tracks], path)
    if hits is None:
        raise InputError(f"{path}: a TrackML submission has a row for every hit: pass the events too")
    return write_parts(
        (trackml.partition(tracks.take(tracks.event_id == own.event_id), own.event_id, own.hit_id) for own in hits),
        path,
    )


def write_parts(parts: Iterable[Tracks], path: Path) -> None:
    """Write tracks as they come. For a submission, each part is a `trackml.partition`."""
    require_writable(path)
    if not is_submission(path):
        return write_tables(map(Tracks.to_arrow, _grouped(parts)), path, "tracks", FORMAT_VERSION)
    with written_whole(path) as partial:
        write_text(map(trackml.submission_table, _grouped(parts)), partial, packed=path.suffix.lower() == ".gz")
        receipt_path(path).write_text(receipt_for(partial))


def write_residuals(parts: Iterable[Tracks], path: Path) -> None:
    """Write a row for each hit of the tracks, as they come."""
    require_writable(path)
    write_tables(map(Tracks.residuals, _grouped(parts)), path, "residuals", RESIDUALS_VERSION)


def write_tables(tables: Iterable[pa.Table], path: Path, tree_name: str, version: int) -> None:
    """Write one or more tables with the same columns, in the format that the suffix names."""
    with written_whole(path) as partial:
        if format_of(path) == "parquet":
            write_parquet(tables, partial)
        elif format_of(path) == "root":
            write_root(tables, partial, tree_name)
        else:
            write_text((as_text(table, version) for table in tables), partial, packed=path.suffix.lower() == ".gz")


def _grouped(parts: Iterable[Tracks]) -> Iterator[Tracks]:
    """Join small parts. There is at least one group, so that a file without tracks still has its columns."""
    group: list[Tracks] = []
    hits = groups = 0
    for part in parts:
        if len(part) or not (group or groups):
            group.append(part)
        hits += len(part.hit_ids) + len(part)
        if hits >= _GROUP_HITS:
            yield Tracks.concatenate(group)
            group, hits, groups = [], 0, groups + 1
    if group or not groups:
        yield Tracks.concatenate(group)
