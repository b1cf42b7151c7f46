"""Simulating the cells and their controllers in Amaranth, which needs no outside program."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

import numpy as np
from amaranth import sim
from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value

from hitsieve.circuit import logic
from hitsieve.circuit.image import read_image
from hitsieve.circuit.shape import Shape
from hitsieve.circuit.vectors import Trace, Vectors


def _array(shape: Shape, positions: Sequence[int]) -> tuple[Module, dict[str, Signal]]:
    """Return the cells at these positions and their blocks, wired as in the templates, and the array's ports."""
    top, picks = logic.Part("array", shape.array_ports), [port.name for port in logic.pick_ports(shape)]
    link = {port.name: Signal(port.bits, init=port.name in ("out_valid", "out_end")) for port in shape.output_ports}
    shared, ready = {name: wire for name, wire in top.signals.items() if name != "in_ready"}, []
    shared["in_valid"] = top.wire("taken", top.io.in_valid & top.io.in_ready)
    for block, own in groupby(positions, lambda position: position // shape.block):
        chain = {name.replace("out_", "chain_"): wire for name, wire in link.items()}
        link = {name: Signal(len(wire)) for name, wire in link.items()}
        chain["block_id"] = Const(block, shape.cell_bits - shape.index_bits)
        control = logic.control(shape, shared | chain | link)
        broadcast = {name: wire for name, wire in control.signals.items() if name not in picks}
        lowest: Value = Const(0)
        for position in reversed(list(own)):
            cell = logic.cell(shape, broadcast | {"index": Const(position % shape.block, shape.index_bits)})
            lowest = Mux(cell.io.pick_valid, Cat(cell.signals[name] for name in picks), lowest)
            top.module.submodules += cell.module
        top.module.submodules += control.module
        top.module.d.comb += Cat(control.signals[name] for name in picks).eq(lowest)
        ready.append(control.io.in_ready)
    top.drive(in_ready=Cat(ready).all())
    return top.module, top.signals | link


class Simulator:
    """Only the cells at `positions` are built. The others never fire."""

    def __init__(self, folder: Path, shape: Shape, positions: Sequence[int]) -> None:
        self.folder, self.shape, self.positions = folder, shape, positions

    def run(self, vectors: Vectors, stall: bool) -> Trace:
        """Load the limits and play the events, as the test bench does."""
        shape, words, inputs = self.shape, read_image(self.folder), vectors.inputs.tolist()
        array, ports = _array(shape, self.positions)
        outputs, taken_at, given_at = list[list](), list[int](), list[int]()

        async def bench(context: sim.SimulatorContext) -> None:
            def put(**values: int) -> None:
                joined = Cat(Const(value, len(ports[name])) for name, value in values.items())
                context.set(Cat(ports[name] for name in values), Const.cast(joined).value)

            for position in self.positions:
                for voter in range(shape.voters):
                    word = words[position * shape.voters + voter]
                    put(load_clk=0, load_valid=1, load_cell=position, load_voter=voter, load_word=word)
                    put(load_clk=1)
            clock = moved = 0
            while clock - moved <= 2 * shape.blocks + 100 and len(outputs) <= len(vectors.expected):
                valid = len(taken_at) < len(inputs) and not (stall and clock % 7 == 0)
                ready = not (stall and (clock % 97 < 12 or clock % 5 == 0))
                beat = zip(shape.hit, inputs[min(len(taken_at), len(inputs) - 1)], strict=True)
                put(clk=0, in_valid=valid, out_ready=ready, **{f"in_{field.name}": value for field, value in beat})
                if valid and context.get(ports["in_ready"]):
                    taken_at.append(moved := clock)
                if ready and context.get(ports["out_valid"]):
                    outputs.append([context.get(ports[f"out_{field.name}"]) for field in shape.result])
                    given_at.append(moved := clock)
                put(clk=1)
                clock += 1

        simulator = sim.Simulator(array)
        simulator.add_testbench(bench)
        simulator.run()
        return Trace(np.reshape(outputs, (-1, len(shape.result))), np.array(taken_at), np.array(given_at))
