"""A quick start for the commands. The library alone changes none of this.

Imports are most of a short run. Arrow imports pandas to ask whether an array is one of its own, and Python's collector
walks again and again through all that is loaded.
"""

import gc
import sys
from collections.abc import Callable
from functools import wraps
from importlib import import_module
from typing import Any


def started_quickly(name: str, command: Callable[..., Any]) -> Callable[..., Any]:
    """Return the command, preceded by its imports. They wait until its arguments have been understood."""

    @wraps(command)
    def run(**arguments: Any) -> Any:
        gc.disable()
        with _Hidden("pandas"):
            import_module("pyarrow").array([])
        import_module(f"hitsieve.api.{name}")
        gc.freeze()
        gc.enable()
        try:
            return command(**arguments)
        finally:
            gc.freeze()  # or the interpreter walks through it all once more as it exits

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
