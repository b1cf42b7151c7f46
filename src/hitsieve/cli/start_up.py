"""A quick start for the commands that are run on thousands of files. The library alone changes none of this.

Imports are most of a short run. Arrow imports pandas to ask whether an array is one of its own, Numba imports Awkward
and SciPy's BLAS in case a kernel uses them, and Python's collector walks again and again through all that is loaded.
"""

import gc
import sys
import warnings
from collections.abc import Callable
from functools import wraps
from importlib import import_module
from typing import Any

COMPILED = {"find": True, "trigger": True, "cover": True, "evaluate": False}  # whether the command has kernels


def started_quickly(name: str, command: Callable[..., Any]) -> Callable[..., Any]:
    """Return the command, preceded by its imports. They wait until its arguments have been understood."""

    @wraps(command)
    def run(**arguments: Any) -> Any:
        gc.disable()
        with _Hidden("pandas"):
            import_module("pyarrow").array([])
        if COMPILED[name]:
            with _Hidden("awkward", "scipy.linalg"), warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Numba extension module 'awkward")
                import_module("hitsieve.compiled.cache")
        import_module(f"hitsieve.api.{name}")
        gc.freeze()
        gc.enable()
        return command(**arguments)

    return run


class _Hidden:
    """In its block, those of these modules that are not loaded yet seem not to be installed."""

    def __init__(self, *names: str) -> None:
        self._names = names

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name in self._names:
            raise ModuleNotFoundError(f"{name} is hidden", name=name)

    def __enter__(self) -> None:
        sys.meta_path.insert(0, self)

    def __exit__(self, *_: object) -> None:
        sys.meta_path.remove(self)
