"""Angles, in radians."""

from typing import TypeVar

import numpy as np

Angle = TypeVar("Angle", float, np.ndarray)
TWO_PI = 2 * np.pi


def wrapped(angle: Angle) -> Angle:
    """Return the same direction, from -pi up to pi."""
    return angle - TWO_PI * np.floor(angle * (1 / TWO_PI) + 0.5)
