"""What a user can override in training. None means: infer it from the sample."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Integral

from hitsieve.hough.model.parameters import require_column_names
from hitsieve.support.errors import InputError

_MOST_IMPACT = 5.0  # mm
_HUGE = 1e12


@dataclass(frozen=True)
class TrainOptions:
    frame: str | None = None  # "cylindrical" or "cartesian"
    symmetric: bool | None = None  # in phi
    time: bool | None = None
    layers: tuple[tuple[int, int], ...] | None = None  # the (volume_id, layer_id) to use
    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)  # by parameter
    parameters: tuple[str, ...] | None = None  # columns of the particles, in place of the frame's own
    coordinates: tuple[str, ...] | None = None  # columns of the hits, likewise
    displaced: bool | None = None  # whether to add passes for tracks born away from the beam line
    clusters: bool | None = None  # whether to learn cluster sizes; by default, only along with those passes
    impact: float = 1.0  # mm: the d0 up to which tracks are found without those passes. At 0, no radiating ones are
    method: str = "smooth"  # or "extremes": the paper's minimum and maximum in each cell
    hits: int | None = None  # in a typical event; the bins are chosen to make such an event quickest
    cells: int | None = None  # the most that a pass may have
    width: float = 1.0  # of the windows, relative to the default
    misses: int | None = None  # voters of a cell that may lack a hit
    thorough: float = 1.0  # what a track is worth in time when passes are chosen, relative to the default
    under_test: int | tuple[int, int] | None = None  # a layer_id, or (volume_id, layer_id): neither searched nor fitted
    straight: bool = False  # whether tracks that are given as hit lists are known not to bend

    @property
    def key_under_test(self) -> tuple[int, int] | None:
        match self.under_test:
            case None:
                return None
            case Integral() as layer:
                return 0, int(layer)
            case (Integral() as volume, Integral() as layer):
                return int(volume), int(layer)
        raise InputError(f"under_test is {self.under_test!r}: give a layer_id, or the pair (volume_id, layer_id)")

    def __post_init__(self) -> None:
        object.__setattr__(self, "under_test", self.key_under_test)
        _choose("frame", self.frame, None, "cylindrical", "cartesian")
        _choose("method", self.method, "smooth", "extremes")
        _choose("misses", self.misses, None, 0, 1, 2, 3)
        for name, value in {
            "hits": self.hits,
            "cells": self.cells,
            "width": self.width,
            "thorough": self.thorough,
        }.items():
            if (value is not None or name in ("width", "thorough")) and not 0 < (value or 0) < _HUGE:
                raise InputError(f"{name} is {value}: it must be positive, and under {_HUGE:g}")
        if not 0 <= self.impact <= _MOST_IMPACT:
            raise InputError(
                f"impact is {self.impact}: give 0 to {_MOST_IMPACT:g} mm, and beyond that a displaced sample"
            )
        for name, (low, high) in self.ranges.items():
            if not low < high:
                raise InputError(f"the range of {name} is {low} to {high}: give the lower end first")
        if self.coordinates is not None and not 1 <= len(self.coordinates) <= 3:
            raise InputError(f"{len(self.coordinates)} coordinates are named: a hit has one, two or three")
        if self.parameters is not None and not 1 <= len(self.parameters) <= 6:
            raise InputError(f"{len(self.parameters)} parameters are named: a track has at most six")
        require_column_names(self.parameters or ())
        if (self.parameters or self.coordinates) and self.frame == "cylindrical":
            raise InputError("named parameters or coordinates are Cartesian: leave out frame='cylindrical'")


def _choose(name: str, value: object, *choices: object) -> None:
    if value not in choices:
        raise InputError(f"{name} is {value!r}: choose {' or '.join(str(c) for c in choices if c is not None)}")
