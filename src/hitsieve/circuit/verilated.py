"""Simulating the generated Verilog with Verilator.

Verilator writes code for every instance, which for thousands of cells takes the compiler many minutes. So it is given
one block, and a harness chains as many copies as the array has.
"""

import shutil
from pathlib import Path

import numpy as np

from hitsieve.circuit.image import read_image
from hitsieve.circuit.programs import run_program
from hitsieve.circuit.shape import Shape
from hitsieve.circuit.vectors import Trace, Vectors
from hitsieve.circuit.verilog import BLOCK_SOURCES, filled
from hitsieve.support.threads import usable_cores

_WORD_BYTES = 16  # hold the widest line of limits
_REMEDY = "verify with --simulator builtin"


def is_installed() -> bool:
    return all(map(shutil.which, ("verilator", "make", "g++")))


def _harness(shape: Shape) -> str:
    results = [field.name for field in shape.result]
    return filled(
        "harness.cpp",
        word_bytes=_WORD_BYTES,
        columns=len(shape.hit),
        chain="\n".join(f"block.chain_{name} = before.out_{name};" for name in ("valid", *results)),
        hit="\n".join(f"block.in_{field.name} = beat[{column}];" for column, field in enumerate(shape.hit)),
        result=", ".join(f"int64_t(last.out_{name})" for name in results),
    )


class Simulator:
    def __init__(self, folder: Path, shape: Shape, scratch: Path) -> None:
        self.shape, self.scratch = shape, scratch
        for name in BLOCK_SOURCES:
            shutil.copy(folder / name, scratch)
        (scratch / "harness.cpp").write_text(_harness(shape))
        (scratch / "limits.bin").write_bytes(b"".join(w.to_bytes(_WORD_BYTES, "little") for w in read_image(folder)))
        line = ["verilator", "--cc", "--exe", "--build", "-j", str(min(usable_cores(), 4)), "-o", "harness"]
        line += ["-MAKEFLAGS", "OPT_FAST=-O1 OPT_SLOW=-O0 OPT_GLOBAL=-O0 VM_PARALLEL_BUILDS=1", "-Wno-fatal"]
        run_program([*line, "--top-module", "hitsieve_block", *BLOCK_SOURCES, "harness.cpp"], scratch, _REMEDY)

    def run(self, vectors: Vectors, stall: bool) -> Trace:
        shape, scratch = self.shape, self.scratch
        vectors.inputs.tofile(scratch / "inputs.bin")
        numbers = shape.blocks, shape.block, shape.voters, len(vectors.expected) + 1, int(stall)
        run_program([str(scratch / "obj_dir" / "harness"), *map(str, numbers)], scratch, _REMEDY)
        records = np.fromfile(scratch / "outputs.bin", np.int64).reshape(-1, len(shape.result) + 1)
        return Trace(records[:, :-1], np.fromfile(scratch / "taken.bin", np.int64), records[:, -1])
