"""Smooth training: a cell's limits follow from the track model, so it needs no tracks of its own."""

from dataclasses import dataclass, fields
from functools import cached_property, partial, reduce

import numpy as np

from hitsieve.data.angles import TWO_PI
from hitsieve.hough.model.array import MAX_U_SPAN, MAX_VOTERS, PHI_BIN_STEP, V_SPAN, HoughArray
from hitsieve.hough.model.contents import Family
from hitsieve.hough.model.layers import Layers, T, U, V
from hitsieve.hough.model.parameters import BENDING, TIMING, row_parameter
from hitsieve.hough.model.track_model import TrackModel
from hitsieve.hough.training.array.binning import (
    ArrayConfig,
    Binning,
    Sector,
    cell_widths,
    choose_bins,
    projection_cost,
    slice_cost,
    vote_cost,
)
from hitsieve.hough.training.array.sharing import curvature_groups, shared_bins, unite_windows
from hitsieve.support.progress import progress

# Of the work. Threads start at both ends, and finish together if they meet among small chunks.
_CHUNK_SHARES = np.array([17, 12, 7, 4.5, 3.5, 3, 3, 3, 3, 3.5, 4.5, 7, 12, 17]) / 100
_PHI_BINS = tuple(PHI_BIN_STEP * count for count in (1, 2, 3, 4, 6, 8, 12, 16, 24, 32))
_CHUNK_COST = 7e5  # ns, the least on average: a track on the edge of two is followed in both
_TRACK_COST = 100.0  # ns for each hit of an event, to follow its real tracks
_ALIKE = 1.5  # the union of windows that count as the same, over the width of one
_USUAL_PHI_BINS = 4096  # more are tried only for very large events
_SHARING = 5.0  # times what it saves, that a shared window may cost: its wider limits also catch more tracks
_FREE_PHI = 0.3  # rad: a slice spans all of phi, and a prior this wide does not constrain it
_TRIAL_SECTORS = 12  # on which the number of phi bins is chosen
_BINS_PER_WINDOW = np.array([8, 8, 3])  # in u without symmetry, v and t
_MAX_BINS = {True: np.array([1, 4096, 16]), False: np.array([2**15 - 1, 2**15 - 1, 256])}  # by symmetry


@dataclass(frozen=True)
class Slices:
    """Slices before quantisation."""

    sector: np.ndarray
    centre: np.ndarray
    voter_count: np.ndarray
    threshold: np.ndarray
    layer: np.ndarray
    low: np.ndarray  # [slice, voter, coordinate]; u is relative to the row's middle
    high: np.ndarray
    rows: np.ndarray
    cost: np.ndarray
    firing: np.ndarray  # the part of that cost which grows with its windows
    worth: np.ndarray  # in proportion to its tracks
    middle: np.ndarray  # [row, voter] in u

    @property
    def voting(self) -> np.ndarray:
        return np.arange(MAX_VOTERS) < self.voter_count[:, None]

    def take(self, chosen: np.ndarray) -> "Slices":
        columns = {field.name: getattr(self, field.name)[chosen] for field in fields(self) if field.name != "middle"}
        counts = self.rows[chosen]
        rows = np.repeat(self.rows.cumsum()[chosen] - counts.cumsum(), counts) + np.arange(counts.sum())
        return Slices(**columns, middle=self.middle[rows])


def spanning_in_v(low: np.ndarray, high: np.ndarray) -> None:
    """Widen a symmetric array's limits, in place, to the V_SPAN bins that its vote reads at once."""
    low[..., V] = np.minimum(low[..., V], high[..., V] - V_SPAN + 1).clip(0)
    high[..., V] = np.maximum(high[..., V], low[..., V] + V_SPAN - 1)


def _tracks_in(family: Family, sector: int, counts: np.ndarray) -> np.ndarray:
    """Return the sample's tracks in each slice of a sector, if its parameters are independent there."""
    below = np.pad(family.spread[sector].cumsum(1), ((0, 0), (1, 0)))
    places = np.linspace(0, 1, below.shape[1])
    shares = [np.diff(np.interp(np.linspace(0, 1, n + 1), places, each)) for n, each in zip(counts, below, strict=True)]
    return family.tracks[sector] * reduce(np.multiply.outer, shares).ravel()


def _mean_track(family: Family, sector: int) -> np.ndarray:
    low, high, spread = family.track_model.low[sector], family.track_model.high[sector], family.spread[sector]
    return low + (high - low) * (spread @ (np.arange(spread.shape[1]) + 0.5)) / spread.shape[1]


def _slices(family: Family, sector: Sector, binning: Binning, row_axis: int, phi_bins: int) -> Slices:
    track_model, index = sector.track_model, sector.index
    low, box = track_model.low[index], track_model.high[index] - track_model.low[index]
    steps = [(np.arange(count) + 0.5) / count for count in binning.slices]
    centre = low + box * np.stack(np.meshgrid(*steps, indexing="ij"), -1).reshape(-1, len(box))
    along = (np.arange(binning.rows) + 0.5) / binning.rows - 0.5
    places = sector.place(centre[:, None] + np.outer(along, np.eye(len(box))[row_axis] * box / binning.slices))
    if sector.layers.cylindrical:
        places[..., U] += centre[:, :1, None]
    levers = sector.levers(centre)
    levers[..., U] -= binning.pivot[:, None]
    widths = cell_widths(box, binning.slices, np.array(binning.rows), row_axis, phi_bins, track_model.dimensions)
    half = sector.half_windows(levers, widths, sector.stagger(centre), binning.scatter)
    place = places.mean(1)
    half_bin = np.eye(track_model.dimensions)[U] * np.pi / phi_bins * (phi_bins > 1)
    occupancy = sector.occupancy(place, 1.08 * half + half_bin)
    slots, count, misses = sector.voters(sector.crossing(place, half), occupancy)
    occupancies = np.array([occupancy, sector.confirming(place, 1.08 * half + half_bin, binning.scatter)])
    cost = slice_cost(sector, np.take_along_axis(occupancies, slots[None], 2), count, misses, binning.rows, phi_bins)
    cost += max(binning.cost - cost.sum(), 0) / len(centre)
    worth = _tracks_in(family, index, binning.slices) * sector.per_slot(track_model.survival)[slots[:, :3]].min(1)
    kept = np.flatnonzero(count >= 3)
    each, slots = kept[:, None], slots[kept]
    unmeasured = (0, 0), (0, 0), (0, 3 - track_model.dimensions)
    place, half = np.pad(place[each, slots], unmeasured), np.pad(half[each, slots], unmeasured)
    place[..., U] = 0
    return Slices(
        sector=np.full(len(kept), index),
        centre=centre[kept],
        voter_count=count[kept],
        threshold=(count - misses)[kept],
        layer=sector.slot_layer[slots],
        low=place - half,
        high=place + half,
        rows=np.full(len(kept), binning.rows),
        cost=cost[kept],
        firing=(cost - vote_cost(sector, count, binning.rows, phi_bins))[kept],
        worth=worth[kept],
        middle=places[each, :, slots, U].transpose(0, 2, 1).reshape(-1, MAX_VOTERS),
    )


def _affordable(slices: Slices, budget: float) -> Slices:
    order = np.argsort(-slices.worth / slices.cost, kind="stable")
    return slices.take(np.sort(order[: np.searchsorted(slices.cost[order].cumsum(), budget) + 1]))


def _in_working_order(slices: Slices, track_model: TrackModel, names: tuple[str, ...]) -> Slices:
    """Put slices that look at the same hits together: they share the cache, and a track's cells lie in one chunk."""
    if "eta" not in names:
        return slices
    keys = [abs(slices.centre[:, names.index(name)]) for name in (*BENDING, "d0") if name in names]
    keys += [slices.centre[:, names.index(name)] for name in ("eta", "z0") if name in names]
    return slices.take(np.lexsort([*keys, track_model.low[slices.sector, names.index("eta")]]))


def _common_times(slices: Slices) -> dict[int, tuple[float, float]]:
    """Return, by layer, one window in time where all voters have much the same. One bin then fits it exactly."""
    voting, common = slices.voting, {}
    layer, low, high = slices.layer[voting], slices.low[voting][:, T], slices.high[voting][:, T]
    for each in np.unique(layer).tolist():
        early, late = low[layer == each], high[layer == each]
        if late.max() - early.min() < _ALIKE * np.median(late - early):
            common[each] = float(np.median(early)), float(np.median(late))
    return common


def _quantisation(layers: Layers, slices: Slices, phi_bins: int, times: dict) -> tuple[np.ndarray, ...]:
    """Return the origin, scale and number of bins for each layer's coordinates."""
    origin, extent = layers.accepted_low[:, :3].copy(), (layers.accepted_high - layers.accepted_low)[:, :3]
    if layers.cylindrical:
        origin[:, U], extent[:, U] = -np.pi, TWO_PI
    voting = slices.voting
    layer, windows, bins = slices.layer[voting], (slices.high - slices.low)[voting], np.ones(origin.shape)
    for each in np.unique(layer):
        bins[each] = np.ceil(_BINS_PER_WINDOW * extent[each] / (np.quantile(windows[layer == each], 0.3, 0) + 1e-12))
    bins = np.minimum(bins, _MAX_BINS[phi_bins > 1]).astype(np.int64)
    bins[:, layers.dimensions :] = 1
    for each, (early, late) in times.items():
        origin[each, T], extent[each, T], bins[each, T] = 2 * early - late, 3 * (late - early), 3
    if phi_bins > 1:
        bins[:, U] = phi_bins
        bins[slices.layer, V] = np.maximum(bins[slices.layer, V], V_SPAN)
    return origin, bins / extent, bins


def _chunks(costs: np.ndarray) -> np.ndarray:
    count = min(int(costs.sum() / _CHUNK_COST) + 1, len(_CHUNK_SHARES))
    before = _CHUNK_SHARES.cumsum()[np.arange(1, count) * len(_CHUNK_SHARES) // count - 1]
    return np.unique([0, *np.searchsorted(costs.cumsum(), before * costs.sum()), len(costs)]).astype(np.int64)


def _quantised(layers: Layers, slices: Slices, phi_bins: int, half_width: np.ndarray, hits: float) -> HoughArray:
    times = _common_times(slices)
    origin, scale, bins = _quantisation(layers, slices, phi_bins, times)
    ends = np.array([slices.low, slices.high])
    shift = np.zeros(slices.middle.shape)
    if phi_bins == 1:
        ends[..., U] += slices.middle
    ends = np.floor((ends - origin[slices.layer]) * scale[slices.layer])
    ends[..., T][:, np.isin(slices.layer, list(times))] = 1
    low, high = ends.clip(0, bins[slices.layer] - 1)
    if phi_bins > 1:  # rows share the width, so each is centred as well as whole bins allow
        low[..., U] = 0
        high[..., U] = np.minimum(np.round(2 * slices.high[..., U] * phi_bins / TWO_PI + 0.3), MAX_U_SPAN - 1)
        spanning_in_v(low, high)
        unite_windows(low, high, slices.layer, slices.voting, slices.firing, _SHARING * projection_cost(phi_bins))
        shift = np.round(slices.middle * phi_bins / TWO_PI - np.repeat(high[..., U], slices.rows, 0) / 2) % phi_bins
    elif layers.cylindrical:
        low[..., U], high[..., U] = ends[..., U] % bins[slices.layer, U]
    return HoughArray(
        phi_bins=phi_bins,
        origin=origin,
        scale=scale,
        bins=bins,
        sector=slices.sector.astype(np.int32),
        centre=slices.centre.astype(np.float32),
        half_width=half_width,
        voter_count=slices.voter_count.astype(np.int8),
        threshold=slices.threshold.astype(np.int8),
        layer=slices.layer.astype(np.int16),
        low=low.astype(np.int16),
        high=high.astype(np.int16),
        first_row=np.concatenate([[0], slices.rows.cumsum()]).astype(np.int64),
        shift=shift.astype(np.int16),
        chunks=_chunks(slices.cost + _TRACK_COST * hits * slices.worth / slices.worth.sum()),
    )


class Draft:
    """The cells that cover some sectors. They are worked out as far as they are asked for."""

    def __init__(
        self,
        layers: Layers,
        family: Family,
        symmetric: bool,
        indices: np.ndarray,
        density: np.ndarray,
        config: ArrayConfig,
    ) -> None:
        self._layers, self._family, self._symmetric, self._config = layers, family, symmetric, config
        track_model, names = family.track_model, family.parameters
        self._row_axis, self._share = row_parameter(names, symmetric), 1 / max(len(indices), 1)
        binned, bent = np.array([name not in TIMING for name in names]), names[self._row_axis] in BENDING and symmetric
        self._choose = partial(choose_bins, binned=binned, row_parameter=self._row_axis, share=self._share)
        groups = curvature_groups(track_model, indices, self._row_axis) if bent else indices[:, None].tolist()
        self._groups = [
            [
                Sector(layers, track_model, each, density, config, _mean_track(family, each), len(group))
                for each in group
            ]
            for group in groups
        ]

    @cached_property
    def _trial(self) -> tuple[float, int]:
        """Return the mean cost of a few groups' softest sectors, with the number of phi bins that makes it least."""
        places = np.random.default_rng(0).permutation(len(self._groups))[
            : min(len(self._groups) // 4 + 4, _TRIAL_SECTORS)
        ]
        most = min(self._config.max_cells * self._share, max(_USUAL_PHI_BINS, 10 * np.sqrt(self._config.hits)))
        choices = [count for count in _PHI_BINS if count <= max(most, PHI_BIN_STEP)] if self._symmetric else [1]
        costs, binnings = [], dict[int, Binning]()
        for count in reversed(choices):  # from coarse bins, where nearly all cells fire, a search may not get away
            for place in places:
                binnings[place] = self._choose(self._groups[place][0], phi_bins=count, near=binnings.get(place))
            costs.append((sum(each.cost for each in binnings.values()) / max(len(places), 1), count))
        return min(costs)

    @property
    def estimate(self) -> float:
        """Roughly the ns an event that all of the cells would cost."""
        return self._trial[0] / self._share

    @cached_property
    def _laid_out(self) -> tuple[Slices, int, np.ndarray]:
        track_model, phi_bins = self._family.track_model, self._trial[1] if self._symmetric else 1
        half_width, parts = np.ones(track_model.low.shape), []
        groups = progress(self._groups, "Laying out cells")
        for sector, binning in shared_bins(groups, partial(self._choose, phi_bins=phi_bins)):
            parts.append(_slices(self._family, sector, binning, self._row_axis, phi_bins))
            half_width[sector.index] = (track_model.high - track_model.low)[sector.index] / 2 / binning.slices
        if self._symmetric:
            half_width[:, 0] = _FREE_PHI
        columns = (np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(Slices))
        return Slices(*columns), phi_bins, half_width

    @property
    def cost(self) -> float:
        """The same, summed over all of them."""
        return float(self._laid_out[0].cost.sum())

    def cells(self, budget: float = np.inf) -> HoughArray:
        """Return the cells, but for those that cost most for their tracks and exceed the budget."""
        (slices, phi_bins, half_width), family = self._laid_out, self._family
        slices = _in_working_order(_affordable(slices, budget), family.track_model, family.parameters)
        return _quantised(self._layers, slices, phi_bins, half_width, self._config.hits)
