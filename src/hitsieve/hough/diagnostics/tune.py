"""Searching bins, thresholds and window widths on labelled events (Ristori, section 5).

The track model is kept and the cells are laid out anew. From the model as it is, one setting at a time is varied, and
the best so far is kept.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from time import thread_time
from typing import NamedTuple

from hitsieve.data import Hits, Tracks
from hitsieve.hough.finder import HoughFinder
from hitsieve.hough.model import Model
from hitsieve.hough.training.passes.layouts import laid_out_again
from hitsieve.support.errors import InputError
from hitsieve.support.progress import progress

Judge = Callable[[list[Tracks]], tuple[float, float]]  # each event's tracks -> efficiency, fakes
_TIMING_NOISE = 0.03  # a setting must be this much faster to count as faster


class Settings(NamedTuple):
    hits: int  # that the bins are chosen for: more gives finer bins
    misses: int | None
    width: float
    odds: float  # added to each pass's least log odds


@dataclass(frozen=True)
class Trial:
    settings: Settings
    cells: int
    seconds: float  # CPU, for one event
    efficiency: float
    fakes: float


@dataclass(frozen=True)
class Goal:
    efficiency: float
    fakes: float

    def shortfall(self, trial: Trial) -> float:
        return max(self.efficiency - trial.efficiency, 0) + max(trial.fakes - self.fakes, 0)

    def prefers(self, trial: Trial, best: Trial) -> bool:
        return (self.shortfall(trial), trial.seconds * (1 + _TIMING_NOISE)) < (self.shortfall(best), best.seconds)


@dataclass(frozen=True)
class Tuning:
    model: Model
    goal: Goal
    best: Trial
    trials: list[Trial]  # the first is the model as it was


def _measured(model: Model, settings: Settings, events: Sequence[Hits], judge: Judge) -> Trial:
    finder = HoughFinder(model)
    finder(events[0])  # compiles, and fills the seed tables
    began = thread_time()
    tracks = [finder(hits).tracks for hits in events]
    return Trial(settings, model.cell_count, (thread_time() - began) / len(events), *judge(tracks))


def _with(model: Model, now: Settings, settings: Settings) -> Model:
    """`model` has the settings `now`."""
    model = replace(model, layouts=(), provenance=model.provenance | {"odds": settings.odds, "summary": []})
    if settings._replace(odds=now.odds) != now:
        return laid_out_again(model, hits=settings.hits, misses=settings.misses, width=settings.width)
    cuts = [each.cuts._replace(min_odds=each.cuts.min_odds + settings.odds - now.odds) for each in model.passes]
    return replace(model, passes=tuple(replace(each, cuts=own) for each, own in zip(model.passes, cuts, strict=True)))


def tune(model: Model, events: Sequence[Hits], judge: Judge, goal_for: Callable[[Trial], Goal]) -> Tuning:
    """Return the fastest model that meets the goal, or else the nearest to it."""
    given, typical = model.provenance["options"], sum(map(len, events)) // len(events) + 1
    hits = int(given["hits"] or model.provenance["hits"])
    start = Settings(hits, given["misses"], given["width"], model.provenance.get("odds", 0.0))
    trials = [_measured(model, start, events, judge)]
    goal, best, chosen = goal_for(trials[0]), trials[0], model
    choices: dict[str, list] = {
        "hits": [typical // 2 + 1, typical, 2 * typical],
        "misses": [0, 1, 2],
        "width": [0.7, 0.85, 1.25],
        "odds": [-2.0, 3.0],
    }
    for name, value in progress([(name, value) for name, values in choices.items() for value in values], "Tuning"):
        settings = best.settings._replace(**{name: value})
        if any(trial.settings == settings for trial in trials):
            continue
        try:
            candidate = _with(chosen, best.settings, settings)
            trials.append(_measured(candidate, settings, events, judge))
        except InputError:  # these cells are too coarse for the events
            continue
        if goal.prefers(trials[-1], best):
            best, chosen = trials[-1], candidate
    return Tuning(chosen, goal, best, trials)
