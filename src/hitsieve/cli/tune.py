"""hitsieve tune"""

from typing import Annotated

import typer

from hitsieve.cli.explain import Selection
from hitsieve.cli.options import Columns, Files, Overwrite, Units, read_options
from hitsieve.cli.train import ModelOutput


def tune(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A model file or a preset.")],
    files: Files,
    output: ModelOutput,
    efficiency: Annotated[float | None, typer.Option(help="The least to keep. Default: the model's own.")] = None,
    loss: Annotated[float, typer.Option(help="Efficiency that may be given up for speed, as in 0.005.")] = 0.0,
    fakes: Annotated[float, typer.Option(help="The largest fraction of fakes.")] = 0.005,
    selection: Selection = None,
    events: Annotated[int, typer.Option(min=1, help="The most events to use.")] = 50,
    column: Columns = None,
    units: Units = None,
    overwrite: Overwrite = False,
) -> None:
    """Search bins, thresholds and window widths on labelled events, for the fastest model that meets a goal."""
    from hitsieve.api.tune import tune

    result = tune(
        model, files, output, efficiency=efficiency, loss=loss, fakes=fakes, selection=selection, events=events,
        options=read_options(column, units), overwrite=overwrite,
    )  # fmt: skip
    print(f"{'bins for hits':>13} {'misses':>6} {'width':>5} {'odds':>4} {'cells':>13} {'ms':>8} efficiency   fakes")
    for trial in sorted(result.trials, key=lambda trial: trial.seconds):
        hits, misses, width, odds = trial.settings
        marks = "  as given" * (trial is result.trials[0]) + "  chosen" * (trial is result.best)
        print(
            f"{hits:13,} {'auto' if misses is None else misses:>6} {width:5.2f} {odds:+4.0f} {trial.cells:13,} "
            f"{1000 * trial.seconds:8.1f} {trial.efficiency:10.2%} {trial.fakes:7.2%}{marks}"
        )
    verdict = "No trial met it, and the nearest was chosen" if result.goal.shortfall(result.best) else "It is met"
    print(f"The goal is {result.goal.efficiency:.2%} with at most {result.goal.fakes:.2%} fakes. {verdict}.")
    print(f"wrote {output}")
