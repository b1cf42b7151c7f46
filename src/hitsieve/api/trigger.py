"""Hits to stiff tracks, with no training."""

from pathlib import Path
from typing import Any

from hitsieve.api.read import EventSource, items_of
from hitsieve.api.run import require_safe_outputs, run_checked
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
    field: float | None = None,
    beam: tuple[float, float] | None = None,
    every_layer: bool = False,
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
    overwrite: bool = False,
    options: ReadOptions = DEFAULTS,
) -> Any:
    """Find every track above `min_pt` in a barrel. `source` is anything that `read` takes.

    A track may lack one layer, unless `every_layer`. `field` is along z, with its sign, and by default that which the
    hits record. `beam` is its x and y, by default where each event's tracks come from, and `max_z0` half the length of
    the luminous region. A layer's `resolution` and its `material`, in radiation lengths, set the fit's errors; `margin`
    is in those standard deviations. Returns Tracks or, with `output`, a Summary: threads, clusters, resuming and bad
    events are as in `find`.
    """
    finder = Trigger(Settings(field, min_pt, wedges, size, max_z0, margin, resolution, material, beam, every_layer))
    items = items_of(source, options)
    require_safe_outputs(items, output, stats, overwrite=overwrite)
    if items and isinstance(items[0], Path) and items[0].suffix.lower() == ".txt" and is_wedge_file(items[0]):
        raise InputError(f"{items[0]} is a wedge file, not an event: give it to `cover`, or give `trigger` a hits file")
    if scheduler is None:
        finder.warm_up()
    return run_checked(finder, items, output, options=options, threads=threads, scheduler=scheduler, stats=stats)
