"""A cell and a block's controller, in Amaranth. Ports of one name are wired together.

A cell has two banks of hits. One fills while the other, from the event before, is read out. When an event closes, the
banks swap, and each cell that has reached its threshold offers itself on `pick_*`. The block passes the lowest offer to
the controller, which steps through that cell's hits and then tells it that it has been served.

Each register is given its next value as one expression. That keeps the Verilog free of `case` statements, and lets a
module's registers share one `always` block, whose number is what an event-driven simulator's time goes by.
"""

from functools import reduce
from operator import or_
from types import SimpleNamespace

from amaranth.hdl import Cat, ClockDomain, Const, Module, Mux, Signal, Value
from amaranth.lib.data import StructLayout, View
from amaranth.lib.memory import Memory

from hitsieve.circuit.shape import Port, Shape, bits_for


class Part:
    """A module with named ports. Inside another, it takes that one's clocks, and the `wires` named as its ports."""

    def __init__(self, name: str, ports: list[Port], wires: dict | None = None) -> None:
        self.name, self.ports, self.module = name, ports, Module()
        self.signals = {port.name: (wires or {}).get(port.name, Signal(port.bits, name=port.name)) for port in ports}
        self.io = SimpleNamespace(**self.signals)
        for clock in ("clk", "load_clk"):
            if clock in self.signals and not wires:
                self.module.domains += (domain := ClockDomain(f"on_{clock}", reset_less=True))
                self.module.d.comb += domain.clk.eq(self.signals[clock])

    def drive(self, **outputs: Value) -> None:
        self.module.d.comb += [self.signals[name].eq(value) for name, value in outputs.items()]

    def wire(self, name: str, value: Value) -> Signal:
        """Name a value. Amaranth builds an unnamed one afresh wherever it is used."""
        self.module.d.comb += (signal := Signal(len(value), name=name)).eq(value)
        return signal

    def clock(self, clock: str, registers: View, **following: Value) -> None:
        """Give every field of `registers` its value after the next edge."""
        fields = [following[name][: field.width] for name, field in registers.shape()]
        self.module.d[f"on_{clock}"] += registers.eq(Cat(fields))

    def memory(self, name: str, clock: str, depth: int, enable: Value, to: Value, data: Value, from_: Value) -> Value:
        """Add a memory that is written at an edge and read at once, and return what is read."""
        self.module.submodules[name] = memory = Memory(shape=len(data), depth=depth, init=[])
        write, read = memory.write_port(domain=f"on_{clock}"), memory.read_port(domain="comb")
        self.module.d.comb += [write.en.eq(enable), write.addr.eq(to), write.data.eq(data), read.addr.eq(from_)]
        return read.data


def _registers(name: str, **bits: int) -> View:
    return Signal(StructLayout(bits), name=name)


def _is(value: Value, number: int) -> Value:
    """Compare bit by bit: Amaranth narrows a constant operand, and lint tools then object to the widths."""
    return Cat(bit if number >> place & 1 else ~bit for place, bit in enumerate(value)).all()


def _within(code: Value, low: Value, high: Value, wraps: bool) -> Value:
    """Inside an interval both tests hold, and outside it one. If it wraps round, one holds inside and none outside."""
    above, below = code >= low, code <= high
    return above ^ below ^ (low <= high) if wraps else above & below


def _count(part: Part, flags: Value) -> Value:
    """Return how many are set."""
    bits = len(flags).bit_length()
    total = Mux(flags[0], Const(1, bits), 0)
    for number, flag in enumerate(flags[1:]):
        before = part.wire(f"votes{number}", total)
        total = Mux(flag, (before + 1)[:bits], before)
    return total


def broadcast_ports(shape: Shape) -> list[Port]:
    """Return what the controller tells all of its cells."""
    hit = [Port(f"hit_{field.name}", field.bits) for field in shape.hit if field.name != "end"]
    control = [Port(name, 1) for name in ("hit_valid", "close", "bank", "served", "write")]
    indices = [Port(name, shape.index_bits) for name in ("served_index", "write_index")]
    writing = [Port("write_voter", bits_for(shape.voters)), Port("write_word", sum(shape.word.values()))]
    return [*hit, *control, *indices, *writing, Port("write_flags", shape.voters), Port("address", shape.address_bits)]


def pick_ports(shape: Shape) -> list[Port]:
    """Return what a fired cell offers, `pick_valid` first."""
    fields = {"valid": 1, "index": shape.index_bits, "tag": shape.tag_bits, "layer": shape.layer_bits}
    return [Port(f"pick_{name}", bits) for name, bits in (fields | {"size": shape.address_bits, "overflow": 1}).items()]


def _as_outputs(ports: list[Port]) -> list[Port]:
    return [port._replace(output=True) for port in ports]


def _comparison(part: Part, shape: Shape) -> tuple[Value, Value]:
    """Add a cell's limits. Return a bit for each voter, set if it takes the broadcast hit, and the threshold."""
    io, voters = part.io, range(shape.voters)
    word = StructLayout(shape.word)(io.write_word)
    write = part.wire("loading", io.write & (io.write_index == io.index))
    sizes = {f"voter{n}": shape.layer_bits + 1 for n in voters} | {"threshold": shape.word["threshold"]}
    setup = _registers("setup", **sizes)
    chosen = part.wire("chosen", Mux(write, io.write_flags, 0))
    entry = part.wire("entry", Cat(word.used, word.layer))
    following = {f"voter{n}": Mux(chosen[n], entry, setup[f"voter{n}"]) for n in voters}
    part.clock("load_clk", setup, threshold=Mux(write, word.threshold, setup.threshold), **following)

    mine = part.wire("mine", Cat(setup[f"voter{n}"][0] & (setup[f"voter{n}"][1:] == io.hit_layer) for n in voters))
    voter = Cat(reduce(or_, (mine[n] for n in voters if n >> place & 1)) for place in range(bits_for(shape.voters)))
    ends = {name: bits for name, bits in shape.word.items() if name.endswith(("_low", "_high"))}
    data = Cat(word[name] for name in ends)
    limits = StructLayout(ends)(part.memory("limits", "load_clk", 1 << len(voter), write, io.write_voter, data, voter))
    inside = [
        _within(part.signals[f"hit_{name}"], limits[f"{name}_low"], limits[f"{name}_high"], wraps=name == "u")
        for name in shape.coordinates
    ]
    return part.wire("takes", Mux(io.hit_valid & Cat(inside).all(), mine, 0)), setup.threshold


def cell(shape: Shape, wires: dict | None = None) -> Part:
    own = [Port("clk", 1), Port("rst", 1), Port("load_clk", 1), Port("index", shape.index_bits)]
    outputs = _as_outputs([*pick_ports(shape), Port("stirred", 1)])
    part = Part("hitsieve_cell", own + broadcast_ports(shape) + outputs, wires)
    io, bits = part.io, shape.address_bits
    takes, threshold = _comparison(part, shape)

    state = _registers("state", seen=shape.voters, count=bits + 1, lost=1, fired=1, size=bits, overflow=1)
    taken, clear = part.wire("taken", takes.any()), part.wire("clear", io.rst | io.close)
    full, address = state.count[-1], state.count[:-1]
    store = part.wire("store", taken & ~full)
    fires = part.wire("fires", state.seen.any() & (_count(part, state.seen) >= threshold))
    served = part.wire("done", io.served & (io.served_index == io.index))
    part.clock(
        "clk",
        state,
        seen=Mux(clear, 0, state.seen | takes),
        count=Mux(clear, 0, Mux(store, state.count + 1, state.count)),
        lost=~clear & (state.lost | (taken & full)),
        fired=~io.rst & Mux(io.close, fires, state.fired & ~served),
        size=Mux(io.close, address, state.size),  # 0 stands for a full bank
        overflow=Mux(io.close, state.lost, state.overflow),
    )
    entry = Cat(io.hit_tag, io.hit_layer)
    kept = part.memory("hits", "clk", 2 * shape.depth, store, Cat(address, io.bank), entry, Cat(io.address, ~io.bank))
    part.drive(pick_valid=state.fired, pick_index=io.index, pick_size=state.size, pick_overflow=state.overflow)
    part.drive(pick_tag=kept[: shape.tag_bits], pick_layer=kept[shape.tag_bits :], stirred=taken | clear | served)
    return part


def _load_stage(part: Part, shape: Shape) -> None:
    """Pass on the words that are for this block. Other words do not stir its cells."""
    io, word = part.io, StructLayout(shape.word)(part.io.load_word)
    part.drive(write=io.load_valid & (io.load_cell[shape.index_bits :] == io.block_id))
    part.drive(write_index=Mux(io.write, io.load_cell[: shape.index_bits], 0))
    part.drive(write_voter=Mux(io.write, io.load_voter, 0))
    part.drive(write_flags=Cat(_is(io.write_voter, voter) for voter in range(shape.voters)))
    part.drive(write_word=Cat(Mux(io.write, word[name], 0) for name in shape.word))


def _input_stage(part: Part, shape: Shape, holding: Value) -> None:
    """Register the input. An end beat waits there until the event before it has left the cells."""
    io, names = part.io, [field.name for field in shape.hit]
    stage = _registers("stage", valid=1, **{field.name: field.bits for field in shape.hit})
    ending = stage.valid & stage.end
    part.drive(in_ready=~(ending & holding), close=ending & ~holding, hit_valid=stage.valid & ~stage.end)
    part.drive(**{f"hit_{name}": stage[name] for name in names if name != "end"})
    taken = part.wire("taken", io.in_valid & io.in_ready)
    following = {name: Mux(taken, part.signals[f"in_{name}"], stage[name]) for name in names}
    part.clock("clk", stage, valid=~io.rst & (io.in_valid | ~io.in_ready), **following)


def _output_stage(part: Part, shape: Shape, offered: Value, beat: dict[str, Value]) -> Value:
    """Register the output, with a spare place so that `out_ready` reaches no other port. Return if there is room."""
    io, sizes = part.io, {field.name: field.bits for field in shape.result}
    front, spare = _registers("front", valid=1, **sizes), _registers("spare", valid=1, **sizes)
    moves, any_beat = part.wire("moves", io.out_ready | ~front.valid), part.wire("any_beat", spare.valid | offered)
    oldest = {name: part.wire(f"oldest_{name}", Mux(spare.valid, spare[name], beat[name])) for name in sizes}
    following = {name: Mux(moves, oldest[name], front[name]) for name in sizes}
    part.clock("clk", front, valid=~io.rst & (~moves | any_beat), **following)
    part.clock("clk", spare, valid=~io.rst & ~moves & any_beat, **oldest)
    part.drive(out_valid=front.valid, **{f"out_{name}": front[name] for name in sizes})
    return ~spare.valid


def control(shape: Shape, wires: dict | None = None) -> Part:
    """Return the controller. It passes on an event's beats from the block before, and adds its own before the end."""
    outer = [port for port in shape.array_ports if port.name != "load_clk"]
    inner = pick_ports(shape) + _as_outputs(broadcast_ports(shape))
    part = Part("hitsieve_control", outer + shape.chain_ports + inner, wires)
    io = part.io
    state = _registers("state", holding=1, bank=1, address=shape.address_bits)
    _input_stage(part, shape, state.holding)
    _load_stage(part, shape)

    following = part.wire("following", (state.address + 1)[: shape.address_bits])
    own, last = part.wire("own", io.chain_end & io.pick_valid), part.wire("last", following == io.pick_size)
    mine = {"end": Const(0, 1), "cell": Cat(io.pick_index, io.block_id), "last": last}
    mine |= {name: part.signals[f"pick_{name}"] for name in ("tag", "layer", "overflow")}
    beat = {name: Mux(own, value, part.signals[f"chain_{name}"]) for name, value in mine.items()}
    offered = part.wire("offered", io.chain_valid & (~io.chain_end | state.holding))
    sent = part.wire("sent", offered & _output_stage(part, shape, offered, beat))
    part.clock(
        "clk",
        state,
        holding=~io.rst & (io.close | (state.holding & ~(sent & io.chain_end & ~own))),
        bank=~io.rst & (state.bank ^ io.close),
        address=Mux(io.rst | io.served, 0, Mux(sent & own, following, state.address)),
    )
    part.drive(chain_ready=sent & ~own, served=sent & own & last, served_index=io.pick_index)
    part.drive(bank=state.bank, address=state.address)
    return part
