"""Wedges of a barrel, and the margins that keep real tracks inside a wedge and a patch.

Wedge w holds the azimuths 2 pi (w to w + 1) / wedges on the first layer. Further out its sides follow the arcs of
tracks at the threshold, so every stiffer track lies whole in the wedge of its first hit. In (r, z) a track stands for
the line through its first and last hits, and the margins say how far from that line its other hits may lie. Where it
lacks one of those two hits, the place where it crossed that layer, or would have, serves as well.
"""

import math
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
    """The field of a barrel's wedges and, by layer, what a wedge gains on each side and the margin in z."""

    field: Field
    growth: Floats
    z_margin: Floats
    steepest: float


def layout_of(radii: Floats, spread: Floats, half_length: float, settings: Settings, off_axis: float = 0.0) -> Layout:
    """A beam `off_axis` mm from the axis leaves a track nearly straight in (r, z), but moves its z0."""
    spread = spread + off_axis**2 / (2 * radii)
    steepest = min((half_length + settings.max_z0) / radii[-1], _STEEPEST)
    bend, on = settings.max_bend, np.eye(len(radii))
    growth = turn(bend, radii + spread) - turn(bend, radii[0] - spread[0]) + _ROUNDING
    z_margin, beam_margin, end_margin = np.zeros(len(radii)), 0.0, 0.0
    if settings.margin:
        depth = (np.append(radii, 0)[:, None] - radii[0]) / (radii[-1] - radii[0])  # of each layer, then of the beam
        off_line = np.eye(len(depth), len(radii)) - (1 - depth) * on[0] - depth * on[-1]
        phi_width, z_width = worst_widths(radii, steepest, settings, on - on[0], off_line)
        displacement = abs(off_line @ (path(bend, radii) - radii)) + abs(off_line) @ spread
        z_all = settings.margin * z_width + steepest * displacement + _TIE
        growth, z_margin = growth + settings.margin * phi_width, z_all[:-1]
        beam_margin, end_margin = z_all[-1], _TIE
    growth[0] = 0
    near, far = settings.max_z0 + beam_margin + steepest * off_axis, half_length + end_margin
    return Layout(Field(Gate(0.0, -near, near), Gate(radii[-1], -far, far)), growth, z_margin, steepest)


def layout_for(barrel: Barrel, settings: Settings) -> Layout:
    """A track that lacks the last layer may have left through the barrel's end, so the field reaches beyond that."""
    radii, half_length = barrel.radii, half_length_of(barrel)
    if settings.margin and may_lack_a_layer(barrel, settings):
        beyond = (half_length_of(barrel, len(radii) - 2) + settings.max_z0) * radii[-1] / radii[-2] - settings.max_z0
        half_length = max(half_length, beyond)
    return layout_of(radii, barrel.spread, half_length, settings, math.hypot(*barrel.beam))


def may_lack_a_layer(barrel: Barrel, settings: Settings) -> bool:
    return not settings.every_layer and len(barrel.radii) > FEWEST_LAYERS


def half_length_of(barrel: Barrel, layer: int | None = None) -> float:
    """Return that of a layer, by default the last."""
    z = barrel.z[barrel.on_layer(len(barrel.radii) - 1 if layer is None else layer)]
    return max(math.ceil(max(-z[0], z[-1]) / _LENGTH_STEP), 1) * _LENGTH_STEP


def sort_into_wedges(barrel: Barrel, growth: Floats, wedges: int) -> Features:
    """Return the z of each wedge's hits. A feature's id is its row in the barrel."""
    if (barrel.offsets[1:] - barrel.offsets[:-1]) @ np.minimum(1 + growth * wedges / np.pi, wedges) > MAX_COPIES:
        raise InputError(f"{wedges:,} wedges overlap too much at this pT threshold: use fewer, or raise the threshold")
    counts = np.zeros((wedges, len(growth)), np.int64)
    _deal(barrel, growth, counts, np.zeros(0, np.int64))
    rows = np.empty(counts.sum(), np.int64)
    _deal(barrel, growth, counts.cumsum().reshape(counts.shape) - counts, rows)
    return Features.grouped(barrel.z[rows], rows, counts)


@kernel
def _deal(barrel: Barrel, growth: Floats, cursor: Ids, rows: Ids) -> None:
    """Step the cursor of every wedge that holds a hit and, unless `rows` is empty, write the hit there."""
    wedges = len(cursor)
    for layer in range(len(growth)):
        for hit in range(barrel.offsets[layer], barrel.offsets[layer + 1]):
            first = _wedge_at(barrel.phi[hit] - growth[layer], wedges)
            wedge = first % wedges
            for _ in range(min(_wedge_at(barrel.phi[hit] + growth[layer], wedges) - first + 1, wedges)):
                if len(rows):
                    rows[cursor[wedge, layer]] = hit
                cursor[wedge, layer] += 1
                wedge = wedge + 1 if wedge + 1 < wedges else 0


@jitted
def _wedge_at(phi: float, wedges: int) -> int:
    return int(np.floor(phi * (wedges / (2 * np.pi))))
