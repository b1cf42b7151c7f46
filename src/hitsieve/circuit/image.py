"""The cells' limits as a memory image: a line of hexadecimal for each voter of each position."""

from pathlib import Path

import numpy as np

from hitsieve.circuit.shape import Shape
from hitsieve.hough.model.array import Limits

IMAGE = "limits.hex"


def write_image(folder: Path, shape: Shape, limits: Limits) -> None:
    """Write the image. Unused voters, and the positions that only fill up the last block, never take a hit."""
    layer = limits.layer[:, : shape.voters]
    used = layer >= 0
    fields = {"layer": layer * used, "threshold": limits.threshold[:, None], "used": used.astype(int)}
    for axis, name in enumerate(shape.coordinates):
        for end, values in (("low", limits.low), ("high", limits.high)):
            fields[f"{name}_{end}"] = values[:, : shape.voters, axis] * used
    words, offset = np.zeros((shape.positions, shape.voters), object), 0
    for name, bits in shape.word.items():
        words[: len(layer)] |= fields[name].astype(object) << offset
        offset += bits
    (folder / IMAGE).write_text("".join(f"{word:0{-(-offset // 4)}x}\n" for word in words.flat))


def read_image(folder: Path) -> list[int]:
    return [int(line, 16) for line in (folder / IMAGE).read_text().split()]
