"""A trained finder."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from hitsieve.data.hits import CLUSTER_COLUMNS
from hitsieve.hough.cells import Cells, cell_count
from hitsieve.hough.cuts import Cuts
from hitsieve.hough.fit import Fit
from hitsieve.hough.layers import Coordinates, Layers
from hitsieve.hough.sizes import NO_LIMITS, NO_SIZES, SizeFit
from hitsieve.hough.stage import Stage

DENSITY_BINS = 32


@dataclass(frozen=True)
class Family:
    """Tracks that share a fit: the prompt ones, or the displaced."""

    name: str
    parameters: tuple[str, ...]
    fixed: dict[str, float]  # the parameters that have no spread
    fit: Fit
    tracks: np.ndarray  # [sector]: the sample's tracks in it
    spread: np.ndarray  # [sector, parameter, bin]: how those are shared across it
    sizes: SizeFit = NO_SIZES

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        return {name: (float(e[0]), float(e[-1])) for name, e in zip(self.parameters, self.fit.edges, strict=True)}


@dataclass(frozen=True)
class Pass:
    """One cell array. It sees the hits that earlier passes left."""

    name: str
    family: int
    cells: Cells
    cuts: Cuts
    size_limits: np.ndarray = field(default_factory=NO_LIMITS.copy)  # no slices unless it has any


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    coordinates: Coordinates
    layers: Layers
    density: np.ndarray  # [layer, DENSITY_BINS] of the sample's hits, from which `tune` lays out new cells
    families: tuple[Family, ...]
    passes: tuple[Pass, ...]
    provenance: dict[str, Any]  # how it was made, and `warnings` about its sample

    @classmethod
    def load(cls, path: str | PathLike) -> "Model":
        from hitsieve.hough.storage import load

        return load(Path(path))

    def save(self, path: str | PathLike, *, overwrite: bool = False) -> None:
        """Write the model. Any file but another model is replaced only with `overwrite`."""
        from hitsieve.hough.storage import save

        save(self, Path(path), overwrite)

    @property
    def uses_clusters(self) -> bool:
        return self.coordinates.sized or not set(CLUSTER_COLUMNS).isdisjoint(self.coordinates.names)

    @property
    def symmetric(self) -> bool:
        return self.passes[0].cells.turns > 1

    @property
    def cell_count(self) -> int:
        return sum(cell_count(each.cells) for each in self.passes)

    @property
    def stages(self) -> list[Stage]:
        pairs = ((each, self.families[each.family]) for each in self.passes)
        return [Stage(self.layers, f.fit, each.cells, each.cuts, f.sizes, each.size_limits) for each, f in pairs]

    @cached_property
    def fingerprint(self) -> str:
        """A hash of all that decides the tracks."""
        digest = hashlib.sha256(repr([self.coordinates, *((f.parameters, f.fixed) for f in self.families)]).encode())
        parts: list[Any] = [self.layers, *((*f.fit, *f.sizes) for f in self.families)]
        for part in parts + [(p.family, *p.cells, *p.cuts, p.size_limits) for p in self.passes]:
            for value in part:
                digest.update(np.ascontiguousarray(value).data)
        return digest.hexdigest()

    def __repr__(self) -> str:
        return f"Model({len(self.layers.middle)} layers, {len(self.passes)} passes, {self.cell_count:,} cells)"

    def describe(self) -> str:
        """Return what training inferred, and where its sample was thin."""
        layers, frame = self.layers, "cylindrical" if self.layers.cylindrical else "Cartesian"
        lines = [
            f"frame: {frame}, {'symmetric' if self.symmetric else 'no symmetry'} in phi",
            f"layers: {layers.barrel.sum()} barrels and {np.sum(~layers.barrel)} planes",
            f"measured: {', '.join(self.coordinates.names)}".replace("x, y", "phi, z or r", layers.cylindrical)
            + ", and cluster sizes where an event has them" * self.coordinates.sized,
        ]
        for family in self.families:
            lines.append(
                f"{family.name} tracks: {family.tracks.sum():,} in {np.sum(family.fit.slot_count > 0)} sectors"
            )
            lines += [f"  {name}: {low:.4g} to {high:.4g}" for name, (low, high) in family.ranges.items()]
            lines += [f"  {name}: fixed at {value:.4g}" for name, value in family.fixed.items()]
        lines += [f"pass {n}, {each.name}: {cell_count(each.cells):,} cells" for n, each in enumerate(self.passes, 1)]
        return "\n".join([*lines, *(f"warning: {text}" for text in self.provenance["warnings"])])
