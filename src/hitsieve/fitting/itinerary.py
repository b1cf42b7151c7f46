"""All that is looked up for a track's nodes, in one table, so that what follows is arithmetic alone."""

import math

import numpy as np

from hitsieve.compiled.jit import jitted
from hitsieve.compiled.vectors import Vector, radius, vector_of
from hitsieve.fitting.field import field_between
from hitsieve.fitting.measuring import Columns, Measurements, axes_at
from hitsieve.fitting.model import BEFORE, ETA_BINS, FIRST, FURTHER, WHOLE_SURFACE, FitModel, Particle

# A node's entries. The start has its direction and q/p in place of a field and a weight.
POINT, AXIS_U, AXIS_V, FIELD, MOMENT, WEIGHT = range(0, 18, 3)
THICKNESS, ENTRIES = WEIGHT + 2, WEIGHT + 3
DIRECTION, START_Q_OVER_P = FIELD, WEIGHT
SURFACE, ETA_BIN, WHICH, UNKNOWN, PLACES = range(5)  # a node's place in the Noise: WHICH is FIRST or FURTHER


@jitted
def _put(table: np.ndarray, node: int, entry: int, lane: int, vector: Vector) -> None:
    table[node, entry, lane], table[node, entry + 1, lane], table[node, entry + 2, lane] = vector


@jitted
def vector_at(table: np.ndarray, node: int, entry: int) -> Vector:
    return table[node, entry], table[node, entry + 1], table[node, entry + 2]


@jitted
def _typical_q_over_p(particle: Particle, direction: Vector) -> float:
    return math.exp(particle.softness + particle.softness_slope * math.log(max(radius(direction), 1e-3)))


@jitted
def _variance(errors: np.ndarray, row: int, learned: float) -> float:
    return errors[row] ** 2 if len(errors) and errors[row] > 0 else learned


@jitted(inline=False, fuse=True)
def look_up(
    model: FitModel,
    columns: Columns,
    hits: Measurements,
    track: int,
    start: tuple,
    into: tuple[np.ndarray, np.ndarray, int],
) -> int:
    """Fill one lane of a table [node, ENTRIES, lane], and its places [node, PLACES]. Return the number of nodes.

    `start` is a frame and q/p.
    """
    (frame, q_over_p), (table, places, lane), first, noise = start, into, hits.offsets[track], model.noise
    nodes, behind, last = hits.offsets[track + 1] - first + 1, frame.point, -1
    eta = math.copysign(
        math.log((1 + abs(frame.direction[2])) / max(radius(frame.direction), 1e-6)), frame.direction[2]
    )
    _put(table, 0, POINT, lane, frame.point)
    _put(table, 0, AXIS_U, lane, frame.u)
    _put(table, 0, AXIS_V, lane, frame.v)
    _put(table, 0, DIRECTION, lane, frame.direction)
    table[0, START_Q_OVER_P, lane] = (
        q_over_p if model.particle.bends else _typical_q_over_p(model.particle, frame.direction)
    )
    for node in range(1, nodes):
        hit = first + node - 1
        point, module, place = vector_of(hits.point[hit]), hits.module[hit], places[node]
        surface, unknown = model.modules.surface[module], int(model.modules.ids[module, 2] == WHOLE_SURFACE)
        low, high, which = noise.eta[surface, 0], noise.eta[surface, 1], FURTHER if surface == last else FIRST
        bin_ = min(max(int((eta - low) / (high - low) * ETA_BINS), 0), ETA_BINS - 1)
        place[SURFACE], place[ETA_BIN], place[WHICH], place[UNKNOWN] = surface, bin_, which, unknown
        (u, v), (mean, moment) = axes_at(model.modules, module, point), field_between(model.field, behind, point)
        _put(table, node, POINT, lane, point)
        _put(table, node, AXIS_U, lane, u)
        _put(table, node, AXIS_V, lane, v)
        _put(table, node, FIELD, lane, mean)
        _put(table, node, MOMENT, lane, moment)
        variance, row = noise.variance[surface, bin_, unknown], hits.row[hit]
        table[node, WEIGHT, lane] = 1 / _variance(columns.u_err, row, variance[0])
        table[node, WEIGHT + 1, lane] = 1 / _variance(columns.v_err, row, variance[1])
        table[node, THICKNESS, lane], behind, last = noise.thickness[surface, bin_, which], point, surface
    table[0, THICKNESS, lane] = noise.thickness[places[1, SURFACE], places[1, ETA_BIN], BEFORE]
    return nodes


@jitted
def pad(table: np.ndarray, lane: int, nodes: int, wanted: int) -> None:
    """Repeat a lane's last node, with no weight and no material."""
    for node in range(nodes, wanted):
        for entry in range(ENTRIES):
            table[node, entry, lane] = table[nodes - 1, entry, lane] if entry < WEIGHT else 0.0
