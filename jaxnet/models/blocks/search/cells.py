"""The likelihood of one pair of blocks, from its ties and its exposure (its weighted dyads)."""

import numpy as np
from scipy.special import gammaln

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

    def evidence(self, ties: np.ndarray, exposure: np.ndarray) -> np.ndarray:
        """The log-probability of the cell's ties, given how many there are."""
        return gammaln(ties + 1) - ties * np.log(np.maximum(exposure, _TINY))


class Bernoulli(Poisson):
    """The plain model's cells. Every dyad weighs 1."""

    counts_loops = False

    def peak(self, ties: np.ndarray, exposure: np.ndarray) -> np.ndarray:
        return _times_log_share(ties, exposure) + _times_log_share(exposure - ties, exposure)

    def slopes(self, ties: np.ndarray, exposure: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        tied, untied = np.maximum(ties, _FEWEST), np.maximum(exposure - ties, _FEWEST)
        return np.log(tied / untied), np.log(untied / (tied + untied))

    def evidence(self, ties: np.ndarray, exposure: np.ndarray) -> np.ndarray:
        return gammaln(ties + 1) + gammaln(exposure - ties + 1) - gammaln(exposure + 1)
