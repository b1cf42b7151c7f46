"""`hitsieve simulate`."""

from pathlib import Path
from typing import Annotated

import typer

from hitsieve.cli.options import Overwrite


def simulate(
    detector: Annotated[
        str,
        typer.Argument(
            help="A TOML file, or one of trackml, trackml-all, pixel-barrel, planes, telescope, muon-collider, velo "
            "and velo-timed."
        ),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder to write to.")],
    sample: Annotated[
        int | None, typer.Option(metavar="TRACKS", help="Make a training sample of single tracks.")
    ] = None,
    events: Annotated[int | None, typer.Option(metavar="N", help="Make events.")] = None,
    pileup: Annotated[
        float | None, typer.Option(metavar="MU", help="Mean collisions in an event. Default: the detector's.")
    ] = None,
    background: Annotated[
        int | None, typer.Option(metavar="HITS", help="Noise hits in an event. Default: the detector's.")
    ] = None,
    seed: Annotated[int, typer.Option(help="The same seed gives the same files.")] = 0,
    packed: Annotated[bool, typer.Option("--packed", help="Put small events by the thousand in each file.")] = False,
    threads: Annotated[int | None, typer.Option(help="Events made at once. Default: the usable cores.")] = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Simulate a training sample, or events, with their truth."""
    from hitsieve.api.simulate import plan, simulate_to_folder

    job = plan(detector, sample, events, pileup, background, seed)
    hits, others = simulate_to_folder(job, output, threads, scheduler, packed=packed, overwrite=overwrite)
    made = f"a sample of {sample:,} tracks" if sample else f"{events:,} event{'s' * (events != 1)}"
    print(f"Wrote {made} with {hits:,} hits to {output}")
    if others:
        typer.echo(f"hitsieve: {output} also holds {others:,} events of an earlier run", err=True)
