"""Hits to stiff tracks, with no training: wedges, their exact covers, a search of each patch, and a fit."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from hitsieve import __version__
from hitsieve.data import Found, Hits, Tracks
from hitsieve.data.columns import Floats, Ids
from hitsieve.patches.barrel import barrel_of
from hitsieve.patches.cover import Cover, in_threads
from hitsieve.patches.event import Wedged
from hitsieve.patches.fit import Fits
from hitsieve.patches.helix import worst_widths
from hitsieve.patches.links import Costs, Superpoints, find_chains
from hitsieve.patches.selection import LOOSEST_DEVIATIONS, chi2_limit, select_tracks
from hitsieve.patches.settings import Settings
from hitsieve.patches.superpoints import make_strips
from hitsieve.support.errors import InputError
from hitsieve.support.stopwatch import Stopwatch

MAX_Z0 = 200.0  # mm: four standard deviations of the LHC's luminous region, where the paper stops at three
FEWEST_LAYERS = 3
LARGEST_SIZE = 64  # a patch costs the cube of its size
MAX_TRIPLETS = 10**11  # in one event: half a minute, and 3,000 times pile-up 200
MAX_CHAINS = 2_000_000
_WARM_UP_HITS = 5_000  # an empty event would reach no kernel
_PATCHES_AT_ONCE = 512
_HIGHEST_PT = 1e6  # GeV; stands for a straight track


@dataclass(frozen=True)
class Trigger:
    """A `Finder` of every track above the threshold that crosses all layers of a barrel."""

    settings: Settings

    def __post_init__(self) -> None:
        if abs(self.settings.field) < 1e-3:
            raise InputError(f"the field is {self.settings.field:g}: pT cannot be measured; give the field in tesla")
        if self.settings.size > LARGEST_SIZE:
            raise InputError(f"size is {self.settings.size}: the trigger takes {LARGEST_SIZE} at most")

    @property
    def fingerprint(self) -> str:
        return f"trigger {__version__} {self.settings}"

    def prepare(self, hits: Hits) -> None:
        with suppress(InputError):  # the whole event will say what is wrong with it
            self(hits.take(np.arange(0, len(hits), len(hits) // _WARM_UP_HITS + 1)))

    def __call__(self, hits: Hits, threads: int = 1) -> Found:
        watch = Stopwatch()
        barrel = barrel_of(hits)
        watch.lap("sort")
        if len(barrel.radii) < FEWEST_LAYERS:
            nothing = Fits(*np.zeros((len(Fits._fields), 0)))
            tracks = _tracks(hits.event_id, nothing, np.zeros((0, FEWEST_LAYERS, 1), np.int64), barrel.hit_id)
            return Found(
                tracks, watch.stages, {"wedges": self.settings.wedges, "patches": 0, "size": self.settings.size}
            )
        wedged = Wedged.of(barrel, self.settings)
        watch.lap("wedges")
        cover = self.cover(wedged)
        watch.lap("cover")
        chains = self.search(wedged, cover, threads)
        watch.lap("search")
        fits, rows = select_tracks(barrel, chains, cover.field, self.settings)
        tracks = _tracks(hits.event_id, fits, rows, barrel.hit_id)
        watch.lap("fit")
        return Found(tracks, watch.stages, {"wedges": self.settings.wedges, "patches": len(cover), "size": cover.size})

    def cover(self, wedged: Wedged) -> Cover:
        """Cover an event. Where hits crowd so that a superpoint could drop one, the whole event gets larger ones."""
        size = self.settings.size
        while make_strips(wedged.features, size, wedged.layout.z_margin).crowded:
            if size == LARGEST_SIZE:
                raise InputError(
                    f"over {LARGEST_SIZE} hits of a layer lie in one spot ({_densest_spot(wedged, size)}), so no patch "
                    "can hold them: remove noisy channels, or use more wedges or a higher pT threshold"
                )
            size = min(2 * size, LARGEST_SIZE)
        return wedged.cover(size)

    def search(self, wedged: Wedged, cover: Cover, threads: int = 1) -> Ids:
        """Return the chains of all patches, as rows of the barrel."""
        start, length = cover.spans()
        filled = length.all(axis=1)
        start, length = start[filled], length[filled]
        if start.size * cover.size**3 > MAX_TRIPLETS:
            raise InputError(f"the event needs {len(start):,} patches, which is too many to search: use more wedges")
        costs = link_costs(wedged.barrel.radii, wedged.layout.steepest, self.settings)

        def search_from(first: int) -> Ids:
            part = slice(first, first + _PATCHES_AT_ONCE)
            patches = Superpoints(cover.features.ids, start[part], length[part], cover.size)
            return find_chains(wedged.barrel, patches, costs)

        chains = np.concatenate(in_threads(search_from, range(0, len(start) or 1, _PATCHES_AT_ONCE), threads))
        if len(chains) > MAX_CHAINS:
            raise InputError(f"{len(chains):,} chains of hits look like tracks, which is too many: raise the threshold")
        return chains

    def warm_up(self) -> None:
        """Compile or load the kernels, so that no event's time includes that."""
        radii = np.array([50.0, 100.0, 150.0])
        Trigger(Settings())(Hits(radii, 0 * radii, radii, np.arange(len(radii))))


def link_costs(radii: Floats, steepest: float, settings: Settings) -> Costs:
    """Weigh a triplet's kinks by those of the track that scatters most."""
    kinks = np.diff(np.diff(np.eye(len(radii)), axis=0) / np.diff(radii)[:, None], axis=0)
    widths = worst_widths(radii, steepest, settings, kinks, kinks)
    by_bend, by_slope = (np.pad(width**-2, 1).astype(np.float32) for width in widths)
    return Costs(by_bend, by_slope, chi2_limit(len(radii), LOOSEST_DEVIATIONS))


def _densest_spot(wedged: Wedged, size: int) -> str:
    features, barrel = wedged.features, wedged.barrel
    group = np.repeat(np.arange(features.begin.size), (features.end - features.begin).ravel())
    layer = group[size:] % len(barrel.radii)
    room = features.coordinate[size:] - features.coordinate[:-size] - 2 * wedged.layout.z_margin[layer]
    row = features.ids[np.argmin(np.where(group[size:] == group[:-size], room, np.inf)) + size // 2]
    return f"r = {barrel.r[row]:.1f} mm, phi = {barrel.phi[row]:.3f}, z = {barrel.z[row]:.1f} mm"


def _tracks(event_id: int, fits: Fits, rows: Ids, hit_id: Ids) -> Tracks:
    present = rows >= 0
    columns = {
        "chi2": fits.chi2,
        "ndf": np.full(len(rows), 2 * rows.shape[1] - 4),
        "q_over_pt": fits.q_over_pt,
        "q_over_pt_err": fits.q_over_pt_err,
        "phi": fits.phi,
        "phi_err": fits.phi_err,
        "eta": np.arcsinh(fits.slope),
        "eta_err": fits.slope_err / np.hypot(1, fits.slope),
        "z0": fits.z0,
        "z0_err": fits.z0_err,
        "pt": 1 / np.maximum(abs(fits.q_over_pt), 1 / _HIGHEST_PT),
        "charge": np.where(fits.q_over_pt < 0, -1, 1),
    }
    return Tracks.of_event(event_id, np.append(0, present.sum(axis=(1, 2)).cumsum()), hit_id[rows[present]], columns)
