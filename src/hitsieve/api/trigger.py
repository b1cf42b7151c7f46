"""Hits to stiff tracks, with no training."""

from pathlib import Path
from typing import Any

from hitsieve.api.read import EventSource, items_of
from hitsieve.api.run import require_safe_outputs, run_finder
from hitsieve.io.options import DEFAULTS, ReadOptions
from hitsieve.io.wedges import is_wedge_file
from hitsieve.patches.settings import Settings
from hitsieve.patches.trigger import MAX_Z0, Trigger
from hitsieve.support.errors import InputError
from hitsieve.support.files import PathLike


def trigger(
    source: EventSource,
    output: PathLike | None = None,
    *,
    field: float = Settings.field,
    min_pt: float = Settings.min_pt,
    wedges: int = Settings.wedges,
    size: int = Settings.size,
    max_z0: float = MAX_Z0,
    margin: float = Settings.margin,
    resolution: float = Settings.resolution,
    material: float = Settings.material,
    threads: int | None = None,
    scheduler: str | None = None,
    stats: PathLike | None = None,
    options: ReadOptions = DEFAULTS,
) -> Any:
    """Find every track above `min_pt` that crosses all layers of a barrel. `source` is anything that `read` takes.

    `field` is along z, with its sign, and `max_z0` half the length of the luminous region. A layer's `resolution` and
    its `material`, in radiation lengths, set the fit's errors; `margin` is in those standard deviations. Returns
    Tracks or, with `output`, a Summary: threads, clusters, resuming and bad events are as in `find`.
    """
    finder = Trigger(Settings(field, min_pt, wedges, size, max_z0, margin, resolution, material))
    items = items_of(source, options)
    require_safe_outputs(items, output, stats)
    if items and isinstance(items[0], Path) and items[0].suffix.lower() == ".txt" and is_wedge_file(items[0]):
        raise InputError(f"{items[0]} is a wedge file, not an event: give it to `cover`, or give `trigger` a hits file")
    if scheduler is None:
        finder.warm_up()
    return run_finder(finder, items, output, options=options, threads=threads, scheduler=scheduler, stats=stats)
