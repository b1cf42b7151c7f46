"""A lossless cover with fewer patches, by local search without columns.

A set of witness lines stands in for the field. One patch is dropped, and the others are moved until every witness is
accepted again. A move takes an open witness and shifts the nearby patch that gains most by reaching it; witnesses gain
weight while they stay open, which leads the search out of local minima. Polygon arithmetic then checks the cover. Its
gaps give new witnesses, and only a cover with no gap is kept. The search is seeded and counts work, not time, so its
result is reproducible.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hitsieve.compiled.instructions import lowest_bit
from hitsieve.compiled.jit import jitted, kernel
from hitsieve.data.columns import Ids
from hitsieve.patches.acceptance import Pieces, find_gaps, make_pieces
from hitsieve.patches.lines import Lines
from hitsieve.patches.superpoints import Strips, highest_reaching, lowest_reaching

MOVES_PER_PATCH = 1500  # tried in vain before the search stops
MOST_WORK = 400_000_000  # words of witnesses read for one wedge: about a second, which only large covers reach
WITNESSES_PER_PATCH = 256
NEARBY_PATCHES = 4  # compared for each move
LARGEST_COVER = 2000  # patches; the work allowed saves none from a larger one
GAPS_PER_CHECK = 64

Bits = NDArray[np.uint64]


class _Search(NamedTuple):
    """Sets of witnesses are rows of bits."""

    patches: Ids
    moved_at: Ids  # by patch
    accepted: Bits  # by patch
    in_strip: Bits  # by superpoint
    lowest: Ids  # by witness and layer: the superpoints that accept it
    highest: Ids
    weight: Ids
    open: Bits  # accepted by no patch
    single: Bits  # by exactly one
    known: Bits
    trial: Ids
    distance: Ids


@kernel(allocates=True)
def shrink_cover(lines: Lines, strips: Strips, wedge: int, cover: Ids) -> Ids:
    """Return a lossless cover with no more patches than the given lossless one."""
    count, layers = cover.shape
    if count > LARGEST_COVER:
        return cover
    base, end = strips.first[wedge, 0], strips.last[wedge, layers - 1] + 1
    own = Strips(strips.low[base:end], strips.high[base:end], strips.first[wedge : wedge + 1] - base,
                 strips.last[wedge : wedge + 1] - base, strips.crowded)  # fmt: skip
    room = WITNESSES_PER_PATCH * min(count, 256)
    sets = np.zeros((3, room // 64), np.uint64)
    search = _Search(
        cover - base,
        np.zeros(count, np.int64),
        np.zeros((count, room // 64), np.uint64),
        np.zeros((end - base, room // 64), np.uint64),
        np.zeros((room, layers), np.int64),
        np.zeros((room, layers), np.int64),
        np.zeros(room, np.int64),
        sets[0],
        sets[1],
        sets[2],
        np.zeros(layers, np.int64),
        np.zeros(count, np.int64),
    )
    best, gaps = cover, make_pieces(lines, GAPS_PER_CHECK)
    witnesses, work, move, last_success, random = 0, 0, 0, 0, 1
    while move - last_success < MOVES_PER_PATCH * count and work < MOST_WORK:
        words = (witnesses + 63) // 64
        random = random * 48271 % 2147483647
        witness = _tally(search, count, words, random)
        if witness >= 0:
            move += 1
            _reach(search, count, words, witness, move)
            work += (words + 8) * (count + NEARBY_PATCHES * layers)
            continue
        found = min(find_gaps(lines, own, search.patches[:count], gaps), GAPS_PER_CHECK)
        work += 100 * count * (count + layers)
        if found == 0:
            best, last_success = search.patches[:count] + base, move
            if count == 1:
                break
            count = _drop_least_needed(search, count, words)
        elif witnesses + found > room:
            break
        else:
            witnesses = _add_witnesses(lines, own, gaps, found, search, witnesses)
            for patch in range(count):
                _refresh(search, patch, (witnesses + 63) // 64)
    return best


@kernel
def _add_witnesses(lines: Lines, strips: Strips, gaps: Pieces, found: int, search: _Search, witnesses: int) -> int:
    """Take the centre of each gap."""
    for gap in range(found):
        start, rise, corners = 0.0, 0.0, gaps.corners[gap]
        for corner in range(corners):
            start, rise = (
                start + gaps.polygons[gap, corner, 0] / corners,
                rise + gaps.polygons[gap, corner, 1] / corners,
            )
        word, bit = witnesses // 64, np.uint64(1) << np.uint64(witnesses % 64)
        for layer in range(len(lines.depth)):
            z, first, last = start + lines.depth[layer] * rise, strips.first[0, layer], strips.last[0, layer]
            lowest, highest = lowest_reaching(strips.high, first, last, z), highest_reaching(strips.low, first, last, z)
            search.lowest[witnesses, layer], search.highest[witnesses, layer] = lowest, highest
            for superpoint in range(lowest, highest + 1):
                search.in_strip[superpoint, word] |= bit
        search.known[word] |= bit
        search.weight[witnesses] = 1
        witnesses += 1
    return witnesses


@jitted
def _accepts(search: _Search, patch: Ids, word: int) -> np.uint64:
    bits = search.known[word]
    for layer in range(len(patch)):
        bits &= search.in_strip[patch[layer], word]
    return bits


@jitted
def _refresh(search: _Search, patch: int, words: int) -> None:
    for word in range(words):
        search.accepted[patch, word] = _accepts(search, search.patches[patch], word)


@jitted
def _weigh(search: _Search, word: int, bits: np.uint64) -> int:
    total = 0
    while bits:
        total += search.weight[64 * word + lowest_bit(bits)]
        bits &= bits - np.uint64(1)
    return total


@kernel
def _tally(search: _Search, count: int, words: int, random: int) -> int:
    """Find the open and the singly accepted witnesses. Weight the open ones, and return one of them or -1."""
    chosen, seen = -1, 0
    for word in range(words):
        once, twice = np.uint64(0), np.uint64(0)
        for patch in range(count):
            twice |= once & search.accepted[patch, word]
            once |= search.accepted[patch, word]
        bits = search.known[word] & ~once
        search.open[word], search.single[word] = bits, once & ~twice
        while bits:
            witness = 64 * word + lowest_bit(bits)
            search.weight[witness] += 1
            seen, random = seen + 1, random * 16807 % 2147483647
            if random % seen == 0:
                chosen = witness
            bits &= bits - np.uint64(1)
    return chosen


@jitted
def _shift(search: _Search, patch: int, witness: int) -> int:
    """Set `trial` to the patch moved as little as accepts the witness, and return by how many features."""
    distance = 0
    for layer in range(len(search.trial)):
        now = search.patches[patch, layer]
        search.trial[layer] = min(max(now, search.lowest[witness, layer]), search.highest[witness, layer])
        distance += abs(search.trial[layer] - now)
    return distance


@kernel
def _reach(search: _Search, count: int, words: int, witness: int, move: int) -> None:
    """Move the best nearby patch onto the witness. The patch that moved last sits this move out."""
    never = 1 << 60
    for patch in range(count):
        rests = count > 1 and search.moved_at[patch] == move - 1
        search.distance[patch] = never - 1 if rests else _shift(search, patch, witness)
    best, best_gain = 0, -never
    for _ in range(max(min(NEARBY_PATCHES, count - 1), 1)):
        nearest = 0
        for patch in range(count):
            if search.distance[patch] < search.distance[nearest]:
                nearest = patch
        search.distance[nearest] = never
        _shift(search, nearest, witness)
        gain = 0
        for word in range(words):
            bits = _accepts(search, search.trial, word)
            gain += _weigh(search, word, bits & search.open[word])
            gain -= _weigh(search, word, ~bits & search.single[word] & search.accepted[nearest, word])
        if gain > best_gain:
            best, best_gain = nearest, gain
    _shift(search, best, witness)
    for layer in range(len(search.trial)):
        search.patches[best, layer] = search.trial[layer]
    search.moved_at[best] = move
    _refresh(search, best, words)


@kernel
def _drop_least_needed(search: _Search, count: int, words: int) -> int:
    dropped, least = 0, 1 << 60
    for patch in range(count):
        need = 0
        for word in range(words):
            need += _weigh(search, word, search.single[word] & search.accepted[patch, word])
        if need < least:
            dropped, least = patch, need
    for layer in range(len(search.trial)):
        search.patches[dropped, layer] = search.patches[count - 1, layer]
    _refresh(search, dropped, words)
    return count - 1
