"""What a thin layer does to a charged particle, after the Particle Data Group's "Passage of particles through matter".

All material counts as silicon of the same radiation length. The photons that electrons radiate are not followed.
"""

import math

import numpy as np

from hitsieve.compiled.jit import jitted
from hitsieve.compiled.vectors import Vector, along, cross, radius, unit

TAIL_WIDTH = 3.0  # of a scattering in the tail, over the core's
LANDAU_WIDTH = 1.67e-3  # GeV: xi for a radiation length of silicon at the speed of light
MOST_PROBABLE_LOSS = 15.0  # in units of xi, for a layer of about a millimetre
RADIATING_MASS = 0.01  # GeV: only electrons are lighter


@jitted
def scattering_angle(lengths: float, momentum: float, beta: float) -> float:
    """Return Highland's width of the projected angle behind so many radiation lengths."""
    return 0.0136 / (beta * momentum) * math.sqrt(lengths) * max(1 + 0.038 * math.log(lengths / beta**2), 0.5)


@jitted
def deflected(direction: Vector, angle: float, rng: np.random.Generator) -> Vector:
    across = unit(cross(direction, (0.0, 0.0, 1.0) if radius(direction) > 0.5 else (1.0, 0.0, 0.0)))
    turned = along(direction, across, angle * rng.standard_normal())
    return unit(along(turned, cross(direction, across), angle * rng.standard_normal()))


@jitted
def ionisation(lengths: float, beta: float, rng: np.random.Generator) -> float:
    """Draw the energy lost. Moyal's distribution stands for Landau's."""
    excess = -math.log(rng.standard_normal() ** 2 + 1e-300)
    return LANDAU_WIDTH * lengths / beta**2 * max(MOST_PROBABLE_LOSS + 2 * excess, 0.0)


@jitted
def left_after_radiating(lengths: float, rng: np.random.Generator) -> float:
    """Draw the fraction of its energy that an electron keeps, from Bethe and Heitler's distribution."""
    return math.exp(-rng.standard_gamma(lengths / math.log(2)))
