"""Hits or wedge files to supertracking patches."""

import json
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from hitsieve.api.read import EventSource, as_sources, input_files, items_of
from hitsieve.api.run import require_safe_outputs
from hitsieve.batch.mapping import ordered_map, thread_count
from hitsieve.data import Hits
from hitsieve.data.columns import Ids
from hitsieve.data.patches import Patches
from hitsieve.io.naming import event_id_of
from hitsieve.io.options import DEFAULTS, ReadOptions
from hitsieve.io.patches import require_writable, write_patches
from hitsieve.io.source import Pending
from hitsieve.io.table import reading
from hitsieve.io.wedges import WedgeFile, is_wedge_file, read_wedges
from hitsieve.patches.barrel import barrel_of
from hitsieve.patches.cover import Cover, cover_wedges, require_method
from hitsieve.patches.event import Wedged, patches_of
from hitsieve.patches.settings import Settings
from hitsieve.patches.superpoints import Features
from hitsieve.patches.wedges import Layout, layout_of
from hitsieve.support.errors import InputError
from hitsieve.support.files import PathLike, refuse_overwriting, written_whole
from hitsieve.support.progress import progress
from hitsieve.support.stopwatch import Stopwatch

if TYPE_CHECKING:
    from hitsieve.report.cover import CoverView

Z0_BINS = 30  # of the loss in `--stats`


@dataclass
class CoverSummary:
    """Totals over all events, and each event's entry in `--stats`."""

    output: PathLike | None = None
    events: list[dict[str, Any]] = field(default_factory=list)

    def total(self, name: str) -> int:
        return sum(event[name] for event in self.events)

    @property
    def loss_ppm(self) -> float:
        return sum(event["loss_ppm"] * event["wedges"] for event in self.events) / max(self.total("wedges"), 1)

    def __str__(self) -> str:
        wedges, patches, crowded = max(self.total("wedges"), 1), self.total("patches"), self.total("crowded")
        return (
            f"{patches:,} patches in {self.total('wedges'):,} wedges ({patches / wedges:.2f} a wedge, from "
            f"{self.total('trial_patches') / wedges:.1f} trials), {self.loss_ppm:.3g} ppm of lines lost, "
            f"written to {self.output}"
        ) + f"\n{crowded:,} superpoints are too crowded to keep their margin: raise --size" * bool(crowded)


def cover(
    source: EventSource,
    output: PathLike | None = None,
    *,
    size: int = Settings.size,
    method: str = "exact",
    wedges: int = Settings.wedges,
    min_pt: float = Settings.min_pt,
    field: float = Settings.field,
    max_z0: float = Settings.max_z0,
    margin: float | None = None,
    resolution: float = Settings.resolution,
    material: float = Settings.material,
    threads: int | None = None,
    stats: PathLike | None = None,
    options: ReadOptions = DEFAULTS,
) -> Any:
    """Cover every wedge of `source`: wedge files, or anything that `read` takes.

    Returns Patches or, with `output`, streams them there and returns a CoverSummary. `method` is "exact", "fewest" or
    "superpatch". `margin` is in standard deviations of the scattering in `material` and of the `resolution`: by
    default 4 for hits, and none for wedge files, which are cut already.
    """
    require_method(size, method)
    settings = Settings(field, min_pt, wedges, size, max_z0, Settings.margin, resolution, material)
    plan = _Plan(settings if margin is None else replace(settings, margin=margin), method, margin is not None)
    items = items_of(source, options)
    require_safe_outputs(items, None, stats)
    if output is not None:
        _require_safe_output(items, Path(output), stats)
    count, jobs = _jobs(items, options)
    summary, threads = CoverSummary(output), thread_count(threads)
    plan.warm_up()
    work = partial(plan.run, threads=threads if count == 1 else 1)

    def parts() -> Iterator[Patches]:
        with closing(ordered_map(work, jobs, threads=1 if count == 1 else threads)) as results:
            for patches, entry in progress(results, "Covering", count):
                summary.events.append(entry)
                yield patches
        if stats:
            with written_whole(Path(stats)) as path:
                path.write_text(json.dumps({"format": 1, "events": summary.events}) + "\n")

    if output is None:
        return Patches.concatenate(list(parts()))
    write_patches(parts(), Path(output))
    return summary


def draw_cover(
    source: EventSource,
    output: PathLike,
    wedge: int = 0,
    size: int = Settings.size,
    method: str = "exact",
    *,
    options: ReadOptions = DEFAULTS,
) -> None:
    """Draw one wedge and its cover, of a wedge file or of the first event in `source`."""
    from hitsieve.report.cover import draw_wedge_and_cover
    from hitsieve.report.picture import picture_format, save

    require_method(size, method)
    items, plan = items_of(source, options), _Plan(Settings(size=size), method, False)
    picture_format(Path(output))
    refuse_overwriting([Path(output)], input_files(items))
    job = next(_jobs(items, options)[1])
    with reading(job.origin):
        cut = plan.cut(job.load())
        if cut is None:
            raise InputError("its hits lie on fewer than two layers, so it has no cover to draw")
        if not 0 <= wedge < len(cut.features.begin):
            raise InputError(f"there is no wedge {wedge}: choose from 0 to {len(cut.features.begin) - 1}")
        own = plan.cover(cut._replace(features=cut.features.of_wedge(wedge)), threads=1)
    title = f"Wedge {wedge}, {method} cover: {len(own)} patches of {len(own.positions)} x {size} hits"
    save(draw_wedge_and_cover(view_of(own, 0, f"{title}, {1e6 * own.loss().mean():.3g} ppm lost")), Path(output))


def view_of(covered: Cover, wedge: int, title: str) -> "CoverView":
    from hitsieve.report.cover import CoverView

    features, gates = covered.features, covered.field
    z = [features.coordinate[begin:end] for begin, end in zip(features.begin[wedge], features.end[wedge], strict=True)]
    polygons = [covered.polygon(patch) for patch in range(covered.offsets[wedge], covered.offsets[wedge + 1])]
    return CoverView(
        title, covered.positions, z, gates.near.high, gates.far.high, [one for one in polygons if len(one)]
    )


class _Job(NamedTuple):
    origin: str
    load: Callable[[], Hits | WedgeFile]


class _Cut(NamedTuple):
    """Hits in wedges. `hit_id` is indexed by the features' ids."""

    features: Features
    radii: np.ndarray
    layout: Layout
    hit_id: Ids


@dataclass(frozen=True)
class _Plan:
    settings: Settings
    method: str
    margin_for_wedge_files: bool

    def cut(self, loaded: Hits | WedgeFile) -> _Cut | None:
        if isinstance(loaded, WedgeFile):
            settings = self.settings if self.margin_for_wedge_files else replace(self.settings, margin=0)
            shape = loaded.wedges, len(loaded.radii)
            features = Features.sorted(loaded.wedge, loaded.layer, loaded.z, np.arange(len(loaded.z)), shape)
            layout = layout_of(loaded.radii, np.zeros(shape[1]), loaded.half_length, settings)
            return _Cut(features, loaded.radii, layout, loaded.hit_id)
        barrel = barrel_of(loaded)
        if len(barrel.radii) < 2:
            return None
        wedged = Wedged.of(barrel, self.settings)
        return _Cut(wedged.features, barrel.radii, wedged.layout, barrel.hit_id)

    def cover(self, cut: _Cut, threads: int) -> Cover:
        field, size, margin = cut.layout.field, self.settings.size, cut.layout.z_margin
        return cover_wedges(
            cut.features, cut.radii, field, size=size, method=self.method, margin=margin, threads=threads
        )

    def run(self, job: _Job, threads: int) -> tuple[Patches, dict[str, Any]]:
        with reading(job.origin):
            loaded = job.load()
            watch = Stopwatch()
            cut = self.cut(loaded)
            watch.lap("wedges")
            covered = self.cover(cut, threads) if cut else None
            watch.lap("cover")
            patches = patches_of(covered, loaded.event_id, cut.hit_id) if cut and covered else Patches.concatenate([])
            watch.lap("list")
        loss = 1e6 * covered.loss(Z0_BINS).mean(axis=0) if covered else np.zeros(Z0_BINS)
        return patches, {
            "event_id": loaded.event_id,
            "hits": len(loaded.z),
            "tracks": 0,
            "seconds": sum(watch.stages.values()),
            "stages": watch.stages,
            "wedges": len(covered.counts) if covered else 0,
            "patches": len(patches),
            "trial_patches": int(covered.trials.sum()) if covered else 0,
            "crowded": covered.strips.crowded if covered else 0,
            "loss_ppm": loss.mean(),
            "loss_ppm_by_z0": loss.tolist(),
        }

    def warm_up(self) -> None:
        """Compile or load the kernels, so that no event's time includes that."""
        radii = np.array([50.0, 100.0])
        Wedged.of(barrel_of(Hits(radii, 0 * radii, radii, [0, 1])), Settings(wedges=1)).cover(2, self.method)


def _jobs(items: list[Any], options: ReadOptions) -> tuple[int, Iterator[_Job]]:
    """Return the number of events, and a job for each. A wedge file is one event."""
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
    of_files = (_Job(str(path), partial(read_wedges, path)) for path in files)
    return count, chain(of_files, (_Job(one.origin, partial(_hits, one)) for one in chain.from_iterable(sources)))


def _hits(pending: Pending) -> Hits:
    return pending.load().hits


def _require_safe_output(items: list[Any], output: Path, stats: PathLike | None) -> None:
    refuse_overwriting([output], input_files(items))
    require_writable(output)
    if stats is not None and Path(stats).resolve() == output.resolve():
        raise InputError(f"{stats} is the output itself: give the statistics a file of their own")
