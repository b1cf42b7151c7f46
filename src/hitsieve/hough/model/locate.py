"""Which row of the cell array a track's parameters fall in."""

import numpy as np

from hitsieve.data.columns import rows_of
from hitsieve.hough.model.array import HoughArray
from hitsieve.hough.model.contents import Family
from hitsieve.hough.model.parameters import row_parameter
from hitsieve.hough.model.track_model import sector_of


def _places(
    family: Family, cells: HoughArray, sector: np.ndarray, parameters: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return a number for the slice that holds each point, and where in it the point lies, from 0 to 1."""
    low, box = family.track_model.low[sector], (family.track_model.high - family.track_model.low)[sector]
    counts = np.round(box / (2 * cells.half_width[sector])).astype(np.int64)
    if cells.phi_bins > 1:
        counts[:, 0] = 1
    along = ((parameters - low) / box).clip(0, 1 - 1e-9) * counts
    number = np.zeros(len(sector), np.int64)
    for place, count in zip(along.T, counts.T, strict=True):
        number = number * count + place.astype(np.int64)
    return number * len(family.track_model.low) + sector, along % 1


def row_at(family: Family, cells: HoughArray, parameters: np.ndarray) -> np.ndarray:
    """Return the row nearest to each point [point, parameter], or -1 where the pass has no cells."""
    wanted, within = _places(family, cells, sector_of(family.track_model, parameters), parameters)
    slices = rows_of(wanted, _places(family, cells, cells.sector, cells.centre)[0])
    along = within[:, row_parameter(family.parameters, cells.phi_bins > 1)] * np.diff(cells.first_row)[slices]
    return np.where(slices < 0, -1, cells.first_row[slices] + along.astype(np.int64))
