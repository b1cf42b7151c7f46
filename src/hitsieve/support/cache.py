"""The cache of compiled kernels and trained presets. It only saves time: all works if it is damaged or read-only.

An entry is named NAME-KEY, where the key is a hash of all that shaped it. Its time of change is that of its last use.
"""

import hashlib
import os
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryFile

from platformdirs import user_cache_path

KEPT_DAYS = 30  # after an entry's last use, as another installed version may still want it
_ENTRY = re.compile(r"\.?([\w-]+)-([0-9a-f]{16})(?:\.lock|\.npz|\.npz\.\w+\.partial)?")
_KERNEL_FILE = re.compile(r".+\.(kernel|nbi|nbc)(\.lock|\.\w+\.partial|\.tmp\.\w+)?")


def cache_folder() -> Path:
    try:
        return user_cache_path("hitsieve")
    except RuntimeError:  # a user with no home gets no cache: in a shared folder, others could plant machine code
        return Path(os.devnull)


def key_of(sources: Iterable[Path], *settings: object) -> str:
    return hashlib.sha256(b"\0".join([repr(settings).encode(), *map(Path.read_bytes, sources)])).hexdigest()[:16]


def mark_used(entry: Path) -> None:
    with suppress(OSError):
        os.utime(entry)


def require_writable_folder(folder: Path) -> None:
    """Make it, or raise OSError. A lock in a folder that cannot be written may be waited for instead."""
    folder.mkdir(parents=True, exist_ok=True)
    TemporaryFile(dir=folder).close()


@contextmanager
def if_writable() -> Iterator[None]:
    """Leave a block that fails to write to the cache, and tell the user once."""
    try:
        yield
    except OSError as error:
        _tell_once(error.strerror)


@cache
def _tell_once(reason: str | None) -> None:
    print(
        f"hitsieve: the cache {cache_folder()} cannot be written ({reason}), so the next run will start as slowly as "
        "this one: set XDG_CACHE_HOME to a folder that you can write to",
        file=sys.stderr,
    )


def prune(folder: Path, is_current: Callable[[str, str], bool]) -> None:
    """Delete the entries that have long gone unused, unless `is_current(name, key)`. Links and others' files stay."""
    oldest = time.time() - KEPT_DAYS * 86_400
    with suppress(OSError):
        for entry in folder.iterdir():
            with suppress(OSError):
                ours = _ENTRY.fullmatch(entry.name)
                if ours and entry.lstat().st_mtime < oldest and not is_current(*ours.groups()):
                    _delete(entry)


def _delete(entry: Path) -> None:
    if entry.is_symlink():
        return
    if entry.is_file() and entry.suffix:
        entry.unlink()
    for folder, _, names in os.walk(entry, topdown=False):
        for name in filter(_KERNEL_FILE.fullmatch, names):
            Path(folder, name).unlink()
        with suppress(OSError):
            os.rmdir(folder)
