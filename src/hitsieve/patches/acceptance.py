"""What a cover leaves of the field, exactly, as convex polygons.

Plain convex clipping is used because general polygon unions go wrong on the nearly coincident edges of a cover.
"""

from typing import NamedTuple

import numpy as np

from hitsieve.compiled.jit import jitted, kernel
from hitsieve.data.columns import Floats, Ids
from hitsieve.patches.lines import Lines, LinesByEvent, lines_of
from hitsieve.patches.polygons import ABOVE, BELOW, area, clip, clip_strip, most_corners, shadow, whole_field
from hitsieve.patches.superpoints import Strips

SLIVER = 1e-14  # of the field's area: a smaller piece is rounding, not a gap


class Pieces(NamedTuple):
    """A stack of polygons, each with the number of its corners and the next patch to take from it."""

    polygons: Floats
    corners: Ids
    next_patch: Ids


@kernel(allocates=True)
def make_pieces(lines: Lines, rows: int) -> Pieces:
    return Pieces(np.empty((rows, most_corners(lines), 2)), np.empty(rows, np.int64), np.empty(rows, np.int64))


@kernel(allocates=True)
def find_gaps(lines: Lines, strips: Strips, patches: Ids, gaps: Pieces) -> int:
    """Return the number of pieces that one wedge's patches leave of the field, and keep as many as fit in `gaps`.

    The field is taken in slabs, between which no superpoint of the first layer begins or ends.
    """
    stack = make_pieces(lines, 2 * len(lines.depth) * (min(len(patches), 16) + 1))
    spare, piece = np.empty_like(stack.polygons[0]), np.empty_like(stack.polygons[0])
    sliver = SLIVER * area(piece, whole_field(lines, piece))
    within = np.empty_like(patches)
    found, left = 0, -np.inf
    while left < np.inf:
        right, count = _patches_of_slab(strips, patches, left, within)
        corners = clip_strip(piece, whole_field(lines, piece), 0.0, left, right, spare)
        height = _push(stack, 0, piece, corners, 0) if area(piece, corners) > sliver else 0
        found_before = found
        while height:
            height -= 1
            corners, patch = stack.corners[height], stack.next_patch[height]
            _copy(stack.polygons[height], corners, piece)
            while patch < count and _misses(lines, strips, within[patch], piece, corners):
                patch += 1
            if patch == count:
                found = _push(gaps, found, piece, corners, 0) if found < len(gaps.corners) else found + 1
            elif height + 2 * len(lines.depth) > len(stack.corners):
                stack, found, right = make_pieces(lines, 2 * len(stack.corners)), found_before, left
                break  # and take this slab again with more room
            else:
                height = _subtract(
                    lines, strips, within[patch], patch + 1, piece, corners, spare, sliver, stack, height
                )
        left = right
    return found


@jitted
def _patches_of_slab(strips: Strips, patches: Ids, left: float, within: Ids) -> tuple[float, int]:
    right, count = np.inf, 0
    for patch in range(len(patches)):
        low, high = strips.low[patches[patch, 0]], strips.high[patches[patch, 0]]
        if low > left:
            right = min(right, low)
        elif high > left:
            right = min(right, high)
            for layer in range(patches.shape[1]):
                within[count, layer] = patches[patch, layer]
            count += 1
    return right, count


@jitted
def _copy(polygon: Floats, corners: int, target: Floats) -> None:
    for corner in range(corners):
        target[corner, 0], target[corner, 1] = polygon[corner, 0], polygon[corner, 1]


@jitted
def _push(stack: Pieces, height: int, polygon: Floats, corners: int, next_patch: int) -> int:
    _copy(polygon, corners, stack.polygons[height])
    stack.corners[height], stack.next_patch[height] = corners, next_patch
    return height + 1


@jitted
def _misses(lines: Lines, strips: Strips, patch: Ids, piece: Floats, corners: int) -> bool:
    for layer in range(1, len(patch)):
        bottom, top = shadow(piece, corners, lines.depth[layer])
        if top <= strips.low[patch[layer]] or bottom >= strips.high[patch[layer]]:
            return True
    return False


@kernel
def _subtract(
    lines: Lines,
    strips: Strips,
    patch: Ids,
    next_patch: int,
    piece: Floats,
    corners: int,
    spare: Floats,
    sliver: float,
    stack: Pieces,
    height: int,
) -> int:
    """Push what the patch leaves of the piece, which is used up."""
    for layer in range(1, len(patch)):
        depth, low, high = lines.depth[layer], strips.low[patch[layer]], strips.high[patch[layer]]
        for edge, side in ((low, BELOW), (high, ABOVE)):
            outside = clip(piece, corners, depth, edge, side, spare)
            if area(spare, outside) > sliver:
                height = _push(stack, height, spare, outside, next_patch)
        corners = clip_strip(piece, corners, depth, low, high, spare)
    return height


@kernel(allocates=True)
def add_lost_areas(each: LinesByEvent, strips: Strips, patches: Ids, offsets: Ids, edges: Floats, lost: Floats) -> None:
    """Add the areas of each wedge's gaps to its bins of the coordinate at the near gate, which are its event's."""
    gaps, wedges = make_pieces(lines_of(each, 0), 64), len(lost) // len(edges)
    for wedge in range(len(lost)):
        if offsets[wedge + 1] > offsets[wedge] and _is_undivided(strips, wedge):
            continue
        lines, own = lines_of(each, wedge // wedges), patches[offsets[wedge] : offsets[wedge + 1]]
        count = find_gaps(lines, strips, own, gaps)
        while count > len(gaps.corners):
            gaps = make_pieces(lines, count)
            count = find_gaps(lines, strips, own, gaps)
        _add_areas(lines, gaps, count, edges[wedge // wedges], lost[wedge])


@jitted
def _is_undivided(strips: Strips, wedge: int) -> bool:
    """Each layer then has one superpoint, whose strip is unbounded."""
    layers = strips.first.shape[1]
    return strips.last[wedge, layers - 1] - strips.first[wedge, 0] == layers - 1


@kernel(allocates=True)
def _add_areas(lines: Lines, gaps: Pieces, count: int, edges: Floats, lost: Floats) -> None:
    spare, piece = np.empty_like(gaps.polygons[0]), np.empty_like(gaps.polygons[0])
    for gap in range(count):
        for index in range(len(lost)):
            _copy(gaps.polygons[gap], gaps.corners[gap], piece)
            corners = clip_strip(piece, gaps.corners[gap], lines.near.position, edges[index], edges[index + 1], spare)
            lost[index] += area(piece, corners)


@kernel(allocates=True)
def accepted_polygon(lines: Lines, strips: Strips, patch: Ids) -> Floats:
    """Return the field's lines that a patch accepts."""
    polygon, spare = np.empty((most_corners(lines), 2)), np.empty((most_corners(lines), 2))
    corners = whole_field(lines, polygon)
    for layer in range(len(patch)):
        low, high = strips.low[patch[layer]], strips.high[patch[layer]]
        corners = clip_strip(polygon, corners, lines.depth[layer], low, high, spare)
    return polygon[:corners]
