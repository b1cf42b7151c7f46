"""The shift across the beam and the turn about it that each plane needs, for tracks to be straight.

Tracks cannot see a shift, shear or turn of the whole telescope. Of those, the one that moves the planes least is taken.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from hitsieve.telescope.chains import turn_between
from hitsieve.telescope.correlation import as_complex

_STEPS = 4
_BENT = 5.0  # times all other residuals
_FANNED = 30.0  # times the residuals, by which tracks draw apart along the telescope
_WRONG = 8.0  # times the median track's residuals, which scattering seldom reaches
_WILD = 25.0  # times the median of a track's squared residuals


class Moves(NamedTuple):
    """A recorded hit is turned about the origin, and then shifted."""

    rotation: np.ndarray  # [plane, (x, y, z)]
    shift: np.ndarray

    def applied(self, points: np.ndarray, plane: np.ndarray | int) -> np.ndarray:
        matrices = Rotation.from_rotvec(self.rotation).as_matrix()[plane]
        return (matrices @ points[..., None])[..., 0] + self.shift[plane]


def lines_through(tracks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the slopes of tracks [track, plane, (x, y, z)] and their hits' residuals, both as x + iy."""
    centred = tracks - tracks.mean(1, keepdims=True)
    place, z = as_complex(centred), centred[..., 2]
    slope = (place * z).sum(1) / (z * z).sum(1)
    return slope, place - slope[:, None] * z


def plausible(tracks: np.ndarray, finest: float) -> np.ndarray:
    """Return a mask of the aligned tracks, without those that hold a wrong hit. `finest` is a floor on residuals."""
    rms = np.sqrt((abs(lines_through(tracks)[1]) ** 2).mean(1))
    return rms <= _WRONG * max(np.median(rms), finest)


def bend(tracks: np.ndarray) -> bool:
    """Return whether aligned tracks are parabolas in one direction, as in a magnet. Scattering has no direction."""
    residuals, z = lines_through(tracks)[1], tracks[..., 2].mean(0)
    parabola = np.linalg.qr(np.vander(z - z.mean(), 3, increasing=True))[0][:, 2]
    across = residuals * np.exp(-0.5j * np.angle(np.sum((residuals @ parabola) ** 2)))
    bent, rest = across.real @ parabola, across - np.outer(across.real @ parabola, parabola)
    return len(z) > 3 and bool(np.median(abs(bent)) > _BENT * np.median(np.linalg.norm(rest, axis=1)))


def show_depths(tracks: np.ndarray) -> bool:
    """Return whether the slopes of aligned tracks differ enough to place the planes along the beam.

    Where scattering and errors make up the slopes, a fit would move planes by millimetres to absorb those.
    """
    slope, residuals = lines_through(tracks)
    spread = np.median(abs(slope - slope.mean())) * np.ptp(tracks[..., 2].mean(0))
    return bool(spread > _FANNED * np.median(np.sqrt((abs(residuals) ** 2).mean(1))))


def aligning(tracks: np.ndarray) -> Moves:
    """`tracks` are [track, plane, (x, y, z)].

    The beam's profile gives the first turns. Straightness corrects them, and says more at wider angles.
    """
    places, planes, z = as_complex(tracks), np.arange(tracks.shape[1]), tracks[..., 2].mean(0)
    line = np.c_[np.ones(len(z)), z - z.mean()]
    along = line @ np.linalg.pinv(line)  # takes values by plane to their straight line
    first = np.array([turn_between(own, places[:, len(z) // 2]) for own in places.T])
    turn, core = first - first.mean(), np.ones(len(tracks), bool)
    first = turn.copy()
    for step in range(_STEPS + 1):
        centres = places[core].mean(0)
        shift = along @ centres - centres * np.exp(1j * turn)
        moves = Moves(np.outer(turn, [0, 0, 1]), np.c_[shift.real, shift.imag, 0 * turn])
        if step == _STEPS:
            break
        moved = moves.applied(tracks, planes)
        residuals = lines_through(moved)[1]
        squares = (abs(residuals) ** 2).sum(1)
        core = squares <= _WILD * np.median(squares)
        arms = as_complex(moved[core]) - as_complex(moved[core]).mean(0)
        belief = (
            (squares[core].mean() + 1e-12) / np.var(arms[:, -1] - arms[:, 0]) * np.sum(abs(arms) ** 2) / len(z) ** 2
        )
        hessian = (np.eye(len(z)) - along) * (arms.conj().T @ arms).real + belief * np.eye(len(z))
        gradient = (arms.conj() * residuals[core]).imag.sum(0) + belief * (turn - first)
        turn = turn - np.linalg.solve(hessian, gradient)
        turn -= turn.mean()
    return moves
