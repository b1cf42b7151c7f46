"""A two-dimensional cut through the cell array, for a picture like the paper's Figure 3."""

from dataclasses import dataclass

import numpy as np

from hitsieve.data import Hits
from hitsieve.data.angles import TWO_PI
from hitsieve.hough.hits.placing import Placer
from hitsieve.hough.hits.sorting import build_grid
from hitsieve.hough.model import Model
from hitsieve.hough.model.array import limits_of, quantise, slice_of
from hitsieve.hough.model.locate import row_at
from hitsieve.hough.model.parameters import TIMING
from hitsieve.hough.voting.methods import Vote, fired_cells
from hitsieve.hough.voting.reference import voters_hit
from hitsieve.support.errors import InputError

_PIXELS = 192  # along each side


@dataclass(frozen=True)
class ArraySlice:
    counts: np.ndarray  # [y, x]: voters with a hit
    x_name: str
    y_name: str
    x_edges: np.ndarray
    y_edges: np.ndarray
    threshold: int
    title: str


def array_slice(model: Model, hits: Hits) -> ArraySlice:
    """Cut the first pass along its first two parameters, through one of the cells with the most voters hit."""
    cells, family = model.passes[0].cells, model.families[model.passes[0].family]
    names = [name for name in family.parameters if name not in TIMING]
    if len(names) < 2:
        raise InputError("the model's array has one parameter, and a slice needs two")
    local = Placer(model)(hits)[1]
    grid = build_grid(model.layers, local)
    fired = fired_cells(Vote(cells, dead=model.dead), grid)
    row, phi_bin = len(cells.shift) // 2, 0
    if len(fired.row):
        fullest = np.flatnonzero(np.bitwise_count(fired.voters) == np.bitwise_count(fired.voters).max())
        row, phi_bin = fired.row[fullest[len(fullest) // 2]], fired.phi_bin[fullest[len(fullest) // 2]]
    through = int(slice_of(cells, np.array(row)))
    ends = family.track_model.low[cells.sector].min(0), family.track_model.high[cells.sector].max(0)
    x_edges, y_edges = np.linspace(*ends, _PIXELS + 1).T[:2]
    parameters = np.tile(cells.centre[through].astype(np.float64), (_PIXELS, _PIXELS, 1))
    parameters[..., 0], parameters[..., 1] = np.meshgrid(*((e[1:] + e[:-1]) / 2 for e in (x_edges, y_edges)))
    rows, phi_bins = row_at(family, cells, parameters.reshape(_PIXELS**2, -1)), np.zeros(_PIXELS, np.int64)
    if cells.phi_bins > 1:
        steps = phi_bin - _PIXELS // 2 + np.arange(_PIXELS + 1)
        x_edges, phi_bins = steps * TWO_PI / cells.phi_bins - np.pi, steps[:-1] % cells.phi_bins
    limits = limits_of(cells, rows.clip(0) * cells.phi_bins + np.tile(phi_bins, _PIXELS))
    counts = np.bitwise_count(voters_hit(limits, quantise(cells, grid.points, grid.layer), grid.layer)) * (rows >= 0)
    others = "".join(f", {name} = {cells.centre[through, index]:.3g}" for index, name in list(enumerate(names))[2:])
    title, threshold = f"Event {hits.event_id}{others}", int(cells.threshold[through])
    return ArraySlice(counts.reshape(_PIXELS, -1), names[0], names[1], x_edges, y_edges, threshold, title)
