"""A Model to Verilog."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from hitsieve.api.outputs import require_outputs
from hitsieve.api.read import EventSource, as_events, items_of
from hitsieve.circuit.region import Boxes, choose_pass, select
from hitsieve.circuit.shape import DEFAULT_BLOCK, MAX_BLOCK, MAX_DEPTH, require_power_of_two, shape_for
from hitsieve.hough.model import Model
from hitsieve.hough.voting.reference import live_limits
from hitsieve.io.options import DEFAULTS, ReadOptions
from hitsieve.presets import load_model
from hitsieve.support.errors import import_extra
from hitsieve.support.kinds import Kind

if TYPE_CHECKING:
    from hitsieve.circuit.design import Circuit


def hardware(
    model: Model | str | os.PathLike,
    output: str | os.PathLike,
    *,
    verify: EventSource | None = None,
    cells: tuple[int, int] | None = None,
    ranges: Mapping[str, tuple[float, float]] | None = None,
    pass_number: int = 1,
    block: int = DEFAULT_BLOCK,
    depth: int | None = None,
    simulator: str | None = None,
    synthesis: bool = True,
    options: ReadOptions = DEFAULTS,
    overwrite: bool = False,
) -> "Circuit":
    """Write one pass's cell array to the folder `output`: Verilog, its limits, a data sheet and a report.

    A region of a large array is chosen by `cells`, the first number and one past the last, or by `ranges` of track
    parameters, such as `{"phi": (0, 0.01), "eta": (1, 1.02)}`. `block` is the cells in a block, and `depth` the hits
    that a cell keeps; the default holds those of the model's typical event with a margin.

    `verify` is anything that `read` takes. Its events go through the circuit and the reference vote, and become a test
    bench. On any difference the files are still written, and VerificationError, an InputError, is raised. `simulator`
    is "verilator", the default where that is installed, or "builtin", which only spot-checks a large array or many
    hits. With `synthesis`, Yosys counts a block's resources if it is installed.
    """
    import_extra("amaranth", "hardware")
    from hitsieve.circuit import design, folder, image, pages, vectors, verification, verilog
    from hitsieve.circuit.synthesis import synthesise

    # Mistakes in the arguments come first: a preset may take a minute to train.
    require_power_of_two("block", block, MAX_BLOCK)
    require_power_of_two("depth", depth, MAX_DEPTH)
    simulator = verification.choose_simulator(simulator)
    items = [] if verify is None else items_of(verify, options)
    files = [(Kind.CIRCUIT, Path(output, name)) for name in folder.file_names(with_bench=verify is not None)]
    require_outputs(files, items, model, overwrite=overwrite)

    loaded = load_model(model)
    chosen = choose_pass(loaded, pass_number)
    numbers = select(Boxes.of(loaded, chosen), chosen.cells, cells, ranges or {})
    limits, votes = live_limits(chosen.cells, loaded.dead, numbers), []
    if verify is not None:
        events = as_events(items, truth=False, options=replace(options, clusters=loaded.uses_clusters))
        votes = vectors.vote_on(loaded, chosen.cells, limits, (event.hits for event in events))
    tags = max((int(vote.tags.max(initial=0)) + 1 for vote in votes), default=0)
    shape = shape_for(loaded, chosen.cells, limits, block, depth, tags)

    with folder.staged(Path(output)) as stage:
        verilog.write_circuit(stage, shape)
        image.write_image(stage, shape, limits)
        checked = None
        if votes:
            verilog.write_bench(stage, shape, vectors.Vectors.of(shape, votes))
            checked = verification.verify(stage, shape, len(numbers), votes, simulator)
        circuit = design.Circuit(loaded, pass_number, numbers, shape, checked, synthesise(stage) if synthesis else None)
        pages.write_pages(stage, circuit)
    if checked and checked.difference:
        raise verification.VerificationError(f"FAIL: {checked.difference}. The test bench in {output} repeats it")
    return circuit
