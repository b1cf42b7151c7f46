"""Where each track crosses the plane under test, whether that is within its extent, and whether a hit is there."""

from typing import NamedTuple

import numpy as np

from hitsieve.data import Hits
from hitsieve.fitting.fitter import Fitted, Fitter
from hitsieve.fitting.measuring import Measurements
from hitsieve.hough.completion import Crossings, crossings, nearest_hits, with_hits
from hitsieve.hough.model import Model
from hitsieve.hough.model.outline import beyond

_GATE = 8.0  # standard deviations: scattering has tails, and a hit lost in them would count against the plane
_EDGE = 3.0  # standard deviations within the outline, from which a track surely crosses the plane
_ANYWHERE = np.array([1e9, 1e9, 0, 0])  # mm, added to the extent in which crossings are looked for


class Probed(NamedTuple):
    tracks: Measurements  # with their hits on the plane
    passive: np.ndarray  # [row of the event]
    expected: Crossings


class Probe:
    def __init__(self, model: Model, fitter: Fitter) -> None:
        from scipy.spatial.transform import Rotation  # slow to import

        assert model.under_test is not None
        assert model.all_layers is not None
        (self._key, self._outline), self._fitter, layers = model.under_test, fitter, model.all_layers
        wide = {"accepted_low": layers.accepted_low - _ANYWHERE, "accepted_high": layers.accepted_high + _ANYWHERE}
        self._layers, self._endless, self._axes = layers, layers._replace(**wide), model.placement.axes
        moves, self._centre = model.placement.alignment, fitter.model.modules.centre[self._key]
        self._shift, turn = (own[self._key] if len(own) else np.zeros(3) for own in (moves.shift, moves.rotation))
        self._turn = Rotation.from_rotvec(turn).as_matrix()

    def __call__(self, hits: Hits, tracks: Measurements, fitted: Fitted) -> Probed:
        """Add the nearest hit on the plane to tracks that were fitted without it."""
        expected = crossings(self._endless, np.array([self._key]), self._fitter, hits, tracks, fitted)
        rows, (volume, layer) = nearest_hits(self._layers, hits, expected, _GATE), self._layers.keys[self._key]
        tracks = with_hits(tracks, fitted.kept, expected.track[rows >= 0], rows[rows >= 0])
        return Probed(tracks, (hits.volume_id == volume) & (hits.layer_id == layer), expected)

    def columns(self, probed: Probed, fitted: Fitted) -> dict[str, np.ndarray]:
        """`fitted` is the fit of the probed tracks, with residuals. Places are given as the plane records them."""
        (tracks, passive, expected), count = probed, len(fitted.chi2)
        place, (sigma, residual) = np.full((count, 3), np.nan), np.full((2, count, 2), np.nan)
        inside, hit = np.zeros((2, count), np.int64)
        place[expected.track] = (expected.point - self._centre - self._shift) @ self._turn + self._centre
        sigma[expected.track] = expected.sigma
        spread = expected.sigma[..., None] * ((expected.frames[:, :2] @ self._turn)[..., :2] @ self._outline[:, :2].T)
        margin = _EDGE * np.linalg.norm(spread, axis=1)
        inside[expected.track] = (beyond(self._outline, place[expected.track]) + margin < 0).all(1)
        own = np.flatnonzero(passive[tracks.row])
        owner = np.searchsorted(tracks.offsets, own, "right") - 1
        hit[owner], residual[owner] = 1, fitted.residuals[own, :, 0]
        columns = {self._axes[0]: place[:, 0], self._axes[1]: place[:, 1], "inside": inside, "hit": hit}
        for axis, name in enumerate("uv"):
            columns |= {f"residual_{name}": residual[:, axis], f"sigma_{name}": sigma[:, axis]}
        return {f"test_{name}": np.ascontiguousarray(column) for name, column in columns.items()}
