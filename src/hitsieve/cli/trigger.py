"""`hitsieve trigger`."""

from typing import Annotated

import typer

from hitsieve.cli import barrel_options as barrel
from hitsieve.cli.options import Columns, Files, Overwrite, Scheduler, Stats, Threads, TracksOutput, Units, read_options


def trigger(
    files: Files,
    output: TracksOutput,
    field: barrel.Field = None,
    beam: barrel.Beam = None,
    every_layer: barrel.EveryLayer = False,
    min_pt: barrel.MinPt = 10,
    wedges: barrel.Wedges = 128,
    size: barrel.Size = 16,
    max_z0: barrel.MaxZ0 = 200,
    margin: Annotated[float, typer.Option(metavar="SIGMAS", help=barrel.MARGIN_HELP)] = 4,
    resolution: barrel.Resolution = 0.015,
    material: barrel.Material = 0.04,
    threads: Threads = None,
    scheduler: Scheduler = None,
    stats: Stats = None,
    column: Columns = None,
    units: Units = None,
    overwrite: Overwrite = False,
) -> None:
    """Find every track above a pT threshold in a barrel of cylinders, with no training."""
    from hitsieve.api.trigger import trigger

    summary = trigger(
        files,
        output,
        field=field,
        beam=beam,
        every_layer=every_layer,
        min_pt=min_pt,
        wedges=wedges,
        size=size,
        max_z0=max_z0,
        margin=margin,
        resolution=resolution,
        material=material,
        threads=threads,
        scheduler=scheduler,
        stats=stats,
        overwrite=overwrite,
        options=read_options(column, units),
    )
    typer.echo(summary)
