"""The dimensions of a circuit, and its ports.

The widths follow from a whole pass and not from a region of it, so that one circuit can load any region's limits.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hitsieve.hough.model import Model
from hitsieve.hough.model.array import HoughArray, Limits, cell_count
from hitsieve.hough.model.layers import V
from hitsieve.support.errors import InputError

DEFAULT_BLOCK = 64
MAX_BLOCK = 1024
MAX_DEPTH = 4096
_MIN_TAG_BITS = 16
_TAG_HEADROOM = 4  # an event may be this many times the typical one
_BUSIER = 1.5  # than the typical event, where a cell must still hold its hits
_SIGMAS = 5  # of the Poisson spread about that
_TRACKS_IN_A_CELL = 2  # whose hits come on top of chance


class Port(NamedTuple):
    name: str
    bits: int
    output: bool = False
    meaning: str = ""


def bits_for(count: float) -> int:
    """Return the width that tells `count` things apart."""
    return max(int(count) - 1, 1).bit_length()


@dataclass(frozen=True)
class Shape:
    coordinates: dict[str, int]  # the width of each measured one: u, v, t
    layer_bits: int
    voters: int
    tag_bits: int
    depth: int  # hits that a cell keeps from one event
    block: int  # cells in a block
    blocks: int
    cell_bits: int  # of a position in the array

    @property
    def positions(self) -> int:
        return self.block * self.blocks

    @property
    def index_bits(self) -> int:
        return bits_for(self.block)

    @property
    def address_bits(self) -> int:
        return bits_for(self.depth)

    @property
    def word(self) -> dict[str, int]:
        """The fields of one voter's limits, from the lowest bit."""
        ends = {f"{name}_{end}": bits for name, bits in self.coordinates.items() for end in ("low", "high")}
        return ends | {"layer": self.layer_bits, "threshold": self.voters.bit_length(), "used": 1}

    @property
    def hit(self) -> list[Port]:
        """The fields of an input beat."""
        return [
            Port("end", 1, meaning="This beat closes the event, and carries no hit"),
            Port("tag", self.tag_bits, meaning="Any number by which you will know the hit again"),
            Port("layer", self.layer_bits, meaning="The hit's layer"),
            *(Port(name, bits, meaning=f"The hit's bin in {name}") for name, bits in self.coordinates.items()),
        ]

    @property
    def result(self) -> list[Port]:
        """The fields of an output beat."""
        return [
            Port("end", 1, True, "This beat closes the event, and its other fields are 0"),
            Port("cell", self.cell_bits, True, "The fired cell's position in the array"),
            Port("tag", self.tag_bits, True, "One of its hits"),
            Port("layer", self.layer_bits, True, "That hit's layer"),
            Port("last", 1, True, "This is the cell's last hit"),
            Port("overflow", 1, True, f"The cell had more hits than the {self.depth} that it gives"),
        ]

    @property
    def load_ports(self) -> list[Port]:
        return [
            Port("load_clk", 1, meaning="The clock of the load port. It may be `clk`"),
            Port("load_valid", 1, meaning="Write `load_word`"),
            Port("load_cell", self.cell_bits, meaning="A position in the array"),
            Port("load_voter", bits_for(self.voters), meaning=f"0 to {self.voters - 1}"),
            Port("load_word", sum(self.word.values()), meaning="A line of `limits.hex`"),
        ]

    @property
    def input_ports(self) -> list[Port]:
        return [
            Port("in_valid", 1, meaning="A beat is offered"),
            Port("in_ready", 1, True, "It is taken at this clock edge"),
            *(field._replace(name=f"in_{field.name}") for field in self.hit),
        ]

    @property
    def output_ports(self) -> list[Port]:
        return [
            Port("out_valid", 1, True, "A beat is offered"),
            Port("out_ready", 1, meaning="It is taken at this clock edge"),
            *(field._replace(name=f"out_{field.name}") for field in self.result),
        ]

    @property
    def chain_ports(self) -> list[Port]:
        """What a block has beyond the array's ports."""
        chain = [Port(port.name.replace("out_", "chain_"), port.bits, not port.output) for port in self.output_ports]
        return [Port("block_id", self.cell_bits - self.index_bits), *chain]

    @property
    def array_ports(self) -> list[Port]:
        clocking = [
            Port("clk", 1, meaning="The clock of both streams; the rising edge counts"),
            Port("rst", 1, meaning="Synchronous, active high. Drops all events and keeps the limits"),
        ]
        return [*clocking, *self.input_ports, *self.output_ports, *self.load_ports]


def typical_hits(model: Model) -> float:
    return model.provenance["options"].get("hits") or model.provenance["hits"]


def _chance_hits(model: Model, cells: HoughArray, limits: Limits) -> float:
    """Return the most hits that any cell expects in a typical event, be they spread like the sample's or evenly."""
    layers, layer = model.layers, limits.layer
    axes, along = slice(layers.dimensions), min(layers.dimensions - 1, V)
    extent = (layers.high - layers.low)[:, axes] + 1e-9
    span = (limits.high - limits.low) % cells.bins[layer] + 1
    volume = np.minimum((span / cells.scale[layer])[..., axes], extent[layer]).prod(-1) * (layer >= 0)
    middle = cells.origin[layer, along] + (limits.low + span / 2)[..., along] / cells.scale[layer, along]
    steps = model.density.shape[1]
    step = ((middle - layers.low[layer, along]) / extent[layer, along] * steps).clip(0, steps - 1).astype(int)
    even = 1 / (extent.prod(1) * len(extent))
    return typical_hits(model) * max((volume * each).sum(1).max() for each in (model.density[layer, step], even[layer]))


def _default_depth(model: Model, cells: HoughArray, limits: Limits) -> int:
    mean = _BUSIER * _chance_hits(model, cells, limits)
    needed = mean + _SIGMAS * np.sqrt(mean) + _TRACKS_IN_A_CELL * int(cells.voter_count.max())
    return min(1 << bits_for(np.ceil(needed)), MAX_DEPTH)


def require_power_of_two(name: str, value: int | None, most: int) -> None:
    if value is not None and value not in (1 << power for power in range(1, most.bit_length())):
        raise InputError(f"{name} is {value}: choose a power of two from 2 to {most}")


def shape_for(
    model: Model, cells: HoughArray, limits: Limits, block: int, depth: int | None, largest_event: int
) -> Shape:
    """Return the shape of an array for the region of `cells` that has these limits."""
    widths = zip("uvt"[: model.layers.dimensions], cells.bins.max(0), strict=False)
    return Shape(
        coordinates={name: bits_for(bins) for name, bins in widths},
        layer_bits=bits_for(len(cells.bins)),
        voters=int(cells.voter_count.max()),
        tag_bits=max(bits_for(max(_TAG_HEADROOM * typical_hits(model), largest_event)), _MIN_TAG_BITS),
        depth=int(depth or _default_depth(model, cells, limits)),
        block=int(block),
        blocks=-(-len(limits.layer) // int(block)),
        cell_bits=bits_for(max(cell_count(cells), 2 * block)),
    )
