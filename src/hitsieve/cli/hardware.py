"""`hitsieve hardware`."""

from pathlib import Path
from typing import Annotated

import typer

from hitsieve.cli.options import Columns, Overwrite, Units, parse_range, read_options
from hitsieve.support.errors import InputError


def hardware(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A model file or a preset.")],
    output: Annotated[Path, typer.Option("-o", "--output", metavar="DIR", help="The folder to write in.")],
    verify: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Check the circuit against the reference on this hits file or folder."),
    ] = None,
    ranges: Annotated[
        list[str] | None,
        typer.Option("--range", metavar="NAME=LOW:HIGH", help="Only the cells in this range of a track parameter."),
    ] = None,
    cells: Annotated[str | None, typer.Option(metavar="FIRST:STOP", help="Only these cells, STOP excluded.")] = None,
    pass_number: Annotated[int, typer.Option("--pass", metavar="N", help="Which of the model's passes.")] = 1,
    block: Annotated[int, typer.Option(metavar="N", help="Cells in a block, a power of two.")] = 64,
    depth: Annotated[
        int | None, typer.Option(metavar="N", help="Hits that a cell keeps, a power of two. Default: from the model.")
    ] = None,
    simulator: Annotated[
        str | None,
        typer.Option(metavar="verilator|builtin", help="Default: Verilator if installed. builtin only spot-checks."),
    ] = None,
    synthesis: Annotated[bool, typer.Option(help="Count LUTs and flip-flops, if Yosys is installed.")] = True,
    column: Columns = None,
    units: Units = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a model's cell array as Verilog, and verify it bit for bit."""
    from hitsieve.api.hardware import hardware

    circuit = hardware(
        model, output, verify=verify or None, cells=_numbers(cells), ranges=dict(map(parse_range, ranges or ())),
        pass_number=pass_number, block=block, depth=depth, simulator=simulator, synthesis=synthesis,
        options=read_options(column, units), overwrite=overwrite,
    )  # fmt: skip
    print(f"{circuit.describe()}\nwrote {output}: see report.md and datasheet.md there")


def _numbers(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    try:
        first, stop = map(int, text.replace(",", "").split(":"))
    except ValueError:
        raise InputError(f"--cells {text}: write it as FIRST:STOP, such as 0:1024") from None
    return first, stop
