"""The files that a folder stands for."""

import gzip
import os
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from hitsieve.io.columns import find_column
from hitsieve.io.formats import detect, open_table
from hitsieve.io.naming import ACTS_SHARD, Paths, format_of, stem_of
from hitsieve.io.options import HIT_COLUMNS
from hitsieve.support.errors import InputError
from hitsieve.support.table import reading

_EVENT_FILE = re.compile(r"(^|[-_.])(hits|measurements)$|tracker_hits|^velo_event", re.IGNORECASE)
_NO_EVENT_FILE = re.compile(
    r"particles|truth|labels|cells|tracks|residuals|vertices|submission|stats|detectors|^metadata$", re.IGNORECASE
)
_SURELY_NO_EVENT = re.compile(r"(^|[-_.])(particles|truth|labels|cells|tracks)$|residuals", re.IGNORECASE)
_OTHER_TABLE = re.compile(r"([^.]*|.*\.(dat|csv\.\w+|xlsx?|h5|hdf5|feather|np[yz]))", re.IGNORECASE)
_TRACKS_FILE = re.compile(r"(^|[-_.])tracks([-_.]|$)", re.IGNORECASE)
_JSON_GLANCE = 1 << 22  # bytes; a VELO event has under one megabyte


def event_files(paths: Paths) -> list[Path]:
    """Return the hits files that these paths stand for."""
    files = []
    for path in map(Path, [paths] if isinstance(paths, str | os.PathLike) else paths):
        if not path.exists():
            raise InputError(f"{path}: there is no such file or folder")
        files += _events_in(path) if path.is_dir() else [path]
    return files


def track_files(path: Path) -> list[Path]:
    """Return a file, or a folder's files of tracks, whose names may differ only in their numbers."""
    if not path.is_dir():
        if not path.exists():
            raise InputError(f"{path}: there is no such file")
        return [path]
    own = [file for file in _visible(path) if format_of(file) not in (None, "velo")]
    own = [file for file in own if _TRACKS_FILE.search(stem_of(file)) or path.resolve().name.endswith("tracks")]
    files = _in_order(own) or _shards(path, "tracks")
    kinds = [paths[0] for paths in _series(files)]
    if len(kinds) != 1:
        raise InputError(f"{path}: give a file of tracks, or a folder with one set; it has {_listed(kinds) or 'none'}")
    return files


def _events_in(folder: Path) -> list[Path]:
    """Take the files named as events or, if there are none, all that are not named as something else."""
    everything = _visible(folder)
    stems = {path: stem_of(path) for path in everything if format_of(path)}
    crossings = {stem.removesuffix("measurements") + "hits" for stem in stems.values() if stem.endswith("measurements")}
    files = [path for path, stem in stems.items() if _EVENT_FILE.search(stem) and stem not in crossings]
    files = files or _shards(folder, "hits")
    files = _in_order(files or [path for path, stem in stems.items() if not _NO_EVENT_FILE.search(stem)])
    if not files:
        raise InputError(f"{folder}: the folder holds no events: name files such as NAME-hits.parquet or NAME-hits.csv")
    taken = crossings | set(map(stem_of, files))
    rest = [path for path in everything if stem_of(path) not in taken and not _SURELY_NO_EVENT.search(stem_of(path))]
    series = _series(path for path in rest if path.name.partition(".")[0] not in taken)
    if skipped := [path for paths in series if _holds_hits(paths[0], files[0]) for path in paths]:
        raise InputError(
            f"{folder}: besides {_listed(files)}, there are hits in {_listed(skipped)}: give the files that you mean "
            "in place of the folder, or name them all like NAME-hits.parquet or NAME-hits.csv"
        )
    return files


def _holds_hits(path: Path, known: Path) -> bool:
    """Tell by a file's columns, which are ours or those of a `known` hits file. If it has none, tell by its name."""
    if not path.is_file() or not (format_of(path) or _OTHER_TABLE.fullmatch(path.name)):
        return False
    try:
        with reading(path):
            if detect(path) == "velo":
                with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
                    return b'"module_prefix_sum"' in file.read(_JSON_GLANCE)
            table = open_table(path)
            if all(find_column(table, name) for name in HIT_COLUMNS):
                return True
            return detect(known) != "velo" and set(open_table(known).names) <= set(table.names)
    except InputError:
        return "hits" in path.name.lower()


def _shards(folder: Path, kind: str) -> list[Path]:
    """Look below the folder: ColliderML has CONFIG/data/CONFIG/*.parquet, and ACTS has NAME/NAME_FIRST-END.parquet."""
    config = "tracker_hits" if kind == "hits" else kind
    files = [file for depth in range(3) for file in folder.glob("*/" * depth + f"data/*_{config}/*.parquet")]
    acts = (file for file in folder.glob(f"*{kind}*/*.parquet") if "calo" not in file.parent.name)
    return _in_order(files or [file for file in acts if ACTS_SHARD.search(file.name) or config in file.parent.name])


def _series(paths: Iterable[Path]) -> list[list[Path]]:
    """Group the files whose names differ only in their numbers."""
    groups = defaultdict(list)
    for path in _in_order(paths):
        groups[re.sub(r"[0-9]+", "0", str(path))].append(path)
    return list(groups.values())


def _visible(folder: Path) -> list[Path]:
    return [path for path in folder.iterdir() if path.name[0] != "."]


def _in_order(paths: Iterable[Path]) -> list[Path]:
    def natural(path: Path) -> list[str | int]:
        return [int(part) if place % 2 else part for place, part in enumerate(re.split(r"([0-9]+)", str(path)))]

    return sorted(paths, key=natural)


def _listed(paths: list[Path], most: int = 8) -> str:
    more = f" and {len(paths) - most:,} more" if len(paths) > most else ""
    return ", ".join(path.name for path in _in_order(paths)[:most]) + more
