"""`hitsieve evaluate`."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from hitsieve.cli.options import Columns, Files, Overwrite, Units, read_options


def evaluate(
    tracks: Annotated[Path, typer.Argument(metavar="TRACKS", help="Found tracks, ours or another finder's.")],
    files: Files,
    as_json: Annotated[bool, typer.Option("--json", help="Print every figure as one line of JSON.")] = False,
    report: Annotated[Path | None, typer.Option(metavar="FILE.html", help="Write plots and an event display.")] = None,
    compare: Annotated[Path | None, typer.Option(metavar="TRACKS", help="A second finder's tracks.")] = None,
    stats: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE.json", help="Times from 'find --stats' for the report; again for --compare's."),
    ] = None,
    column: Columns = None,
    units: Units = None,
    overwrite: Overwrite = False,
) -> None:
    """Measure efficiency, fakes, duplicates, resolutions and pulls against the events' truth."""
    from hitsieve.api.evaluate import evaluate

    options = read_options(column, units)
    result = evaluate(
        tracks, files, compare=compare, report=report, stats=stats or (), options=options, overwrite=overwrite
    )
    if as_json:
        typer.echo(json.dumps(result, allow_nan=False))
    else:
        _print([(tracks, result)] + ([(compare, result["compared"])] if compare else []))


def _print(results: Sequence[tuple[Path, dict[str, Any]]]) -> None:
    from hitsieve.evaluation.tables import FIT_HEADER, figure_rows, fit_rows

    events = results[0][1]["events"]
    header = [f"{events:,} event{'s' * (events != 1)}", *(str(path) for path, _ in results)]
    tables = [[header, *figure_rows([summary for _, summary in results])]]
    for path, summary in results:
        if rows := fit_rows(summary):
            tables.append([[str(path) if len(results) > 1 else "parameter", *FIT_HEADER], *rows])
    typer.echo("\n\n".join(map(_aligned, tables)))


def _aligned(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("   ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
