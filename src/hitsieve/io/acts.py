"""ACTS's CSV output, and what its other formats share with it.

Hits are its measurements; its `-hits.csv` holds the true crossings, and serves as truth.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from hitsieve.data import Event, Hits, Labels, Particles
from hitsieve.data.columns import Floats, Ids, rows_of
from hitsieve.data.hits import ERROR_COLUMNS
from hitsieve.data.units import LIGHT_SPEED
from hitsieve.io.columns import find_column, select
from hitsieve.io.formats import open_table
from hitsieve.io.naming import ACTS_SHARD, acts_companion
from hitsieve.io.rows import Rows
from hitsieve.support.errors import InputError
from hitsieve.support.table import Table, reading

_GLOBAL = ("global_x", "global_y", "global_z")
_LOCAL = ("local0", "local1")
_VARIANCES = ("var_local0", "var_local1", "var_time")
_BARCODE = tuple(f"particle_id_{part}" for part in ("pv", "sv", "part", "gen", "subpart"))
_BARCODE_BITS = (12, 12, 16, 8, 16)
KINEMATICS = ("q", "px", "py", "pz", "vx", "vy", "vz")


def is_measurements(table: Table) -> bool:
    return all(find_column(table, name) for name in ("measurement_id", "geometry_id", "local0"))


def is_acts_parquet(table: Table) -> bool:
    """ColliderML's hits have the same columns, in ns. Only ACTS names its files so, or forbids empty rows."""
    same_columns = {"x", "true_x", "detector", "surface_id"} <= table.lists
    return same_columns and ({"x", "event_id"} <= table.required or bool(ACTS_SHARD.search(table.origin)))


def read_acts(path: Path, table: Table, event_id: int, truth: bool) -> Event:
    rows = select(table, ("measurement_id", "geometry_id", *_LOCAL), (*_GLOBAL, "time", *_VARIANCES)).read()
    geometry_id = rows.ids("geometry_id")
    x, y, z = positions(path, geometry_id, rows, _GLOBAL, _LOCAL)
    timed = len(rows) and "time" in rows and "var_time" in rows
    hits = Hits(
        x,
        y,
        z,
        geometry_id >> 36 & 0xFFF,
        volume_id=geometry_id >> 56 & 0xFF,
        module_id=geometry_id >> 8 & 0xFFFFF,
        hit_id=rows.ids("measurement_id"),
        t=np.where(rows.numbers("var_time") > 0, rows.numbers("time"), np.nan) / LIGHT_SPEED if timed else None,
        event_id=event_id,
        extras=own_errors(rows, _VARIANCES),
    )
    has_truth = truth and acts_companion(path, "measurement-simhit-map")
    return Event(hits, *_truth(path)) if has_truth else Event(hits)


def own_errors(rows: Rows, variances: Sequence[str]) -> dict[str, Floats]:
    """Return the errors of u, v and t from these columns. What is not measured has a variance of 0 or NaN."""
    errors = {}
    for ours, theirs, unit in zip(ERROR_COLUMNS, variances, (1, 1, LIGHT_SPEED), strict=True):
        if theirs in rows and np.nan_to_num(variance := rows.numbers(theirs).astype(np.float64)).any():
            errors[ours] = np.copysign(np.sqrt(abs(variance)), variance) / unit  # `Hits` refuses a negative one
    return errors


def _beside(path: Path, kind: str) -> Table:
    if companion := acts_companion(path, kind):
        return open_table(companion)
    raise InputError(f"there is no {kind}.csv beside it: have ACTS write that file too")


def positions(path: Path, geometry_id: Ids, rows: Rows, world: Sequence[str], local: Sequence[str]) -> list[np.ndarray]:
    """Return x, y and z from the `world` columns, which are NaN without clusters and absent before version 43.3.

    A position is then the module's centre plus its rotation times the `local` coordinates.
    """
    given = [rows.numbers(name) for name in world if name in rows]
    if len(given) == len(world) and not np.isnan(given).any():
        return given
    table = _beside(path, "detectors")
    names = [name for axis in "xyz" for name in (f"c{axis}", f"rot_{axis}u", f"rot_{axis}v")]
    with reading(table.origin):
        modules = select(table, ("geometry_id", *names)).read()
        module = rows_of(geometry_id, modules.ids("geometry_id"))
        if (module < 0).any():
            raise InputError(f"there is no module {geometry_id[np.argmin(module)]}: use the file of this detector")
        placement = np.stack([modules.numbers(name)[module] for name in names])
    centre, along_u, along_v = placement[0::3], placement[1::3], placement[2::3]
    u, v = (rows.numbers(name) if name in rows else np.full(len(rows), np.nan) for name in local)
    u, v = (
        np.where(np.isnan(u) & ~np.isnan(v), 0, u),
        np.nan_to_num(v),
    )  # a strip measures one, and lies at 0 in the other
    return list(centre + along_u * u + along_v * v)


def _truth(path: Path) -> tuple[Labels, Particles | None]:
    tables = [_beside(path, kind) for kind in ("measurement-simhit-map", "hits", "particles_simulated")]
    id_names = ["particle_id"] if find_column(tables[1], "particle_id") else list(_BARCODE)
    links = select(tables[0], ("measurement_id", "hit_id")).read()
    crossings = select(tables[1], id_names).read()
    particles = select(tables[2], (*id_names, *KINEMATICS), ("vt", "pdg")).read()
    with reading(tables[0].origin):
        measurement, crossing = links.ids("measurement_id"), links.ids("hit_id")
        if len(strays := crossing[(crossing < 0) | (crossing >= len(crossings))]):
            raise InputError(f"it names row {strays[0]} of {tables[1].origin}, which has {len(crossings)}: mixed runs?")
    owners = [crossings.ids(name)[crossing] for name in id_names]
    with reading(tables[2].origin):
        return truth_from_barcodes(measurement, owners, particles, id_names)


def truth_from_barcodes(
    hit_id: Ids, owners: Sequence[Ids], particles: Rows | None, id_names: Sequence[str]
) -> tuple[Labels, Particles | None]:
    """`owners` has each part of the hits' barcodes, and `id_names` names those parts among the particles' columns."""
    if particles is not None:
        owners = [np.r_[owner, particles.ids(name)] for owner, name in zip(owners, id_names, strict=True)]
    particle_id = _particle_ids(owners)
    labels = Labels(*np.unique(np.stack([hit_id, particle_id[: len(hit_id)]]), axis=1))
    if particles is None:
        return labels, None
    columns = {name: particles.numbers(name) for name in (*KINEMATICS, "vt", "pdg") if name in particles}
    if "vt" in columns:
        columns["vt"] = columns["vt"] / LIGHT_SPEED
    return labels, Particles(particle_id[len(hit_id) :], columns)


def _particle_ids(parts: Sequence[Ids]) -> Ids:
    """Pack the parts as ACTS did before version 44, or number them from 1 if one is too large for that.

    0 can be a real particle in ACTS and is noise to us, so it becomes -1.
    """
    if len(parts) == 1:
        packed = parts[0]
    elif any((part >> bits).any() for part, bits in zip(parts, _BARCODE_BITS, strict=True)):
        packed = np.unique(np.stack(parts), axis=1, return_inverse=True)[1].ravel() + 1
    else:
        packed = np.zeros_like(parts[0])
        for part, bits in zip(parts, _BARCODE_BITS, strict=True):
            packed = packed << bits | part
    return np.where(packed == 0, -1, packed)
