"""Running events through the circuit, and comparing its output with the reference's."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from hitsieve.circuit import builtin, spot_check, verilated
from hitsieve.circuit.shape import Shape
from hitsieve.circuit.vectors import CELL, END, LAST, LAYER, OVERFLOW, TAG, Vectors, Vote, output_beats
from hitsieve.support.errors import InputError
from hitsieve.support.progress import progress

SIMULATORS = ("verilator", "builtin")


class VerificationError(InputError):
    """The circuit's output differs from the reference's."""


@dataclass(frozen=True)
class EventResult:
    event_id: int
    hits: int  # that went in
    fired: int
    overflowed: int  # of the fired cells
    fullest: int  # the most hits that the reference has in a fired cell
    beats: int  # that come out, the end included
    clocks: int | None = None  # from the end of the event before to this one's, at the input; none in a spot check
    latency: int | None = None  # clocks from its end going in to its end coming out; likewise


@dataclass(frozen=True)
class Verification:
    simulator: str
    events: list[EventResult]  # with events back to back and the output never stalled; none if there is a difference
    difference: str | None = None
    spot_check: str | None = None  # what was simulated, if not everything


def choose_simulator(name: str | None) -> str:
    if name is None:
        return "verilator" if verilated.is_installed() else "builtin"
    if name.lower() not in SIMULATORS:
        raise InputError(f"simulator is {name!r}: choose {' or '.join(SIMULATORS)}")
    if name.lower() == "verilator" and not verilated.is_installed():
        raise InputError("this needs verilator, make and g++: install them, or use --simulator builtin")
    return name.lower()


def _described(beats: np.ndarray, row: int) -> str:
    if row >= len(beats):
        return "nothing more"
    beat = beats[row]
    if beat[END]:
        return "the event's end"
    flags = ", its last" * beat[LAST] + ", with an overflow" * beat[OVERFLOW]
    return f"hit {beat[TAG]} (layer {beat[LAYER]}) of the cell at position {beat[CELL]}{flags}"


def _difference(votes: list[Vote], expected: np.ndarray, got: np.ndarray) -> str | None:
    if np.array_equal(got, expected):
        return None
    shared = min(len(got), len(expected))
    row = int(np.argmax([*np.any(got[:shared] != expected[:shared], 1), True]))
    event = votes[min(expected[:row, END].sum(), len(votes) - 1)].event_id
    return f"in event {event}, the circuit gave {_described(got, row)} and the reference {_described(expected, row)}"


def _counts(cells: int, votes: list[Vote]) -> tuple[int, int, int]:
    return cells, len(votes), sum(len(vote.tags) for vote in votes)


def verify(folder: Path, shape: Shape, cells: int, votes: list[Vote], simulator: str) -> Verification:
    """Run the circuit and the limits in `folder`: once at full speed, and once with gaps and a stalling output."""
    positions, played = spot_check.choose(cells, votes) if simulator == "builtin" else (range(cells), votes)
    counts = zip(_counts(len(positions), played), _counts(cells, votes), ("cells", "events", "hits"), strict=True)
    part = ", ".join(f"{some:,} of {whole:,} {name}" for some, whole, name in counts if some < whole) or None
    vectors, traces = Vectors.of(shape, played), []
    with TemporaryDirectory(prefix="hitsieve-") as scratch:
        circuit: builtin.Simulator | verilated.Simulator | None = None
        for stall in progress((False, True), "Simulating"):
            circuit = circuit or (
                builtin.Simulator(folder, shape, positions)
                if simulator == "builtin"
                else verilated.Simulator(folder, shape, Path(scratch))
            )
            traces.append(circuit.run(vectors, stall))
            if difference := _difference(played, vectors.expected, traces[-1].outputs):
                return Verification(simulator, [], "with the output stalling, " * stall + difference, part)
    went_in = traces[0].taken_at[vectors.inputs[:, END] == 1]
    came_out = traces[0].given_at[vectors.expected[:, END] == 1]
    timings = [[]] * len(votes) if part else np.transpose([np.diff(went_in, prepend=-1), came_out - went_in]).tolist()
    events = []
    for vote, timing in zip(votes, timings, strict=True):
        sizes = vote.sizes
        fired = len(sizes), int(np.sum(sizes > shape.depth)), int(sizes.max(initial=0))
        events.append(EventResult(vote.event_id, len(vote.tags), *fired, len(output_beats(shape, vote)), *timing))
    return Verification(simulator, events, None, part)
