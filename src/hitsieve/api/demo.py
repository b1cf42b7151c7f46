"""The main chain on one event."""

from os import PathLike
from pathlib import Path
from time import perf_counter
from typing import Any

from hitsieve.api.evaluate import evaluate
from hitsieve.api.show import show
from hitsieve.api.simulate import plan
from hitsieve.hough.finder import HoughFinder
from hitsieve.io import write_event, write_tracks
from hitsieve.io.saving import require_room
from hitsieve.presets import load_model
from hitsieve.support.kinds import Kind
from hitsieve.support.outputs import require_replaceable


def demo(output: str | PathLike = "hitsieve-demo", *, overwrite: bool = False) -> dict[str, Any]:
    """Simulate a pile-up 200 event in the TrackML detector, and find its tracks with the preset, trained on first use.

    The event, its tracks and a picture go into the folder `output`. Returns what `evaluate` does, with the event's
    `hits` and the finder's `seconds`.
    """
    folder = Path(output)
    tracks_file, picture = folder / "tracks.parquet", folder / "event.png"
    require_replaceable([(Kind.TRACKS, tracks_file), (Kind.PICTURE, picture)], overwrite=overwrite)
    require_room(folder, "event0", ("hits", "particles"), Kind.SIMULATION, overwrite)
    finder = HoughFinder(load_model("trackml"))
    job = plan("trackml", sample=None, events=2, pileup=200.0, background=None, seed=0)
    event, warm_up = job.make(0), job.make(1)
    finder(warm_up.hits)  # so that the time below leaves out compiling
    began = perf_counter()
    tracks = finder(event.hits).tracks
    seconds = perf_counter() - began
    write_event(event, folder, "event0", recipe=job.recipe, overwrite=overwrite)
    write_tracks(tracks, tracks_file, overwrite=overwrite)
    show(event, tracks, picture, overwrite=overwrite)
    return evaluate(tracks, event) | {"hits": len(event.hits), "seconds": seconds}
