"""Summaries that take values a batch at a time, and whose memory does not grow with their number."""

from collections import Counter, defaultdict

import numpy as np

from hitsieve.data.columns import Floats, Ids
from hitsieve.evaluation.truth import Mask

ONE_SIGMA = 0.682689492  # a Gaussian's content within one standard deviation
_SMALLEST = 1e-12  # bins are even below this size, and in proportion to the value above it
_STEP = 1e-3  # a bin's relative width
_FEWEST_FOR_WIDTH = 20
_ERROR_OF_WIDTH = 0.96  # of the width, times the root of the count


def _bin_of(values: Floats) -> Ids:
    return np.rint(np.arcsinh(values / _SMALLEST) / _STEP).astype(np.int64)


class Distribution:
    """The mean and RMS of the finite values, and their quantiles to a part in a thousand."""

    def __init__(self) -> None:
        self.count, self._sum, self._squares = 0, 0.0, 0.0
        self._bins: Counter[int] = Counter()

    def add(self, values: Floats) -> None:
        values = values[abs(values) < 1e100].astype(np.float64)  # finite, also when squared
        self.count += len(values)
        self._sum += float(values.sum())
        self._squares += float((values**2).sum())
        self._bins.update(_bin_of(values).tolist())

    def _sorted(self) -> tuple[Floats, Ids]:
        bins, counts = np.array(sorted(self._bins.items()), np.int64).reshape(-1, 2).T
        return np.sinh(bins * _STEP) * _SMALLEST, counts

    def quantile(self, fraction: float) -> float:
        values, counts = self._sorted()
        rank = fraction * (self.count - 1)
        below, above = values[np.searchsorted(counts.cumsum(), [np.floor(rank), np.ceil(rank)], "right")]
        return float(below + (above - below) * (rank % 1))

    def histogram(self, edges: Floats) -> Ids:
        values, counts = self._sorted()
        return np.histogram(values, edges, weights=counts)[0]

    @property
    def width(self) -> float:
        """Half the length of the central 68.27%: a Gaussian's standard deviation, whatever its far tails."""
        return (self.quantile((1 + ONE_SIGMA) / 2) - self.quantile((1 - ONE_SIGMA) / 2)) / 2

    def summary(self) -> dict[str, float]:
        """`rms` is taken about zero, so it includes a bias."""
        mean, rms = self._sum / self.count, (self._squares / self.count) ** 0.5
        return {"count": self.count, "mean": mean, "median": self.quantile(0.5), "width": self.width, "rms": rms}


class Profile:
    """The median and width of values, in bins of one variable. A bin includes its lower edge."""

    def __init__(self, edges: Floats) -> None:
        self.edges, self._counts = edges, Counter[tuple[int, int]]()

    def add(self, variable: Floats, values: Floats) -> None:
        known = (abs(values) < 1e100) & (self.edges[0] <= variable) & (variable < self.edges[-1])
        places = np.searchsorted(self.edges, variable[known], "right") - 1
        self._counts.update(zip(places.tolist(), _bin_of(values[known]).tolist(), strict=True))

    def rows(self) -> list[dict[str, float]]:
        """Return the bins with enough values to have a width, each with a Gaussian's error on that."""
        bins, rows = defaultdict[int, Distribution](Distribution), []
        for (place, value), count in self._counts.items():
            bins[place]._bins[value] = count
            bins[place].count += count
        for place, own in sorted(bins.items()):
            if own.count >= _FEWEST_FOR_WIDTH:
                edges, width = {"from": float(self.edges[place]), "to": float(self.edges[place + 1])}, own.width
                error = _ERROR_OF_WIDTH * width / own.count**0.5
                rows.append(edges | {"count": own.count, "median": own.quantile(0.5), "width": width, "error": error})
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
