"""hitsieve as the seeder of an ACTS sequence in Python.

The seeder makes a hit of every measurement, whatever layers the sequence selects for ACTS's own seeders: a model
needs the layers that it was trained on. It finds whole tracks in them, and hands ACTS one seed for each. ACTS makes no
space point of a strip that measures one coordinate, so such a hit helps to find a track but is in no seed.
"""

from bisect import bisect_left
from collections.abc import Callable
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from hitsieve.data import Finder, Hits, Tracks
from hitsieve.data.columns import Ids
from hitsieve.data.units import LIGHT_SPEED
from hitsieve.support.errors import import_extra

if TYPE_CHECKING:
    from hitsieve.hough.model import Model

acts = import_extra("acts", "acts")
examples = import_extra("acts.examples", "acts")

SEED_POINTS = 3
_LOCAL_0, _LOCAL_1, _TIME = 0, 1, 5  # among ACTS's bound parameters


def acts_seeder(model: "Model | Finder | str | PathLike[str]") -> Callable[..., str]:
    """Return a `customSeeder` for ACTS's `addSeeding`, to go with `SeedingAlgorithm.PythonCallable`.

    `model` is a Model, its file or a preset's name. Its layers must be numbered as in the ACTS geometry.
    """
    finder = model if callable(model) else _hough_finder(model)

    def add_to_sequence(s: Any, outputSeeds: str, trackingGeometry: Any, logLevel: Any, **_: Any) -> str:
        prefix = outputSeeds.removesuffix("seeds")
        points = examples.SpacePointMaker(
            level=logLevel,
            inputMeasurements=f"{prefix}measurement_subset",
            outputSpacePoints=f"{prefix}hitsieve_spacepoints",
            trackingGeometry=trackingGeometry,
            geometrySelection=[acts.GeometryIdentifier()],
        )
        seeding = HitsieveSeeding(finder, points.config, outputSeeds, logLevel)
        s.addAlgorithm(points)
        s.addAlgorithm(seeding)
        vars(s).setdefault("hitsieve_algorithms", []).append(seeding)  # a sequencer does not keep Python's alive
        return outputSeeds

    return add_to_sequence


def _hough_finder(model: Any) -> Finder:
    from hitsieve.hough.finder import HoughFinder
    from hitsieve.presets import load_model

    return HoughFinder(load_model(model))


class HitsieveSeeding(examples.IAlgorithm):  # type: ignore[name-defined]
    """Reads the measurements and space points, in geometry order, of a SpacePointMaker's config. Writes seeds."""

    def __init__(self, finder: Finder, maker: Any, seeds: str, level: Any) -> None:
        examples.IAlgorithm.__init__(self, "HitsieveSeeding", level)
        self._finder = finder
        self._read = examples.ReadDataHandle(self, acts.SpacePointContainer, "InputSpacePoints")
        self._read.initialize(maker.outputSpacePoints)
        self._read_measurements = examples.ReadDataHandle(self, examples.MeasurementSubset, "InputMeasurements")
        self._read_measurements.initialize(maker.inputMeasurements)
        self._surfaces = {place.value: surface for place, surface in maker.trackingGeometry.geoIdSurfaceMap().items()}
        self._write = examples.WriteDataHandle(self, acts.SeedContainer, "OutputSeeds")
        self._write.initialize(seeds)

    def execute(self, context: Any) -> Any:
        points, measurements = self._read(context.eventStore), self._read_measurements(context.eventStore)
        with examples.FpeMonitor.context():  # or a harmless NaN in an idle SIMD lane would fail the whole sequence
            hits = _hits_of(points, context.eventNumber)
            if len(measurements) > len(points):
                hits = _with_strips(hits, measurements, self._surfaces, context.recoGeoContext)
            tracks = self._finder(hits).tracks
        seeds = acts.SeedContainer()
        seeds.assignSpacePointContainer(points)
        for row, triplet in _triplets(tracks, hits, len(points)):
            seed = seeds.createSeed()
            seed.assignSpacePointIndices(triplet)
            seed.vertexZ = tracks["z0"][row] if "z0" in tracks.columns else 0.0
        self._write(context, seeds)
        return examples.ProcessCode.SUCCESS


def _hits_of(points: Any, event_id: int) -> Hits:
    """A hit's id is its space point's index."""
    if not len(points):
        return Hits([], [], [], [], t=[], event_id=event_id)
    volume_id, layer_id = _layers(points)
    time = points.time / LIGHT_SPEED if np.isfinite(points.time).all() else None
    return Hits(points.x, points.y, points.z, layer_id, volume_id=volume_id, t=time, event_id=event_id)


def _with_strips(hits: Hits, measurements: Any, surfaces: dict[int, Any], geometry: Any) -> Hits:
    """Append the measurements that lack a local coordinate, with 0 for it, as ACTS's files give them."""
    rows, direction = [], acts.Vector3(0, 0, 1)  # which a plane ignores
    for measurement in measurements:
        measured = measurement.subspaceIndices
        if _LOCAL_0 not in measured or _LOCAL_1 not in measured:
            place, values = measurement.geometryId, measurement.fullParameters
            at = surfaces[place.value].localToGlobal(
                geometry, acts.Vector2(values[_LOCAL_0], values[_LOCAL_1]), direction
            )
            time = values[_TIME] / LIGHT_SPEED if _TIME in measured else np.nan
            rows.append((at[0], at[1], at[2], place.layer, place.volume, time))
    times = np.full(len(hits), np.nan) if hits.t is None else hits.t
    x, y, z, layer_id, volume_id, t = np.vstack(
        [np.column_stack([hits.x, hits.y, hits.z, hits.layer_id, hits.volume_id, times]), np.reshape(rows, (-1, 6))]
    ).T
    return Hits(x, y, z, layer_id, volume_id=volume_id, t=t if np.isfinite(t).all() else None, event_id=hits.event_id)


def _layers(points: Any) -> tuple[Ids, Ids]:
    """Bisect for each layer's end: asking every point for its layer would take longer than finding the tracks."""

    def layer_of(index: int) -> tuple[int, int]:
        place = examples.IndexSourceLink.fromSourceLink(next(points[index].sourceLinks)).geometryId()
        return place.volume, place.layer

    volume_id, layer_id = np.empty((2, len(points)), np.int64)
    start = 0
    while start < len(points):
        volume, layer = layer_of(start)
        end = bisect_left(range(len(points)), (volume, layer + 1), start + 1, key=layer_of)
        volume_id[start:end], layer_id[start:end] = volume, layer
        start = end
    return volume_id, layer_id


def _triplets(tracks: Tracks, hits: Hits, points: int) -> list[tuple[int, list[int]]]:
    """Return each track's row and its first space point on each of the three innermost layers that have one."""
    track, hit = np.repeat(np.arange(len(tracks)), np.diff(tracks.offsets)), tracks.hit_ids
    track, hit = track[hit < points], hit[hit < points]
    hit = hit[np.lexsort((np.hypot(hits.x[hit], hits.y[hit]), track))]
    first = np.diff([track, hits.volume_id[hit], hits.layer_id[hit]], prepend=-1).any(axis=0)
    rows, starts, layers = np.unique(track[first], return_index=True, return_counts=True)
    long = layers >= SEED_POINTS
    triplets = hit[first][starts[long, None] + np.arange(SEED_POINTS)]
    return list(zip(rows[long].tolist(), triplets.tolist(), strict=True))
