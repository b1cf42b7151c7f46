"""Figures of merit, added up over events."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from hitsieve.data.columns import Floats
from hitsieve.evaluation.matching import Match
from hitsieve.evaluation.mix_up import MixUpGuard
from hitsieve.evaluation.residuals import residuals, species
from hitsieve.evaluation.statistics import Curve, Distribution, Profile, added

SELECTIONS = ("prompt", "primary", "all", "all_but_one")
EDGES = {
    "pt": np.array([0, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.7, 1, 1.5, 2, 3, 5, 7, 10, 20, 50, 100, 1000, 10_000]),
    "eta": np.arange(-40, 41) / 4,
    "phi": np.linspace(-np.pi, np.pi, 17),
    "radius": np.array([0, 1, 2, 5, 10, 20, 35, 50, 75, 100, 150, 200, 300, 500, 1000, 2000.0]),
}
PROFILED = ("pt", "eta")
_DECIMALS = 4


class Tally:
    """Takes one `Match` after another. A figure with nothing in its denominator is None.

    If `guarded`, it refuses tracks that seem to have been found in other events.
    """

    def __init__(self, guarded: bool = True) -> None:
        self.events, self._guard = 0, MixUpGuard() if guarded else None
        self._sums: dict[str, float] = defaultdict(float)
        self._counts: dict[str, int] = defaultdict(int)
        self.efficiency = {name: {axis: Curve(edges) for axis, edges in EDGES.items()} for name in SELECTIONS}
        self.fakes = {axis: Curve(EDGES[axis]) for axis in ("pt", "eta", "phi")}
        self.residuals: dict[str, Distribution] = defaultdict(Distribution)
        self.pulls: dict[str, Distribution] = defaultdict(Distribution)
        self.residual_profiles: dict[str, dict[str, Profile]] = defaultdict(_profiles)
        self.pull_profiles: dict[str, dict[str, Profile]] = defaultdict(_profiles)
        self.masses: dict[str, Distribution] = defaultdict(Distribution)

    def add(self, match: Match) -> "Tally":
        if self._guard is not None:
            self._guard.check(match)
        self.events += len(match.truth.events.ids)
        self._add_particles(match)
        self._add_tracks(match)
        self._add_fit(match)
        self._average("trackml_score", match.trackml_scores)
        return self

    def _average(self, name: str, values: np.ndarray) -> None:
        self._sums[name] = added(self._sums[name], values)
        self._counts[name] += len(values)

    def _add_particles(self, match: Match) -> None:
        for name, selected in match.truth.selected.items():
            found = match.found(name)[selected]
            self._average(name, found)
            for axis, curve in self.efficiency[name].items():
                curve.add(match.truth.kinematics[axis][selected], found)

    def _add_tracks(self, match: Match) -> None:
        tracks = match.tracks
        distinct = tracks.judged & ~tracks.duplicate
        prompt = tracks.matched & np.append(match.truth.selected["prompt"], False)[tracks.particle_row]
        self._average("fakes", tracks.fake[distinct])
        self._average("duplicates", tracks.duplicate[tracks.judged])
        self._average("hit_purity", tracks.purity[prompt])
        self._average("hit_efficiency", tracks.share[prompt])
        for axis, values in _track_kinematics(match, distinct).items():
            self.fakes[axis].add(values, tracks.fake[distinct])

    def _add_fit(self, match: Match) -> None:
        for name, compared in residuals(match).items():
            self.residuals[name].add(compared.residual)
            self.pulls[name].add(compared.pull)
            for axis in PROFILED:
                variable = match.truth.kinematics[axis][compared.particle_row]
                self.residual_profiles[name][axis].add(variable, compared.residual)
                self.pull_profiles[name][axis].add(variable, compared.pull)
        if "mass" in match.fitted.columns and match.truth.particles.has("pdg"):
            found = match.particles.found
            mass, codes = match.fitted["mass"][match.particles.track_row[found]], match.truth.particles["pdg"][found]
            for code in np.unique(abs(codes)):
                self.masses[species(int(code))[0]].add(mass[abs(codes) == code])

    def figures(self) -> dict[str, float | None]:
        """Return the fractions, unrounded."""
        names = (*SELECTIONS, "fakes", "duplicates", "hit_purity", "hit_efficiency", "trackml_score")
        return {name: self._sums[name] / self._counts[name] if self._counts[name] else None for name in names}

    def summary(self) -> dict[str, Any]:
        """Return everything as plain values: the fractions to four decimals, the counts behind them, and the rest."""
        result: dict[str, Any] = {
            name: None if value is None else round(value, _DECIMALS) for name, value in self.figures().items()
        }
        for name in SELECTIONS:
            result |= {f"{name}_particles": self._counts[name], f"{name}_found": int(self._sums[name])}
        return result | {
            "events": self.events,
            "tracks": self._counts["duplicates"],
            "fake_tracks": int(self._sums["fakes"]),
            "duplicate_tracks": int(self._sums["duplicates"]),
            "resolutions": _summaries(self.residuals),
            "pulls": _summaries(self.pulls),
            "masses": _summaries(dict(sorted(self.masses.items()))),
            "efficiency_against": {name: _rows(curves) for name, curves in self.efficiency.items()},
            "fakes_against": _rows(self.fakes),
            "resolutions_against": {name: _rows(each) for name, each in self.residual_profiles.items()},
            "pulls_against": {name: _rows(each) for name, each in self.pull_profiles.items()},
        }


def _profiles() -> dict[str, Profile]:
    return {axis: Profile(EDGES[axis]) for axis in PROFILED}


def _summaries(distributions: dict[str, Distribution]) -> dict[str, dict[str, float]]:
    return {name: distribution.summary() for name, distribution in distributions.items() if distribution.count}


def _rows(curves: Mapping[str, Curve | Profile]) -> dict[str, list[dict[str, float]]]:
    return {axis: curve.rows() for axis, curve in curves.items()}


def _track_kinematics(match: Match, wanted: np.ndarray) -> dict[str, Floats]:
    """Return the fitted pT, eta and phi. Without a fit, the direction is that from a track's first hit to its last."""
    hits, tracks = match.truth.hits, match.fitted
    position = np.stack([hits.x[match.hit_row], hits.y[match.hit_row], hits.z[match.hit_row]])
    outward = np.lexsort(((position**2).sum(axis=0), np.repeat(np.arange(len(tracks)), np.diff(tracks.offsets))))
    x, y, z = position[:, outward[tracks.offsets[1:][wanted] - 1]] - position[:, outward[tracks.offsets[:-1][wanted]]]
    with np.errstate(all="ignore"):
        chord = {"eta": np.arcsinh(z / np.hypot(x, y)), "phi": np.arctan2(y, x)}
    return chord | {name: tracks[name][wanted] for name in ("pt", "eta", "phi") if name in tracks.columns}
