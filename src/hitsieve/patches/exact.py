"""A cover with no trials and no loss.

The first layer's superpoints cut the field into columns, which are independent. A column is filled from the top. What
is left of it is always the lines that pass below a frontier superpoint on at least one layer. The next patch takes, on
each layer, the lowest superpoint whose top reaches all of those lines, and becomes the new frontier.

If that patch would not lower the frontier, the column is too wide for some short superpoint. Then one layer's frontier
is lowered alone, and the convex band that this gives up is cut into patches layer by layer. Either step lowers the
frontier, so the loop ends whatever the ties.
"""

from typing import NamedTuple

import numpy as np

from hitsieve.compiled.jit import jitted, kernel
from hitsieve.data.columns import Floats, Ids
from hitsieve.patches.lines import Lines, LinesByEvent, extent_at, lines_of, rises_through
from hitsieve.patches.polygons import ABOVE, BELOW, clip, clip_strip, most_corners, shadow, whole_field
from hitsieve.patches.superpoints import Strips, lowest_reaching


class _Wedge(NamedTuple):
    """One wedge's strips, and room to work in. Arrays of one dimension but `low` and `high` are by layer."""

    low: Floats
    high: Floats
    first: Ids
    last: Ids
    floor: Floats  # the lowest coordinate of the column
    ceiling: Floats  # the highest of what is left of it
    frontier: Ids
    patch: Ids
    polygons: Floats
    corners: Ids


@kernel(allocates=True)
def cover_exactly(each: LinesByEvent, strips: Strips, share: tuple[int, int], patches: Ids, counts: Ids) -> bool:
    """Write the patches of every wedge and their counts. Return False if `patches` has too few rows.

    `share` is (i, n): only the i-th of n runs of each wedge's columns is covered.
    """
    lines, layers, wedges = lines_of(each, 0), each.depth.shape[1], len(counts) // len(each.depth)
    heights, superpoints = np.empty((2, layers)), np.empty((5, layers), np.int64)
    polygons = np.empty((layers + 1, most_corners(lines), 2))
    first, last, frontier, patch, corners = (
        superpoints[0],
        superpoints[1],
        superpoints[2],
        superpoints[3],
        superpoints[4],
    )
    wedge = _Wedge(strips.low, strips.high, first, last, heights[0], heights[1], frontier, patch, polygons, corners)
    made = 0
    for index in range(len(counts)):
        if index % wedges == 0:
            lines = lines_of(each, index // wedges)
        for layer in range(layers):
            first[layer], last[layer] = strips.first[index, layer], strips.last[index, layer]
        before, made = made, _cover_wedge(lines, wedge, share, patches, made)
        if made == len(patches):
            return False
        counts[index] = made - before
    return True


@jitted
def _cover_wedge(lines: Lines, wedge: _Wedge, share: tuple[int, int], patches: Ids, made: int) -> int:
    low, high, first, last = wedge.low, wedge.high, wedge.first[0], wedge.last[0]
    leftmost, rightmost = extent_at(lines, 0.0)
    columns, right = 0, rightmost
    while right > leftmost:
        columns, right = columns + 1, low[lowest_reaching(high, first, last, right)]
    column, right = 0, rightmost
    while right > leftmost and made < len(patches):
        wedge.patch[0] = lowest_reaching(high, first, last, right)
        left = max(low[wedge.patch[0]], leftmost)
        if column * share[1] // columns == share[0]:
            made = _fill_column(lines, wedge, left, right, patches, made)
        column, right = column + 1, left
    return made


@jitted
def _fill_column(lines: Lines, wedge: _Wedge, left: float, right: float, patches: Ids, made: int) -> int:
    layers, column_start = len(lines.depth), made
    least, greatest = rises_through(lines, 0.0, left)[0], rises_through(lines, 0.0, right)[1]
    for layer in range(1, layers):
        wedge.floor[layer] = left + lines.depth[layer] * least + lines.rounding
        wedge.ceiling[layer] = right + lines.depth[layer] * greatest
        wedge.frontier[layer] = wedge.last[layer] + 1
    while made < len(patches):
        lowered, raised = False, False
        for layer in range(1, layers):
            reach = wedge.ceiling[layer] - lines.rounding
            chosen = lowest_reaching(wedge.high, wedge.first[layer], wedge.last[layer], reach)
            lowered |= chosen < wedge.frontier[layer]
            raised |= chosen > wedge.frontier[layer]
            wedge.patch[layer] = chosen
        if lowered and not raised:
            for layer in range(layers):
                patches[made, layer] = wedge.frontier[layer] = wedge.patch[layer]
            made += 1
        else:
            made = column_start + _fill_band(lines, wedge, left, right, patches[column_start:], made - column_start)
        if not _measure_rest(lines, wedge, left, right):
            break
    return made


@jitted
def _measure_rest(lines: Lines, wedge: _Wedge, left: float, right: float) -> bool:
    """Set the ceiling of what lies below the frontier, and say whether anything does."""
    layers, remains = len(lines.depth), False
    for layer in range(1, layers):
        wedge.ceiling[layer] = -np.inf
    for layer in range(1, layers):
        edge, depth = wedge.low[wedge.frontier[layer]], lines.depth[layer]
        if edge > wedge.floor[layer]:
            remains = True
            least, greatest = rises_through(lines, depth, edge)
            least, greatest = max(least, (edge - right) / depth), min(greatest, (edge - left) / depth)
            for other in range(1, layers):
                lever = lines.depth[other] - depth
                wedge.ceiling[other] = max(wedge.ceiling[other], edge + max(lever * least, lever * greatest))
    return remains


@kernel
def _fill_band(lines: Lines, wedge: _Wedge, left: float, right: float, patches: Ids, made: int) -> int:
    """Lower the frontier on the layer where it stands highest in mid-column, and cover what that gives up."""
    layers, band, spare = len(lines.depth), wedge.polygons[1], wedge.polygons[0]
    highest, lowered = -np.inf, 0
    for layer in range(1, layers):
        edge = wedge.low[wedge.frontier[layer]]
        rise = (edge - (left + right) / 2) / lines.depth[layer]
        if edge > wedge.floor[layer] and rise > highest:
            highest, lowered = rise, layer
    old_edge = wedge.low[wedge.frontier[lowered]]
    wedge.frontier[lowered] = lowest_reaching(wedge.high, wedge.first[lowered], wedge.frontier[lowered] - 1, old_edge)
    count = clip_strip(band, whole_field(lines, band), 0.0, left, right, spare)
    for layer in range(1, layers):
        top = old_edge if layer == lowered else np.inf
        count = clip_strip(band, count, lines.depth[layer], wedge.low[wedge.frontier[layer]], top, spare)
    wedge.corners[1] = count
    return _cut_up(lines, wedge, patches, made)


@jitted
def _cut_up(lines: Lines, wedge: _Wedge, patches: Ids, made: int) -> int:
    """Cover `polygons[1]` depth first: each layer slices its polygon from the top, and hands the slices on."""
    layers, layer, spare = len(lines.depth), 1, wedge.polygons[0]
    wedge.patch[1] = wedge.last[1] + 1
    while layer > 0 and made < len(patches):
        polygon, count, depth = wedge.polygons[layer], wedge.corners[layer], lines.depth[layer]
        bottom, top = shadow(polygon, count, depth)
        if top - bottom <= lines.rounding or wedge.patch[layer] == wedge.first[layer]:
            layer -= 1
            continue
        chosen = lowest_reaching(wedge.high, wedge.first[layer], wedge.patch[layer] - 1, top - lines.rounding)
        wedge.patch[layer] = chosen
        slice_corners = clip(polygon, count, depth, wedge.low[chosen], ABOVE, wedge.polygons[layer + 1])
        wedge.corners[layer] = clip(polygon, count, depth, wedge.low[chosen], BELOW, spare)
        for corner in range(wedge.corners[layer]):
            polygon[corner, 0], polygon[corner, 1] = spare[corner, 0], spare[corner, 1]
        if layer + 1 < layers:
            layer += 1
            wedge.corners[layer], wedge.patch[layer] = slice_corners, wedge.last[layer] + 1
        elif not _is_among(wedge.patch, patches[:made]):
            for other in range(layers):
                patches[made, other] = wedge.patch[other]
            made += 1
    return made


@jitted
def _is_among(patch: Ids, patches: Ids) -> bool:
    for row in range(len(patches)):
        same = True
        for layer in range(len(patch)):
            same &= patches[row, layer] == patch[layer]
        if same:
            return True
    return False
