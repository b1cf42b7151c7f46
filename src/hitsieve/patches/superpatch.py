"""The published cover: seed, complementary and tertiary patches, joined into rectangles.

From A. V. Kotwal and colleagues, "Block segmentation in feature space for realtime object detection in high granularity
images". A line is named here as there, by its coordinates on the first and the last layer; the second is its height.
As in the authors' program, a layer is cut to the field and gets a fake feature at each end, which counts towards N.
Every patch built is a trial, the kept ones too. The paper leaves the order of trials open: here each moves one feature.
Where no tertiary patch closes the gap, the complementary one is raised and the search repeated. That too can fail, so
this cover can lose a little.
"""

from typing import NamedTuple

import numpy as np

from hitsieve.compiled.jit import jitted, kernel
from hitsieve.data.columns import Floats, Ids
from hitsieve.patches.lines import Lines, extent_at, rises_through
from hitsieve.patches.polygons import area, clip_strip, most_corners, whole_field
from hitsieve.patches.superpoints import Features, Strips, highest_reaching, lowest_reaching


class _Column(NamedTuple):
    """One wedge's strips, and the edges of the column that is being filled."""

    low: Floats
    high: Floats
    first: Ids
    last: Ids
    depth: Floats
    left: float
    right: float


@kernel(allocates=True)
def with_fake_ends(lines: Lines, features: Features, margin: Floats) -> tuple[Features, Ids]:
    """Return the features within the field between two fake ones, and the place of the lower fake among the real."""
    coordinate = np.empty(len(features.coordinate) + 2 * features.begin.size)
    begin, end, place = np.empty_like(features.begin), np.empty_like(features.begin), np.empty_like(features.begin)
    row = 0
    for wedge, layer in np.ndindex(begin.shape):
        bottom, top = extent_at(lines, float(lines.depth[layer]))
        beyond = float(margin[layer]) + lines.rounding
        bottom, top = bottom - beyond, top + beyond
        begin[wedge, layer], place[wedge, layer], coordinate[row] = row, -1, bottom
        for z in features.coordinate[features.begin[wedge, layer] : features.end[wedge, layer]]:
            if z <= bottom:
                place[wedge, layer] += 1
            elif z < top:
                row += 1
                coordinate[row] = z
        coordinate[row + 1] = top
        row += 2
        end[wedge, layer] = row
    return Features(coordinate, features.ids, begin, end), place


@kernel(allocates=True)
def cover_by_superpatches(lines: Lines, strips: Strips, trials: Ids, patches: Ids, counts: Ids) -> bool:
    """Write the patches of every wedge, their counts and their trials. Return False if `patches` has too few rows."""
    polygons, spare_patch = np.empty((2, most_corners(lines), 2)), np.empty(len(lines.depth), np.int64)
    leftmost, rightmost = extent_at(lines, 0.0)
    made = 0
    for wedge in range(len(counts)):
        first, last = strips.first[wedge], strips.last[wedge]
        before, right, trials[wedge] = made, rightmost, 0
        while right > leftmost:
            anchor = lowest_reaching(strips.high, first[0], last[0], right)
            left = max(strips.low[anchor], leftmost)
            column = _Column(strips.low, strips.high, first, last, lines.depth, left, right)
            top, bottom = right + rises_through(lines, 0.0, right)[1], left + rises_through(lines, 0.0, left)[0]
            while top > bottom + lines.rounding:
                if made + 3 > len(patches):
                    return False
                triplet = patches[made : made + 3]
                triplet[0, 0] = triplet[1, 0] = triplet[2, 0] = anchor
                kept, tried, top = _superpatch(lines, column, top, bottom, triplet, spare_patch, polygons)
                made, trials[wedge] = made + kept, trials[wedge] + tried
            right = left
        counts[wedge] = made - before
    return True


@kernel
def _superpatch(
    lines: Lines, column: _Column, top: float, bottom: float, triplet: Ids, trial: Ids, polygons: Floats
) -> tuple[int, int, float]:
    """Fill a rectangle from `top` down. Return the number of patches kept, the number tried, and its lower edge."""
    seed, complement, tertiary = triplet[0], triplet[1], triplet[2]
    _justify_right(column, column.right, top, seed)
    edge, corner_c = column.low[seed[len(seed) - 1]], _bottom(column, seed, column.left)
    if corner_c <= max(edge, bottom):
        return 1, 1, corner_c
    tried, paired = _pair(column, seed, top, bottom, complement, trial)
    if paired:
        return 2, 1 + tried, _bottom(column, complement, column.left)
    _justify_left(column, max(edge, bottom), complement)
    while True:
        edge = _bottom(column, complement, column.left)
        bridges, closed = _bridge(lines, column, (edge, top), triplet, trial, polygons)
        _copy(trial, tertiary)
        tried += bridges
        _copy(complement, trial)
        if closed or not _step_up(column, trial) or _bottom(column, trial, column.left) >= top:
            return 3 if bridges else 2, 1 + tried, edge
        _copy(trial, complement)
        tried += 1


@jitted
def _copy(patch: Ids, target: Ids) -> None:
    for layer in range(1, len(patch)):
        target[layer] = patch[layer]


@jitted
def _justify_right(column: _Column, start: float, height: float, patch: Ids) -> None:
    for layer in range(1, len(patch)):
        z = (1 - column.depth[layer]) * start + column.depth[layer] * height
        patch[layer] = lowest_reaching(column.high, column.first[layer], column.last[layer], z)


@jitted
def _justify_left(column: _Column, height: float, patch: Ids) -> None:
    for layer in range(1, len(patch)):
        z = (1 - column.depth[layer]) * column.left + column.depth[layer] * height
        patch[layer] = highest_reaching(column.low, column.first[layer], column.last[layer], z)


@jitted
def _height(column: _Column, layer: int, start: float, z: float) -> float:
    return (z - (1 - column.depth[layer]) * start) / column.depth[layer]


@jitted
def _bottom(column: _Column, patch: Ids, start: float) -> float:
    """The height of corner c on the column's left edge, or d on its right."""
    height = -np.inf
    for layer in range(1, len(patch)):
        height = max(height, _height(column, layer, start, column.low[patch[layer]]))
    return height


@jitted
def _top(column: _Column, patch: Ids, start: float) -> float:
    """The height of corner a on the column's left edge, or b on its right."""
    height = np.inf
    for layer in range(1, len(patch)):
        height = min(height, _height(column, layer, start, column.high[patch[layer]]))
    return height


@jitted
def _pair(column: _Column, seed: Ids, top: float, bottom: float, complement: Ids, trial: Ids) -> tuple[int, bool]:
    """Part II: move the complementary patch to its least overlap. Return the trials, and whether any overlapped."""
    corner_c, corner_d = min(_bottom(column, seed, column.left), top), _bottom(column, seed, column.right)
    _justify_left(column, max(column.low[seed[len(seed) - 1]], bottom), trial)
    tried, paired = 0, False
    while True:
        height = _bottom(column, trial, column.left)
        if height >= top:
            break
        tried += 1
        if _top(column, trial, column.left) >= corner_c and _top(column, trial, column.right) >= corner_d:
            _copy(trial, complement)
            if height <= bottom or (tried > 1 and not paired):
                return tried, True
            paired = True
            _step_down(column, trial)
        elif paired or not _step_up(column, trial):
            break
    return tried, paired


@jitted
def _step_down(column: _Column, patch: Ids) -> None:
    """Take corner c to its next possible height below: the superpoint that sets it moves by one feature."""
    highest, moving = -np.inf, 0
    for layer in range(1, len(patch)):
        height = _height(column, layer, column.left, column.low[patch[layer]])
        if height > highest:
            highest, moving = height, layer
    patch[moving] -= 1


@jitted
def _step_up(column: _Column, patch: Ids) -> bool:
    """Take corner c to its next possible height above, if there is one."""
    lowest, moving = np.inf, 0
    for layer in range(1, len(patch)):
        if patch[layer] < column.last[layer]:
            height = _height(column, layer, column.left, column.low[patch[layer] + 1])
            if height < lowest:
                lowest, moving = height, layer
    if moving:
        patch[moving] += 1
    return moving > 0


@jitted
def _bridge(
    lines: Lines, column: _Column, heights: tuple[float, float], triplet: Ids, best: Ids, polygons: Floats
) -> tuple[int, bool]:
    """Part III: slide a copy of the seed leftwards over the gap. Return the trials, and whether `best` closes it."""
    seed, trial, top = triplet[0], triplet[2], heights[1]
    rectangle = _shared_area(lines, column, heights, triplet, 0, polygons)
    left_by_pair = rectangle
    for members, sign in ((0b001, -1), (0b010, -1), (0b011, 1)):
        left_by_pair += sign * _shared_area(lines, column, heights, triplet, members, polygons)
    closed, least, tried = 1e-12 * rectangle, left_by_pair, 0
    _copy(seed, trial)
    _copy(seed, best)
    while least > closed:
        start, moving = column.left, 0
        for layer in range(1, len(trial) - 1):
            if trial[layer] > column.first[layer]:
                at = (column.high[trial[layer] - 1] - column.depth[layer] * top) / (1 - column.depth[layer])
                if at > start - (column.right - column.left) * (moving == 0):
                    start, moving = at, layer
        if not moving:
            break
        trial[moving] -= 1
        tried += 1
        gap = left_by_pair
        for members, sign in ((0b100, -1), (0b101, 1), (0b110, 1), (0b111, -1)):
            gap += sign * _shared_area(lines, column, heights, triplet, members, polygons)
        if gap < least:
            least = gap
            _copy(trial, best)
    return tried, least <= closed


@kernel
def _shared_area(
    lines: Lines, column: _Column, heights: tuple[float, float], triplet: Ids, members: int, polygons: Floats
) -> float:
    """The area, within the field and the column between two heights, that all the patches whose bit is set accept."""
    polygon, spare = polygons[0], polygons[1]
    corners = clip_strip(polygon, whole_field(lines, polygon), 0.0, column.left, column.right, spare)
    corners = clip_strip(polygon, corners, 1.0, heights[0], heights[1], spare)
    for member in range(len(triplet)):
        for layer in range(1, triplet.shape[1] * (members >> member & 1)):
            superpoint = triplet[member, layer]
            low, high = column.low[superpoint], column.high[superpoint]
            corners = clip_strip(polygon, corners, column.depth[layer], low, high, spare)
    return area(polygon, corners)
