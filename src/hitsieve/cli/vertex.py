"""`hitsieve vertex`."""

from pathlib import Path
from typing import Annotated

import typer

from hitsieve.cli.options import Overwrite, Stats


def vertex(
    tracks: Annotated[Path, typer.Argument(metavar="TRACKS", help="Fitted tracks from a collider, of any finder.")],
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="VERTICES", help="A .parquet, .csv, .csv.gz or .root file.")
    ],
    stats: Stats = None,
    overwrite: Overwrite = False,
) -> None:
    """Find and fit primary vertices, using the tracks' times if they have them."""
    from hitsieve.api.vertex import vertex

    typer.echo(vertex(tracks, output, stats=stats, overwrite=overwrite))
