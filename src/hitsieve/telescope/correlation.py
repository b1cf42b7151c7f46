"""Where a plane's hits lie, given something else of the same event.

Pairs within an event are compared with pairs across two events, which show what chance gives. The strongest excess over
shifts and turns is then narrowed, by regression on the pairs that it holds.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hitsieve.data.block import groups_of, places_in_groups
from hitsieve.telescope.recording import Plane

_MOST_PAIRS = 300_000
_MOST_TURN = 0.3  # rad, between neighbours
_WIDTHS = (1 / 2, 1 / 6, 1 / 18, 1 / 54)  # of the bins, in rms radii of the plane's hits
_SIGNIFICANT = 6.0  # standard deviations, which chance does not reach in any of the bins
_ROUNDS = 25
_WINDOW = 5.0  # standard deviations, within which pairs are looked at
_TAILS = 4.0  # degrees of freedom of the peak's Student's t
_FINEST = 1e-4  # mm


class Prediction(NamedTuple):
    coefficients: np.ndarray  # [feature, (x, y)]
    covariance: np.ndarray  # of the hits about it

    @property
    def whitening(self) -> np.ndarray:
        return np.linalg.cholesky(np.linalg.inv(self.covariance))


class _Pairs(NamedTuple):
    own: np.ndarray  # a row of the features
    places: np.ndarray  # [pair, (x, y)] of the plane's hit


def as_complex(points: np.ndarray) -> np.ndarray:
    return points[..., 0] + 1j * points[..., 1]


def _pairs(event: np.ndarray, plane: Plane) -> _Pairs:
    first, stop = (np.searchsorted(plane.event, event, side) for side in ("left", "right"))
    sizes = (stop - first)[: np.searchsorted((stop - first).cumsum(), _MOST_PAIRS) + 1]
    own = groups_of(sizes)
    return _Pairs(own, plane.points[first[own] + places_in_groups(sizes), :2])


def _peak(apart: Sequence[np.ndarray], width: float, reach: float) -> tuple[float, complex]:
    """Return the significance and place of the best 2 by 2 bins. `apart` are of the same events, and of others."""
    bins, counts = int(2 * reach / width) + 2, []
    for each in apart:
        x, y = (((part + reach) / width + 1).clip(0, bins + 1).astype(int) for part in (each.real, each.imag))
        table = np.bincount(x * (bins + 2) + y, minlength=(bins + 2) ** 2).reshape(bins + 2, -1)[1:-1, 1:-1]
        counts.append(table[1:, 1:] + table[1:, :-1] + table[:-1, 1:] + table[:-1, :-1])
    same, chance = counts[0], counts[1] * (ratio := len(apart[0]) / len(apart[1]))
    significance = (same - chance) / np.sqrt(same + chance * ratio + 1)
    x, y = np.unravel_index(significance.argmax(), significance.shape)
    return float(significance[x, y]), complex((x + 1) * width - reach, (y + 1) * width - reach)


def _strongest(guess: np.ndarray, pairs: Sequence[_Pairs]) -> tuple[float, np.ndarray, float]:
    """Return a significance, the `guess` as it is best shifted and turned, and the width of that peak."""
    places = [as_complex(each.places) for each in pairs]
    centre, guess, radius = places[0].mean(), guess - guess.mean(), max(places[0].std(), guess.std())
    best = 0.0, guess, radius
    for share in _WIDTHS:
        steps = round(_MOST_TURN / share / 2)
        for turn in np.exp(2j * share * np.arange(-steps, steps + 1)):
            apart = [own - centre - (turn * guess)[each.own] for own, each in zip(places, pairs, strict=True)]
            significance, shift = _peak(apart, share * radius, 2 * radius)
            if significance > best[0]:
                best = significance, centre + turn * guess + shift, share * radius
    return best


def _narrowed(features: np.ndarray, start: Prediction, same: _Pairs, other: _Pairs, finest: np.ndarray) -> Prediction:
    """Fit a peak on a level background, by expectation and maximisation."""
    prediction, signal = start, None
    for _ in range(_ROUNDS):
        expected, whitening = features @ prediction.coefficients, prediction.whitening
        chi2, by_chance = ((((each.places - expected[each.own]) @ whitening) ** 2).sum(1) for each in (same, other))
        near = np.flatnonzero(chi2 < _WINDOW**2)
        level = (np.sum(by_chance < _WINDOW**2) + 1) * len(chi2) / len(by_chance) / (np.pi * _WINDOW**2)
        signal = len(near) / 2 if signal is None else signal
        peak = signal / (2 * np.pi) * (1 + chi2[near] / _TAILS) ** (-_TAILS / 2 - 1)
        share = peak / (peak + level)
        weights, signal = share * (_TAILS + 2) / (_TAILS + chi2[near]), share.sum()
        design, places, root = features[same.own[near]], same.places[near], np.sqrt(weights)[:, None]
        coefficients = np.linalg.lstsq(design * root, places * root)[0]
        left = (places - design @ coefficients) * root
        covariance = left.T @ left / (signal + 1e-9)
        # On a grid of pixels most pairs can share one residual, and the peak must not close on those.
        least = (finest**2 - covariance.diagonal()).clip(1e-3 * covariance.trace() + _FINEST**2)
        prediction = Prediction(coefficients, covariance + np.diag(least))
    return prediction


def correlate(
    features: np.ndarray, event: np.ndarray, guesses: Sequence[np.ndarray], plane: Plane
) -> Prediction | None:
    """Return how the `features` of things in these events place a hit on the plane, or None if they do not.

    Each guess is x + iy for every thing, linear in its features, and may be off by a shift and a turn.
    """
    same, other = _pairs(event, plane), _pairs((event + 1) % (plane.event[-1] + 1), plane)
    if not (len(same.own) and len(other.own)):
        return None
    peaks = (_strongest(guess, (same, other)) for guess in guesses)
    significance, expected, width = max(peaks, key=lambda peak: peak[0])
    if significance < _SIGNIFICANT:
        return None
    coefficients = np.linalg.lstsq(features, np.c_[expected.real, expected.imag])[0]
    return _narrowed(features, Prediction(coefficients, width**2 * np.eye(2)), same, other, plane.finest)
