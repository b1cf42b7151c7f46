"""What an event display shows, whether it is drawn into a picture or into a page."""

from typing import NamedTuple

import numpy as np

from hitsieve.data import Event, Hits, Tracks
from hitsieve.data.columns import Floats, Ids
from hitsieve.evaluation import Match, Truth, match
from hitsieve.evaluation.matching import hit_rows

# Drawn in this order. The colours stay apart for colour-blind readers.
COLOURS = {
    "tracks": "#1868b7",
    "other missed": "#c9b37e",
    "unjudged": "#7b52ab",
    "found": "#1868b7",
    "duplicate": "#009e73",
    "missed": "#f29100",
    "fake": "#d6145f",
}
HIT_COLOUR = "#8b949e"
_LAYER_SAMPLE = 20_000  # hits: plenty to tell planes from cylinders
_THIN = 0.1  # a plane's spread along the beam, over its spread across


class View(NamedTuple):
    """A projection: the names of two of `coordinates`, and whether both have the same scale."""

    across: str
    up: str
    equal: bool = False


class Paths(NamedTuple):
    """Lines through hits: line i passes `hit_row[offsets[i]:offsets[i + 1]]`. `rows` are its tracks or particles."""

    offsets: Ids
    hit_row: Ids
    rows: Ids


class Scene:
    """An event's hits, and the projections that suit its detector."""

    def __init__(self, hits: Hits) -> None:
        self.hits, self.beam_axis = hits, axis_across_planes(hits)
        self.coordinates: dict[str, Floats] = {"x": hits.x, "y": hits.y, "z": hits.z, "r": np.hypot(hits.x, hits.y)}
        if self.beam_axis:
            across = (name for name in "xyz" if name != self.beam_axis and np.ptp(self.coordinates[name]) > 0)
            self.views = [View(self.beam_axis, name) for name in across]
        else:
            self.views = [View("x", "y", equal=True), View("z", "r")]

    def paths(self, tracks: Tracks, event: Event) -> dict[str, Paths]:
        """Return the event's tracks by their fate, or all as `tracks` where it has no labels."""
        if event.labels is not None:
            return self.judged_paths(match(tracks, event))
        return {"tracks": self._join(_track_of_hit(tracks), hit_rows(tracks, self.hits), np.ones(len(tracks), bool))}

    def judged_paths(self, result: Match) -> dict[str, Paths]:
        truth, tracks = result.truth, result.tracks
        missed = result.missed(headline_selection(truth))
        of_tracks = _track_of_hit(result.fitted), result.hit_row
        known = truth.particle_row >= 0
        of_particles = truth.particle_row[known], truth.hit_row[known]
        return {
            "other missed": self._join(*of_particles, result.missed("all") & ~missed),
            "unjudged": self._join(*of_tracks, ~tracks.judged),
            "found": self._join(*of_tracks, tracks.judged & ~tracks.fake & ~tracks.duplicate),
            "duplicate": self._join(*of_tracks, tracks.duplicate),
            "missed": self._join(*of_particles, missed),
            "fake": self._join(*of_tracks, tracks.fake),
        }

    def _join(self, line: Ids, hit_row: Ids, wanted: np.ndarray) -> Paths:
        """Order each wanted line's hits by their distance from its innermost one, or along the beam on planes."""
        line, hit_row = line[wanted[line]], hit_row[wanted[line]]
        order = np.lexsort((self.coordinates[self.beam_axis or "r"][hit_row], line))
        line, hit_row = line[order], hit_row[order]
        rows, starts, sizes = np.unique(line, return_index=True, return_counts=True)
        first = hit_row[np.repeat(starts, sizes)]
        distance = sum((self.coordinates[name][hit_row] - self.coordinates[name][first]) ** 2 for name in "xyz")
        return Paths(np.append(starts, len(line)), hit_row[np.lexsort((distance, line))], rows)


def _track_of_hit(tracks: Tracks) -> Ids:
    return np.repeat(np.arange(len(tracks)), np.diff(tracks.offsets))


def axis_across_planes(hits: Hits) -> str | None:
    """Return the axis across which all layers are planes, if there is one."""
    some = slice(None, None, len(hits) // _LAYER_SAMPLE + 1)
    layer = np.unique(hits.volume_id[some] + 1j * hits.layer_id[some], return_inverse=True)[1]
    counts = np.bincount(layer)

    def variance(values: Floats) -> Floats:
        return np.bincount(layer, (values - (np.bincount(layer, values) / counts)[layer]) ** 2) / counts

    spreads = {axis: variance(getattr(hits, axis)[some]) for axis in "zxy"}
    for axis, along in spreads.items():
        across = np.sum([spread for other, spread in spreads.items() if other != axis], axis=0)
        if across.any() and (along <= _THIN**2 * across).all() and (axis == "z" or np.ptp(getattr(hits, axis)) > 0):
            return axis
    return None


def headline_selection(truth: Truth) -> str:
    """Return the selection that suits the detector: cuts on pT and eta mean little for planes."""
    if truth.selected["prompt"].any() and (truth.rules.lhcb or not axis_across_planes(truth.hits)):
        return "prompt"
    return "all_but_one"
