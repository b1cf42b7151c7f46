"""Where hitsieve writes, and how: a file appears whole or not at all."""

import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from hitsieve.support.errors import InputError

PathLike = str | os.PathLike[str]


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """Yield a hidden path beside `path`, which replaces it only if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def refuse_overwriting(outputs: Iterable[Path | None], inputs: Iterable[Path]) -> None:
    """Raise if an output is one of the inputs, under any name."""
    existing = [output for output in outputs if output is not None and output.exists()]
    for source in inputs:
        for output in existing:
            if source.exists() and output.samefile(source):
                raise InputError(f"{output} is an input of this command: choose another name for the output")
