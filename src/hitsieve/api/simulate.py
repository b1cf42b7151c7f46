"""`hitsieve.simulate`: training samples and events from a detector's description."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hitsieve.data import Event
from hitsieve.simulation import Detector, load_detector, simulate_event, simulate_sample
from hitsieve.simulation.events import events_at_once, simulate_events
from hitsieve.simulation.joined import Joined
from hitsieve.simulation.schema import whole
from hitsieve.support.errors import InputError
from hitsieve.support.kinds import Kind
from hitsieve.support.progress import progress

MAX_EVENTS = 10_000_000
_FEW = 50  # events, that are not worth compiling for, and whose files one thread writes in a row
_EVENT_FILE = re.compile(r"event([0-9]+)-\w+\.parquet")


class Job(NamedTuple):
    """A checked request: one sample of so many tracks, or so many events."""

    detector: Detector
    sample: int | None
    events: int
    pileup: float | None
    background: int | None
    seed: int

    @property
    def recipe(self) -> str:
        """Events with one recipe differ by chance alone."""
        return f"detector {self.detector.fingerprint}, pile-up {self.pileup}, background {self.background}"

    def make(self, event_id: int) -> Event:
        if self.sample is not None:
            return simulate_sample(self.detector, self.sample, self.seed)
        return simulate_event(self.detector, event_id, self.seed, self.pileup, self.background)

    def make_together(self, event_ids: range) -> Joined:
        return simulate_events(self.detector, event_ids, self.seed, self.pileup, self.background)

    def blocks(self, most: int) -> Iterator[range]:
        """Return the events that are made together."""
        size = 1 if self.sample is not None else min(events_at_once(self.detector, self.pileup, self.background), most)
        return (range(first, min(first + size, self.events)) for first in range(0, self.events, size))


def simulate(
    detector: str | Path | Detector,
    *,
    sample: int | None = None,
    events: int | None = None,
    pileup: float | None = None,
    background: int | None = None,
    seed: int = 0,
) -> Any:
    """Return a training sample of `sample` tracks as one `Event`, or a list of `events` events.

    `detector` is a built-in name or a TOML file. `pileup` is the mean number of collisions in an event, and
    `background` its number of noise hits; both default to the detector's. An event depends on `seed` and its id alone.
    """
    job = plan(detector, sample, events, pileup, background, seed)
    if sample is not None:
        return job.make(0)
    made = chain.from_iterable(map(job.make_together, job.blocks(MAX_EVENTS if job.events > _FEW else 1)))
    return list(progress(made, "Simulating", job.events))


def plan(
    detector: str | Path | Detector,
    sample: int | None,
    events: int | None,
    pileup: float | None,
    background: int | None,
    seed: int,
) -> Job:
    if (sample is None) == (events is None):
        raise InputError("give either sample, a number of tracks to train on, or events, a number of events")
    if sample is not None and (pileup is not None or background is not None):
        raise InputError("a sample holds single tracks alone: leave out pileup and background, or ask for events")
    count = 1 if events is None else whole(1, MAX_EVENTS)(np.asarray(events).item(), "the number of events")
    loaded = detector if isinstance(detector, Detector) else load_detector(detector)
    return Job(loaded, sample, count, pileup, background, seed)


def simulate_to_folder(
    job: Job, folder: Path, threads: int | None, scheduler: str | None, *, packed: bool = False, overwrite: bool = False
) -> tuple[int, int]:
    """Write each event as soon as it is made. Return the number of hits, and of earlier files of them that are left.

    If `packed`, the events that are made together share their files, which are named after the first.
    """
    from hitsieve.batch import ordered_map

    blocks = job.blocks(MAX_EVENTS if packed else _FEW if job.events > _FEW else 1)
    others = _require_folder(job, folder, len(next(job.blocks(MAX_EVENTS))) if packed else 1, overwrite)
    work = partial(_write, job, folder.resolve(), packed, overwrite)
    written = chain.from_iterable(ordered_map(work, blocks, threads=threads, scheduler=scheduler))
    return sum(progress(written, "Simulating", job.events)), others


def _require_folder(job: Job, folder: Path, per_file: int, overwrite: bool) -> int:
    """Check every file that the job will replace, and that the events which it leaves are like its own."""
    from hitsieve.io.saving import recipe_of, require_room

    found = (_EVENT_FILE.fullmatch(path.name) for path in folder.glob("event*") if job.sample is None)
    numbers = sorted({0, *(int(name[1]) for name in found if name)})
    for number in numbers:
        if number < job.events and number % per_file:
            raise InputError(
                f"{folder} holds files of event {number}, which would be there twice: choose another folder, move the "
                "earlier events, or leave out --packed"
            )
        if number < job.events:
            require_room(folder, _name(job, number), ("hits", "particles"), Kind.SIMULATION, overwrite)
    others = [path for n in numbers if n >= job.events and (path := folder / f"event{n}-hits.parquet").exists()]
    if not overwrite and (unlike := [path for path in others if recipe_of(path) not in ("", job.recipe)]):
        raise InputError(
            f"{unlike[0]} is of another detector, pile-up or background, and would be read with the new events: "
            f"choose another folder, or move the {len(unlike):,} like it. --overwrite leaves them there"
        )
    return len(others)


def _name(job: Job, event_id: int) -> str:
    return "sample" if job.sample is not None else f"event{event_id}"


def _write(job: Job, folder: Path, packed: bool, overwrite: bool, event_ids: range) -> list[int]:
    """Return the hits of each event."""
    from hitsieve.io import write_event

    write = partial(write_event, folder=folder, recipe=job.recipe, overwrite=overwrite)
    if len(event_ids) == 1:
        write(event := job.make(event_ids[0]), name=_name(job, event_ids[0]))
        return [len(event.hits)]
    joined = job.make_together(event_ids)
    for event in [joined.merged] if packed else joined:
        write(event, name=_name(job, event.event_id), ids=joined.own_ids() if packed else None)
    return joined.hits.tolist()
