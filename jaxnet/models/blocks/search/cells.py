"""The likelihood of one pair of blocks, from its ties and its exposure (its weighted dyads)."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaln, gammaln

_TINY = 1e-12
# A first tie in an empty cell costs what it would if the cell held 1/e of one.
_FEWEST = 1 / np.e


def _times_log_share(count: np.ndarray, total: np.ndarray) -> np.ndarray:
    return count * np.log(np.maximum(count, _TINY) / np.maximum(total, _TINY))


class Poisson:
    """Karrer and Newman's degree-corrected cells. A dyad weighs the product of its degrees."""

    counts_loops = True

    def peak(self, ties: np.ndarray, exposure: np.ndarray) -> np.ndarray:
        """The log-likelihood at the cell's best rate."""
        return _times_log_share(ties, exposure)

    def slopes(self, ties: np.ndarray, exposure: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What one more tie, and one more unit of exposure, add at that rate."""
        exposure = np.maximum(exposure, _FEWEST)
        return np.log(np.maximum(ties, _FEWEST) / exposure), -ties / exposure

    def evidence(self, ties: np.ndarray, exposure: np.ndarray) -> float:
        """The log-probability of the table of all cells, and of their ties."""
        total = ties.sum()
        return self._given_totals(ties, exposure).sum() - log_choose(ties.size + total - 1, total)

    def _given_totals(self, ties: np.ndarray, exposure: np.ndarray) -> np.ndarray:
        return gammaln(ties + 1) - ties * np.log(np.maximum(exposure, _TINY))


class Bernoulli(Poisson):
    """The plain model's cells. Every dyad weighs 1."""

    counts_loops = False

    def peak(self, ties: np.ndarray, exposure: np.ndarray) -> np.ndarray:
        return _times_log_share(ties, exposure) + _times_log_share(exposure - ties, exposure)

    def slopes(self, ties: np.ndarray, exposure: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        tied, untied = np.maximum(ties, _FEWEST), np.maximum(exposure - ties, _FEWEST)
        return np.log(tied / untied), np.log(untied / (tied + untied))

    def _given_totals(self, ties: np.ndarray, exposure: np.ndarray) -> np.ndarray:
        return gammaln(ties + 1) + gammaln(exposure - ties + 1) - gammaln(exposure + 1)


class Loopless(Poisson):
    """For counts so large that the want of a node's tie to itself would look like a block."""

    counts_loops = False


@dataclass
class Overdispersed(Loopless):
    """Negative binomial cells: the variance is exposure × (`linear` × rate + `square` × rate²)."""

    linear: float

    @property
    def square(self) -> float:
        return 1 - self.linear

    def peak(self, ties: np.ndarray, exposure: np.ndarray) -> np.ndarray:
        counts = np.maximum(ties * (1 / self.linear), _TINY)
        sizes = np.maximum(exposure * (1 / self.square), _TINY)
        both = counts + sizes
        return counts * np.log(counts / both) + sizes * np.log(sizes / both)

    def slopes(self, ties: np.ndarray, exposure: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        ties, exposure = np.maximum([ties, exposure], _FEWEST * self.linear)
        odds = ties / exposure * (self.square / self.linear)
        return np.log1p(1 / odds) / -self.linear, np.log1p(odds) / -self.square

    def evidence(self, ties: np.ndarray, exposure: np.ndarray) -> float:
        """Under two conjugate priors: one around the mean rate, and one for empty cells."""
        counts, sizes = np.maximum([ties / self.linear, exposure / self.square], 0)
        odds = counts.sum() / sizes.sum()
        priors = (1 + odds, 1 + 1 / odds), (1, 1 / odds)
        each = (betaln(a + counts, b + sizes) - betaln(a, b) - np.log(2) for a, b in priors)
        return np.logaddexp(*each).sum()


@dataclass
class Normal(Loopless):
    """Values of variance 1, whose cells' means have the variance `prior` around 0."""

    prior: float

    def peak(self, ties: np.ndarray, exposure: np.ndarray) -> np.ndarray:
        return ties**2 / (2 * np.maximum(exposure, 1))

    def slopes(self, ties: np.ndarray, exposure: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean = ties / np.maximum(exposure, 1)
        return mean, -(mean**2) / 2

    def evidence(self, ties: np.ndarray, exposure: np.ndarray) -> float:
        return (ties**2 / (exposure + 1 / self.prior) - np.log1p(self.prior * exposure)).sum() / 2


def log_choose(n: float, k: float) -> float:
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
