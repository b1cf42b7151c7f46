"""Hits or wedge files to supertracking patches."""

import json
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from hitsieve.api.cover_plan import Job, Plan
from hitsieve.api.outputs import require_outputs
from hitsieve.api.read import EventSource, as_sources, items_of
from hitsieve.batch import BadEventsError
from hitsieve.batch.mapping import ordered_map, thread_count
from hitsieve.data.patches import Patches
from hitsieve.io.naming import event_id_of
from hitsieve.io.options import DEFAULTS, ReadOptions
from hitsieve.io.patches import require_writable, write_patches
from hitsieve.io.source import Pending, PendingBlock, with_progress
from hitsieve.io.wedges import WedgeFile, is_wedge_file, read_wedges
from hitsieve.patches.cover import Cover, require_method
from hitsieve.patches.settings import PAPER_FIELD, Settings
from hitsieve.support.errors import InputError
from hitsieve.support.files import PathLike, written_whole
from hitsieve.support.kinds import Kind
from hitsieve.support.stopwatch import Stopwatch
from hitsieve.support.table import reading

if TYPE_CHECKING:
    from hitsieve.report.cover import CoverView

_NAMED_IF_ALL_BAD = 5


@dataclass
class CoverSummary:
    """Totals over the good events, and each event's entry in `--stats`."""

    output: PathLike | None = None
    events: list[dict[str, Any]] = field(default_factory=list)
    bad_events: list[dict[str, Any]] = field(default_factory=list)

    @property
    def errors(self) -> list[str]:
        return [event["error"] for event in self.bad_events]

    def total(self, name: str) -> int:
        return sum(event[name] for event in self.events)

    @property
    def loss_ppm(self) -> float:
        return sum(event["loss_ppm"] * event["wedges"] for event in self.events) / max(self.total("wedges"), 1)

    def __str__(self) -> str:
        wedges, patches, crowded = max(self.total("wedges"), 1), self.total("patches"), self.total("crowded")
        return (
            f"{patches:,} patches in {self.total('wedges'):,} wedges ({patches / wedges:.2f} a wedge, from "
            f"{self.total('trial_patches') / wedges:.1f} trials), {self.loss_ppm:.3g} ppm of lines lost"
            + f", written to {self.output}"
            * (self.output is not None)
        ) + f"\n{crowded:,} superpoints are too crowded to keep their margin: raise --size" * bool(crowded)


class BadCoverEventsError(BadEventsError):
    """The patches of the good events are in the output file or, without one, in `patches`."""

    def __init__(self, summary: Any, patches: Patches | None) -> None:
        super().__init__(summary)
        self.patches = patches


def cover(
    source: EventSource,
    output: PathLike | None = None,
    *,
    size: int = Settings.size,
    method: str = "exact",
    wedges: int = Settings.wedges,
    min_pt: float = Settings.min_pt,
    field: float | None = None,
    beam: tuple[float, float] | None = None,
    every_layer: bool = False,
    max_z0: float = Settings.max_z0,
    margin: float | None = None,
    resolution: float = Settings.resolution,
    material: float = Settings.material,
    threads: int | None = None,
    stats: PathLike | None = None,
    overwrite: bool = False,
    options: ReadOptions = DEFAULTS,
) -> Any:
    """Cover every wedge of `source`: wedge files, or anything that `read` takes.

    Returns Patches or, with `output`, streams them there and returns a CoverSummary. `method` is "exact", "fewest" or
    "superpatch". `margin` is in standard deviations of the scattering in `material` and of the `resolution`: by
    default 4 for hits, and none for wedge files, which are cut already. `field`, `beam` and `every_layer` are as in
    `trigger`. If some events are bad, the others are finished and kept before BadEventsError names them.
    """
    require_method(size, method)
    settings = Settings(field, min_pt, wedges, size, max_z0, Settings.margin, resolution, material, beam, every_layer)
    plan = Plan(settings if margin is None else replace(settings, margin=margin), method, margin is not None)
    items = items_of(source, options)
    require_outputs([(Kind.PATCHES, output), (Kind.STATS, stats)], items, overwrite=overwrite)
    if output is not None:
        require_writable(Path(output))
    jobs = _jobs(items, options, in_blocks=method == "exact")
    summary, threads = CoverSummary(output), thread_count(threads)
    plan.warm_up(jobs.has_hits)
    work = partial(plan.run, threads=threads if jobs.events == 1 else 1)

    def parts() -> Iterator[Patches]:
        with closing(ordered_map(work, jobs.each, threads=1 if jobs.events == 1 else threads)) as results:
            for covered in with_progress(chain.from_iterable(results), "Covering", jobs.events):
                (summary.bad_events if covered.patches is None else summary.events).extend(covered.entries)
                if covered.patches is not None:
                    yield covered.patches
        if not summary.events:
            heading = [f"all {jobs.events:,} events are bad"] * (jobs.events > 1)
            raise InputError("\n  ".join([*heading, *summary.errors[:_NAMED_IF_ALL_BAD]]))
        if stats:
            entries = {"format": 1, "events": summary.events, "bad_events": summary.bad_events}
            with written_whole(Path(stats)) as path:
                path.write_text(json.dumps(entries) + "\n")

    patches = Patches.concatenate(list(parts())) if output is None else None
    if output is not None:
        write_patches(parts(), Path(output))
    if summary.bad_events:
        raise BadCoverEventsError(summary, patches)
    return summary if patches is None else patches


def draw_cover(
    source: EventSource,
    output: PathLike,
    wedge: int = 0,
    size: int = Settings.size,
    method: str = "exact",
    *,
    options: ReadOptions = DEFAULTS,
) -> None:
    """Draw one wedge and its cover, of a wedge file or of the first event in `source`.

    The title names the field for which hits were cut: the one that they record, or else the paper's. The caller
    has checked that `output` may be written.
    """
    from hitsieve.report.cover import draw_wedge_and_cover
    from hitsieve.report.picture import save

    require_method(size, method)
    items = items_of(source, options)
    job = next(_jobs(items, options, in_blocks=False).each)
    assert isinstance(job, Job)
    with reading(job.origin):
        loaded = job.load()
        field = None if isinstance(loaded, WedgeFile) else PAPER_FIELD if loaded.field is None else loaded.field
        plan = Plan(Settings(field, size=size), method, False)
        cut = next(plan.cuts(loaded, Stopwatch()), None)
        if cut is None:
            raise InputError("its hits lie on fewer than two layers, so it has no cover to draw")
        if not 0 <= wedge < len(cut.features.begin):
            raise InputError(f"there is no wedge {wedge}: choose from 0 to {len(cut.features.begin) - 1}")
        own = plan.cover(cut._replace(features=cut.features.of_wedge(wedge)), threads=1)
    title = f"Wedge {wedge}, {method} cover: {len(own)} patches of {own.layers} x {size} hits"
    title = title if field is None else f"At {field:g} T. {title}"
    save(draw_wedge_and_cover(view_of(own, 0, f"{title}, {1e6 * own.loss().mean():.3g} ppm lost")), Path(output))


def view_of(covered: Cover, wedge: int, title: str) -> "CoverView":
    from hitsieve.report.cover import CoverView

    features, gates = covered.features, covered.field
    z = [features.coordinate[begin:end] for begin, end in zip(features.begin[wedge], features.end[wedge], strict=True)]
    polygons = [covered.polygon(patch) for patch in range(covered.offsets[wedge], covered.offsets[wedge + 1])]
    near, far = (np.asarray(gate.high).item() for gate in (gates.near, gates.far))
    return CoverView(title, covered.positions.ravel(), z, near, far, [one for one in polygons if len(one)])


class _Jobs(NamedTuple):
    events: int
    has_hits: bool  # and not only wedge files
    each: Iterator[Job | PendingBlock]


def _jobs(items: list[Any], options: ReadOptions, in_blocks: bool) -> _Jobs:
    """Return a job for each event or block. A wedge file is one event."""
    files = [item for item in items if isinstance(item, Path) and is_wedge_file(item)]
    if files and options != DEFAULTS:
        raise InputError(f"{files[0]} is a wedge file, whose columns and cm are fixed: drop --column and --units")
    tables = [item for item in items if not (isinstance(item, Path) and item in files)]
    sources = as_sources(tables, truth=False, options=options)
    owners = {event_id: source.origin for source in sources for event_id in source.event_ids}
    for path in files:
        if (event_id := event_id_of(path.name)) in owners:
            raise InputError(
                f"{owners[event_id]} and {path} are both event {event_id}: cover them apart, or number their names"
            )
        owners[event_id] = str(path)
    count = len(files) + sum(len(source.event_ids) for source in sources)
    if not count:
        raise InputError("the input holds no events")
    of_files = (Job(str(path), event_id_of(path.name), partial(read_wedges, path)) for path in files)
    pending = chain.from_iterable(source.in_blocks() if in_blocks else source for source in sources)
    of_hits = (Job.of(one) if isinstance(one, Pending) else one for one in pending)
    return _Jobs(count, bool(sources), chain(of_files, of_hits))
