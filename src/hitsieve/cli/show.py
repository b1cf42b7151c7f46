"""`hitsieve show`."""

from pathlib import Path
from typing import Annotated

import typer

from hitsieve.cli.options import Columns, Overwrite, Units, read_options


def show(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A hits file, a folder of them, or a wedge file.")],
    output: Annotated[Path, typer.Option("-o", "--output", metavar="PICTURE", help="A .png, .pdf or .svg file.")],
    tracks: Annotated[Path | None, typer.Option("--tracks", metavar="TRACKS", help="Draw these tracks too.")] = None,
    event: Annotated[int | None, typer.Option(metavar="ID", help="Which event. Default: the first.")] = None,
    model: Annotated[
        str | None, typer.Option("--model", metavar="MODEL", help="Draw a slice of this model's Hough array.")
    ] = None,
    wedge: Annotated[int | None, typer.Option(min=0, metavar="N", help="Draw this wedge and its cover.")] = None,
    size: Annotated[int, typer.Option(metavar="N", help="For a cover: hits in a superpoint.")] = 16,
    method: Annotated[str, typer.Option(metavar="NAME", help="For a cover: exact, fewest or superpatch.")] = "exact",
    under_test: Annotated[
        bool, typer.Option("--under-test", help="Draw that plane's residuals and efficiency. FILE may be the tracks.")
    ] = False,
    column: Columns = None,
    units: Units = None,
    overwrite: Overwrite = False,
) -> None:
    """Draw an event with its tracks, a slice of the Hough array, a wedge with its cover, or a plane under test."""
    from hitsieve.api.show import show

    options = read_options(column, units)
    figure = show(
        file,
        tracks,
        output,
        event=event,
        model=model,
        wedge=wedge,
        size=size,
        method=method,
        under_test=under_test,
        options=options,
        overwrite=overwrite,
    )
    if under_test and figure is not None:
        typer.echo(f"{figure.get_suptitle()}\nwrote {output}")
