"""Pictures of events, covers, the cell array and a plane under test."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hitsieve.api.outputs import require_outputs
from hitsieve.api.read import EventSource, as_sources, as_tracks, items_of
from hitsieve.api.tracks_by_event import TracksByEvent
from hitsieve.data import Event
from hitsieve.io.options import DEFAULTS, ReadOptions
from hitsieve.io.wedges import is_wedge_file
from hitsieve.report.picture import draw_array_slice, draw_event, picture_format, save
from hitsieve.report.scene import Scene
from hitsieve.support.errors import InputError
from hitsieve.support.files import PathLike
from hitsieve.support.kinds import Kind

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from hitsieve.hough.model import Model


def show(
    source: EventSource,
    tracks: Any = None,
    output: PathLike | None = None,
    *,
    event: int | None = None,
    model: "Model | PathLike | None" = None,
    wedge: int | None = None,
    size: int = 16,
    method: str = "exact",
    under_test: bool = False,
    options: ReadOptions = DEFAULTS,
    overwrite: bool = False,
) -> "Figure | None":
    """Draw the first event of `source`, or the one whose id is `event`, and save it as PNG, PDF or SVG in `output`.

    With `tracks` and truth, found, missed, fake and duplicate tracks each have a colour. With `model`, the picture is
    a slice of the Hough array. With `wedge`, or for a wedge file, it is that wedge and its cover by `method`, with
    `size` hits to a superpoint. Returns the figure, except of a cover.

    With `under_test`, it is the residuals and the efficiency map of the plane under test, from all `tracks`. Those may
    be given in place of `source`. The figure's `get_suptitle()` has the efficiency and its error.
    """
    if under_test:
        if (event, model, wedge) != (None, None, None):
            raise InputError("a plane under test is drawn from all tracks: name no event, model or wedge with it")
        return _plane_under_test(source, source if tracks is None else tracks, output, overwrite)
    items = items_of(source, options)
    is_cover = wedge is not None or any(isinstance(item, Path) and is_wedge_file(item) for item in items[:1])
    if (tracks is not None) + (model is not None) + is_cover > 1:
        raise InputError("a picture shows tracks, a model's array or a wedge's cover: ask for one of them")
    if output is not None:
        picture_format(Path(output))
        require_outputs([(Kind.PICTURE, output)], items, tracks, model, overwrite=overwrite)
    if is_cover:
        from hitsieve.api.cover import draw_cover

        if output is None:
            raise InputError("a cover is drawn into a file: give an output")
        if event is not None:
            items = [_chosen(items, event, False, options)]
        draw_cover(items, output, wedge=wedge or 0, size=size, method=method, options=options)
        return None
    figure = _event(items, event, tracks, options) if model is None else _array(items, event, model, options)
    if output is not None:
        save(figure, Path(output))
    return figure


def _plane_under_test(source: Any, tracks: Any, output: PathLike | None, overwrite: bool) -> "Figure":
    from hitsieve.report.under_test import draw_plane_under_test

    if output is not None:
        picture_format(Path(output))
        require_outputs([(Kind.PICTURE, output)], [], source, tracks, overwrite=overwrite)
    figure = draw_plane_under_test(as_tracks(tracks))
    if output is not None:
        save(figure, Path(output))
    return figure


def _chosen(items: list[Any], event_id: int | None, truth: bool, options: ReadOptions) -> Event:
    for source in as_sources(items, truth=truth, options=options):
        if event_id is None or {event_id, None} & set(source.event_ids):
            for pending in source:
                if event_id is None or pending.event_id in (event_id, None):
                    return pending.load()
    raise InputError(f"there is no event {'at all' if event_id is None else event_id} in the input: name one it holds")


def _event(items: list[Any], event_id: int | None, tracks: Any, options: ReadOptions) -> "Figure":
    event = _chosen(items, event_id, tracks is not None, options)
    scene = Scene(event.hits)
    return draw_event(scene, {} if tracks is None else scene.paths(TracksByEvent(tracks)[event.event_id], event))


def _array(items: list[Any], event_id: int | None, model: Any, options: ReadOptions) -> "Figure":
    from hitsieve.hough.diagnostics.picture import array_slice
    from hitsieve.presets import load_model

    loaded = load_model(model)
    event = _chosen(items, event_id, False, replace(options, clusters=loaded.uses_clusters))
    return draw_array_slice(array_slice(loaded, event.hits))
