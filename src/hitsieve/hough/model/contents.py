"""All that a model holds."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from hitsieve.data.hits import CLUSTER_COLUMNS
from hitsieve.fitting.model import FitModel
from hitsieve.hough.model.array import HoughArray, cell_count
from hitsieve.hough.model.cluster_sizes import NO_LIMITS, NO_SIZES, ClusterSizeModel
from hitsieve.hough.model.constants import Cuts, PassConstants
from hitsieve.hough.model.dead_regions import NONE_DEAD, DeadRegions
from hitsieve.hough.model.layers import Coordinates, Layers, plain_frames
from hitsieve.hough.model.outline import UnderTest
from hitsieve.hough.model.placement import Placement
from hitsieve.hough.model.track_model import TrackModel

DENSITY_BINS = 32
FORMAT_VERSION = 2
NEW_CUTS = 3  # the last of the Cuts, which version 1 does not have


def flattened(fields: Any, prefix: str = "") -> dict[str, Any]:
    """Return the values in nested named tuples, by their dotted names."""
    if not hasattr(fields, "_fields"):
        return {prefix[:-1]: fields}
    parts = (flattened(value, f"{prefix}{name}.") for name, value in fields._asdict().items())
    return {name: value for part in parts for name, value in part.items()}


@dataclass(frozen=True)
class Family:
    """Tracks that share a track model: the prompt ones, or the displaced."""

    name: str
    parameters: tuple[str, ...]
    fixed: dict[str, float]  # the parameters that have no spread
    track_model: TrackModel
    tracks: np.ndarray  # [sector]: the sample's tracks in it
    spread: np.ndarray  # [sector, parameter, bin]: how those are shared across it
    cluster_sizes: ClusterSizeModel = NO_SIZES

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        return {
            name: (float(e[0]), float(e[-1])) for name, e in zip(self.parameters, self.track_model.edges, strict=True)
        }


@dataclass(frozen=True)
class Pass:
    """One cell array. It sees the hits that earlier passes left."""

    name: str
    family: int
    cells: HoughArray
    cuts: Cuts
    size_limits: np.ndarray = field(default_factory=NO_LIMITS.copy)  # no slices unless it has any


@dataclass(frozen=True)
class Layout:
    """Passes whose bins suit events of from `fewest` hits to under `most`."""

    fewest: int
    most: int
    passes: tuple[Pass, ...]


@dataclass(frozen=True, eq=False, repr=False)
class ModelContents:
    coordinates: Coordinates
    layers: Layers
    density: np.ndarray  # [layer, DENSITY_BINS] of the sample's hits, from which `tune` lays out new cells
    families: tuple[Family, ...]
    passes: tuple[Pass, ...]
    provenance: dict[str, Any]  # how it was made, and `warnings` about its sample
    fit: FitModel | None = None  # without it, tracks are fitted with their family's track model
    placement: Placement = field(default_factory=Placement)
    all_layers: Layers | None = None  # where they are so many that `layers` are only some of them
    under_test: UnderTest | None = None  # it is among `all_layers` alone
    layouts: tuple[Layout, ...] = ()  # that take the place of `passes` in events far from the usual size
    dead: DeadRegions = NONE_DEAD

    def with_layout(self, layout: Layout) -> Self:
        return replace(self, passes=layout.passes, layouts=())

    @property
    def stored_passes(self) -> list[Pass]:
        return [*self.passes, *(each for layout in self.layouts for each in layout.passes)]

    @property
    def uses_clusters(self) -> bool:
        return self.coordinates.sized or not set(CLUSTER_COLUMNS).isdisjoint(self.coordinates.names)

    @property
    def symmetric(self) -> bool:
        """In training, before there are passes, the provenance says so."""
        return self.passes[0].cells.phi_bins > 1 if self.passes else self.provenance["symmetric"]

    @property
    def cell_count(self) -> int:
        return sum(cell_count(each.cells) for each in self.passes)

    @property
    def constants(self) -> list[PassConstants]:
        return [self.constants_of(each) for each in self.passes]

    def constants_of(self, each: Pass) -> PassConstants:
        family = self.families[each.family]
        return PassConstants(
            self.layers, family.track_model, each.cells, each.cuts, family.cluster_sizes, each.size_limits, self.dead
        )

    @cached_property
    def fingerprint(self) -> str:
        """A hash of all that decides the tracks."""
        return self.checksum(FORMAT_VERSION)

    @property
    def additions(self) -> dict[str, Any]:
        """The named tuples that format version 2 added."""
        parts = {
            "fit": self.fit,
            "placement": self.placement,
            "all_layers": self.all_layers,
            "under_test": self.under_test,
            "dead": self.dead if len(self.dead.tiles) else None,
        }
        return {name: part for name, part in parts.items() if part is not None}

    def checksum(self, version: int) -> str:
        """Return the fingerprint as a file of this format version has it."""
        digest = hashlib.sha256(repr([self.coordinates, *((f.parameters, f.fixed) for f in self.families)]).encode())
        parts: list[Any] = [
            self.layers[: None if version > 1 else -len(plain_frames(0))],
            *((*f.track_model, *f.cluster_sizes) for f in self.families),
        ]
        parts += [flattened(part).values() for part in self.additions.values() if version > 1]
        parts += [(each.fewest, each.most, len(each.passes)) for each in self.layouts]
        kept = None if version > 1 else -NEW_CUTS
        for part in parts + [(p.family, *p.cells, *p.cuts[:kept], p.size_limits) for p in self.stored_passes]:
            for value in part:
                digest.update(np.ascontiguousarray(value).data)
        return digest.hexdigest()
