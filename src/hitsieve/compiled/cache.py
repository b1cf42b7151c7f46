"""Compiled kernels on disk.

Numba's cache misses an edit to a helper in another file, fails on a damaged file, and ignores a folder that it cannot
write to. It has no public way to change that, so a kernel's `_cache` is replaced.
"""

import hashlib
import inspect
import pickle
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

from hitsieve.support.cache import cache_folder, if_writable, key_of, mark_used, prune, require_writable_folder
from hitsieve.support.files import written_whole

_ROOT = Path(__file__).parent.parent
_SHARED = (
    "support/**/*.py",
    "compiled/**/*.py",
    "data/units.py",
    "data/angles.py",
)  # what any subpackage's kernels may use
_APART = frozenset({"cuda", "training", "diagnostics"})  # folders whose code no kernel outside them uses
_CHECKSUM_BYTES = hashlib.sha256().digest_size
_PATIENCE = 180  # seconds to wait for another process, which may have been stopped, to compile a kernel


@cache
def _key(package: str, left_out: frozenset[str] = _APART) -> str:
    paths = [path for pattern in (f"{package}/**/*.py", *_SHARED) for path in sorted(_ROOT.glob(pattern))]
    sources = [path for path in paths if left_out.isdisjoint(path.relative_to(_ROOT).parts)]
    versions = sys.implementation.cache_tag, numba.__version__, llvmlite.__version__, np.__version__
    return key_of(sources, *versions, vars(numba.config)["BOUNDSCHECK"])


@cache
def _folder(package: str) -> Path:
    folder = cache_folder() / "kernels" / f"{package}-{_key(package)}"
    mark_used(folder)
    prune(folder.parent, lambda name, key: key == _key(name))
    return folder


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    from filelock import FileLock

    with FileLock(path, timeout=_PATIENCE):
        yield
    with suppress(OSError):
        path.unlink()


class KernelCache(NullCache):
    """A file for each signature and processor, with a checksum. There is no index for two processes to race over."""

    def __init__(self, function: Callable[..., Any]) -> None:
        package, *inner = Path(inspect.getfile(function)).relative_to(_ROOT).parts
        self._folder, self._name = _folder(package), f"{function.__module__}.{function.__name__}"
        self._key = _key(package, _APART.difference(inner))

    def _path(self, settings: tuple) -> Path:
        return self._folder / f"{self._name}-{key_of([], self._key, *settings)}.kernel"

    def is_empty(self) -> bool:
        return not any(self._folder.glob(f"{self._name}-*.kernel"))

    def is_writable(self) -> bool:
        with suppress(OSError):
            require_writable_folder(self._folder)
            return True
        return False

    @contextmanager
    def claimed(self, signature: Any, codegen: Any) -> Iterator[None]:
        """Wait for any other process that is compiling this kernel, and have others wait for the block."""
        path = self._path((signature, codegen.magic_tuple()))
        with ExitStack() as held:
            with suppress(OSError, NotImplementedError):  # a timeout, or a folder with no locks
                if not path.exists() and self.is_writable():
                    held.enter_context(_locked(path.with_suffix(".kernel.lock")))
            yield

    def read(self, *settings: object) -> bytes | None:
        try:
            stored = self._path(settings).read_bytes()
        except OSError:
            return None
        checksum, body = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        return body if checksum == hashlib.sha256(body).digest() else None

    def write(self, body: bytes, *settings: object) -> None:
        with if_writable(), written_whole(self._path(settings)) as partial:
            partial.write_bytes(hashlib.sha256(body).digest() + body)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        if (body := self.read(sig, target_context.codegen().magic_tuple())) is None:
            return None
        signature, parts = pickle.loads(body)
        rtsys.initialize(target_context)
        return CompileResult._rebuild(target_context, *parts) if signature == sig else None

    def save_overload(self, sig: Any, cres: Any) -> None:
        if cres.library.has_dynamic_globals:
            warnings.warn(f"{self._name} holds an address, so it cannot be cached", stacklevel=1)
            return
        *parts, _ = cres._reduce()  # the last lists the modules of helpers, whose import would slow loading
        self.write(dumps((sig, (*parts, ()))), sig, cres.codegen.magic_tuple())
