"""From recorded events of straight tracks to a Model."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from hitsieve.calibration.adapting import with_room
from hitsieve.calibration.calibrate import calibrate
from hitsieve.data import Hits
from hitsieve.hough.finder import HoughFinder
from hitsieve.hough.model import Model
from hitsieve.hough.model.outline import outline_of
from hitsieve.hough.model.placement import Alignment
from hitsieve.hough.training.options import TrainOptions
from hitsieve.hough.training.train import train
from hitsieve.support.errors import InputError
from hitsieve.telescope.alignment import Moves, aligning, bend, plausible, show_depths
from hitsieve.telescope.chains import chains_of
from hitsieve.telescope.recording import Recording, recording_of
from hitsieve.telescope.sample import multiplied

_CHECKED = 2_000  # events
_LEAST_FOUND = 0.8  # of the chains
_REFINED_ON = 100_000  # hits
_ROOM = 30.0  # mm, by which a plane may move along the beam


def _require_suitable(options: TrainOptions) -> None:
    unsuitable = {name: getattr(options, name) for name in ("symmetric", "time", "displaced", "clusters", "parameters")}
    unsuitable |= {"coordinates": options.coordinates, "frame": options.frame == "cylindrical"}
    if given := [name for name, value in unsuitable.items() if value]:
        raise InputError(f"the option '{given[0]}' needs a labelled sample: leave it out")


def _rows_of_planes(model: Model, recording: Recording) -> list[int]:
    return [model.layers.keys.tolist().index(list(plane.key)) for plane in recording.planes]


def _plausible(recording: Recording, tracks: np.ndarray, moves: Moves) -> np.ndarray:
    finest = max(plane.finest.max() for plane in recording.planes)
    return plausible(moves.applied(tracks, np.arange(len(recording.planes))), finest)


def _trained(recording: Recording, tracks: np.ndarray, moves: Moves, options: TrainOptions, seed: int) -> Model:
    """Train on the aligned planes, and make the model take hits as they are recorded."""
    planes = [plane._replace(points=moves.applied(plane.points, n)) for n, plane in enumerate(recording.planes)]
    aligned = moves.applied(tracks, np.arange(len(planes)))[_plausible(recording, tracks, moves)]
    model = train(multiplied(aligned, planes, seed), options)[0]
    assert model.fit is not None
    plane, centres, tested = np.argsort(_rows_of_planes(model, recording)), model.fit.modules.centre, model.under_test
    alignment = Alignment.nominal(len(plane))._replace(
        shift=moves.applied(centres, plane) - centres, rotation=moves.rotation[plane]
    )
    tested = tested and tested._replace(outline=outline_of(recording.planes[plane[tested.key]].points))
    placement = model.placement._replace(beam_axis=recording.beam_axis, alignment=alignment)
    return replace(model, placement=placement, under_test=tested)


def _free_to_move(model: Model) -> Model:
    """Let planes move along the beam. A hit's v must then not be projected along a line to the origin."""
    layers, every = (own and own._replace(projection=0 * own.projection) for own in (model.layers, model.all_layers))
    return with_room(replace(model, layers=layers or model.layers, all_layers=every), _ROOM)


def _moves_of(model: Model, recording: Recording) -> Moves:
    assert model.fit is not None
    rows, alignment = _rows_of_planes(model, recording), model.placement.alignment
    centres, turning = model.fit.modules.centre[rows], Moves(alignment.rotation[rows], np.zeros((len(rows), 3)))
    return turning._replace(shift=alignment.shift[rows] + centres - turning.applied(centres, np.arange(len(rows))))


def _share_found(model: Model, events: Sequence[Hits], recording: Recording, chains: np.ndarray) -> float:
    """Return the share of the first events' chains that a track has most hits of."""
    event = recording.planes[0].event[chains[:, 0]]
    rows = np.column_stack([plane.row[own] for plane, own in zip(recording.planes, chains.T, strict=True)])
    finder, found = HoughFinder(replace(model)), list[bool]()
    for number in np.unique(event)[:_CHECKED].tolist():
        tracks = finder(events[number].changed(hit_id=np.arange(len(events[number])))).tracks
        sets = [set(tracks.hits_of(row).tolist()) for row in range(len(tracks))]
        found += [any(2 * len(own.intersection(chain)) > len(chain) for own in sets) for chain in rows[event == number]]
    return float(np.mean(found))


def _in_words(model: Model, recording: Recording, tracks: int, found: float) -> list[str]:
    assert model.fit is not None
    axes, moves, variance = model.placement.axes, model.placement.alignment, model.fit.noise.variance
    lines = [f"learned with no truth, from {tracks:,} tracks through all planes in {recording.events:,} events"]
    for plane, row in zip(recording.planes, _rows_of_planes(model, recording), strict=True):
        shift, sigma = moves.shift[row].round(3) + 0.0, 1000 * np.sqrt(np.median(variance[row, :, 1], 0))
        lines.append(
            f"  plane {plane.name} at {axes[2]} = {plane.z:.1f} mm: shifted by {axes[0]} {shift[0]:.3f}, {axes[1]} "
            f"{shift[1]:.3f}, {axes[2]} {shift[2]:.2f} mm, turned by {1000 * moves.rotation[row, 2]:.1f} mrad; "
            f"resolution {sigma[0]:.1f} by {sigma[1]:.1f} um" + f"; stuck pixels: {plane.stuck}" * bool(plane.stuck)
        )
    return [*lines, f"check: the model finds {found:.1%} of those tracks"]


@threadpool_limits.wrap(limits=1)
def train_on_recorded(events: Sequence[Hits], options: TrainOptions, seed: int = 0, force: bool = False) -> Model:
    """Refuse a model that misses the tracks that it was learned from, unless forced."""
    _require_suitable(options)
    recording = recording_of(events, options.layers)
    chains, sizes = chains_of(recording), np.array([len(event) for event in events])
    tracks = np.stack([plane.points[own] for plane, own in zip(recording.planes, chains.T, strict=True)], 1)
    options = replace(options, frame="cartesian", straight=True, hits=options.hits or int(np.quantile(sizes, 0.99)))
    moves = aligning(tracks)
    if bend(aligned := moves.applied(tracks, np.arange(len(recording.planes)))):
        raise InputError("the tracks bend, as in a magnet: give a run with no field, or train on a simulation")
    model = _trained(recording, tracks, moves, options, seed)
    if show_depths(aligned):
        some = events[: int(np.searchsorted(sizes.cumsum(), _REFINED_ON)) + 1]
        try:
            moves = _moves_of(calibrate(_free_to_move(model), some).model, recording)
            model = _trained(recording, tracks, moves, options, seed)
        except InputError as error:
            model.provenance["warnings"].append(f"tilts and shifts along the beam are not aligned: {error}")
    chains = chains[_plausible(recording, tracks, moves)]
    if (found := _share_found(model, events, recording, chains)) < _LEAST_FOUND and not force:
        raise InputError(
            f"the model fails its own check, and is not kept: it finds {found:.0%} of the tracks that it was learned "
            "from. They may bend, or planes may have moved during the run. --force (force=True) keeps it all the same"
        )
    return replace(model, provenance=model.provenance | {"summary": _in_words(model, recording, len(chains), found)})
