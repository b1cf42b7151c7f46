"""Covers of a field of lines by patches of N features a layer. Nothing here knows any physics."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from hitsieve.data.columns import Floats, Ids, floats, ids
from hitsieve.patches.acceptance import accepted_polygon, add_lost_areas
from hitsieve.patches.exact import cover_exactly
from hitsieve.patches.fewest import shrink_cover
from hitsieve.patches.lines import Field, Gate, Lines, LinesByEvent, lines_of
from hitsieve.patches.superpatch import cover_by_superpatches, with_fake_ends
from hitsieve.patches.superpoints import Features, Strips, make_strips
from hitsieve.support.errors import InputError
from hitsieve.support.threads import DaemonPool

METHODS = ("exact", "fewest", "superpatch")
MAX_PATCHES = 5_000_000  # in one call: two thousand events at pile-up 200

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Cover:
    """The patches of one or more wedges. Those of wedge w are the rows `offsets[w]:offsets[w + 1]`."""

    positions: Floats  # of the layers; or a row of them for each of several events, which share out the wedges
    field: Field
    size: int
    features: Features
    strips: Strips
    superpoints: Ids  # by patch and layer: a row of `strips`
    offsets: Ids
    trials: Ids  # by wedge: the patches built, the kept ones included; for `fewest`, before its search

    def __len__(self) -> int:
        return len(self.superpoints)

    def __repr__(self) -> str:
        return f"Cover({len(self)} patches of {self.layers} x {self.size} in {len(self.trials)} wedges)"

    @property
    def layers(self) -> int:
        return self.positions.shape[-1]

    @property
    def counts(self) -> Ids:
        """The number of patches in each wedge."""
        return np.diff(self.offsets)

    @property
    def wedge(self) -> Ids:
        """The wedge of each patch."""
        return np.repeat(np.arange(len(self.counts)), self.counts)

    def spans(self) -> tuple[Ids, Ids]:
        """Return, by patch and layer, the superpoint's first row of `features` and its length."""
        begin, counts = self.features.begin, self.counts
        start = (begin - self.strips.first).repeat(counts, 0) + self.superpoints
        return start, np.minimum(self.features.end - begin, self.size).repeat(counts, 0)

    def members(self, patch: int) -> list[Ids]:
        """Return the ids of a patch's features, layer by layer, in rising order of their coordinate."""
        wedge = np.searchsorted(self.offsets, range(len(self))[patch], "right") - 1
        starts = self.features.begin[wedge] + self.superpoints[patch] - self.strips.first[wedge]
        ends = np.minimum(starts + self.size, self.features.end[wedge])
        return [self.features.ids[start:end] for start, end in zip(starts, ends, strict=True)]

    def polygon(self, patch: int) -> Floats:
        """Return the corners of a patch's acceptance within the field, as coordinates on the first and last layer."""
        lines = self.field.seen_by(self.positions)
        return accepted_polygon(lines, self.strips, self.superpoints[patch]).cumsum(axis=1)

    def loss(self, bins: int = 1) -> Floats:
        """Return the exact fraction of lines that no patch accepts, by wedge and by equal bins of the near gate."""
        each = self.field.seen_by_each(self.positions)
        near, far = (Gate(*gate[..., None]) for gate in each.gates.transpose(1, 2, 0))
        edges, lost = (
            near.low + (near.high - near.low) * np.linspace(0, 1, bins + 1),
            np.zeros((len(self.counts), bins)),
        )
        add_lost_areas(each, self.strips, self.superpoints, self.offsets, edges, lost)
        areas = np.diff(edges) * (far.high - far.low) / (far.position - near.position)
        return (lost.reshape(len(areas), -1, bins) / areas[:, None]).reshape(lost.shape)

    def acceptance(self) -> float:
        """Return the exact fraction of the field's lines that lie in some patch, averaged over the wedges."""
        return 1 - float(self.loss().mean())


def cover_lines(
    layer: ArrayLike,
    coordinate: ArrayLike,
    positions: ArrayLike,
    field: Field,
    *,
    size: int = 16,
    method: str = "exact",
    margin: ArrayLike = 0.0,
    threads: int = 1,
) -> Cover:
    """Group features into patches of `size` a layer, so that every line of the field lies whole in one.

    Feature i, whose id is i, lies at `coordinate[i]` on the layer at `positions[layer[i]]`. With a `margin`, one for
    all layers or one for each, that patch also holds every feature so near the line, unless more than `size` are.
    """
    layer, positions = ids("layer", layer), floats("positions", positions)
    coordinate = floats("coordinate", coordinate, len(layer))
    unknown = layer[(layer < 0) | (layer >= len(positions))]
    if len(unknown):
        raise InputError(f"layer {unknown[0]} has no position: number the {len(positions)} layers from 0")
    field.seen_by(positions)
    features = Features.sorted(np.zeros_like(layer), layer, coordinate, np.arange(len(layer)), (1, len(positions)))
    return cover_wedges(features, positions, field, size=size, method=method, margin=margin, threads=threads)


def require_method(size: int, method: str) -> None:
    if method not in METHODS:
        raise InputError(f"there is no method {method!r}: choose one of {', '.join(METHODS)}")
    if not isinstance(size, int | np.integer) or not 2 <= size < 2**31:
        raise InputError(f"the size is {size}: a superpoint needs a whole number of hits, from 2 to a billion")


def cover_wedges(
    features: Features,
    positions: Floats,
    field: Field,
    *,
    size: int = 16,
    method: str = "exact",
    margin: ArrayLike = 0.0,
    threads: int = 1,
) -> Cover:
    """Cover each of several sets of features that share their layers and field. Only `exact` takes several events."""
    require_method(size, method)
    each, margins = field.seen_by_each(positions), np.array(margin, float)
    if margins.shape not in ((), positions.shape) or not (np.isfinite(margins) & (margins >= 0)).all():
        raise InputError(f"the margin is {margins}: give one value of 0 or more, or one for each layer")
    size, margins = int(size), np.full(each.depth.shape, margins)
    strips = make_strips(features, size, margins)
    if method == "superpatch":
        superpoints, counts, trials = _superpatches(lines_of(each, 0), features, strips, size, margins)
    else:
        superpoints, counts = _exact(each, strips, max(threads // max(len(strips.first), 1), 1))
        trials = counts
    if method == "fewest" and len(counts):
        lines, covers = lines_of(each, 0), np.split(superpoints, counts.cumsum()[:-1])
        covers = in_threads(
            lambda wedge: shrink_cover(lines, strips, wedge, covers[wedge]), range(len(covers)), threads
        )
        superpoints, counts = np.concatenate(covers), np.array([len(cover) for cover in covers])
    return Cover(positions, field, size, features, strips, superpoints, np.append(0, counts.cumsum()), trials)


def in_threads(function: Callable[[Item], Result], items: Iterable[Item], threads: int) -> list[Result]:
    if threads <= 1:
        return [function(item) for item in items]
    with DaemonPool(threads) as pool:
        return list(pool.map(function, items))


def _with_room(strips: Strips, fill: Callable[[Ids, Ids], bool]) -> tuple[Ids, Ids]:
    """Call `fill(patches, counts)` with ever more rows until it has enough."""
    wedges, layers = strips.first.shape
    counts, rows = (
        np.zeros(wedges, np.int64),
        min(32 + wedges + 2 * (len(strips.low) - strips.first.size), 32 * (wedges + 1), MAX_PATCHES),
    )
    while not fill(patches := np.empty((rows, layers), np.int64), counts):
        if rows == MAX_PATCHES:
            raise InputError(f"the cover needs over {MAX_PATCHES:,} patches: use a larger size or narrower wedges")
        rows = min(8 * rows, MAX_PATCHES)
    return patches[: counts.sum()], counts


def _exact(each: LinesByEvent, strips: Strips, shares: int) -> tuple[Ids, Ids]:
    """Cover all wedges, with the columns of each dealt to `shares` threads."""

    def run(share: int) -> tuple[Ids, Ids]:
        return _with_room(strips, partial(cover_exactly, each, strips, (share, shares)))

    if shares == 1:
        return run(0)
    patches, counts = zip(*in_threads(run, range(shares), shares), strict=True)
    wedge = np.concatenate([np.repeat(np.arange(len(part)), part) for part in counts])
    return np.concatenate(patches)[np.argsort(wedge, kind="stable")], np.sum(counts, axis=0)


def _superpatches(lines: Lines, features: Features, strips: Strips, size: int, margins: Floats) -> tuple[Ids, Ids, Ids]:
    """Cover features with fake ends, then put the next real feature in the place of each fake."""
    padded, place = with_fake_ends(lines, features, margins[0])
    padded_strips, trials = make_strips(padded, size, margins), np.zeros(len(place), np.int64)
    patches, counts = _with_room(strips, partial(cover_by_superpatches, lines, padded_strips, trials))
    shift, first, last = (
        np.repeat(rows, counts, axis=0)
        for rows in (strips.first + place - padded_strips.first, strips.first, strips.last)
    )
    return np.clip(patches + shift, first, last), counts, trials
