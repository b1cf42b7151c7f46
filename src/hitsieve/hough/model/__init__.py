"""What training writes and finding reads.

layers       where the layers are, and what a hit measures on them
track_model  how the hits of a track depend on its `parameters`; `cluster_sizes` likewise
array        the Hough array: cells and their limits. `locate` finds a track's cell
contents     all of these, pass by pass; `constants` are one pass's, with its cuts
file         reading and writing, with `validation`
"""

from os import PathLike
from pathlib import Path

import numpy as np

from hitsieve.hough.model.array import cell_count
from hitsieve.hough.model.contents import ModelContents
from hitsieve.hough.model.file import load, save


class Model(ModelContents):
    """A trained finder."""

    @classmethod
    def load(cls, path: str | PathLike) -> "Model":
        return load(Path(path), cls)

    def save(self, path: str | PathLike, *, overwrite: bool = False) -> None:
        """Write the model. Any file but another model is replaced only with `overwrite`."""
        save(self, Path(path), overwrite)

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
                f"{family.name} tracks: {family.tracks.sum():,} in {np.sum(family.track_model.slot_count > 0)} sectors"
            )
            lines += [f"  {name}: {low:.4g} to {high:.4g}" for name, (low, high) in family.ranges.items()]
            lines += [f"  {name}: fixed at {value:.4g}" for name, value in family.fixed.items()]
        lines += [f"pass {n}, {each.name}: {cell_count(each.cells):,} cells" for n, each in enumerate(self.passes, 1)]
        return "\n".join([*lines, *(f"warning: {text}" for text in self.provenance["warnings"])])
