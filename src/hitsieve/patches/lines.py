"""The field of lines that a cover must fill.

A line is written z = start + depth * rise, where depth runs from 0 on the first layer to 1 on the last. So `start` is
the paper's z_1 and `start + rise` its z_L, and areas in the (start, rise) plane are those of the paper's.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hitsieve.compiled.jit import jitted
from hitsieve.data.columns import Floats
from hitsieve.support.errors import InputError

MAX_LAYERS = 64
ROUNDING = 4e-15  # of the field's size: a few units in the last place


class Gate(NamedTuple):
    """Lines pass this position, measured like the layers', at a coordinate between `low` and `high`."""

    position: float
    low: float
    high: float


class Lines(NamedTuple):
    """A field with the layers that sample it. The gates' positions are depths here."""

    depth: Floats
    near: Gate
    far: Gate
    rounding: float


@dataclass(frozen=True)
class Field:
    """All straight lines through two gates: one at or before the first layer, one at or beyond the last."""

    near: Gate
    far: Gate

    def seen_by(self, positions: Floats) -> Lines:
        if not 2 <= len(positions) <= MAX_LAYERS or not (positions[1:] > positions[:-1]).all():
            raise InputError(f"the layers lie at {positions}: give 2 to {MAX_LAYERS} positions, in rising order")
        near, far = (Gate(*map(float, gate)) for gate in (self.near, self.far))
        if not (all(map(math.isfinite, near + far)) and near.low < near.high and far.low < far.high):
            raise InputError(f"{self} is empty or unbounded: each gate needs a finite low below its high")
        first, last = float(positions[0]), float(positions[-1])
        if near.position > first or far.position < last:
            raise InputError(f"{self} ends between the layers at {positions}: put its gates at or outside them")
        near, far = (Gate((gate.position - first) / (last - first), gate.low, gate.high) for gate in (near, far))
        return Lines((positions - first) / (last - first), near, far, ROUNDING * max(map(abs, near[1:] + far[1:])))


@jitted
def extent_at(lines: Lines, depth: float) -> tuple[float, float]:
    """Return the lowest and highest coordinate of the field at a depth between its gates."""
    near, far = lines.near, lines.far
    share = (depth - near.position) / (far.position - near.position)
    return near.low + share * (far.low - near.low), near.high + share * (far.high - near.high)


@jitted
def rises_through(lines: Lines, depth: float, z: float) -> tuple[float, float]:
    """Return the least and greatest rise of the field's lines through one point."""
    near, far = lines.near, lines.far
    least, greatest = -np.inf, np.inf
    if depth > near.position:
        inverse = 1.0 / (depth - near.position)
        least, greatest = (z - near.high) * inverse, (z - near.low) * inverse
    if depth < far.position:
        inverse = 1.0 / (far.position - depth)
        least, greatest = max(least, (far.low - z) * inverse), min(greatest, (far.high - z) * inverse)
    return least, greatest
