"""Hits to stiff tracks, with no training: wedges, their exact covers, a search of each patch, and a fit."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from hitsieve import __version__
from hitsieve.data import Found, Hits, Tracks
from hitsieve.data.columns import Ids
from hitsieve.patches.barrel import Barrel, barrel_of
from hitsieve.patches.beam import locate_beam, refined_beam, starts_at_beam
from hitsieve.patches.cover import Cover
from hitsieve.patches.event import Wedged
from hitsieve.patches.fit import Fits
from hitsieve.patches.search import LARGEST_SIZE, roomy_cover, search
from hitsieve.patches.selection import select_tracks
from hitsieve.patches.settings import PAPER_FIELD, WEAKEST_FIELD, Settings
from hitsieve.patches.wedges import FEWEST_LAYERS
from hitsieve.support.errors import InputError
from hitsieve.support.stopwatch import Stopwatch

MAX_Z0 = 200.0  # mm: four standard deviations of the LHC's luminous region, where the paper stops at three
_WARM_UP_HITS = 5_000  # an empty event would reach no kernel
_HIGHEST_PT = 1e6  # GeV; stands for a straight track


@dataclass(frozen=True)
class Trigger:
    """A `Finder` of every track above the threshold that has hits on all layers of a barrel, or on all but one."""

    settings: Settings

    def __post_init__(self) -> None:
        _require_bending(self.settings)
        if self.settings.size > LARGEST_SIZE:
            raise InputError(f"size is {self.settings.size}: the trigger takes {LARGEST_SIZE} at most")

    @property
    def fingerprint(self) -> str:
        return f"trigger {__version__} {self.settings}"

    def prepare(self, hits: Hits) -> None:
        with suppress(InputError):  # the whole event will say what is wrong with it
            self(hits.take(np.arange(0, len(hits), len(hits) // _WARM_UP_HITS + 1)))

    def __call__(self, hits: Hits, threads: int = 1) -> Found:
        watch, settings = Stopwatch(), self.settings.for_event(hits)
        _require_bending(settings)
        barrel = barrel_of(hits)
        counts = {"wedges": settings.wedges, "patches": 0, "size": settings.size, "strays": len(hits) - len(barrel.z)}
        watch.lap("sort")
        if len(barrel.radii) < FEWEST_LAYERS:
            nothing = Fits(*np.zeros((len(Fits._fields), 0)))
            tracks = _tracks(hits.event_id, nothing, np.zeros((0, FEWEST_LAYERS, 1), np.int64), barrel.hit_id)
            return Found(tracks, watch.stages, counts)
        barrel = barrel.about(settings.beam)
        cover, whole, short = _chains(barrel, settings, threads, watch)
        if settings.beam is None and not starts_at_beam(barrel, whole, settings):
            barrel = barrel.about(locate_beam(barrel, settings, threads))
            watch.lap("beam")
            if any(barrel.beam):
                cover, whole, short = _chains(barrel, settings, threads, watch)
                barrel = barrel.about(refined_beam(barrel, whole, settings))
        watch.lap("beam")
        tracks = _tracks(hits.event_id, *select_tracks(barrel, whole, short, settings), barrel.hit_id)
        watch.lap("fit")
        x, y = (round(1000 * at) for at in barrel.beam)
        counts |= {"patches": len(cover), "size": cover.size, "beam_x_um": x, "beam_y_um": y}
        return Found(tracks, watch.stages, counts)

    def warm_up(self) -> None:
        """Compile or load the kernels, so that no event's time includes that."""
        radii = np.array([50.0, 100.0, 150.0])
        Trigger(Settings(PAPER_FIELD))(Hits(radii, 0 * radii, radii, np.arange(len(radii))))


def _require_bending(settings: Settings) -> None:
    if settings.field is not None and abs(settings.field) < WEAKEST_FIELD:
        raise InputError(f"the field is {settings.field:g}: pT cannot be measured; give the field in tesla")


def _chains(barrel: Barrel, settings: Settings, threads: int, watch: Stopwatch) -> tuple[Cover, Ids, Ids]:
    wedged = Wedged.of(barrel, settings)
    watch.lap("wedges")
    cover = roomy_cover(wedged, settings.size)
    watch.lap("cover")
    whole, short = search(wedged, cover, settings, threads)
    watch.lap("search")
    return cover, whole, short


def _tracks(event_id: int, fits: Fits, rows: Ids, hit_id: Ids) -> Tracks:
    present = rows >= 0
    columns = {
        "chi2": fits.chi2,
        "ndf": 2 * present[..., 0].sum(axis=1) - 4,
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
