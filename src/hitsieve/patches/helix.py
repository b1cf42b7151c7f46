"""A track from the beam line in a uniform field, and how far real hits stray from it.

Each layer kinks the track by 13.6 MeV * sqrt(path in radiation lengths) / p, in both views. A kink's lever is taken to
be the difference in radius, which holds for stiff tracks. Energy loss is left out.
"""

from typing import Any, NamedTuple

import numpy as np

from hitsieve.compiled.jit import jitted, kernel
from hitsieve.data.columns import Floats, Ids
from hitsieve.patches.settings import Settings

_SCATTERING = 0.0136  # GeV
_TANGENT = 1 - 1e-9  # the sine at which a track only touches a layer


class Errors(NamedTuple):
    """The `Settings` that set a hit's errors."""

    resolution: float
    material: float
    beam_width: float

    @classmethod
    def of(cls, settings: Settings) -> "Errors":
        return cls(settings.resolution, settings.material, settings.beam_width)


@jitted
def turn(bend: float, r: Any) -> Any:
    """Return the azimuth at radius r, or at each of several, from that at the beam."""
    return np.arcsin(np.minimum(np.maximum(bend * r, -_TANGENT), _TANGENT))


@jitted
def path(bend: float, r: Any) -> Any:
    """Return the transverse length of the arc from the beam to radius r. z is linear in it."""
    return r / np.sinc(turn(bend, r) / np.pi)


@jitted(inline=False)
def fill_covariances(
    radii: Floats, layers: Ids, q_over_pt: float, slope: float, errors: Errors, of_phi: Floats, of_z: Floats
) -> None:
    """Write the covariances of the phi and of the z of a track's hits on these layers. `slope` is dz/dr."""
    stretch = np.hypot(1.0, slope)
    kink = (_SCATTERING * q_over_pt) ** 2 * errors.material * stretch
    for row, one in enumerate(layers):
        for column, other in enumerate(layers):
            shape, measured = 0.0, errors.resolution**2 * (one == other)
            for before in range(min(one, other)):
                shape += (radii[one] - radii[before]) * (radii[other] - radii[before])
            of_phi[row, column] = (kink * shape + measured + errors.beam_width**2) / (radii[one] * radii[other])
            of_z[row, column] = kink * stretch**2 * shape + measured


@kernel
def _fill_covariances(
    radii: Floats, layers: Ids, q_over_pt: float, slopes: Floats, errors: Errors, both: Floats
) -> None:
    for event in range(len(radii)):
        fill_covariances(radii[event], layers, q_over_pt, slopes[event], errors, both[0, event], both[1, event])


def worst_widths(
    radii: Floats, steepest: Floats, settings: Settings, of_phi: Floats, of_z: Floats
) -> tuple[Floats, Floats]:
    """Return, by event, the standard deviations at threshold of sums of the hits' phi and of their z.

    Each sum is a row of weights.
    """
    events, layers = radii.shape
    both = np.empty((2, events, layers, layers))
    _fill_covariances(radii, np.arange(layers), 1 / settings.min_pt, steepest, Errors.of(settings), both)
    return np.sqrt(np.vecdot(of_phi @ both[0], of_phi)), np.sqrt(np.vecdot(of_z @ both[1], of_z))
