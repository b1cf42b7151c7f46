"""The data sheet, the report, and the tables that tie a circuit to its model."""

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from hitsieve.circuit.design import Circuit
from hitsieve.circuit.region import Boxes
from hitsieve.circuit.synthesis import SCRIPT
from hitsieve.circuit.verilog import filled
from hitsieve.hough.model.array import cell_count

_SIMULATED = {
    "verilator": "Verilator ran the Verilog of the blocks",
    "builtin": "Amaranth's simulator ran the logic from which the Verilog is written",
}


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [
        header,
        ["---"] * len(header),
        *([f"{v:,}" if isinstance(v, int) else str(v) for v in row] for row in rows),
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _as_text(name: str) -> str:
    """Return a user's name for a column, with whatever Markdown or HTML could act on as character references."""
    return re.sub(r"[^A-Za-z0-9 ]", lambda match: f"&#{ord(match[0])};", name)


def _meanings(circuit: Circuit) -> list[str]:
    names = circuit.model.coordinates.names
    if circuit.model.layers.cylindrical:
        meanings = ["phi", "z on a barrel and r on a disk", *map(_as_text, names[2:])]
    else:
        meanings = list(map(_as_text, names))
    return ["t less the flight time of light from the origin" if each == "t" else each for each in meanings]


def data_sheet(circuit: Circuit) -> str:
    shape = circuit.shape
    ports = ((f"`{p.name}`", "out" if p.output else "in", p.bits, p.meaning) for p in shape.array_ports)
    stops = np.cumsum(list(shape.word.values()))
    fields = [
        (f"{stop - 1}:{stop - bits}", f"`{name}`") for (name, bits), stop in zip(shape.word.items(), stops, strict=True)
    ]
    return filled(
        "datasheet.md",
        cells=f"{len(circuit.numbers):,}",
        pass_number=circuit.pass_number,
        fingerprint=circuit.model.fingerprint[:16],
        blocks=f"{shape.blocks:,}",
        block=shape.block,
        depth=shape.depth,
        voters=shape.voters,
        ports=_table(("port", "direction", "bits", "meaning"), ports),
        coordinates=_table(("coordinate", "is"), zip(shape.coordinates, _meanings(circuit), strict=False)),
        fields=_table(("bits", "field"), reversed(fields)),
        id_bits=shape.cell_bits - shape.index_bits,
        latency=shape.blocks + 2,
    )


def _timing(circuit: Circuit) -> str:
    checked = circuit.verification
    if checked is None:
        return (
            "Not measured: give `--verify FILE`. By design, an event takes a clock for each hit and one more while the "
            f"output keeps up, and an event that fires no cell has a latency of {circuit.shape.blocks + 2:,} clocks."
        )
    if checked.difference:
        return f"**FAIL.** {_SIMULATED[checked.simulator]}, and {checked.difference}."
    scope = f" in a spot check on {checked.spot_check}" * bool(checked.spot_check)
    paragraphs = [
        f"**PASS.** {_SIMULATED[checked.simulator]}{scope}, once at full speed and once with gaps in the input and a "
        "stalling output. Both times the cells and their hits were the reference's.",
        *(f"Warning: {text}." for text in circuit.warnings),
    ]
    if checked.spot_check:
        return "\n\n".join([*paragraphs, "A spot check does not measure clocks."])
    header = "event", "hits in", "fired cells", "overflowed", "beats out", "clocks", "clocks less hits", "latency"
    rows = [
        (str(e.event_id), e.hits, e.fired, e.overflowed, e.beats, e.clocks, e.clocks - e.hits, e.latency)
        for e in checked.events
        if e.clocks
    ]
    paragraphs += [
        "Measured at full speed, with the events back to back. Clocks run from one event's end to the next one's at "
        "the input, and the latency from an event's end going in to its end coming out.",
        _table(header, rows),
    ]
    if any(e.clocks and e.clocks > e.hits + 1 for e in checked.events):
        paragraphs.append(
            "Where the clocks exceed the hits by more than one, the input waited for the output, which gives one hit "
            "of one fired cell a clock. An end is taken before it waits, so its wait counts towards the next event. "
            "Cells that fire less often by chance shorten it: train with more cells, narrower windows or fewer misses."
        )
    return "\n\n".join(paragraphs)


def _resources(circuit: Circuit) -> str:
    used = circuit.resources
    if used is None:
        return "LUTs and flip-flops were not counted: that needs Yosys installed, and no `--no-synthesis`."
    counts = used.logic_luts, used.memory_luts, used.flip_flops, used.block_rams, used.latches
    sizes = {
        "one block (measured)": 1,
        "this array (extrapolated)": circuit.shape.blocks,
        "the whole model (extrapolated)": circuit.model_blocks,
    }
    header = "", "blocks", "LUTs as logic", "LUTs as memory", "flip-flops", "block RAMs", "latches"
    table = _table(header, ((name, blocks, *(blocks * count for count in counts)) for name, blocks in sizes.items()))
    primitives = ", ".join(f"{count:,} `{name}`" for name, count in used.primitives.items())
    return (
        f"{table}\n\nCounted by {used.tool} after `{SCRIPT}`, with no optimisation across modules: {primitives}. The "
        "extrapolated rows are multiples of the first. They leave out the input's fan-out, and other regions and "
        "passes may need another depth or other widths."
    )


def report(circuit: Circuit) -> str:
    shape = circuit.shape
    return (
        f"# Report\n\nThis array holds {len(circuit.numbers):,} of the {cell_count(circuit.cells):,} cells of pass "
        f"{circuit.pass_number}, in {shape.blocks:,} blocks of {shape.block}. A cell keeps {shape.depth} hits. "
        f"The whole model has {circuit.model.cell_count:,} cells, and would need {circuit.model_blocks:,} blocks "
        f"(extrapolated).\n\n## Clocks per event and latency\n\n{_timing(circuit)}\n\n"
        f"## Resources\n\n{_resources(circuit)}\n\n"
        "## Clock rate\n\nNot measured: the design has not been placed and routed. All times here are in clocks.\n"
    )


def _write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows([header, *rows])


def write_pages(folder: Path, circuit: Circuit) -> None:
    model, cells, axes = circuit.model, circuit.cells, len(circuit.shape.coordinates)
    (folder / "datasheet.md").write_text(data_sheet(circuit))
    (folder / "report.md").write_text(report(circuit))

    boxes = Boxes.of(model, model.passes[circuit.pass_number - 1])
    centres = zip(circuit.numbers, boxes.centres(circuit.numbers), strict=True)
    _write_csv(
        folder / "cells.csv",
        ["position", "cell", *(f"centre_{name}" for name in boxes.names)],  # no spreadsheet takes that for a formula
        ((position, number, *(f"{v:.7g}" for v in centre)) for position, (number, centre) in enumerate(centres)),
    )
    grids = {"origin": cells.origin, "scale": cells.scale, "bins": cells.bins}
    _write_csv(
        folder / "layers.csv",
        ["volume_id", "layer_id", "layer", *(f"{c}_{name}" for c in circuit.shape.coordinates for name in grids)],
        (
            (*key, layer, *(grid[layer, axis] for axis in range(axes) for grid in grids.values()))
            for key, layer in zip(model.layers.keys, model.layers.key_layer, strict=True)
        ),
    )
