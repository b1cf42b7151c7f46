"""Where hitsieve writes, and how: a file appears whole or not at all."""

import os
import sys
import threading
import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path

PathLike = str | os.PathLike[str]

_PARTIAL_FILES: set[Path] = set()
_MOVING = threading.RLock()  # held while finished files take their places


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """Yield a hidden path beside `path`, which replaces it only if the block ends well."""
    with written_together([path]) as (partial,):
        yield partial


@contextmanager
def written_together(paths: Sequence[Path], stale: Sequence[Path] = ()) -> Iterator[list[Path]]:
    """Yield a hidden path for each of `paths`. All take their places if the block ends well, and else none does.

    `stale` files would be mistaken for a part of the new ones, so `.old` is added to their names. Of several paths, the
    last leaves first and arrives last: even if the process is killed, it never stands beside another run's files.
    """
    partials = [_hidden(path, "partial") for path in paths]
    try:
        with _MOVING:
            _PARTIAL_FILES.update(partials)
        for path in paths:
            path.parent.mkdir(parents=True, exist_ok=True)
        yield partials
        for partial in partials:
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
        earlier = {path: _hidden(path, "earlier") for path in paths[::-1] if len(paths) > 1 and path.exists()}
        aside = {path: _unused_name(path) for path in stale}
        with _MOVING:
            _move_all([*earlier.items(), *aside.items(), *zip(partials, paths, strict=True)])
            for replaced in earlier.values():
                replaced.unlink()
        for path, name in aside.items():
            print(f"hitsieve: {path} is not of this run, and is now {name.name}", file=sys.stderr)
    finally:
        for partial in partials:
            partial.unlink(missing_ok=True)
        with _MOVING:
            _PARTIAL_FILES.difference_update(partials)


def abandon_partial_files() -> None:
    """Remove what any thread is still writing, and let none finish. The process must end next."""
    _MOVING.acquire()
    for partial in _PARTIAL_FILES:
        partial.unlink(missing_ok=True)


def _hidden(path: Path, suffix: str) -> Path:
    return path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.{suffix}")


def _unused_name(path: Path) -> Path:
    return next(name for number in count() if not (name := path.with_name(f"{path.name}.old{number or ''}")).exists())


def _move_all(moves: Sequence[tuple[Path, Path]]) -> None:
    """Undo the moves unless the last one was made."""

    def undo(source: Path, target: Path) -> None:
        if moves[-1][0].exists() and not source.exists():
            target.replace(source)

    with ExitStack() as undoing:
        for source, target in moves:
            undoing.callback(undo, source, target)
            source.replace(target)
