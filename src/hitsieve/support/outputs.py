"""The rule for every output: a file is replaced only if hitsieve wrote it, and it is of the kind now being written.

Commands apply it before their work starts.
"""

import os
from collections.abc import Iterable
from pathlib import Path

from hitsieve.support.errors import InputError
from hitsieve.support.files import PathLike
from hitsieve.support.kinds import Kind, kinds_of

FORCE = "--overwrite (in Python, overwrite=True)"


def require_replaceable(
    outputs: Iterable[tuple[Kind, PathLike | None]], inputs: Iterable[Path] = (), *, overwrite: bool = False
) -> None:
    """Refuse outputs that would destroy a file. `overwrite` waives that, except for the command's own `inputs`.

    `inputs` are gone through only if an output exists.
    """
    named = [(kind, Path(path)) for kind, path in outputs if path is not None]
    places: dict[str, Kind] = {}
    for kind, path in named:
        if (other := places.setdefault(os.path.realpath(path), kind)) != kind:
            raise InputError(f"{path} is named for both {other} and {kind}: give each a file of its own")
    for folder in {path.absolute().parent for _, path in named}:
        _require_writable(folder)
    existing = [(kind, path) for kind, path in named if path.exists()]
    identities = {_identity(path): path for _, path in existing}
    for source in inputs if existing else ():
        if source.exists() and (output := identities.get(_identity(source))):
            raise InputError(f"{output} is an input of this command: choose another name for the output")
    for kind, path in existing:
        if not path.is_file():
            raise InputError(f"{path} is a {'folder' if path.is_dir() else 'device'}: name a file for the {kind}")
        if not overwrite and path.stat().st_size and kind not in (kinds := kinds_of(path)):
            found = f"holds {kinds[0]}, not {kind}" if kinds else "is not from hitsieve, or was changed since"
            raise InputError(f"{path} {found}: choose another output, or replace it with {FORCE}")


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def _require_writable(folder: Path) -> None:
    nearest = next(each for each in (folder, *folder.parents) if each.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file, not a folder: choose another output")
    if not os.access(nearest, os.W_OK):
        raise InputError(f"the folder {nearest} cannot be written: choose another output")
