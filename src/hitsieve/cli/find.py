"""`hitsieve find`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from hitsieve.cli.options import Columns, Files, Overwrite, Scheduler, Stats, Threads, TracksOutput, Units, read_options


class Backend(StrEnum):
    cpu = "cpu"
    cuda = "cuda"
    reference = "reference"


def find(
    files: Files,
    model: Annotated[str, typer.Option("--model", metavar="MODEL", help="A model file, or a preset's name.")],
    output: TracksOutput,
    beam_constraint: Annotated[
        bool, typer.Option("--beam-constraint", help="Fit prompt tracks as coming from the sample's beam spot.")
    ] = False,
    residuals: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write each hit's unbiased residual and its error here.")
    ] = None,
    threads: Threads = None,
    backend: Annotated[Backend, typer.Option(help="'reference' is the literal algorithm, and slow.")] = Backend.cpu,
    scheduler: Scheduler = None,
    stats: Stats = None,
    column: Columns = None,
    units: Units = None,
    overwrite: Overwrite = False,
) -> None:
    """Find and fit tracks with a trained model. An interrupted run resumes when it is repeated."""
    from hitsieve.api.find import find

    options = read_options(column, units)
    typer.echo(
        find(
            files,
            model,
            output,
            beam_constraint=beam_constraint,
            residuals=residuals,
            backend=backend.value,
            threads=threads,
            scheduler=scheduler,
            stats=stats,
            options=options,
            overwrite=overwrite,
        )
    )
