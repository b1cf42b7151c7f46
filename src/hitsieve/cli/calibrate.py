"""`hitsieve calibrate`."""

from pathlib import Path
from typing import Annotated

import typer

from hitsieve.cli.options import Columns, Files, Overwrite, Units, read_options
from hitsieve.cli.train import ModelOutput


def calibrate(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A model file, or a preset's name.")],
    files: Files,
    output: ModelOutput,
    field: Annotated[
        float | None, typer.Option(metavar="TESLA", help="The field at the beam, if not the sample's.")
    ] = None,
    report: Annotated[
        Path | None,
        typer.Option(metavar="FILE.html", help="Draw the residuals before and after, shifts and dead modules."),
    ] = None,
    constants: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write each module's shifts, clock and state, as Parquet or CSV."),
    ] = None,
    column: Columns = None,
    units: Units = None,
    overwrite: Overwrite = False,
) -> None:
    """Fit a model to a real detector's recorded events: the beam, alignment, dead modules, clocks and resolutions."""
    from hitsieve.api.calibrate import calibrate

    calibrated = calibrate(
        model,
        files,
        output,
        field=field,
        report=report,
        constants=constants,
        options=read_options(column, units),
        overwrite=overwrite,
    )
    typer.echo(f"{calibrated.describe()}\nwrote {', '.join(str(path) for path in (output, constants, report) if path)}")
