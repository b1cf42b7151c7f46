"""What file names say: the format, the event's id, and which files belong together."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from hitsieve.support.errors import InputError

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
_FORMATS = {".parquet": "parquet", ".pq": "parquet", ".root": "root"} | {
    suffix + packing: kind
    for suffix, kind in {".csv": "text", ".tsv": "text", ".txt": "text", ".json": "velo"}.items()
    for packing in ("", ".gz")
}
_SUFFIX = re.compile(f"({'|'.join(map(re.escape, _FORMATS))})\\Z", re.IGNORECASE | re.ASCII)
_HITS = re.compile(r"(tracker_)?hits(?!.*hits)", re.IGNORECASE)
ACTS_SHARD = re.compile(r"_\d{6,}-\d{6,}\.parquet$")  # its first event, and the one after its last
_ACTS_COMPANIONS = ("measurement-simhit-map", "hits", "particles_simulated", "particles_simulation", "detectors")


def _split(path: Path) -> tuple[str, str]:
    stem, suffix, *_ = *_SUFFIX.split(path.name), ""
    return stem, suffix


def stem_of(path: Path) -> str:
    return _split(path)[0]


def format_of(path: Path) -> str | None:
    """Return "parquet", "text", "root" or "velo"."""
    return _FORMATS.get(_split(path)[1].lower())


def event_id_of(name: str) -> int:
    """Return the last number in a file's name, or 0."""
    number = int(["0", *re.findall(r"[0-9]+", name)][-1])
    if number >= 2**63:
        raise InputError(f"the number in the name, {number}, is too large for an event id: rename the file")
    return number


def companion(hits: Path, kind: str) -> Path | None:
    """Return the file named as this one but for `kind` in place of "hits", in any format; the same one first."""
    stem, suffix = _split(hits)
    renamed = _HITS.sub(kind, stem) if _HITS.search(stem) else f"{stem}-{kind}"
    # ColliderML files its hits under "reco" and its particles under "truth", or each in a folder of its own.
    stems = dict.fromkeys([renamed, re.sub(r"\breco\b", "truth", renamed)])
    folder = os.path.dirname(hits)  # as text: this runs several times an event, and pathlib is slow
    ends = dict.fromkeys([suffix, ".parquet", ".csv", ".csv.gz"])
    candidates = [os.path.join(folder, name + end) for name in stems for end in ends]
    above, own = os.path.split(os.path.abspath(folder))
    if "tracker_hits" in own:
        other = own.replace("tracker_hits", kind)
        places = os.path.join(above, other), os.path.join(os.path.dirname(os.path.dirname(above)), other, "data", other)
        candidates += [os.path.join(place, name + suffix) for place in places for name in (stem, *stems)]
    if shard := ACTS_SHARD.search(hits.name):  # where there are several collections, hits come from the simulated one
        shards = sorted(Path(above).glob(f"*{kind}*/*{shard[0]}")) if kind == "particles" else []
        candidates += map(str, sorted(shards, key=lambda path: ("sim" not in path.name, path.parent.name != kind)))
    return next((Path(path) for path in candidates if os.path.isfile(path)), None)


def acts_companion(measurements: Path, kind: str) -> Path | None:
    start, _, end = measurements.name.rpartition("measurements")
    names = (f"{kind}.csv",) if kind == "detectors" and end == ".root" else (start + kind + end, f"{kind}.csv")
    candidates = [measurements.with_name(name) for name in names]
    return next((path for path in candidates if path.is_file()), None)


def with_companions(hits: Iterable[Path]) -> list[Path]:
    """Return the files and all that is read beside them: what a command must not overwrite."""
    found: list[Path | None] = []
    for path in hits:
        found += [path, *(companion(path, kind) for kind in ("particles", "truth", "labels", "cells"))]
        if "measurements" in path.name:
            found += [acts_companion(path, kind) for kind in _ACTS_COMPANIONS]
    return [path for path in found if path]
