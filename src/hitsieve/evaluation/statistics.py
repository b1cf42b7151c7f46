"""Summaries that take values a batch at a time, and whose memory does not grow with their number."""

from itertools import pairwise

import numpy as np

from hitsieve.data.columns import Floats, Ids
from hitsieve.evaluation.truth import Mask

ONE_SIGMA = 0.682689492  # a Gaussian's content within one standard deviation
_SMALLEST = 1e-12  # bins are even below this size, and in proportion to the value above it
_STEP = 1e-3  # a bin's relative width
_FEWEST_FOR_WIDTH = 20
_ERROR_OF_WIDTH = 0.96  # of the width, times the root of the count
_BINS = 1 << 20  # over twice the highest bin's number
_UNCOUNTED = 1 << 14  # values that may wait to be counted


def _bin_of(values: Floats) -> Ids:
    return np.rint(np.arcsinh(values / _SMALLEST) / _STEP).astype(np.int64)


def added(total: float, values: np.ndarray) -> float:
    """Add in order, so that the last digit does not depend on how the values fall into batches."""
    return float(np.append(total, values).cumsum()[-1])


class _Counts:
    """How often each integer has occurred."""

    def __init__(self) -> None:
        self._keys, self._counts = np.zeros(0, np.int64), np.zeros(0, np.int64)
        self._waiting, self._uncounted = list[Ids](), 0

    def add(self, keys: Ids) -> None:
        self._waiting.append(keys)
        self._uncounted += len(keys) + 16  # an array's own size
        if self._uncounted > max(_UNCOUNTED, len(self._keys)):
            self.sorted()

    def sorted(self) -> tuple[Ids, Ids]:
        if self._waiting:
            keys, which = np.unique(np.concatenate([self._keys, *self._waiting]), return_inverse=True)
            counts = np.bincount(which[len(self._keys) :], minlength=len(keys))
            counts[which[: len(self._keys)]] += self._counts
            self._keys, self._counts, self._waiting, self._uncounted = keys, counts, [], 0
        return self._keys, self._counts


def _value_of(bins: Ids) -> Floats:
    return np.sinh(bins * _STEP) * _SMALLEST


def _quantile(bins: Ids, counts: Ids, fraction: float) -> float:
    rank = fraction * (int(counts.sum()) - 1)
    below, above = _value_of(bins[np.searchsorted(counts.cumsum(), [np.floor(rank), np.ceil(rank)], "right")])
    return float(below + (above - below) * (rank % 1))


def _width(bins: Ids, counts: Ids) -> float:
    return (_quantile(bins, counts, (1 + ONE_SIGMA) / 2) - _quantile(bins, counts, (1 - ONE_SIGMA) / 2)) / 2


class Distribution:
    """The mean and RMS of the finite values, and their quantiles to a part in a thousand."""

    def __init__(self) -> None:
        self.count, self._sum, self._squares = 0, 0.0, 0.0
        self._bins = _Counts()

    def add(self, values: Floats) -> None:
        values = values[abs(values) < 1e100].astype(np.float64)  # finite, also when squared
        self.count += len(values)
        self._sum, self._squares = added(self._sum, values), added(self._squares, values**2)
        self._bins.add(_bin_of(values))

    def quantile(self, fraction: float) -> float:
        return _quantile(*self._bins.sorted(), fraction)

    def histogram(self, edges: Floats) -> Ids:
        bins, counts = self._bins.sorted()
        return np.histogram(_value_of(bins), edges, weights=counts)[0]

    @property
    def width(self) -> float:
        """Half the length of the central 68.27%: a Gaussian's standard deviation, whatever its far tails."""
        return _width(*self._bins.sorted())

    def summary(self) -> dict[str, float]:
        """`rms` is taken about zero, so it includes a bias."""
        mean, rms = self._sum / self.count, (self._squares / self.count) ** 0.5
        return {"count": self.count, "mean": mean, "median": self.quantile(0.5), "width": self.width, "rms": rms}


class Profile:
    """The median and width of values, in bins of one variable. A bin includes its lower edge."""

    def __init__(self, edges: Floats) -> None:
        self.edges, self._counts = edges, _Counts()

    def add(self, variable: Floats, values: Floats) -> None:
        known = (abs(values) < 1e100) & (self.edges[0] <= variable) & (variable < self.edges[-1])
        places = np.searchsorted(self.edges, variable[known], "right") - 1
        self._counts.add(places * _BINS + _BINS // 2 + _bin_of(values[known]))

    def rows(self) -> list[dict[str, float]]:
        """Return the bins with enough values to have a width, each with a Gaussian's error on that."""
        (keys, counts), rows = self._counts.sorted(), []
        for place, (start, stop) in enumerate(pairwise(np.searchsorted(keys, np.arange(len(self.edges)) * _BINS))):
            own = keys[start:stop] % _BINS - _BINS // 2, counts[start:stop]
            if (count := int(own[1].sum())) >= _FEWEST_FOR_WIDTH:
                edges, width = {"from": float(self.edges[place]), "to": float(self.edges[place + 1])}, _width(*own)
                error = _ERROR_OF_WIDTH * width / count**0.5
                rows.append(edges | {"count": count, "median": _quantile(*own, 0.5), "width": width, "error": error})
        return rows


class Curve:
    """A fraction in bins of one variable. A bin includes its lower edge, and the last one its upper edge too."""

    def __init__(self, edges: Floats) -> None:
        self.edges = edges
        self.passed, self.total = np.zeros(len(edges) - 1, np.int64), np.zeros(len(edges) - 1, np.int64)

    def add(self, values: Floats, passed: Mask) -> None:
        known = np.isfinite(values)
        self.total += np.histogram(values[known], self.edges)[0]
        self.passed += np.histogram(values[known & passed], self.edges)[0]

    def rows(self) -> list[dict[str, float]]:
        """Return the bins that hold anything, each with its 68% Clopper-Pearson interval."""
        from scipy.special import betaincinv  # slow to import

        tail, rows = (1 - ONE_SIGMA) / 2, []
        for index in np.flatnonzero(self.total):
            passed, total = int(self.passed[index]), int(self.total[index])
            low = betaincinv(passed, total - passed + 1, tail) if passed else 0
            high = betaincinv(passed + 1, total - passed, 1 - tail) if passed < total else 1
            edges = {"from": float(self.edges[index]), "to": float(self.edges[index + 1])}
            counts = {"passed": passed, "total": total}
            rows.append(edges | counts | {"value": passed / total, "low": float(low), "high": float(high)})
        return rows
