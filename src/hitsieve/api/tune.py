"""A Model and labelled events to a better Model."""

from dataclasses import replace
from itertools import islice
from os import PathLike

from hitsieve.api.explain import selection_of
from hitsieve.api.outputs import require_outputs
from hitsieve.api.read import EventSource, as_events, items_of
from hitsieve.data import Tracks
from hitsieve.evaluation import Tally, match, truth_of
from hitsieve.hough.diagnostics import tune as tuning
from hitsieve.hough.model import Model
from hitsieve.io.options import DEFAULTS, ReadOptions
from hitsieve.presets import load_model
from hitsieve.support.errors import InputError
from hitsieve.support.kinds import Kind


def tune(
    model: Model | str | PathLike,
    source: EventSource,
    output: str | PathLike | None = None,
    *,
    efficiency: float | None = None,
    loss: float = 0.0,
    fakes: float = 0.005,
    selection: str | None = None,
    events: int = 50,
    options: ReadOptions = DEFAULTS,
    overwrite: bool = False,
) -> tuning.Tuning:
    """Search for the fastest model that meets a goal on the first `events` labelled events of `source`.

    The goal is at most `fakes`, and at least `efficiency` in a `selection` of `evaluate`. That defaults to the model's
    own efficiency less `loss`. All are fractions. The result has the `model`, its figures as `best`, and all `trials`.
    If no trial meets the goal, the model is the nearest to it.
    """
    for name, value in {"efficiency": efficiency or 0, "loss": loss, "fakes": fakes}.items():
        if not 0 <= value <= 1:
            raise InputError(f"{name} is {value}: give a fraction from 0 to 1, such as 0.99")
    items = items_of(source, options)
    require_outputs([(Kind.MODEL, output)], items, model, overwrite=overwrite)
    loaded = load_model(model)
    options = replace(options, clusters=loaded.uses_clusters)
    truths = [truth_of(event) for event in islice(as_events(items, truth=True, options=options), max(events, 0))]
    if not truths:
        raise InputError("there are no events to tune on: give labelled events")
    chosen = selection_of(loaded, max(truths, key=lambda truth: len(truth.hits)), selection)

    def judge(tracks: list[Tracks]) -> tuple[float, float]:
        tally = Tally()
        for found, truth in zip(tracks, truths, strict=True):
            tally.add(match(found, truth))
        figures = tally.figures()
        if (efficiency := figures[chosen]) is None:
            raise InputError(f"the events have no particle of the selection '{chosen}': choose another")
        return efficiency, figures["fakes"] or 0.0

    def goal_for(start: tuning.Trial) -> tuning.Goal:
        return tuning.Goal(start.efficiency - loss if efficiency is None else efficiency, fakes)

    result = tuning.tune(loaded, [truth.hits for truth in truths], judge, goal_for)
    if output is not None:
        result.model.save(output, overwrite=overwrite)
    return result
