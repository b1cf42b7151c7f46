"""`hitsieve cover`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from hitsieve.cli import barrel_options as barrel
from hitsieve.cli.options import Columns, Overwrite, Stats, Threads, Units, read_options


class Method(StrEnum):
    exact = "exact"
    fewest = "fewest"
    superpatch = "superpatch"


def cover(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Hits files, wedge files, or folders.")],
    output: Annotated[Path, typer.Option("-o", "--output", metavar="PATCHES", help="A .parquet or .csv file.")],
    size: barrel.Size = 16,
    method: Annotated[
        Method, typer.Option(help="'exact' and the slow 'fewest' lose nothing; 'superpatch' is the published one.")
    ] = Method.exact,
    wedges: barrel.Wedges = 128,
    min_pt: barrel.MinPt = 10,
    field: barrel.Field = None,
    beam: barrel.Beam = None,
    every_layer: barrel.EveryLayer = False,
    max_z0: barrel.MaxZ0 = 150,
    margin: Annotated[
        float | None, typer.Option(metavar="SIGMAS", help=f"{barrel.MARGIN_HELP} Default: 4, and 0 for wedge files.")
    ] = None,
    resolution: barrel.Resolution = 0.015,
    material: barrel.Material = 0.04,
    threads: Threads = None,
    stats: Stats = None,
    column: Columns = None,
    units: Units = None,
    overwrite: Overwrite = False,
) -> None:
    """Cut a barrel's hits into patches of a fixed size, so that every stiff track lies whole in one."""
    from hitsieve.api.cover import cover

    summary = cover(
        files,
        output,
        size=size,
        method=method.value,
        wedges=wedges,
        min_pt=min_pt,
        field=field,
        beam=beam,
        every_layer=every_layer,
        max_z0=max_z0,
        margin=margin,
        resolution=resolution,
        material=material,
        threads=threads,
        stats=stats,
        overwrite=overwrite,
        options=read_options(column, units),
    )
    typer.echo(summary)
