"""Options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hitsieve.support.errors import InputError

if TYPE_CHECKING:
    from hitsieve.io.options import ReadOptions

Files = Annotated[list[Path], typer.Argument(metavar="FILE...", help="Hits files, or folders of them.")]
TracksOutput = Annotated[
    Path,
    typer.Option(
        "-o",
        "--output",
        metavar="TRACKS",
        help="A .parquet, .csv, .csv.gz or .root file. A CSV with 'submission' in its name is TrackML's.",
    ),
]
Columns = Annotated[
    list[str] | None,
    typer.Option(
        "--column", metavar="OURS=THEIRS", help="The input's name for a column, as in layer_id=plane, or 'none'."
    ),
]
Units = Annotated[
    list[str] | None,
    typer.Option("--units", metavar="UNITS", help="The input's units if not mm, ns and GeV, as in cm,MeV."),
]
Threads = Annotated[int | None, typer.Option("--threads", min=1, metavar="N", help="Default: the usable cores.")]
Scheduler = Annotated[
    str | None, typer.Option("--scheduler", metavar="ADDRESS", help="Work on the Dask cluster with this scheduler.")
]
Stats = Annotated[
    Path | None, typer.Option("--stats", metavar="FILE.json", help="Write each event's counts and times here.")
]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace outputs even if they are not from hitsieve, or of another kind.")
]


def read_options(columns: list[str] | None, units: list[str] | None) -> "ReadOptions":
    """Make ReadOptions of `--column` and `--units`, each repeated or separated by commas."""
    from hitsieve.io.options import ReadOptions

    mapping = {}
    for pair in _separated(columns):
        ours, equals, theirs = (part.strip() for part in pair.partition("="))
        if not (ours and equals):
            raise InputError(f"--column {pair}: write it as OURS=THEIRS, such as layer_id=plane")
        mapping[ours.lower()] = "" if theirs.lower() == "none" else theirs
    return ReadOptions(mapping, _separated(units))


def _separated(values: list[str] | None) -> list[str]:
    return [part for value in values or () for part in value.split(",") if part.strip()]


def parse_range(text: str) -> tuple[str, tuple[float, float]]:
    try:
        name, ends = text.split("=")
        low, high = map(float, ends.split(":"))
    except ValueError:
        raise InputError(f"--range {text}: write it as NAME=LOW:HIGH, such as eta=-2.5:2.5") from None
    return name.strip().lower(), (low, high)
