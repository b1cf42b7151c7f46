"""From rows of an event to measurements: each hit with its module, in the order in which its track crosses them."""

from typing import NamedTuple

import numpy as np

from hitsieve.compiled.instructions import signed
from hitsieve.compiled.jit import jitted, kernel
from hitsieve.compiled.memory import fetch, fetch_item
from hitsieve.compiled.vectors import Vector, along, cross, dot, radius, vector_of
from hitsieve.data import Hits
from hitsieve.data.columns import read_only
from hitsieve.data.hits import ERROR_COLUMNS
from hitsieve.fitting.model import WHOLE_SURFACE, Modules

NO_MODULE = -1  # in place of its row
_NO_IDS, _NO_VALUES = np.zeros(0, np.int64), np.zeros(0)
_OFF_PLANE = 2.0  # mm
_MIX = 0x2545F4914F6CDD1D


class Columns(NamedTuple):
    """An event's hits. A column that it lacks has no rows."""

    x: np.ndarray
    y: np.ndarray
    z: np.ndarray
    volume_id: np.ndarray
    layer_id: np.ndarray
    module_id: np.ndarray
    t: np.ndarray
    u_err: np.ndarray
    v_err: np.ndarray
    t_err: np.ndarray

    @classmethod
    def of(cls, hits: Hits) -> "Columns":
        optional = _NO_IDS if hits.module_id is None else hits.module_id, _NO_VALUES if hits.t is None else hits.t
        errors = (hits.extras.get(name, _NO_VALUES) for name in ERROR_COLUMNS)
        return cls(*map(read_only, (hits.x, hits.y, hits.z, hits.volume_id, hits.layer_id, *optional, *errors)))


class Measurements(NamedTuple):
    """Tracks' hits. Track i has `offsets[i]:offsets[i + 1]`."""

    offsets: np.ndarray
    row: np.ndarray  # in the event
    module: np.ndarray
    point: np.ndarray  # [hit, (x, y, z)]

    @classmethod
    def empty(cls, offsets: np.ndarray, rows: np.ndarray) -> "Measurements":
        return cls(offsets, rows.astype(np.int64), np.empty(len(rows), np.int64), np.empty((len(rows), 3)))


@jitted
def _slot_of(table: np.ndarray, volume: int, layer: int, module: int) -> int:
    return ((volume * _MIX + layer) * _MIX + module) * _MIX >> 32 & len(table) - 1


@kernel
def _enter(ids: np.ndarray, table: np.ndarray) -> None:
    for row in range(len(ids)):
        slot = _slot_of(table, ids[row, 0], ids[row, 1], ids[row, 2])
        while table[slot] != NO_MODULE:
            slot = slot + 1 & len(table) - 1
        table[slot] = row


def hash_table(ids: np.ndarray) -> np.ndarray:
    """Return the table with which `module_of` searches these ids."""
    table = np.full(1 << (3 * len(ids)).bit_length(), NO_MODULE, np.int32)
    _enter(ids, table)
    return table


@jitted
def _look_up(ids: np.ndarray, table: np.ndarray, volume: int, layer: int, module: int) -> int:
    slot = _slot_of(table, volume, layer, module)
    while True:
        row = signed(table[slot])
        if row == NO_MODULE or (ids[row, 2] ^ module) | (ids[row, 1] ^ layer) | (ids[row, 0] ^ volume) == 0:
            return row
        slot = slot + 1 & len(table) - 1


@jitted
def module_of(ids: np.ndarray, table: np.ndarray, columns: Columns, row: int) -> int:
    """Return the row of a hit's module, or else of its whole surface, or else NO_MODULE."""
    volume, layer = columns.volume_id[row], columns.layer_id[row]
    found = _look_up(ids, table, volume, layer, columns.module_id[row]) if len(columns.module_id) else NO_MODULE
    return found if found != NO_MODULE else _look_up(ids, table, volume, layer, WHOLE_SURFACE)


@jitted
def _lies_on(modules: Modules, module: int, point: Vector) -> bool:
    apart = along(point, vector_of(modules.centre[module]), -1.0)
    height = dot(apart, cross(vector_of(modules.axes[module, 0]), vector_of(modules.axes[module, 1])))
    return dot(apart, apart) < modules.reach[module] ** 2 and abs(height) < _OFF_PLANE


@jitted
def gather(modules: Modules, table: np.ndarray, columns: Columns, first: int, stop: int, into: Measurements) -> None:
    """Fill in the hits from `first` to `stop`, a column at a time, so that many wait for memory at once."""
    for hit in range(first, stop):
        row = into.row[hit]
        into.point[hit, 0], into.point[hit, 1], into.point[hit, 2] = columns.x[row], columns.y[row], columns.z[row]
    for hit in range(first, stop if len(columns.module_id) else first):
        row = into.row[hit]
        into.module[hit] = _slot_of(table, columns.volume_id[row], columns.layer_id[row], columns.module_id[row])
        fetch_item(table, into.module[hit])
    for hit in range(first, stop if len(columns.module_id) else first):
        fetch_item(modules.ids, table[into.module[hit]])
    for hit in range(first, stop):
        module = into.module[hit] = module_of(modules.ids, table, columns, into.row[hit])
        fetch(modules.axes, module, module + 1)
        fetch_item(modules.surface, module)
        fetch_item(modules.centre, module)
        fetch_item(modules.reach, module)
    for hit in range(first, stop if len(columns.module_id) else first):
        module = into.module[hit]
        if not _lies_on(modules, module, vector_of(into.point[hit])):
            into.module[hit] = modules.surface[module]


@jitted
def _distance(hits: Measurements, hit: int, start: Vector) -> float:
    apart = along(vector_of(hits.point[hit]), start, -1.0)
    return dot(apart, apart)


@jitted
def put_in_order(hits: Measurements, track: int, start: Vector) -> None:
    """Sort a track's hits by their distance from its start, which grows for half a turn."""
    first, point = hits.offsets[track], hits.point
    for hit in range(first + 1, hits.offsets[track + 1]):
        distance, place = _distance(hits, hit, start), hit
        while place > first and _distance(hits, place - 1, start) > distance:
            hits.row[place - 1], hits.row[place] = hits.row[place], hits.row[place - 1]
            hits.module[place - 1], hits.module[place] = hits.module[place], hits.module[place - 1]
            for axis in range(3):
                point[place - 1, axis], point[place, axis] = point[place, axis], point[place - 1, axis]
            place -= 1


@jitted
def axes_at(modules: Modules, module: int, point: Vector) -> tuple[Vector, Vector]:
    """Return the directions u and v that a hit measures."""
    u, v = vector_of(modules.axes[module, 0]), vector_of(modules.axes[module, 1])
    if not modules.turning[module]:
        return u, v
    distance = radius(point)
    cos, sin = (point[0] / distance, point[1] / distance) if distance else (1.0, 0.0)
    u = u[0] * cos - u[1] * sin, u[0] * sin + u[1] * cos, u[2]
    return u, (v[0] * cos - v[1] * sin, v[0] * sin + v[1] * cos, v[2])
