"""A track from the beam line in a uniform field, and how far real hits stray from it.

Each layer kinks the track by 13.6 MeV * sqrt(path in radiation lengths) / p, in both views. A kink's lever is taken to
be the difference in radius, which holds for stiff tracks. Energy loss is left out.
"""

import numpy as np

from hitsieve.data.columns import Floats
from hitsieve.patches.settings import Settings

_SCATTERING = 0.0136  # GeV
_TANGENT = 1 - 1e-9  # the sine at which a track only touches a layer


def turn(bend: Floats | float, r: Floats) -> Floats:
    """Return the azimuth at radius r, from that at the beam."""
    return np.arcsin(np.clip(bend * r, -_TANGENT, _TANGENT))


def path(bend: Floats | float, r: Floats) -> Floats:
    """Return the transverse length of the arc from the beam to radius r. z is linear in it."""
    return r / np.sinc(turn(bend, r) / np.pi)


def covariances(radii: Floats, q_over_pt: Floats, slope: Floats, settings: Settings) -> tuple[Floats, Floats]:
    """Return, by track, the covariances of its hits' phi and of their z. `slope` is dz/dr."""
    lever = np.maximum(radii[:, None] - radii, 0)
    shape, measured = lever @ lever.T, settings.resolution**2 * np.eye(len(radii))
    stretch = np.hypot(1, slope)[:, None, None]
    kink = (_SCATTERING * q_over_pt[:, None, None]) ** 2 * settings.material * stretch
    across = kink * shape + measured + settings.beam_width**2
    return across / np.outer(radii, radii), kink * stretch**2 * shape + measured


def worst_widths(
    radii: Floats, steepest: float, settings: Settings, of_phi: Floats, of_z: Floats
) -> tuple[Floats, Floats]:
    """Return the standard deviations of sums of the hits' phi and of their z, a row of weights each, at threshold."""
    phi, z = covariances(radii, np.array([1 / settings.min_pt]), np.array([steepest]), settings)
    return np.sqrt((of_phi @ phi[0] * of_phi).sum(axis=1)), np.sqrt((of_z @ z[0] * of_z).sum(axis=1))
