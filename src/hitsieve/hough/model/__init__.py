"""What training writes and finding reads.

layers       where the layers are, and what a hit measures on them
track_model  how the hits of a track depend on its `parameters`; `cluster_sizes` likewise
array        the Hough array: cells and their limits. `locate` finds a track's cell
placement    what is done to hits first: the beam's axis, parts of layers, and alignment
outline      the extent of a plane under test
contents     all of these, pass by pass; `constants` are one pass's, with its cuts
file         reading and writing, with `validation`; `description` puts it in words
constants_table  the alignment, with a row for each module
"""

from os import PathLike
from pathlib import Path

import pyarrow as pa

from hitsieve.hough.model.constants_table import constants_table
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

    def alignment(self) -> pa.Table:
        """Return the calibration's constants: a row for each module, and one with module_id -1 for each whole layer.

        A recorded hit is turned about `centre` by the vector `rotation`, then `shift` and `clock` are added to it.
        `state` is "in use", "dead" or "noisy".
        """
        return constants_table(self)
