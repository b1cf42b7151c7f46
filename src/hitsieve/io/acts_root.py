"""ACTS's measurements.root: a row per measurement, with the barcodes of its particles as lists."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from hitsieve.data import Event, Hits, Labels
from hitsieve.data.event import PARTICLE_ZERO
from hitsieve.data.units import LIGHT_SPEED
from hitsieve.io.acts import KINEMATICS, own_errors, positions, truth_from_barcodes
from hitsieve.io.columns import select
from hitsieve.io.formats import open_table
from hitsieve.io.grouping import Grouping, Lookup
from hitsieve.io.naming import acts_companion
from hitsieve.io.rows import Rows
from hitsieve.io.source import Loader, Source
from hitsieve.support.table import Table

_GLOBAL, _LOCAL = ("rec_gx", "rec_gy", "rec_gz"), ("rec_loc0", "rec_loc1")
_VARIANCES = ("var_loc0", "var_loc1", "var_time")
_SHIFTS = {"volume_id": 56, "layer_id": 36, "surface_id": 8, "extra_id": 0}  # of a geometry id's parts
_PARTS = ("vertex_primary", "vertex_secondary", "particle", "generation", "sub_particle")
# The barcode's branches here, and their names among the particles: five since version 44, and one before.
_BARCODES = {f"particles_{part}": part for part in _PARTS}, {"particles": "particle_id"}


def measurements_source(path: Path, tree: Table, truth: bool) -> Source:
    barcode = next((names for names in _BARCODES if truth and names.keys() <= tree.lists), {})
    required = ("event_id", "volume_id", "layer_id", "surface_id", *barcode)
    selection = select(tree, required, (*_GLOBAL, *_LOCAL, *_VARIANCES, "extra_id", "rec_time"))
    events = Grouping(replace(selection, of_hit=frozenset(barcode)), 0)
    return Source(tree.origin, events.event_ids, partial(_stream, path, events, barcode))


def _stream(path: Path, events: Grouping, barcode: dict[str, str]) -> Iterator[Loader]:
    lookup = None
    if barcode and (file := acts_companion(path, "particles_simulation") or acts_companion(path, "particles")):
        columns = ("event_id", *barcode.values(), *KINEMATICS)
        lookup = Lookup(Grouping(select(open_table(file, having="px"), columns, ("vt", "pdg")), 0))
    for event_id, rows in zip(events.event_ids, events, strict=True):
        yield partial(_event, path, event_id, rows, barcode, lookup.pop(event_id) if lookup else None)


def _event(path: Path, event_id: int, rows: Rows, barcode: dict[str, str], particles: Rows | None) -> Event:
    """A hit's id is its place in the event, which is the measurement's index."""
    geometry_id = np.sum([rows.ids(name) << shift for name, shift in _SHIFTS.items() if name in rows], axis=0)
    x, y, z = positions(path, geometry_id, rows, _GLOBAL, _LOCAL)
    hits = Hits(
        x,
        y,
        z,
        rows.ids("layer_id"),
        volume_id=rows.ids("volume_id"),
        module_id=rows.ids("surface_id"),
        t=rows.numbers("rec_time") / LIGHT_SPEED if "rec_time" in rows else None,
        event_id=event_id,
        extras=own_errors(rows, _VARIANCES),
    )
    if not barcode:
        return Event(hits)
    counts = rows.arrays[next(iter(barcode))].value_lengths().to_numpy()
    flat, noise = Rows({name: rows.arrays[name].flatten() for name in barcode}), np.flatnonzero(counts == 0)
    owners = [flat.ids(name) for name in barcode]
    labels, known = truth_from_barcodes(np.repeat(hits.hit_id, counts), owners, particles, list(barcode.values()))
    owner = (
        np.where(labels.particle_id == -1, PARTICLE_ZERO, labels.particle_id) if known is None else labels.particle_id
    )
    return Event(hits, Labels(np.r_[labels.hit_id, noise], np.r_[owner, np.zeros_like(noise)]), known)
