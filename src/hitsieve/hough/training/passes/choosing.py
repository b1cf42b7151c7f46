"""Choosing a model's passes, their order and their cuts, by the tracks that they gain for their time.

Each pass removes the hits of its tracks, so the easy tracks go first and thin the event out for the hard ones. Every
range of momentum gets a pass. Any other must pay for itself, and covers as many of its cells as do. In the end,
neighbours change places if that pays too.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hitsieve.hough.model.contents import Pass
from hitsieve.hough.model.layers import T
from hitsieve.hough.training.array.binning import ArrayConfig
from hitsieve.hough.training.array.limits import Draft
from hitsieve.hough.training.passes import recipes
from hitsieve.hough.training.passes.layouts import draft_of, pass_of
from hitsieve.hough.training.passes.recipes import HOLED, INNER, LENIENT, NARROW, STRICT, Plan, Recipe, plan_of
from hitsieve.hough.training.passes.trial import State, Trial

_BUDGETS = 0.04, 0.12, 0.35, 1.0  # of the time so far
_SLOW = 1e9  # ns an event, from which only the smaller two are tried
_LEAST_GAIN = 0.02  # in merit, which is about that fraction of the time
_CLEAR_GAIN = 0.15  # for stricter cuts, which also lose tracks that the sample lacks, such as electrons
_HIGHER_ODDS = 3.0
_AFFORDABLE = 0.6  # of an event's fixed time: what a range of momentum may cost with a miss allowed
_FINER, _CHEAP, _NOTABLE = (5.0, 25.0), 1.1, 0.005  # times the hits; the time so far; and a fraction of the tracks
_TRIES = 3  # windows in a row for which allowing a miss was too dear
_SMALL = 1_000  # hits
_MORE_NOISE = 0.1  # of the hits, that events may have beyond the trial's: coarse bins would then cost dearly
_OVERWHELMED, _HOPELESS = 4, 6  # times an event's fixed time; beyond the second, only the quickest cuts are tried


class Choice(NamedTuple):
    recipe: Recipe
    made: Pass
    state: State | None  # after it


class OverwhelmedError(Exception):
    """The trial's events are too large to tell which further passes pay."""


def copes(trial: Trial, choice: Choice) -> bool:
    """Return whether the trial's events are of a size that this detector can resolve. If not, they prove nothing."""
    return choice.state is not None and choice.state.time < _OVERWHELMED * trial.start.time


class _Chooser:
    def __init__(self, trial: Trial, base: ArrayConfig, size_is_known: bool) -> None:
        self.trial, self.base, self.chosen = trial, base, list[Choice]()
        self._size_is_known, self._too_dear = size_is_known, 0

    @property
    def state(self) -> State | None:
        return self.chosen[-1].state if self.chosen else self.trial.start

    @property
    def can_go_on(self) -> bool:
        return self.state is not None and (self._size_is_known or copes(self.trial, self.chosen[-1]))

    def plan(self, recipe: Recipe) -> Plan:
        return plan_of(recipe, self.trial.model.families, self.base)

    def draft(self, recipe: Recipe) -> Draft:
        return draft_of(self.trial.model, self.plan(recipe))

    def next(self, recipe: Recipe) -> Recipe:
        """Return the recipe for the hits that are left now."""
        if self.state is None or not self.chosen:
            return recipe._replace(left=1.0)
        return recipe._replace(left=round(min(self.trial.left(self.state) + _MORE_NOISE, 1.0), 3))

    def tried(self, recipe: Recipe, draft: Draft) -> Choice | None:
        made = pass_of(self.trial.model, self.plan(recipe), draft)
        return None if made is None else Choice(recipe, made, self.trial.after(self.state, made))

    def merit(self, choice: Choice | None) -> float:
        return self.trial.merit(choice and choice.state)

    def better(self, choice: Choice, other: Choice | None, margin: float) -> Choice:
        return other if other and self.merit(other) > self.merit(choice) + margin else choice

    def with_cuts(self, choice: Choice, margin: float, **changes: float) -> Choice:
        """Return the choice with other cuts, if that gains more than the margin."""
        recipe = choice.recipe._replace(**changes)  # type: ignore[arg-type]
        made = replace(choice.made, cuts=self.plan(recipe).cuts)
        if made.cuts == choice.made.cuts:
            return choice
        return self.better(choice, Choice(recipe, made, self.trial.after(self.state, made)), margin)

    def is_dear(self, choice: Choice, factor: float = 2.0) -> bool:
        """Return whether a pass multiplies the time so far by more than this."""
        return self.state is not None and (choice.state is None or choice.state.time > factor * self.state.time)

    def cover(self, recipe: Recipe, draft: Draft) -> None:
        """Add a pass that a range of momentum needs, whatever it costs."""
        if (choice := self.tried(recipe, draft)) is None:
            return
        dear = self.is_dear(choice) and (self._size_is_known or copes(self.trial, choice))
        if dear:
            choice = self.with_cuts(choice, _CLEAR_GAIN, gate=recipes.TIGHTER_GATE)
        if (
            dear
            and choice.state
            and recipe == Recipe()
            and recipes.has_helices(self.trial.model.families[0], self.base)
        ):
            narrow = choice.recipe._replace(style=NARROW)
            choice = self.better(choice, self.tried(narrow, self.draft(narrow)), _CLEAR_GAIN)
        self.chosen.append(self._refined(choice) if recipe == Recipe() else choice)

    def _refined(self, choice: Choice) -> Choice:
        """The cheapest slices can be too wide to be linear. If a cheap pass loses tracks, try finer ones."""
        for factor in _FINER:
            if choice.state is None or self.is_dear(choice, _CHEAP) or self.trial.lost(choice.state) < _NOTABLE:
                break
            finer = choice.recipe._replace(left=factor)
            if choice is (choice := self.better(choice, self.tried(finer, self.draft(finer)), _CLEAR_GAIN)):
                break
        return choice

    def _within_budgets(self, recipe: Recipe, draft: Draft, time: float) -> Iterator[Choice]:
        for share in _BUDGETS[: 2 if time > _SLOW else None]:
            limited = share * time < draft.cost
            own = recipe._replace(budget=float(f"{share * time / self.base.hits:.3g}") * limited)
            if choice := self.tried(own, draft):
                yield choice
            if not limited:
                return

    def _styles(self, recipe: Recipe) -> list[Recipe]:
        """A window is tried with a miss allowed too, until that has proved too dear a few times in a row."""
        if recipe.style != STRICT or self._too_dear >= _TRIES:
            return [recipe]
        return [recipe._replace(style=LENIENT), recipe]

    def consider(self, recipe: Recipe, restyle: bool = True) -> None:
        """Add a pass if it pays."""
        recipe, state, best = self.next(recipe), self.state, None
        if state is None or not self.trial.could_pay(state, self.plan(recipe)):
            return
        for own in self._styles(recipe) if restyle else [recipe]:
            merit = -np.inf
            for choice in self._within_budgets(own, self.draft(own), state.time):
                best = self.better(best or choice, choice, 0)
                if merit >= (merit := self.merit(choice)):
                    break
            if best and own.style == LENIENT and not best.recipe.budget:  # all of its cells pay, so none can gain more
                break
        if best is not None and recipe.style == STRICT:
            self._too_dear = 0 if best.recipe.style == LENIENT else self._too_dear + 1
        if best is not None and best.state is not None and best.state.wrong > state.wrong:
            best = self.with_cuts(best, _LEAST_GAIN, odds=_HIGHER_ODDS)
        if best is not None and self.merit(best) > self.trial.merit(state) + _LEAST_GAIN:
            self.chosen.append(best)

    def _revise(self, place: int, changed: Sequence[Choice], margin: float) -> None:
        """Put these passes in place of as many from `place` on, if all the passes then gain more than the margin."""
        before = self.chosen
        self.chosen = before[:place]
        for choice in (*changed, *before[place + len(changed) :]):
            self.chosen.append(choice._replace(state=self.trial.after(self.state, choice.made)))
        if self.merit(self.chosen[-1]) <= self.merit(before[-1]) + margin:
            self.chosen = before

    def reorder(self, fixed: int) -> None:
        """Let each pass after the first `fixed` change places with the one before, if that pays."""
        for place in range(fixed + 1, len(self.chosen)):
            self._revise(place - 1, self.chosen[place - 1 : place + 1][::-1], _LEAST_GAIN)

    def tighten(self) -> None:
        """Narrow the first pass's gates if that pays, now that later passes may find what it then loses."""
        if len(self.chosen) > 1 and self.chosen[0].recipe.gate == 1:
            recipe = self.chosen[0].recipe._replace(gate=recipes.TIGHTER_GATE)
            made = replace(self.chosen[0].made, cuts=self.plan(recipe).cuts)
            self._revise(0, [Choice(recipe, made, None)], _CLEAR_GAIN / 2)


def choose_passes(trial: Trial, base: ArrayConfig, among: Sequence[Recipe] = ()) -> list[Choice]:
    """Return passes for the trial's events. `among` are those of the usual size of event, if this is another.

    Raise OverwhelmedError if smaller events are needed.
    """
    families = trial.model.families
    chooser = _Chooser(trial, base, size_is_known=bool(among) or not trial.model.provenance["guessed_hits"])
    if recipes.has_one_range(families, base):
        draft, helices = chooser.draft(recipe := Recipe()), recipes.has_helices(families[0], base)
        untimed = trial.model.layers.dimensions <= T  # with time, narrower cells are often dearer
        if among and helices and untimed and draft.estimate > _HOPELESS * trial.start.time:
            draft = chooser.draft(recipe := Recipe(NARROW, gate=recipes.TIGHTER_GATE))
        chooser.cover(recipe, draft)
        if helices and recipes.often_stops(families[0]):
            chooser.consider(Recipe(INNER, layers=5))
            chooser.tighten()
        return chooser.chosen
    for group in range(len(recipes.by_stiffness(families[0]))):
        draft = chooser.draft(recipe := chooser.next(Recipe(LENIENT, group=group)))
        if draft.estimate > _AFFORDABLE * trial.start.time:
            draft = chooser.draft(recipe := recipe._replace(style=STRICT))
        chooser.cover(recipe, draft)
    covering = len(chooser.chosen)
    if covering and not among and base.hits > _SMALL and not chooser.can_go_on:
        raise OverwhelmedError
    strict = {each.recipe.group for each in chooser.chosen if each.recipe.style == STRICT}
    further = [each._replace(budget=0.0, odds=0.0) for each in among if each.layers or each.style == HOLED]
    for recipe in further if among else recipes.further_recipes(families):
        if recipe.style != HOLED or recipe.group in strict:
            chooser.consider(recipe, restyle=not among)
    if not among:
        chooser.reorder(covering)
    return chooser.chosen
