"""Events as the circuit's input, and the output that the reference vote implies. Both are tables with a row a beat."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hitsieve.circuit.shape import Shape
from hitsieve.data import Hits
from hitsieve.hough.hits.placing import Placer
from hitsieve.hough.model import Model
from hitsieve.hough.model.array import HoughArray, Limits, quantise
from hitsieve.hough.voting import reference
from hitsieve.support.errors import InputError

INPUT, EXPECTED = "events.hex", "expected.hex"
END, CELL, TAG, LAYER, LAST, OVERFLOW = range(6)  # the columns of the output
MAX_BEATS = 20_000_000  # in and out together
MAX_CELL_CLOCKS = 2e10  # beats times cells, which a simulator's time goes by
_COMPARISONS_AT_ONCE = 1 << 22


@dataclass(frozen=True)
class Vote:
    """One event's quantised hits, and what the reference makes of them. A hit's tag is its row in the event."""

    event_id: int
    tags: np.ndarray
    layers: np.ndarray
    codes: np.ndarray
    positions: np.ndarray  # a fired cell for each hit that it has, in order
    members: np.ndarray  # and that hit, as an index into the above

    @property
    def sizes(self) -> np.ndarray:
        """The number of hits in each fired cell."""
        return np.unique(self.positions, return_counts=True)[1]


def _listed(cells: HoughArray, limits: Limits) -> HoughArray:
    """Return an array of just these cells, for the reference to vote on."""
    count = len(limits.layer)
    return cells._replace(
        phi_bins=1, voter_count=np.sum(limits.layer >= 0, 1), first_row=np.arange(count + 1), **limits._asdict()
    )


def _members(limits: Limits, fired: np.ndarray, codes: np.ndarray, layers: np.ndarray) -> Iterable[np.ndarray]:
    """Yield [(position, hit), pair] for the hits that are attached to the fired cells."""
    for layer in np.unique(layers):
        hits = np.flatnonzero(layers == layer)
        among, voters = np.nonzero(limits.layer[fired] == layer)
        step = max(_COMPARISONS_AT_ONCE // len(hits), 1)
        for start in range(0, len(among), step):
            cell, voter = fired[among[start : start + step], None], voters[start : start + step, None]
            some = Limits(limits.layer[cell, voter], limits.low[cell, voter], limits.high[cell, voter], cell[:, 0])
            which, _, hit = np.nonzero(reference.attached(some, codes[hits], layers[hits]))
            yield np.array([cell[which, 0], hits[hit]])


def fired_hits(
    cells: HoughArray, limits: Limits, codes: np.ndarray, layers: np.ndarray, spend: Callable[[int], object]
) -> np.ndarray:
    """Return [(position, hit), pair] in order, for the cells that fire. `spend` is told of the pairs as they come."""
    fired = reference.vote(_listed(cells, limits), codes, layers, 0, len(limits.layer)).row
    parts = [np.zeros((2, 0), np.int64)]
    for more in _members(limits, fired, codes, layers):
        spend(more.shape[1])
        parts.append(more)
    pairs = np.concatenate(parts, 1)
    return pairs[:, np.lexsort(pairs[::-1])]


def vote_on(model: Model, cells: HoughArray, limits: Limits, events: Iterable[Hits]) -> list[Vote]:
    """Run the reference on each event, and refuse as soon as they are more than a simulator could follow.

    The hits are put in the order of their layers, as a readout gives them. The circuit takes any order.
    """
    votes, beats = list[Vote](), 0
    most = int(min(MAX_BEATS, MAX_CELL_CLOCKS / len(limits.layer)))

    def spend(more: int) -> None:
        nonlocal beats
        if (beats := beats + more) > most:
            remedy = f"the first {len(votes)} events" if votes else "an event with fewer hits"
            raise InputError(
                f"too much to simulate: with {len(limits.layer):,} cells, the limit is {most:,} hits going in and "
                f"coming out. Verify {remedy}, or a smaller region"
            )

    for hits in events:
        local = Placer(model)(hits)[1]
        points, layers = local.points, local.layer
        tags = np.argsort(layers, kind="stable")[np.count_nonzero(layers < 0) :]
        spend(len(tags) + 2)
        layers = layers[tags]
        codes = quantise(cells, points[tags], layers)
        votes.append(Vote(hits.event_id, tags, layers, codes, *fired_hits(cells, limits, codes, layers, spend)))
    if not votes:
        raise InputError("there is no event to verify with: give a file that holds hits")
    return votes


def _closed(columns: list[np.ndarray]) -> np.ndarray:
    """Return these columns as beats, behind a column for the end, and followed by the end beat."""
    beats = np.zeros((len(columns[0]) + 1, len(columns) + 1), np.int64)
    beats[:-1, 1:], beats[-1, END] = np.transpose(columns), 1
    return beats


def input_beats(shape: Shape, vote: Vote) -> np.ndarray:
    return _closed([vote.tags, vote.layers, *vote.codes.T[: len(shape.coordinates)]])


def output_beats(shape: Shape, vote: Vote) -> np.ndarray:
    """Return the fired cells in order, each with as many of its hits as it can keep."""
    first, stop = (np.searchsorted(vote.positions, vote.positions, side) for side in ("left", "right"))
    rank, size = np.arange(len(first)) - first, stop - first
    last = rank == np.minimum(size, shape.depth) - 1
    columns = vote.positions, vote.tags[vote.members], vote.layers[vote.members], last, size > shape.depth
    return _closed([column[rank < shape.depth] for column in columns])


class Trace(NamedTuple):
    """What a simulator saw. It stops once the output is a beat longer than expected, or nothing moves any more."""

    outputs: np.ndarray
    taken_at: np.ndarray  # the clock of each input beat
    given_at: np.ndarray  # and of each output beat


@dataclass(frozen=True)
class Vectors:
    inputs: np.ndarray
    expected: np.ndarray

    @classmethod
    def of(cls, shape: Shape, votes: list[Vote]) -> "Vectors":
        return cls(*(np.concatenate([beats(shape, vote) for vote in votes]) for beats in (input_beats, output_beats)))

    def write(self, folder: Path, shape: Shape) -> None:
        for name, beats, fields in ((INPUT, self.inputs, shape.hit), (EXPECTED, self.expected, shape.result)):
            np.savetxt(folder / name, beats, "%x", header=" ".join(field.name for field in fields), comments="// ")
