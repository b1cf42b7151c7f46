"""Choosing a sector's bins (Ristori, section 5).

Finer cells cost more to vote on, and fire less often by chance. The bins are those that minimise an estimate of both
costs, for an event of a given number of hits that are spread like the sample's.
"""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from hitsieve.compiled.jit import kernel
from hitsieve.hough.model.array import MAX_MISSES, MAX_VOTERS, PHI_BIN_STEP
from hitsieve.hough.model.contents import DENSITY_BINS
from hitsieve.hough.model.layers import DEPTH, Layers, T, U, V
from hitsieve.hough.model.track_model import COVERAGE_BINS, FIRST_COORDINATE, TrackModel, derivatives, evaluate
from hitsieve.hough.training.track_model.acceptance import coverage_bin

_CHOICES = np.array([1, 2, 3, 4, 5, 6, 8, 10, 12, 14, 16, 20, 24, 28, 32, 40, 48, 64, 80, 96, 128, 192, 256])
_MAX_ROWS = 32
_SCATTERED, _MAX_STEPS = 400, 30  # in the search for bins
_OVER_THE_LIMIT = (
    1e30  # ns a row, in place of the cost of too many cells, so that a search that starts there comes down
)
_SURE = 0.9  # the chance of a hit above which a layer votes by right
_EVER = 0.1  # the fraction of tracks that must exist at a layer for it to count at all
_PARALLEL = 0.9999  # the cosine between strips that see the same
_DOUBLE_SIDED = 6.0  # mm between layers that do
_FEW_VOTERS = 6  # up to which less certain layers vote too

# Costs in ns on a desktop core. Only their ratios matter.
_PER_SLICE, _PER_LISTED = 300.0, 2.0  # with symmetry, and without
_PER_BLOCK, _PER_SLICE_BLOCK, _PER_VOTER = 0.8, 5.0, 25.0  # for each voter: of a row, a projection, and once for that
_PER_FIRED, _PER_PAIR, _PER_TABLE, _PER_COMPARISON = 80.0, 45.0, 150.0, 3.0
_PER_SEED, _PER_REPEAT = 1500.0, 100.0  # a repeat is a further cell fired by a real track
_SEED_WINDOW = np.array([0.054, 0.054, 1.0])  # relative to a cell's. Hits from one collision agree in time anyway
_SEED_SIGMAS = 4.0  # of the scatter, which no pair of hits takes away
_TRACKS_PER_HIT = 1 / 40


@dataclass(frozen=True)
class ArrayConfig:
    """What a pass asks of its cells."""

    hits: float  # left in a typical event
    width: float = 1.0
    tightness: float = 1.0  # of a window's worst case: a track near a cell's corner fires a neighbour instead
    sigmas: float = 3.2  # of the scatter about a track's best cell, in that worst case
    covering: float = 0.0  # of its cell's box, the least that a window spans however little tracks scatter
    misses: int | None = None
    loss: float = 0.004  # of tracks, to holes among the voters
    survival: float = 0.9  # the fraction of tracks that must get to a layer for it to vote
    least: float = 0.25  # and the chance of a hit that it needs
    threshold: int = 3  # the fewest voters that fire a cell
    first: int = 0  # of the layers that a track crosses, the first that may vote; negative counts from its end
    depth: int = 64  # and how many from there
    size_gate: float = 0.0  # standard deviations within which a hit's cluster sizes must lie, or 0 for any
    budget: float = np.inf  # ns an event; the slices that cost most for their tracks are left out to meet it
    max_cells: float = 2e9
    max_slices: float = 60_000
    max_rows: int = _MAX_ROWS
    thinned: bool = False  # whether the layers are some of a chamber's rows, on all of which a track strays alike


def hit_density(layers: Layers, points: np.ndarray, layer_of_hit: np.ndarray) -> np.ndarray:
    """Return [layer, bin]: the share of the hits in a unit of each coordinate, along v or a lone u."""
    axis, kept = min(layers.dimensions - 1, V), layer_of_hit >= 0
    layer, extent = layer_of_hit[kept].astype(np.int64), (layers.high - layers.low)[:, : layers.dimensions] + 1e-9

    def histogram(axis: int) -> np.ndarray:
        place = (points[kept, axis] - layers.low[layer, axis]) / extent[layer, axis] * DENSITY_BINS
        index = layer * DENSITY_BINS + place.astype(np.int64).clip(0, DENSITY_BINS - 1)
        return np.bincount(index, minlength=len(extent) * DENSITY_BINS).reshape(-1, DENSITY_BINS)

    counts = histogram(axis)
    counts = np.where(layers.measures[:, axis, None], counts, counts.mean(1, keepdims=True))
    counts = counts + 0.2 * counts.mean(1, keepdims=True)
    peaked = np.ones((len(extent), 1))
    if axis == V and not layers.cylindrical:  # a beam is densest in its middle, where most of its tracks are
        along_u = histogram(U) + 1e-9
        peaked = DENSITY_BINS * (along_u**2).sum(1, keepdims=True) / along_u.sum(1, keepdims=True) ** 2
    return peaked * counts / counts.sum() * DENSITY_BINS / extent.prod(1)[:, None]


@dataclass(frozen=True)
class Sector:
    """One sector's view of its layers. Arrays may have leading axes, over slices or trial bins."""

    layers: Layers
    track_model: TrackModel
    index: int
    density: np.ndarray
    config: ArrayConfig
    typical: np.ndarray  # [parameter]: of its tracks
    group_size: int = 1  # sectors that share its projections, itself included

    @property
    def slot_layer(self) -> np.ndarray:
        return self.track_model.slot_layer[self.index, : self.track_model.slot_count[self.index]]

    def per_slot(self, table: np.ndarray) -> np.ndarray:
        return table[self.index, : self.track_model.slot_count[self.index]]

    def place(self, parameters: np.ndarray) -> np.ndarray:
        return evaluate(self.track_model, self.track_model.mean, self.index, parameters)

    def stagger(self, parameters: np.ndarray) -> np.ndarray:
        depth = np.maximum(self.layers.high, -self.layers.low)[self.slot_layer, DEPTH, None]
        return abs(evaluate(self.track_model, self.track_model.slope, self.index, parameters)) * depth

    def levers(self, parameters: np.ndarray) -> np.ndarray:
        levers = derivatives(self.track_model, self.index, parameters)
        levers[..., 0, :, U] += self.layers.cylindrical
        return levers

    def occupancy(self, place: np.ndarray, half: np.ndarray) -> np.ndarray:
        """Return [..., slot]: the hits expected by chance in windows [..., slot, coordinate]."""
        axis, layer = min(self.layers.dimensions - 1, V), self.slot_layer
        extent = (self.layers.high - self.layers.low)[layer, : self.layers.dimensions] + 1e-9
        along = (place[..., axis] - self.layers.low[layer, axis]) / extent[:, axis] * DENSITY_BINS
        density = self.density[layer, along.clip(0, DENSITY_BINS - 1).astype(int)]
        measured = self.layers.measures[layer, : self.layers.dimensions]
        widths = np.where(measured, np.minimum(2 * half, extent), extent)
        return self.config.hits * density * _over_last(np.multiply, widths)

    def confirming(self, place: np.ndarray, half: np.ndarray, scatter: np.ndarray) -> np.ndarray:
        """Return the same for the windows that a pair of hits leaves, which scattering keeps open."""
        narrowed = np.hypot(_SEED_WINDOW[: self.track_model.dimensions] * half, _SEED_SIGMAS * scatter)
        return self.occupancy(place, np.minimum(half, narrowed))

    def crossing(self, place: np.ndarray, half: np.ndarray) -> np.ndarray:
        """Return [..., slot]: the fraction of a window that is on the layer."""
        axes = slice(V if self.layers.cylindrical else U, min(self.layers.dimensions, T))
        low, high = self.layers.low[self.slot_layer], self.layers.high[self.slot_layer]
        margin = np.minimum(place[..., axes] - low[:, axes], high[:, axes] - place[..., axes])
        bins = [coverage_bin(self.layers, self.slot_layer, place + side * half) for side in (-0.6, 0, 0.6)]
        covered = self.track_model.coverage[self.slot_layer, np.clip(bins, 0, COVERAGE_BINS - 1)].mean(0)
        return covered * (0.5 + 0.5 * margin / (half[..., axes] + 1e-12)).clip(0, 1).prod(-1)

    def _in_turn(self, cost: np.ndarray) -> np.ndarray:
        """Order slots by their cost. Those that see much the same take turns, so that the first two say most."""
        layers, layer = self.layers, self.slot_layer
        if layers.cylindrical:
            alike = abs(layers.middle[layer] - layers.middle[layer, None]) < _DOUBLE_SIDED
            alike &= layers.barrel[layer] == layers.barrel[layer, None]
        else:
            strips = ~layers.measures[layer, V]
            alike = (abs(layers.turn[layer] @ layers.turn[layer].T) > _PARALLEL) & strips & strips[:, None]
        if alike.sum() > alike.trace():
            place = np.argsort(np.argsort(cost, -1, "stable"), -1)
            cost = cost * 100.0 ** (alike & (place[..., None, :] < place[..., None])).sum(-1)
        return np.argsort(cost, -1, "stable")

    def voters(self, crossing: np.ndarray, occupancy: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return slots [..., MAX_VOTERS] from the most selective, how many of them vote, and the misses allowed."""
        config, survival = self.config, self.per_slot(self.track_model.survival)
        chance = crossing * self.per_slot(self.track_model.efficiency) * (survival > _EVER)
        likely = chance > max(config.least, 0.5)
        crossed = likely.cumsum(-1) - likely - config.first
        if config.first < 0:
            crossed = np.minimum(crossed - likely.sum(-1, keepdims=True), config.depth - 1)
        allowed = (chance > config.least) & (crossed >= 0) & (crossed < config.depth)
        chance = chance * np.minimum(survival / config.survival, 1)
        sure = allowed & (chance > _SURE) & (survival >= config.survival)
        rank = np.where(sure, occupancy / (1 + occupancy), np.where(allowed, 3 - chance, 4))
        count = np.maximum(np.minimum(sure.sum(-1), MAX_VOTERS), np.minimum(allowed.sum(-1), _FEW_VOTERS))
        chosen = np.argsort(np.argsort(rank, -1, "stable"), -1) < count[..., None]
        order = self._in_turn(np.where(chosen, occupancy / np.maximum(chance, 0.01) ** 4, np.inf))
        slots = order[..., np.minimum(np.arange(MAX_VOTERS), order.shape[-1] - 1)]
        hit = np.where(np.arange(MAX_VOTERS) < count[..., None], np.take_along_axis(chance, slots, -1), 1)
        misses = np.sum(1 - _at_most(hit)[:MAX_MISSES] > config.loss, 0) if config.misses is None else config.misses
        return slots, count, np.clip(np.minimum(misses, count - config.threshold), 0, None)

    def scatter(self, levers: np.ndarray, half_widths: np.ndarray, slots: np.ndarray, binned: np.ndarray) -> np.ndarray:
        """Return [slot, coordinate]: how far hits lie from the cell that suits their track best, not its true cell."""
        components = slice(FIRST_COORDINATE, FIRST_COORDINATE + levers[0].size)
        covariance = self.track_model.covariance[self.index, components, components].astype(np.float64)
        design = (levers * half_widths[:, None, None])[binned].reshape(binned.sum(), -1)
        votes = np.repeat(np.isin(np.arange(levers.shape[1]), slots), levers.shape[2])
        weighted = design * votes / ((design**2).sum(0) + covariance.diagonal())
        best_cell = np.linalg.solve(weighted @ design.T + 1e-4 * np.eye(len(design)), weighted)
        leaves = np.eye(len(votes)) - design.T @ best_cell
        return np.sqrt(((leaves @ covariance) * leaves).sum(1).clip(0)).reshape(levers.shape[1:])

    def half_windows(
        self, levers: np.ndarray, widths: np.ndarray, stagger: np.ndarray, scatter: np.ndarray
    ) -> np.ndarray:
        """Return [..., slot, coordinate], for half-widths [..., parameter, coordinate]."""
        config, steps = self.config, abs(levers) * widths[..., None, :]
        timed = np.arange(levers.shape[-1]) == T  # no neighbouring cell catches a hit that is out of time
        tight, sigmas = np.where(timed, 1, config.tightness), np.where(timed, ArrayConfig.sigmas, config.sigmas)
        whole = steps.sum(-3)
        box = np.maximum(tight * whole, steps.max(-3))  # less would leave gaps between neighbours
        half = np.sqrt(box**2 + tight**2 * (stagger**2 + (sigmas * scatter) ** 2))
        return config.width * np.maximum(half, config.covering * whole)


def _over_last(function: np.ufunc, values: np.ndarray) -> np.ndarray:
    """NumPy's own reduction is slow along so short an axis."""
    return reduce(function, (values[..., axis] for axis in range(values.shape[-1])))


def _at_most(chances: np.ndarray) -> np.ndarray:
    """Return [misses, ...]: the chance of at most that many misses, given each voter's chance of a hit."""
    within = np.ones((MAX_MISSES + 1, *chances.shape[:-1]))
    _add_voters(np.ascontiguousarray(chances, float).reshape(-1, chances.shape[-1]), within.reshape(len(within), -1))
    return within


@kernel
def _add_voters(chances: np.ndarray, within: np.ndarray) -> None:
    for row in range(len(chances)):
        for chance in chances[row]:
            for misses in range(MAX_MISSES, 0, -1):
                within[misses, row] = within[misses, row] * chance + within[misses - 1, row] * (1 - chance)
            within[0, row] *= chance


@dataclass(frozen=True)
class Binning:
    slices: np.ndarray  # [parameter]: how many along each
    rows: int  # in a slice, along the row parameter
    pivot: np.ndarray  # [parameter]: the part of u's lever that goes, as a cell's phi is that at the middle voter
    scatter: np.ndarray
    cost: float  # ns an event


def cell_widths(
    box: np.ndarray, slices: np.ndarray, rows: np.ndarray, row_parameter: int, phi_bins: int, dimensions: int
) -> np.ndarray:
    """Return half-widths [..., parameter, coordinate]. Rows narrow a cell in u alone."""
    widths = np.repeat((box / 2 / slices)[..., None], dimensions, -1)
    if phi_bins > 1:
        widths[..., row_parameter, U] /= rows
        widths[..., 0, U] = np.pi / phi_bins
    return widths


def _trials(counts: np.ndarray, axes: list[int], anywhere: bool) -> np.ndarray:
    """Return `counts`, then its neighbours along one or two axes, or else counts scattered over all choices."""
    if anywhere:
        places = np.zeros((_SCATTERED, len(counts)), np.int64)
        places[:, axes] = len(_CHOICES) * np.random.default_rng(0).random((_SCATTERED, len(axes))) ** (len(axes) / 2)
    else:
        steps = np.zeros((len(axes) + 1, len(counts)), np.int64)
        steps[np.arange(len(axes)), axes] = 1
        moves = np.concatenate([steps[:, None] - steps, steps[:, None] + steps, -steps[:, None] - steps])
        places = np.searchsorted(_CHOICES, counts) + moves.reshape(-1, len(counts))
    places = places.clip(0, len(_CHOICES) - 1)
    _, distinct = np.unique(places @ len(_CHOICES) ** np.arange(len(counts)), return_index=True)
    return np.vstack([counts, _CHOICES[places[np.sort(distinct)]]])


@dataclass(frozen=True)
class _Search:
    """What stays the same while a sector's bins are varied. A trial is its slices by parameter, then its rows."""

    sector: Sector
    binned: np.ndarray
    row_parameter: int
    phi_bins: int
    share: float

    def widths(self, trials: np.ndarray) -> np.ndarray:
        track_model, index = self.sector.track_model, self.sector.index
        box, bins = track_model.high[index] - track_model.low[index], (trials[..., :-1], trials[..., -1])
        return cell_widths(box, *bins, self.row_parameter, self.phi_bins, track_model.dimensions)

    def repeat_cost(self, trials: np.ndarray, half: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """Return the cost of the further cells that real tracks fire, given the voters' windows and a cell's steps."""
        repeats = np.maximum(_over_last(np.minimum, half[:, None] / (steps + 1e-30)).mean(-1), 1)
        repeats[:, 0] **= 0.5 if self.phi_bins > 1 else 1  # neighbours in phi are handled together
        along = trials[:, :-1].copy()
        along[:, self.row_parameter] *= trials[:, -1]
        along[:, 0] *= self.phi_bins
        tracks = self.sector.config.hits * _TRACKS_PER_HIT * self.share
        return tracks * _PER_REPEAT * np.minimum(repeats, 3 * along[:, self.binned]).prod(1)  # with both neighbours'

    def too_many(self, trials: np.ndarray) -> np.ndarray:
        config, slices, rows = self.sector.config, trials[:, :-1].prod(1), trials[:, -1]
        cells, most_slices = slices * rows * self.phi_bins, config.max_slices * self.share
        return (cells > config.max_cells * self.share) | (slices > most_slices) | (rows > config.max_rows)


def choose_bins(
    sector: Sector,
    binned: np.ndarray,
    row_parameter: int,
    phi_bins: int,
    share: float,
    like: Binning | None = None,
    near: Binning | None = None,
) -> Binning:
    """Find the cheapest bins, or only the rows, if its slices are to be `like` another sector's.

    `share` is the sector's part of the pass's limits on cells and slices. Each sweep chooses voters, and then descends.
    A search that starts `like` or `near` other bins descends only once.
    """
    search, centre, last = _Search(sector, binned, row_parameter, phi_bins, share), sector.typical, len(binned)
    place, stagger, levers = sector.place(centre), sector.stagger(centre), sector.levers(centre)
    axes = [int(axis) for axis in np.flatnonzero(binned) if axis or phi_bins == 1] + [last] * (row_parameter > 0)
    counts, slices, scatter, cost = np.ones(last + 1, np.int64), np.where(binned, 4, 1), np.zeros(place.shape), 0.0
    if start := like or near:
        axes, counts, slices = [last] if like else axes, np.append(start.slices, start.rows), start.slices
    for sweep in range(2 if start else 3):
        widths = search.widths(np.append(slices, counts[-1]))
        half = sector.half_windows(levers, widths, stagger, scatter)
        ranked, voters, misses = sector.voters(sector.crossing(place, half / 100), sector.occupancy(place, half))
        slots, pivot, pivoted = ranked[: max(voters, 2)], np.zeros(last), levers.copy()
        if phi_bins > 1:
            pivot[1:] = np.median(levers[1:, slots, U], 1)
        pivoted[..., U] -= pivot[:, None]
        scatter = sector.scatter(pivoted, widths[:, U], slots, binned)
        for step in range(0 if start and not sweep else _MAX_STEPS):
            trials = _trials(counts, axes, anywhere := sweep < 2 and step == 0 and not start)
            widths = search.widths(trials)
            half = sector.half_windows(pivoted, widths, stagger, scatter) * 1.08
            half[..., U] += np.pi / phi_bins if phi_bins > 1 else 0
            chance = np.array([sector.occupancy(place, half), sector.confirming(place, half, scatter)])[..., ranked]
            costs = trials[:, :-1].prod(1) * slice_cost(sector, chance, voters, misses, trials[:, -1], phi_bins)
            steps = abs(pivoted[binned][:, slots]) * widths[:, binned, None]
            costs += search.repeat_cost(trials, half[:, slots], steps)
            best = int(np.argmin(np.where(search.too_many(trials), _OVER_THE_LIMIT * trials.prod(1), costs)))
            counts, cost = trials[best], float(costs[best])
            if best == 0 and not anywhere:
                break
        slices = counts[:-1]
    return Binning(counts[:-1], int(counts[-1]), pivot, scatter, cost)


def projection_cost(phi_bins: int) -> float:
    return _PER_VOTER + phi_bins * _PER_SLICE_BLOCK / PHI_BIN_STEP


def vote_cost(sector: Sector, voters: np.ndarray, rows: np.ndarray | int, phi_bins: int) -> np.ndarray:
    """Return the ns that slices cost whatever the event."""
    if phi_bins == 1:
        return np.full(np.shape(voters), _PER_LISTED)
    of_rows = phi_bins * rows * _PER_BLOCK / PHI_BIN_STEP
    return _PER_SLICE + voters * (projection_cost(phi_bins) / sector.group_size + of_rows)


def slice_cost(
    sector: Sector,
    occupancies: np.ndarray,
    voters: np.ndarray,
    misses: np.ndarray,
    rows: np.ndarray | int,
    phi_bins: int,
) -> np.ndarray:
    """Return the ns that the vote and chance cost in slices, given the hits expected in their windows.

    `occupancies` is [(a cell's, a seed's), slice, MAX_VOTERS].
    """
    occupancy, narrowed = occupancies
    voting, each, cells = np.arange(MAX_VOTERS) < voters[..., None], np.arange(len(occupancy)), rows * phi_bins
    hit = np.where(voting, -np.expm1(-occupancy) + 1e-12, 1)
    fired = cells * _at_most(hit)[misses, each]
    pairs = fired * (occupancy / hit)[:, :2].prod(1) * (1 + misses * hit.prod(1) ** 0.5)
    confirming = np.where(voting, -np.expm1(-narrowed), 1)[:, 2:]
    of_pair = _PER_PAIR + _PER_SEED * _at_most(confirming)[misses, each]
    cost = vote_cost(sector, voters, rows, phi_bins) + pairs * of_pair
    if phi_bins == 1:
        return cost + 4 * (occupancy * voting).sum(1) * _PER_COMPARISON + fired * 3 * _PER_TABLE
    return cost + np.minimum(fired, 1 + misses) * _PER_TABLE + fired * _PER_FIRED
