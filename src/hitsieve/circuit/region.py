"""Choosing the cells to build, by their numbers or by ranges of track parameters."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from hitsieve.data.angles import TWO_PI
from hitsieve.hough.model import Model
from hitsieve.hough.model.array import HoughArray, cell_count, slice_of
from hitsieve.hough.model.contents import Pass
from hitsieve.hough.model.parameters import row_parameter
from hitsieve.support.errors import InputError

MAX_CELLS = 16_384
_SUGGESTED = 1_024  # cells in the region that a refusal proposes
_SHRINK = 0.8  # of each range, at a step of the search for it

Ranges = Mapping[str, tuple[float, float]]


@dataclass(frozen=True)
class Boxes:
    """Where a pass's cells lie among the track parameters."""

    names: tuple[str, ...]
    centre: np.ndarray  # [row, parameter]
    half_width: np.ndarray
    phi_bins: int  # above 1, phi comes from a cell's phi bin and not from its row
    cylindrical: bool

    @classmethod
    def of(cls, model: Model, chosen: Pass) -> "Boxes":
        cells, names = chosen.cells, model.families[chosen.family].parameters
        rows = np.arange(len(cells.shift))
        slices = slice_of(cells, rows)
        centre, half_width = cells.centre[slices].astype(float), cells.half_width[cells.sector[slices]].astype(float)
        axis, count = row_parameter(names, cells.phi_bins > 1), np.diff(cells.first_row)[slices]
        half_width[:, axis] /= count
        centre[:, axis] += half_width[:, axis] * (2 * (rows - cells.first_row[slices]) + 1 - count)
        return cls(names, centre, half_width, cells.phi_bins, model.layers.cylindrical)

    def _phi(self, phi_bins: np.ndarray) -> np.ndarray:
        return (phi_bins + 0.5) * TWO_PI / self.phi_bins - np.pi

    def centres(self, numbers: np.ndarray) -> np.ndarray:
        """Return [cell, parameter]: the track through the middle of each of these cells."""
        rows, phi_bins = np.divmod(numbers, self.phi_bins)
        centres = self.centre[rows]
        if self.phi_bins > 1:
            centres[:, self.names.index("phi")] = self._phi(phi_bins)
        return centres

    def overlapping(self, ranges: Ranges) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows and the phi bins whose cells overlap all of the ranges."""
        rows, phi_bins = np.arange(len(self.centre)), np.arange(self.phi_bins)
        for name, (low, high) in ranges.items():
            if name == "phi" and self.phi_bins > 1:
                phi_bins = phi_bins[_overlap_on_circle(self._phi(phi_bins), np.pi / self.phi_bins, low, high)]
                continue
            centre, half = (values[rows, self.names.index(name)] for values in (self.centre, self.half_width))
            if name == "phi" and self.cylindrical:
                rows = rows[_overlap_on_circle(centre, half, low, high)]
            else:
                rows = rows[(centre + half >= low) & (centre - half <= high)]
        return rows, phi_bins


def _overlap_on_circle(centre: np.ndarray, half: np.ndarray | float, low: float, high: float) -> np.ndarray:
    low, high = np.nan_to_num([low, high], posinf=np.pi, neginf=-np.pi)
    arc = high - low if low <= high else (high - low) % TWO_PI
    return (centre + half - low) % TWO_PI <= arc + 2 * half


def choose_pass(model: Model, number: int) -> Pass:
    if number not in range(1, len(model.passes) + 1):
        known = ", ".join(f"{n} ({each.name})" for n, each in enumerate(model.passes, 1))
        raise InputError(f"the model has no pass {number}: choose among {known}")
    return model.passes[number - 1]


def select(boxes: Boxes, cells: HoughArray, numbers: tuple[int, int] | None, ranges: Ranges) -> np.ndarray:
    """Return the region's cell numbers, in order. `numbers` are the first and one past the last."""
    if numbers is not None and ranges:
        raise InputError("a region is chosen by cell numbers or by ranges: leave out --cells or --range")
    if numbers is not None:
        return _by_number(cells, *numbers)
    ranges = _checked(boxes, ranges)
    rows, phi_bins = boxes.overlapping(ranges)
    count = len(rows) * len(phi_bins)
    if not count:
        raise InputError(f"no cell lies in {_as_options(ranges)}: the cells cover {_coverage(boxes)}")
    if count > MAX_CELLS:
        middle = int(rows[len(rows) // 2] * boxes.phi_bins + phi_bins[len(phi_bins) // 2])
        by_range = _smaller(boxes, ranges, rows, middle)
        raise _too_large(count, f"{by_range}--cells {_around(cells, middle)}")
    return (rows[:, None] * boxes.phi_bins + phi_bins).ravel()


def _by_number(cells: HoughArray, first: int, stop: int) -> np.ndarray:
    total = cell_count(cells)
    if not 0 <= first < stop <= total:
        raise InputError(f"--cells {first}:{stop}: give FIRST:STOP with FIRST below STOP, within 0:{total}")
    if stop - first > MAX_CELLS:
        raise _too_large(stop - first, f"--cells {first}:{first + _SUGGESTED}")
    return np.arange(first, stop)


def _checked(boxes: Boxes, ranges: Ranges) -> Ranges:
    spelling, checked = {name.lower(): name for name in boxes.names}, {}
    for given, (low, high) in ranges.items():
        name = given if given in boxes.names else spelling.get(given.lower())
        if name is None:
            raise InputError(f"the cells have no parameter '{given}': they cover {_coverage(boxes)}")
        if not (low <= high or (name == "phi" and boxes.cylindrical and low > high)):
            raise InputError(f"the range of {name} is {low} to {high}: give two numbers, the lower first")
        checked[name] = low, high
    return checked


def _coverage(boxes: Boxes) -> str:
    lows, highs = (boxes.centre - boxes.half_width).min(0), (boxes.centre + boxes.half_width).max(0)
    return ", ".join(
        "all phi" if name == "phi" and boxes.phi_bins > 1 else f"{name} {low:.4g} to {high:.4g}"
        for name, low, high in zip(boxes.names, lows, highs, strict=True)
    )


def _too_large(count: int, smaller: str) -> InputError:
    return InputError(
        f"{count:,} cells are too many to generate: the limit is {MAX_CELLS:,}. Choose a smaller region, such as\n"
        f"  {smaller}"
    )


def _around(cells: HoughArray, number: int) -> str:
    first = min(number, cell_count(cells) - _SUGGESTED)
    return f"{first}:{first + _SUGGESTED}"


def _as_options(ranges: Ranges) -> str:
    return " ".join(f"--range {shlex.quote(f'{name}={low:g}:{high:g}')}" for name, (low, high) in ranges.items())


def _smaller(boxes: Boxes, ranges: Ranges, rows: np.ndarray, number: int) -> str:
    """Return options that narrow the ranges about this cell, as a line of the refusal; nothing if none would do."""
    centre, reach = boxes.centres(np.array([number]))[0], np.ptp(boxes.centre[rows], axis=0) / 2
    binned = reach > boxes.half_width[rows].min(0) / 2
    if boxes.phi_bins > 1:
        axis = boxes.names.index("phi")
        binned[axis], reach[axis] = True, np.pi
    for step in range(1, 60):
        trial = dict(ranges)
        for axis in np.flatnonzero(binned).tolist():
            name, half = boxes.names[axis], reach[axis] * _SHRINK**step
            low, high = (round(centre[axis] + side * half, 1 - int(np.floor(np.log10(half)))) for side in (-1, 1))
            least, most = ranges.get(name, (low, high))
            if least <= centre[axis] <= most:
                low, high = max(low, least), min(high, most)
            trial[name] = float(f"{low:g}"), float(f"{high:g}")
        count = int(np.prod([len(part) for part in boxes.overlapping(trial)]))
        if 0 < count <= _SUGGESTED:
            return f"{_as_options(trial)}\nwhich has {count:,} cells, or by their numbers\n  "
    return ""
