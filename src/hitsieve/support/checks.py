"""Checking the arrays of a loaded file. Each check raises ValueError."""

from typing import Any

import numpy as np


def require(what: str, *conditions: Any) -> None:
    if not all(map(np.all, conditions)):
        raise ValueError(f"inconsistent {what}")


def require_arrays(table: Any, layout: dict[str, tuple]) -> None:
    """`layout` gives (type, *shape) for space-separated field names."""
    for names, (kind, *shape) in layout.items():
        for name in names.split():
            array = getattr(table, name)
            require(name, array.dtype == kind and array.shape == tuple(shape) and np.isfinite(array))
