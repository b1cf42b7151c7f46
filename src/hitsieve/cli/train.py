"""hitsieve train"""

from pathlib import Path
from typing import Annotated

import typer

from hitsieve.cli.options import Columns, Files, Overwrite, Units, parse_range, read_options
from hitsieve.support.errors import InputError

ModelOutput = Annotated[Path, typer.Option("-o", "--output", metavar="MODEL", help="The model file to write.")]


def train(
    files: Files,
    output: ModelOutput,
    frame: Annotated[str | None, typer.Option(metavar="cylindrical|cartesian")] = None,
    symmetric: Annotated[bool | None, typer.Option(help="Whether the detector is the same at every phi.")] = None,
    time: Annotated[bool | None, typer.Option(help="Whether to use the hits' times.")] = None,
    displaced: Annotated[bool | None, typer.Option(help="Whether to add passes for displaced tracks.")] = None,
    clusters: Annotated[bool | None, typer.Option(help="Whether to learn the sizes of clusters.")] = None,
    impact: Annotated[
        float, typer.Option(metavar="MM", help="Also find tracks that miss the beam by this much.")
    ] = 1.0,
    layers: Annotated[str | None, typer.Option(metavar="[VOLUME:]LAYER,...", help="Use only these layers.")] = None,
    under_test: Annotated[
        str | None,
        typer.Option(metavar="[VOLUME:]LAYER", help="Leave this plane out of finding and fitting, and measure it."),
    ] = None,
    ranges: Annotated[
        list[str] | None, typer.Option("--range", metavar="NAME=LOW:HIGH", help="A parameter's range, as in eta=-2:2.")
    ] = None,
    method: Annotated[
        str, typer.Option(metavar="smooth|extremes", help="extremes: each cell's minimum and maximum, as in the paper.")
    ] = "smooth",
    hits: Annotated[int | None, typer.Option(help="Hits in a typical event, which the bins are chosen for.")] = None,
    cells: Annotated[int | None, typer.Option(help="The most cells that a pass may have.")] = None,
    thorough: Annotated[float, typer.Option(help="What a track is worth in time, relative to the default.")] = 1.0,
    width: Annotated[float, typer.Option(help="Of the cells' windows, relative to the default.")] = 1.0,
    misses: Annotated[int | None, typer.Option(help="Layers of a cell that may lack a hit, 0 to 3.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Keep the model even if it fails its own check.")] = False,
    column: Columns = None,
    units: Units = None,
    overwrite: Overwrite = False,
) -> None:
    """Learn a finder from simulated tracks, or from a test beam's recorded events. What is not given is inferred."""
    from hitsieve.api.train import train

    tested = _layers("--under-test", under_test) or [None]
    if len(tested) > 1:
        raise InputError(f"--under-test {under_test}: name one plane, and train a model for each")
    model = train(
        files,
        output,
        options=read_options(column, units),
        overwrite=overwrite,
        force=force,
        frame=frame and frame.lower(),
        symmetric=symmetric,
        time=time,
        displaced=displaced,
        clusters=clusters,
        impact=impact,
        layers=_layers("--layers", layers),
        under_test=tested[0],
        ranges=dict(map(parse_range, ranges or ())),
        method=method,
        hits=hits,
        cells=cells,
        width=width,
        thorough=thorough,
        misses=misses,
    )
    print(f"{model.describe()}\nwrote {output}")


def _layers(option: str, text: str | None) -> tuple[tuple[int, int], ...] | None:
    try:
        pairs = [part.rpartition(":") for part in text.split(",")] if text else []
        return tuple((int(volume or 0), int(layer)) for volume, _, layer in pairs) or None
    except ValueError:
        raise InputError(f"{option} {text}: write whole numbers, as in 0,1,2 or 8:2,8:4,13:2") from None
