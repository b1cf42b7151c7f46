"""The magnetic field as a regular grid: one point if it is uniform, (r, z) if it is axial, or else (x, y, z)."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hitsieve.compiled.jit import jitted
from hitsieve.compiled.vectors import Vector, along, scaled
from hitsieve.simulation.description import Description, Field, Solenoid
from hitsieve.simulation.geometry import Geometry
from hitsieve.support.errors import InputError

_SOLENOID_NODES = (64, 401)  # in r and z
_NEAREST_TO_COIL = 0.96  # of its radius; the field of a thin coil is singular at its ends
_ALONG_Z = 0.02  # rad: a measured map is never exactly so
_LAYOUTS = {("x", "y", "z"): ("bx", "by", "bz"), ("r", "z"): ("br", "bz")}
_NEEDED = "a field map needs r, z, br, bz or x, y, z, bx, by, bz"
_NAMES = {name for layout in _LAYOUTS.items() for names in layout for name in names}


class FieldGrid(NamedTuple):
    """`values[i, j, k]` is the field in tesla. An axial grid has r on its first axis, one j, and (Br, 0, Bz)."""

    values: np.ndarray
    origin: Vector
    density: Vector  # nodes per mm
    axis: tuple[float, float] = (0.0, 0.0)  # x and y of an axial grid's r = 0


def field_grid(field: Field, geometry: Geometry) -> FieldGrid:
    if field.map:
        grid = _read_map(Path(field.map))
        _require_cover(grid, geometry)
        return grid
    if field.solenoid:
        return _solenoid_grid(field.solenoid, field.bz, geometry)
    return FieldGrid(np.array([[[[field.bx, field.by, field.bz]]]]), (0.0, 0.0, 0.0), (0.0, 0.0, 0.0))


def central_field(description: Description, grid: FieldGrid) -> float | None:
    """Return the field at the centre if it is along z. That of a map is at its node nearest to the origin."""
    if description.magnet or description.beam.axis != "z":
        return None
    field = description.field
    node = np.clip(np.rint(-np.multiply(grid.origin, grid.density)), 0, np.subtract(grid.values.shape[:3], 1))
    bx, by, bz = grid.values[tuple(node.astype(int))] if field.map else (field.bx, field.by, field.bz)
    return float(bz) if math.hypot(bx, by) <= _ALONG_Z * abs(bz) else None


def _solenoid_grid(coil: Solenoid, strength: float, geometry: Geometry) -> FieldGrid:
    if coil.radius <= geometry.r_max:
        raise InputError(f"field.solenoid.radius must enclose the layers: make it more than {geometry.r_max:g}")
    reach = min(geometry.r_max + math.hypot(*coil.centre[:2]), _NEAREST_TO_COIL * coil.radius)
    r = np.linspace(0, reach, _SOLENOID_NODES[0])
    z = np.linspace(min(geometry.z_min, 0) - 1, max(geometry.z_max, 0) + 1, _SOLENOID_NODES[1])
    components = [strength * part for part in solenoid_field(coil, r[:, None], z - coil.centre[2])]
    return _grid([r, z], components)._replace(axis=coil.centre[:2])


def solenoid_field(coil: Solenoid, r: np.ndarray, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return Br and Bz inside a thin coil whose central field is 1, at r and z from its centre.

    Biot and Savart's law, integrated exactly along the coil and by the midpoint rule around it.
    """
    radial, axial = np.zeros((2, *np.broadcast_shapes(r.shape, z.shape)))
    cosines = np.cos((np.arange(96) + 0.5) * math.pi / 96)
    for cos in cosines:
        across = r**2 + coil.radius**2 - 2 * r * coil.radius * cos
        for side in (1, -1):
            height = z + side * coil.length / 2
            distance = np.sqrt(across + height**2)
            radial -= side * coil.radius * cos / distance
            axial += side * coil.radius * (coil.radius - r * cos) * height / (across * distance)
    centre = len(cosines) * coil.length / math.hypot(coil.radius, coil.length / 2)
    return radial / centre, axial / centre


def _grid(axes: list[np.ndarray], components: list[np.ndarray]) -> FieldGrid:
    if len(axes) == 2:
        axes = [axes[0], np.array([0.0, 1.0]), axes[1]]
        components = [part[:, None] for part in (components[0], np.zeros_like(components[0]), components[1])]
    x, y, z = (float(axis[0]) for axis in axes)
    per_x, per_y, per_z = (float((len(axis) - 1) / (axis[-1] - axis[0])) for axis in axes)
    return FieldGrid(np.stack(components, axis=-1), (x, y, z), (per_x, per_y, per_z))


def _read_map(path: Path) -> FieldGrid:
    from hitsieve.support.table import numeric, reading
    from hitsieve.support.text import TextTable

    if not path.is_file():
        raise InputError(f"field.map names {path}, which is not a file: give its path from the TOML file's folder")
    table = TextTable(path, lambda name: name.strip("# ").lower() in _NAMES)
    theirs = {name.lower(): name for name in table.names}
    for coordinates, components in _LAYOUTS.items():
        if {*coordinates, *components} <= set(theirs):
            break
    else:
        raise InputError(f"{path} has the columns {', '.join(theirs)[:200]}: {_NEEDED}")
    with reading(path):
        cells = table.read([theirs[name] for name in (*coordinates, *components)])
        columns = {name.lower(): np.asarray(numeric(name, column)) for name, column in cells.items()}
    for name, column in columns.items():
        if not np.isfinite(column).all():
            raise InputError(f"{path}: column '{name}' has a cell that is empty or not a number: fix it")
    axes = [np.unique(columns[name]) for name in coordinates]
    for name, axis in zip(coordinates, axes, strict=True):
        if len(axis) < 2 or not np.allclose(np.diff(axis), np.diff(axis).mean(), rtol=0.01):
            raise InputError(f"{path}: '{name}' needs two or more evenly spaced values: resample the map")
    shape = tuple(len(axis) for axis in axes)
    nodes, order = np.unique(np.column_stack([columns[name] for name in coordinates]), axis=0, return_index=True)
    if not len(nodes) == len(columns["z"]) == math.prod(shape):
        raise InputError(f"{path} has {len(columns['z'])} rows for a grid of {shape}: give each node once")
    grid = _grid(axes, [columns[name][order].reshape(shape) for name in components])
    if abs(grid.values).max() > 50:
        raise InputError(f"{path} reaches a field of {abs(grid.values).max():g}: give it in tesla")
    return grid


def _require_cover(grid: FieldGrid, geometry: Geometry) -> None:
    """A map in other units, or of half the detector, would otherwise give wrong tracks in silence."""
    modules, surfaces = geometry.modules, geometry.surfaces
    ideal = surfaces[surfaces["first_ring"] == surfaces["end_ring"]]
    radii = np.where(ideal["cylinder"], ideal["position"], ideal["high"])
    ends = [np.where(ideal["cylinder"], ideal[end], ideal["position"]) for end in ("low", "high")]
    needed = {"z": [modules["z"], *ends]}
    if grid.values.shape[1] == 1:
        needed["r"] = [np.hypot(modules["x"], modules["y"]), radii, np.zeros(1)]
    else:
        needed |= {name: [modules[name], radii, -radii] for name in "xy"}
    for name, parts in needed.items():
        axis, places = {"r": 0, "x": 0, "y": 1, "z": 2}[name], np.concatenate(parts)
        low, step = grid.origin[axis], 1 / grid.density[axis]
        high = low + (grid.values.shape[axis] - 1) * step
        if places.min() < low - step or places.max() > high + step:
            raise InputError(
                f"field.map covers {name} from {low:g} to {high:g}, and the detector needs {places.min():g} to "
                f"{places.max():g}: give the map in mm, and extend it, with zeros where there is no field"
            )


@jitted
def _cell(grid: FieldGrid, axis: int, coordinate: float) -> tuple[int, float]:
    last = grid.values.shape[axis] - 1
    place = min(max((coordinate - grid.origin[axis]) * grid.density[axis], 0.0), last - 1e-9)
    return int(place), place - int(place)


@jitted
def _in_slice(values: np.ndarray, i: int, j: int, k: int, beyond_i: float, beyond_k: float) -> Vector:
    field = (0.0, 0.0, 0.0)
    for corner in range(4):
        a, b, c = np.uint64(i + (corner & 1)), np.uint64(j), np.uint64(k + (corner >> 1))
        weight = (beyond_i if corner & 1 else 1 - beyond_i) * (beyond_k if corner >> 1 else 1 - beyond_k)
        field = along(field, (values[a, b, c, 0], values[a, b, c, 1], values[a, b, c, 2]), weight)
    return field


@jitted
def field_at(grid: FieldGrid, point: Vector) -> Vector:
    """Interpolate linearly. Beyond the grid, the field is that at its edge."""
    values = grid.values
    if values.shape[0] == 1:
        return values[0, 0, 0, 0], values[0, 0, 0, 1], values[0, 0, 0, 2]
    k, beyond_k = _cell(grid, 2, point[2])
    if values.shape[1] == 1:
        x, y = point[0] - grid.axis[0], point[1] - grid.axis[1]
        r = math.sqrt(x * x + y * y) + 1e-12
        i, beyond_i = _cell(grid, 0, r)
        radial, _, axial = _in_slice(values, i, 0, k, beyond_i, beyond_k)
        return radial * (x / r), radial * (y / r), axial
    i, beyond_i = _cell(grid, 0, point[0])
    j, beyond_j = _cell(grid, 1, point[1])
    lower = scaled(_in_slice(values, i, j, k, beyond_i, beyond_k), 1 - beyond_j)
    return along(lower, _in_slice(values, i, j + 1, k, beyond_i, beyond_k), beyond_j)


@jitted
def magnets_at(magnets: np.ndarray, z: float, heading: float) -> tuple[Vector, float]:
    """Return the field of the MAGNET records, and the distance in z to their next edge for a track with this dz/ds."""
    field, nearest = (0.0, 0.0, 0.0), 1e9
    for index in range(len(magnets)):
        magnet = magnets[index]
        if magnet["low"] <= z + 1e-9 * heading <= magnet["high"]:
            field = along(field, (magnet["bx"], magnet["by"], magnet["bz"]), 1.0)
        for edge in (magnet["low"], magnet["high"]):
            if (edge - z) * heading > 0:
                nearest = min(nearest, abs(edge - z))
    return field, nearest
