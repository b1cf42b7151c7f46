"""`hitsieve find`."""

from enum import StrEnum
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
            backend=backend.value,
            threads=threads,
            scheduler=scheduler,
            stats=stats,
            options=options,
            overwrite=overwrite,
        )
    )
