"""Hits to stiff tracks, with no training: wedges, their exact covers, a search of each patch, and a fit."""

from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hitsieve import __version__
from hitsieve.data import Found, FoundInBlock, Hits, Tracks
from hitsieve.data.block import Block
from hitsieve.data.columns import Ids
from hitsieve.patches.barrel import Barrel, barrels_of, hits_and_sizes
from hitsieve.patches.beam import locate_beam, refined_beam, starts_at_beam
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
        found = self._find(hits, threads)
        tracks = Tracks.of_event(hits.event_id, found.tracks.offsets, found.tracks.hit_ids, found.tracks.columns)
        return Found(tracks, found.stages, {name: int(counts[0]) for name, counts in found.counts.items()})

    def find_block(self, block: Block) -> FoundInBlock:
        return self._find(block, 1)

    def _find(self, source: Hits | Block, threads: int) -> FoundInBlock:
        hits, sizes = hits_and_sizes(source)
        watch, settings, parts = Stopwatch(), self.settings.for_event(hits), []
        _require_bending(settings)
        first = {"wedges": settings.wedges, "patches": 0, "size": settings.size, "strays": sizes}
        counts = {
            name: np.full(len(sizes), value) for name, value in (first | {"beam_x_um": 0, "beam_y_um": 0}).items()
        }
        barrels = barrels_of(source, settings.wedges)
        watch.lap("sort")
        for barrel in barrels:
            counts["strays"][barrel.events] -= barrel.sizes
            if barrel.layers >= FEWEST_LAYERS:
                centred, chains = _chains_from_beam(barrel, settings, threads, watch)
                parts.append(_tracks(centred, *select_tracks(centred, chains.whole, chains.short, settings)))
                x, y = np.rint(1000 * centred.beam.T)
                for name, own in {
                    "patches": chains.patches,
                    "size": chains.size,
                    "beam_x_um": x,
                    "beam_y_um": y,
                }.items():
                    counts[name][barrel.events] = own
                watch.lap("fit")
        nothing = Fits(*np.zeros((len(Fits._fields), 0))), np.zeros((0, FEWEST_LAYERS, 1), np.int64)
        tracks = Tracks.concatenate(parts or [_tracks(barrels[0], *nothing)])
        if len(sizes) > 1:
            tracks = tracks.take(np.argsort(tracks.event_id, kind="stable"))
        return FoundInBlock(tracks, np.bincount(tracks.event_id, minlength=len(sizes)), watch.stages, counts)

    def warm_up(self) -> None:
        """Compile or load the kernels, so that no event's time includes that."""
        radii = np.array([50.0, 100.0, 150.0])
        Trigger(Settings(PAPER_FIELD))(Hits(radii, 0 * radii, radii, np.arange(len(radii))))


def _require_bending(settings: Settings) -> None:
    if settings.field is not None and abs(settings.field) < WEAKEST_FIELD:
        raise InputError(f"the field is {settings.field:g}: pT cannot be measured; give the field in tesla")


class _Chains(NamedTuple):
    whole: Ids
    short: Ids
    patches: Ids  # by event
    size: Ids  # likewise


def _chains(barrel: Barrel, settings: Settings, threads: int, watch: Stopwatch) -> _Chains:
    wedged = Wedged.of(barrel, settings)
    watch.lap("wedges")
    cover = roomy_cover(wedged, settings.size)
    watch.lap("cover")
    whole, short = search(wedged, cover, settings, threads)
    watch.lap("search")
    return _Chains(whole, short, np.diff(cover.offsets[:: settings.wedges]), np.full(len(barrel.events), cover.size))


def _chains_from_beam(barrel: Barrel, settings: Settings, threads: int, watch: Stopwatch) -> tuple[Barrel, _Chains]:
    """Search about the given beam, or else about the axis, and again in the events whose beam lies elsewhere."""
    barrel = barrel.about(settings.beam)
    chains, beam = _chains(barrel, settings, threads, watch), barrel.beam.copy()
    if settings.beam is None and (unsure := ~starts_at_beam(barrel, chains.whole, settings)).any():
        beam[unsure] = locate_beam(barrel.take(unsure), settings, threads)
        barrel, moved = barrel.about(beam), np.count_nonzero(beam, axis=1) > 0
        watch.lap("beam")
        if moved.any():
            again = _chains(barrel.take(moved), settings, threads, watch)
            chains.patches[moved], chains.size[moved] = again.patches, again.size
            whole, short = (own[~moved[barrel.events_of(own)]] for own in (chains.whole, chains.short))
            chains = chains._replace(whole=np.vstack([whole, again.whole]), short=np.vstack([short, again.short]))
            beam[moved] = refined_beam(barrel.take(moved), again.whole, settings)
            barrel = barrel.about(beam)
    watch.lap("beam")
    return barrel, chains


def _tracks(barrel: Barrel, fits: Fits, rows: Ids) -> Tracks:
    """Their `event_id` is the event's place in the block."""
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
    event, offsets = barrel.events[barrel.events_of(rows[..., 0])], np.append(0, present.sum(axis=(1, 2)).cumsum())
    return Tracks(event, np.arange(len(event)), offsets, barrel.hit_id[rows[present]], columns)
