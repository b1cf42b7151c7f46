"""A region of a model as a circuit, and what has been measured of it."""

from dataclasses import dataclass

import numpy as np

from hitsieve.circuit.shape import Shape
from hitsieve.circuit.synthesis import Resources
from hitsieve.circuit.verification import Verification
from hitsieve.hough.model import Model
from hitsieve.hough.model.array import HoughArray, cell_count


@dataclass(frozen=True, eq=False, repr=False)
class Circuit:
    model: Model
    pass_number: int  # from 1
    numbers: np.ndarray  # [position]: the model's number for the cell there
    shape: Shape
    verification: Verification | None = None
    resources: Resources | None = None  # of one block

    @property
    def cells(self) -> HoughArray:
        return self.model.passes[self.pass_number - 1].cells

    @property
    def model_blocks(self) -> int:
        """Blocks of this size that all of the model's passes would need."""
        return sum(-(-cell_count(each.cells) // self.shape.block) for each in self.model.passes)

    @property
    def warnings(self) -> list[str]:
        if self.verification is None or self.verification.difference:
            return []
        events, depth = self.verification.events, self.shape.depth
        rest = ["the rest was not simulated: install Verilator to check all of it"] * bool(self.verification.spot_check)
        if overflowed := sum(event.overflowed for event in events):
            return [
                *rest,
                f"{overflowed:,} fired cells had more than {depth} hits. The circuit gives the first {depth} of each "
                f"and flags the overflow. The fullest had {max(e.fullest for e in events):,}: raise --depth",
            ]
        if not any(event.fired for event in events):
            return [*rest, "no cell fired, so no hit was read out: verify with events that have a track in this region"]
        return rest

    def __repr__(self) -> str:
        return f"Circuit({len(self.numbers):,} cells in {self.shape.blocks:,} blocks of {self.shape.block})"

    def describe(self) -> str:
        shape, checked, used = self.shape, self.verification, self.resources
        lines = [
            f"{len(self.numbers):,} of pass {self.pass_number}'s {cell_count(self.cells):,} cells, "
            f"in {shape.blocks:,} blocks of {shape.block}; a cell keeps {shape.depth} hits",
            f"the whole model would need {self.model_blocks:,} blocks",
        ]
        if used:
            lines.append(
                f"a block: {used.logic_luts + used.memory_luts:,} LUTs, {used.flip_flops:,} flip-flops (Yosys)"
            )
        if checked and not checked.difference:
            hits, fired = (sum(getattr(event, name) for event in checked.events) for name in ("hits", "fired"))
            whole = f"{len(checked.events):,} events, {hits:,} hits and {fired:,} fired cells"
            scope = f"a spot check on {checked.spot_check}" if checked.spot_check else whole
            lines.append(f"PASS ({checked.simulator}): {scope}, as in the reference")
        return "\n".join([*lines, *(f"warning: {text}" for text in self.warnings)])
