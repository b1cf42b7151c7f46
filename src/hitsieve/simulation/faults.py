"""The [faults] table, and the detector as it was built: misaligned, with dead and noisy parts and wrong clocks.

Faults are drawn once, from the file's seed. Each table has its own stream, so adding one leaves the earlier ones alone.
"""

from typing import NamedTuple

import numpy as np

from hitsieve.data.hits import MAX_HITS
from hitsieve.simulation.description import Fault, Faults, ModuleFault
from hitsieve.simulation.geometry import Geometry, arranged
from hitsieve.simulation.pieces import moved, rotations
from hitsieve.support.errors import InputError


class AsBuilt(NamedTuple):
    """The columns have a row for each piece."""

    geometry: Geometry
    dead: np.ndarray
    clock: np.ndarray  # ns, added to the times of tracks' hits
    noise: np.ndarray  # mean number of further hits in an event

    def is_alive(self, hits: np.ndarray) -> np.ndarray:
        return ~self.dead[self.geometry.pieces_of(hits)]

    def seen(self, hits: np.ndarray) -> np.ndarray:
        hits = hits[self.is_alive(hits)]
        hits["t"] += self.clock[self.geometry.pieces_of(hits)]
        return hits


def as_built(faults: Faults, geometry: Geometry) -> AsBuilt | None:
    """Modules move on their layers first, and then with them."""
    if not faults:
        return None
    shapes, nominal = geometry.pieces.shapes, geometry.pieces.nominal
    poses, surfaces, owner = nominal.copy(), geometry.surfaces.copy(), shapes["surface"]
    dead, clock, noise = np.zeros(len(shapes), bool), np.zeros(len(shapes)), np.zeros(len(shapes))
    sizes = np.bincount(owner)
    centres = np.add.reduceat(nominal[:, 0], surfaces["first_piece"]) / sizes[:, None]
    for stream, (name, tables) in enumerate((("modules", faults.modules), ("layers", faults.layers))):
        for index, fault in enumerate(tables):
            rng, whole = np.random.default_rng([faults.seed, stream, index]), name == "layers"
            rows = _chosen(fault, geometry, f"faults.{name}" + f"[{index + 1}]" * (len(tables) > 1))
            units, unit = np.unique(owner[rows] if whole else rows, return_inverse=True)
            struck = (rng.random(len(units)) < fault.share)[unit]
            rows, unit = rows[struck], unit[struck]
            shift = rng.normal(fault.shift, fault.sigma_shift, (len(units), 3))[unit]
            turn = rng.normal(fault.turn, fault.sigma_turn, (len(units), 3))[unit]
            if not whole:
                shift, turn = (np.einsum("ni,nij->nj", vector, poses[rows, 1:]) for vector in (shift, turn))
            poses[rows] = moved(poses[rows], centres[owner[rows]] if whole else poses[rows, 0], rotations(turn), shift)
            surfaces["free"][owner[rows]] |= shift.any() or turn.any()
            clock[rows] += rng.normal(fault.clock, fault.sigma_clock, len(units))[unit]
            noise[rows] += fault.noise / (sizes[owner[rows]] if whole else 1)
            dead[rows] |= fault.dead
    if noise.sum() > MAX_HITS:
        raise InputError(f"faults add {noise.sum():,.0f} noise hits to an event, over {MAX_HITS:,}: lower their noise")
    return AsBuilt(arranged(surfaces, geometry.rings, geometry.modules, shapes, nominal, poses), dead, clock, noise)


def _chosen(fault: Fault, geometry: Geometry, place: str) -> np.ndarray:
    """Return the pieces that a table names."""
    shapes, surfaces = geometry.pieces.shapes, geometry.surfaces
    ids = {name: surfaces[name][shapes["surface"]] for name in ("volume_id", "layer_id")}
    if isinstance(fault, ModuleFault):
        ids["module_id"] = surfaces["first_module_id"][shapes["surface"]] + shapes["module"]
    rows = np.flatnonzero(surfaces["sensitive"][shapes["surface"]])
    for name, column in ids.items():
        if (wanted := getattr(fault, name)) is None:
            continue
        if len(absent := np.setdiff1d(wanted, column[rows])):
            known = np.unique(column[rows]).tolist()
            choices = ", ".join(map(str, known)) if len(known) <= 20 else f"those from {known[0]} to {known[-1]}"
            raise InputError(f"{place}.{name} is {absent[0]}, which does not exist there: choose among {choices}")
        rows = rows[np.isin(column[rows], wanted)]
    if (fault.clock or fault.sigma_clock) and not surfaces["timed"][shapes["surface"][rows]].any():
        raise InputError(f"{place} sets a clock, and its layers have none: give them a time_resolution")
    return rows
