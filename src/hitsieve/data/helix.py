"""A track's helix in a field along z. Its curvature, in 1/mm, is positive if it turns anticlockwise.

The perigee is the point of closest approach to the z axis, which lies at d0 * (-sin phi, cos phi).
"""

import numpy as np


def curvature_through(phi: np.ndarray, dx: np.ndarray, dy: np.ndarray) -> np.ndarray:
    """Return that of a track which starts in the direction `phi`, and passes (dx, dy) from there."""
    return 2 * (dy * np.cos(phi) - dx * np.sin(phi)) / (dx**2 + dy**2)


def perigee(
    position: np.ndarray, phi: np.ndarray, eta: np.ndarray, curvature: np.ndarray
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Return the helix's parameters, and the path from its perigee to `position`."""
    x, y, z = position.T
    along, across = x * np.cos(phi) + y * np.sin(phi), y * np.cos(phi) - x * np.sin(phi)
    turned = np.arctan2(along * curvature, 1 + across * curvature)
    arc = np.where(curvature == 0, along, turned / curvature)
    d0 = (curvature * (x**2 + y**2) + 2 * across) / (1 + np.hypot(along * curvature, 1 + across * curvature))
    values = {"phi": np.angle(np.exp(1j * (phi - turned))), "eta": eta, "z0": z - arc * np.sinh(eta), "d0": d0}
    return values, arc * np.cosh(eta)
