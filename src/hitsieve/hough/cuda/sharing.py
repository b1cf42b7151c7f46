"""Rebuilding plain functions for the device, so that it runs the CPU's own formulas.

A function is rebuilt from its code, with every function that it names rebuilt in turn. Only what is particular to a
processor is swapped for something else.
"""

import math
from collections.abc import Callable, Mapping
from inspect import getmembers, isfunction
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from hitsieve.hough import lanes
from hitsieve.hough import rows as vector_rows
from hitsieve.hough.cuda import rows, runtime

_FOR_LANES = {getattr(vector_rows, name): runtime.leaf_function(row) for name, row in getmembers(rows, isfunction)}
_FOR_LANES |= {lanes.lowest_bit: runtime.lowest_bit, lanes.bit_count: runtime.bit_count}
_READY = [value for value in vars(runtime).values() if callable(value)]

_NUMPY = ModuleType("numpy")
vars(_NUMPY).update(vars(np))
if runtime.SIMULATED:  # compiled code adds signed and unsigned integers as integers, where NumPy makes floats of them
    vars(_NUMPY).update(int64=int)
else:  # the device has few of NumPy's functions, and all of these
    vars(_NUMPY).update({name: getattr(math, name) for name in ("floor", "ceil", "sqrt", "log", "log1p", "exp")})


class Rebuilder:
    """`swaps` maps functions to those that take their place."""

    def __init__(self, swaps: Mapping[Callable, Callable]) -> None:
        self._swaps, self._built = swaps, dict(_FOR_LANES)

    def __call__(self, function: Any) -> Any:
        if function not in self._built:
            plain = self._swaps.get(function, function)
            plain = getattr(plain, "py_func", plain)
            scope = dict(plain.__globals__)
            scope |= {name: self._for_device(scope[name]) for name in plain.__code__.co_names if name in scope}
            self._built[function] = runtime.device_function(
                FunctionType(plain.__code__, scope, plain.__name__, plain.__defaults__)
            )
        return self._built[function]

    def _for_device(self, value: Any) -> Any:
        if value is np:
            return _NUMPY
        plain = getattr(value, "py_func", value)
        ours = isfunction(plain) and plain.__module__.startswith("hitsieve.") and value not in _READY
        return self(value) if ours or value is lanes.lowest_bit or value is lanes.bit_count else value


def unswapped(function: Any) -> Any:
    """Return a copy of a function, by which the one that takes its place can still call it."""
    return FunctionType(function.__code__, function.__globals__, function.__name__, function.__defaults__)
