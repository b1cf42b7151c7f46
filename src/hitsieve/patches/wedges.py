"""Wedges of a barrel, and the margins that keep real tracks inside a wedge and a patch.

Wedge w holds the azimuths 2 pi (w to w + 1) / wedges on the first layer. Further out its sides follow the arcs of
tracks at the threshold, so every stiffer track lies whole in the wedge of its first hit. In (r, z) a track stands for
the line through its first and last hits, and the margins say how far from that line its other hits may lie. Where it
lacks one of those two hits, the place where it crossed that layer, or would have, serves as well.
"""

from dataclasses import dataclass

import numpy as np

from hitsieve.compiled.jit import jitted, kernel
from hitsieve.data.columns import Floats, Ids
from hitsieve.patches.barrel import Barrel
from hitsieve.patches.helix import path, turn, worst_widths
from hitsieve.patches.lines import Field, Gate
from hitsieve.patches.settings import Settings
from hitsieve.patches.superpoints import Features
from hitsieve.support.errors import InputError

FEWEST_LAYERS = 3  # of a track
MAX_COPIES = 20_000_000  # of hits, over all the overlapping wedges
_STEEPEST = 10.0  # dz/dr at eta = 3, beyond any barrel; it keeps one stray hit from widening every margin
_LENGTH_STEP = 10.0  # mm: the barrel's half-length is its farthest hit's, rounded up to this
_TIE = 1e-6  # mm: keeps a hit that ties with a superpoint's end inside it
_ROUNDING = 1e-12  # rad


@dataclass(frozen=True)
class Layout:
    """For each event, the field of its wedges and, by layer, what a wedge gains on each side and the margin in z."""

    field: Field
    growth: Floats
    z_margin: Floats
    steepest: Floats


def layout_of(radii: Floats, spread: Floats, half_length: Floats, settings: Settings, off_axis: Floats) -> Layout:
    """A beam `off_axis` mm from the axis leaves a track nearly straight in (r, z), but moves its z0."""
    spread, (events, layers), first = spread + off_axis[:, None] ** 2 / (2 * radii), radii.shape, radii[:, :1]
    steepest = np.minimum((half_length + settings.max_z0) / radii[:, -1], _STEEPEST)
    bend, on = settings.max_bend, np.eye(layers)
    growth = turn(bend, radii + spread) - turn(bend, first - spread[:, :1]) + _ROUNDING
    z_all, end_margin = np.zeros((events, layers + 1)), 0.0  # for each layer, and then for the beam
    if settings.margin:
        depth = ((np.hstack([radii, 0 * first]) - first) / (radii[:, -1:] - first))[..., None]
        off_line = np.eye(layers + 1, layers) - (1 - depth) * on[0] - depth * on[-1]
        phi_width, z_width = worst_widths(radii, steepest, settings, on - on[0], off_line)
        bowing = np.vecdot(off_line, (path(bend, radii) - radii)[:, None])
        displacement = abs(bowing) + np.vecdot(abs(off_line), spread[:, None])
        z_all = settings.margin * z_width + steepest[:, None] * displacement + _TIE
        growth, end_margin = growth + settings.margin * phi_width, _TIE
    growth[:, 0] = 0
    near, far = settings.max_z0 + z_all[:, -1] + steepest * off_axis, half_length + end_margin
    return Layout(Field(Gate(0.0, -near, near), Gate(radii[:, -1], -far, far)), growth, z_all[:, :-1].copy(), steepest)


def ideal_layout(radii: Floats, half_length: float, settings: Settings) -> Layout:
    """Return that of one event on thin cylinders about its beam."""
    return layout_of(radii[None], np.zeros((1, len(radii))), np.array([half_length]), settings, np.zeros(1))


def layout_for(barrel: Barrel, settings: Settings) -> Layout:
    """A track that lacks the last layer may have left through the barrel's end, so the field reaches beyond that."""
    radii, half_length = barrel.radii, half_length_of(barrel)
    if settings.margin and may_lack_a_layer(barrel, settings):
        beyond = (half_length_of(barrel, -2) + settings.max_z0) * radii[:, -1] / radii[:, -2] - settings.max_z0
        half_length = np.maximum(half_length, beyond)
    return layout_of(radii, barrel.spread, half_length, settings, np.hypot(*barrel.beam.T))


def may_lack_a_layer(barrel: Barrel, settings: Settings) -> bool:
    return not settings.every_layer and barrel.layers > FEWEST_LAYERS


def half_length_of(barrel: Barrel, layer: int = -1) -> Floats:
    """Return that of a layer in each event. It is counted from the last."""
    lowest, highest = barrel.z[barrel.offsets[:, layer - 1]], barrel.z[barrel.offsets[:, layer] - 1]
    return np.maximum(np.ceil(np.maximum(-lowest, highest) / _LENGTH_STEP), 1) * _LENGTH_STEP


def sort_into_wedges(barrel: Barrel, growth: Floats, wedges: int) -> Features:
    """Return the z of each wedge's hits, event after event. A feature's id is its row in the barrel."""
    if np.vdot(np.diff(barrel.offsets), np.minimum(1 + growth * wedges / np.pi, wedges)) > MAX_COPIES:
        raise InputError(f"{wedges:,} wedges overlap too much at this pT threshold: use fewer, or raise the threshold")
    counts = np.zeros((len(growth) * wedges, barrel.layers), np.int64)
    _deal(barrel, growth, counts, np.zeros(0, np.int64))
    end = counts.cumsum().reshape(counts.shape)
    rows = np.empty(end[-1, -1], np.int64)
    _deal(barrel, growth, end - counts, rows)
    return Features(barrel.z[rows], rows, end - counts, end)


@kernel
def _deal(barrel: Barrel, growth: Floats, cursors: Ids, rows: Ids) -> None:
    """Step the cursor of every wedge that holds a hit and, unless `rows` is empty, write the hit there."""
    wedges = len(cursors) // len(growth)
    for event, layer in np.ndindex(growth.shape):
        cursor, gain = cursors[event * wedges :], growth[event, layer]
        for hit in range(barrel.offsets[event, layer], barrel.offsets[event, layer + 1]):
            first = _wedge_at(barrel.phi[hit] - gain, wedges)
            wedge = first % wedges
            for _ in range(min(_wedge_at(barrel.phi[hit] + gain, wedges) - first + 1, wedges)):
                if len(rows):
                    rows[cursor[wedge, layer]] = hit
                cursor[wedge, layer] += 1
                wedge = wedge + 1 if wedge + 1 < wedges else 0


@jitted
def _wedge_at(phi: float, wedges: int) -> int:
    return int(np.floor(phi * (wedges / (2 * np.pi))))
