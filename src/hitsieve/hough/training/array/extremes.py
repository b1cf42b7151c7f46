"""The paper's training (Ristori, section 3): a cell's limits are the least and greatest coordinates of its own tracks.

It needs hundreds of tracks a cell, and one scattered track widens a cell for good, so it suits small arrays. With
symmetry, the tracks at every phi are turned into one cell.
"""

import numpy as np

from hitsieve.data.angles import TWO_PI, wrapped
from hitsieve.hough.model.array import MAX_U_SPAN, HoughArray
from hitsieve.hough.model.contents import Family
from hitsieve.hough.model.layers import U
from hitsieve.hough.model.locate import row_at
from hitsieve.hough.training.array.limits import spanning_in_v
from hitsieve.hough.training.sample.table import Sample

TRACKS_PER_CELL = 200


def with_extremes(cells: HoughArray, family: Family, sample: Sample) -> HoughArray:
    """Replace the limits of an array that has one row to a slice. A voter that no track hit keeps its own."""
    parameters = np.stack([sample.values[name] for name in family.parameters], 1)
    cell = row_at(family, cells, parameters)
    edges = family.track_model.edges
    inside = (cell >= 0) & ((edges[:, 0] <= parameters) & (parameters <= edges[:, -1])).all(1)
    least, most = np.full(cells.low.shape, np.inf), np.full(cells.low.shape, -np.inf)
    for table in (sample.first, sample.second):
        hits = np.take_along_axis(table, cells.layer[cell], 1)
        track, voter = np.nonzero(inside[:, None] & (hits >= 0))
        layer, points = cells.layer[cell[track], voter], sample.points[hits[track, voter], :3].astype(np.float64)
        if cells.phi_bins > 1:
            points[:, U] = wrapped(points[:, U] - parameters[track, 0]) - TWO_PI / 2
        elif sample.layers.cylindrical:
            points[:, U] = cells.centre[cell[track], 0] + wrapped(points[:, U] - cells.centre[cell[track], 0])
        codes = np.floor((points - cells.origin[layer]) * cells.scale[layer])
        np.minimum.at(least, (cell[track], voter), codes)
        np.maximum.at(most, (cell[track], voter), codes)
    seen, bins = least <= most, cells.bins[cells.layer]
    least, most = np.where(seen, least, cells.low), np.where(seen, most, cells.high)
    low, high, shift = least.clip(0, bins - 1), most.clip(0, bins - 1), cells.shift
    if cells.phi_bins > 1:  # a track lies anywhere in its bin of phi, which adds one to the width
        low[..., U], high[..., U] = 0, np.minimum(most[..., U] - least[..., U] + seen[..., U], MAX_U_SPAN - 1)
        shift = np.where(seen[..., U], least[..., U] % cells.phi_bins, shift)
        spanning_in_v(low, high)
    elif sample.layers.cylindrical:
        low[..., U], high[..., U] = least[..., U] % bins[..., U], most[..., U] % bins[..., U]
    return cells._replace(low=low.astype(np.int16), high=high.astype(np.int16), shift=shift.astype(np.int16))
