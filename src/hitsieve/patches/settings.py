"""What a user chooses for a cover of a barrel, or for the trigger."""

import math
from dataclasses import dataclass, replace
from numbers import Integral, Real

import numpy as np

from hitsieve.data import Hits
from hitsieve.data.units import GEV_PER_TESLA_MM
from hitsieve.support.errors import InputError

PAPER_FIELD = 2.0  # tesla
WEAKEST_FIELD = 1e-3  # tesla: in less, no pT can be measured
_RANGES = {
    "field": (-50, 50, "tesla"),
    "min_pt": (1e-3, 1e5, "GeV"),
    "wedges": (1, 65_536, "whole wedges"),
    "size": (2, 1_000_000, "whole hits"),
    "max_z0": (1e-3, 1e4, "mm"),
    "margin": (0, 100, "standard deviations"),
    "resolution": (1e-4, 10, "mm"),
    "material": (0, 1, "radiation lengths"),
}


@dataclass(frozen=True)
class Settings:
    """The defaults are the paper's, but for the margin and the missing layer, which it lacks."""

    field: float | None = None  # tesla along z, with its sign; by default, that which the hits record
    min_pt: float = 10.0  # GeV
    wedges: int = 128
    size: int = 16  # hits in a superpoint
    max_z0: float = 150.0  # mm: half the length of the luminous region
    margin: float = 4.0  # standard deviations of a track at the threshold and the steepest slope; 0 for none at all
    resolution: float = 0.015  # mm along r phi and z: that of 50 um pixels
    material: float = 0.04  # radiation lengths of a layer
    beam: tuple[float, float] | None = None  # its x and y in mm; by default, where the event's tracks come from
    every_layer: bool = False  # otherwise a track may lack one
    beam_width: float = 0.01  # mm across the beam, as at the LHC

    def __post_init__(self) -> None:
        for name, (low, high, unit) in _RANGES.items():
            value, whole = getattr(self, name), unit.startswith("whole")
            if name == "field" and value is None:
                continue
            if not isinstance(value, Integral if whole else Real) or not low <= float(value) <= high:
                raise InputError(f"{name} is {value}: give {low:,g} to {high:,.0f} {unit}")
            object.__setattr__(self, name, (int if whole else float)(getattr(self, name)))
        if self.beam is not None:
            if np.shape(self.beam) != (2,) or not all(isinstance(at, Real) and math.isfinite(at) for at in self.beam):
                raise InputError(f"beam is {self.beam}: give its x and y in mm")
            object.__setattr__(self, "beam", tuple(map(float, self.beam)))

    def for_event(self, hits: Hits) -> "Settings":
        if self.field is None and hits.field is None and len(hits):
            raise InputError("the hits record no magnetic field: give it in tesla along z, as in --field 2")
        return replace(self, field=hits.field) if self.field is None else self

    @property
    def bend_per_q_over_pt(self) -> float:
        """A track from the beam is at phi0 + asin(bend * r). Its bend, in 1/mm, is this times its q/pT."""
        assert self.field is not None, "`for_event` sets it"
        return -GEV_PER_TESLA_MM * self.field / 2

    @property
    def max_bend(self) -> float:
        return math.fabs(self.bend_per_q_over_pt) / self.min_pt
