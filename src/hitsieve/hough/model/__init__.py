"""What training writes and finding reads.

layers       where the layers are, and what a hit measures on them
track_model  how the hits of a track depend on its `parameters`; `cluster_sizes` likewise
array        the Hough array: cells and their limits. `locate` finds a track's cell
placement    what is done to hits first: the beam's axis, parts of layers, and alignment
contents     all of these, pass by pass; `constants` are one pass's, with its cuts
file         reading and writing, with `validation`; `description` puts it in words
"""

from os import PathLike
from pathlib import Path

from hitsieve.hough.model.contents import ModelContents
from hitsieve.hough.model.description import description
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
        """Return what training inferred, how the model did in its own check, and where its sample was thin."""
        return description(self)
