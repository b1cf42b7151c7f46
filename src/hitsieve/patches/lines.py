"""The field of lines that a cover must fill.

A line is written z = start + depth * rise, where depth runs from 0 on the first layer to 1 on the last. So `start` is
the paper's z_1 and `start + rise` its z_L, and areas in the (start, rise) plane are those of the paper's.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hitsieve.compiled.jit import jitted, kernel
from hitsieve.data.columns import Floats
from hitsieve.support.errors import InputError

MAX_LAYERS = 64
ROUNDING = 4e-15  # of the field's size: a few units in the last place


class Gate(NamedTuple):
    """Lines pass this position, measured like the layers', at a coordinate between `low` and `high`."""

    position: Any
    low: Any
    high: Any


class Lines(NamedTuple):
    """A field with the layers that sample it. The gates' positions are depths here."""

    depth: Floats
    near: Gate
    far: Gate
    rounding: float


class LinesByEvent(NamedTuple):
    """`Lines` for each of several events, which have equally many wedges and layers."""

    depth: Floats
    gates: Floats  # [event, (near, far), (position, low, high)]
    rounding: Floats


@kernel(allocates=True)
def lines_of(each: LinesByEvent, event: int) -> Lines:
    near, far = each.gates[event, 0], each.gates[event, 1]
    return Lines(each.depth[event], Gate(near[0], near[1], near[2]), Gate(far[0], far[1], far[2]), each.rounding[event])


@dataclass(frozen=True)
class Field:
    """All straight lines through two gates: one at or before the first layer, one at or beyond the last."""

    near: Gate
    far: Gate

    def seen_by(self, positions: Floats) -> Lines:
        return lines_of(self.seen_by_each(positions), 0)

    def seen_by_each(self, positions: Floats) -> LinesByEvent:
        """Where `positions` has a row for each of several events, a gate's numbers may have a value for each."""
        rows = np.atleast_2d(positions)
        if not 2 <= rows.shape[1] <= MAX_LAYERS or not (rows[:, 1:] > rows[:, :-1]).all():
            raise InputError(f"the layers lie at {positions}: give 2 to {MAX_LAYERS} positions, in rising order")
        gates, first, last = np.empty((len(rows), 2, 3)), rows[:, :1], rows[:, -1:]
        for column, value in zip(gates.reshape(-1, 6).T, (*self.near, *self.far), strict=True):
            column[:] = value
        if not (np.isfinite(gates).all() and (gates[..., 1] < gates[..., 2]).all()):
            raise InputError(f"{self} is empty or unbounded: each gate needs a finite low below its high")
        if ((gates[:, :1, 0] > first) | (gates[:, 1:, 0] < last)).any():
            raise InputError(f"{self} ends between the layers at {positions}: put its gates at or outside them")
        gates[..., 0] = (gates[..., 0] - first) / (last - first)
        return LinesByEvent((rows - first) / (last - first), gates, ROUNDING * abs(gates[..., 1:]).max((1, 2)))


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
